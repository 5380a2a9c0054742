"""Predict each arm of a past A/B test from each other arm."""

from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np
import polars as pl

from rankreplay.base.batch import Batch
from rankreplay.base.errors import InputError
from rankreplay.base.hashing import HashIndex
from rankreplay.base.keyed import KeyedPart, KeyedSums
from rankreplay.evaluation.inputs import Inputs
from rankreplay.logs.parts import Requests, part_of
from rankreplay.results.backtest import Case
from rankreplay.results.parts import Check, Predicted
from rankreplay.scenario.schema import LOGGED
from rankreplay.workflows.backtest.cases import case, observe, over, predict_pages
from rankreplay.workflows.run import run_on

MOST_ARMS = 10
_PREDICTED = set(Predicted.model_fields)


def arms_of(log: Requests) -> dict[str, Requests]:
    names: set[str] = set()
    for found in log.map(_names):
        names |= found
        if len(names) > MOST_ARMS:
            raise InputError(
                f"The arm column has over {MOST_ARMS} values. Filter the log to fewer arms."
            )
    if len(names) < 2:
        raise InputError(
            "The arm column has one value. To hold out result lists instead, set "
            'columns = { arm = "" }.'
        )
    return {name: part_of(log, partial(_is_in, name)) for name in sorted(names)}


def predict_arms(
    inputs: Inputs, arms: dict[str, Requests]
) -> tuple[list[Case], list[Check], list[str]]:
    """An arm that shares its name with a policy is replayed on the other arm's requests."""
    depth, cases = inputs.log.deepest, []
    failed: dict[tuple[str, str], Check] = {}
    actual = {name: observe(inputs, part, depth) for name, part in arms.items()}
    for known, held in permutations(arms, 2):
        offline = {}
        if held in inputs.scenario.policies:
            run = run_on(_facing(inputs, arms[known], known, held))
            entry = run.policies[held]
            failed |= {(known, one.name): one for one in run.checks if one.passed is False}
            found = entry.outcomes[inputs.scenario.decision.metric].by_estimator()
            predicted = {
                name: Predicted.model_validate(one.model_dump(include=_PREDICTED))
                for name, one in found.items()
            }
            if entry.offline:
                offline = {name: entry.offline.interval(name).change for name in ("auc", "rig")}
        else:
            found = predict_pages(inputs, arms[held], arms[known], depth)
            predicted = {name: over(actual[known], one) for name, one in found.items()}
        name = f"{held} from {known}"
        cases.append(
            case(name, arms[held].requests, actual[held], actual[known], predicted, offline)
        )
    notes = [
        f"No policy is named {name!r}, so that arm's logged pages are valued, with no replay."
        for name in arms
        if name not in inputs.scenario.policies
    ]
    if "user" in inputs.log.roles and (share := _in_several_arms(arms)):
        notes.append(
            f"{share:.1%} of users are in more than one arm. The test was not split by user, so "
            "one arm's pages may bear on another's clicks, and the arms are not independent."
        )
    checks = [
        check.model_copy(update={"detail": f"In arm {arm!r}: {check.detail}"})
        for (arm, _), check in failed.items()
    ]
    return cases, checks, notes


def _in_several_arms(arms: dict[str, Requests]) -> float:
    users = KeyedSums()
    for arm in arms.values():
        own = HashIndex()
        for units in arm.map(_units):
            own.add(units)
        users.add(KeyedPart(own.hashes, {"arms": np.ones(len(own))}, {}))
    return float((users["arms"] > 1).mean())


def _units(batch: Batch) -> np.ndarray:
    return batch.unit


def _facing(inputs: Inputs, log: Requests, known: str, held: str) -> Inputs:
    """The scenario cut down to one arm's requests and the two arms' policies."""
    policies = {
        name: one for name, one in inputs.scenario.policies.items() if name in (known, held)
    }
    baseline = known if known in policies else LOGGED
    scenario = inputs.scenario.model_copy(
        update={"baseline": baseline, "policies": policies, "segments": []}
    )
    rankers = {name: one for name, one in inputs.rankers.items() if name in (LOGGED, *policies)}
    drawn = {name: one for name, one in inputs.drawn.items() if name in policies}
    return replace(inputs, scenario=scenario, log=log, rankers=rankers, drawn=drawn)


def _arm_of_requests(batch: Batch) -> pl.Series:
    arm = batch.labels["arm"].cast(pl.String)
    first = arm.gather(batch.starts[:-1])
    if arm.has_nulls() or not arm.equals(first.gather(batch.per_row(np.arange(batch.requests)))):
        raise InputError("Every row of a request needs the same arm. Some have none, or differ.")
    return first


def _names(batch: Batch) -> set[str]:
    return set(_arm_of_requests(batch).unique().head(MOST_ARMS + 1))


def _is_in(name: str, batch: Batch) -> np.ndarray:
    return (batch.labels["arm"].gather(batch.starts[:-1]).cast(pl.String) == name).to_numpy()
