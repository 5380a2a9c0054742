"""The sums of the second pass, and the metrics, notes and intervals that follow from them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rankreplay.base.groups import finite, ratio
from rankreplay.metrics import listwise, pointwise
from rankreplay.metrics.calibration import CalibrationTable
from rankreplay.metrics.intervals import MIN_BUCKETS, interval
from rankreplay.metrics.roc import MissesByCell, Roc

_FORMULAS = {**pointwise.METRICS, **listwise.METRICS}
_LIMITS = {
    **dict.fromkeys(("auc", *listwise.METRICS), (0.0, 1.0)),
    **dict.fromkeys(("log_loss", "normalised_entropy", "mse", "nmse", "mae"), (0.0, np.inf)),
    "rig": (-np.inf, 1.0),
    "prediction_error": (-np.inf, np.inf),
}
_FEW_CLICKS = 30  # Below this, a sum over the clicks is too skewed for a symmetric interval.


@dataclass(frozen=True, eq=False)
class MetricSums:
    sums: dict[str, np.ndarray]  # By bucket.
    misses: MissesByCell
    top_misses: MissesByCell
    by_quantile: CalibrationTable
    by_position: CalibrationTable
    counts: np.ndarray  # Rows, requests, requests in NDCG, requests in per-request AUC, rows hit.

    def __add__(self, other: "MetricSums") -> "MetricSums":
        total = replace(self, misses=self.misses.table(), top_misses=self.top_misses.table())
        total += other
        return total

    def __iadd__(self, other: "MetricSums") -> "MetricSums":
        """Quicker than `+`: it reuses this tally's large arrays, and so uses this tally up."""
        return MetricSums(
            {name: values + other.sums[name] for name, values in self.sums.items()},
            self.misses.add(other.misses),
            self.top_misses.add(other.top_misses),
            self.by_quantile + other.by_quantile,
            self.by_position + other.by_position,
            self.counts + other.counts,
        )

    @property
    def roc(self) -> Roc:
        return self.misses.roc()

    @property
    def top_roc(self) -> Roc:
        return self.top_misses.roc()

    def as_curve_times(self, plain: "MetricSums") -> "MetricSums":
        """These sums are of `plain`'s score times a position curve, and share what that keeps.

        A curve cannot reorder the rows of one slot, or make a probability of a score that is none.
        """
        outside = self.sums["outside"] + plain.sums["outside"]
        return replace(self, top_misses=plain.top_misses, sums=self.sums | {"outside": outside})

    def summary(self) -> dict[str, Any]:
        """Ready for JSON. What is undefined is None, and `notes` says why."""
        values = self._values()
        values["top_slot_auc"] = self.top_roc.auc()
        values["partial_auc"] = self.roc.partial_auc()
        outside = self.sums["outside"].sum()
        rows, requests, in_ndcg, in_auc, _ = self.counts.tolist()
        return {
            **{name: finite(value) for name, value in values.items()},
            "rows": rows,
            "impressions": float(self.sums["impressions"].sum()),
            "clicks": float(self.sums["clicks"].sum()),
            "requests": requests,
            "requests_left_out": {
                "request_auc": requests - in_auc,
                "ndcg": requests - in_ndcg,
                "mrr": requests - in_ndcg,
            },
            "error_bounds": {
                "auc": finite(self.roc.error_bound()),
                "top_slot_auc": finite(self.top_roc.error_bound()),
                "partial_auc": finite(self.roc.partial_error_bound()),
            },
            "calibration": {
                "by_quantile": self.by_quantile.by_quantile(outside),
                "by_position": self.by_position.by_position(outside),
            },
            "notes": self._why_undefined(values) + self._why_approximate(),
        }

    def intervals(self, baseline: "MetricSums | None" = None) -> dict[str, dict[str, float | None]]:
        """95% intervals by metric, and for its difference from a baseline on the same rows."""
        values, left_out = self._values(), self._left_out()
        intervals = {}
        for name, value in values.items():
            low, high = interval(value, left_out[name], _LIMITS[name])
            unpaired = {"change": None, "change_low": None, "change_high": None}
            intervals[name] = {"low": low, "high": high, **unpaired}
        if baseline is not None:
            old_values, old_left_out = baseline._values(), baseline._left_out()
            for name, ends in intervals.items():
                change = values[name] - old_values[name]
                low, high = interval(change, left_out[name] - old_left_out[name])
                ends.update(change=finite(change), change_low=low, change_high=high)
        return intervals

    def _values(self) -> dict[str, float]:
        totals = {name: values.sum() for name, values in self.sums.items()}
        values = {name: float(formula(totals)) for name, formula in _FORMULAS.items()}
        return {"auc": self.roc.auc(), **values}

    def _left_out(self) -> dict[str, np.ndarray]:
        """Each metric without each bucket in turn."""
        used = self.sums["impressions"] > 0
        rest = {name: values.sum() - values[used] for name, values in self.sums.items()}
        # To first order the AUC moves as the sum of its two classes' mean shares does.
        auc = ratio(rest["hits_right"], rest["clicks"])
        auc += ratio(rest["misses_right"], rest["impressions"] - rest["clicks"])
        return {"auc": auc, **{name: formula(rest) for name, formula in _FORMULAS.items()}}

    def _why_undefined(self, values: dict[str, float]) -> list[str]:
        if not self.sums["impressions"].any():
            return ["No row was shown, so the offline metrics are undefined."]
        notes = []
        if self.sums["outside"].any():
            notes.append(
                "Some scores lie outside [0, 1], so they are not probabilities: log loss, RIG, "
                "normalised entropy and prediction error are undefined. MSE, NMSE and MAE take "
                "the scores at face value."
            )
        if not self.sums["clicks"].any():
            return [
                *notes,
                "There are no clicks, so the AUCs, RIG, normalised entropy, prediction error, "
                "NMSE, NDCG and MRR are undefined.",
            ]
        if np.isnan(values["auc"]):
            notes.append(
                "Every impression was clicked, so the AUCs, RIG, normalised entropy and NMSE are "
                "undefined."
            )
        elif np.isnan(values["top_slot_auc"]):
            notes.append("Top-slot AUC is undefined: position 1 needs a click and a non-click.")
        if np.isnan(values["ndcg"]):
            notes.append(
                "NDCG, MRR and per-request AUC are undefined: no request has a click among two or "
                "more shown rows."
            )
        elif np.isnan(values["request_auc"]):
            notes.append("Per-request AUC is undefined: no request has a click and a non-click.")
        return notes

    def _why_approximate(self) -> list[str]:
        notes = []
        if self.roc.error_bound() > 0:
            notes.append(
                f"With over {self.roc.clicks.capacity:,} distinct clicked scores, near-equal ones "
                f"count as ties. AUC is within {self.roc.error_bound():.1e} of exact, top-slot AUC "
                f"within {np.nan_to_num(self.top_roc.error_bound()):.1e} and partial AUC within "
                f"{self.roc.partial_error_bound():.1e}."
            )
        if 0 < np.count_nonzero(self.sums["impressions"]) < MIN_BUCKETS:
            notes.append(
                f"Offline metrics have no intervals: those need {MIN_BUCKETS} or more users, or "
                "requests where the log names no users."
            )
        elif 0 < self.counts[-1] < _FEW_CLICKS:
            notes.append(
                f"Fewer than {_FEW_CLICKS} rows have a click, so the intervals of offline metrics "
                "may be too narrow, or missing."
            )
        return notes
