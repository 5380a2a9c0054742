"""Metrics that read each score as the probability of a click. Each is a formula of a few sums."""

from collections.abc import Callable, Mapping
from typing import Any

import numba
import numpy as np

from rankreplay.base.groups import ratio
from rankreplay.base.jit import frozen, kernel
from rankreplay.metrics.shown import ClickCounts

CLIP = float(np.finfo(np.float64).eps)
"""Log loss holds scores this far inside [0, 1], whatever type they came in."""

Sums = Mapping[str, Any]  # Each is a number, or an array of them.


# Free to add in any order, it adds several rows at once.
@numba.njit(fastmath={"reassoc"}, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _errors_of(
    hits: np.ndarray, misses: np.ndarray, scores: np.ndarray, first: np.uint64, last: np.uint64
) -> tuple[float, ...]:
    clicks = impressions = predicted = squared = absolute = outside = 0.0
    for i in range(first, last):
        hit, miss, score = hits[i], misses[i], scores[i]
        clicks += hit
        impressions += hit + miss
        predicted += (hit + miss) * score
        squared += hit * (1 - score) * (1 - score) + miss * score * score
        absolute += hit * abs(1 - score) + miss * abs(score)
        outside += (score < 0.0) | (score > 1.0)
    return clicks, impressions, predicted, squared, absolute, outside


@kernel
def _errors(
    starts: np.ndarray,
    groups: np.ndarray,
    hits: np.ndarray,
    misses: np.ndarray,
    scores: np.ndarray,
    sums: np.ndarray,
) -> None:
    for run in range(groups.size):
        first, last = np.uint64(starts[run]), np.uint64(starts[run + 1])
        errors = _errors_of(hits, misses, scores, first, last)
        for column in range(len(errors)):
            sums[np.uint64(groups[run]), column] += errors[column]


@kernel
def _log_loss(
    starts: np.ndarray,
    groups: np.ndarray,
    hits: np.ndarray,
    misses: np.ndarray,
    scores: np.ndarray,
    plain: bool,
    products: np.ndarray,
    sums: np.ndarray,
) -> None:
    # Plain rows multiply their likelihoods, and pay for a logarithm only before an underflow.
    for run in range(groups.size):
        group = np.uint64(groups[run])
        product, loss = products[group], 0.0
        for i in range(np.uint64(starts[run]), np.uint64(starts[run + 1])):
            probability = min(max(scores[i], CLIP), 1 - CLIP)
            if plain:
                product *= hits[i] * probability + misses[i] * (1 - probability)
                if product < 1e-280:
                    product, loss = 1.0, loss - np.log(product)
            else:
                if hits[i]:
                    loss -= hits[i] * np.log(probability)
                loss -= misses[i] * np.log(1 - probability)
        products[group] = product
        sums[group] += loss


def sums_by_group(
    outcomes: ClickCounts,
    scores: np.ndarray,
    starts: np.ndarray,
    groups: np.ndarray,
    size: int,
    log_loss: bool = True,
) -> dict[str, np.ndarray]:
    """Rows `starts[r]` to `starts[r + 1]` count toward `groups[r]`, one of `size` groups."""
    runs = frozen(starts, np.int64), frozen(groups, np.int32)
    hits, misses, scores = (frozen(x, np.float64) for x in (outcomes.hits, outcomes.misses, scores))
    names = ("clicks", "impressions", "predicted", "squared", "absolute", "outside")
    table = np.zeros((size, len(names)))
    _errors(*runs, hits, misses, scores, table)
    sums = dict(zip(names, table.T, strict=True))
    if log_loss:
        products, losses = np.ones(size), np.zeros(size)
        _log_loss(*runs, hits, misses, scores, outcomes.plain, products, losses)
        sums["log_loss"] = losses - np.log(products)
    return sums


def _mean(sums: Sums, name: str) -> np.ndarray:
    return ratio(sums[name], sums["impressions"])


def _if_probabilities(sums: Sums, value: np.ndarray) -> np.ndarray:
    """NaN if any score lies outside [0, 1]. The rest are then no probabilities either."""
    return np.where(sums["outside"] > 0, np.nan, value)


def _mean_log_loss(sums: Sums) -> np.ndarray:
    return _if_probabilities(sums, _mean(sums, "log_loss"))


def entropy(ctr: Any) -> np.ndarray:
    """The log loss of always predicting the CTR. NaN at 0 and 1, where nothing can beat it."""
    ctr = np.where((ctr > 0) & (ctr < 1), ctr, np.nan)
    return -ctr * np.log(ctr) - (1 - ctr) * np.log1p(-ctr)


def normalised_entropy(sums: Sums, training_ctr: float | None = None) -> np.ndarray:
    ctr = _mean(sums, "clicks") if training_ctr is None else training_ctr
    return _mean_log_loss(sums) / entropy(ctr)


def prediction_error(sums: Sums) -> np.ndarray:
    return _if_probabilities(sums, ratio(sums["predicted"], sums["clicks"]) - 1)


def _nmse(sums: Sums) -> np.ndarray:
    ctr = _mean(sums, "clicks")
    return ratio(_mean(sums, "squared"), ctr * (1 - ctr))


METRICS: dict[str, Callable[[Sums], np.ndarray]] = {
    "log_loss": _mean_log_loss,
    "rig": lambda sums: 1 - normalised_entropy(sums),
    "normalised_entropy": normalised_entropy,
    "prediction_error": prediction_error,
    "mse": lambda sums: _mean(sums, "squared"),
    "nmse": _nmse,
    "mae": lambda sums: _mean(sums, "absolute"),
}
