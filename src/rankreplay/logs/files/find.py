"""From the paths in a scenario, or from a frame, to open tables."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rankreplay.base.errors import InputError
from rankreplay.logs.files import open_bandit, sql
from rankreplay.logs.files.columnar import open_columnar, open_frame
from rankreplay.logs.files.delimited import open_delimited
from rankreplay.logs.files.delta import open_delta
from rankreplay.logs.files.dsjson import is_dsjson, open_dsjson
from rankreplay.logs.files.file import File, FileVersion, notes_on, plain_name, reading
from rankreplay.logs.files.ga4 import open_ga4
from rankreplay.logs.files.json_lines import open_json_array, open_json_lines, share_keys
from rankreplay.logs.files.listing import Found, list_tables, shared_depth
from rankreplay.logs.files.streams import open_arrow_file
from rankreplay.logs.files.text import SAMPLE_BYTES, open_text
from rankreplay.scenario.log import ID_ROLES, FileSettings, without_secrets

_MAGIC = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow"}
# The second line counts too, so that a stray first one is reported as what it is.
_OBJECT = re.compile(rb'\s*\{\s*"|[^\n]*\n\s*\{\s*"[^\t\n]*\}\r?\n')
_NEVER_EMPTY = (".parquet", ".pq", ".arrow", ".ipc", ".feather")
_OTHER_KINDS = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"BZh9": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
}


@dataclass(eq=False)
class OpenedOnce:
    """Stands in for a frame, so that all who ask about a log share one opening of its files."""

    frame: Any
    files: list[File] = field(default_factory=list)


def open_files(settings: FileSettings, frame: Any = None, header: bool = True) -> list[File]:
    """The tables of a log. A frame, or a path in its place, stands in for the settings' path."""
    if isinstance(frame, OpenedOnce):
        frame.files = frame.files or open_files(settings, frame.frame, header)
        return frame.files
    if settings.format == "ga4":
        return [open_ga4(open_files(settings.model_copy(update={"format": None}), frame))]
    source = settings.path if frame is None else frame
    paths = [source] if isinstance(source, str | os.PathLike) else source
    if isinstance(paths, Mapping) and open_bandit.is_feedback(paths):
        return [open_bandit.open_feedback(paths)]
    if not isinstance(paths, list | None):
        file = open_frame(paths)
        return [sql.query_tables({"log": [file]}, settings.sql, ()) if settings.sql else file]
    if not paths or not all(isinstance(path, str | os.PathLike) and path for path in paths):
        raise InputError('There is no log. Give its path, as in [log] path = "log.parquet".')
    names = [os.fsdecode(path) for path in paths]
    if settings.sql:
        return [_query(names, settings, settings.sql)]
    return _at(names, settings, header, shared_depth(names))


def _query(paths: list[str], settings: FileSettings, query: str) -> File:
    if len(paths) == 1 and Path(paths[0]).is_file() and sql.database_kind(paths[0]):
        with reading(paths[0]):
            version = FileVersion.of(Path(paths[0]).absolute())
        file = sql.query_database(paths[0], query)
        file.version = version
        return file
    tables: dict[str, list[File]] = {}
    words, unnamed, shared = sql.words_of(query), [], shared_depth(paths)
    for path in paths:
        name, own = Path(without_secrets(path)).name.lower(), _at([path], settings, True, shared)
        for table in (names := {name, name.partition(".")[0]}):
            tables.setdefault(table, []).extend(own)
        unnamed += [without_secrets(path)] * words.isdisjoint(names)
    if "log" in tables and "log" in words and unnamed:
        raise InputError(
            f"In `sql`, log could mean {tables['log'][0].name} alone, or {unnamed[0]} too. Rename "
            "the first, name each table in the query, or take the second out of `path`."
        )
    files = list({file.name: file for own in tables.values() for file in own}.values())
    file = sql.query_tables({"log": files} | tables, query, _id_names(settings))
    file.sources = files
    file.notes += notes_on(files)
    return file


def _id_names(settings: FileSettings) -> set[str]:
    named = getattr(settings, "columns", {})
    return {plain_name(name) for role in ID_ROLES for name in (role, named.get(role, role))}


def _at(paths: list[str], settings: FileSettings, header: bool, shared: int) -> list[File]:
    listing = list_tables(paths)
    opened: list[File] = []
    for found in listing.tables:
        opened.append(_open(found, settings, header, opened[-1] if opened else None))
    share_keys(opened)
    for file, found in zip(opened, listing.tables, strict=True):
        file.folders = {key: value for key, value in found.partitions(shared) if not file.find(key)}
    files = open_bandit.recognised([file for file in opened if file.schema])
    if not files:
        raise InputError(f"{opened[0].name} is empty.")
    if empty := [file.name for file in opened if not file.schema]:
        files[0].notes.append(f"Empty: {_some(empty)}.")
    if hidden := listing.passed_over:
        files[0].notes.append(f"Not read, for a name that starts with . or _: {_some(hidden)}.")
    return files


def _some(paths: list[str]) -> str:
    return without_secrets(paths[0]) + f" and {len(paths) - 1:,} more" * (len(paths) > 1)


def _open(found: Found, settings: FileSettings, header: bool, previous: File | None) -> File:
    if found.is_delta:
        return open_delta(found.path)
    if "://" in found.path:
        return open_columnar(found.path, "parquet")
    with reading(found.path):
        version = FileVersion.of(Path(found.path).absolute())
    file = _by_content(found.path, settings, header, previous)
    file.version = version
    return file


def _by_content(name: str, settings: FileSettings, header: bool, previous: File | None) -> File:
    with reading(name), Path(name).open("rb") as stream:
        magic = stream.read(8)
    if database := sql.database_kind(name):
        raise InputError(
            f"{name} is a {database} database. Give it as the only path, and say which rows to "
            'read, as in sql = "select * from impressions".'
        )
    for start, other in _OTHER_KINDS.items():
        if magic.startswith(start):
            raise InputError(f"{name} is {other}. Give it as Parquet or CSV, plain, gzip or zstd.")
    kind: str = settings.format or next(
        (k for start, k in _MAGIC.items() if magic.startswith(start)), ""
    )
    if kind == "arrow" and not magic.startswith(b"ARROW1"):
        return open_arrow_file(name, "arrow stream")
    if kind in ("parquet", "arrow"):
        return open_columnar(name, "parquet" if kind == "parquet" else "arrow")
    text = open_text(name, magic, settings.encoding)
    start = text.read(0, SAMPLE_BYTES)
    offset = 3 if start.startswith("\ufeff".encode()) else 0
    if not start[offset:].strip():  # Spark writes such a part for each task that had no rows.
        if name.lower().endswith(_NEVER_EMPTY):
            raise InputError(f"{name} is empty, so it was truncated. Export it again.")
        return File(name=name, schema={})
    if kind == "dsjson" or (not kind and is_dsjson(start[offset:])):
        return open_dsjson(text, offset)
    if kind != "csv" and re.match(rb"\s*\[\s*\{", start[offset:]):
        return open_json_array(text, offset)
    if kind == "csv" or not (kind or _OBJECT.match(start[offset:])):
        return open_delimited(text, settings, header, previous)
    return open_json_lines(text, offset)
