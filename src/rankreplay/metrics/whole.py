"""Runs the metrics over whole columns in memory, in pieces that fit the cache, on every core."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from rankreplay.base.workers import cores, in_parallel
from rankreplay.metrics import columns, pointwise
from rankreplay.metrics.columns import Column
from rankreplay.metrics.groups import add_by_group
from rankreplay.metrics.roc import Roc, click_levels
from rankreplay.metrics.shown import Outcomes

_PIECE = 1 << 16
_MAX_THREADS = 8

Answer = TypeVar("Answer")


def _in_shares(work: Callable[[Iterator[slice]], Answer], size: int) -> list[Answer]:
    """Give each thread one stretch of the rows, as a series of pieces."""
    threads = min(cores(), _MAX_THREADS, size // (4 * _PIECE) + 1)
    ends = [size * share // threads for share in range(threads + 1)]

    def share(index: int) -> Answer:
        first, last = ends[index : index + 2]
        return work(slice(row, min(row + _PIECE, last)) for row in range(first, last, _PIECE))

    return [share(0)] if threads == 1 else list(in_parallel(share, range(threads)))


def roc(outcomes: Outcomes, scores: np.ndarray) -> Roc:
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

    shares = _in_shares(lambda pieces: [of_piece(rows) for rows in pieces], values.size)
    parts = [part for share in shares for part in share] or [of_piece(slice(0, 0))]
    return {name: sum(part[name][0] for part in parts) for name in parts[0]}


def listwise_sums(
    outcomes: Outcomes, scores: np.ndarray, requests: Column, depth: int | None = None
) -> pointwise.Sums:
    order, starts = columns.grouped(requests, scores.size)
    if order is not None:
        outcomes, scores = outcomes.take(order), scores[order]
    terms = outcomes.by_request(starts, depth).terms(scores)
    return {name: values.sum() for name, values in terms.items()}
