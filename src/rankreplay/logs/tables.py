"""Small side tables, read as tolerantly as a log, and a look at a log's columns."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from rankreplay.logs.files.file import File
from rankreplay.logs.files.find import open_files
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
    reader = ColumnReader(settings)
    names = {use.name: name for name, use in add_columns(reader, files, ids).items()}
    return read_whole(files, reader).rename(names)


def add_columns(reader: ColumnReader, files: list[File], ids: Sequence[str]) -> dict[str, Use]:
    """Plan to read every column of plain values. Gives their uses, named as in `read_table`."""
    exact = {files[0].find(name): name for name in ids}
    return {
        exact.get(column, column): reader.add(
            Use(column, "id" if column in exact else "any"), files
        )
        for column in files[0].columns
        if _is_plain(files[0], column)
    }


def columns_of(settings: FileSettings, frame: Any = None) -> dict[str, pl.DataType]:
    """The columns of a log's first file. The types in a text file are told from its first rows."""
    file = open_files(settings, frame)[0]
    return {column: file.type_of(column) for column in file.columns}


def _is_plain(file: File, column: str) -> bool:
    dtype = file.inner_type(column)
    return not (dtype.is_nested() or dtype == pl.Object)
