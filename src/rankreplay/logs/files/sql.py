"""The rows of a query. It can read its own tables and nothing else, and cannot write."""

import glob
import re
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from types import NoneType
from typing import Any

import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.logs.cells.ids import text_or_hex
from rankreplay.logs.cells.numbers import as_type, type_of
from rankreplay.logs.files.columnar import ColumnarFile
from rankreplay.logs.files.file import FAULT, SAMPLE_ROWS, File, reading
from rankreplay.logs.files.streams import open_stream

_BATCH_ROWS = 1 << 16
_SQLITE_ROWS = 1 << 11  # So few that their Python objects stay in the processor's cache.
_VIEW = '"rows of the query"'
_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_ONLY_READS = "`sql` must be one query that only reads, such as select * from impressions."


def database_kind(path: str) -> str | None:
    with reading(path), Path(path).open("rb") as stream:
        start = stream.read(16)
    return (
        "SQLite" if start == b"SQLite format 3\0" else "DuckDB" if start[8:12] == b"DUCK" else None
    )


def query_database(path: str, sql: str) -> File:
    if database_kind(path) == "DuckDB":
        return _open_duckdb(path, partial(_duckdb, path, {}), sql)
    import pyarrow

    with _sqlite(path, sql) as cursor:
        schema = pyarrow.schema([(name, pyarrow.string()) for name, *_ in cursor.description])
    _check_names(schema.names)
    file = open_stream(path, schema, partial(_sqlite_batches, path, sql, schema.names))
    file.textual = True  # Any cell may have any type, so they are read as a text file's are.
    return file


def query_tables(name: str, tables: Mapping[str, list[File]], sql: str) -> File:
    """Parquet on this machine is streamed. Other tables are read whole, as a log's are spelled."""
    words = {*re.findall(r"\w+", sql.lower()), *re.findall(r"[\w.-]+", sql.lower())}
    sources = {table: _as_source(files) for table, files in tables.items() if table in words}
    return _open_duckdb(
        name, partial(_duckdb, None, sources), sql, f"The tables are: {', '.join(sorted(tables))}."
    )


@contextmanager
def _sqlite(path: str, sql: str, first: str = "") -> Iterator[sqlite3.Cursor]:
    uri = f"{Path(path).absolute().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database:
            names = database.execute("select name from sqlite_master where type != 'index'")
            tables = ", ".join(name for (name,) in names)
            database.execute(first)
            database.set_authorizer(lambda action, *_: int(action not in _READING))
            cursor = database.execute(sql)
            if cursor.description is None:
                raise InputError(_ONLY_READS)
            yield cursor
    except sqlite3.Error as error:
        fix = f" It has: {tables}." if "no such table" in str(error) else ""
        if "authoriz" in str(error) or isinstance(error, sqlite3.ProgrammingError):
            raise InputError(_ONLY_READS) from error
        raise InputError(f"{path}: `sql` failed: {error}.{fix}") from error


def _sqlite_batches(path: str, sql: str, names: list[str], columns: list[str]) -> Iterator[Any]:
    """Each cell becomes a Python object, so a view leaves out the columns that are not used."""
    view = f"create temp view {_VIEW}({', '.join(f'c{n}' for n in range(len(names)))}) as {sql}"
    used = ", ".join(f"c{names.index(name)}" for name in columns)
    with _sqlite(path, f"select {used} from {_VIEW}", view) as cursor:
        while rows := cursor.fetchmany(_SQLITE_ROWS):
            cells = map(_texts, zip(*rows, strict=True))
            yield pl.DataFrame(dict(zip(columns, cells, strict=True))).to_arrow()


def _texts(cells: tuple[object, ...]) -> pl.Series:
    if {*map(type, cells)} - {NoneType} in ({int}, {float}, {str}):
        return pl.Series(cells).cast(pl.String)
    return pl.Series([*map(_text, cells)], dtype=pl.String)


def _text(cell: object) -> str | None:
    if isinstance(cell, bytes):
        return text_or_hex(cell)
    return None if cell is None else str(cell)


def _open_duckdb(name: str, connect: Any, sql: str, tables: str = "") -> File:
    """`tables` is a sentence on what the query may name."""
    import duckdb

    @contextmanager
    def relation() -> Iterator[Any]:
        try:
            with connect() as database:
                if [one.type for one in database.extract_statements(sql)] != [
                    duckdb.StatementType.SELECT
                ]:
                    raise InputError(_ONLY_READS)
                yield database.sql(sql)
        except duckdb.PermissionException as error:
            message = f"{name}: `sql` can read only the tables in `path`, by their names. {tables}"
            raise InputError(message.rstrip()) from error
        except duckdb.Error as error:
            said = " ".join(str(error).partition("\n\n")[0].split())
            hint = f" {tables}" * isinstance(error, duckdb.CatalogException)
            raise InputError(f"{name}: `sql` failed: {said}{hint}".rstrip()) from error

    def batches(columns: list[str]) -> Iterator[Any]:
        with relation() as rows:
            used = (duckdb.SQLExpression(_identifier(column)) for column in columns)
            yield from rows.select(*used).to_arrow_reader(_BATCH_ROWS)

    with relation() as rows:
        _check_names(rows.columns)
        schema = rows.limit(0).to_arrow_table().schema
    return open_stream(name, schema, batches)


@contextmanager
def _duckdb(path: str | None, tables: Mapping[str, list[str] | pl.DataFrame]) -> Iterator[Any]:
    import duckdb

    with tempfile.TemporaryDirectory(prefix="rankreplay-") as spill:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": spill,
        }
        with duckdb.connect(config=config) as database:
            if path:
                quoted = path.replace("'", "''")
                database.execute(f"attach '{quoted}' as source (read_only); use source")
            files: list[str] = []
            for name, source in tables.items():
                if isinstance(source, list):
                    database.read_parquet(source, union_by_name=True).create_view(name)
                    files += source
                else:
                    database.register(name, source.to_arrow())
            database.execute("set allowed_paths = ?", [files])
            database.execute("set enable_external_access = false; set lock_configuration = true")
            yield database


def _as_source(files: list[File]) -> list[str] | pl.DataFrame:
    paths = [
        file.name for file in files if isinstance(file, ColumnarFile) and file.is_local_parquet
    ]
    if len(paths) == len(files) and all(glob.escape(path) == path for path in paths):
        return paths
    parts = [
        part.read(columns, {})
        for file in files
        for columns in [[*file.schema, *file.folders]]
        for part in file.cut(1 << 20, columns, None)
    ]
    if any(FAULT in part for part in parts):
        raise InputError(f"`sql` does not read DSJSON, such as {files[0].name}. Use `filter`.")
    table = pl.concat(parts or [pl.DataFrame(schema=files[0].schema)], how="diagonal_relaxed")
    return table.with_columns(
        _typed(cells, files[0].decimal)
        for cells in table
        if cells.dtype == pl.String and files[0].is_text(cells.name)
    )


def _typed(cells: pl.Series, decimal: str) -> pl.Series | None:
    """Each type that is tried takes a pass, and the first rows nearly always tell the right one."""
    typed = as_type(cells, type_of(cells.head(SAMPLE_ROWS), decimal), decimal)
    return as_type(cells, type_of(cells, decimal), decimal) if typed is None else typed


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _check_names(columns: list[str]) -> None:
    if twice := [name for name, count in Counter(columns).items() if count > 1]:
        raise InputError(f"`sql` gives two columns named {twice[0]!r}. Rename one with `as`.")
