"""Runs the metrics over whole columns in memory, in pieces that fit the cache, on every core."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from rankreplay.base.groups import add_by_group, ratio
from rankreplay.base.workers import cores, in_parallel
from rankreplay.metrics import columns, pointwise
from rankreplay.metrics.columns import Column
from rankreplay.metrics.listwise import Lists
from rankreplay.metrics.roc import Roc, click_levels, pairs_above
from rankreplay.metrics.shown import ClickCounts

_PIECE = 1 << 17  # Rows whose columns fit the cache, and outlast the Python between the loops.
_MAX_THREADS = 8
_MANY_CLICKS = 1_000_000  # From here their look-up table outgrows the cache, and sorting wins.

Answer = TypeVar("Answer")


def _in_shares(work: Callable[[Iterator[slice]], Answer], size: int) -> list[Answer]:
    """Give each thread one stretch of the rows, as a series of pieces."""
    threads = min(cores(), _MAX_THREADS, size // (4 * _PIECE) + 1)
    ends = [size * share // threads for share in range(threads + 1)]

    def share(index: int) -> Answer:
        first, last = ends[index : index + 2]
        return work(slice(row, min(row + _PIECE, last)) for row in range(first, last, _PIECE))

    return [share(0)] if threads == 1 else list(in_parallel(share, range(threads)))


def auc(outcomes: ClickCounts, scores: np.ndarray) -> float:
    if not outcomes.plain or np.count_nonzero(outcomes.clicks) < _MANY_CLICKS:
        return roc(outcomes, scores).auc()

    def ordered(clicked: bool) -> np.ndarray:
        own = np.compress(outcomes.clicks == clicked, scores)
        own.sort()
        return own

    hits, misses = in_parallel(ordered, (True, False))
    right, wrong = in_parallel(lambda two: pairs_above(*two), ((hits, misses), (misses, hits)))
    pairs = hits.size * misses.size
    return float(ratio(pairs + right - wrong, 2.0 * pairs))


def roc(outcomes: ClickCounts, scores: np.ndarray) -> Roc:
    clicks = click_levels(outcomes, scores)
    ruler = clicks.ruler()

    def count(pieces: Iterator[slice]) -> np.ndarray:
        misses = np.zeros(ruler.cells)
        for rows in pieces:
            add_by_group(misses, ruler.locate(scores[rows]), outcomes.take(rows).misses)
        return misses

    first, *others = _in_shares(count, scores.size)
    return Roc(clicks, sum(others, first))


def pointwise_sums(
    clicks: Column, scores: Column, weights: Column, impressions: Column, log_loss: bool
) -> pointwise.Sums:
    outcomes, values = columns.unchecked(clicks, scores, weights, impressions)

    def of_piece(rows: slice) -> dict[str, np.ndarray]:
        part, own = outcomes.take(rows), values[rows]
        columns.check(part, own, rows.start)
        return pointwise.sums_by_group(part, own, np.array([0, own.size]), np.zeros(1), 1, log_loss)

    return _summed(of_piece, values.size)


def listwise_sums(
    outcomes: ClickCounts,
    scores: np.ndarray,
    requests: Column,
    depth: int | None = None,
    graded: bool = True,
) -> pointwise.Sums:
    def terms(part: ClickCounts, starts: np.ndarray, own: np.ndarray) -> dict[str, np.ndarray]:
        return Lists.of(part, starts, own, depth).terms

    return request_sums(outcomes, scores, requests, terms, graded)


def request_sums(
    outcomes: ClickCounts,
    scores: np.ndarray,
    requests: Column,
    terms: Callable[[ClickCounts, np.ndarray, np.ndarray], dict[str, np.ndarray]],
    graded: bool = True,
) -> pointwise.Sums:
    """It checks the values. `terms` is given some requests' outcomes, starts and scores."""
    order, starts = _grouped(requests, scores.size)
    if order is not None:
        columns.check(outcomes, scores, graded=graded)  # While rows have their own numbers.
        outcomes, scores = outcomes.take(order), scores[order]

    def of_piece(rows: slice) -> dict[str, np.ndarray]:
        """The requests that start in these rows."""
        first, last = np.searchsorted(starts, (rows.start, rows.stop))
        own = slice(starts[first], starts[last])
        part = outcomes.take(own)
        columns.check(part, scores[own], own.start, graded)
        return terms(part, starts[first : last + 1] - starts[first], scores[own])

    return _summed(of_piece, scores.size)


def _grouped(requests: Column, size: int) -> tuple[np.ndarray | None, np.ndarray]:
    """An order that puts each request's rows together (None if they are), and where each starts."""
    if requests is None or size == 0:
        return None, np.array([0, size])
    ids = columns.request_ids(requests, size)

    def runs(rows: slice) -> tuple[np.ndarray, bool]:
        """Where runs of one id start, and whether each has a higher id than the last."""
        own = ids[rows.start : rows.stop + 1]
        ends = np.flatnonzero(own[1:] != own[:-1])
        return ends + (rows.start + 1), ids.dtype.kind in "biu" and not (own[1:] < own[:-1]).any()

    found, rising = zip(*_of_pieces(runs, size), strict=True)
    starts = np.concatenate(([0], *found, [size]))
    if all(rising) or (codes := columns.numbered(ids[starts[:-1]])).max() + 1 == codes.size:
        return None, starts
    codes = np.repeat(codes, np.diff(starts))
    # Sorting request and row as one number is several times quicker than an argsort.
    order = np.sort(codes.astype(np.int64) << 32 | np.arange(size)) & 0xFFFFFFFF
    return order, np.concatenate(([0], np.cumsum(np.bincount(codes))))


def _of_pieces(work: Callable[[slice], Answer], size: int) -> list[Answer]:
    return [one for share in _in_shares(lambda own: [*map(work, own)], size) for one in share]


def _summed(terms: Callable[[slice], dict[str, np.ndarray]], size: int) -> pointwise.Sums:
    def of_piece(rows: slice) -> dict[str, float]:
        return {name: values.sum() for name, values in terms(rows).items()}

    parts = _of_pieces(of_piece, size) or [of_piece(slice(0, 0))]
    return {name: np.sum([part[name] for part in parts]) for name in parts[0]}
