"""Exports of events whose schemas are published, and the settings that read them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.logs.files import ga4
from rankreplay.logs.files.file import File
from rankreplay.logs.files.find import open_files
from rankreplay.scenario.log import FileSettings

_HITS = ("query_response_hit_ids", "query_response_object_ids")  # The second is the older name.
_ACTION, _OBJECT = "action_name", "event_attributes.object.object_id"
_QUERY_ROLES = {"request": "query_id", "query": "user_query", "user": "client_id"}
_WRAPPERS = ("", "_source.")  # A dump of an index has each document under `_source`.


@dataclass(frozen=True)
class Export:
    table: dict[str, Any]  # Keys of [log].
    note: str
    rewards: dict[str, str] = field(default_factory=dict)


def recognise(settings: FileSettings, files: list[File]) -> Export | None:
    """`files` are those that the settings name."""
    if settings.sql or settings.format not in (None, "ga4"):
        return None
    if settings.format == "ga4" or all(name in files[0].schema for name in ga4.NEEDED):
        return Export(
            {"format": "ga4", "columns": {role: role for role in ga4.ROLES}},
            "A GA4 export: each view_item_list is a request, and select_item a click. Its query is "
            "the search term, or else the list. Keep to one list with a filter on `list`.",
            {"purchases": "purchase", "sales": "sales"},
        )
    if any(_hits(file) or _has_events(file) for file in files):
        return _user_behavior_insights(settings, files)
    return None


def _user_behavior_insights(settings: FileSettings, files: list[File]) -> Export:
    # Files that are opened together share their keys, so each is opened alone.
    alone = [open_files(settings, file.name)[0] for file in files] if files[1:] else files
    queries = [*filter(_hits, alone)] or [*filter(_hits, _beside(files[0], "quer"))]
    events = [*filter(_has_events, alone)] or [*filter(_has_events, _beside(files[0], "event"))]
    if not (queries and events):
        lacks = f"events, with {_OBJECT}" if queries else f"queries, with {_HITS[0]}"
        raise InputError(
            f"{files[0].name} is from User Behavior Insights, and no file beside it has the "
            f"{lacks}. Export ubi_queries and ubi_events to one folder, and name the folder."
        )
    first, actions = queries[0], _actions(events)
    clicks = [name for name in actions if re.search(r"(?i)(\b|_)click", name)]
    if not clicks:
        raise InputError(
            f"{events[0].name} has no click on an object. Its actions are: "
            f"{', '.join(map(repr, actions)) or 'none'}. Write [log.clicks] to say which is one."
        )
    others = [name for name in clicks if name != "click"] if "click" in clicks else []
    clicks = [name for name in clicks if name not in others]
    names = _QUERY_ROLES | {"time": "timestamp"}
    roles = {role: own for role, name in names.items() if (own := _column(first, name))}
    table: dict[str, Any] = {"path": _paths(queries), "columns": roles | {"item": _hits(first)}}
    if "request" not in roles:
        raise InputError(f"{first.name} has no query_id, which ties each event to its query.")
    if action := _column(first, _ACTION):  # One file may hold both kinds, and bulk headers too.
        table["filter"] = f"{roles['request']} is not None and {action} is None"
    elif "index._index" in first.columns:
        table["filter"] = f"{roles['request']} is not None"
    table["clicks"] = _events(events, "click", clicks)
    if has_purchases := "purchase" in actions:
        table["conversions"] = _events(events, "conversion", ["purchase"])
    note = (
        "User Behavior Insights: each query's hits are taken as shown, in their order, and "
        f"{' or '.join(map(repr, clicks))} as a click."
    )
    note += f" To count {', '.join(map(repr, others))} too, edit [log.clicks]." * bool(others)
    return Export(table, note, {"purchases": "conversion"} if has_purchases else {})


def _column(file: File, name: str) -> str | None:
    return next((own for wrapper in _WRAPPERS if (own := wrapper + name) in file.columns), None)


def _hits(file: File) -> str | None:
    return next(filter(None, (_column(file, name) for name in _HITS)), None)


def _has_events(file: File) -> bool:
    return all(_column(file, name) for name in (_ACTION, _OBJECT, "query_id"))


def _beside(file: File, word: str) -> Iterator[File]:
    """The tables in its folder that have this word in their names."""
    for path in sorted(Path(file.name).parent.glob("*")):
        if word in path.name.lower() and path.is_file():
            with suppress(InputError):
                yield from open_files(FileSettings(), path)


def _actions(events: list[File]) -> list[str]:
    """The names of those that were done to an object."""
    found: set[str] = set()
    for file in events:
        names = [str(_column(file, name)) for name in (_ACTION, _OBJECT)]
        for part in file.cut(1 << 20, file.stored(names), None):
            found.update(part.read(names, {}).drop_nulls(names)[names[0]].cast(pl.String).unique())
    return sorted(found)


def _events(files: list[File], kind: str, actions: list[str]) -> dict[str, Any]:
    request, item, action = (_column(files[0], name) for name in ("query_id", _OBJECT, _ACTION))
    columns = {"request": request, "item": item, kind: f"{action} in {actions!r}"}
    return {"path": _paths(files), "columns": columns}


def _paths(files: list[File]) -> str | list[str]:
    return [file.name for file in files] if files[1:] else files[0].name
