"""The few sums that the click model's forecast reads, for a long series of policies on one batch.

A sweep's next reserve leaves most pages as they were. So sums are kept for each request, and only
the pages that changed are valued again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from rankreplay.base.cached import cached
from rankreplay.base.groups import sum_of_runs
from rankreplay.base.moving import gather, scatter
from rankreplay.estimators import Totals, sum_by_bucket
from rankreplay.evaluation.comparison import Side
from rankreplay.evaluation.side_totals import Reading, Seen
from rankreplay.outcomes.forecaster import Predictions, Rates
from rankreplay.outcomes.worth import Outcome
from rankreplay.replay import Placements

SumName = tuple[str | None, str]  # An outcome, or None for all of them, and a name in its `Totals`.


@dataclass(frozen=True, eq=False)
class _LastRates:
    """A higher reserve only cuts pages short. One that keeps its length keeps its rates."""

    first: Rates

    def cut_to(self, requests: np.ndarray, placements: Placements) -> Rates:
        predictions = self.first.predictions
        shorter = np.flatnonzero(placements.sizes != self._sizes.take(requests))
        scatter(placements.sizes, requests, self._sizes)
        fresh, known = predictions.on(placements.take(shorter)), {}
        for model, by_row in self._by_row.items():
            scatter(fresh.of(model), fresh.placements.row, by_row)
            known[model] = gather(by_row, placements.row)
        return Rates(predictions, placements, known)

    @cached
    def _sizes(self) -> np.ndarray:
        return self.first.placements.sizes.copy()

    @cached
    def _by_row(self) -> dict[str, np.ndarray]:
        rows, size = self.first.placements.row, self.first.predictions.clicks.pages.batch.rows
        return {name: scatter(one, rows, np.empty(size)) for name, one in self.first.known.items()}


@dataclass(eq=False)
class ForecastTotals:
    predictions: Predictions
    outcomes: Sequence[Outcome]
    seen: Mapping[str, Seen]  # By event.
    _by_request: dict[SumName, np.ndarray] = field(default_factory=dict)
    _rates: _LastRates | None = None

    def of(self, reading: Reading) -> tuple[Totals, dict[str, Totals]]:
        """Those of the pages, and of each outcome."""
        served = reading.served
        if served.changed is None or self._rates is None:
            self._rates = _LastRates(self.predictions.on(served.placements))
            self._by_request = dict(self._sums(reading, self._rates.first))
        else:
            rates = self._rates.cut_to(served.changed, served.placements)
            for which, sums in self._sums(reading, rates):
                scatter(sums, served.changed, self._by_request[which])
        found: dict[str | None, dict[str, np.ndarray]] = {}
        for (outcome, name), sums in self._by_request.items():
            found.setdefault(outcome, {})[name] = sum_by_bucket(sums, None, served.pages.bucket)
        shared = self._requests + Totals(found[None])
        page = Totals.plain(
            {"requests": shared.total("requests"), "impressions": shared.total("rows")}
        )
        return page, {outcome: shared + Totals(own) for outcome, own in found.items() if outcome}

    @cached
    def _requests(self) -> Totals:
        pages = self.predictions.clicks.pages
        weight = pages.request_weight
        weight = np.ones(pages.batch.requests) if weight is None else weight
        sums = {"requests": sum_by_bucket(weight, None, pages.bucket)}
        return Totals(sums, setbacks=dict.fromkeys(("requests", "rows"), float(weight.max())))

    def _sums(self, reading: Reading, rates: Rates) -> Iterator[tuple[SumName, np.ndarray]]:
        """For each request. They mean what they do in `totals_of`."""
        served, side = reading.served, Side(reading.served, rates)
        starts, row = served.placements.starts, served.placements.row
        weight = served.weighted(reading.importance)
        yield (None, "rows"), sum_of_runs(starts, served.weighted(np.ones(row.size)))
        yield (None, "weight"), sum_of_runs(starts, weight)
        residuals: dict[str, np.ndarray] = {}
        for outcome in self.outcomes:
            if (worth := side.worth(outcome)) is None:
                continue
            name, event = outcome.name, outcome.event.name
            if event not in residuals:
                residuals[event] = gather(self.seen[event].residual, row) * weight
            value = np.zeros(row.size) if worth.certain else worth.value
            yield (name, "residual"), sum_of_runs(starts, residuals[event], value)
            yield (name, "direct"), sum_of_runs(starts, side.expected(outcome))
            if self.predictions.forecaster.shrinkage:
                yield (name, "shrunk"), sum_of_runs(starts, side.expected(outcome, shrunk=True))
