"""The rows of a query. It can read its own tables and nothing else, and cannot write."""

import re
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from types import NoneType
from typing import Any

import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.logs.cells.ids import text_or_hex
from rankreplay.logs.files.file import File, plain_name, reading
from rankreplay.logs.files.sql_tables import QueryTable, disagreements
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


def words_of(sql: str) -> set[str]:
    """All that may be the name of a table or a column."""
    return {*re.findall(r"\w+", sql.lower()), *re.findall(r"[\w.-]+", sql.lower())}


def query_tables(tables: Mapping[str, list[File]], sql: str, ids: Collection[str]) -> File:
    """`ids` is as in `QueryTable.of`."""
    words, first = words_of(sql), tables["log"][0]
    used = {table: files for table, files in tables.items() if table in words}
    # Where the query names the parts, "log" is more likely a function or a comment than their sum.
    checked = [files for table, files in used.items() if table != "log"] or used.values()
    uneven = dict(found for files in checked for found in disagreements(files))

    def refuse_uneven(columns: Iterable[str]) -> None:
        if found := uneven.keys() & map(plain_name, columns):
            raise InputError(uneven[min(found)])

    refuse_uneven(words)
    connect = partial(_duckdb, None, {name: QueryTable.of(own, ids) for name, own in used.items()})
    hint = f"The tables are: {', '.join(sorted(tables))}."
    file = _open_duckdb(first.name, connect, sql, hint, refuse_uneven)
    file.roles = {role: column for role, column in first.roles.items() if column in file.schema}
    return file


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


def _open_duckdb(
    name: str, connect: Any, sql: str, tables: str = "", check: Callable[[list[str]], object] = len
) -> File:
    """`tables` is a sentence on what the query may name. `check` may refuse the columns in use."""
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
        check(columns)
        with relation() as rows:
            used = (duckdb.SQLExpression(_identifier(column)) for column in columns)
            yield from rows.select(*used).to_arrow_reader(_BATCH_ROWS)

    with relation() as rows:
        _check_names(rows.columns)
        schema = rows.limit(0).to_arrow_table().schema
    return open_stream(name, schema, batches)


@contextmanager
def _duckdb(path: str | None, tables: Mapping[str, QueryTable]) -> Iterator[Any]:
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
            for name, table in tables.items():
                table.register(database, name)
            files = [path for table in tables.values() for path in table.paths]
            database.execute("set allowed_paths = ?", [files])
            database.execute("set enable_external_access = false; set lock_configuration = true")
            yield database


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _check_names(columns: list[str]) -> None:
    if twice := [name for name, count in Counter(columns).items() if count > 1]:
        raise InputError(f"`sql` gives two columns named {twice[0]!r}. Rename one with `as`.")
