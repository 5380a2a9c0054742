"""What every kind of table offers: its columns, and slices of its rows."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.logs.cells.numbers import type_of
from rankreplay.logs.files.nested import NestedField, fields_of
from rankreplay.logs.side_table import Matches
from rankreplay.logs.spool import Spool
from rankreplay.results.parts import Fingerprint
from rankreplay.scenario.log import without_secrets

SAMPLE_ROWS = 2_000
# A format may give these beside the columns that were asked for. Each is empty on a sound row.
SKIPPED = "\0skipped"  # The kind of line, where the format says to pass over it.
FAULT = "\0fault"  # Why the line cannot be read.

_READ_FAILURES = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, EOFError

Hints = Mapping[str, pl.DataType]


@dataclass
class Slice:
    file: "File"
    start: int  # The rows of the file before it.
    rows: int
    source: Any = None  # Whatever else the file needs, to find these rows again.
    line: int | None = None  # In a text file: the line that it starts on.
    blank: Sequence[int] = ()  # For each blank line, the slice's rows before it.
    first: int = 0  # The rows of the whole log before it.
    events: Mapping[str, Matches] = field(default_factory=dict)  # See `Events.table`.

    def read(self, columns: Sequence[str], hints: Hints) -> pl.DataFrame:
        """These columns as written. To save time, text may come as its type in `hints`."""
        file = self.file
        frame = pl.DataFrame(height=self.rows)
        if stored := file.stored(columns):
            try:
                with reading(file.name):
                    frame = file.read(self, stored, hints)
            finally:  # A change is the likelier cause of any failure.
                file.check_unchanged()
        if frame.height != self.rows:
            raise InputError(f"{file.name} is damaged: export it again.")
        return file.completed(frame, columns)

    def place(self, row: int) -> str:
        """Where to find a row of the whole log."""
        row -= self.first
        line = f" (line {self.line + row + bisect_right(self.blank, row)})" if self.line else ""
        return f"{self.file.name}, row {self.start + row + 1}{line}"


@dataclass(frozen=True)
class FileVersion:
    """What changes when a file on this machine is written to or replaced."""

    path: Path
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path) -> "FileVersion":
        status = path.stat()
        return cls(path, status.st_size, status.st_mtime_ns)


@dataclass(kw_only=True, eq=False)
class File:
    name: str  # For messages and results, so it holds no secret.
    schema: dict[str, pl.DataType]  # As stored: in a text file, every cell is text.
    textual: bool = False
    decimal: str = "."
    folders: dict[str, str | None] = field(default_factory=dict)  # Columns from day=3/ in the path.
    roles: dict[str, str] = field(default_factory=dict)  # What the format calls each role.
    notes: list[str] = field(default_factory=list)
    # Where a request may be delivered again: a column that is equal in true copies.
    digest: str | None = None
    version: FileVersion | None = None  # As it was when it was opened.
    sources: list["File"] = field(default_factory=list)  # Of a query: the files that it reads.
    portable: bool = True  # Whether another process can cut it.

    def cut(self, rows: int, columns: Sequence[str], spool: Spool | None) -> list[Slice]:
        """Slices of about this many rows, from which these columns will be read.

        What is slow to unpack may be kept in the spool.
        """
        raise NotImplementedError

    def read(self, part: Slice, columns: Sequence[str], hints: Hints) -> pl.DataFrame:
        raise NotImplementedError

    def first_rows(self, columns: Sequence[str]) -> pl.DataFrame:
        raise NotImplementedError

    def head(self, columns: Sequence[str]) -> pl.DataFrame:
        """The first rows, as written."""
        with reading(self.name):
            stored = self.stored(columns)
            frame = self.first_rows(stored) if stored else pl.DataFrame(height=1)
        return self.completed(frame, columns).select(named(columns))

    @cached_property
    def fields(self) -> dict[str, NestedField]:
        return fields_of(self.schema)

    @property
    def columns(self) -> list[str]:
        return [*self.schema, *self.fields, *self.folders]

    def stored(self, columns: Sequence[str]) -> list[str]:
        """What has to be read from the file itself, to give these columns."""
        own = (self.fields[name].column if name in self.fields else name for name in columns)
        return [name for name in dict.fromkeys(own) if name not in self.folders]

    def completed(self, stored: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        """The columns that were asked for, with any marks of skipped and faulty lines."""
        frame = stored.with_columns(
            *(self.fields[name].of(stored).alias(name) for name in columns if name in self.fields),
            *(
                pl.lit(value, pl.String).alias(name)
                for name, value in self.folders.items()
                if name in columns
            ),
        )
        spare = [name for name in stored.columns if name not in (*columns, SKIPPED, FAULT)]
        return frame.drop(pl.selectors.by_name(spare)) if spare else frame

    def is_text(self, column: str) -> bool:
        """Whether the column's type has to be told from its cells."""
        return self.textual or column in self.folders

    def type_of(self, column: str) -> pl.DataType:
        """The type of a column's values, or of its lists' values, to judge by the first rows."""
        if column in self.folders:
            return type_of(pl.Series([self.folders[column]], dtype=pl.String), ".")
        dtype = self.inner_type(column)
        if not self.textual or dtype != pl.String:
            return dtype
        return type_of(self.first_values(column), self.decimal)

    def first_values(self, column: str) -> pl.Series:
        """Its cells on the first rows, or its lists' entries there."""
        cells = self.head([column]).to_series()
        return cells.explode() if self.is_list(column) else cells

    def inner_type(self, column: str) -> pl.DataType:
        """The type in which a column's values, or its lists' values, are written."""
        dtype = self._written_type(column)
        return dtype.inner if isinstance(dtype, pl.List | pl.Array) else dtype  # type: ignore[return-value]

    def is_list(self, column: str) -> bool:
        return isinstance(self._written_type(column), pl.List | pl.Array)

    def _written_type(self, column: str) -> pl.DataType:
        if column in self.fields:
            return self.fields[column].dtype
        return self.schema.get(column, pl.String())

    def find(self, name: str) -> str | None:
        """The column with this name, whatever its case and spaces."""
        if name in self.schema or name in self.fields or name in self.folders:
            return name
        alike = [column for column in self.columns if plain_name(column) == plain_name(name)]
        if len(alike) > 1:
            raise InputError(
                f"{self.name} has columns {alike[0]!r} and {alike[1]!r}, and {name!r} could mean "
                "either. Rename one, or give the exact name."
            )
        return alike[0] if alike else None

    def check_unchanged(self) -> None:
        with reading(self.name):
            if self.version and self.version != FileVersion.of(self.version.path):
                raise InputError(
                    f"{self.name} changed while it was read. Run again once it is complete, or "
                    "on a copy."
                )

    def fingerprints(self) -> list[Fingerprint]:
        return [file.fingerprint() for file in self.sources or [self]]

    def fingerprint(self) -> Fingerprint:
        """The size, and a hash of blocks from the start, the middle and the end."""
        if self.version is None:
            return Fingerprint(file=self.name, bytes=None, hash=None)
        size = self.version.size
        digest = hashlib.blake2b(str(size).encode(), digest_size=8)
        with reading(self.name), self.version.path.open("rb") as stream:
            for offset in (0, size // 2, max(size - 2**16, 0)):
                stream.seek(offset)
                digest.update(stream.read(2**16))
        self.check_unchanged()
        return Fingerprint(file=self.name, bytes=size, hash=digest.hexdigest())

    def fingerprint_of_rows(self, count: int) -> Fingerprint:
        """For a table that is no file: a hash of its length and its first rows."""
        plain = [name for name, dtype in self.schema.items() if dtype != pl.Object]
        digest = hashlib.blake2b(f"{count} {self.head(plain).rows()}".encode(), digest_size=8)
        return Fingerprint(file=self.name, bytes=None, hash=digest.hexdigest())


@cache
def plain_name(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def named(columns: Sequence[str]) -> pl.Expr:
    """Exactly these columns: `pl.col` would take `*` or `^a$` for a pattern."""
    return pl.selectors.by_name(columns).as_expr()


@contextmanager
def reading(path: str, *failures: type[Exception]) -> Iterator[None]:
    """Turn a library's failure to read a file into a message that names the file."""
    name = without_secrets(path)
    expected: tuple[type[BaseException], ...] = (*_READ_FAILURES, *failures)
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"Cannot read {name}: it mixes encodings, or was cut short. If it is whole, name its "
            'encoding, as in encoding = "cp1252".'
        ) from error
    except expected as error:
        said = getattr(error, "strerror", None) or str(error).replace(path, name)
        said = re.sub(r"\?\S+", "", said)  # A library may quote the end of a URL alone.
        reason = without_secrets(said).partition("\n")[0][:200].rstrip(".")
        remote = "://" in name
        reachable = not remote and not isinstance(error, PermissionError | FileNotFoundError)
        fix = "It may be truncated or damaged: export it again." if reachable else "Check the path."
        # A traceback would print the cause, which may quote a whole URL.
        raise InputError(f"Cannot read {name}: {reason}. {fix}") from None if remote else error


def notes_on(files: Sequence[File]) -> list[str]:
    """Ask once they are read. A thousand parts may each have a title, so only a few are quoted."""
    noted = [file for file in files if file.notes]
    notes = [note for file in noted[:3] for note in file.notes]
    return notes + [f"{len(noted) - 3:,} more files have such notes."] * (len(noted) > 3)
