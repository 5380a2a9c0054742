"""What the click model knows of a row, apart from its clicks: scores, bid and features.

A signal enters for the row, for its key on average and for its request on average, because clicks
may trust a score's differences between items more than its wobbles within one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankreplay.base.cached import cached
from rankreplay.base.jit import frozen
from rankreplay.base.moving import gather
from rankreplay.clicks import kernels
from rankreplay.clicks.counts import Counts
from rankreplay.clicks.curve import USUAL_STEEPNESS
from rankreplay.clicks.kernels import KNOTS
from rankreplay.clicks.logger import Logger
from rankreplay.clicks.pages import LoggedPages

RowFeatures = Callable[[LoggedPages, np.ndarray], Sequence[np.ndarray]]
_FARTHEST = 3.5  # Disagreement is clipped at this many standard deviations.


@dataclass(frozen=True)
class Scale:
    """Puts a signal in standard units: its logarithm, unless it can be negative."""

    logarithmic: bool
    low: float
    high: float
    centre: float
    spread: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Scale | None":
        """None for a constant."""
        if not values.size:
            return None
        values = _without_sentinel(values)
        low, high = np.quantile(values, [0.0005, 0.9995])
        if low == high:
            low, high = values.min(), values.max()
        if high - low <= 1e-9 * abs(high):
            return None
        logarithmic = bool(values.min() >= 0)
        if logarithmic and low == 0:
            low = np.quantile(values[values > 0], 0.01) / 2
        units = cls(logarithmic, low, high, 0.0, 1.0)._units(values)
        return cls(logarithmic, float(low), float(high), float(units.mean()), float(units.std()))

    def __call__(self, values: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        units = self._units(values, rows)
        units -= self.centre
        units *= 1 / self.spread
        return units

    @cached
    def ends(self) -> np.ndarray:
        return self(np.array([self.low, self.high]))

    def knots(self, standard: np.ndarray) -> np.ndarray:
        """Standard units as a spline's input."""
        low, high = self.ends
        return np.maximum((standard - low) * ((KNOTS - 1) / (high - low)), 0)

    def _units(self, values: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        # Scaling first keeps very large and very close values apart in single precision.
        rows = np.arange(values.size) if rows is None else rows
        origin = 0.0 if self.logarithmic else self.low
        units = kernels.squeeze(frozen(values), frozen(rows), origin, self.low, self.high)
        return np.log(units, out=units) if self.logarithmic else units


def _without_sentinel(values: np.ndarray) -> np.ndarray:
    """A mark such as -1 or -999 for "not scored" would squeeze the real values into one knot."""
    least = values.min()
    if least >= 0:
        return values
    rest = values[values > least]
    if not rest.size or not np.ptp(rest):
        return values
    return rest if rest.min() >= 0 or rest.min() - least > np.ptp(rest) else values


@dataclass(frozen=True, eq=False)
class Disagreement:
    """How far the second score is above what the first leads one to expect, in standard units."""

    start: float
    step: float
    expected: np.ndarray
    spread: float

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray, weight: np.ndarray) -> "Disagreement":
        size = 24
        start, step = float(first.min()), float(np.ptp(first)) / (size - 1) or 1.0
        place = np.minimum((first - start) / step, size - 1.001).astype(float)
        knot = place.astype(np.intp)
        low, high = knot + 1 - place, place - knot

        def by_knot(on_low: np.ndarray, on_high: np.ndarray) -> np.ndarray:
            return np.bincount(knot, weight * on_low, size) + np.bincount(
                knot + 1, weight * on_high, size
            )

        between = np.diag(np.bincount(knot, weight * low * high, size - 1), 1)
        bend = np.diff(np.eye(size), 2, axis=0)
        normal = (
            np.diag(by_knot(low**2, high**2) + 1e-9) + between + between.T + 0.3 * bend.T @ bend
        )
        expected = np.linalg.solve(normal, by_knot(low * second, high * second))
        gap = kernels.gap_above(first, second, start, step, expected)
        spread = np.sqrt(np.average(gap**2, weights=weight))
        return cls(start, step, expected, max(float(spread), 0.02))

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return kernels.gap_above(first, second, self.start, self.step, self.expected) / self.spread


class Columns(NamedTuple):
    """A column for each row."""

    splines: np.ndarray
    linear: np.ndarray
    first_score: np.ndarray | None  # In standard units.
    disagreement: np.ndarray | None


class Design:
    """`scores` is the baseline's score, or the candidate's, or both in that order."""

    def __init__(
        self,
        sample: LoggedPages,
        counts: Counts,
        scores: Sequence[str],
        bid: str | None = None,
        key_terms: Sequence[np.ndarray] = (),
        features: RowFeatures | None = None,
        running: str | None = None,
    ) -> None:
        """A `running` score learns from earlier clicks, so its mean for a key would hold them."""
        numbers, keys = sample.batch.numbers, counts.keys
        self._index, self._features = keys.index, features
        rows = sample.some_rows(50_000)
        scales = {
            name: Scale.of(numbers[name][rows]) for name in (*scores, bid) if name is not None
        }
        self._scales = {name: scale for name, scale in scales.items() if scale is not None}
        self.scores = [
            name for name in scores if name in self._scales and not is_position(sample, name)
        ]
        self._bid = bid if bid in self._scales else None
        signals = [name for name in (*self.scores, self._bid) if name and name != running]
        means = [self._scales[name](keys[name] / np.maximum(keys["rows"], 1)) for name in signals]
        known = [np.where(keys["rows"] > 0, mean, 0) for mean in means]
        self._key_terms = np.array([*known, *key_terms], np.float32).reshape(-1, len(keys)).T.copy()
        self.was_shown = counts.by_key(counts.cells["views"]) > 0
        self._means = len(known)
        self.logger: Logger | None = None  # Set where the log lacks the score that ordered it.
        self._disagreement = None
        if len(self.scores) == 2:
            first, second = (self._scales[name](numbers[name][rows]) for name in self.scores)
            # Keys that were never shown only fill in where no shown key says what to expect.
            shown = self.was_shown[self.places(sample, sample.batch.key[rows])]
            self._disagreement = Disagreement.of(first, second, np.where(shown, 1, 0.01))

    @property
    def knot_gaps(self) -> list[float]:
        """The distance between each spline's knots, in standard deviations."""
        spans = [float(np.ptp(self._scales[name].ends)) for name in self.scores]
        spans += [2 * _FARTHEST] if self._disagreement else []
        return [span / (KNOTS - 1) for span in spans]

    @property
    def gap_spread(self) -> float:
        return self._disagreement.spread if self._disagreement else 0.0

    def standard(self, pages: LoggedPages, rows: np.ndarray, which: int) -> np.ndarray:
        """One of the scores, in standard units."""
        name = self.scores[which]
        return self._scales[name](pages.batch.numbers[name], rows)

    def known(self, pages: LoggedPages) -> tuple[np.ndarray, np.ndarray]:
        """What may explain the logged order, and each row's place in the counts."""
        key = self.places(pages, pages.batch.key)
        names = [name for name in (*self.scores, self._bid) if name]
        own = [self._scales[name](pages.batch.numbers[name]) for name in names]
        return np.vstack((self._key_terms[:, : self._means].take(key, axis=0).T, *own)), key

    def places(self, pages: LoggedPages, key: np.ndarray) -> np.ndarray:
        """Where these keys, numbered as in their batch, are in the counts."""
        return self._index.find(pages.batch.keys).astype(np.intp).take(key)

    def columns(self, pages: LoggedPages, rows: np.ndarray, key: np.ndarray) -> Columns:
        """`key` is each row's place in the counts."""
        numbers = pages.batch.numbers
        scores = [self.standard(pages, rows, which) for which in range(len(self.scores))]
        splines = [self._scales[n].knots(z) for n, z in zip(self.scores, scores, strict=True)]
        linear = []
        if self.scores and pages.batch.rows > pages.batch.requests:
            request = gather(pages.request_of_row, rows)
            for name in self.scores:
                linear.append(
                    gather(self._scales[name](pages.request_mean(numbers[name])), request)
                )
        else:
            linear += [np.zeros_like(score) for score in scores]
        if self._bid:
            linear.append(self._scales[self._bid](numbers[self._bid], rows))
        if self._features:
            linear += self._features(pages, rows)
        gap = None
        if self._disagreement:
            gap = self._disagreement(*scores)
            near = np.clip(gap, -_FARTHEST, _FARTHEST)
            splines.append((near + _FARTHEST) * ((KNOTS - 1) / (2 * _FARTHEST)))
            linear.append(0.1 * near * scores[0])
        if self.logger:
            linear += self.logger.terms(pages, *self.known(pages), rows)
        return Columns(
            np.array(splines, np.float32).reshape(len(splines), rows.size),
            self._below_key_terms(key, linear),
            scores[0] if scores else None,
            gap,
        )

    def _below_key_terms(self, key: np.ndarray, terms: list[np.ndarray]) -> np.ndarray:
        known = self._key_terms.shape[1]
        table = np.empty((known + len(terms), key.size), np.float32)
        kernels.spread(self._key_terms, key, table)
        for line, term in zip(table[known:], terms, strict=True):
            line[:] = term
        return table


def favour(counts: Counts) -> np.ndarray:
    """How much attention the logger gave each key. It knew things that our scores may not."""
    cells = counts.cells
    views = counts.by_key(cells["views"])
    attention = counts.by_key(cells["views"] * cells["position"] ** -USUAL_STEEPNESS)
    shown = views > 0
    if not shown.any():
        return views
    given = np.log(attention[shown] / np.maximum(counts.offered, views)[shown])
    term = np.full(views.size, np.quantile(given, 0.1))
    term[shown] = given
    return term - given.mean()


def is_position(sample: LoggedPages, name: str) -> bool:
    """A score such as `-position` says nothing of the item, and would hide the curve."""
    score, position = np.asarray(sample.number(name)), sample.position
    example = np.zeros(position.max(initial=0) + 1)
    example[position] = score
    return bool((example[position] == score).all())
