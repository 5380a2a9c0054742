"""What the click model knows of a row, apart from its clicks: scores, bid and features.

A signal enters for the row, for its key on average and for its request on average, because clicks
may trust a score's differences between items more than its wobbles within one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankreplay.clicks.counts import Counts
from rankreplay.clicks.curve import USUAL_STEEPNESS
from rankreplay.clicks.kernels import KNOTS
from rankreplay.clicks.pages import LoggedPages

RowFeatures = Callable[[LoggedPages, np.ndarray], Sequence[np.ndarray]]
_FARTHEST = 3.5  # Disagreement is clipped at this many standard deviations.


def thinned(size: int, most: int = 60_000) -> np.ndarray:
    """Indices that are spread over the range, in no rhythm that a page's layout could share."""
    if size <= most:
        return np.arange(size)
    return np.sort(np.random.default_rng(0).integers(0, size, most))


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
        values = values[thinned(values.size)]
        if not values.size:
            return None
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

    def __call__(self, values: np.ndarray) -> np.ndarray:
        units = self._units(values)
        units -= self.centre
        units *= 1 / self.spread
        return units

    @property
    def ends(self) -> np.ndarray:
        return self(np.array([self.low, self.high]))

    def knots(self, standard: np.ndarray) -> np.ndarray:
        """Standard units as a spline's input."""
        low, high = self.ends
        return np.maximum((standard - low) * ((KNOTS - 1) / (high - low)), 0)

    def _units(self, values: np.ndarray) -> np.ndarray:
        # Scaling first keeps very large and very close values apart in single precision.
        shifted = values if self.logarithmic else values - self.low
        top = self.high if self.logarithmic else self.high - self.low
        units = np.clip(shifted, self.low * self.logarithmic, top)
        units = np.divide(units, top, out=np.empty(units.shape, np.float32), casting="unsafe")
        return np.log(np.maximum(units, 1e-30, out=units), out=units) if self.logarithmic else units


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
        hats = np.maximum(1 - np.abs((first[:, None] - start) / step - np.arange(size)), 0)
        bend = np.diff(np.eye(size), 2, axis=0)
        weighted = hats.T * weight
        normal = weighted @ hats + 0.3 * bend.T @ bend + 1e-9 * np.eye(size)
        expected = np.linalg.solve(normal, weighted @ second)
        spread = np.sqrt(np.average((second - hats @ expected) ** 2, weights=weight))
        return cls(start, step, expected.astype(np.float32), max(float(spread), 0.02))

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        place = np.clip((first - self.start) / self.step, 0, self.expected.size - 1.001)
        floor = np.floor(place)
        knot = floor.astype(np.intp)
        expected = self.expected.take(knot) + np.diff(self.expected).take(knot) * (place - floor)
        return (second - expected) / self.spread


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
    ) -> None:
        numbers, keys = sample.batch.numbers, counts.keys
        self._index, self._features = keys.index, features
        scales = {name: Scale.of(numbers[name]) for name in (*scores, bid) if name is not None}
        self._scales = {name: scale for name, scale in scales.items() if scale is not None}
        self.scores = [
            name for name in scores if name in self._scales and not _is_position(sample, name)
        ]
        self._bid = bid if bid in self._scales else None
        signals = [*self.scores, *([self._bid] if self._bid else [])]
        means = [self._scales[name](keys[name] / np.maximum(keys["rows"], 1)) for name in signals]
        known = [np.where(keys["rows"] > 0, mean, 0) for mean in means]
        self._key_terms = np.array([*known, *key_terms], np.float32).reshape(-1, len(keys))
        self.was_shown = counts.by_key(counts.cells["views"]) > 0
        self._disagreement = None
        if len(self.scores) == 2:
            rows = thinned(sample.batch.rows, 30_000)
            first, second = (self._scales[name](numbers[name][rows]) for name in self.scores)
            # Keys that were never shown only fill in where no shown key says what to expect.
            shown = self.was_shown[self.key_ids(sample)[sample.batch.key[rows]]]
            self._disagreement = Disagreement.of(first, second, np.where(shown, 1, 0.01))

    @property
    def knot_gaps(self) -> list[float]:
        """The distance between each spline's knots, in standard deviations."""
        spans = [float(np.ptp(self._scales[name].ends)) for name in self.scores]
        spans += [2 * _FARTHEST] if self._disagreement else []
        return [span / (KNOTS - 1) for span in spans]

    def key_ids(self, pages: LoggedPages) -> np.ndarray:
        """Where each of the batch's keys is in the counts."""
        return self._index.find(pages.batch.keys)

    def columns(self, pages: LoggedPages, rows: np.ndarray, key: np.ndarray) -> Columns:
        """`key` is each row's place in the counts."""
        numbers = pages.batch.numbers
        scores = [self._scales[name](numbers[name].take(rows)) for name in self.scores]
        splines = [self._scales[n].knots(z) for n, z in zip(self.scores, scores, strict=True)]
        linear = [term.take(key) for term in self._key_terms]
        if self.scores and pages.batch.rows > pages.batch.requests:
            request = pages.request_of_row.take(rows)
            for name in self.scores:
                linear.append(self._scales[name](pages.request_mean(numbers[name])).take(request))
        else:
            linear += [np.zeros_like(score) for score in scores]
        if self._bid:
            linear.append(self._scales[self._bid](numbers[self._bid].take(rows)))
        if self._features:
            linear += self._features(pages, rows)
        gap = None
        if self._disagreement:
            gap = self._disagreement(*scores)
            near = np.clip(gap, -_FARTHEST, _FARTHEST)
            splines.append((near + _FARTHEST) * ((KNOTS - 1) / (2 * _FARTHEST)))
            linear.append(0.1 * near * scores[0])
        stacked = (
            np.array(terms, np.float32).reshape(len(terms), rows.size)
            for terms in (splines, linear)
        )
        return Columns(*stacked, scores[0] if scores else None, gap)  # type: ignore[call-arg]


def favour(counts: Counts) -> np.ndarray:
    """How much attention the logger gave each key. It knew things that our scores may not."""
    cells = counts.cells
    views = counts.by_key(cells["views"])
    attention = counts.by_key(cells["views"] * cells["position"] ** -USUAL_STEEPNESS)
    shown = views > 0
    if not shown.any():
        return views
    given = np.log(attention[shown] / np.maximum(counts.keys["rows"], views)[shown])
    term = np.full(views.size, np.quantile(given, 0.1))
    term[shown] = given
    return term - given.mean()


def _is_position(sample: LoggedPages, name: str) -> bool:
    """A score such as `-position` says nothing of the item, and would hide the curve."""
    at = thinned(sample.row.size)
    score, position = sample.batch.numbers[name][sample.row[at]], sample.position[at]
    example = np.zeros(position.max(initial=0) + 1)
    example[position] = score
    return bool((example[position] == score).all())
