"""A system's own result lists, from a file: one for each query, or one for each request."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rankreplay.base.batch import Batch
from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.base.groups import marked
from rankreplay.base.hashing import HashIndex, combine
from rankreplay.base.jit import frozen
from rankreplay.logs.cells.ids import as_text, hash_ids
from rankreplay.logs.cells.numbers import as_numbers
from rankreplay.logs.cells.problems import RowProblems, describe
from rankreplay.logs.files.file import File, notes_on
from rankreplay.logs.files.find import open_files
from rankreplay.logs.files.trec import read_run
from rankreplay.logs.grouping import order_by
from rankreplay.logs.joined_scores import flag_empty, flag_repeats
from rankreplay.logs.rows.checks import check_range
from rankreplay.logs.side_table import KEY, KeyIndex
from rankreplay.logs.tables import plain_columns, table_of
from rankreplay.scenario.log import FileSettings, without_secrets

_SORTED_ROWS = 4096  # A few lists are sorted at a time, because they fit in the cache.


@dataclass(frozen=True, eq=False)
class Ranking:
    """List `n` holds entries `starts[n]` to `starts[n + 1]`, best first.

    Called on rows of a log, it gives their scores.
    """

    name: str  # For messages.
    by: str  # The role that picks a request's list: query or request.
    lists: HashIndex
    starts: np.ndarray  # With an empty list at the end, for a request that has none.
    entries: HashIndex  # Of each list and item together.
    item: np.ndarray
    item_names: pl.Series
    scores: np.ndarray  # With a last one, below the rest, for an item that is not listed.
    notes: Sequence[str] = ()

    @property
    def columns(self) -> tuple[str, str]:
        return self.by, "item"

    def __call__(self, frame: pl.DataFrame) -> np.ndarray:
        return self.scores[self.entry(hash_ids(frame[self.by]), hash_ids(frame["item"]))]

    def entry(self, ids: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The number of each, or -1. Within a list, a lower number ranks higher."""
        return self.entries.find(combine(ids, items))

    def ids_of(self, batch: Batch) -> np.ndarray:
        """What each request's list is found by."""
        if self.by == "request":
            return batch.request
        return hash_ids(batch.labels["query"].gather(batch.starts[:-1]))

    def entry_of_rows(self, batch: Batch) -> np.ndarray:
        return self.entry(batch.per_row(self.ids_of(batch)), batch.item)

    def covers(self, batch: Batch) -> np.ndarray:
        """Whether each request has a list."""
        return self.lists.find(self.ids_of(batch)) >= 0

    def top(self, batch: Batch, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The first entries of each request's list, and the request of each."""
        own = self.lists.find(self.ids_of(batch)) % (len(self.lists) + 1)
        first = self.starts[own]
        sizes = np.minimum(self.starts[own + 1] - first, most)
        request = np.repeat(np.arange(own.size), sizes)
        return (first - (np.cumsum(sizes) - sizes))[request] + np.arange(request.size), request


def read_ranking(path: str, where: str, policy: str, roles: Mapping[str, str]) -> Ranking:
    """`roles` has the log's own names for query, request and item."""
    name = f"{where}: {without_secrets(path)}"
    if (run := read_run(path)) is not None:
        ids, numbers = run.select("query", "item"), run.select("score", "rank")
        return _checked(name, "query", ids, numbers, ".", lambda row: f"line {run['line'][row]:,}")

    files = open_files(FileSettings(), path)
    file = files[0]
    request, query, item = (
        file.find(roles.get(role) or role) or file.find(role)
        for role in ("request", "query", "item")
    )
    owner = request or query
    if not (owner and item):
        lacks = roles.get(role := "item" if owner else "query") or role
        raise InputError(
            f"{name} has no column {lacks!r}. A ranking has query (or request), item, and score "
            f"or rank; or else it is a TREC run file. {did_you_mean(lacks, file.columns)}"
        )
    others = [name for name in plain_columns(file, [owner, item]) if name not in (owner, item)]
    order = _order_columns(name, file, others, policy)
    table = table_of(files, [owner, item], [owner, item, *order.values()], FileSettings())
    numbers = pl.DataFrame({kind: table[own] for kind, own in order.items()})
    by, place = "request" if request else "query", lambda row: f"data row {row + 1:,}"
    ranking = _checked(name, by, table[[owner, item]], numbers, file.decimal, place)
    return replace(ranking, notes=notes_on(files))


def _order_columns(name: str, file: File, columns: list[str], policy: str) -> dict[str, str]:
    """No other name is guessed at: a rank that was taken for a score would reverse each list."""
    rank = file.find("rank") or file.find("position")
    scores = (own for own in map(file.find, (policy, "score")) if own in columns and own != rank)
    named = {"score": next(scores, None), "rank": rank}
    if found := {kind: own for kind, own in named.items() if own and own in columns}:
        return found
    raise InputError(
        f"{name} needs a column 'score', where higher is better, or 'rank', where lower is. It "
        f"has: {', '.join(file.columns)}."
    )


def _checked(
    name: str,
    by: str,
    ids: pl.DataFrame,
    written: pl.DataFrame,
    decimal: str,
    place: Callable[[int], str],
) -> Ranking:
    if not ids.height:
        raise InputError(f"{name} has no rows.")
    problems = RowProblems(np.arange(ids.height))
    flag_empty(ids.get_columns(), problems)
    owner, item = (frozen(hash_ids(one)) for one in ids)
    repeats = KeyIndex.of({KEY: combine(owner, item)}).repeats
    flag_repeats(marked(repeats, ids.height), by, ids.to_series(1), problems)
    numbers = {one.name: as_numbers(one, decimal).to_numpy() for one in written}
    for kind, values in numbers.items():
        unread = np.isnan(values) & written[kind].is_not_null().to_numpy()
        problems.flag(unread, f"the {kind}", written[kind], "is not a number", "Correct it.")
        check_range(values, "finite", f"the {kind}", problems)
    if problems.found:
        raise InputError("\n".join(describe(problems.found, lambda row: f"{name}, {place(row)}")))

    lists, entries = HashIndex(), HashIndex()
    number, rank = lists.add(owner), numbers.get("rank", np.zeros(ids.height))
    score = numbers.get("score", -rank)
    order, starts = order_by(frozen(number), len(lists) + 1)
    for rows in np.split(order, starts[starts.searchsorted(range(0, order.size, _SORTED_ROWS))]):
        rows[:] = rows[np.lexsort((item[rows], rank[rows], -score[rows], number[rows]))]
    _refuse_reversed(name, number[order], rank[order])
    entries.add(combine(owner, item)[order])
    return Ranking(
        name,
        by,
        lists,
        starts,
        entries,
        item[order],
        as_text(ids.to_series(1)).gather(order),
        np.append(score[order], score.min() - max(abs(score.min()), 1)),
    )


def _refuse_reversed(name: str, number: np.ndarray, rank: np.ndarray) -> None:
    """Both are in the order of the scores. A distance, say, is better when it is lower."""
    steps = np.diff(rank)[np.diff(number) == 0]
    if (steps < 0).sum() > (steps > 0).sum():
        raise InputError(
            f"{name}: its ranks and its scores give opposite orders. A higher score must be "
            "better, and a lower rank. Correct the one that is not, or leave it out."
        )
