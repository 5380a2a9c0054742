"""Read the columns in use from any slice of a table, in types that agree across its files."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.logs.cells import times
from rankreplay.logs.cells.ids import as_text
from rankreplay.logs.cells.numbers import as_numbers, as_type, common_type, type_of, unread
from rankreplay.logs.cells.problems import RowProblems
from rankreplay.logs.files.file import FAULT, SKIPPED, File, Slice
from rankreplay.logs.rows.summary import ReadSummary
from rankreplay.scenario.expressions import Kind
from rankreplay.scenario.log import FileSettings

Answer = TypeVar("Answer")

ROW = "\0row"  # The row's number in the whole log, from 0.
INDEX = "\0index"  # A candidate's place in its lists, from 1.
_NO_ID = ["", "NULL", "\\N"]


class Use(NamedTuple):
    """A column, and what it is taken for."""

    column: str
    kind: Kind

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.column}"


class Reread(Exception):
    """A slice showed something about a column that changes how all of it is read."""


@dataclass
class ColumnReader:
    settings: FileSettings
    uses: dict[Use, pl.DataType] = field(default_factory=dict)
    lists: set[str] = field(default_factory=set)
    split: set[str] = field(default_factory=set)  # The lists that are written as text.
    entries: pl.Series | None = None  # Where items are such lists: their sizes on the first rows.
    day_first: dict[str, bool] = field(default_factory=dict)
    row_type: type = np.int64

    def expect_lists_like(self, file: File, items: str) -> None:
        """With a `list_separator`, a list is text that has an entry for each of these items."""
        sizes = self._sizes(file, items)
        self.entries = sizes if sizes is not None and (sizes > 1).any() else None

    def add(self, use: Use, files: list[File]) -> Use:
        """Plan to read a column, which every file must have."""
        if use in self.uses:
            return use
        owns = [(file, file.find(use.column)) for file in files]
        for file, own in owns:
            if own is None:
                other = next(file.name for file, own in owns if own is not None)
                raise InputError(
                    f"The files' columns disagree: {other} has {use.column!r}, and {file.name} "
                    f"does not. {did_you_mean(use.column, file.columns)}"
                )
        found = [(file, own) for file, own in owns if own is not None]
        shapes = {file.is_list(own): file.name for file, own in found}
        if len(shapes) > 1:
            raise InputError(
                f"The files' columns disagree: {use.column!r} holds lists in {shapes[True]}, and "
                f"single values in {shapes[False]}."
            )
        dtype = _type_for(use, found)
        if use.kind == "ids":
            if True not in shapes and not self.settings.list_separator:
                raise InputError(
                    f"`in` needs lists, and column {use.column!r} holds single values. Use ==, or "
                    'say how its lists are written, as in list_separator = "|".'
                )
            self.split |= set() if True in shapes else {use.column}
        elif True in shapes:
            self.lists.add(use.column)
        elif self._is_written_list(*found[0]):
            self.lists.add(use.column)
            self.split.add(use.column)
            entries = self._split(found[0][0].head([found[0][1]]).to_series()).explode()
            dtype = type_of(entries, found[0][0].decimal) if use.kind == "any" else dtype
        if use.column in self.lists and Use(use.column, "ids") in (use, *self.uses):
            raise InputError(
                f"Column {use.column!r} is read both after `in` and as one entry for each item. "
                "Use it in one way."
            )
        self.uses[use] = dtype
        return use

    def narrowed(self, uses: Iterable[Use]) -> "ColumnReader":
        """A reader of fewer columns, which gives the same rows: lists decide what a row is."""
        kept = set(uses)
        own = {use: t for use, t in self.uses.items() if use in kept or use.column in self.lists}
        return replace(self, uses=own)

    def entries_per_row(self, file: File) -> int:
        """About how many rows each row of the file becomes."""
        if not self.lists:
            return 1
        if self.entries is None:
            lists = file.head([file.find(min(self.lists)) or ""]).to_series()
            return max(len(lists.explode()) // max(len(lists), 1), 1)
        return max(int(self.entries.sum()) // len(self.entries), 1)

    def columns_in(self, file: File) -> dict[str, str]:
        """The columns in use, by this file's names for them."""
        return {file.find(use.column) or "": use.column for use in self.uses}

    def written(self, part: Slice, summary: ReadSummary) -> pl.DataFrame:
        """The cells in use, as written, with a row for each entry of the lists."""
        own = self.columns_in(part.file)
        hints = {name: dtype for name, column in own.items() if (dtype := self._hint(column))}
        frame = part.read(list(own), hints).rename(own).rechunk()  # Or each use would do so.
        frame = frame.with_columns(self._split(frame[name]) for name in self.split if name in frame)
        numbers: np.ndarray = np.arange(part.first, part.first + part.rows, dtype=self.row_type)
        frame = frame.with_columns(pl.Series(ROW, numbers))
        if FAULT in frame:
            frame = _sound_lines(frame, summary)
        return self._exploded(frame, summary) if self.lists else frame

    def convert(
        self, written: pl.DataFrame, uses: Iterable[Use], file: File, problems: RowProblems
    ) -> dict[str, pl.Series]:
        """The values for these uses, by their names."""
        values, retyped = {}, {}
        for use in uses:
            cells = written[use.column]
            if isinstance(cells.dtype, pl.Categorical | pl.Enum | pl.Binary):
                cells = as_text(cells)
            if use.kind == "ids":
                values[use.name] = cells.cast(pl.List(pl.String))
            elif use.kind == "time" or (use.kind == "number" and cells.dtype.is_temporal()):
                values[use.name] = self._times(cells, file, problems)
            elif use.kind == "number":
                values[use.name] = _numbers(cells, file, problems)
            elif (typed := self._typed(cells, use, file, problems)) is not None:
                values[use.name] = typed
            else:
                wider = common_type({self.uses[use], type_of(cells, file.decimal)})
                as_text_now = use.kind == "id" or wider == self.uses[use]
                retyped[use] = pl.String() if as_text_now else wider
        if retyped:
            raise Reread(retyped, {})
        return values

    def until_settled(self, read: Callable[[], Answer]) -> Answer:
        """Read, and start again whenever a late cell shows that the first ones misled."""
        while True:
            try:
                return read()
            except Reread as found:
                self.uses |= found.args[0]
                self.day_first |= found.args[1]

    def _split(self, cells: pl.Series) -> pl.Series:
        text = as_text(cells).str.strip_chars().replace("", None)
        entries = text.str.split(self.settings.list_separator or "")
        return entries.list.eval(pl.element().str.strip_chars().replace("", None))

    def _sizes(self, file: File, column: str) -> pl.Series | None:
        if not self.settings.list_separator or file.is_list(column) or column in file.folders:
            return None
        cells = file.head([column]).to_series()
        return None if cells.dtype.is_nested() else self._split(cells).list.len().fill_null(0)

    def _is_written_list(self, file: File, column: str) -> bool:
        """A title or a time may hold the separator too, but not once for each item."""
        if self.entries is None or (sizes := self._sizes(file, column)) is None:
            return False
        rows = min(len(sizes), len(self.entries))
        agree = (sizes[:rows] == self.entries[:rows]).filter(self.entries[:rows] > 1)
        return 2 * agree.sum() > len(agree)

    def _hint(self, column: str) -> pl.DataType | None:
        """The numeric type that serves every use of a column, if there is one."""
        uses = {use.kind: dtype for use, dtype in self.uses.items() if use.column == column}
        types = {dtype for kind, dtype in uses.items() if kind != "number"} or {pl.Float64()}
        numeric = (
            types in ({pl.Int64()}, {pl.Float64()})
            and "time" not in uses
            and column not in self.split
        )
        return types.pop() if numeric else None

    def _typed(
        self, cells: pl.Series, use: Use, file: File, problems: RowProblems
    ) -> pl.Series | None:
        dtype = self.uses[use]
        if use.kind == "id":
            problems.flag(
                _rounded(cells),
                f"column {use.column!r}",
                cells,
                "is an id that was stored as a float, which has lost its last digits",
                "Export ids as integers or text.",
            )
        if cells.dtype != pl.String:
            return as_text(cells) if dtype == pl.String else cells.cast(dtype)
        if not (use.column in self.split or file.is_text(file.find(use.column) or "")):
            return cells
        if dtype != pl.String:
            typed = as_type(cells, pl.Int64() if dtype.is_integer() else dtype, file.decimal)
            return None if typed is None else typed.cast(dtype)
        if use.kind == "id" and cells.str.ends_with(".0").any():
            cells = cells.str.replace(r"^(0|-?[1-9]\d*)\.0$", "${1}")
        empty = (cells == _NO_ID[0]) | (cells == _NO_ID[1]) | (cells == _NO_ID[2])
        return cells.set(empty.fill_null(False), None) if empty.any() else cells

    def _times(self, cells: pl.Series, file: File, problems: RowProblems) -> pl.Series:
        subject, settings = f"column {cells.name!r}", self.settings
        seconds = times.as_seconds(cells, settings, file.decimal, self.day_first.get(cells.name))
        lost = unread(cells, seconds)
        if not (settings.date_format or settings.time_unit) and times.could_be_dates(cells):
            fix = 'Set date_format, such as "%Y%m%d", or time_unit = "s" or "spreadsheet".'
            problems.flag(cells.is_not_null(), subject, cells, "could be a date or a count", fix)
        open_order = not settings.date_format and cells.name not in self.day_first
        if lost is not None and cells.dtype == pl.String and open_order:
            if (day_first := times.day_comes_first(cells)) is not None:
                raise Reread({}, {cells.name: day_first})
            either = lost & cells.str.contains(times.EITHER_ORDER)
            what = "could start with the day or the month, or with a short year"
            fix = 'Say which, as in date_format = "%d/%m/%Y %H:%M" or "%m/%d/%Y %I:%M:%S %p".'
            problems.flag(either, subject, cells, what, fix)
        fix = 'Write it like 2026-01-31 12:00:00, or set date_format, as in "%d/%m/%Y %H:%M".'
        problems.flag(lost, subject, cells, "is not a time", fix)
        return seconds

    def _exploded(self, frame: pl.DataFrame, summary: ReadSummary) -> pl.DataFrame:
        lists = sorted(self.lists)
        frame = frame.with_columns(
            frame[name].arr.to_list() for name in lists if frame[name].dtype == pl.Array
        )
        sizes = [frame[name].list.len().fill_null(0) for name in lists]
        uneven = RowProblems(frame[ROW])
        for name, size in zip(lists[1:], sizes[1:], strict=True):
            what = f"entries are in this list, and column {lists[0]!r} has another number"
            fix = "Give each list one entry for each candidate."
            uneven.flag(size != sizes[0], f"column {name!r}", size, what, fix)
        empty = (sizes[0] == 0).to_numpy() & ~uneven.bad
        summary.drop(uneven)
        summary.left_out["requests with no candidates"] += int(empty.sum())
        frame = frame.with_columns(sizes[0].alias(INDEX)).filter(~uneven.bad & ~empty)
        frame = frame.with_columns(pl.int_ranges(1, pl.col(INDEX) + 1).alias(INDEX))
        return frame.explode(pl.selectors.by_name([*lists, INDEX]))


def _rounded(ids: pl.Series) -> pl.Series | None:
    if ids.dtype == pl.String:  # A spreadsheet saves a long number as 1.23457E+17.
        return ids.str.contains(r"^\d[.,]\d{1,5}E\+\d\d$")
    if ids.dtype.is_float():
        return ids.abs().fill_nan(None) > (2**53 if ids.dtype == pl.Float64 else 2**24)
    return None


def _sound_lines(frame: pl.DataFrame, summary: ReadSummary) -> pl.DataFrame:
    faults = RowProblems(frame[ROW])
    for reason in frame[FAULT].drop_nulls().unique(maintain_order=True):
        faults.flag(frame[FAULT] == reason, "", None, f"cannot be read: {reason}", "Correct it.")
    summary.drop(faults)
    summary.left_out.update(frame[SKIPPED].drop_nulls())
    return frame.filter(frame[FAULT].is_null() & frame[SKIPPED].is_null())


def _numbers(cells: pl.Series, file: File, problems: RowProblems) -> pl.Series:
    if cells.dtype.is_numeric():
        return cells
    numbers = as_numbers(cells, file.decimal)
    if (lost := unread(cells, numbers)) is not None:
        marks = cells.filter(lost).cast(pl.String).str.contains(r"^[^%]*\d[.,]\d[^%]*$").any()
        fix = (
            'Remove any thousands separator, or set decimal = "," or ".".'
            if marks
            else "Write a plain number, with no unit or % sign."
        )
        problems.flag(lost, f"column {cells.name!r}", cells, "is not a number", fix)
    return numbers


def _type_for(use: Use, found: list[tuple[File, str]]) -> pl.DataType:
    stored = {file.type_of(own) for file, own in found if not file.is_text(own)}
    file, own = found[0]
    if fields := [name for name in file.fields if name.startswith(f"{own}.")]:
        raise InputError(f"Column {own!r} holds objects. Name a field. {did_you_mean('', fields)}")
    written = [file.inner_type(own) for file, own in found]
    if odd := [dtype for dtype in written if dtype.is_nested() or dtype == pl.Object]:
        raise InputError(
            f"Column {use.column!r} holds {odd[0]}, not plain values. Flatten it first."
        )
    if use.kind in ("number", "time"):
        return pl.Float64()
    if use.kind == "ids":
        return pl.List(pl.String)
    texts = [(file, own) for file, own in found if file.is_text(own)]
    dtype = common_type(stored | {file.type_of(own) for file, own in texts[:20]})
    if use.kind == "id" and not dtype.is_integer():
        return pl.String()
    return pl.Float64() if texts and dtype.is_float() else dtype
