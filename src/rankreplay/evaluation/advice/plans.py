"""The steps that might settle a verdict, and the log that they are measured against."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from rankreplay.evaluation.conclusions import Evaluation
from rankreplay.evaluation.inputs import Inputs
from rankreplay.evaluation.traffic import weighted_requests
from rankreplay.results.offline import OfflineMetrics, PositionBin
from rankreplay.results.run import DailyTraffic, Remedy

# As multiples of this log.
_LENGTHS = (0.5, 1, 1.5, 2, 3, 4, 6, 8, 11, 15, 20, 25, 30, 40, 50, 70, 100, 140, 200, 300, 500)
_SHUFFLED, _PILOTED = (0.01, 0.02, 0.05, 0.1, 0.2), (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_FEWEST_SHUFFLED_CLICKS = 400  # Twice what it takes for a curve to be learned from them.


class LogSize(NamedTuple):
    requests: float  # That the log stands for.
    clicks: float  # For each request, under the baseline.
    requests_per_day: float | None
    shuffle_loss: float  # The share of its clicks that a shuffled page loses.

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        baseline: Evaluation,
        traffic: DailyTraffic | None,
        offline: OfflineMetrics | None,
        curve: np.ndarray | None,
    ) -> "LogSize":
        """`offline` is that of any score, for the log's own clicks by position."""
        bins = offline.calibration.by_position if offline and offline.calibration else []
        return cls(
            weighted_requests(inputs.log),
            baseline.forecast("clicks").value or 0.0,
            traffic.requests_per_day if traffic else None,
            _shuffle_loss(bins, curve) if bins and curve is not None else 0.0,
        )


class Plan(NamedTuple):
    remedy: Remedy
    length: float  # In multiples of this log.
    share: float | None = None  # Of the traffic, to shuffle or to pilot.


def plans_for(sources: Mapping[str, float], size: LogSize) -> Iterator[Plan]:
    yield from (Plan("more_requests", length) for length in _LENGTHS)
    if sources.get("losers"):
        yield from (Plan("log_losers", length) for length in _LENGTHS)
    for length, share in product(_LENGTHS, _SHUFFLED if sources.get("curve") else ()):
        if share * length * size.requests * size.clicks >= _FEWEST_SHUFFLED_CLICKS:
            yield Plan("shuffle", length, share)
    yield from (Plan("pilot", length, share) for length, share in product(_LENGTHS, _PILOTED))


def _shuffle_loss(bins: Sequence[PositionBin], curve: np.ndarray) -> float:
    """A shuffled page gives each of its items the mean examination."""
    shown, clicks = np.array([(one.impressions, one.clicks) for one in bins], float).T
    examined = curve.take([one.position for one in bins], mode="clip")
    shuffled = (clicks / examined).sum() * np.average(examined, weights=shown)
    return max(float(1 - shuffled / clicks.sum()), 0.0) if clicks.any() else 0.0
