"""What one policy does with one outcome on one batch, and the sums that estimators read from it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rankreplay.base.groups import runs_taken, sum_of_runs
from rankreplay.base.jit import frozen, inline, kernel
from rankreplay.estimators.totals import BUCKETS, Totals, sum_by_bucket

LEAST_PROPENSITY = 1e-30  # Nothing rarer is ever logged, and its weight's cube would overflow.


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence:
    """The rows are the logged, shown ones. Request `r` holds `starts[r]` to `starts[r + 1]`."""

    starts: np.ndarray | None  # None: each row is a request.
    bucket: np.ndarray  # Per request.
    weight: np.ndarray  # Per row: the importance weight.
    reward: np.ndarray  # Per row: the logged outcome, valued as under the policy.
    predicted: np.ndarray | None = None  # Per row: the model's expectation of that reward.
    direct: np.ndarray | None = None  # Per request: the model's outcome, times sampling weights.
    request_weight: np.ndarray | None = None  # How many requests each stands for. Scales no row.
    row_weight: np.ndarray | None = None  # How many rows each stands for.
    # The best and the worst reward that a row could have earned, for intervals. The ceiling is 1
    # for clicks, the new price for revenue, and that over `impressions` for an aggregated row.
    ceiling: np.ndarray | float = 1.0
    floor: float = 0.0
    # Per request, times sampling weights: how many rows the policy shows, where that may differ
    # from the log, and how many of those the logger is known never to show.
    placed: np.ndarray | None = None
    unexplored: np.ndarray | None = None

    def as_logged(self) -> "Evidence":
        """The same rows under the policy that the log shows."""
        direct = self.predicted
        if direct is not None:
            direct = _per_request(direct * _column(self.row_weight, 1.0), self.starts)
        ones = np.ones(self.reward.size)
        return replace(self, weight=ones, direct=direct, placed=None, unexplored=None)

    def take(self, requests: np.ndarray) -> "Evidence":
        """The requests with these indices."""
        starts, rows = None, requests
        if self.starts is not None:
            starts, rows = runs_taken(self.starts, requests)
        per_request = ("bucket", "direct", "request_weight", "placed", "unexplored")
        columns: dict[str, Any] = {
            name: values[requests if name in per_request else rows]
            for name, values in vars(self).items()
            if name != "starts" and np.ndim(values)
        }
        return replace(self, starts=starts, **columns)


def _per_request(values: np.ndarray, starts: np.ndarray | None) -> np.ndarray:
    """The sum of each request's rows."""
    return values if starts is None else sum_of_runs(starts, values)


def totals_of(evidence: Evidence) -> Totals:
    """With weights w, rewards r and predictions q, and each row counted `row_weight` times:

    requests, rows    the two counts; `placed` takes the place of rows where it is given
    weight            sum of w; `weight_squared` likewise
    iw                sum of w * r
    residual          sum of w * (r - q), where there are predictions
    direct            sum of the model's outcomes, where there are any
    """
    e, sums = evidence, np.zeros((BUCKETS, 6))
    weight, iw, iw_setback, residual, residual_setback, request, largest = _accumulate(
        sums,
        frozen(np.empty(0) if e.starts is None else e.starts, np.int64),
        frozen(e.bucket, np.int32),
        _column(e.request_weight, 1.0),
        _column(e.row_weight, 1.0),
        _column(e.weight, 1.0),
        _column(e.reward, 0.0),
        _column(e.predicted, 0.0),
        _column(e.ceiling, 1.0),
        float(e.floor),
    )
    names = ("requests", "rows", "weight", "weight_squared", "iw", "residual")
    totals = Totals(
        dict(zip(names, sums.T.copy(), strict=True)),
        {"weight": weight, "iw": iw, "residual": residual, "largest_weight": largest},
        {"weight": weight, "iw": -iw_setback, "residual": -residual_setback}
        | {"requests": request, "rows": request},
    )
    if e.predicted is None:
        del totals.sums["residual"]
    for name, values in (("direct", e.direct), ("rows", e.placed), ("unexplored", e.unexplored)):
        if values is not None:
            totals.sums[name] = sum_by_bucket(values, None, e.bucket)
    return totals


def _column(values: np.ndarray | float | None, default: float) -> np.ndarray:
    return frozen(np.atleast_1d(default if values is None else values), np.float64)


@inline
def _at(column: np.ndarray, index: int) -> float:
    """A column of one value stands for a constant."""
    return column[min(np.uint64(index), np.uint64(column.size - 1))]


@kernel
def _accumulate(
    sums: np.ndarray,
    starts: np.ndarray,
    bucket: np.ndarray,
    request_weight: np.ndarray,
    row_weight: np.ndarray,
    weight: np.ndarray,
    reward: np.ndarray,
    predicted: np.ndarray,
    ceiling: np.ndarray,
    floor: float,
) -> tuple[float, ...]:
    heaviest = best = worst = best_residual = worst_residual = top_request = largest = 0.0
    for request in range(bucket.size):
        first, last = request, request + 1
        if starts.size:
            first, last = starts[request], starts[request + 1]
        rows = weights = squares = rewards = residuals = 0.0
        for row in range(np.uint64(first), np.uint64(last)):
            count, q, top = _at(row_weight, row), _at(predicted, row), _at(ceiling, row)
            w = count * weight[row]
            rows += count
            weights += w
            squares += w * weight[row]
            rewards += w * reward[row]
            residuals += w * (reward[row] - q)
            heaviest = max(heaviest, w)
            best = max(best, w * top, w * floor)  # A pseudo-inverse weight may be negative.
            worst = max(worst, -w * floor, -w * top)
            best_residual = max(best_residual, w * (top - q))
            worst_residual = max(worst_residual, w * (q - floor))
            largest = max(largest, weight[row])
        b = bucket[request]
        top_request = max(top_request, _at(request_weight, request))
        sums[b, 0] += _at(request_weight, request)
        sums[b, 1] += rows
        sums[b, 2] += weights
        sums[b, 3] += squares
        sums[b, 4] += rewards
        sums[b, 5] += residuals
    return heaviest, best, worst, best_residual, worst_residual, top_request, largest
