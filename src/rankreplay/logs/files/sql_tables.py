"""Files as a table for a query. It has the columns and cells that they would give with no query."""

import glob
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.logs.cells.numbers import as_type, type_of
from rankreplay.logs.files.columnar import ColumnarFile
from rankreplay.logs.files.file import FAULT, SAMPLE_ROWS, File, plain_name

_FILE = "filename"  # DuckDB gives each row its path under this name.
_NOT_WHOLE = r"\d[eE]|[.,](\d\d|[1-9])"  # As numbers, the ids 1.1 and 1.10 would be one.
_DECIMAL_COMMA = r"^(-?\d+),(\d+(?:[eE][-+]?\d+)?)$"


@dataclass(frozen=True)
class QueryTable:
    paths: list[str]  # Of Parquet on this machine, which is streamed. Other files are held.
    frame: pl.DataFrame  # The rows; or for `paths`, the columns that each file's folders give.

    @classmethod
    def of(cls, files: list[File], ids: Collection[str]) -> "QueryTable":
        """`ids` are the plain names of the columns that hold ids."""
        spelling = {plain_name(name): name for file in files[::-1] for name in _columns(file)}
        if all(_streams(file, spelling) for file in files):
            paths = [file.name for file in files]
            folders = [{_FILE: file.name} | file.folders for file in files]
            frame = pl.DataFrame(folders, infer_schema_length=None).cast(pl.String)
            return cls(paths, _typed(frame, {*frame.columns} - {_FILE}, ".", ids))
        marks = {file.decimal for file in files if file.textual}
        parts = [part for file in files for part in _parts(file, spelling, len(marks) > 1)]
        table = pl.concat(parts or [pl.DataFrame(schema=files[0].schema)], how="diagonal_relaxed")
        texts = {name for name in table.columns if files[0].is_text(name)}
        return cls([], _typed(table, texts, marks.pop() if len(marks) == 1 else ".", ids))

    def register(self, database: Any, name: str) -> None:
        if not self.paths:
            database.register(name, self.frame.to_arrow())
        elif self.frame.width == 1:
            database.read_parquet(self.paths, union_by_name=True).create_view(name)
        else:
            rows = database.read_parquet(self.paths, union_by_name=True, filename=True)
            joined = rows.join(database.from_arrow(self.frame.to_arrow()), _FILE, "left")
            joined.project(f"* exclude ({_FILE})").create_view(name)


def disagreements(files: list[File]) -> Iterator[tuple[str, str]]:
    """Each column that only some of the files have, by its plain name, and the error to give."""
    owned = [{plain_name(name) for name in _columns(file)} for file in files]
    for name in set().union(*owned) - set.intersection(*owned):
        having = [name in own for own in owned]
        has, lacks = (files[having.index(wanted)].name for wanted in (True, False))
        yield (
            name,
            f"The files' columns disagree: {has} has {name!r}, and {lacks} does not. To leave it "
            "empty there, list them apart in `path`, and use `union all by name`.",
        )


def _columns(file: File) -> list[str]:
    return [*file.schema, *file.folders]


def _streams(file: File, spelling: dict[str, str]) -> bool:
    """DuckDB matches names whatever their case, and would take a bracket for a pattern."""
    return (
        isinstance(file, ColumnarFile)
        and file.is_local_parquet
        and glob.escape(file.name) == file.name
        and not (file.folders and _FILE in spelling)
        and all(spelling[plain_name(name)].lower() == name.lower() for name in file.schema)
    )


def _parts(file: File, spelling: dict[str, str], to_points: bool) -> Iterator[pl.DataFrame]:
    columns = _columns(file)
    names = {name: spelling[plain_name(name)] for name in columns}
    for part in file.cut(1 << 20, columns, None):
        frame = part.read(columns, {})
        if FAULT in frame:
            raise InputError(f"`sql` does not read DSJSON, such as {file.name}. Use `filter`.")
        if to_points and file.decimal == ",":
            frame = frame.with_columns(pl.col(pl.String).str.replace(_DECIMAL_COMMA, "${1}.${2}"))
        yield frame.rename(names) if len({*names.values()}) == len(names) else frame


def _typed(
    table: pl.DataFrame, texts: Collection[str], decimal: str, ids: Collection[str]
) -> pl.DataFrame:
    def is_typed(cells: pl.Series) -> bool:
        if cells.dtype != pl.String or cells.name not in texts:
            return False
        return plain_name(cells.name) not in ids or not cells.str.contains(_NOT_WHOLE).any()

    return table.with_columns(_narrowest(cells, decimal) for cells in table if is_typed(cells))


def _narrowest(cells: pl.Series, decimal: str) -> pl.Series | None:
    """Each type that is tried takes a pass, and the first rows nearly always tell the right one."""
    typed = as_type(cells, type_of(cells.head(SAMPLE_ROWS), decimal), decimal)
    return as_type(cells, type_of(cells, decimal), decimal) if typed is None else typed
