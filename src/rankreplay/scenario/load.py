"""From a TOML file or a dictionary to a checked scenario."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rankreplay.base.errors import InputError
from rankreplay.scenario.overrides import Override, with_value_of
from rankreplay.scenario.problems import problems_of
from rankreplay.scenario.schema import Scenario

ScenarioSource = Scenario | Mapping[str, Any] | str | os.PathLike[str]


def load_scenario(source: ScenarioSource) -> Scenario:
    """Paths in a file start at its folder; other paths start at the working folder."""
    if isinstance(source, Scenario):
        return source
    if isinstance(source, Mapping):
        return _checked(source, "The scenario")
    return read_scenario(Path(source))


def read_scenario(path: Path, overrides: Sequence[str] = ()) -> Scenario:
    """Each override is `key=value`. A path in one starts at the working folder."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the scenario {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a scenario, which is TOML in UTF-8: {error}. "
            "`rankreplay init LOG` writes one for a log."
        ) from error
    changes = [Override.parsed(text) for text in overrides]
    for change in changes:
        change.write_into(table)
    written = _checked(table, f"{path} with --set" if changes else str(path))
    scenario = written.anchored(path.parent)
    for change in changes:
        _check_is_used(change, table)
        scenario = with_value_of(written.anchored(Path()), scenario, change.steps)
    return scenario


def with_log_path(scenario: Scenario, path: str | os.PathLike[str]) -> Scenario:
    """The scenario on another copy of its data. A missing policy table may lie beside that."""
    log = scenario.log.model_copy(update={"path": os.fspath(path)})
    policies = dict(scenario.policies)
    for name, policy in policies.items():
        if policy.table is not None and not Path(policy.table).exists():
            beside = Path(path).parent / Path(policy.table).name
            if beside.exists():
                policies[name] = policy.model_copy(update={"table": str(beside)})
    return scenario.model_copy(update={"log": log, "policies": policies})


def _check_is_used(change: Override, table: Mapping[str, Any]) -> None:
    """Any name is a valid constant, so a misspelt one would change nothing, and say nothing."""
    *tables, name = change.steps
    if tables[-1:] == ["constants"] and name not in _words_in(table):
        raise InputError(
            f"--set {'.'.join(change.steps)}: no expression uses {name!r}. Check its spelling."
        )


def _words_in(value: object) -> set[str]:
    if isinstance(value, Mapping):
        return set().union(*map(_words_in, value.values()))
    return set(re.findall(r"\w+", str(value)))


def _checked(table: Mapping[str, Any], name: str) -> Scenario:
    try:
        return Scenario.model_validate(table)
    except ValidationError as error:
        raise InputError(f"{name}: " + "\n  ".join(problems_of(table, error))) from None
