"""Time the replay kernel and whole `rankreplay run` processes, beside their rivals, in one run.

    python benchmarks/speed.py FOLDER [--rival SCRIPT] [--cases kernel,10M,...]

It writes its logs to FOLDER once. SCRIPT is a do-it-yourself replay to race against, called as
`SCRIPT LOG RESERVE SLOTS SCORE...`. Needs the `benchmarks` extra, and Linux for peak memory.
"""

import argparse
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from operator import methodcaller
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import tomli_w

from rankreplay.base.batch import Batch
from rankreplay.base.workers import in_parallel
from rankreplay.logs import Wanted, open_log
from rankreplay.replay import Auction, Candidates, replay
from rankreplay.scenario.log import LogSettings
from rankreplay.simulator import CHANGES, Marketplace, Simulation

RESERVE, ROWS = 0.035, 10_000_000
WINDOW = f"""
select count(*), sum(to_beat / p_new) from (
    select p_new, row_number() over page as slot,
           coalesce(lead(bid * p_new) over page, {RESERVE}) as to_beat
    from log where bid * p_new >= {RESERVE}
    window page as (partition by request order by bid * p_new desc) qualify slot <= 4)
"""


def simulated(rows: int = ROWS, candidates: int = 10, **market: int) -> pl.DataFrame:
    settings = {"seed": 2028, "queries": 5_000} | market
    world = Simulation(Marketplace(rows // candidates, candidates=candidates, **settings))
    columns = ("request", "query", "item", "position", "click", "bid", "p_prod")
    return world.log.select(*columns, p_new=CHANGES["better"](world).score)


class Bench:
    def __init__(self, folder: Path, rival: str | None) -> None:
        self.folder, self.rival, self.usual = folder, rival, 0.0
        self.plain = self.file("plain.parquet", simulated)

    def file(self, name: str, make: Callable[[], pl.DataFrame]) -> Path:
        path = self.folder / name
        if not path.exists():
            (make().write_csv if path.suffix == ".csv" else make().write_parquet)(path)
        return path

    def derived(self, name: str, change: Callable[[pl.DataFrame], pl.DataFrame]) -> Path:
        return self.file(name, lambda: change(pl.read_parquet(self.plain)))

    def run(
        self, label: str, log: Path, race: bool = False, repeats: int = 3, **more: object
    ) -> float:
        policies = {"prod": {"score": "p_prod"}, "new": {"score": "p_new"}}
        scenario = {"baseline": "prod", "auction": {"reserve": RESERVE}, "policies": policies}
        path = self.folder / "scenario.toml"
        path.write_text(tomli_w.dumps(scenario | {"log": {"path": log.name}} | more))
        ours = [sys.executable, "-m", "rankreplay", "run", str(path), "--json"]
        theirs = [sys.executable, self.rival, str(log), str(RESERVE), "4", "p_prod", "p_new"]
        commands = [ours, theirs] if race and self.rival else [ours]
        rounds = [[process(command) for command in commands] for _ in range(repeats)]
        (seconds, memory), *rival = (min(timings) for timings in zip(*rounds, strict=True))
        line = f"{label}: {seconds:.2f} s, {memory:.2f} GB"
        line += f", {seconds / self.usual:.1f}x the time of 10M" if self.usual else ""
        for other, its_memory in rival:
            line += (
                f"; the rival takes {other:.2f} s and {its_memory:.2f} GB: {other / seconds:.2f}x"
            )
        print(line, flush=True)
        return seconds

    def kernel(self) -> None:
        def served(batch: Batch) -> int:
            candidates = Candidates(batch.starts, batch.request, batch.item)
            auction = Auction(batch.numbers["bid"], reserve=RESERVE)
            return replay(candidates, batch.numbers["score"], np.ones(4), auction).row.size

        wanted = {"score": Wanted("score", "p_new")}
        with (
            open_log(LogSettings(path=str(self.plain)), wanted=wanted) as log,
            duckdb.connect() as db,
        ):
            batches = list(log.map(lambda batch: batch))
            db.execute(
                "create table log as select request, bid, p_new from read_parquet(?)",
                [str(self.plain)],
            )
            calls = (
                lambda: sum(in_parallel(served, batches)),
                lambda: db.sql(WINDOW).fetchall()[0][0],
            )
            assert calls[0]() == calls[1]()
            ours, theirs = (min(timeit.repeat(call, number=1, repeat=7)) for call in calls)
        print(
            f"One policy's replay: {ours:.3f} s; DuckDB takes {theirs:.3f} s: {theirs / ours:.1f}x"
        )

    def start_up(self) -> None:
        seconds = min(process([sys.executable, "-m", "rankreplay", "--help"]) for _ in range(5))[0]
        print(f"--help: {seconds:.2f} s")
        self.run("10,000 rows", self.file("small.parquet", lambda: simulated(10_000)), True, 5)

    def first_demo(self) -> None:
        with tempfile.TemporaryDirectory() as home:
            demo = ["env", f"NUMBA_CACHE_DIR={home}/kernels", sys.executable, "-m", "rankreplay"]
            first, second = (process([*demo, "demo", f"{home}/{n}"])[0] for n in range(2))
        print(f"The first demo: {first:.1f} s; the next: {second:.1f} s", flush=True)

    def ten_million(self) -> None:
        self.usual = self.run("10M rows", self.plain, True)

    def shuffled(self) -> None:
        text = [
            (name[0] + pl.col(name).cast(pl.String)).alias(name)
            for name in ("request", "query", "item")
        ]
        log = self.derived(
            "shuffled.parquet",
            lambda log: log.sample(fraction=1, shuffle=True, seed=0).with_columns(text),
        )
        self.run("Shuffled rows, text ids", log, True)

    def ten_policies(self) -> None:
        blends = {
            f"blend{k}": {"score": f"{k} * p_new / 9 + {9 - k} * p_prod / 9"} for k in range(1, 10)
        }
        self.run("Ten policies", self.plain, policies={"prod": {"score": "p_prod"}} | blends)

    def hundred_million(self) -> None:
        for part in range(10):
            moved = pl.col("request") + part * ROWS
            self.derived(f"users-{part}.parquet", methodcaller("with_columns", moved, user=moved))
        self.run("100M rows in ten files, 10M users", self.folder / "users-*.parquet", repeats=1)

    def shapes(self) -> None:
        wide = {"candidates": 1_000, "queries": 50, "ads": 5_000}
        logs = {
            "CSV": self.derived("plain.csv", lambda log: log),
            "3 candidates, 1 slot": self.file(
                "narrow.parquet", lambda: simulated(candidates=3, slots=1)
            ),
            "1,000 candidates, 50 slots": self.file(
                "wide.parquet", lambda: simulated(slots=50, **wide)
            ),
        }
        for queries in (2_400, 500_000):
            query = pl.col("request").hash(0) % queries
            log = self.derived(f"keys-{queries}.parquet", methodcaller("with_columns", query=query))
            keys = pl.read_parquet(log, columns=["query", "item"]).n_unique()
            logs[f"{keys / 1e6:.1f}M distinct keys"] = log
        for label, log in logs.items():
            self.run(label, log, repeats=1)
        self.run("5,000 segments", self.plain, repeats=1, segments=["query"])


def process(command: list) -> tuple[float, float]:
    """Seconds, and peak memory in GB. A fresh parent keeps ours out of the child's peak."""
    meter = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    seconds, kilobytes = subprocess.check_output([sys.executable, "-c", meter, *command]).split()
    return float(seconds), int(kilobytes) / 1e6


CASES = {
    "kernel": Bench.kernel,
    "start-up": Bench.start_up,
    "demo": Bench.first_demo,
    "10M": Bench.ten_million,
    "shuffled": Bench.shuffled,
    "policies": Bench.ten_policies,
    "100M": Bench.hundred_million,
    "shapes": Bench.shapes,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rival")
    parser.add_argument("--cases", default=",".join(CASES))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(options.folder, options.rival)
    for case in options.cases.split(","):
        CASES[case](bench)
