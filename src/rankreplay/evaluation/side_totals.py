"""What one policy's pages add up to on one batch: the sums that the estimators read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from rankreplay.base.cached import Memo, cached
from rankreplay.base.moving import gather
from rankreplay.estimators import Evidence, Totals, sum_by_bucket, totals_of
from rankreplay.evaluation.comparison import Side
from rankreplay.outcomes.events import CLICK, Event
from rankreplay.outcomes.forecaster import Rates
from rankreplay.outcomes.history import BRANCHES, HistoryRule
from rankreplay.outcomes.worth import Outcome
from rankreplay.policies.serving import Served


@dataclass(frozen=True, eq=False)
class Seen:
    """For every row: an event's amount for each impression, and the models' prediction of it.
    Both are 0 where the row was not shown."""

    event: Event
    logged: Rates

    @property
    def amount(self) -> np.ndarray:
        return self.event.on_every_row(self.logged.predictions.clicks.pages)

    @cached
    def predicted(self) -> np.ndarray:
        return self.logged.predictions.clicks.pages.on_every_row(self.logged.modelled(self.event))

    @cached
    def residual(self) -> np.ndarray:
        return self.amount - self.predicted


@dataclass(frozen=True, eq=False)
class Reading:
    """What needs no fitted model, and so is worked out once for each policy."""

    served: Served
    curve: np.ndarray
    by_propensity: bool
    rules: Mapping[str, HistoryRule]  # By event. With none, only the forecast is wanted.
    _once: Memo = field(default_factory=Memo)

    @cached
    def importance(self) -> np.ndarray:
        """The weight of what the log saw of each placement's row: 1 / propensity where it kept its
        position, or with no propensities curve[new] / curve[logged]. An unshown row has none."""
        served, position = self.served, self.served.placements.position
        if served.ranker.score is None or served.ranker.in_place:
            return (position == served.logged_position).astype(float)
        if self.by_propensity:
            propensity = gather(served.pages.batch.numbers["propensity"], served.placements.row)
            return np.where(position == served.logged_position, 1 / propensity, 0)
        pages, curve = served.pages, self.curve
        inverse = partial(gather, np.r_[0, 1 / curve[1:]], pages.batch.position)
        of_row = pages.once("inverse curve", inverse, of=curve.tobytes())
        return gather(curve, position) * gather(of_row, served.placements.row)

    def by_history(self, event: Event) -> tuple[np.ndarray, np.ndarray]:
        rule, served = self.rules[event.name], self.served
        return self._once(event.name, partial(rule.rates, served.pages.batch, served.placements))

    def page_totals(self, side: Side, baseline: Served) -> Totals:
        served, totals = self.served, self._once(Totals, partial(self._page_totals, baseline))
        slots = served.ranker.auction and served.ranker.auction.mainline_slots
        if not (slots and self.rules):
            return totals
        in_mainline = served.weighted(served.placements.position <= slots)
        clicks = side.rates.forecast(CLICK) @ in_mainline
        return totals + Totals.plain(
            {"mainline_impressions": in_mainline.sum(), "mainline_clicks": clicks}
        )

    def outcome_totals(self, side: Side, outcome: Outcome, seen: Seen) -> Totals:
        served, worth, event = self.served, side.worth(outcome), outcome.event
        assert worth is not None
        totals = totals_of(self._evidence(event, 0.0 if worth.certain else worth.value, seen))
        totals.sums["direct"] = direct = self._by_bucket(side.expected(outcome))
        if worth.certain:  # No click decides it, so every estimator has it exactly.
            totals.sums["iw"] = direct
        if side.rates.predictions.forecaster.shrinkage:
            totals.sums["shrunk"] = self._by_bucket(side.expected(outcome, shrunk=True))
        if event.name in self.rules:
            totals.sums["history"] = self._once(
                outcome,
                lambda: self._by_bucket(served.weighted(worth.of(self.by_history(event)[0]))),
            )
        return totals

    def _by_bucket(self, values: np.ndarray) -> np.ndarray:
        served = self.served
        return sum_by_bucket(values, served.placements.starts, served.pages.bucket)

    def _page_totals(self, baseline: Served) -> Totals:
        served, placements, pages = self.served, self.served.placements, self.served.pages

        def requests(marked: np.ndarray) -> float:
            return float(np.count_nonzero(marked) if weight is None else weight @ marked)

        weight = pages.request_weight
        sums = {"requests": pages.batch.requests if weight is None else weight.sum()}
        sums["impressions"] = served.load
        if not self.rules:
            return Totals.plain(sums)
        sums["with_ad"] = requests(placements.sizes > 0)
        sums["changed"] = served is not baseline and requests(
            placements.differs_from(baseline.placements)
        )
        sums["unlogged"] = float(np.count_nonzero(served.logged_position == 0))
        rate, branch = self.by_history(CLICK)
        rate = served.weighted(rate)
        sums |= {name: rate @ (branch == at) for at, name in enumerate(BRANCHES)}
        return Totals.plain(sums)

    def _evidence(self, event: Event, value: np.ndarray | float | None, seen: Seen) -> Evidence:
        """What the log saw of each placement, valued as under the policy."""
        served, pages, row = self.served, self.served.pages, self.served.placements.row
        reward, predicted = (
            self._once(("amount", event.name), partial(gather, seen.amount, row)),
            self._once(("predicted", event.name), partial(gather, seen.predicted, row), of=seen),
        )
        ceiling: np.ndarray | float = 1.0 if event == CLICK else reward.max(initial=0)
        if value is not None:  # A logged price may be empty where there was no click.
            amount, reward = reward, reward * value
            if not np.isfinite(reward.sum()):
                reward[amount == 0] = 0
            predicted, ceiling = predicted * value, value if event == CLICK else ceiling * value
        if pages.impressions is not None:
            impressions = gather(pages.batch.numbers["impressions"], served.placements.row)
            ceiling = ceiling / np.fmax(impressions, 1)
        return Evidence(
            starts=served.placements.starts,
            bucket=pages.bucket,
            weight=self.importance,
            reward=reward,
            predicted=predicted,
            request_weight=pages.request_weight,
            row_weight=served.weight,
            ceiling=ceiling,
        )
