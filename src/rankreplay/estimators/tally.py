"""The totals that a list of estimators needs, for one policy and one reward."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from rankreplay.estimators.catalogue import ESTIMATORS
from rankreplay.estimators.evidence import Evidence, totals_of
from rankreplay.estimators.totals import Totals, merged

TOP_ROWS = 10


@dataclass(frozen=True, eq=False)
class Tally:
    """`+` merges batches."""

    views: dict[str, Totals] = field(default_factory=dict)
    reshaped: dict[tuple[str, float], Totals] = field(default_factory=dict)  # By name, threshold.
    top_rows: np.ndarray = field(default_factory=lambda: np.empty(0))  # The largest |w * r|.
    all_rows: float = 0.0  # The sum of |w * r|.

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            merged(self.views, other.views, Totals.__add__),
            merged(self.reshaped, other.reshaped, Totals.__add__),
            _largest(np.concatenate((self.top_rows, other.top_rows))),
            self.all_rows + other.all_rows,
        )

    def choices(self, name: str) -> dict[float, Totals]:
        """An estimator's totals at each threshold, least biased first. Empty if it cannot run."""
        estimator = ESTIMATORS[name]
        totals = self.views.get(estimator.view)
        if totals is None or (estimator.needs_model and "direct" not in totals):
            return {}
        if estimator.reshape is None:
            return {math.inf: totals}
        return {at: totals for (owner, at), totals in self.reshaped.items() if owner == name}


def tally(
    views: Mapping[str, Evidence], names: Iterable[str], thresholds: Mapping[str, float]
) -> Tally:
    """`views` holds "item" at least. An estimator with no entry in `thresholds` gets its grid."""
    totals = {view: totals_of(evidence) for view, evidence in views.items()}
    reshaped = {}
    for name in names:
        estimator = ESTIMATORS[name]
        if estimator.view == "logged":
            totals["logged"] = totals_of(views["item"].as_logged())
        if estimator.reshape is None:
            continue
        evidence = views[estimator.view]
        for at in [thresholds[name]] if name in thresholds else estimator.thresholds:
            reshaped[name, at] = (
                totals[estimator.view]
                if at == math.inf
                else totals_of(replace(evidence, weight=estimator.reshape(evidence.weight, at)))
            )
    item = views["item"]
    rewarded = np.flatnonzero(item.reward != 0)
    sizes = np.abs(item.weight[rewarded] * item.reward[rewarded])
    if item.row_weight is not None:
        sizes *= item.row_weight[rewarded]
    return Tally(totals, reshaped, _largest(sizes), float(sizes.sum()))


def logged_views(views: Iterable[str], evidence: Evidence) -> dict[str, Evidence]:
    """The logged policy as a baseline. Its weights are 1 in every view."""
    return dict.fromkeys(views, evidence.as_logged())


def _largest(sizes: np.ndarray) -> np.ndarray:
    return sizes if sizes.size <= TOP_ROWS else -np.partition(-sizes, TOP_ROWS)[:TOP_ROWS]
