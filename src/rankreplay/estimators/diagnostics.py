"""How far the weights can be trusted."""

from dataclasses import dataclass

import numpy as np

from rankreplay.estimators.formulas import Sums
from rankreplay.estimators.intervals import estimate
from rankreplay.estimators.tally import Tally

# An alarm should be rare on a sound log.
ALARM_LEVEL = 0.999


@dataclass(frozen=True)
class Diagnostics:
    effective_sample_size: float  # sum(w) ** 2 / sum(w ** 2), in rows.
    mean_weight: float | None  # Near 1 on a sound log.
    largest_weight: float
    top_row_share: float | None  # Of `iw`, from its largest row.
    top_ten_share: float | None
    # The policy's probability that the logger never explores: known, or else the amount by which
    # the mean weight surely falls short of 1.
    unexplored_share: float
    weights_too_large: bool  # The mean weight is surely above 1: some propensities are wrong.


def diagnose(tally: Tally) -> Diagnostics:
    totals = tally.views["item"]
    mean = estimate(_mean_weight, totals, level=ALARM_LEVEL)
    unexplored = 0.0
    if "unexplored" in totals and mean.value is not None:
        unexplored = totals.total("unexplored") / totals.total("rows")
    if mean.value == 0 or (mean.high is not None and mean.high < 1 - unexplored - 1e-3):
        unexplored = 1 - (mean.value or 0.0)
    squares = totals.total("weight_squared")
    shares = np.sort(tally.top_rows) / tally.all_rows if tally.all_rows else None
    return Diagnostics(
        effective_sample_size=totals.total("weight") ** 2 / squares if squares else 0.0,
        mean_weight=mean.value,
        largest_weight=totals.maxima["largest_weight"],
        top_row_share=None if shares is None else float(shares[-1]),
        top_ten_share=None if shares is None else float(shares.sum()),
        unexplored_share=unexplored,
        weights_too_large=mean.low is not None and mean.low > 1.01,
    )


def warnings(found: Diagnostics) -> list[str]:
    notes = []
    if found.weights_too_large:
        notes.append(
            f"The weights average {found.mean_weight:.3g}, where right propensities give 1. Check "
            "that each is the logger's chance of that item at that position."
        )
    if found.unexplored_share > 0:
        notes.append(
            f"{found.unexplored_share:.2%} of what the policy shows is never explored by the log. "
            "The forecast's bounds allow for any reward there; the other estimates' do not."
        )
    if (found.top_row_share or 0) > 0.1:
        notes.append(f"One row supplies {found.top_row_share:.0%} of the weighted reward.")
    return notes


def _mean_weight(s: Sums) -> np.ndarray:
    return s["weight"] / s["rows"]
