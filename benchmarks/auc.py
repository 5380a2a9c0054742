"""Time the public metrics beside their peers, on the same columns in one run.

python benchmarks/auc.py [--rows 10000000] [--ctr 0.05] [--all]

Needs the `benchmarks` extra. Each figure is the best of a few calls, after one to warm up.
"""

import argparse
import time
from collections.abc import Callable
from math import inf

import numpy as np
import polars as pl
from rapidstats import metrics as rapidstats
from sklearn import metrics as sklearn

from rankreplay import metrics

PAGE = 10
Call = Callable[[], float]


def timed(call: Call, budget: float = 1.0) -> tuple[float, float, float]:
    """The value, and the best wall and CPU seconds."""
    wall = cpu = inf
    deadline = time.perf_counter() + budget
    for attempt in range(10):
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        value = call()
        wall = min(wall, time.perf_counter() - wall_start)
        cpu = min(cpu, time.process_time() - cpu_start)
        if attempt and time.perf_counter() > deadline:
            break
    return value, wall, cpu


def contests(rows: int, ctr: float) -> list[tuple[str, Call, str, Call]]:
    rng = np.random.default_rng(0)
    p = rng.beta(2, 2 / ctr - 2, rows)
    y = rng.random(rows) < p
    w = rng.exponential(size=rows)
    tied = p.round(3)
    request = np.arange(rows) // PAGE

    def polars_log_loss() -> float:
        chance = pl.col("p").clip(2**-52, 1 - 2**-52)
        loss = -pl.when("y").then(chance).otherwise(1 - chance).log().mean()
        return pl.LazyFrame({"y": y, "p": p}).select(loss).collect().item()

    def sklearn_ndcg() -> float:
        pages = y.reshape(-1, PAGE)
        clicked = pages.any(axis=1)
        return sklearn.ndcg_score(pages[clicked], p.reshape(-1, PAGE)[clicked], ignore_ties=True)

    return [
        ("auc", lambda: metrics.auc(y, p), "rapidstats", lambda: rapidstats.roc_auc(y, p)),
        (
            "auc, many ties",
            lambda: metrics.auc(y, tied),
            "rapidstats",
            lambda: rapidstats.roc_auc(y, tied),
        ),
        (
            "auc, weighted",
            lambda: metrics.auc(y, p, w),
            "rapidstats",
            lambda: rapidstats.roc_auc(y, p, w),
        ),
        (
            "partial_auc",
            lambda: metrics.partial_auc(y, p),
            "scikit-learn",
            lambda: sklearn.roc_auc_score(y, p, max_fpr=0.1),
        ),
        ("log_loss", lambda: metrics.log_loss(y, p), "polars", polars_log_loss),
        ("mse", lambda: metrics.mse(y, p), "rapidstats", lambda: rapidstats.brier_loss(y, p)),
        (
            "mae",
            lambda: metrics.mae(y, p),
            "scikit-learn",
            lambda: sklearn.mean_absolute_error(y, p),
        ),
        ("ndcg", lambda: metrics.ndcg(y, p, requests=request), "scikit-learn", sklearn_ndcg),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the public metrics beside their peers.")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--ctr", type=float, default=0.05)
    parser.add_argument("--all", action="store_true", help="time the other metrics too")
    options = parser.parse_args()
    chosen = contests(options.rows // PAGE * PAGE, options.ctr)[: None if options.all else 1]
    print(f"{'metric':16}{'seconds':>8}  {'peer':14}{'seconds':>8}{'ratio':>8}{'by CPU':>8}  gap")
    for name, ours, peer, theirs in chosen:
        (value, wall, cpu), (expected, peer_wall, peer_cpu) = timed(ours), timed(theirs)
        print(
            f"{name:16}{wall:8.3f}  {peer:14}{peer_wall:8.3f}{peer_wall / wall:7.1f}x"
            f"{peer_cpu / cpu:7.1f}x  {abs(value - expected):.0e}"
        )


if __name__ == "__main__":
    main()
