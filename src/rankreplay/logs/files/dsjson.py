"""Vowpal Wabbit's DSJSON: one contextual-bandit decision on each line.

Each decision becomes a request, whose candidates are its actions. It has one slot, or one for each
of its `_outcomes`.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.logs.files.file import FAULT, SKIPPED, File
from rankreplay.logs.files.json_lines import JsonLinesFile, as_frame, filled_lines, schema_of
from rankreplay.logs.files.text import TextSource

_OWN_ROLES = ("item", "position", "click", "propensity", "weight")
_HAS_CONTEXT = re.compile(rb'(?m)^\s*\{.*"c"\s*:\s*\{.*$')


@dataclass(kw_only=True, eq=False)
class DsjsonFile(JsonLinesFile):
    def _parse(self, data: bytes, schema: dict[str, pl.DataType], line: int) -> pl.DataFrame:
        features = any(name.startswith(("context_", "action_")) for name in schema)
        return as_frame(
            self.rows(data, line, features), schema | {SKIPPED: pl.String(), FAULT: pl.String()}
        )

    def rows(self, data: bytes, line: int, features: bool = True) -> list[dict[str, Any]]:
        return [
            _row(written, f"{self.name}, line {number}", features)
            for number, written in filled_lines(data, line)
        ]


def is_dsjson(sample: bytes) -> bool:
    """Whether any of these lines is a decision. The first need not be."""
    for line in _HAS_CONTEXT.finditer(sample) if b'"c"' in sample else ():
        with suppress(ValueError, RecursionError):
            keys = json.loads(line[0]).keys()
            return "c" in keys and not keys.isdisjoint({"a", "_outcomes"})
    return False


def open_dsjson(text: TextSource, offset: int) -> File:
    file = DsjsonFile(name=text.path, text=text, offset=offset, schema={}, digest="digest")
    rows = file.rows(file.sample(), 1)
    file.schema = schema_of(rows)
    if not file.schema:
        reason = next((f": {row[FAULT]}" for row in rows if FAULT in row), "")
        raise InputError(f"{text.path} starts with no contextual-bandit decision{reason}.")
    file.roles = {role: role for role in _OWN_ROLES if role in file.schema}
    file.roles["request"] = "event"
    if "slot_probability" in file.schema:
        file.notes.append(
            "Each slot's probability holds only given the slots above it, so it is no propensity. "
            "It is in `slot_probability`, and the pages are replayed."
        )
    file.notes.append(
        "DSJSON: `reward` is minus the cost, a click is a reward above 0, and a decision's weight "
        "is 1 / (1 - pdrop)."
    )
    return file


def _row(line: bytes, place: str, features: bool) -> dict[str, Any]:
    """Vowpal Wabbit passes over a line that is no object, has no actions, or has `_skipLearn`."""
    try:
        record = json.loads(line) if line.lstrip().startswith(b"{") else {}
    except (ValueError, RecursionError):
        return {FAULT: "it is not JSON"}
    if not (record.get("a") or "_outcomes" in record):
        return {SKIPPED: "lines that hold no decision, such as late rewards and checkpoints"}
    if record.get("_skipLearn"):
        return {SKIPPED: "decisions that are marked _skipLearn"}
    try:
        row = _slots(record) if "_outcomes" in record else _decision(record)
        row |= {"event": record.get("EventId") or place, "weight": 1 / _kept(record)}
        row |= {"time": record["Timestamp"]} if "Timestamp" in record else {}
        return row | _features(record, row["action"]) if features else row
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        return {FAULT: f"it has no {error}" if isinstance(error, KeyError) else str(error)}


def _decision(record: dict[str, Any]) -> dict[str, Any]:
    actions, probabilities = record["a"], record["p"]  # Numbered from 1, with the chosen one first.
    if len(actions) != len(probabilities):
        raise ValueError("'a' and 'p' must be lists of the same length")
    chosen = record.get("_label_Action", actions[0])
    if chosen not in actions or record.get("_labelIndex", chosen - 1) != chosen - 1:
        raise ValueError("'_label_Action', '_labelIndex' and 'a' disagree")
    listed = probabilities[actions.index(chosen)]
    propensity = record.get("_label_probability", listed)
    if abs(propensity - listed * _kept(record)) < abs(propensity - listed):
        propensity = listed  # The log converter folds in pdrop, which the weight undoes already.
    reward = 0.0 - record["_label_cost"]

    def if_chosen(value: Any, otherwise: Any = None) -> list[Any]:
        return [value if action == chosen else otherwise for action in actions]

    return {
        "item": _ids(record["c"].get("_multi", []), actions),
        "action": actions,
        "position": if_chosen(1),
        "click": if_chosen(int(reward > 0), 0),
        "reward": if_chosen(reward, 0),
        "propensity": if_chosen(propensity),
        "logged_probability": probabilities,
        "digest": crc32(repr((actions, chosen, propensity, reward)).encode()),
    }


def _slots(record: dict[str, Any]) -> dict[str, Any]:
    """A conditional contextual bandit's decision. Here `_a` counts from 0, and `a` from 1."""
    described, outcomes = record["c"].get("_multi", []), record["_outcomes"]
    if any("_slot_id" in action for action in described):
        raise ValueError("it is a slate, whose one reward does not say which slot earned it")
    if not outcomes:
        raise ValueError("its '_outcomes' are empty")
    ranked = [[action + 1 for action in _listed(one["_a"])] for one in outcomes]
    chosen = [own[0] for own in ranked]
    if len(set(chosen)) < len(chosen):
        raise ValueError("one action fills two of its slots")
    actions = sorted(set(range(1, len(described) + 1)).union(*ranked))
    rewards = [0.0 - one["_label_cost"] for one in outcomes]

    def by_action(of_slots: Iterable[Any], otherwise: Any = None) -> list[Any]:
        shown = dict(zip(chosen, of_slots, strict=True))
        return [shown.get(action, otherwise) for action in actions]

    return {
        "item": _ids(described, actions),
        "action": actions,
        "position": by_action(range(1, len(chosen) + 1)),
        "click": by_action((int(reward > 0) for reward in rewards), 0),
        "reward": by_action(rewards, 0),
        "slot_probability": by_action(_listed(one["_p"])[0] for one in outcomes),
        "digest": crc32(repr((ranked, rewards)).encode()),
    }


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _kept(record: dict[str, Any]) -> float:
    kept = 1 - record.get("pdrop", 0)
    if not 0 < kept <= 1:
        raise ValueError("'pdrop' must be at least 0 and below 1")
    return kept


def _features(record: dict[str, Any], listed: list[int]) -> dict[str, Any]:
    context = {name: value for name, value in record["c"].items() if name != "_slots"}
    described = context.pop("_multi", [])
    actions = [dict(_flat(described[action - 1])) for action in listed] if described else []
    names = {name: None for own in actions for name in own}
    row = {f"context_{name}": value for name, value in _flat(context)}
    return row | {f"action_{name}": [own.get(name) for own in actions] for name in names}


def _ids(described: list[dict[str, Any]], actions: list[int]) -> list[Any]:
    """A number in `a` is only a place in this request's list, so an action's own id comes first."""
    if described and not all(1 <= action <= len(described) for action in actions):
        raise ValueError("it names an action that '_multi' does not have")
    found = [dict(_identifiers(described[action - 1])) for action in actions] if described else [{}]
    for key in found[0]:
        ids = [own.get(key) for own in found]
        if all(isinstance(one, str | int) and one != "" for one in ids) and len(set(ids)) == len(
            ids
        ):
            return ids
    return actions


def _identifiers(action: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The tag, then an id of the action's own, then one in any of its namespaces."""
    yield "_tag", action.get("_tag")
    for space, features in [("", action), *action.items()]:
        if isinstance(features, dict):
            yield from (
                (f"{space}.{name}", value)
                for name, value in features.items()
                if name.lower() in ("id", "_id")
            )


def _flat(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each feature, with its namespaces in its name."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flat(inner, f"{prefix}{name.lstrip('_')}_")
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _flat(inner, prefix if isinstance(inner, dict) else f"{prefix}{index}_")
    else:
        yield prefix[:-1], value
