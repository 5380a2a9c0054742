"""The winner as a scenario of its own, and as files."""

import glob
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from rankreplay.base.errors import InputError
from rankreplay.base.outputs import check_destination, first_free, write_text
from rankreplay.scenario.policy import POLICY_FILES, Policy
from rankreplay.scenario.schema import Scenario

_MEANT_IF_EMPTY = ("auction", "simulation", "max_per")
_HEADER = """\
# The winner of `rankreplay tune`, against the baseline.
# `holdout` keeps a run to the users that the search never saw. On a fresh log, remove it.

"""


def with_winners(scenario: Scenario, winners: Mapping[str, Policy], holdout: float) -> Scenario:
    """The baseline and the winners, on the part of the log that the search did not see."""
    policies = {name: p for name, p in scenario.policies.items() if name == scenario.baseline}
    tune = scenario.tune
    assert tune is not None
    decision = scenario.decision
    if tune.is_offline and tune.constraints and not decision.model_fields_set:
        decision = type(decision)(guardrails=tune.constraints)
    elif not (tune.is_offline or decision.model_fields_set):
        decision = type(decision)(metric=tune.objective, guardrails=tune.constraints)
        if scenario.sign_in_search(tune.objective) < 0:
            decision = decision.model_copy(update={"goal": "lower"})
    changes = {"policies": policies | dict(winners), "decision": decision, "holdout": holdout}
    return scenario.model_copy(update=changes | {"tune": None, "sweep": None})


def destinations(scenario: Scenario, out: Path, inputs: Iterable[str | Path]) -> list[Path]:
    """The scenario's file, and the model's if there is one. Refuses them before the search."""
    assert scenario.tune is not None
    paths = [out, _free_model_path(out)] if scenario.tune.features else [out]
    inputs = list(inputs)
    for path in paths:
        check_destination(path, inputs)
    return paths


def _free_model_path(out: Path) -> Path:
    """An earlier model is never replaced: a scenario of any name, anywhere, may refer to it."""
    return first_free(f"{out.parent / out.stem}.model", ".txt")


def write_winner(scenario: Scenario, name: str, paths: list[Path]) -> list[Path]:
    """Gives the files written. Paths in the scenario are made to start at its own folder."""
    out, policies = paths[0], dict(scenario.policies)
    if paths[1:]:
        paths = [out, _free_model_path(out)]  # Another search may have ended meanwhile.
        write_text(paths[1], policies[name].model.model_to_string())
        policies[name] = policies[name].model_copy(update={"model": str(paths[1])})
    table = scenario.model_copy(update={"policies": policies}).model_dump(
        exclude_unset=True, exclude_none=True
    )
    try:
        text = tomli_w.dumps(_relative(table, out.parent))
    except TypeError as error:
        raise InputError(
            f"Cannot write {out}: the scenario holds a Python object. Save that model to a file."
        ) from error
    write_text(out, _HEADER + text)
    return paths


def _relative(
    table: Mapping[str, Any], folder: Path, trail: tuple[str, ...] = ()
) -> dict[str, Any]:
    def moved(path: Any) -> Any:
        if isinstance(path, list):
            return [moved(one) for one in path]
        if not isinstance(path, str | Path) or "://" in str(path):
            return path
        if glob.escape(str(path)) != str(path):  # A pattern's folders may be escaped.
            return os.path.abspath(path)  # noqa: PTH100
        return Path(os.path.relpath(Path(path).resolve(), folder.resolve())).as_posix()

    def is_path(key: str) -> bool:
        match (*trail, key):
            case ("policies", _, own):
                return own in POLICY_FILES
            case ("log" | "history", *events, "path"):
                return events in ([], ["clicks"], ["conversions"])
        return (*trail, key) == ("off_policy", "items")

    table = {key: value for key, value in table.items() if value != {} or key in _MEANT_IF_EMPTY}
    return {
        key: _relative(value, folder, (*trail, key))
        if isinstance(value, Mapping)
        else moved(value)
        if is_path(key)
        else value
        for key, value in table.items()
    }
