"""The most probable parameters of a Poisson regression with crossed gamma random effects.

Newton's method on the h-likelihood (Lee and Nelder 1996), with the effects profiled out:

    sum(y log m - m) + sum over effects of (log u - u) / variance + the log prior of theta

where m = exposure * rate(theta) * each row's effects u.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy import uint64 as u64

from rankreplay.base.cached import cached
from rankreplay.base.groups import BUCKETS, add_rows_by_group, sum_by_group
from rankreplay.base.jit import frozen, kernel
from rankreplay.base.moving import gather
from rankreplay.outcomes.regression.effects import USUAL_VARIANCE, shared_variance

Rate = Callable[[np.ndarray], np.ndarray]
Linearise = Callable[[np.ndarray], tuple[Rate, np.ndarray]]
"""Near one theta: the rate as a function of theta, and the Jacobian of its logarithm."""

# A round started near enough for its curvature to hold if it moved the log rates by less than this,
# or by no more than noise would. A step that promises less than `_THERE` in log-likelihood moves no
# parameter by a whole standard error.
_NEAR, _NOISE, _THERE = 0.2, 40.0, 0.2
_MOST_ROUNDS, _MOST_STEPS = 25, 5
_CHUNK = 4096


@dataclass(frozen=True, eq=False)
class Prior:
    """Normal, within bounds. A parameter that is not free stays where it is."""

    mean: np.ndarray
    precision: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    free: np.ndarray


@dataclass(frozen=True, eq=False)
class Observations:
    """Amounts and exposures are scaled so that a variance is about its mean."""

    amount: np.ndarray
    exposure: np.ndarray
    groups: Sequence[np.ndarray]  # For each random effect, each row's group, numbered from 0.
    bucket: np.ndarray  # Rows that share one may err together.
    impressions: np.ndarray | None = None  # Where rows are aggregated.

    @cached
    def totals(self) -> list[np.ndarray]:
        return [np.bincount(group, self.amount, 1) for group in self.groups]

    @cached
    def nonzero(self) -> np.ndarray:
        return np.flatnonzero(self.amount)

    @cached
    def repeated(self) -> np.ndarray:
        """The groups of the first effect that have several rows."""
        return np.flatnonzero(np.bincount(self.groups[0]) > 1)

    def by_group(self, which: int, values: np.ndarray) -> np.ndarray:
        return sum_by_group(self.groups[which], values, self.totals[which].size)


@dataclass(frozen=True, eq=False)
class Point:
    """One value of theta, with the effects that go with it."""

    theta: np.ndarray
    expected: np.ndarray  # For each row, before its effects.
    effects: list[np.ndarray]
    variances: list[float]


@dataclass(frozen=True, eq=False)
class Solution:
    point: Point
    linearised_at: np.ndarray
    covariance: np.ndarray  # If the model's noise is right. It spans the parts switched off too.
    robust_covariance: np.ndarray  # The sandwich, clustered by bucket (Liang and Zeger 1986).
    mean_jacobian: np.ndarray  # Over each of the `repeated` groups.
    held_out_gain: dict[str, float]  # Of each optional part that was kept, in log-likelihood.


def solve(
    linearise: Linearise,
    prior: Prior,
    data: Observations,
    theta: np.ndarray,
    optional: Mapping[str, np.ndarray] = {},
) -> Solution:
    """`optional` names sets of parameters, which become 0 unless held-out rows vouch for them."""
    effects = [np.ones(total.size) for total in data.totals]
    for _ in range(_MOST_ROUNDS):
        rate, jacobian = linearise(start := theta)
        expected = rate(theta) * data.exposure
        variances = [effect_variance(data, which, expected) for which in range(len(effects))]
        point = _backfit(data, _backfit(data, Point(theta, expected, effects, variances)))
        quadratic = _profile(data, prior, point, rate, jacobian)
        point, gain = quadratic.climb(point, prior.free)
        theta, effects = point.theta, point.effects
        if gain < max(_NOISE, _NEAR**2 / 2 * data.amount.sum()):
            break

    covariance = quadratic.covariance(prior.free)
    scores = quadratic.scores(point)
    robust = covariance @ (scores.T @ scores + quadratic.of_priors) @ covariance
    free, kept = prior.free.copy(), dict(optional)
    while True:
        gains = {
            name: quadratic.held_out_gain(point, free, at, scores) for name, at in kept.items()
        }
        if min(gains.values(), default=1) > 0:
            break
        at = kept.pop(min(gains, key=gains.__getitem__))
        point = quadratic.without(point, free, at)
        free[at] = False
    expected = rate(point.theta) * data.exposure
    variances = [effect_variance(data, which, expected) for which in range(len(effects))]
    point = _backfit(data, Point(point.theta, expected, point.effects, variances))
    point = quadratic.climb(point, free)[0]
    return Solution(point, start, covariance, robust, quadratic.mean_jacobian, gains)


@dataclass(frozen=True, eq=False)
class _Quadratic:
    """The objective near one point, as the effects follow theta."""

    data: Observations
    prior: Prior
    rate: Rate
    jacobian: np.ndarray  # Less what the effects absorb.
    absorbed: list[np.ndarray]  # For each effect: how far each group's log falls as theta rises.
    mean_jacobian: np.ndarray
    of_rows: np.ndarray  # The curvature, from the rows and from the priors.
    of_priors: np.ndarray

    def climb(self, point: Point, free: np.ndarray) -> tuple[Point, float]:
        """A few steps with this curvature, and what they gained."""
        start = height = self._height(point)
        for _ in range(_MOST_STEPS):
            slope = self.scores(point).sum(axis=0) + self._slope_of_priors(point)
            step = _bounded_step(
                point.theta, slope, self.of_rows + self.of_priors, self.prior, free
            )
            if slope @ step / 2 < _THERE / 100:
                break
            for _ in range(12):
                trial = self.moved(point, step)
                if (reached := self._height(trial)) >= height - 1e-6:
                    point, height = trial, reached
                    break
                step = step / 2
            if slope @ step / 2 < _THERE:
                break
        return point, height - start

    def moved(self, point: Point, step: np.ndarray) -> Point:
        theta = np.clip(point.theta + step, self.prior.lowest, self.prior.highest)
        effects = [
            effect * np.exp(-np.clip(table @ step.astype(np.float32), -5, 5), dtype=np.float64)
            for effect, table in zip(point.effects, self.absorbed, strict=True)
        ]
        expected = self.rate(theta) * self.data.exposure
        return _backfit(self.data, Point(theta, expected, effects, point.variances))

    def scores(self, point: Point) -> np.ndarray:
        """(buckets, parameters): each bucket's part of the slope."""
        residual = self.data.amount - _fitted(self.data, point)
        sums = np.zeros((BUCKETS, point.theta.size))
        return add_rows_by_group(sums, self.data.bucket, self.jacobian, residual)

    def covariance(self, free: np.ndarray) -> np.ndarray:
        among, covariance = np.ix_(free, free), np.zeros_like(self.of_rows)
        covariance[among] = np.linalg.inv((self.of_rows + self.of_priors)[among])
        return covariance

    def held_out_gain(
        self, point: Point, free: np.ndarray, at: np.ndarray, scores: np.ndarray
    ) -> float:
        """What these parameters add to the log-likelihood of each bucket when the fit leaves that
        bucket out, to second order: their gain, less what they owe to luck (Stone 1977)."""
        free = self._off_bounds(point, free)
        at, covariance = at[free[at]], self.covariance(free)
        within = np.linalg.inv(covariance[np.ix_(at, at)])
        pulls = scores @ covariance[:, at]
        luck = max(((pulls @ within) * pulls).sum(), at.size / 2)
        return float(point.theta[at] @ within @ point.theta[at] / 2 - luck)

    def without(self, point: Point, free: np.ndarray, at: np.ndarray) -> Point:
        """With these parameters at 0, and the others making up for them. Only theta is moved."""
        free = self._off_bounds(point, free)
        inner, covariance = at[free[at]], self.covariance(free)
        pull = np.linalg.solve(covariance[np.ix_(inner, inner)], point.theta[inner])
        theta = np.clip(
            point.theta - covariance[:, inner] @ pull, self.prior.lowest, self.prior.highest
        )
        theta[at] = 0
        return replace(point, theta=theta)

    def _off_bounds(self, point: Point, free: np.ndarray) -> np.ndarray:
        return free & (self.prior.lowest < point.theta) & (point.theta < self.prior.highest)

    def _height(self, point: Point) -> float:
        data, fitted = self.data, _fitted(self.data, point)
        away, seen = point.theta - self.prior.mean, data.nonzero
        of_effects = sum(
            (np.log(effect) - effect + 1).sum() / variance
            for effect, variance in zip(point.effects, point.variances, strict=True)
        )
        of_rows = data.amount[seen] @ np.log(fitted[seen] + 1e-300) - fitted.sum()
        return float(of_rows + of_effects - away @ self.prior.precision @ away / 2)

    def _slope_of_priors(self, point: Point) -> np.ndarray:
        slope = self.prior.precision @ (self.prior.mean - point.theta)
        for effect, variance, table in zip(
            point.effects, point.variances, self.absorbed, strict=True
        ):
            slope += ((effect - 1) / variance).astype(np.float32) @ table
        return slope


def _profile(
    data: Observations, prior: Prior, point: Point, rate: Rate, jacobian: np.ndarray
) -> _Quadratic:
    """Sweep each effect's group means out of the Jacobian, in place (Gaure 2013)."""
    weight, of_priors = _fitted(data, point), prior.precision.copy()
    absorbed, means = [], []
    for which, (effect, variance) in enumerate(zip(point.effects, point.variances, strict=True)):
        group, own = frozen(data.groups[which], np.int32), data.by_group(which, weight)
        sums = np.zeros((effect.size, prior.mean.size), np.float32)
        add_rows_by_group(sums, group, jacobian, weight)
        if not which:
            at = data.repeated
            means.append(sums[at] / np.maximum(own[at], 1e-30).astype(np.float32)[:, None])
        sums /= (own + effect / variance).astype(np.float32)[:, None]
        _subtract(jacobian, group, sums)
        absorbed.append(sums)
        of_priors += _gram(sums, effect / variance)
    return _Quadratic(
        data, prior, rate, jacobian, absorbed, means[0], _gram(jacobian, weight), of_priors
    )


def _fitted(data: Observations, point: Point, but: int | None = None) -> np.ndarray:
    pairs = enumerate(zip(point.effects, data.groups, strict=True))
    return reduce(
        np.multiply, (gather(*pair) for which, pair in pairs if which != but), point.expected
    )


def _backfit(data: Observations, point: Point) -> Point:
    """Each effect in turn becomes its posterior mean, (1 / variance + y) / (1 / variance + m)."""
    point = replace(point, effects=list(point.effects))
    for which, variance in enumerate(point.variances):
        due = data.by_group(which, _fitted(data, point, but=which))
        point.effects[which] = (1 / variance + data.totals[which]) / (1 / variance + due)
    return point


def effect_variance(
    data: Observations, which: int, expected: np.ndarray, usual: float = USUAL_VARIANCE
) -> float:
    noise, own = (data.amount - expected) ** 2, expected**2
    if data.impressions is not None:  # An aggregated row's impressions co-vary as rows do.
        noise = np.where(data.impressions > 1, data.amount, noise)
        own /= np.maximum(data.impressions, 1)
    due, squares, own_squares = (data.by_group(which, one) for one in (expected, noise, own))
    return shared_variance(data.totals[which], due, squares, own_squares, usual)


def _gram(table: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """table' diag(weight) table. Single precision is enough within each chunk."""
    gram, root = np.zeros((table.shape[1],) * 2), np.sqrt(weight, dtype=np.float32)[:, None]
    for start in range(0, len(table), _CHUNK):
        scaled = table[start : start + _CHUNK] * root[start : start + _CHUNK]
        gram += scaled.T @ scaled
    return gram


def _bounded_step(
    theta: np.ndarray, slope: np.ndarray, curvature: np.ndarray, prior: Prior, movable: np.ndarray
) -> np.ndarray:
    """Newton's step, with each parameter that would cross a bound held at it (an active set)."""
    free, step = movable.copy(), np.zeros(theta.size)
    room_below, room_above = prior.lowest - theta, prior.highest - theta
    for _ in range(4 * theta.size):
        target = step.copy()
        pull = slope[free] - curvature[np.ix_(free, ~free)] @ step[~free]
        target[free] = np.linalg.solve(curvature[np.ix_(free, free)], pull)
        inside = np.clip(target, room_below, room_above)
        crossed = np.flatnonzero(inside != target)
        if crossed.size:  # Go as far as the first bound.
            reach = (inside - step)[crossed] / (target - step)[crossed]
            step = np.clip(step + reach.min() * (target - step), room_below, room_above)
            held = crossed[reach.argmin()]
            step[held], free[held] = inside[held], False
            continue
        step = target
        inward = (slope - curvature @ step) * np.where(step == room_below, 1, -1)
        inward[free | ~movable] = 0
        if inward.max() <= 1e-9:
            break
        free[inward.argmax()] = True
    return step


@kernel
def _subtract(table: np.ndarray, group: np.ndarray, means: np.ndarray) -> None:
    for i in range(u64(table.shape[0])):
        line, own = means[u64(group[i])], table[i]
        for j in range(u64(own.size)):
            own[j] -= line[j]
