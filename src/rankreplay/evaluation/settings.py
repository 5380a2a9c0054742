"""Settings that are sound one by one, but clash or have no effect."""

import re
from collections.abc import Iterator
from contextlib import suppress

from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.logs.files.file import plain_name
from rankreplay.outcomes.worth import outcome_names
from rankreplay.scenario.expressions import compile_expression
from rankreplay.scenario.schema import Scenario

_WORD = re.compile(r"\w+")
_OF_A_SCORE = ("slots", "rules", "auction", "negative_rate", "recalibrate")


def check_settings(scenario: Scenario, has_history: bool) -> None:
    outcomes = outcome_names(scenario)
    for name in (scenario.decision.metric, *scenario.decision.guardrails):
        if name == "revenue" and name not in outcomes:
            raise InputError("[decision] names revenue, which needs an [auction] section.")
        if name not in outcomes:
            hint = did_you_mean(name, outcomes)
            raise InputError(f"[decision] names {name!r}, which is not an outcome. {hint}")
    if has_history and scenario.log.evaluate_from is not None:
        raise InputError("[history] and [log] evaluate_from each name a history. Keep one of them.")
    for name, policy in scenario.policies.items():
        if isinstance(boost := scenario.rules_of(name).boost, float) and boost < 0:
            raise InputError(f"Policy {name!r} has a boost of {boost}. Give 0 or more.")
        given = [key for key in _OF_A_SCORE if getattr(policy, key) is not None]
        if given and not policy.ranks:
            raise InputError(
                f"Policy {name!r} states its probabilities, which {given[0]} cannot change. Work "
                "that into them, and leave it out."
            )
    roles = ["click", "position", *["price"] * (scenario.log.columns.get("price") != "")]
    decided = {*roles, *(plain_name(scenario.log.columns.get(role, role)) for role in roles)}
    for feature in scenario.clicks.features:
        if decided & set(map(plain_name, _names_in(feature))):
            raise InputError(
                f"[clicks] features names {feature!r}, which the logged ranking decided. Give "
                "only what was known before it. For an item's own price, set [log] columns = "
                '{ price = "" }.'
            )


def idle_settings(scenario: Scenario) -> Iterator[str]:
    if scenario.history and scenario.history.evaluate_from is not None:
        yield "[history] evaluate_from has no effect: all of a history is learned from."
    for name, policy in scenario.policies.items():
        for key in ("hold", "model_features", "positive_class"):
            if policy.model is None and getattr(policy, key) not in (None, {}):
                yield f"policies.{name}.{key} has no effect without a model."
        if not policy.ranks and (shared := {*_OF_A_SCORE} & scenario.model_fields_set):
            yield f"The scenario's {min(shared)} has no effect on {name}, which has no score."
        if policy.constants:
            yield from _idle_constants(scenario, name)


def _idle_constants(scenario: Scenario, name: str) -> Iterator[str]:
    policy = scenario.policies[name]
    tables = scenario.auction_of(name), scenario.rules_of(name), scenario.budgets_of(name)
    texts = [policy.score, policy.probability, policy.conversion_score]
    texts += [value for table in tables if table for _, value in table]
    read = {word for text in texts if isinstance(text, str) for word in _WORD.findall(text)}
    for constant in sorted(policy.constants.keys() - read):
        hint = did_you_mean(constant, scenario.constants)
        yield f"policies.{name}.constants.{constant} has no effect: nothing reads it. {hint}"


def _names_in(text: str) -> Iterator[str]:
    """It may be a column's name, or an expression."""
    yield text
    with suppress(InputError):
        yield from compile_expression(text, gives="any").columns
