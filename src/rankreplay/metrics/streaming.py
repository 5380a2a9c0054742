"""Every metric of one score, from two passes over batches of whole requests.

    plan = reduce(add, (survey(shown, scores) for shown, scores in batches)).plan()
    total = reduce(add, (tally(shown, scores, plan) for shown, scores in batches))
    total.summary(), total.intervals(baseline)

The answers do not depend on how the rows are batched. Input is trusted: scores are finite, and
clicks lie between 0 and the impressions.
"""

from dataclasses import dataclass

import numpy as np

from rankreplay.base.groups import BUCKETS, sum_by_group
from rankreplay.base.jit import frozen, kernel
from rankreplay.base.moving import gather
from rankreplay.metrics import pointwise
from rankreplay.metrics.calibration import Bands, CalibrationTable, score_levels
from rankreplay.metrics.levels import Levels, Ruler
from rankreplay.metrics.listwise import Lists
from rankreplay.metrics.roc import MissesByCell, click_levels
from rankreplay.metrics.shown import ClickCounts, Shown
from rankreplay.metrics.totals import MetricSums

CAPACITY = 1 << 18
"""AUC is exact up to this many distinct clicked scores."""


@dataclass(frozen=True, eq=False)
class ScoreDistribution:
    """What the first pass learns: how the scores are distributed."""

    scores: Levels
    clicks: Levels
    top_clicks: Levels

    def __add__(self, other: "ScoreDistribution") -> "ScoreDistribution":
        return ScoreDistribution(
            self.scores + other.scores,
            self.clicks + other.clicks,
            self.top_clicks + other.top_clicks,
        )

    def plan(self) -> "ScoreIndex":
        scores, clicks, bands = self.scores, self.clicks, Bands(self.scores)
        level = bands.ruler.locate(clicks.values) >> 1
        hits = sum_by_group(level, clicks.mass, scores.values.size)
        misses_below = Levels(scores.values, scores.mass - hits).share_below()
        hits_above = 1 - Levels(scores.values, hits).share_below()
        return ScoreIndex(
            clicks=clicks,
            top_clicks=self.top_clicks,
            click_ruler=clicks.ruler(),
            top_ruler=self.top_clicks.ruler(),
            bands=bands,
            shares_right=np.column_stack((misses_below, hits_above)),
        )


@dataclass(frozen=True, eq=False)
class ScoreIndex:
    """The look-up tables that the second pass shares, made from the whole first pass."""

    clicks: Levels
    top_clicks: Levels
    click_ruler: Ruler
    top_ruler: Ruler
    bands: Bands
    # Each row's share of the other class that it is ranked rightly against. These give the
    # variance of the AUC (DeLong et al. 1988), so they can be coarser than the AUC itself.
    shares_right: np.ndarray


@kernel
def _add_right(
    starts: np.ndarray,
    bucket: np.ndarray,
    hits: np.ndarray,
    misses: np.ndarray,
    cells: np.ndarray,
    shares_right: np.ndarray,
    sums: np.ndarray,
) -> None:
    for request in range(bucket.size):
        of_hits = of_misses = 0.0
        for i in range(np.uint64(starts[request]), np.uint64(starts[request + 1])):
            of_hits += hits[i] * shares_right[np.uint32(cells[i]), 0]
            of_misses += misses[i] * shares_right[np.uint32(cells[i]), 1]
        sums[np.uint32(bucket[request]), 0] += of_hits
        sums[np.uint32(bucket[request]), 1] += of_misses


def survey(
    shown: Shown, scores: np.ndarray, capacity: int = CAPACITY, top_slot: bool = True
) -> ScoreDistribution:
    """Without `top_slot`, both passes skip top-slot AUC."""
    scores = np.asarray(scores, np.float64)
    top = shown.top if top_slot else shown.outcomes.take(slice(0))
    return ScoreDistribution(
        score_levels(shown.outcomes, scores),
        click_levels(shown.outcomes, scores, capacity),
        click_levels(top, gather(scores, shown.top_rows[: top.clicks.size]), capacity),
    )


def _misses(
    clicks: Levels, ruler: Ruler, outcomes: ClickCounts, scores: np.ndarray
) -> MissesByCell:
    if outcomes.plain and (outcomes.hits[outcomes.clicked] == 1).all():
        scores = gather(scores, outcomes.missed)
        scores.sort()  # That costs less than the cache misses that it saves.
        return MissesByCell(clicks, ruler.locate(scores), outcomes.mass[: scores.size])
    return MissesByCell(clicks, ruler.locate(scores), outcomes.misses)


def tally(shown: Shown, scores: np.ndarray, plan: ScoreIndex) -> MetricSums:
    scores = np.asarray(scores, np.float64)
    outcomes, lists = shown.outcomes, Lists.of(shown.outcomes, shown.starts, scores)
    sums = pointwise.sums_by_group(outcomes, scores, shown.starts, shown.bucket, BUCKETS)
    list_bucket = gather(shown.bucket, lists.requests)
    for name, terms in lists.terms.items():
        sums[name] = sum_by_group(list_bucket, terms, BUCKETS)

    coarse = plan.bands.ruler.locate(scores)
    right = np.zeros((BUCKETS, 2))
    runs = frozen(shown.starts, np.int64), frozen(shown.bucket, np.int32)
    counts = frozen(outcomes.hits), frozen(outcomes.misses)
    _add_right(*runs, *counts, coarse, frozen(plan.shares_right), right)
    sums["hits_right"], sums["misses_right"] = right.T

    top = shown.top if plan.top_clicks.values.size else outcomes.take(slice(0))
    top_scores = gather(scores, shown.top_rows[: top.clicks.size])
    return MetricSums(
        sums=sums,
        misses=_misses(plan.clicks, plan.click_ruler, outcomes, scores),
        top_misses=_misses(plan.top_clicks, plan.top_ruler, top, top_scores),
        by_quantile=CalibrationTable.of(plan.bands.of_cells(coarse), outcomes, scores),
        by_position=CalibrationTable.of(shown.position, outcomes, scores),
        counts=np.array(
            [
                scores.size,
                shown.bucket.size,
                lists.requests.size,
                np.count_nonzero(lists.terms["mixed_lists"]),
                outcomes.clicked.size,
            ]
        ),
    )
