"""Score settings on the part of the log that the search may see."""

from dataclasses import dataclass, replace
from functools import partial

from rankreplay.base.cached import cached
from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.evaluation.comparison import Comparison
from rankreplay.evaluation.conclusions import Evaluation
from rankreplay.evaluation.evaluator import Evaluator
from rankreplay.evaluation.held_out import is_vouched_when_retrained
from rankreplay.evaluation.inputs import Inputs
from rankreplay.evaluation.offline import Offline
from rankreplay.evaluation.rescored import rescored
from rankreplay.logs.parts import in_memory, share_of
from rankreplay.outcomes.worth import outcome_names
from rankreplay.policies.ranker import Ranker
from rankreplay.results.tune import TrialLifts
from rankreplay.scenario.decision import limits_of
from rankreplay.scenario.policy import Policy
from rankreplay.scenario.schema import Scenario
from rankreplay.scenario.search import AUCTION_KEYS, OPERATING_KEYS, Range, TuneSettings
from rankreplay.workflows.sweep.grid import Variant, at_point, check_space, with_variants
from rankreplay.workflows.sweep.matching import at_equal_load, at_equal_revenue, unmatchable
from rankreplay.workflows.tune.blends import with_blend
from rankreplay.workflows.tune.boosting import Trained, check_features
from rankreplay.workflows.tune.model_trials import SCORE, ModelTrials
from rankreplay.workflows.tune.space import Attempt, Settings, search, space_of

_HOLDOUT_OF_A_MODEL, _HOLDOUT = 0.3, 0.5  # Shares of the users.
_TRAINING = 4 / 7  # Of a model's search, where an offline metric needs the rest held out.
MOST_HELD_ROWS = 7_000_000  # A search among models keeps its rows in memory.


def starting_policy(scenario: Scenario) -> tuple[TuneSettings, str]:
    """The checked `[tune]` table, and the policy that it starts from."""
    tune, candidates = scenario.tune, scenario.candidates
    if tune is None:
        raise InputError(
            "The scenario has no [tune]. Add one, as in reserve = { low = 0.01, high = 0.1 }."
        )
    if tune.policy is None and len(candidates) > 1:
        raise InputError(f"[tune] needs policy, the one to start from: {', '.join(candidates)}.")
    name = tune.policy or (candidates or [scenario.baseline])[0]
    check_space(scenario, tune, [name], "tune")
    check_features(scenario, tune.features)
    if tune.features and scenario.policies[name].ranking:
        raise InputError(f"[tune] features train a score, and {name!r} is a ranking. Name another.")
    for outcome in (*tune.constraints, *[tune.objective] * (not tune.is_offline)):
        if outcome not in outcome_names(scenario):
            hint = did_you_mean(outcome, [*outcome_names(scenario), "auc", "rig"])
            raise InputError(f"[tune] names {outcome!r}, which this scenario lacks. {hint}")
    if any(scenario.budgets_of(policy) for policy in scenario.policies):
        raise InputError(
            "[tune] splits the log, and budgets need all of it. Use `rankreplay sweep`."
        )
    if scenario.holdout:
        raise InputError("[tune] chooses its own holdout. Leave the scenario's out.")
    return tune, name


@dataclass(eq=False)
class Tuner:
    """Users are drawn into two parts: one for the search, and one to report on."""

    scenario: Scenario
    tune: TuneSettings
    policy: str  # The one that it starts from.
    holdout: float
    searched: Inputs
    models: ModelTrials | None
    parts: dict[str, int]  # The requests in each.
    notes: list[str]

    @classmethod
    def of(cls, scenario: Scenario, inputs: Inputs) -> "Tuner":
        """`inputs` is open for `narrowed(scenario)`, the features and the constants."""
        (tune, policy), seed = starting_policy(scenario), scenario.seed
        if not tune.features:
            searched = replace(inputs, log=share_of(inputs.log, seed, 0, 1 - _HOLDOUT))
            parts = {"selection": searched.log.requests}
            return cls(scenario, tune, policy, _HOLDOUT, searched, None, parts, [])

        share, notes = 1 - _HOLDOUT_OF_A_MODEL, []
        if share * inputs.log.rows > MOST_HELD_ROWS:
            share = MOST_HELD_ROWS / inputs.log.rows
            notes.append(f"The search uses a sample of about {MOST_HELD_ROWS:,} rows.")
        whole, cut = in_memory(share_of(inputs.log, seed, 0, share)), _TRAINING * share
        training, selection = share_of(whole, seed, 0, cut), share_of(whole, seed, cut, share)
        models = ModelTrials(scenario, tune.features, whole, training, selection)
        searched = models.seeing_features(replace(inputs, log=whole))
        parts = {"training": training.requests, "selection": selection.requests}
        return cls(scenario, tune, policy, _HOLDOUT_OF_A_MODEL, searched, models, parts, notes)

    def search(self, objective: str, constrained: bool = True) -> list[Attempt]:
        """Every objective starts from the same trials. Only AUC and RIG can go unconstrained."""
        attempt = partial(self.attempt, objective=objective, constrained=constrained)
        return search(space_of(self.tune), self.tune.trials, self.scenario.seed, attempt)

    def attempt(self, settings: Settings, objective: str, constrained: bool = True) -> Attempt:
        tune, inputs = self.tune, self.searched
        variant = Variant(self.policy, {name: settings[name] for name in tune.constants})
        inputs = with_blend(inputs, variant) if tune.constants else inputs
        ranker = inputs.rankers[variant.name]
        if objective not in ("auc", "rig"):
            return self._forecast(settings, objective, inputs, ranker)

        log, score = inputs.log, str(ranker.score)
        if self.models:
            log, score = self.models.held_out(settings), SCORE
        value = Offline({"": score}).run(log.map)[""][objective]
        if constrained and (tune.constraints or tune.match or tune.max_ad_load_lift is not None):
            served = self._forecast(settings, "clicks", inputs, ranker)
            return served if served.lifts is None else replace(served, value=value, problem=None)
        return Attempt(settings, value)

    def model(self, settings: Settings) -> Trained:
        assert self.models is not None
        return self.models.model(settings)

    def policy_of(self, winner: Attempt) -> Policy:
        """The starting policy, as the winning trial has it."""
        chosen = winner.settings | winner.matched
        start = self.scenario.policies[self.policy]
        table = start.model_dump(exclude_unset=True, exclude={"model"})
        table |= {} if start.model is None else {"model": start.model}
        if self.tune.features:
            trained = self.model(winner.settings)
            table = {
                k: v for k, v in table.items() if k in ("slots", "auction", "rules", "constants")
            }
            held_out = is_vouched_when_retrained(self.scenario, self.policy, self.tune.features)
            table |= {"model": trained.booster, "held_out": held_out}
            table |= {"negative_rate": trained.negative_rate} if trained.negative_rate < 1 else {}
        for section, keys in (("auction", AUCTION_KEYS), ("constants", self.tune.constants)):
            if given := {key: chosen[key] for key in keys if key in chosen}:
                table[section] = (table.get(section) or {}) | given
        return Policy.model_validate(table | {key: chosen[key] for key in {"slots"} & set(chosen)})

    def _forecast(
        self, settings: Settings, objective: str, inputs: Inputs, ranker: Ranker
    ) -> Attempt:
        tune, evaluator, matched = self.tune, self._evaluator, {}
        evaluator = rescored(evaluator, inputs) if tune.constants else evaluator
        ranker = at_point(ranker, {k: v for k, v in settings.items() if k in OPERATING_KEYS})
        shared = self.models and self.models.compare(evaluator, settings, ranker)
        ranker = shared.new.served.ranker if shared else ranker
        if tune.match:
            if why := unmatchable(evaluator.baseline, ranker):
                raise InputError(f"[tune] match cannot be used on {self.policy!r}: {why}.")
            match = at_equal_load if tune.match == "load" else at_equal_revenue
            point = match(shared or evaluator.compare(ranker), ranker)
            if point is None:
                return Attempt(
                    settings, None, problem=f"no setting gives it the baseline's {tune.match}"
                )
            ranker, matched = at_point(ranker, point), point

        if shared:
            lifts, problem = _on_the_sample(shared.against(ranker))
        else:
            _, found = evaluator.evaluate([ranker])
            if found.leak:
                return Attempt(settings, None, problem=f"the score looks leaked: {found.leak}")
            lifts, problem = _on_the_log(found)
        lift, shortfall = lifts.outcomes.get(objective), self._shortfall(lifts)
        if lift is None:
            return Attempt(settings, None, shortfall, matched, lifts, problem)
        value = self.scenario.sign_in_search(objective) * lift
        return Attempt(settings, value, shortfall, matched, lifts)

    def _shortfall(self, lifts: TrialLifts) -> float:
        gaps = [
            1.0 if (lift := lifts.outcomes.get(name)) is None else limits.excess(lift)
            for name, limits in limits_of(self.tune.constraints).items()
        ]
        if self.tune.max_ad_load_lift is not None:
            gaps.append((lifts.ad_load or 0) - self.tune.max_ad_load_lift)
        return sum(max(gap, 0.0) for gap in gaps)

    @cached
    def _evaluator(self) -> Evaluator:
        slots = space_of(self.tune).get("slots", [0])
        most = slots.high if isinstance(slots, Range) else max(slots)
        return Evaluator.of(self.searched, int(most))


def _on_the_log(found: Evaluation) -> tuple[TrialLifts, str | None]:
    """The lifts, and the likeliest reason for any that is missing."""
    lifts = {name: forecast.lift for name, forecast in found.forecasts.items()}
    cause = next(iter(found.concerns.fatal), found.concerns.width)
    return TrialLifts(outcomes=lifts, ad_load=found.load_lift), cause and cause.reason.rstrip(".")


def _on_the_sample(comparison: Comparison) -> tuple[TrialLifts, str | None]:
    """The same, less any lift that the audit leaves without a figure."""
    audit, (old, new) = comparison.models.audit, (side.served.load for side in comparison.sides)
    withheld = audit.allowance.no_forecast
    has_figures = all(one.has_point for one in audit.leeway.values())
    lifts = {
        name: lift
        if has_figures and (withheld is None or name not in (withheld or [name]))
        else None
        for name, lift in comparison.lifts().items()
    }
    cause = next(iter(audit.concerns.fatal), audit.concerns.width)
    load = new / old - 1 if old else None
    return TrialLifts(outcomes=lifts, ad_load=load), cause and cause.reason.rstrip(".")


def narrowed(scenario: Scenario) -> Scenario:
    """The baseline and the policy to tune, with a first value for any constant that has none."""
    tune, policy = starting_policy(scenario)
    first = {n: v.low if isinstance(v, Range) else v[0] for n, v in tune.blends.items()}
    filled = scenario.model_copy(update={"constants": first | scenario.constants})
    return with_variants(filled, [Variant(policy, {})])
