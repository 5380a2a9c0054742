"""One test of the forecast: what was predicted, and what happened."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.errors import InputError
from rankreplay.estimators import Estimate, Totals, estimate, merge, sum_by_bucket
from rankreplay.evaluation.evaluator import Evaluator
from rankreplay.evaluation.inputs import Inputs
from rankreplay.logs.pages import LoggedPages
from rankreplay.logs.parts import Requests, changed
from rankreplay.outcomes.worth import outcome_names
from rankreplay.results.backtest import Actual, Case
from rankreplay.results.parts import Predicted
from rankreplay.scenario.schema import LOGGED, Scenario


def check_observable(scenario: Scenario) -> None:
    """What happened is read from the log's clicks, their prices or a reward."""
    metric, auction = scenario.decision.metric, scenario.auction
    by_click = ["revenue"] * (auction is None or auction.bid_per == "click")
    if metric in outcome_names(scenario) and metric not in ("clicks", *by_click, *scenario.rewards):
        raise InputError(
            f"A backtest cannot observe {metric}. Make [decision] metric clicks, revenue from "
            "clicks, or one of [rewards]."
        )


def logged_outcome(inputs: Inputs) -> partial[np.ndarray]:
    """A function from pages to what each logged placement brought, per impression."""
    metric = inputs.scenario.decision.metric
    return partial(_outcome, metric == "revenue", inputs.rewards.get(metric))


def observe(inputs: Inputs, log: Requests, depth: int) -> Estimate:
    """The deciding outcome per request, down to this position."""
    return per_request(merge(log.map(partial(observed, logged_outcome(inputs), depth))))


def per_request(totals: Totals) -> Estimate:
    """`totals` are from `observed`."""
    return estimate(lambda s: s["outcome"] / s["requests"], totals)


def predict_pages(
    inputs: Inputs, held: Requests, rest: Requests, depth: int
) -> dict[str, Estimate]:
    """Value the held-out pages as they were shown, learning from the rest alone."""
    metric = inputs.scenario.decision.metric
    blind = changed(held, partial(_without_outcomes, depth, list(inputs.rewards.values())))
    blind.clicks, blind.deepest = 0.0, min(held.deepest, depth)
    logged = replace(inputs.rankers[LOGGED], slots=blind.deepest)
    scenario = inputs.scenario.model_copy(update={"baseline": LOGGED, "segments": []})
    scenario = scenario.model_copy(
        update={"policies": {n: p for n, p in scenario.policies.items() if n in inputs.rankers}}
    )
    alone = replace(
        inputs, scenario=scenario, log=blind, history=rest, rankers={LOGGED: logged}, drawn={}
    )
    (found,) = Evaluator.of(alone).evaluate([], in_detail=True)
    return {
        name: found.estimates.get(metric, {}).get(name, Estimate())
        for name in ("forecast", "history", "dm")
    }


def case(
    name: str,
    requests: int,
    actual: Estimate,
    reference: Estimate,
    predicted: Mapping[str, Predicted],
    offline: Mapping[str, float | None] = {},
) -> Case:
    """Lifts are over `reference`."""
    base = reference.value or math.nan
    value, se = (math.nan if one is None else one for one in (actual.value, actual.se))
    lift_se = math.hypot(se, value / base * (reference.se or 0)) / abs(base)
    happened = Actual(value=value, se=se, lift=(value - base) / abs(base), lift_se=lift_se)
    return Case(
        name=name,
        requests=requests,
        actual=happened,
        estimates=dict(predicted),
        offline=dict(offline),
    )


def over(reference: Estimate, found: Estimate) -> Predicted:
    """A predicted value, with the lift that it makes over an observed one."""
    values = np.array([found.value, found.low, found.high], float)
    base = reference.value or math.nan
    lift, low, high = (values - base) / abs(base)
    return Predicted(
        value=found.value, low=found.low, high=found.high, lift=lift, lift_low=low, lift_high=high
    )


def _outcome(priced: bool, reward: str | None, pages: LoggedPages) -> np.ndarray:
    if reward is not None:
        return pages.per_impression(np.asarray(pages.number(reward)))
    return np.where(pages.rate > 0, pages.rate * (pages.placements.price if priced else 1), 0)


def observed(outcome: partial[np.ndarray], depth: int, batch: Batch) -> Totals:
    pages = LoggedPages(batch)
    brought = outcome(pages) * pages.views * (pages.position <= depth)
    requests = np.ones(batch.requests) if pages.request_weight is None else pages.request_weight
    return Totals(
        {
            "outcome": sum_by_bucket(brought, pages.placements.starts, pages.bucket),
            "requests": sum_by_bucket(requests, None, pages.bucket),
        }
    )


def _without_outcomes(depth: int, rewards: list[str], batch: Batch) -> Batch:
    nothing = np.zeros(batch.rows)
    return replace(
        batch,
        stored_click=nothing,
        position=batch.position * (batch.position <= depth),
        numbers=batch.numbers | dict.fromkeys(rewards, nothing),
    )
