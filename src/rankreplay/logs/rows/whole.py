"""Cut all the files of a table, and read all of one: in pieces, or at once if it is small."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from typing import TypeVar

import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.base.workers import cores, in_parallel
from rankreplay.logs.cells.problems import RowProblem, RowProblems, describe
from rankreplay.logs.files.file import File, Slice
from rankreplay.logs.files.small_slices import with_small_joined
from rankreplay.logs.rows.reader import ROW, ColumnReader
from rankreplay.logs.rows.summary import ReadSummary
from rankreplay.logs.spool import Spool

UNPACKED_BYTES = 1 << 26  # How much of the unpacked text may stay in memory.
PIECE_ROWS = 1 << 19

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")


def cut_all(
    files: list[File],
    rows: int,
    reader: ColumnReader,
    spool: Spool,
    executor: Executor | None = None,
) -> list[Slice]:
    """Every slice, numbered through the whole table."""
    cut = partial(_cut, rows, reader, None if executor else spool)  # A spool cannot be sent away.
    where = executor if all(file.portable for file in files) else None
    slices = [part for parts in in_parallel(cut, files, where) for part in parts]
    for earlier, part in zip(slices, slices[1:], strict=False):  # noqa: RUF007
        part.first = earlier.first + earlier.rows
    return with_small_joined(slices, rows // 4)


def cut_pieces(files: list[File], reader: ColumnReader, spool: Spool) -> tuple[list[Slice], int]:
    """Slices to read one after another, and about how many rows they give in all."""
    per_row = reader.entries_per_row(files[0])
    slices = cut_all(files, max(PIECE_ROWS // per_row, 1), reader, spool)
    return slices, per_row * sum(part.rows for part in slices)


def _cut(rows: int, reader: ColumnReader, spool: Spool | None, file: File) -> list[Slice]:
    try:
        return file.cut(rows, list(reader.columns_in(file)), spool)
    finally:  # A change is the likelier cause of any failure.
        file.check_unchanged()


def lines_about(problems: list[RowProblem], slices: list[Slice]) -> list[str]:
    firsts = [part.first for part in slices]
    return describe(problems, lambda row: slices[bisect_right(firsts, row) - 1].place(row))


def read_pieces(
    files: list[File],
    reader: ColumnReader,
    work: Callable[[dict[str, pl.Series], RowProblems], Piece],
    collect: Callable[[Iterator[Piece], int], Answer],
) -> Answer:
    """`work` gets each piece's values, by their uses' names, and may flag its rows.

    `collect` gets what `work` gave, in order, and about how many rows there are. It is called
    afresh whenever the reading starts again.
    """
    found: list[RowProblem] = []

    def read(part: Slice) -> tuple[Piece, list[RowProblem]]:
        summary = ReadSummary()
        written = reader.written(part, summary)
        problems = RowProblems(written[ROW])
        piece = work(reader.convert(written, reader.uses, part.file, problems), problems)
        return piece, summary.problems + problems.found

    def pieces() -> Iterator[Piece]:
        found.clear()
        for piece, problems in in_parallel(read, slices, ahead=cores() + 1):
            found.extend(problems)
            yield piece

    with closing(Spool(UNPACKED_BYTES)) as spool:
        slices, rows = cut_pieces(files, reader, spool)
        answer = reader.until_settled(lambda: collect(pieces(), rows))
    if found:
        raise InputError("\n".join(lines_about(found, slices)))
    return answer


def read_whole(files: list[File], reader: ColumnReader) -> pl.DataFrame:
    """A column for each use, by the use's name."""
    frames = read_pieces(
        files, reader, lambda values, _: pl.DataFrame(values), lambda pieces, _: list(pieces)
    )
    empty = pl.DataFrame(schema={use.name: dtype for use, dtype in reader.uses.items()})
    return pl.concat(frames or [empty])
