"""Values, paired lifts and their intervals, for any formula over `Totals`.

A jackknife over buckets gives each bucket's influence. Giving those influences exponential random
weights (the Bayesian bootstrap), with one more row at the extreme, yields an interval that stays
honest when rewards are rare and weights heavy. That is the gamma interval of Fay and Feuer (1997),
taken to signed terms by matching three cumulants. With plenty of data it is the normal interval.
"""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache
from statistics import NormalDist

import numpy as np

from rankreplay.estimators.formulas import Formula
from rankreplay.estimators.totals import Totals

# How much of the unseen row to add. With no clicks at all, this gives the rule of three.
UNSEEN = 0.7


@dataclass(frozen=True)
class Estimate:
    """None stands for what is undefined. One lift bound alone is None where it is unbounded."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    lift: float | None = None
    lift_low: float | None = None
    lift_high: float | None = None
    se: float | None = None
    lift_se: float | None = None

    def as_dict(self) -> dict[str, float | None]:
        return asdict(self)

    def covering(self, other: "Estimate") -> "Estimate":
        """The same value and lift, with bounds that take in the other's too."""
        bounds = {}
        for name, outer in (("low", min), ("high", max), ("lift_low", min), ("lift_high", max)):
            both = getattr(self, name), getattr(other, name)
            bounds[name] = None if None in both else outer(both)
        return replace(self, **bounds)


@dataclass(frozen=True)
class Jackknife:
    """A formula's value, each used bucket's influence, and the reach of one more row."""

    value: float
    influence: np.ndarray  # Its squares add up to the variance.
    rise: float
    fall: float

    @property
    def has_spread(self) -> bool:
        return self.influence.size > 1 and bool(np.isfinite(self.influence).all())

    @property
    def se(self) -> float:
        return math.sqrt(self.influence @ self.influence)

    def minus(self, other: "Jackknife", times: float = 1.0) -> "Jackknife":
        """The paired difference `self - times * other`."""
        rise, fall = (other.fall, other.rise) if times >= 0 else (other.rise, other.fall)
        return Jackknife(
            self.value - times * other.value,
            self.influence - times * other.influence,
            max(self.rise, abs(times) * rise),
            max(self.fall, abs(times) * fall),
        )

    def bound(self, side: int, level: float) -> float:
        """The upper (`side` 1) or the lower (-1) end of the interval."""
        z = NormalDist().inv_cdf((1 + level) / 2)
        spread = self.influence * (side * _student(level, self.influence.size - 1) / z)
        step = self.rise if side > 0 else self.fall
        squares = spread * spread
        sd = math.sqrt(squares.sum() + UNSEEN * step**2)
        if sd**3 == 0:
            return self.value
        skew = 2 * float(squares @ spread + UNSEEN * step**3) / sd**3
        return self.value + side * (UNSEEN * step + sd * _gamma_quantile(z, skew))


def estimate(
    formula: Formula,
    totals: Totals,
    baseline: Totals | None = None,
    level: float = 0.95,
    limits: tuple[float, float] = (-math.inf, math.inf),
) -> Estimate:
    """The formula on `totals`, and its lift over the same formula on `baseline`.

    `limits` is the range that the true value must lie in; the interval is cut to it.
    """
    used = used_buckets(totals) if baseline is None else used_buckets(totals, baseline)
    new = jackknife(formula, totals, used)
    if not math.isfinite(new.value):
        return Estimate()
    found: dict[str, float | None] = {"value": new.value}
    if new.has_spread:
        found["low"] = min(new.value, max(new.bound(-1, level), limits[0]))
        found["high"] = max(new.value, min(new.bound(1, level), limits[1]))
        found["se"] = new.se
    if baseline is not None:
        old = jackknife(formula, baseline, used)
        # Policies that agree on every rewarded row may still differ on the others.
        same_weights = _alike(totals.sums.get("weight", 0), baseline.sums.get("weight", 0))
        found |= _lift(new, old, same_weights, level)
    return Estimate(**found)


def used_buckets(*totals: Totals) -> np.ndarray:
    return np.flatnonzero(np.any([sums for part in totals for sums in part.sums.values()], axis=0))


def jackknife(formula: Formula, totals: Totals, used: np.ndarray) -> Jackknife:
    """One call of the formula: the whole log, one more best or worst row, each bucket left out."""
    variants = {}
    for name, sums in totals.sums.items():
        changes = (0.0, totals.maxima.get(name, 0.0), totals.setbacks.get(name, 0.0))
        variants[name] = sums.sum() + np.concatenate((changes, -sums[used]))
    with np.errstate(all="ignore"):
        values = np.asarray(formula(variants), np.float64)
        left_out = values[3:] - values[0]
        count = max(used.size, 1)
        influence = (left_out.sum() / count - left_out) * math.sqrt((count - 1) / count)
        steps = np.nan_to_num(values[:3] - values[0], posinf=0.0, neginf=0.0)
    return Jackknife(float(values[0]), influence, float(steps.max()), float(-steps.min()))


def _lift(
    new: Jackknife, old: Jackknife, same_weights: bool, level: float
) -> dict[str, float | None]:
    """Fieller's interval: the lifts at which the paired difference could be zero."""
    if same_weights and _alike(
        new.value + np.r_[0, new.influence], old.value + np.r_[0, old.influence]
    ):
        return dict.fromkeys(("lift", "lift_low", "lift_high", "lift_se"), 0.0)
    if not 0 < abs(old.value) < math.inf:
        return {}
    size, sign = abs(old.value), math.copysign(1.0, old.value)
    lift = (new.value - old.value) / size
    if not (new.has_spread and old.has_spread):
        return {"lift": lift}

    def gap(at: float) -> Jackknife:
        return new.minus(old, 1 + sign * at)

    def end(side: int) -> float | None:
        reach = _first_zero(lambda far: side * gap(lift + side * far).bound(side, level) / size)
        return None if reach is None else lift + side * reach

    return {"lift": lift, "lift_low": end(-1), "lift_high": end(1), "lift_se": gap(lift).se / size}


def _alike(first: np.ndarray | float, second: np.ndarray | float) -> bool:
    """Equal but for rounding, as when a propensity is divided by itself in another spelling."""
    return np.allclose(first, second, rtol=1e-12, atol=0, equal_nan=True)


def _first_zero(margin: Callable[[float], float]) -> float | None:
    """Where a function that falls from 0 onwards at a slope near -1 reaches zero, if it does."""
    near, far = 0.0, margin(0.0)
    if far <= 0:
        return 0.0
    at_near = far
    while (at_far := margin(far)) > 0:
        near, at_near, far = far, at_far, 2 * far
        if far > 1e6:
            return None
    for _ in range(6):
        middle = (near + far) / 2
        if (at_middle := margin(middle)) > 0:
            near, at_near = middle, at_middle
        else:
            far, at_far = middle, at_middle
    return near + (far - near) * at_near / (at_near - at_far)


def _gamma_quantile(z: float, skew: float) -> float:
    """The standardised gamma quantile that matches the normal one, `z` (Wilson and Hilferty)."""
    if abs(skew) < 1e-6:
        return z
    return 2 / skew * (max(1 + skew * z / 6 - skew**2 / 36, 0.0) ** 3 - 1)


@cache
def _student(level: float, freedom: int) -> float:
    """Student's two-sided quantile, from the density of arctan(t / sqrt(freedom))."""
    edges = np.linspace(0, math.pi / 2, 20_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(level * mass[-1], mass, edges[1:]))
