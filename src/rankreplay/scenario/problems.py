"""What is wrong with a scenario, in terms of the tables and keys that its author wrote."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

from rankreplay.base.errors import did_you_mean
from rankreplay.scenario.schema import Scenario

Key = tuple[str, ...]  # The parts of a dotted key.
_Problem = Mapping[str, Any]  # As pydantic reports it.


def problems_of(table: Mapping[str, Any], error: ValidationError) -> list[str]:
    """A line for each key at fault."""
    by_key: dict[Key, list[_Problem]] = {}
    for problem in error.errors():
        by_key.setdefault(_key_of(table, problem), []).append(problem)
    lines = []
    for key, problems in by_key.items():
        # A key that takes several forms fails as each. The form that was meant says the most.
        meant = [one for one in problems if not one["type"].endswith("_type")]
        if not meant and any(other[: len(key)] == key != other for other in by_key):
            continue
        lines.append(f"{'.'.join(key)}{': ' * bool(key)}{_in_words(key, meant or problems)}")
    return lines


def _key_of(table: Any, problem: _Problem) -> Key:
    steps = []
    # Pydantic adds the names of a union's members, which nobody wrote.
    for step in problem["loc"]:
        if isinstance(table, Mapping) and step in table:
            steps.append(step)
            table = table[step]
    return tuple(map(str, [*steps, problem["loc"][-1]] if problem["type"] == "missing" else steps))


def _in_words(key: Key, problems: Sequence[_Problem]) -> str:
    kind, given = problems[-1]["type"], problems[-1]["input"]
    if kind == "missing":
        return "this is required"
    if kind == "extra_forbidden":
        return f"unknown key. {_hint(key)}"
    messages = (
        re.sub(r"a valid dictionary.*", "a table", one["msg"].removeprefix("Value error, "))
        for one in problems
    )
    said = "; or ".join(dict.fromkeys(one[0].lower() + one[1:] for one in messages))
    return f"{said}, but it is {given!r:.60}" if isinstance(given, str | int | float) else said


def _hint(key: Key) -> str:
    """A key of an inner table is more likely misplaced than misspelt."""
    *outer, name = key
    table: type[BaseModel] = Scenario
    for step in outer:
        if step in table.model_fields:
            table = next(_tables_in(table.model_fields[step].annotation), table)
    homes = [
        f"[{'.'.join([*outer, inner, *['NAME'] * (get_origin(field.annotation) is dict)])}]"
        for inner, field in table.model_fields.items()
        if any(name in one.model_fields for one in _tables_in(field.annotation))
    ]
    if homes:
        return f"It belongs under {' or '.join(homes)}."
    return did_you_mean(name, table.model_fields)


def _tables_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _tables_in(inner)
