"""The sweep's pass over the log: every point on each batch, adding up what `forecast` reads."""

from dataclasses import dataclass, replace

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.clicks.forecast import Forecaster
from rankreplay.clicks.history import HistoryRule
from rankreplay.clicks.model import Appeal
from rankreplay.clicks.pages import LoggedPages, Reward
from rankreplay.estimators import BUCKETS, Totals, sum_by_bucket
from rankreplay.replay import Placements
from rankreplay.studies.pipeline.serving import Server
from rankreplay.studies.pipeline.tallies import BatchTally, Comparison, PolicyTotals, Served


@dataclass(frozen=True, eq=False)
class PointsPass:
    """For a batch: what was observed, then the baseline's totals and the point's, point by point."""

    server: Server
    rule: HistoryRule
    reward: Reward | None
    families: list[list[Comparison]]  # The points of a family share a click model.
    weighs_rows: bool  # Propensities and rows that stay in place need the run's full tally.

    def __call__(self, batch: Batch) -> list[Totals | PolicyTotals]:
        pages = LoggedPages(batch, self.reward)
        tally = BatchTally(self.server, self.rule, pages)
        totals: list[Totals | PolicyTotals] = [observed := tally.observed()]
        for family in self.families:
            if self.weighs_rows:
                for comparison in family:
                    totals += BatchTally(self.server, self.rule, pages).compare(comparison)[0]
                continue
            baseline = tally.serve(family[0].rankers[0])
            shared = _Shared(pages, tally.bucket, observed, self.server, family)
            old = shared.read(baseline)
            for comparison in family:
                new = shared.read(Served(self.server, comparison.rankers[1], pages))
                totals += [shared.bound(side, comparison.forecaster) for side in (old, new)]
        return totals


def every_row(batch: Batch) -> Placements:
    """Stands for the pages of many points, so that their appeal is worked out once."""
    return Placements(batch.starts, np.arange(batch.rows), batch.position)


@dataclass(frozen=True, eq=False)
class _Read:
    """A side at the model's word. `watched` lists the placements that some point may doubt."""

    side: Served
    chance: np.ndarray
    watched: np.ndarray
    totals: PolicyTotals


class _Shared:
    """What the points of one family have in common on one batch."""

    def __init__(
        self,
        pages: LoggedPages,
        bucket: np.ndarray,
        observed: Totals,
        server: Server,
        family: list[Comparison],
    ) -> None:
        self._pages, self._bucket, self._requests = pages, bucket, observed.sums["requests"]
        self._heaviest = 1.0 if pages.request_weight is None else float(pages.request_weight.max())
        first = family[0].forecaster
        self._appeal: Appeal = first.model.appeal(pages, [every_row(pages.batch)])
        worst = np.max([one.forecaster.support.unsupported for one in family], axis=0)
        self._watched = replace(first.support, unsupported=worst).of_rows(self._appeal) > 0
        self._watched |= any(one.forecaster.tempering for one in family)
        self._deepest = first.support.deepest
        # Each logged row's miss per unit of attention, which moves with the row.
        self._surprise = np.zeros(pages.batch.rows)
        miss = pages.views * (pages.rate - self._appeal.chances(pages.placements))
        self._surprise[pages.row] = miss / server.curve.take(pages.position)

    def read(self, side: Served) -> _Read:
        placements = side.placements
        row, position = placements.row.astype(np.intp), placements.position
        chance, attention = self._appeal.chances(placements), side.curve.take(position)
        residual = self._surprise.take(row) * attention
        outcomes = {}
        for name, outcome in side.outcomes.items():
            valued = residual if outcome.value is None else residual * outcome.value
            sums = {"direct": side.expected(name, chance), "residual": valued}
            sums = {
                key: sum_by_bucket(one, placements.starts, self._bucket)
                for key, one in sums.items()
            }
            sums["residual"] *= not outcome.per_impression
            sums["requests"] = self._requests
            outcomes[name] = Totals(sums, setbacks={"requests": self._heaviest})
        page = {
            "impressions": row.size if side.weight is None else side.weight.sum(),
            "attention": attention.sum() if side.weight is None else attention @ side.weight,
        }
        watched = np.flatnonzero(self._watched.take(row) | (position > self._deepest))
        return _Read(side, chance, watched, PolicyTotals(_plain(page), outcomes))

    def bound(self, read: _Read, forecaster: Forecaster) -> PolicyTotals:
        """Add what the side stands to lose where this point's forecaster doubts it."""
        side, watched, whole = read.side, read.watched, read.side.placements
        some = Placements(whole.starts, whole.row[watched], whole.position[watched])
        share = forecaster.support.of_rows(self._appeal, some.row)
        chances = forecaster.bounded(
            self._pages, self._appeal, some, read.chance[watched], share, side.ranker.score is None
        )
        doubtful = watched[chances.doubtful]
        bucket = self._bucket[np.searchsorted(whole.starts, doubtful, "right") - 1]
        outcomes = {}
        for name, outcome in side.outcomes.items():
            worth = side.worth(name)
            stake = (1.0 if worth is None else worth[doubtful]) * (not outcome.per_impression)
            lost = {"lost_likely": chances.lost_likely, "lost_at_worst": chances.lost_at_worst}
            outcomes[name] = Totals(
                {k: np.bincount(bucket, stake * v, BUCKETS) for k, v in lost.items()}
            )
        weight = 1.0 if side.weight is None else side.weight[doubtful]
        unsupported = (weight * side.curve[whole.position[doubtful]]) @ chances.unsupported
        return read.totals + PolicyTotals(_plain({"unsupported": unsupported}), outcomes)


def _plain(values: dict[str, float]) -> Totals:
    return Totals({name: np.array([value], float) for name, value in values.items()})
