"""Every metric of one score, from two passes over batches of whole requests.

    plan = reduce(add, (survey(shown, scores) for shown, scores in batches)).plan()
    total = reduce(add, (tally(shown, scores, plan) for shown, scores in batches))
    total.summary(), total.intervals(baseline)

The answers do not depend on how the rows are batched. Input is trusted: scores are finite, and
clicks lie between 0 and the impressions.
"""

from dataclasses import dataclass

import numpy as np

from rankreplay.metrics import pointwise
from rankreplay.metrics.calibration import Bands, Table, score_levels
from rankreplay.metrics.groups import sum_by_group
from rankreplay.metrics.levels import Levels
from rankreplay.metrics.roc import Roc, click_levels
from rankreplay.metrics.shown import BUCKETS, Shown
from rankreplay.metrics.totals import Tally

CAPACITY = 1 << 18
"""AUC is exact up to this many distinct clicked scores."""


@dataclass(frozen=True, eq=False)
class Survey:
    """What the first pass learns: how the scores are distributed."""

    scores: Levels
    clicks: Levels
    top_clicks: Levels

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.scores + other.scores,
            self.clicks + other.clicks,
            self.top_clicks + other.top_clicks,
        )

    def plan(self) -> "Plan":
        return Plan(self)


class Plan:
    """The look-up tables that the second pass shares, made from the whole first pass."""

    def __init__(self, surveyed: Survey) -> None:
        scores, clicks = surveyed.scores, surveyed.clicks
        self.clicks, self.top_clicks = clicks, surveyed.top_clicks
        self.click_ruler, self.top_ruler = clicks.ruler(), surveyed.top_clicks.ruler()
        self.score_ruler = scores.ruler()
        self.bands = Bands(scores)
        # Each row's share of the other class that it is ranked rightly against. These give the
        # variance of the AUC (DeLong et al. 1988), so they can be coarser than the AUC itself.
        level = self.score_ruler.locate(clicks.values) >> 1
        hits = sum_by_group(level, clicks.mass, scores.values.size)
        self.misses_below = Levels(scores.values, scores.mass - hits).share_below()
        self.hits_above = 1 - Levels(scores.values, hits).share_below()


def survey(shown: Shown, scores: np.ndarray, capacity: int = CAPACITY) -> Survey:
    scores = np.asarray(scores, np.float64)
    return Survey(
        score_levels(shown.outcomes, scores),
        click_levels(shown.outcomes, scores, capacity),
        click_levels(shown.top, scores[shown.top_rows], capacity),
    )


def tally(shown: Shown, scores: np.ndarray, plan: Plan) -> Tally:
    scores = np.asarray(scores, np.float64)
    outcomes, lists = shown.outcomes, shown.lists
    sums = pointwise.sums_by_group(outcomes, scores, shown.starts, shown.bucket, BUCKETS)
    list_bucket = shown.bucket[lists.requests]
    for name, terms in lists.terms(scores).items():
        sums[name] = sum_by_group(list_bucket, terms, BUCKETS)

    coarse, clicked = plan.score_ruler.locate(scores), outcomes.clicked
    right = outcomes.misses * plan.hits_above.take(coarse)
    sums["misses_right"] = sum_by_group(shown.row_bucket, right, BUCKETS)
    right = outcomes.hits[clicked] * plan.misses_below.take(coarse[clicked])
    sums["hits_right"] = sum_by_group(shown.row_bucket[clicked], right, BUCKETS)

    cells = plan.click_ruler.locate(scores)
    top_cells = plan.top_ruler.locate(scores[shown.top_rows])
    return Tally(
        sums=sums,
        roc=Roc(plan.clicks, sum_by_group(cells, outcomes.misses, plan.click_ruler.cells)),
        top_roc=Roc(
            plan.top_clicks, sum_by_group(top_cells, shown.top.misses, plan.top_ruler.cells)
        ),
        by_quantile=plan.bands.table(outcomes, scores),
        by_position=Table.of(shown.position, outcomes, scores),
        counts=np.array(
            [scores.size, shown.bucket.size, lists.requests.size, lists.has_auc.sum(), clicked.size]
        ),
    )
