"""A candidate beside the baseline on a small sample, where it is cheap to ask what if."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rankreplay.audit.support import Unsupported
from rankreplay.base.cached import Memo, cached
from rankreplay.evaluation.basis import Basis
from rankreplay.evaluation.models import Models
from rankreplay.outcomes.events import CLICK
from rankreplay.outcomes.forecaster import Predictions, Rates
from rankreplay.outcomes.regression.variance import Sensitivity
from rankreplay.outcomes.worth import Outcome, Ratio, Worth, ratios_of
from rankreplay.policies.ranker import Ranker, advertiser_of
from rankreplay.policies.serving import Served, Server

Pair = np.ndarray  # An outcome's total under the baseline, and under the candidate.
Stakes = dict[str, tuple[np.ndarray, np.ndarray]]  # By model, and then by side.


@dataclass(frozen=True, eq=False)
class Side:
    """One policy's pages on one batch, and what the models make of them."""

    served: Served
    rates: Rates
    _worth: dict[str, Worth | None] = field(default_factory=dict)
    _jacobians: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, served: Served, predictions: Predictions) -> "Side":
        return cls(served, predictions.on(served.placements))

    def worth(self, outcome: Outcome) -> Worth | None:
        """None where this policy or this log has no such outcome."""
        if outcome.name not in self._worth:
            is_modelled = self.rates.predictions.forecaster.terms(outcome.event)
            self._worth[outcome.name] = outcome.worth(self.served) if is_modelled else None
        return self._worth[outcome.name]

    def expected(self, outcome: Outcome, shrunk: bool = False) -> np.ndarray:
        """For each placement, with sampling undone. NaN where there is no such outcome."""
        worth, rates = self.worth(outcome), self.rates
        if worth is None:
            return np.full(rates.placements.row.size, np.nan)
        return self.served.weighted(
            worth.of((rates.forecast if shrunk else rates.modelled)(outcome.event))
        )

    def at_stake(self, outcome: Outcome) -> np.ndarray:
        """The part of each placement's outcome that rests on a model."""
        worth = self.worth(outcome)
        return self.expected(outcome) * (worth is not None and not worth.certain)

    def sensitivity(self, model: str, stakes: np.ndarray) -> Sensitivity:
        """Of the sum of these stakes, to one of the models."""
        if model not in self._jacobians:
            self._jacobians[model] = self.rates.predictions.by_model[model].jacobian(
                self.served.placements
            )
        return Sensitivity.of(self._jacobians[model], self.served, stakes)


@dataclass(frozen=True, eq=False)
class Comparison:
    """For the baseline alone, both sides are the same."""

    basis: Basis
    models: Models
    outcomes: Sequence[Outcome]
    old: Side
    new: Side
    once: Memo = field(default_factory=Memo)  # Shared by the candidates that share the models.

    @classmethod
    def of_baseline(
        cls, basis: Basis, models: Models, outcomes: Sequence[Outcome], baseline: Ranker
    ) -> "Comparison":
        side = Side.of(
            basis.server.serve(baseline, basis.probe), models.forecaster.predict(basis.probe, None)
        )
        return cls(basis, models, outcomes, side, side)

    def against(self, ranker: Ranker) -> "Comparison":
        """Another candidate that shares these models."""
        served = self.basis.server.serve(ranker, self.basis.probe)
        return replace(self, new=Side.of(served, self.old.rates.predictions))

    def under(self, server: Server, predictions: Predictions | None = None) -> "Comparison":
        """The same two policies, under other assumptions."""
        pages, predictions = self.basis.probe, predictions or self.old.rates.predictions
        old, new = (
            Side.of(server.serve(side.served.ranker, pages), predictions) for side in self.sides
        )
        return replace(self, old=old, new=new)

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.old, self.new

    @cached
    def totals(self) -> dict[str, Pair]:
        return {
            one.name: np.array([side.expected(one).sum() for side in self.sides])
            for one in self.outcomes
            if self.new.worth(one)
        }

    @cached
    def ratios(self) -> list[Ratio]:
        return ratios_of(self.basis.inputs.scenario, self.outcomes)

    def with_ratios(self, totals: Mapping[str, Pair]) -> dict[str, Pair]:
        """These totals, and each ratio that they have both parts of."""
        return dict(totals) | {
            one.name: totals[one.top.name] / totals[one.bottom.name]
            for one in self.ratios
            if {one.top.name, one.bottom.name} <= totals.keys()
        }

    @cached
    def modelled(self) -> set[str]:
        """The outcomes that rest on a model. The rest are earned by the impression."""
        found = {
            one.name
            for one in self.outcomes
            if not all(
                worth and worth.certain for side in self.sides for worth in [side.worth(one)]
            )
        }
        return found | {one.name for one in self.ratios if {one.top.name, one.bottom.name} & found}

    def signs(self, name: str) -> list[int]:
        """The ways in which one more placement may move an outcome, or a ratio."""
        outcome = next((one for one in self.outcomes if one.name == name), None)
        if outcome is None:
            return [-1, 1]
        values = np.concatenate([side.expected(outcome) for side in self.sides])
        return [sign for sign in (-1, 1) if (sign * values > 0).any()] or [1]

    def lifts(self) -> dict[str, float]:
        pairs = self.with_ratios(self.totals).items()
        return {name: float((new - old) / abs(old)) for name, (old, new) in pairs if abs(old) > 0}

    def stakes(self, measure: Outcome | Ratio) -> Stakes:
        """How far the measure moves with the log of each placement's
        rate. An error that moves both parts of a ratio alike cancels here."""
        found: Stakes = {}
        for slope, stakes in self._terms(measure):
            for model, (before, after) in stakes.items():
                old, new = found.get(model, (0.0, 0.0))
                found[model] = old + slope[0] * before, new + slope[1] * after
        return found

    def _terms(self, measure: Outcome | Ratio) -> Iterator[tuple[Pair, Stakes]]:
        """The totals that it is made of: its slope in each, and that one's stakes."""
        if isinstance(measure, Ratio):
            top, bottom = self.totals[measure.top.name], self.totals[measure.bottom.name]
            yield 1 / bottom, self.stakes(measure.top)
            yield -top / bottom**2, self.stakes(measure.bottom)
            return
        forecaster = self.models.forecaster
        for sign, event in forecaster.terms(measure.event):
            old, new = (side.at_stake(replace(measure, event=event)) for side in self.sides)
            yield np.full(2, sign), dict.fromkeys(forecaster.stages(event), (old, new))
        if measure.name == "revenue":
            yield np.ones(2), self._through_bids(measure)

    def _through_bids(self, revenue: Outcome) -> Stakes:
        """Whoever holds a cost per conversion spends in proportion to its conversions, and so
        passes their model's error on to revenue."""
        multipliers, found = self.new.served.ranker.multipliers, {}
        for outcome in self.outcomes:
            if multipliers and outcome.name in multipliers.follows:
                whose = advertiser_of(self.basis.probe, multipliers.advertisers)
                # Orders and their value are learned from the same rows, so they err together.
                together = np.sqrt(len(multipliers.follows))
                follows = together * multipliers.follows[outcome.name].take(whose)
                old, new = (
                    side.expected(revenue) * follows.take(side.served.placements.row)
                    for side in self.sides
                )
                found[outcome.event.terms[0][1].name] = old, new
        return found

    @cached
    def unsupported(self) -> list[Unsupported]:
        served, clicks = zip(
            *((side.served, side.rates.modelled(CLICK)) for side in self.sides), strict=True
        )
        return self.models.support.on(self.old.rates.predictions.clicks, served, clicks)

    def examination(self, side: Side) -> np.ndarray:
        return side.served.weighted(self.basis.curve.values.take(side.served.placements.position))
