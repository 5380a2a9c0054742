"""The offline metrics' names and formats, and the calibration chart."""

from collections.abc import Mapping
from math import inf

from rankreplay.report import numbers
from rankreplay.report.charts import Axis, Plot, Point, Series
from rankreplay.report.views.common import Json, dig

NAMES = {
    "auc": "AUC",
    "request_auc": "Per-request AUC",
    "top_slot_auc": "Top-slot AUC",
    "partial_auc": "Partial AUC",
    "ndcg": "NDCG",
    "mrr": "MRR",
    "log_loss": "Log loss",
    "rig": "RIG",
    "normalised_entropy": "Normalised entropy",
    "prediction_error": "Prediction error",
    "mse": "MSE",
    "nmse": "NMSE",
    "mae": "MAE",
}


def value_format(metric: str) -> numbers.Format:
    return numbers.lift if metric == "prediction_error" else numbers.metric


def change_format(metric: str) -> numbers.Format:
    return numbers.points if metric == "prediction_error" else numbers.change


def calibration(title: str, scores: Mapping[str, Json | None], baseline: str) -> Plot:
    """Log scales keep the lowest scores in sight: that is where new items enter the page."""
    # A score may stand for the top slot's chance of a click, or for the average slot's.
    raw, curved = (
        sum(abs(dig(found, *key, "prediction_error") or inf) for found in scores.values() if found)
        for key in ((), ("with_curve",))
    )
    by_curve = curved < raw and any(
        dig(one, "with_curve", "calibration") for one in scores.values()
    )
    if by_curve:
        scores = {name: dig(found, "with_curve") for name, found in scores.items()}
    bands = {name: dig(found, "calibration", "by_quantile") or [] for name, found in scores.items()}
    series = [
        Series(
            name,
            [Point(band["mean_score"], band["ctr"]) for band in own],
            line=True,
            background=name == baseline and len(scores) > 1,
        )
        for name, own in bands.items()
    ]
    means = [x for one in series for x, _, _ in one.known]
    chances = all(0 < mean <= 1 for mean in means)
    note = "Each point is one band of score quantiles."
    if by_curve:
        note += " Scores are multiplied by the position curve."
    if chances:
        note += " Below the diagonal, the score predicts too many clicks."
    if any(y == 0 for one in series for _, y, _ in one.known):
        note += " A point on the bottom edge had no clicks."
    return Plot(
        title,
        Axis("Mean score" + " (log scale)" * chances, percent=chances, log=chances),
        Axis("Observed CTR (log scale)", percent=True, log=True),
        series if any(y > 0 for one in series for _, y, _ in one.known) else [],
        diagonal=chances,
        half=True,
        note=note,
    )
