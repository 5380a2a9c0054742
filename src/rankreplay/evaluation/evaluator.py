"""The one Evaluator: made once from an audited log, it values any policies on every outcome.

A run asks it for a few, a sweep for a hundred, a search for one at a time, and a backtest for an
arm.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from rankreplay.audit import Audit, audit, calibration, order, prices, viewed_rows
from rankreplay.base.cached import Memo, cached
from rankreplay.base.progress import progress
from rankreplay.base.workers import in_parallel
from rankreplay.evaluation import off_policy
from rankreplay.evaluation.basis import Basis, learn_basis
from rankreplay.evaluation.bidders.market import Market
from rankreplay.evaluation.bidders.reporting import with_answer, with_bids_held, with_first_day
from rankreplay.evaluation.comparison import Comparison
from rankreplay.evaluation.conclusions import Evaluation, Summed, conclude, conclude_weighted
from rankreplay.evaluation.curves import given_curve
from rankreplay.evaluation.inputs import Inputs
from rankreplay.evaluation.listings import Listings
from rankreplay.evaluation.models import Models, family_of, fit_models, on_the_whole_log
from rankreplay.evaluation.notes import INFERRED_LOGGER, notes_on
from rankreplay.evaluation.segments import Breakdown
from rankreplay.evaluation.totals import LastPass, LogTotals, SideKey
from rankreplay.outcomes.curve import extended
from rankreplay.outcomes.events import Event
from rankreplay.outcomes.history import HistoryRule
from rankreplay.outcomes.worth import Outcome, Source, outcomes_of
from rankreplay.policies.ranker import Ranker
from rankreplay.policies.serving import Server
from rankreplay.results.parts import Check
from rankreplay.results.run import ClickModelUsed, Curve

_SELF_CHECKS = (order.NAME, prices.NAME, calibration.NAME)  # These are always shown, and first.


@dataclass(eq=False)
class Evaluator:
    inputs: Inputs
    outcomes: list[Outcome]
    basis: Basis | None  # None where no policy is replayed, so that no click model is needed.
    baseline: Ranker
    notes: list[str]
    _models: dict[Hashable, Models] = field(default_factory=dict)
    _baselines: Memo = field(default_factory=Memo)

    @classmethod
    def of(cls, inputs: Inputs, slots: int = 0) -> "Evaluator":
        """Audit the log, and learn what no candidate bears on. Pages may go down to `slots`."""
        if slots > inputs.slots:
            inputs = replace(inputs, least_slots=slots)
        source = Source(inputs.log, inputs.rewards, inputs.opened[0].recompute, inputs.history)
        outcomes = outcomes_of(inputs.scenario, source)
        evaluator = cls(inputs, outcomes, None, inputs.baseline, list(inputs.notes))
        if inputs.scenario.replays or not (inputs.drawn or inputs.scenario.policies):
            evaluator._learn()
        return evaluator

    def evaluate(self, rankers: Sequence[Ranker], in_detail: bool = False) -> list[Evaluation]:
        """The forecasts of the baseline, and then of each of these. It takes one pass.
        `in_detail` adds the other estimators and the explanations."""
        return self._evaluate(rankers, in_detail)[0]

    def evaluate_scenario(self) -> dict[str, Evaluation]:
        """Every policy of the scenario, baseline first, by every estimator and explained."""
        inputs, scenario = self.inputs, self.inputs.scenario
        chosen, weighting = off_policy.select(inputs), None
        if chosen.names:
            weighting = off_policy.prepare(inputs, chosen.names, self.curve)
        rankers = inputs.candidates
        first_days = [self.market.on_the_first_day(one) for one in rankers if one.is_answered]
        replayed, summed = self._evaluate([*rankers, *first_days], True, weighting)
        found = {
            one.name: own for one, own in zip([self.baseline, *rankers], replayed, strict=False)
        }
        for one, first_day in zip(first_days, replayed[1 + len(rankers) :], strict=True):
            found[one.name] = with_first_day(found[one.name], first_day)
        for one in rankers:
            found[one.name] = self.with_bids_held(one, found[one.name])
        self.notes += chosen.notes
        if weighting:
            weighted = {
                name: off_policy.conclude(
                    weighting, summed.totals.weighted, name, name in chosen.judged
                )
                for name in chosen.names
            }
            self.notes += off_policy.gather_notes(weighting, weighted)
            for name, own in weighted.items():
                found[name] = conclude_weighted(
                    inputs, summed, name, own, found.get(name), name in chosen.judged
                )
        return {
            name: found[name] for name in dict.fromkeys([scenario.baseline, *scenario.policies])
        }

    def compare(self, ranker: Ranker) -> Comparison:
        """A policy beside the baseline on the sample, with no intervals, for a search."""
        basis, (models,) = self.replay, self._models_for([ranker])
        return self._of_baseline(replace(basis, probe=basis.compared), models).against(ranker)

    def prepared(
        self, rankers: Sequence[Ranker], quietly: bool = True
    ) -> list[tuple[Ranker, Models]]:
        """The baseline and each of these, in a settled market, and the models that value it.
        A lone family's models value the baseline too. Several leave it to its own."""
        is_lone = len({family_of(self.replay, one) for one in rankers}) == 1
        models = self._models_for([rankers[0] if is_lone else self.baseline, *rankers])
        spent = [
            self.baseline,
            *(self._settled(one, quietly) for one in rankers),
        ]
        return list(zip(spent, models, strict=True))

    def _models_for(self, rankers: Sequence[Ranker]) -> list[Models]:
        """Those that are not yet fitted are fitted together."""
        basis = self.replay
        families = [family_of(basis, ranker) for ranker in rankers]
        new = {
            key: one for key, one in zip(families, rankers, strict=True) if key not in self._models
        }
        if new:
            progress("Learning how far to trust each score")
            events = [event for event in self._events if not event.parts]
            fitted = list(in_parallel(partial(fit_models, basis, events=events), new.values()))
            self._models |= zip(new, on_the_whole_log(basis, fitted), strict=True)
            self.notes += [INFERRED_LOGGER] * any(one.infers_logger for one in fitted)
        return [self._models[key] for key in families]

    def _settled(self, ranker: Ranker, quietly: bool) -> Ranker:
        if not self.market.moves(ranker):
            return ranker
        return self.market.settle(ranker, self._models_for([ranker])[0].forecaster, quietly)

    def with_bids_held(self, ranker: Ranker, found: Evaluation) -> Evaluation:
        """Revenue that is won with bids held fixed may not last, so the verdict says so."""
        if not self.inputs.scenario.decides_with_bids_held:
            return found
        lifts: dict[str, float] = {}
        if self.inputs.has_advertisers and found.forecast("revenue").lift is not None:
            (models,) = self._models_for([ranker])
            if paced := self.market.at_equal_spend(ranker, models.forecaster):
                lifts = self.compare(paced).lifts()
        known = {
            name: lift for name, lift in lifts.items() if found.forecast(name).lift is not None
        }
        return with_bids_held(found, known)

    @cached
    def market(self) -> Market:
        return Market(self.replay, self.outcomes, self.notes, self.baseline)

    @property
    def curve(self) -> np.ndarray | None:
        """Indexed by position. None where none was given and none is needed."""
        return self.basis.curve.values if self.basis else given_curve(self.inputs)

    def curve_used(self) -> Curve:
        values = extended([1.0], self.inputs.depth) if self.curve is None else self.curve
        source, detail = "given", "from the scenario"
        if self.basis:
            values, source, detail = (
                values[: self.inputs.slots + 1],
                self.basis.curve.source,
                self.basis.curve.detail,
            )
        elif self.curve is None:
            source, detail = "assumed", "no estimate here depends on it"
        return Curve(values=values[1:].tolist(), source=source, detail=detail)

    def click_model_used(self) -> ClickModelUsed:
        if self.basis is None or self.inputs.click_score:
            return ClickModelUsed(fitted=False, users=None)
        plain = self.basis.plain
        return ClickModelUsed(
            fitted=True, users=plain.users, held_out_gain=dict(plain.solution.held_out_gain)
        )

    @property
    def checks(self) -> list[Check]:
        """The self-checks, and then all else that the audit found."""
        audits = (
            [self.basis.audit, *(one.audit for one in self._models.values())] if self.basis else []
        )
        findings = [finding for one in audits for finding in one.findings]
        first = [
            max((one for one in findings if one.name == name), key=lambda one: one.passed is False)
            for name in (_SELF_CHECKS if findings else ())
        ]
        rest = {(one.name, one.passed): one for one in findings if one.name not in _SELF_CHECKS}
        return [one.as_check() for one in (*first, *rest.values())]

    @property
    def replay(self) -> Basis:
        assert self.basis is not None, "Only a scenario that replays has a click model."
        return self.basis

    @property
    def _events(self) -> list[Event]:
        events = (event for one in self.outcomes for event in (one.event, *one.event.parts))
        return list({event.name: event for event in events}.values())

    def _learn(self) -> None:
        """The basis; and then the self-checks that need its curve, its clicks or its budgets."""
        self.basis = basis = learn_basis(self.inputs, self._events)
        subject, found, given = basis.subject, basis.audit, self.inputs.click_score
        if self.market.moves(self.baseline):
            (own,) = self._models_for([self.baseline])
            self.baseline = self.market.settle_baseline(own.forecaster)
        auction = self.baseline.auction
        if (
            self.baseline.limits
            or self.baseline.multipliers
            or (auction and auction.pricing != "gsp")
        ):
            limited = replace(subject, server=replace(subject.server, baseline=self.baseline))
            again = audit(limited, [order.check, prices.check])
            # The budgets and targets may be the logger's own, or only a what-if.
            if (again.findings[0].value or 0) >= (found.named(order.NAME).value or 0):
                subject, found = limited, found.updated(again)
        model = (
            basis.plain.model.as_given(given, basis.curve.values) if given else basis.plain.model
        )
        clicks = calibration.check(subject, model, found.named(order.NAME).passed is not None)
        feed = None if basis.curve.is_fixed else viewed_rows.check(subject, basis.curve.values)
        self.basis = replace(basis, audit=found.updated(Audit((clicks, *filter(None, [feed])))))
        self._models = {
            key: replace(one, audit=self.basis.audit) for key, one in self._models.items()
        }
        self.notes += notes_on(basis)

    def _of_baseline(self, basis: Basis, models: Models) -> Comparison:
        return self._baselines(
            basis.probe,
            partial(Comparison.of_baseline, basis, models, self.outcomes, self.baseline),
            of=models,
        )

    def _evaluate(
        self,
        rankers: Sequence[Ranker],
        in_detail: bool,
        weighting: off_policy.Weighting | None = None,
    ) -> tuple[list[Evaluation], Summed]:
        if self.basis is None:
            return [], self._add_up({}, in_detail, weighting)
        (_, own), *candidates = self.prepared(rankers, quietly=not in_detail)
        groups: dict[Models, list[Ranker]] = {own: []}
        places = []
        for ranker, models in candidates:
            group = groups.setdefault(models, [])
            places.append((list(groups).index(models), len(group)))
            group.append(ranker)
        summed = self._add_up(groups, in_detail, weighting)

        progress("Weighing what the log supports")
        basis, keys = self.basis, [(0, -1), *sorted(places)]
        families = list(groups.items())

        def concluded(key: SideKey) -> Evaluation:
            (models, group), index = families[key[0]], key[1]
            alone = self._of_baseline(basis, models)
            return conclude(alone if index < 0 else alone.against(group[index]), summed, key)

        found = dict(zip(keys, in_parallel(concluded, keys), strict=True))
        answered = (
            with_answer(found[place], self.market, ranker)
            for place, (ranker, _) in zip(places, candidates, strict=True)
        )
        return [found[0, -1], *answered], summed

    def _add_up(
        self,
        groups: dict[Models, list[Ranker]],
        in_detail: bool,
        weighting: off_policy.Weighting | None,
    ) -> Summed:
        inputs, basis, rules = self.inputs, self.basis, {}
        columns = dict.fromkeys(inputs.scenario.segments if basis and in_detail else (), True)
        if basis and in_detail:
            columns = {"advertiser": False} | columns if inputs.has_advertisers else columns
            for event in self._events:
                counts = (basis.history or basis.sample).counts
                counts = counts if event.name in counts.cells else basis.sample.counts
                rules[event.name] = HistoryRule.of(counts, basis.curve.values, event)
        key = inputs.opened[0].key
        work = LastPass(
            basis.server
            if basis
            else Server.of(inputs.log, self.baseline, extended([1.0], inputs.depth)),
            self.baseline,
            self.outcomes,
            [(models.forecaster, rankers) for models, rankers in groups.items()],
            basis.audit.allowance.compared if basis else None,
            bool(basis and basis.has_propensities),
            bool(basis and not (in_detail or basis.has_propensities or basis.values_as_logged)),
            rules,
            columns,
            weighting,
            key.index("query") if "query" in key else None,
        )
        listings = Listings()
        totals, ratios = LogTotals(), inputs.scenario.ratio_parts()
        breakdowns = {column: Breakdown(column, ratios) for column in columns}
        for own, cells in (basis.sample.log if basis else inputs.log).map(work):
            totals += own
            if own.listed:
                listings.add(*own.listed)
            for breakdown, part in zip(breakdowns.values(), cells, strict=False):
                breakdown.add(*part)
            progress(f"Replaying requests: {totals.requests / inputs.log.requests:.0%}")
        return Summed(totals, breakdowns, listings, in_detail)
