"""RMSE of tuned thresholds, beside SLOPE (Su, Srinath and Krishnamurthy 2020) and no threshold.

python benchmarks/ope_tuning.py [RUNS [SEED]]
"""

import sys
from itertools import product

import numpy as np

from rankreplay import ope

NAMES = ("clipped_iw", "switch_dr", "shrunk_dr")
ACTIONS = 20


def slope(choices: list[ope.Estimate]) -> float:
    """The most biased choice that still agrees with every less biased one."""
    value, width = np.array([(one.value, 2 * one.se) for one in choices]).T
    for j in range(1, value.size):
        if (np.abs(value[j] - value[:j]) > width[j] + (6**0.5 - 1) * width[:j]).any():
            return value[j - 1]
    return value[-1]


def errors(rows: int, temperature: float, flaw: float, random: np.random.Generator) -> np.ndarray:
    """(methods, estimators). The logger is unrelated to the rates; the model is off by `flaw`."""
    appeal = random.normal(size=(rows, ACTIONS))
    rate = 1 / (1 + np.exp(1 - appeal))
    target = ope.softmax(appeal, 0.5)
    logger = ope.softmax(random.normal(size=appeal.shape), temperature)[:, :, 0]
    action = (logger.cumsum(axis=1)[:, :-1] < random.random((rows, 1))).sum(axis=1)
    given = {
        "reward": random.random(rows) < rate[np.arange(rows), action],
        "action": action,
        "propensity": logger[np.arange(rows), action],
        "target": target,
        "predicted": (1 - flaw) * rate + flaw * rate.mean(),
        "baseline": None,
    }
    tuned = ope.evaluate(**given, estimators=NAMES)
    grids = [ope.ESTIMATORS[name].thresholds for name in NAMES]
    fixed = [
        ope.evaluate(
            **given, thresholds={n: g[at] for n, g in zip(NAMES, grids, strict=True) if at < len(g)}
        )
        for at in range(max(map(len, grids)))
    ]
    values = [
        [tuned[name].value for name in NAMES],
        [slope([one[name] for one in fixed if name in one.estimates]) for name in NAMES],
        [fixed[0][name].value for name in NAMES],
    ]
    return np.array(values) - (target[:, :, 0] * rate).sum(axis=1).mean()


if __name__ == "__main__":
    runs, seed = (*map(int, sys.argv[1:]), *(30, 1)[len(sys.argv) - 1 :])
    random = np.random.default_rng(seed)
    rmse = [
        np.sqrt(np.mean([errors(*setting, random) ** 2 for _ in range(runs)], axis=0))
        for setting in product((500, 5_000), (2.0, 1.0, 0.5), (0.05, 0.3, 1.0))
    ]
    print(f"{'Geometric-mean RMSE':<20}", *(f"{name:>11}" for name in NAMES))
    for method, row in zip(
        ("tuned", "SLOPE", "none"), np.exp(np.log(rmse).mean(axis=0)), strict=True
    ):
        print(f"{method:<20}", *(f"{value:11.4f}" for value in row))
