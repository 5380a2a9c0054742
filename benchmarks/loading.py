"""How fast logs open, beside a bare polars read of the same file.

    python benchmarks/loading.py FOLDER [CASE...]

It writes its logs to FOLDER once, and measures each case in a fresh process.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

from rankreplay.logs import Wanted, open_log
from rankreplay.scenario.log import LogSettings

CANDIDATES, SLOTS, REQUESTS = 10, 4, 1_000_000

# Case: the file pattern, the number of files, the requests in each, and whether they are scattered.
CASES = {
    "small": ("small-*.parquet", 1, 1_000, False),
    "parquet": ("plain-0.parquet", 1, REQUESTS, False),
    "shuffled": ("shuffled-0.parquet", 1, REQUESTS, True),
    "csv": ("plain-*.csv", 1, REQUESTS, False),
    "100M": ("plain-*.parquet", 10, REQUESTS, False),
    "100M-shuffled": ("shuffled-*.parquet", 10, REQUESTS, True),
}


def make_log(requests: int, seed: int, scattered: bool) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    rows = requests * CANDIDATES
    rank = np.tile(np.arange(1, CANDIDATES + 1), requests)
    query = np.repeat(rng.integers(0, 2_000, requests), CANDIDATES)
    first_item = np.repeat(rng.integers(0, 30, requests), CANDIDATES)
    score = rng.beta(1, 20, rows)
    log = pl.DataFrame(
        {
            "request": np.repeat(np.arange(requests) + seed * requests, CANDIDATES),
            "query": query,
            "item": query * 7 + (first_item + 3 * rank) % 31,
            "position": pl.Series(np.where(rank <= SLOTS, rank, 0)).replace(0, None),
            "click": ((rng.random(rows) < score) & (rank <= SLOTS)).astype(np.int8),
            "bid": rng.lognormal(0, 0.5, rows).round(2),
            "p_prod": score,
            "p_new": score * rng.lognormal(0, 0.2, rows),
        }
    )
    if not scattered:
        return log
    texts = (pl.format(name[0] + "-{}", name).alias(name) for name in ("request", "query", "item"))
    return log.with_columns(texts)[rng.permutation(rows)]


def timed(work) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return round(time.perf_counter() - wall, 3), round(time.process_time() - cpu, 3)


def measure(what: str, path: str) -> dict:
    if what == "polars":
        read = pl.read_csv if path.endswith(".csv") else pl.read_parquet
        return {"seconds, CPU": timed(lambda: read(path))}
    wanted = {name: Wanted(name, name) for name in ("p_prod", "p_new")}
    open_log(LogSettings(), make_log(100, 0, True), wanted=wanted).close()  # Load the kernels.
    logs = []
    opened = timed(lambda: logs.append(open_log(LogSettings(path=path), wanted=wanted)))
    with logs[0] as log:
        passed = timed(lambda: sum(log.map(lambda batch: batch.numbers["p_new"].sum())))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    return {"seconds, CPU": opened, "one pass": passed, "peak MB": peak, "rows": log.rows}


def write(pattern: str, files: str, requests: str, scattered: str) -> None:
    for seed in range(int(files)):
        path = Path(pattern.replace("*", str(seed)))
        if not path.exists():
            log = make_log(int(requests), seed, scattered == "True")
            (log.write_csv if path.suffix == ".csv" else log.write_parquet)(path)


def in_a_new_process(*arguments: object) -> str:
    command = [sys.executable, __file__, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def main(folder: str, *cases: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for case in cases or CASES:
        pattern, files, *shape = CASES[case]
        path = Path(folder) / pattern
        in_a_new_process("--write", path, files, *shape)
        for what in ("rankreplay", "polars") if files == 1 else ("rankreplay",):
            print(f"{case:14} {what:11} {in_a_new_process('--measure', what, path)}", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--measure", what, path]:
            print(json.dumps(measure(what, path)))
        case ["--write", *details]:
            write(*details)
        case [folder, *cases]:
            main(folder, *cases)
        case _:
            sys.exit(__doc__)
