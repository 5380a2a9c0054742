"""Scores on a common scale, which only their order decides."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy import uint64 as u64

from rankreplay.base.cached import cached
from rankreplay.base.jit import frozen, kernel
from rankreplay.logs.pages import LoggedPages, SomeRows

# In standard deviations. One value in a thousand lies beyond, too few to learn from.
FARTHEST = 3.3
_STEPS = 64  # 4 ** 3, for the search.
_SHARES = np.array([NormalDist().cdf(z) for z in np.linspace(-FARTHEST, FARTHEST, _STEPS)])
# Scores that differ by less than this are the same but for rounding, which must not be magnified.
_LEAST_DISAGREEMENT = 0.02


@dataclass(frozen=True, eq=False)
class NormalScores:
    """z = the normal quantile of a value's mid-rank (van der Waerden 1952).

    So no rising transform of a score changes a forecast, and outliers and marks such as -999 for
    "not scored" do no harm. For a probability, z is close to a multiple of the log-odds.
    """

    name: str  # In `Batch.numbers`.
    knots: np.ndarray
    z: np.ndarray

    @classmethod
    def of(cls, name: str, values: np.ndarray) -> "NormalScores | None":
        """None for a constant."""
        values = np.sort(values[np.isfinite(values)])
        if not values.size or values[-1] - values[0] <= 1e-12 * abs(values[-1]):
            return None
        knots = np.unique(values[(_SHARES * values.size).astype(int)])
        knots = knots if knots.size > 1 else values[[0, -1]]
        share = (values.searchsorted(knots) + values.searchsorted(knots, "right")) / values.size / 2
        z = np.clip([NormalDist().inv_cdf(one) for one in share], -FARTHEST, FARTHEST)
        return cls(name, knots, z)

    def __call__(self, pages: LoggedPages) -> np.ndarray:
        """For every row of the batch."""
        return self.at(pages.every_row)

    def at(self, some: SomeRows) -> np.ndarray:
        def interpolated() -> np.ndarray:
            values, found = (
                some.pages.batch.numbers[self.name],
                np.empty(some.rows.size, np.float32),
            )
            _interpolate(values, some.rows, *self._segments, found)
            return found

        return some.once(self, interpolated)

    @cached
    def _segments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each starts, and its z and its slope there. They are padded with flat ones."""
        more = _STEPS - self.knots.size
        slope = np.pad(np.diff(self.z) / np.diff(self.knots), (0, more + 1))
        return np.pad(self.knots, (0, more), "edge"), np.pad(self.z, (0, more), "edge"), slope


@dataclass(frozen=True, eq=False)
class Disagreement:
    """How far the second score is above what the first leads one to expect, in standard units."""

    expected: np.ndarray  # At evenly spaced values of the first.
    spread: float

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray, weight: np.ndarray) -> "Disagreement":
        """By a penalised linear spline (Eilers and Marx 1996)."""
        size = 24
        place = np.minimum((first + FARTHEST) * ((size - 1) / (2 * FARTHEST)), size - 1.001)
        knot = place.astype(np.intp)
        low, high = knot + 1 - place, place - knot

        def by_knot(on_low: np.ndarray, on_high: np.ndarray) -> np.ndarray:
            lower = np.bincount(knot, weight * on_low, size)
            return lower + np.bincount(knot + 1, weight * on_high, size)

        between = np.diag(np.bincount(knot, weight * low * high, size - 1), 1)
        bend = np.diff(np.eye(size), 2, axis=0)
        normal = np.diag(by_knot(low**2, high**2) + 1e-9) + between + between.T
        expected = np.linalg.solve(
            normal + 0.3 * bend.T @ bend, by_knot(low * second, high * second)
        )
        spread = np.sqrt(np.average(cls(expected, 1.0)(first, second) ** 2, weights=weight))
        return cls(expected, max(float(spread), _LEAST_DISAGREEMENT))

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        gap = np.empty(first.size, np.float32)
        _gap(frozen(first), frozen(second), self.expected, 1 / self.spread, gap)
        return gap


@kernel
def _interpolate(
    values: np.ndarray,
    rows: np.ndarray,
    edges: np.ndarray,
    z: np.ndarray,
    slope: np.ndarray,
    found: np.ndarray,
) -> None:
    """`np.interp` of `values[rows]`, by a search with no branches. NaN gives the lowest."""
    lowest, highest = edges[0], edges[_STEPS - 1]
    for i in range(u64(rows.size)):
        value = values[np.uint32(rows[i])]
        value = value if value > lowest else lowest
        value = value if value < highest else highest
        at = u64(0)
        for stride in (16, 4, 1):  # The processor makes a round's three comparisons side by side.
            step = u64(stride)
            at += step * (
                u64(edges[at + step] <= value)
                + u64(edges[at + step + step] <= value)
                + u64(edges[at + step + step + step] <= value)
            )
        found[i] = z[at] + slope[at] * (value - edges[at])


@kernel
def _gap(
    first: np.ndarray, second: np.ndarray, expected: np.ndarray, scale: float, gap: np.ndarray
) -> None:
    per_step = (expected.size - 1) / (2 * FARTHEST)
    for i in range(u64(first.size)):
        place = min(max((first[i] + FARTHEST) * per_step, 0.0), expected.size - 1.001)
        knot = u64(np.int32(place))
        low, high = expected[knot], expected[knot + u64(1)]
        gap[i] = scale * (second[i] - low - (high - low) * (place - knot))
