"""The last pass: serve every policy on each batch, and add up what the estimators read."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, product

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.keyed import KeyedPart
from rankreplay.estimators import Totals
from rankreplay.estimators.totals import merged
from rankreplay.evaluation.ab_size import observed_totals
from rankreplay.evaluation.comparison import Side
from rankreplay.evaluation.forecast_totals import ForecastTotals
from rankreplay.evaluation.listings import ListingCells
from rankreplay.evaluation.off_policy import WeightedTotals, Weighting
from rankreplay.evaluation.segments import Cells
from rankreplay.evaluation.side_totals import Reading, Seen
from rankreplay.logs.pages import LoggedPages
from rankreplay.outcomes.events import CLICK
from rankreplay.outcomes.forecaster import Forecaster, Rates
from rankreplay.outcomes.history import HistoryRule
from rankreplay.outcomes.worth import Outcome
from rankreplay.policies.ranker import Ranker
from rankreplay.policies.serving import Served, Server

SideKey = tuple[int, int]  # A group's index, and a candidate's within it. The baseline's is -1.
_FEW_POLICIES = 12  # More are served one at a time, to save memory, so every row is predicted.


@dataclass(frozen=True, eq=False)
class LogTotals:
    """`+` merges batches."""

    pages: dict[SideKey, Totals] = field(default_factory=dict)
    outcomes: dict[tuple[SideKey, str], Totals] = field(default_factory=dict)
    observed: dict[str, Totals] = field(default_factory=dict)  # Under the baseline, by outcome.
    weighted: WeightedTotals = field(default_factory=WeightedTotals)
    requests: int = 0
    listed: tuple[KeyedPart, KeyedPart] | None = None  # Of one batch, for `Listings`. `+` drops it.

    def __add__(self, other: "LogTotals") -> "LogTotals":
        return LogTotals(
            merged(self.pages, other.pages, Totals.__add__),
            merged(self.outcomes, other.outcomes, Totals.__add__),
            merged(self.observed, other.observed, Totals.__add__),
            self.weighted + other.weighted,
            self.requests + other.requests,
        )


@dataclass(frozen=True, eq=False)
class LastPass:
    """All that a batch needs in order to be added up, wherever it is."""

    server: Server
    baseline: Ranker
    outcomes: Sequence[Outcome]
    groups: Sequence[tuple[Forecaster, Sequence[Ranker]]]  # Candidates that share their models.
    compared: Callable[[LoggedPages], np.ndarray] | None  # Marks the requests that count.
    by_propensity: bool
    model_only: bool  # Whether all that is wanted is the click model's forecast.
    rules: Mapping[str, HistoryRule]  # By event. With none, only the forecast is wanted.
    breakdowns: Mapping[str, bool]  # Each column, and whether it gets intervals.
    weighting: Weighting | None
    query_part: int | None = None  # The query's place in the key.

    def __call__(self, batch: Batch) -> tuple[LogTotals, list[tuple[KeyedPart, dict[int, object]]]]:
        weighted = self.weighting.totals(batch) if self.weighting else WeightedTotals()
        totals, pages = LogTotals(weighted=weighted, requests=batch.requests), LoggedPages(batch)
        if self.compared:
            if not (compared := self.compared(pages)).any():
                return totals, []
            pages = pages.take(compared)
        pages = self.server.with_new_items(pages)
        baseline = self._read(self.server.serve(self.baseline, pages))
        totals.observed.update(observed_totals(baseline.served, self.outcomes))
        cells = [Cells.of(pages, *column) for column in self.breakdowns.items()]
        listing = ListingCells.of(pages, self.query_part) if self.rules else None
        for key, reading, seen, forecasts in self._in_turn(baseline):
            if self.model_only:
                totals.pages[key], found = forecasts.of(reading)
            else:
                side = _side(reading.served, seen[CLICK.name].logged)
                totals.pages[key] = reading.page_totals(side, baseline.served)
                outcomes = list(filter(side.worth, self.outcomes))
                found = {
                    one.name: reading.outcome_totals(side, one, seen[one.event.name])
                    for one in outcomes
                }
                if listing:
                    listing.add(key, side)
                for column, one in product(cells, outcomes):
                    column.add(key, one.name, side.served, side.expected(one, shrunk=True))
            totals.outcomes.update({(key, name): one for name, one in found.items()})
        totals = replace(totals, listed=(listing.items, listing.queries) if listing else None)
        return totals, [(column.part, column.names) for column in cells]

    def _in_turn(
        self, baseline: Reading
    ) -> Iterator[tuple[SideKey, Reading, dict[str, Seen], ForecastTotals]]:
        """For each group, the baseline and then each candidate, with what their models share."""
        pages, shown = baseline.served.pages, None
        readings: list[Iterable[tuple[int, Reading]]] = [
            self._read_each(rankers, pages) for _, rankers in self.groups
        ]
        if sum(len(rankers) for _, rankers in self.groups) <= _FEW_POLICIES:
            readings = [list(own) for own in readings]
            shown = [one.served.placements for own in readings for _, one in own]
            shown.append(baseline.served.placements)
        for group, (forecaster, _) in enumerate(self.groups):
            logged = forecaster.predict(pages, shown).on(pages.placements)
            seen = {one.event.name: Seen(one.event, logged) for one in self.outcomes}
            forecasts = ForecastTotals(logged.predictions, self.outcomes, seen)
            # Popped, so that what a policy has worked out goes with its turn.
            for index, reading in chain([(-1, baseline)], readings.pop(0)):
                yield (group, index), reading, seen, forecasts

    def _read(self, served: Served) -> Reading:
        return Reading(served, self.server.curve, self.by_propensity, self.rules)

    def _read_each(
        self, rankers: Sequence[Ranker], pages: LoggedPages
    ) -> Iterator[tuple[int, Reading]]:
        order = sorted(range(len(rankers)), key=lambda at: _sharing_order(rankers[at]))
        each = (rankers[at] for at in order)
        served = (
            self.server.serve_changes(each, pages)
            if self.model_only
            else (self.server.serve(one, pages) for one in each)
        )
        return zip(order, map(self._read, served), strict=True)


def _sharing_order(ranker: Ranker) -> tuple[float, ...]:
    """A batch keeps one squashed score at a time, and a higher reserve reuses a ranking."""
    if (auction := ranker.auction) is None:
        return ()
    reserve = 0.0 if isinstance(ranker.reserve, str) else ranker.reserve
    return auction.squash, ranker.slots, auction.min_price, auction.mainline_reserve, reserve


def _side(served: Served, logged: Rates) -> Side:
    """A policy that shows the logged pages shares their rates."""
    is_logged = served.placements.row.size == served.pages.row.size and np.array_equal(
        served.logged_position, served.placements.position
    )
    return Side(served, logged) if is_logged else Side.of(served, logged.predictions)
