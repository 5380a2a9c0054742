"""Sources that give their rows from first to last, and cannot be read from the middle."""

import mmap
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import polars as pl

from rankreplay.logs.files.file import SAMPLE_ROWS, File, Hints, Slice, named, reading
from rankreplay.logs.spool import Spool
from rankreplay.results.parts import Fingerprint

# From the names of some columns to pyarrow record batches that hold at least those.
ArrowBatches = Callable[[list[str]], Iterable[Any]]

_COPIES: dict[int, Callable[[], Any]] = {}  # By the id of the source. See `_copy_of`.


@dataclass(kw_only=True, eq=False)
class StreamFile(File):
    """The columns in use are read once, and wait in the spool."""

    tables: Callable[[list[str]], Iterable[pl.DataFrame]]  # All the rows, in these columns.
    portable: bool = False
    rows: int = 0  # Known once it has been cut.

    def cut(self, rows: int, columns: Sequence[str], spool: Spool | None) -> list[Slice]:
        spooled = _SpooledFile(name=self.name, schema=self.schema, folders=self.folders)
        slices, start = [], 0
        for frame in self._frames(columns, rows):
            has_text = pl.String in frame.dtypes  # It packs to a fraction, which numbers do not.
            data = frame.write_ipc(
                None, compression="lz4" if has_text else "uncompressed"
            ).getvalue()
            fetch = partial(spool.get, spool.put(data)) if spool else partial(bytes, data)
            slices.append(Slice(spooled, start, frame.height, fetch))
            start += frame.height
        self.rows = start
        return slices

    def first_rows(self, columns: Sequence[str]) -> pl.DataFrame:
        if self.textual:  # Each column's type is told from these, and a query may be slow.
            return self._all_first_rows.select(named(columns))
        return self._first_rows(columns)

    @cached_property
    def _all_first_rows(self) -> pl.DataFrame:
        return self._first_rows([*self.schema])

    def _first_rows(self, columns: Sequence[str]) -> pl.DataFrame:
        empty = pl.DataFrame(schema={name: self.schema[name] for name in columns})
        return next(self._frames(columns, SAMPLE_ROWS), empty)

    def fingerprint(self) -> Fingerprint:
        return super().fingerprint() if self.version else self.fingerprint_of_rows(self.rows)

    def _frames(self, columns: Sequence[str], rows: int) -> Iterator[pl.DataFrame]:
        waiting = pl.DataFrame()
        for table in self.tables(self.stored(columns) or [*self.schema][:1]):
            waiting = waiting.vstack(table)
            while waiting.height >= rows:
                yield waiting[:rows]
                waiting = waiting[rows:]
        if waiting.height:
            yield waiting


class _SpooledFile(File):
    def read(self, part: Slice, columns: Sequence[str], hints: Hints) -> pl.DataFrame:
        return pl.read_ipc(part.source()).select(named(columns))


def open_stream(name: str, schema: Any, batches: ArrowBatches, *failures: type[Exception]) -> File:
    """`schema` is pyarrow's. A column that polars cannot hold is refused only if it is used."""
    import pyarrow

    types: dict[str, pl.DataType] = {}
    for field in schema:
        try:
            types |= _from_arrow(pyarrow.schema([field]).empty_table()).schema
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, pyarrow.ArrowException):
            types[field.name] = pl.Object()

    def tables(columns: list[str]) -> Iterator[pl.DataFrame]:
        with reading(name, pyarrow.ArrowException, *failures):
            for batch in batches(columns):
                yield _from_arrow(pyarrow.table(batch.select(columns)))

    return StreamFile(name=name, schema=types, tables=tables)


def open_arrow_file(path: str, kind: Literal["parquet", "arrow", "arrow stream"]) -> File:
    import pyarrow
    from pyarrow import dataset

    with reading(path, pyarrow.ArrowException):
        if kind == "arrow stream":
            schema = pyarrow.ipc.open_stream(path).schema
            return open_stream(path, schema, lambda _: pyarrow.ipc.open_stream(path))
        table = dataset.dataset(path, format=kind)
    return open_stream(path, table.schema, lambda columns: table.to_batches(columns=columns))


def is_arrow(source: object) -> bool:
    return hasattr(source, "__arrow_c_stream__") or hasattr(source, "scanner")


def open_arrow_object(name: str, source: Any) -> File:
    """A pyarrow table or dataset, a DuckDB relation, or anything else with the stream interface."""
    import pyarrow
    from pyarrow import dataset

    if isinstance(source, pyarrow.Table):
        return open_stream(name, source.schema, lambda own: source.select(own).to_batches())
    if isinstance(source, dataset.Dataset):
        return open_stream(name, source.schema, lambda own: source.to_batches(columns=own))
    if type(source).__name__ == "DuckDBPyRelation":  # It runs again each time that it is read.
        import duckdb

        with reading(name, duckdb.Error):
            schema = pyarrow.table(source.limit(0)).schema
        return open_stream(
            name, schema, lambda _: pyarrow.RecordBatchReader.from_stream(source), duckdb.Error
        )
    with reading(name, pyarrow.ArrowException):
        copy = _copy_of(source)
    return open_stream(name, copy().schema, lambda _: copy())


def _copy_of(source: Any) -> Callable[[], Any]:
    """A stream may give its rows only once, and a study opens its log more often.

    So they wait in a temporary file for as long as the source lives, unless it gives new ones.
    """
    import pyarrow

    rows = 0
    earlier = _COPIES.get(id(source))
    with tempfile.TemporaryFile(prefix="rankreplay-") as disk:
        try:
            stream = pyarrow.RecordBatchReader.from_stream(source)
            with pyarrow.ipc.new_stream(disk, stream.schema) as writer:
                for batch in stream:
                    writer.write_batch(batch)
                    rows += batch.num_rows
        except (OSError, ValueError):
            if rows or not earlier:  # Otherwise it only says that it has been read already.
                raise
        disk.flush()
        if earlier and not rows:
            return earlier
        mapped = mmap.mmap(disk.fileno(), 0, access=mmap.ACCESS_READ)
    copy = partial(pyarrow.ipc.open_stream, pyarrow.py_buffer(mapped))
    with suppress(TypeError):  # Not every type can be watched.
        weakref.finalize(source, _COPIES.pop, id(source), None)
        _COPIES[id(source)] = copy
    return copy


def _from_arrow(table: Any) -> pl.DataFrame:
    """Polars takes neither a zone such as +05:30 nor the widest decimals."""
    import pyarrow

    for index, field in enumerate(table.schema):
        if pyarrow.types.is_timestamp(field.type) and field.type.tz:
            dtype = pyarrow.timestamp(field.type.unit, "UTC")
        elif pyarrow.types.is_decimal256(field.type):
            dtype = pyarrow.float64()
        else:
            continue
        table = table.set_column(index, field.name, table[index].cast(dtype))
    return pl.DataFrame(table)
