"""The public metrics: pure functions of columns, all with the same first arguments.

`clicks` is 0 or 1, or a count when `impressions` is given. `weights` multiplies each row. A metric
that is undefined is NaN. Bad input raises `InputError`. "Yi et al." is "Predictive Model
Performance: Offline and Online Evaluations", KDD 2013.
"""

from collections.abc import Sequence
from functools import partial
from numbers import Integral, Real

import numpy as np

from rankreplay.base.errors import InputError
from rankreplay.base.groups import ratio
from rankreplay.metrics import listwise, pointwise, whole
from rankreplay.metrics.calibration import QUANTILES, Bands, CalibrationTable, Row, score_levels
from rankreplay.metrics.columns import Column, checked, checked_positions, numbers, unchecked
from rankreplay.metrics.cutoff import cutoff_terms
from rankreplay.metrics.roc import MAX_FPR


def auc(
    clicks: Column, scores: Column, weights: Column = None, *, impressions: Column = None
) -> float:
    """The probability that a click outscores a non-click. A tie counts as half."""
    return whole.auc(*checked(clicks, scores, weights, impressions))


def partial_auc(
    clicks: Column,
    scores: Column,
    weights: Column = None,
    *,
    max_fpr: float = MAX_FPR,
    impressions: Column = None,
) -> float:
    """The ROC area up to a false-positive rate, which judges the high scores alone.

    It is scaled so that chance is 0.5 and the best is 1 (McClish 1989), as in scikit-learn.
    """
    if not (isinstance(max_fpr, Real) and 0 < max_fpr <= 1):
        raise InputError(f"`max_fpr` is {max_fpr!r}. It must be above 0 and at most 1.")
    return whole.roc(*checked(clicks, scores, weights, impressions)).partial_auc(max_fpr)


def top_slot_auc(
    clicks: Column,
    scores: Column,
    weights: Column = None,
    *,
    positions: Column,
    slots: int = 1,
    impressions: Column = None,
) -> float:
    """AUC on the rows shown in the first `slots` positions (Yi et al.)."""
    _check_count("slots", slots)
    outcomes, values = checked(clicks, scores, weights, impressions)
    rows = np.flatnonzero(checked_positions(positions, values.size) <= slots)
    return whole.auc(outcomes.take(rows), values[rows])


def request_auc(
    clicks: Column,
    scores: Column,
    weights: Column = None,
    *,
    requests: Column,
    impressions: Column = None,
) -> float:
    """The mean AUC within a request, over the requests with a click and a non-click.

    A request weighs the mean of its rows' `weights * impressions`, here and in `ndcg` and `mrr`.
    """
    sums = whole.listwise_sums(
        *unchecked(clicks, scores, weights, impressions), requests, graded=False
    )
    return float(listwise.METRICS["request_auc"](sums))


def ndcg(
    clicks: Column,
    scores: Column,
    weights: Column = None,
    *,
    requests: Column = None,
    k: int | None = None,
    impressions: Column = None,
) -> float:
    """The mean of `sum(gain / log2(1 + rank))` over its best possible value, down to rank `k`.

    The gain is `clicks / impressions`, and may be graded. Requests with one row or no click are
    left out. With no `requests`, the rows are one list. Järvelin and Kekäläinen, 2002.
    """
    if k is not None:
        _check_count("k", k)
    sums = whole.listwise_sums(*unchecked(clicks, scores, weights, impressions), requests, k)
    return float(listwise.METRICS["ndcg"](sums))


def mrr(
    clicks: Column,
    scores: Column,
    weights: Column = None,
    *,
    requests: Column = None,
    impressions: Column = None,
) -> float:
    """The mean of 1 / rank of the best-ranked row with a click, over the requests of `ndcg`."""
    sums = whole.listwise_sums(*unchecked(clicks, scores, weights, impressions), requests)
    return float(listwise.METRICS["mrr"](sums))


def precision(
    clicks: Column,
    scores: Column,
    weights: Column = None,
    *,
    requests: Column = None,
    k: int,
    impressions: Column = None,
) -> float:
    """The mean of the rows with a click among a request's first `k`, over `k`.

    Every request counts, here and in the next three, as in trec_eval: one with no click as 0.
    """
    return _at_cutoff("precision", k, requests, clicks, scores, weights, impressions)


def recall(
    clicks: Column,
    scores: Column,
    weights: Column = None,
    *,
    requests: Column = None,
    k: int,
    impressions: Column = None,
) -> float:
    """The mean share of a request's rows with a click that are among its first `k`."""
    return _at_cutoff("recall", k, requests, clicks, scores, weights, impressions)


def hit_rate(
    clicks: Column,
    scores: Column,
    weights: Column = None,
    *,
    requests: Column = None,
    k: int,
    impressions: Column = None,
) -> float:
    """The share of requests with a click among their first `k` rows."""
    return _at_cutoff("hit_rate", k, requests, clicks, scores, weights, impressions)


def mean_average_precision(
    clicks: Column,
    scores: Column,
    weights: Column = None,
    *,
    requests: Column = None,
    k: int | None = None,
    impressions: Column = None,
) -> float:
    """The mean over a request's clicked rows of the precision at their ranks, or 0 below `k`."""
    return _at_cutoff("mean_average_precision", k, requests, clicks, scores, weights, impressions)


def log_loss(
    clicks: Column, scores: Column, weights: Column = None, *, impressions: Column = None
) -> float:
    """`-mean(click * log(p) + (1 - click) * log(1 - p))`, with `p` held 2**-52 inside [0, 1].

    NaN if a score lies outside [0, 1].
    """
    return _pointwise("log_loss", clicks, scores, weights, impressions)


def rig(
    clicks: Column, scores: Column, weights: Column = None, *, impressions: Column = None
) -> float:
    """Relative information gain: `1 - log loss / entropy(CTR)` (Yi et al.)."""
    return _pointwise("rig", clicks, scores, weights, impressions)


def normalised_entropy(
    clicks: Column,
    scores: Column,
    weights: Column = None,
    *,
    training_ctr: float | None = None,
    impressions: Column = None,
) -> float:
    """`log loss / entropy(training CTR)` (He et al. 2014). By default, the CTR of these rows."""
    if training_ctr is not None and not (isinstance(training_ctr, Real) and 0 < training_ctr < 1):
        raise InputError(f"`training_ctr` is {training_ctr!r}. It must lie between 0 and 1.")
    sums = whole.pointwise_sums(clicks, scores, weights, impressions, log_loss=True)
    return float(pointwise.normalised_entropy(sums, training_ctr))


def prediction_error(
    clicks: Column, scores: Column, weights: Column = None, *, impressions: Column = None
) -> float:
    """`mean(score) / CTR - 1`: positive when the model over-predicts (Yi et al.).

    NaN if a score lies outside [0, 1].
    """
    return _pointwise("prediction_error", clicks, scores, weights, impressions)


def mse(
    clicks: Column, scores: Column, weights: Column = None, *, impressions: Column = None
) -> float:
    """`mean((click - score) ** 2)` over impressions: the Brier score."""
    return _pointwise("mse", clicks, scores, weights, impressions)


def nmse(
    clicks: Column, scores: Column, weights: Column = None, *, impressions: Column = None
) -> float:
    """`MSE / (CTR * (1 - CTR))`, which is 1 for always predicting the CTR (Yi et al.)."""
    return _pointwise("nmse", clicks, scores, weights, impressions)


def mae(
    clicks: Column, scores: Column, weights: Column = None, *, impressions: Column = None
) -> float:
    """`mean(abs(click - score))` over impressions."""
    return _pointwise("mae", clicks, scores, weights, impressions)


def calibration_by_quantile(
    clicks: Column,
    scores: Column,
    weights: Column = None,
    *,
    quantiles: Sequence[float] = QUANTILES,
    impressions: Column = None,
) -> list[Row]:
    """Impressions, clicks, mean score, CTR and prediction error in bands of the score.

    The bands are cut near `quantiles`. Each row's `from` and `to` give its exact span.
    """
    cuts = numbers("quantiles", quantiles)
    if not ((cuts >= 0) & (cuts <= 1)).all():
        raise InputError("`quantiles` must lie between 0 and 1, such as [0.1, 0.5, 0.9].")
    outcomes, values = checked(clicks, scores, weights, impressions)
    bands = Bands(score_levels(outcomes, values), cuts.tolist())
    return CalibrationTable.of(bands.of(values), outcomes, values).by_quantile(_outside(values))


def calibration_by_position(
    clicks: Column,
    scores: Column,
    weights: Column = None,
    *,
    positions: Column,
    impressions: Column = None,
) -> list[Row]:
    """Impressions, clicks, mean score, CTR and prediction error at each position."""
    outcomes, values = checked(clicks, scores, weights, impressions)
    return CalibrationTable.of(
        checked_positions(positions, values.size), outcomes, values
    ).by_position(_outside(values))


def _pointwise(
    name: str, clicks: Column, scores: Column, weights: Column, impressions: Column
) -> float:
    sums = whole.pointwise_sums(clicks, scores, weights, impressions, name in ("log_loss", "rig"))
    return float(pointwise.METRICS[name](sums))


def _at_cutoff(name: str, k: int | None, requests: Column, *columns: Column) -> float:
    if k is not None:
        _check_count("k", k)
    clicks, scores, weights, impressions = columns
    rows = unchecked(clicks, scores, weights, impressions)
    sums = whole.request_sums(*rows, requests, partial(cutoff_terms, k))
    return float(ratio(sums[name], sums["lists"]))


def _outside(scores: np.ndarray) -> int:
    return int(np.count_nonzero((scores < 0) | (scores > 1)))


def _check_count(name: str, value: object) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"`{name}` is {value!r}. It must be a whole number, 1 or more.")
