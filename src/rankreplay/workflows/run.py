"""The main job: replay a log under each policy, and say whether each would win its A/B test."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.base.progress import progress
from rankreplay.estimators import Estimate
from rankreplay.evaluation.ab_size import requests_per_arm
from rankreplay.evaluation.advice import LogSize, advise, in_words
from rankreplay.evaluation.conclusions import Evaluation
from rankreplay.evaluation.conversion_metrics import conversion_metrics
from rankreplay.evaluation.evaluator import Evaluator
from rankreplay.evaluation.inputs import Inputs
from rankreplay.evaluation.offline import InBackground, Offline
from rankreplay.evaluation.traffic import UNDER_A_DAY, ab_days, per_day, traffic_of
from rankreplay.evaluation.verdict import gain_of, judge, offline_disagreement
from rankreplay.outcomes.worth import lower_is_better, outcome_names
from rankreplay.report.result import RunResult
from rankreplay.results.offline import OfflineMetrics
from rankreplay.results.parts import Estimates
from rankreplay.results.run import DailyTraffic, DecisionRule, PolicyResult
from rankreplay.scenario.load import ScenarioSource, load_scenario
from rankreplay.workflows.job import provenance, started
from rankreplay.workflows.placements import placements


def run(
    scenario: ScenarioSource,
    log: Any = None,
    *,
    history: Any = None,
    cluster: str | None = None,
    allow_pickle: bool = False,
) -> RunResult:
    """Run a scenario, given as a TOML file's path, a dictionary or a `Scenario`.

    `log` and `history` are frames or paths that stand in for the scenario's own. `cluster` is a
    Dask scheduler's address, or "local".
    """
    scenario = load_scenario(scenario)
    if not scenario.policies:
        raise InputError(
            'The scenario has no policy. Add one: [policies.new] with score = "p_new".'
        )
    with started(scenario, log, history, cluster, allow_pickle) as job, job.open() as inputs:
        result = run_on(inputs)

    def placed() -> pl.DataFrame:
        with (
            started(scenario, log, history, cluster, allow_pickle) as job,
            job.open(labels=["request", "item"]) as inputs,
        ):
            if provenance(inputs) != result.provenance:
                raise InputError("The log has changed since this run. Run the scenario again.")
            return placements(inputs)

    return result.with_placements(placed)


def run_on(inputs: Inputs) -> RunResult:
    scenario = inputs.scenario
    scores = {name: one.score for name, one in (inputs.rankers | inputs.drawn).items() if one.score}
    with InBackground(Offline(scores), inputs.log.map) as metrics:
        evaluator = Evaluator.of(inputs)
        finished = metrics.finished(evaluator.curve, scenario.baseline)
        evaluations = evaluator.evaluate_scenario()
        progress("Computing offline metrics")
        offline = finished.result()
    on_conversions = conversion_metrics(inputs)
    traffic, baseline = traffic_of(inputs), evaluations[scenario.baseline]
    evaluator.notes += [UNDER_A_DAY] * (traffic is None and "time" in inputs.log.roles)
    size = LogSize.of(
        inputs, baseline, traffic, next(iter(offline.values()), None), evaluator.curve
    )
    return RunResult(
        traffic=traffic,
        requests=inputs.log.requests,
        baseline=scenario.baseline,
        columns=inputs.opened[0].columns,
        notes=list(dict.fromkeys([*evaluator.notes, *_notes(inputs, evaluations, offline)])),
        curve=evaluator.curve_used(),
        click_model=evaluator.click_model_used(),
        checks=evaluator.checks,
        decision=DecisionRule(**scenario.decision.model_dump(exclude_none=True)),
        ratios={name: list(parts) for name, parts in scenario.ratio_parts().items()},
        lower_is_better=lower_is_better(scenario),
        policies={
            name: _policy(
                inputs,
                name,
                one,
                offline.get(name),
                on_conversions.get(name),
                baseline,
                traffic,
                size,
            )
            for name, one in evaluations.items()
        },
        provenance=provenance(inputs),
    )


def _policy(
    inputs: Inputs,
    name: str,
    found: Evaluation,
    offline: OfflineMetrics | None,
    on_conversions: OfflineMetrics | None,
    baseline: Evaluation,
    traffic: DailyTraffic | None,
    size: LogSize,
) -> PolicyResult:
    scenario, nothing = inputs.scenario, dict.fromkeys(Estimates.model_fields, Estimate())
    known: dict[str, Any] = {
        "outcomes": {
            outcome: Estimates(**nothing | found.estimates.get(outcome, {}))
            for outcome in outcome_names(scenario)
        },
        "offline": offline,
        "unsupported_share": found.unsupported_share,
        "page": found.page,
    }
    known |= {"off_policy": found.off_policy} if found.off_policy else {}
    known |= {"conversion_offline": on_conversions} if on_conversions else {}
    if traffic:
        known["per_day"] = {
            outcome: per_day(found.forecast(outcome), baseline.forecast(outcome), traffic)
            for outcome in outcome_names(scenario)
            if outcome not in scenario.ratio_parts()
        }
    if name == scenario.baseline:
        return PolicyResult(verdict=None, reason="This is the baseline.", **known)

    metric, why = scenario.decision.metric, found.why
    main = found.forecast(metric)
    verdict = judge(
        name,
        found.forecasts,
        scenario.decision,
        found.concerns,
        len(scenario.candidates),
        why.matched_load,
    )
    if advice := advise(found, verdict, scenario.decision, len(scenario.candidates), size):
        verdict = replace(verdict, to_settle=in_words(advice, found.concerns))
    is_worth_a_test = verdict.judged and verdict.verdict != "harmful"
    per_arm = (
        requests_per_arm(gain_of(main, scenario.decision).lift, found.noise.get(metric))
        if is_worth_a_test
        else None
    )
    has_order = "request" in inputs.log.roles or main.lift  # Lone rows have no order to change.
    known |= {
        key: own
        for key in ("curve_range", "advertisers", "queries", "bidders", "at_equal_spend")
        if (own := getattr(found, key))
    }
    return PolicyResult(
        **vars(verdict),
        advice=advice,
        **known,
        **why._asdict(),
        interval_sources={outcome: dict(own) for outcome, own in found.sources.items()},
        ab_requests_per_arm=per_arm,
        ab_days=ab_days(per_arm, traffic),
        disagreement=offline_disagreement(offline if has_order else None, main, scenario.decision),
        leak=found.leak,
        segments=found.segments,
    )


def _notes(
    inputs: Inputs, evaluations: Mapping[str, Evaluation], offline: Mapping[str, OfflineMetrics]
) -> Iterator[str]:
    """Why a figure is null."""
    if inputs.scenario.replays:
        yield "history has no interval, since nothing measures that rule's own error."
        if "propensity" not in inputs.log.roles and inputs.scenario.propensities is None:
            yield "sniw is null: the log has no propensities."
    priced = [one.forecast("revenue") for one in evaluations.values()]
    if priced[0].value is None and any(one.value is not None for one in priced):
        yield (
            "Revenue lifts need the baseline's price on every shown row. Log the price, or name a "
            "policy with an auction as the baseline."
        )
    for name, one in evaluations.items():
        iw = one.estimates.get("clicks", {}).get("iw", Estimate())
        if iw.low is not None and iw.high is None:
            yield "iw counts what the log never showed as nothing, and so is a lower bound."
        if one.leak:
            yield f"{name}: the score looks leaked ({one.leak}), so its lifts are withheld."
    for metrics in offline.values():
        yield from metrics.notes
