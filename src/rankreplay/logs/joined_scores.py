"""Scores from a file of their own, joined to the log on request and item."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.base.hashing import HashIndex
from rankreplay.logs.cells.ids import hash_together
from rankreplay.logs.cells.numbers import as_numbers
from rankreplay.logs.cells.problems import RowProblems
from rankreplay.logs.files.file import File, notes_on
from rankreplay.logs.files.find import open_files
from rankreplay.logs.rows.checks import as_array, check_range
from rankreplay.logs.rows.formula import Values
from rankreplay.logs.rows.names import ROLES
from rankreplay.logs.rows.reader import ColumnReader, Reread, Use
from rankreplay.logs.rows.wanted import VALUE
from rankreplay.logs.rows.whole import read_pieces
from rankreplay.logs.side_table import KEY, Columns, SideTable
from rankreplay.logs.tables import plain_columns
from rankreplay.scenario.log import FileSettings, without_secrets

_RANK = re.compile(r"(?i)(^|[\W_])(rank|ranking|position|pos|slot|order)$")


@dataclass(frozen=True, eq=False)
class JoinedScores:
    name: str  # For messages.
    table: SideTable  # As `Wanted` takes it.
    notes: list[str]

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
        return self.notes + [f"{self.name}: {unused}."] * bool(spare)


def read_scores(
    path: str, where: str, policy: str, roles: Mapping[str, str], rule: str = "finite"
) -> JoinedScores:
    """`roles` has the log's own names for request and item. `rule` is as in `Wanted`."""
    name = f"{where}: {without_secrets(path)}"
    files, reader = open_files(FileSettings(), path), ColumnReader(FileSettings())
    ids = [_id_column(name, files[0], role, roles.get(role) or role) for role in ROLES]
    others = [column for column in plain_columns(files[0], ids) if column not in ids]
    score = _score_column(name, files[0], policy, others)
    request, item = (reader.add(Use(column, "id"), files) for column in ids)
    number, repeated = reader.add(Use(score, "number"), files), HashIndex()

    def scored(values: Values, problems: RowProblems) -> Columns:
        scores = as_array(values[number.name])
        check_range(scores, rule, f"column {score!r}", problems)
        pair = [values[use.name].alias(use.column) for use in (request, item)]
        flag_empty(pair, problems)
        keys = hash_together(pair)
        if len(repeated):
            flag_repeats(repeated.find(keys) >= 0, "request", pair[1], problems)
        return {KEY: keys, VALUE: scores}

    def collected(pieces: Iterator[Columns], rows: int) -> SideTable:
        table = SideTable(rows, {VALUE: float})
        for columns in pieces:
            table.add(columns)
        if not len(repeated) and repeated.add(table.repeats(KEY)).size:
            raise Reread({}, {})  # Only now is it worth finding their rows.
        return table

    table = read_pieces(files, reader, scored, collected)
    return JoinedScores(name, table, notes_on(files))


def flag_empty(ids: list[pl.Series], problems: RowProblems) -> None:
    for column in ids:
        problems.flag(column.is_null(), f"column {column.name!r}", None, "is empty", "Fill it in.")


def flag_repeats(marked: np.ndarray, owner: str, items: pl.Series, problems: RowProblems) -> None:
    """An `owner` is a request or a query."""
    what, fix = f"is in its {owner} twice", f"Keep one score for each {owner} and item."
    problems.flag(marked, f"column {items.name!r}", items, what, fix)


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
    if len(others) == 1 and _RANK.search(others[0]) and _is_whole(file, others[0]):
        raise InputError(
            f"{name} has only {others[0]!r}, and a rank that was taken for a score would reverse "
            "each list. Give the file as `ranking`, with a column 'rank'. If higher is better, "
            "name the column 'score'."
        )
    if len(others) == 1:
        return others[0]
    raise InputError(
        f"{name} needs one column of scores beside request and item. Name it 'score' or "
        f"{policy!r}. It has: {', '.join(others) or 'no other column'}."
    )


def _is_whole(file: File, column: str) -> bool:
    return (as_numbers(file.first_values(column), file.decimal) % 1 == 0).all()
