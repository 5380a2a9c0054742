"""Which candidates may have been trained on the requests that judge them.

No test on a score can tell memory of the log from skill, so the scenario has to say.
"""

import os
from collections.abc import Collection, Hashable, Iterable

import numpy as np
import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.scenario.expressions import Expression, compile_expression
from rankreplay.scenario.schema import Scenario

_TRIAL_ROWS, _TRIAL_POWERS = 500, (-4, 7)  # Values of every size that a column is likely to hold.


def unvouched_policies(scenario: Scenario, untrained: Collection[str] = ()) -> frozenset[str]:
    """Those that rank by a model or column that the baseline does not use, with no word on it.
    `untrained` names columns that are known to have been made without the log's clicks."""
    return frozenset(_unvouched_inputs(scenario, untrained))


def is_vouched_when_retrained(scenario: Scenario, name: str, features: Collection[str]) -> bool:
    """Whether this policy needs no word from the user once a new model, trained apart from the
    requests that judge it, gives its score. That model may still read an unvouched one."""
    doubted = set[Hashable]().union(*_unvouched_inputs(scenario, ()).values())
    return doubted.isdisjoint(
        {*features, *_columns_in(scenario, name, _beside_score(scenario, name))}
    )


def _unvouched_inputs(scenario: Scenario, untrained: Collection[str]) -> dict[str, set[Hashable]]:
    if scenario.log.evaluate_from is not None:
        return {}
    # Whatever wrote the log had the bids and the positions.
    roles = [scenario.log.columns.get(role, role) for role in ("bid", "position")]
    known: set[Hashable] = {"bid", "position", *roles, *untrained}
    if scenario.baseline in scenario.policies:
        known |= _ranks_by(scenario, scenario.baseline, surely=True)
    return {
        name: unknown
        for name in scenario.candidates
        if not scenario.policies[name].held_out and (unknown := _ranks_by(scenario, name) - known)
    }


def _ranks_by(scenario: Scenario, name: str, surely: bool = False) -> set[Hashable]:
    policy = scenario.policies[name]
    files: set[Hashable] = {
        ("file", os.fspath(one) if isinstance(one, str | os.PathLike) else id(one))
        for one in policy.files.values()
    }
    texts = (policy.score, policy.probability, *_beside_score(scenario, name))
    return files | _columns_in(scenario, name, texts, surely)


def _beside_score(scenario: Scenario, name: str) -> tuple[object, ...]:
    auction, rules = scenario.auction_of(name), scenario.rules_of(name)
    return rules.boost, rules.filter, *((auction.bid, auction.reserve) if auction else ())


def _columns_in(
    scenario: Scenario, name: str, texts: Iterable[object], surely: bool = False
) -> set[str]:
    """`surely` leaves out a column that changes nothing, as in a blend that gives it no weight."""
    found: set[str] = set()
    for text in texts:
        if not isinstance(text, str):
            continue
        try:
            expression = compile_expression(text, scenario.constants_of(name))
        except InputError:  # A column's own name need not be an expression.
            found.add(text)
        else:
            found |= set(expression.columns) - (_idle(expression) if surely else set())
    return found


def _idle(expression: Expression) -> set[str]:
    """The numbers that it reads to no effect, found by trying values."""
    numbers = [name for name, kind in expression.kinds.items() if kind == "number"]
    if len(numbers) < 2 or len(numbers) < len(expression.kinds):
        return set()
    random = np.random.default_rng(0)
    rows = pl.DataFrame(
        {name: 10 ** random.uniform(*_TRIAL_POWERS, _TRIAL_ROWS) for name in numbers}
    )
    values = rows.select(value=expression.expr)
    return {
        name
        for name in numbers
        if rows.with_columns(pl.col(name).reverse()).select(value=expression.expr).equals(values)
    }
