"""Every estimator by name: a formula, the weights that it reads, and how it reshapes them."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np

from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.estimators.formulas import Formula, dm, dr, iw, sndr, sniw


def clip(weight: np.ndarray, threshold: float) -> np.ndarray:
    """min(w, t) (Ionides 2008)."""
    return np.minimum(weight, threshold)


def switch(weight: np.ndarray, threshold: float) -> np.ndarray:
    """w where w <= t; heavier rows are left to the model (Wang, Agarwal and Dudik 2017)."""
    return np.where(weight <= threshold, weight, 0.0)


def shrink(weight: np.ndarray, threshold: float) -> np.ndarray:
    """w * t / (w ** 2 + t) (Su, Dimakopoulou, Krishnamurthy and Dudik 2020)."""
    return weight * threshold / np.maximum(weight * weight + threshold, np.finfo(float).tiny)


# Fixed grids, from no bias to the most, so that one pass over a log serves to tune on.
_CAPS = (math.inf, *(2.0**power for power in range(10, -1, -1)))
_SQUARED_CAPS = tuple(cap * cap for cap in _CAPS)


@dataclass(frozen=True)
class Estimator:
    formula: Formula
    view: str = "item"  # The evidence that it reads: a key of `VIEWS`.
    needs_model: bool = False
    reshape: Callable[[np.ndarray, float], np.ndarray] | None = None
    thresholds: tuple[float, ...] = (math.inf,)
    # An estimator that accepts bias names the unbiased one whose interval its own must cover.
    anchor: str | None = None


ESTIMATORS = {
    "mean": Estimator(iw, "logged"),
    "iw": Estimator(iw),
    "clipped_iw": Estimator(iw, reshape=clip, thresholds=_CAPS, anchor="iw"),
    "sniw": Estimator(sniw),
    "dm": Estimator(dm, needs_model=True, anchor="dr"),
    "weighted_dm": Estimator(dm, "weighted_model", needs_model=True, anchor="dr"),
    "dr": Estimator(dr, needs_model=True),
    "sndr": Estimator(sndr, needs_model=True),
    "clipped_dr": Estimator(dr, "item", True, clip, _CAPS, anchor="dr"),
    "switch_dr": Estimator(dr, "item", True, switch, (*_CAPS, 0.0), anchor="dr"),
    "shrunk_dr": Estimator(dr, "item", True, shrink, (*_SQUARED_CAPS, 0.0), anchor="dr"),
    "marginal_iw": Estimator(iw, "category"),
    "slate_iw": Estimator(iw, "slate"),
    "slate_sniw": Estimator(sniw, "slate"),
    "prefix_iw": Estimator(iw, "prefix"),
    "exposure_iw": Estimator(iw, "exposure"),
    "pseudo_inverse": Estimator(iw, "pseudo_inverse"),
}

# Always computed: they come from one pass, and `forecast` chooses among them.
STANDARD = ("dm", "iw", "sniw", "dr")

# Each view weights a row by the two policies' chances of something. The text says what it needs.
VIEWS = {
    "logged": "nothing",
    "item": "a reward model, and the policy's chance of every item",
    "weighted_model": "a reward model to fit, and the policy's chance of every item",
    "category": "item categories, and both policies' chances of every item",
    "slate": "requests, and both policies' chances of the whole logged page",
    "prefix": "requests, and both policies' chances of the logged page down to each position",
    "exposure": "a position curve, and both policies' chances of the item at each slot",
    "pseudo_inverse": "requests",
}


def check_names(names: Iterable[str], thresholds: Mapping[str, float]) -> None:
    for name in names:
        if name not in ESTIMATORS and name != "forecast":
            raise InputError(f"There is no estimator {name!r}. {did_you_mean(name, ESTIMATORS)}")
    tunable = [name for name, estimator in ESTIMATORS.items() if estimator.reshape]
    for name, threshold in thresholds.items():
        if not (isinstance(threshold, Real) and float(threshold) >= 0):
            raise InputError(
                f"The threshold of {name!r} is {threshold!r}. Give a number from 0 up."
            )
        if name not in tunable:
            raise InputError(f"{name!r} takes no threshold. {did_you_mean(name, tunable)}")
