"""Small side tables, read as tolerantly as a log, and a look at a log's columns."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from rankreplay.logs.files.file import File
from rankreplay.logs.files.find import open_files
from rankreplay.logs.rows.formula import Binder, MissingColumn
from rankreplay.logs.rows.reader import ColumnReader, Use
from rankreplay.logs.rows.whole import read_whole
from rankreplay.scenario.log import FileSettings


def read_table(
    source: Any,
    ids: Sequence[str] = (),
    *,
    header: bool = True,
    settings: FileSettings | None = None,
) -> pl.DataFrame:
    """All of a table, from a path or a frame.

    Columns in `ids` stay exact, and get those names whatever the file's case. Without a header,
    the columns are column_1, column_2 and so on.
    """
    settings = settings or FileSettings()
    files = open_files(settings, source, header)
    return table_of(files, ids, plain_columns(files[0], ids), settings)


def table_of(
    files: list[File], ids: Sequence[str], columns: Sequence[str], settings: FileSettings
) -> pl.DataFrame:
    """These columns alone, named as in `read_table`."""
    reader, exact = ColumnReader(settings), {files[0].find(name): name for name in ids}
    uses = [reader.add(Use(name, "id" if name in exact else "any"), files) for name in columns]
    names = {use.name: exact.get(use.column, use.column) for use in uses}
    return read_whole(files, reader).rename(names)


def plain_columns(file: File, ids: Sequence[str]) -> list[str]:
    """Lists count only where an id is a list. Elsewhere they are such things as embeddings."""
    has_lists = any(file.is_list(own) for own in map(file.find, ids) if own)
    return [
        column
        for column in file.columns
        if _is_plain(file, column) and (has_lists or not file.is_list(column))
    ]


def columns_of(settings: FileSettings, frame: Any = None) -> dict[str, pl.DataType]:
    """The columns of a log's first file. The types in a text file are told from its first rows."""
    file = open_files(settings, frame)[0]
    return {column: file.type_of(column) for column in file.columns}


def roles_that_fit(settings: FileSettings, frame: Any, texts: Mapping[str, str]) -> dict[str, str]:
    """Those of another log's `columns` that this one has all the columns for."""
    binder, fitting = Binder(open_files(settings, frame), ColumnReader(settings)), {}
    for role, text in texts.items():
        with suppress(MissingColumn):
            if text:
                binder.check(text, f"columns.{role}")
            fitting[role] = text
    is_aggregated = fitting.get("impressions", binder.column("impressions"))
    if is_aggregated and "impressions" not in texts and not binder.column(texts.get("click", "")):
        fitting.pop("click", None)  # Such as label > 0, which is for single rows and not counts.
    return fitting


def _is_plain(file: File, column: str) -> bool:
    dtype = file.inner_type(column)
    return not (dtype.is_nested() or dtype == pl.Object)
