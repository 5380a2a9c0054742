"""Scores from a file of their own, joined to the log on request and item."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.logs.cells.ids import hash_together
from rankreplay.logs.cells.numbers import as_numbers
from rankreplay.logs.cells.problems import RowProblem, RowProblems, describe
from rankreplay.logs.files.file import File
from rankreplay.logs.files.find import open_files
from rankreplay.logs.rows.checks import check_range
from rankreplay.logs.rows.names import ROLES
from rankreplay.logs.rows.reader import ColumnReader, Use
from rankreplay.logs.rows.wanted import VALUE
from rankreplay.logs.rows.whole import read_pieces
from rankreplay.logs.side_table import KEY, Columns, SideTable
from rankreplay.logs.tables import add_columns
from rankreplay.scenario.log import FileSettings, without_secrets

_ROW = "row"  # In the table, from 0.

_Scored = tuple[Columns, list[RowProblem]]  # Of one piece, whose rows are numbered from 0.


@dataclass(frozen=True, eq=False)
class JoinedScores:
    name: str  # For messages.
    table: SideTable  # As `Wanted` takes it.

    def mismatch(self, rows: int, missing: int, example: Any, elsewhere: int = 0) -> list[str]:
        """Notes on the file's unused rows; an error if `missing` of the log's `rows` have no score.

        `example` has the ids of one such row, by role. A history used `elsewhere` scores.
        """
        spare = max(self.table.rows - (rows - missing) - elsewhere, 0)
        unused = f"{spare:,} of its {self.table.rows:,} rows match no row of the log"
        if missing:
            ids = ", ".join(f"{role} {value!r}" for role, value in example.items())
            raise InputError(
                f"{self.name} has no score for {missing:,} of the log's {rows:,} rows, such as "
                f"{ids}; and {unused}. Score every candidate of this log, or leave the others out "
                "with [log] filter."
            )
        return [f"{self.name}: {unused}."] if spare else []


def read_scores(
    path: str, where: str, policy: str, roles: Mapping[str, str], rule: str = "finite"
) -> JoinedScores:
    """`roles` has the log's own names for request and item. `rule` is as in `Wanted`."""
    name = f"{where}: {without_secrets(path)}"
    files, reader = open_files(FileSettings(), path), ColumnReader(FileSettings())
    ids = [_id_column(name, files[0], role, roles.get(role) or role) for role in ROLES]
    uses = add_columns(reader, files, ids)
    score = _score_column(name, files[0], policy, [c for c in uses if c not in ids])
    request, item, number = (uses[column] for column in (*ids, score))
    reader = reader.narrowed([request, item, number])

    def scored(values: dict[str, pl.Series], _: RowProblems) -> _Scored:
        scores = as_numbers(values[number.name], files[0].decimal).to_numpy()
        problems = RowProblems(np.arange(scores.size))
        check_range(scores, rule, f"column {score!r}", problems)
        pair = [values[use.name].alias(use.column) for use in (request, item)]
        flag_empty(pair, problems)
        return {KEY: hash_together(pair), VALUE: scores}, problems.found

    table, problems = read_pieces(files, reader, scored, _collected)
    if table.repeats(KEY).size:  # Only now is it worth keeping the number of each row.
        repeats = read_pieces(files, reader, scored, _numbered).repeats(_ROW)
        row = int(repeats.min())
        cell = read_pieces(files, reader, partial(_column, item), partial(_cell, row))
        problems.append(repeated_item("request", item.column, row, cell, repeats.size))
    refuse(problems, lambda row: f"{name}, data row {row + 1:,}")
    return JoinedScores(name, table)


def flag_empty(ids: list[pl.Series], problems: RowProblems) -> None:
    for column in ids:
        problems.flag(column.is_null(), f"column {column.name!r}", None, "is empty", "Fill it in.")


def repeated_item(owner: str, column: str, row: int, item: Any, count: int) -> RowProblem:
    """An `owner` is a request or a query."""
    what, fix = f"is in its {owner} twice", f"Keep one score for each {owner} and item."
    return RowProblem(f"column {column!r}", what, fix, row, item, count)


def refuse(problems: list[RowProblem], place: Callable[[int], str]) -> None:
    if problems:
        raise InputError("\n".join(describe(problems, place)))


def _collected(pieces: Iterator[_Scored], rows: int) -> tuple[SideTable, list[RowProblem]]:
    table, problems = SideTable(rows, {VALUE: float}), []
    for columns, found in pieces:
        problems += [replace(one, row=one.row + table.rows) for one in found]
        table.add(columns)
    return table, problems


def _numbered(pieces: Iterator[_Scored], rows: int) -> SideTable:
    table = SideTable(rows, {_ROW: np.int64})
    for columns, _ in pieces:
        keys = columns[KEY]
        table.add({KEY: keys, _ROW: table.rows + np.arange(keys.size)})
    return table


def _column(use: Use, values: dict[str, pl.Series], _: RowProblems) -> pl.Series:
    return values[use.name]


def _cell(row: int, pieces: Iterator[pl.Series], _: int) -> Any:
    for piece in pieces:
        if row < len(piece):
            return piece[row]
        row -= len(piece)
    return None


def _id_column(name: str, file: File, role: str, own: str) -> str:
    if found := file.find(own) or file.find(role):
        return found
    raise InputError(
        f"{name} has no column {own!r}, and scores are joined on request and item. "
        f"{did_you_mean(own, file.columns)}"
    )


def _score_column(name: str, file: File, policy: str, others: list[str]) -> str:
    found = file.find(policy) or file.find("score")
    if found in others:
        return str(found)
    if len(others) == 1:
        return others[0]
    raise InputError(
        f"{name} needs one column of scores beside request and item. Name it 'score' or "
        f"{policy!r}. It has: {', '.join(others) or 'no other column'}."
    )
