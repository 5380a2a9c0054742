"""Parquet and Arrow files, and frames in memory."""

import re
from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.logs.files.file import SAMPLE_ROWS, File, Hints, Slice, named, reading
from rankreplay.logs.files.streams import is_arrow, open_arrow_file, open_arrow_object
from rankreplay.logs.spool import Spool
from rankreplay.results.parts import Fingerprint
from rankreplay.scenario.log import without_secrets

FRAME = "the frame"
_LARGE = 1 << 22  # From this many rows, it pays to load pyarrow and learn the row groups.


@dataclass(kw_only=True, eq=False)
class ColumnarFile(File):
    scan: partial[pl.LazyFrame]

    @property
    def is_local_parquet(self) -> bool:
        return self.scan.func is pl.scan_parquet and "://" not in self.name

    def stored(self, columns: Sequence[str]) -> list[str]:
        """A field is read without the rest of its object."""
        return [name for name in dict.fromkeys(columns) if name not in self.folders]

    def cut(self, rows: int, columns: Sequence[str], spool: Spool | None) -> list[Slice]:
        with reading(self.name):
            total = self.scan().select(pl.len()).collect().item()
            starts = list(range(0, total, rows))
            if total >= _LARGE and self.is_local_parquet:
                starts = _along_row_groups(self.name, rows + rows // 2) or starts
        return [Slice(self, start, end - start) for start, end in pairwise([*starts, total])]

    def read(self, part: Slice, columns: Sequence[str], hints: Hints) -> pl.DataFrame:
        own = (
            self.fields[name].within(self.schema) if name in self.fields else named([name])
            for name in columns
        )
        return self.scan().select(own).slice(part.start, part.rows).collect()

    def first_rows(self, columns: Sequence[str]) -> pl.DataFrame:
        return self.read(Slice(self, 0, SAMPLE_ROWS), columns, {})


@dataclass(kw_only=True, eq=False)
class FrameFile(File):
    frame: Any  # Polars, or pandas, of which only the columns in use are converted.

    def cut(self, rows: int, columns: Sequence[str], spool: Spool | None) -> list[Slice]:
        # Each slice holds its own rows alone, so that it is cheap to send to a worker.
        parts = ((start, self._rows(start, rows)) for start in range(0, len(self.frame), rows))
        return [Slice(replace(self, frame=part), start, len(part)) for start, part in parts]

    def read(self, part: Slice, columns: Sequence[str], hints: Hints) -> pl.DataFrame:
        return self._select(self.frame, columns)

    def first_rows(self, columns: Sequence[str]) -> pl.DataFrame:
        return self._select(self._rows(0, SAMPLE_ROWS), columns)

    def fingerprint(self) -> Fingerprint:
        return super().fingerprint() if self.version else self.fingerprint_of_rows(len(self.frame))

    def _rows(self, start: int, count: int) -> Any:
        return getattr(self.frame, "iloc", self.frame)[start : start + count]

    def _select(self, frame: Any, columns: Sequence[str]) -> pl.DataFrame:
        if isinstance(frame, pl.DataFrame):
            return frame.select(named(columns))
        return pl.DataFrame([_from_pandas(frame[name], self.schema[name]) for name in columns])


def _along_row_groups(path: str, most: int) -> list[int]:
    """Where to start slices of at most this many rows, so that few row groups are decoded twice."""
    from pyarrow import ArrowNotImplementedError
    from pyarrow.parquet import read_metadata

    try:
        layout = read_metadata(path)
    except ArrowNotImplementedError:  # Polars writes types that pyarrow lacks, such as Int128.
        return []
    starts: list[int] = []
    row = 0
    for size in (layout.row_group(group).num_rows for group in range(layout.num_row_groups)):
        if size and (not starts or row + size - starts[-1] > most):
            parts = -(-size // most)
            starts += [row + size * part // parts for part in range(parts)]
        row += size
    return starts


def open_columnar(path: str, kind: Literal["parquet", "arrow"]) -> File:
    """Polars is the faster. Pyarrow knows the types at which polars gives up on a whole file."""
    name, local = without_secrets(path), "://" not in path
    location = Path(path).absolute() if local else path
    scanner = pl.scan_parquet if kind == "parquet" else pl.scan_ipc
    scan = partial(scanner, location, glob=False, hive_partitioning=False)
    with reading(path), suppress(*[pl.exceptions.PanicException] * local):
        if not (local and kind == "parquet" and _has_zone_offset(location)):
            return ColumnarFile(name=name, schema=dict(scan().collect_schema()), scan=scan)
    return open_arrow_file(path, kind)


def _has_zone_offset(path: Path | str) -> bool:
    """Pandas often writes these. Asking first spares users the report of polars's panic."""
    schema = b64decode(pl.read_parquet_metadata(path).get("ARROW:schema", ""))
    return bool(re.search(rb"[+-]\d\d:\d\d\0", schema))


def open_frame(frame: Any, name: str = FRAME, **details: Any) -> File:
    """A polars or pandas frame, a dictionary of columns, or anything that gives Arrow batches."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        if any(level is not None and level not in frame.columns for level in frame.index.names):
            frame = frame.reset_index()
        frame = frame.rename(columns=str)
        if frame.columns.has_duplicates:
            twice = frame.columns[frame.columns.duplicated()][0]
            raise InputError(f"The frame has two columns named {twice!r}. Rename or drop one.")
        schema = {column: _pandas_type(frame[column]) for column in frame.columns}
        return FrameFile(name=name, schema=schema, frame=frame)
    if isinstance(frame, pl.LazyFrame):
        with reading(name):
            frame = frame.collect()
    elif not isinstance(frame, pl.DataFrame):
        if is_arrow(frame):
            return open_arrow_object(name, frame)
        if not isinstance(frame, dict):
            raise InputError(
                f"Cannot read a {type(frame).__name__} as a table. Give a path, or a polars, "
                "pandas or Arrow frame."
            )
        try:
            frame = pl.DataFrame(frame)
        except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
            raise InputError(f"Cannot make a table of {name}: {error}") from error
    return FrameFile(name=name, schema=dict(frame.schema), frame=frame, **details)


def _pandas_type(column: Any) -> pl.DataType:
    """An object column may hold anything, so all of it is looked at."""
    from pandas.api.types import infer_dtype

    if infer_dtype(getattr(column.dtype, "categories", column.iloc[:0])) in ("interval", "period"):
        return pl.String()
    if column.dtype == object:
        if infer_dtype(column) in ("integer", "mixed-integer", "mixed-integer-float"):
            return pl.String()  # It holds every id exactly, and still reads as a number.
        column = column.dropna()
    try:
        return pl.Series(pl.from_pandas(column.iloc[:SAMPLE_ROWS])).dtype
    except (TypeError, ValueError, NotImplementedError, OverflowError, pl.exceptions.PolarsError):
        return pl.String()


def _from_pandas(column: Any, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.String and column.dtype != "str":
        column = column.astype("string")
    try:
        return pl.from_pandas(column).cast(dtype)  # type: ignore[return-value]
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        message = f"Column {column.name!r} of the frame mixes types. Give it one type."
        raise InputError(message) from error
