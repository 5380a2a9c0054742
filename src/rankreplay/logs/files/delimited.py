"""CSV and TSV. A cell is read as text, unless nothing is lost by reading it as a number."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, TypeVar

import numpy as np
import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.logs.files import quotes
from rankreplay.logs.files.file import SAMPLE_ROWS, File, Hints, Slice, named, reading
from rankreplay.logs.files.lists import LIST, are_lists, as_lists
from rankreplay.logs.files.regular import regular_rows
from rankreplay.logs.files.text import (
    SAMPLE_BYTES,
    Lines,
    TextFile,
    TextSource,
    as_array,
    blank_lines,
    line_starts,
)
from rankreplay.logs.spool import Spool
from rankreplay.scenario.log import FileSettings

_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?")
_FRACTION = r"^-?(0#\d+|\d+#(\d{1,2}|\d{4,})|\d+#\d+[eE][-+]?\d+)$"  # With # as the mark.
_SEPARATORS = "\t;,|"  # Where two fit alike, the first wins: commas may be decimal marks.
_SNIFFED_ROWS = 200

Answer = TypeVar("Answer")


class _OtherQuoting(Exception):
    """The quotes in this block do not keep to the file's `quoting`."""


@dataclass(kw_only=True, eq=False)
class DelimitedFile(TextFile):
    separator: str
    # How a quote is written within a cell: as "", as \", or as it is, with no cell in quotes.
    quoting: Literal["doubled", "backslash", "none"] = "doubled"
    header: bytes = b""  # As it is written, where it is the file's first line.
    quoted_header: bool = False
    padded: bool = False  # Spaces stand around the cells.
    slow: set[str] = field(default_factory=set)  # Columns that polars cannot read as floats.

    def cut(self, rows: int, columns: Sequence[str], spool: Spool | None) -> list[Slice]:
        return self.with_fitting_quoting(lambda: TextFile.cut(self, rows, columns, spool))

    def with_fitting_quoting(self, read: Callable[[], Answer]) -> Answer:
        """The first quote may come anywhere in a file, so no sample can settle what it means."""
        while True:
            try:
                return read()
            except _OtherQuoting as found:
                if self.quoting == "doubled" and b'\\"' in found.args[0]:
                    self.quoting = "backslash"
                elif not self.quoted_header:
                    self.quoting = "none"
                else:
                    raise InputError(
                        f"{self.name} puts cells in quotes, and also has a stray quote. Write a "
                        'quote within a cell twice, as in "55"" tv".'
                    ) from None

    def end_of_rows(self, block: bytes) -> int:
        end = super().end_of_rows(block)
        if self.quoting == "none" or b'"' not in block:
            return end
        rows = self._standard(block[:end])
        if not quotes.are_standard(rows, self.separator):
            raise _OtherQuoting(block)
        if rows.count(b'"') % 2 == 0:
            return end
        ends = np.flatnonzero((as_array(rows) == 10) & ~quotes.within_quotes(rows))
        return int(ends[-1]) + 1 if ends.size else 0

    def lines(self, block: bytes) -> Lines:
        # Polars pads a short row and may cut a long one, so the cells are counted here.
        if len(block) > 2 * SAMPLE_BYTES:
            rows, odd_digits = regular_rows(block, self.separator, len(self.schema))
            if rows:
                return Lines(rows, np.empty(0, int), None, odd_digits)
        breaks, gaps = as_array(block) == 10, as_array(block) == ord(self.separator)
        unclosed = False
        if self.quoting != "none" and b'"' in block:
            rows_read = self._standard(block)
            free = ~quotes.within_quotes(rows_read)
            breaks, gaps, unclosed = breaks & free, gaps & free, not free[-1]
            if unclosed or not block.endswith(b"\n"):  # The end, which `end_of_rows` left over.
                standard = quotes.are_standard(rows_read + b"\n", self.separator)
                # A file that was truncated ends within one row of its last quote.
                runs_on = b'\\"' in rows_read or block.count(b"\n") > 1
                if not standard or (unclosed and runs_on):
                    raise _OtherQuoting(block)
        starts = line_starts(breaks)
        blank = blank_lines(block, starts, self.separator.encode() + b'"')
        wide = len(self.schema) > 255
        cells = np.add.reduceat(gaps.view(np.uint8), starts, dtype=np.int32 if wide else np.uint8)
        cells[blank] = len(self.schema) - 1
        ragged = np.flatnonzero(cells != len(self.schema) - 1)
        fault = None
        if ragged.size and not (unclosed and ragged[0] == starts.size - 1):
            count = int(cells[ragged[0]]) + 1
            fix = (
                "If the file was truncated, export it again; if this is a footer, delete it."
                if count < len(self.schema)
                else f"Put quotes around a cell that holds {self.separator!r}."
            )
            fault = int(ragged[0]), f"the row has {count} of {len(self.schema)} cells. {fix}"
        elif unclosed:
            fault = starts.size - 1, "a quote never closes. Is the file truncated?"
        return Lines(starts.size, blank, fault)

    def read(self, part: Slice, columns: Sequence[str], hints: Hints) -> pl.DataFrame:
        data = self.bytes_of(part)
        frame = None
        quick = {
            name: dtype
            for name, dtype in hints.items()
            if name not in self.slow and not (dtype == pl.Int64 and part.source.odd_digits)
        }
        if quick:
            with suppress(pl.exceptions.ComputeError):  # Reading text will find the odd cell.
                frame = self._parse(data, columns, quick)
        frame = self._parse(data, columns) if frame is None else frame
        if part.blank:
            lines = np.array(part.blank) + np.arange(len(part.blank))
            frame = frame.filter(np.isin(np.arange(frame.height), lines, invert=True))
        return self._tidy(frame)

    def first_rows(self, columns: Sequence[str]) -> pl.DataFrame:
        return self._tidy(self._parse(self.sample(), columns, rows=SAMPLE_ROWS))

    def as_text(self, data: bytes, rows: int) -> pl.DataFrame:
        """Every cell of the first of these rows."""
        return self._parse(data, list(self.schema), rows=rows)

    def _standard(self, data: bytes) -> bytes:
        return quotes.doubled(data) if self.quoting == "backslash" else data

    def _parse(
        self,
        data: bytes,
        columns: Sequence[str],
        types: Mapping[str, pl.DataType] = {},
        rows: int | None = None,
    ) -> pl.DataFrame:
        scan = pl.scan_csv(
            self._standard(data),
            has_header=False,
            separator=self.separator,
            quote_char=None if self.quoting == "none" else '"',
            schema={name: types.get(name, pl.String) for name in self.schema},
            n_rows=rows,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
        try:
            return scan.select(named(columns)).collect()
        except pl.exceptions.ComputeError:
            data.decode()  # Raises the clearer error, if the encoding is the cause.
            raise

    def _tidy(self, frame: pl.DataFrame) -> pl.DataFrame:
        if self.padded:
            frame = frame.with_columns(pl.col(pl.String).str.strip_chars())
        return frame.with_columns(as_lists(cells) for cells in frame if self.is_list(cells.name))


def open_delimited(
    text: TextSource, settings: FileSettings, header: bool = True, previous: File | None = None
) -> File:
    """`previous` is the file before it in the same table."""
    file = _laid_out_as(previous, text) or _sniffed(text, settings, header)
    file.with_fitting_quoting(lambda: _read_first_rows(file, settings))
    return file


def _laid_out_as(other: File | None, text: TextSource) -> DelimitedFile | None:
    """The parts of an export repeat one header, and sniffing takes longer than reading a part."""
    if not isinstance(other, DelimitedFile) or not other.header.endswith(b"\n"):
        return None
    if text.read(0, len(other.header)) != other.header:
        return None
    return DelimitedFile(
        name=text.path,
        text=text,
        schema=dict.fromkeys(other.schema, pl.String()),
        offset=other.offset,
        line=other.line,
        separator=other.separator,
        header=other.header,
        quoted_header=other.quoted_header,
    )


def _sniffed(text: TextSource, settings: FileSettings, header: bool) -> DelimitedFile:
    sample = text.read(0, SAMPLE_BYTES).decode(errors="ignore")
    mark = "\ufeff" if sample.startswith("\ufeff") else ""
    sample = sample.removeprefix(mark)
    separator = settings.separator or _separator(sample, settings.list_separator)
    rows = _rows(sample, separator)
    if not rows:
        raise InputError(f"{text.path} is empty.")
    width = Counter(len(cells) for _, _, cells in rows[::-1]).most_common(1)[0][0]
    header = header and not settings.names
    before, after, cells = _first_of_table(rows, width, header)
    if header:
        _check_header(text.path, cells)
    elif settings.names and [cell.strip() for cell in cells] == settings.names:
        header = True
    elif settings.names and len(settings.names) != len(cells):
        raise InputError(
            f"{text.path} has {len(cells)} columns, but `names` gives {len(settings.names)}."
        )
    lines = after if header else before
    skipped = "".join(islice(io.StringIO(sample, newline="\n"), lines))
    file = DelimitedFile(
        name=text.path,
        text=text,
        schema=dict.fromkeys(
            _names(settings.names or (cells if header else [""] * len(cells))), pl.String()
        ),
        offset=len((mark + skipped).encode()),
        line=lines + 1,
        separator=separator,
        header=(mark + skipped).encode() if header and not before else b"",
        quoted_header=header and f'"{cells[-1]}"' in skipped,
    )
    if any(len(cells) > 1 and all(cells) for start, _, cells in rows if start < before):
        file.notes.append(f"{text.path}: the table starts on line {before + 1}, below a title.")
    return file


_Row = tuple[int, int, list[str]]  # The lines before it, the lines up to its end, and its cells.


def _rows(sample: str, separator: str) -> list[_Row]:
    """The first rows that are not blank."""
    reader = csv.reader(io.StringIO(sample, newline="\n"), delimiter=separator)
    rows, before = [], 0
    with suppress(csv.Error):
        for cells in islice(reader, _SNIFFED_ROWS):
            if "".join(cells).strip():
                rows.append((before, reader.line_num, cells))
            before = reader.line_num
    return rows[:-1] if len(rows) > 2 and len(sample) > SAMPLE_BYTES // 2 else rows


def _separator(sample: str, within_lists: str | None) -> str:
    # Given quotes, the sniffer would go by what stands beside them, even within a list.
    unquoted = re.sub(r"""(?<![\w"])(?:"[^"]*")+|["']""", "x", sample)
    whole_lines = unquoted.rpartition("\n")[0] or unquoted
    lines = [line for line in whole_lines.split("\n") if line.strip()][:_SNIFFED_ROWS]
    sniffer = csv.Sniffer()
    sniffer.preferred = [*_SEPARATORS]
    below_title = lines[len(lines) // 2 :]
    usual = _SEPARATORS.replace(within_lists or "", "")
    for rows, among in ((lines, usual), (below_title, usual), (lines[:1], usual), (lines, " ")):
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(rows), among).delimiter
    return ","


def _first_of_table(rows: list[_Row], width: int, header: bool) -> _Row:
    """Pass over a title. Where no header marks its end, that is only rows of a single cell."""
    filled = [sum(bool(cell.strip()) for cell in cells) for _, _, cells in rows]
    for row, count in zip(rows, filled, strict=True):
        cells = row[2]
        sparse = 2 * count < max(filled) or (count == 1 and width == 2 and bool(cells[0]))
        short = len(cells) != width and count <= 2
        if not ((sparse or short) and count < max(filled) if header else len(cells) == 1 < width):
            return row
    return rows[0]


def _check_header(path: str, cells: list[str]) -> None:
    counting = [str(number) for number in range(len(cells))]  # As pandas names unnamed columns.
    numbers = sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells)
    if 2 * numbers >= len(cells) and cells != counting:
        raise InputError(
            f"{path} seems to have no header: its first row is {', '.join(cells)[:60]!r}. Add "
            'one, or name the columns, as in names = ["request", "item", ...].'
        )


def _names(cells: list[str]) -> list[str]:
    """A name that stands twice differs by a space, so that it is an error only when it is used."""
    names = [cell.strip() or f"column_{number}" for number, cell in enumerate(cells, 1)]
    counts, seen = Counter(names), Counter[str]()
    for number, name in enumerate(names):
        if counts[name] > 1:
            seen[name] += 1
            names[number] += " " * seen[name]
    return names


def _read_first_rows(file: DelimitedFile, settings: FileSettings) -> None:
    """They show the decimal mark, any padding, and which columns hold lists."""
    sample = file.sample()
    if fault := file.lines(sample).fault if sample else None:
        raise InputError(f"{file.name}, line {file.line + fault[0]}: {fault[1]}")
    with reading(file.name):
        head = file.as_text(sample, _SNIFFED_ROWS)
    if not head.height:
        return
    cells = pl.concat(head.get_columns()).drop_nulls()
    file.padded = bool((cells != cells.str.strip_chars()).any())
    cells = cells.str.strip_chars()
    commas, points = (cells.str.contains(_FRACTION.replace("#", m)).sum() for m in (",", "[.]"))
    # With no such cell to go by, neither 1,000 nor a semicolon file's 1.000 is taken for 1.
    unmarked = not points and not cells.str.contains(r"^-?\d+,\d+$").any()
    european = commas > points or (file.separator == ";" and unmarked)
    file.decimal = settings.decimal or ("," if european else ".")
    lists = cells.str.contains(LIST).any()
    for column in head:
        if file.decimal == "," or column.cast(pl.Float64, strict=False).count() < column.count():
            file.slow.add(column.name)
        if lists and are_lists(column):
            file.schema[column.name] = pl.List(pl.String)
