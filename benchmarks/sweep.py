"""How fast and how honest `rankreplay sweep` is.

python benchmarks/sweep.py speed [REQUESTS]     100 points, against DuckDB window queries
python benchmarks/sweep.py coverage [SEEDS]     intervals, against the simulator's truth
python benchmarks/sweep.py budgets [REQUESTS]   a run with budgets, against one without
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w

import rankreplay
from rankreplay.simulator import CHANGES, Change, Marketplace, Simulation

RESERVES, SQUASHES = np.linspace(0.015, 0.06, 10).tolist(), np.linspace(0.7, 1.15, 10).tolist()
SCENARIO = {
    "baseline": "prod",
    "auction": {"reserve": 0.035},
    "policies": {"prod": {"score": "p_prod"}, "new": {"score": "p_new"}},
    "sweep": {"reserve": RESERVES, "squash": SQUASHES},
}
# The replay alone: no click model, no join, no interval, and no power for the squash.
WINDOW = """
select count(*), sum(to_beat / quality) from (
    select quality, row_number() over page as slot,
           coalesce(lead(bid * quality) over page, {reserve}) as to_beat
    from (select request, bid, p_new as quality from log)
    where bid * quality >= {reserve}
    window page as (partition by request order by bid * quality desc)
    qualify slot <= 4)
"""


def marketplace(**settings) -> tuple[Simulation, pl.DataFrame]:
    world = Simulation(Marketplace(**settings))
    return world, world.log.with_columns(p_new=CHANGES["better"](world).score)


def timed(work) -> np.ndarray:
    """Seconds on the clock, and of CPU in this process and its children."""

    def now() -> np.ndarray:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = time.process_time() + children.ru_utime + children.ru_stime
        return np.array([time.perf_counter(), cpu])

    start = now()
    work()
    return now() - start


def fastest(work) -> np.ndarray:
    return min((timed(work) for _ in range(3)), key=sum)


def speed(requests: int = 1_000_000) -> None:
    import duckdb

    with tempfile.TemporaryDirectory() as folder:
        log, scenario = Path(folder, "log.parquet"), Path(folder, "sweep.toml")
        scenario.write_text(tomli_w.dumps(SCENARIO | {"log": {"path": log.name}}))
        command = [Path(sys.executable).with_name("rankreplay"), "sweep", scenario, "--json"]
        marketplace(requests=requests)[1].write_parquet(log)
        ours = fastest(lambda: subprocess.run(command, check=True, capture_output=True))
        db = duckdb.connect()
        db.execute(
            "create table log as select request, bid, p_new from read_parquet(?)", [str(log)]
        )
    query = WINDOW.format(reserve=SCENARIO["auction"]["reserve"])
    theirs = 100 * fastest(lambda: db.sql(query).fetchall())
    print(f"{'':32}{'clock':>8}{'CPU':>8}")
    for name, (clock, cpu) in {
        "sweep, whole process (s)": ours,
        "DuckDB, 100 x its best (s)": theirs,
        "ratio": theirs / ours,
    }.items():
        print(f"{name:32}{clock:8.1f}{cpu:8.1f}")


def coverage(seeds: int = 4) -> None:
    rows = []
    kinds = ("position", "cascade", "trust") * seeds
    for seed, users in enumerate(kinds, 2600):  # A seed's luck would be the same for every kind.
        world, log = marketplace(requests=30_000, users=users, seed=seed)
        old, score = world.value(world.production), log["p_new"].to_numpy()
        for point in rankreplay.sweep(SCENARIO, log)["points"]:
            new = world.value(Change(score, point["reserve"]), squash=point["squash"])
            for outcome, found in point["outcomes"].items():
                lift, true = found["forecast"], new[outcome] / old[outcome] - 1
                covered = lift["lift_low"] <= true <= lift["lift_high"]
                width = lift["lift_high"] - lift["lift_low"]
                rows.append((users, outcome, covered, 100 * (lift["lift"] - true), 100 * width))
    table = pl.DataFrame(rows, ["users", "outcome", "covered", "error", "width"], orient="row")
    print(
        table.group_by("users", "outcome", maintain_order=True).agg(
            pl.col("covered").mean(),
            rmse=pl.col("error").pow(2).mean().sqrt().round(2),
            median_width=pl.col("width").median().round(2),
        )
    )


def budgets(requests: int = 100_000) -> None:
    log = marketplace(requests=requests, ads=50_000)[1]
    rankreplay.run(SCENARIO, log.head(10_000))
    print(f"{log['advertiser'].n_unique():,} advertisers")
    for budget in (
        {},
        {"amount": requests / 100_000},
        {"amount": requests / 10_000, "period": "log"},
    ):
        start = time.process_time()
        notes = rankreplay.run(SCENARIO | {"budgets": budget}, log)["notes"]
        print(budget, f"{time.process_time() - start:.1f} s of CPU")
        print(*(f"  {note}\n" for note in notes if "run out" in note), end="", sep="")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, coverage, budgets)}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](*map(int, sys.argv[2:]))
