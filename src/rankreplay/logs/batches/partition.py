"""Deal the rows into batches so that every request is whole.

Most logs keep a request's rows together. Then each piece of the log is a batch, but for its first
and last requests, which may run on in a neighbour: those make batches of their own. If any request
still turns up in two places, the rows are dealt out by the hash of their request.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.progress import progress
from rankreplay.logs.batches.build import build
from rankreplay.logs.batches.store import Store
from rankreplay.logs.files.file import Slice
from rankreplay.logs.grouping import all_differ, disjoint, grouping_order, order_by_part, runs
from rankreplay.logs.rows.plan import ReadPlan
from rankreplay.logs.rows.read import read_rows
from rankreplay.logs.rows.rows import CheckedRows, joined
from rankreplay.logs.rows.summary import ReadSummary

BATCH_ROWS = 1 << 19

Step = TypeVar("Step")


class Scattered(Exception):
    """Some request's rows are not together."""


@dataclass
class _PieceRead:
    summary: ReadSummary
    requests: np.ndarray | None = None  # Sorted hashes.
    edges: CheckedRows | None = None


def fill(store: Store, plan: ReadPlan, slices: list[Slice], rows: int) -> ReadSummary:
    """Make the batches. `rows` is how many rows of the files make one batch."""
    store.clear()
    pieces = _pieces(slices, rows)
    if len(pieces) == 1 or not plan.grouped:
        return _total(store.make(partial(_from_piece, plan), pieces), len(pieces), ReadSummary())
    # Once glibc has freed one large block, it reuses smaller ones, which saves page faults.
    np.empty(30 << 20, np.uint8)
    with suppress(Scattered):
        return _in_order(store, plan, pieces)
    store.clear()
    # Each piece gives some rows to each part. Longer pieces keep those shares from being tiny.
    parts, summary = len(pieces), ReadSummary()
    progress("Bringing the rows of each request together")
    longer = _pieces(slices, rows * min(1 + parts // 128, 4))
    dealt = store.shuffle(partial(_split, plan, parts), longer, parts, summary)
    return _total(store.make(partial(_from_parts, plan), dealt), parts, summary)


def _pieces(slices: list[Slice], rows: int) -> list[list[Slice]]:
    """Small files, and the ends of large ones, share a piece."""
    pieces: list[list[Slice]] = []
    room = 0
    for part in slices:
        if part.rows > room:
            pieces.append([])
            room = rows + rows // 2
        pieces[-1].append(part)
        room -= part.rows
    return pieces


def _counted(steps: Iterable[Step], total: int) -> Iterator[Step]:
    for done, step in enumerate(steps, 1):
        if total > 1:
            progress("Reading the log", done, total)
        yield step


def _total(reports: Iterable[_PieceRead], count: int, summary: ReadSummary) -> ReadSummary:
    for report in _counted(reports, count):
        summary.add(report.summary)
    return summary


def _in_order(store: Store, plan: ReadPlan, pieces: list[list[Slice]]) -> ReadSummary:
    reports = list(_counted(store.make(partial(_from_middle, plan), pieces), len(pieces)))
    edges = joined([report.edges for report in reports if report.edges is not None])
    requests = [report.requests for report in reports if report.requests is not None]
    if not disjoint([*requests, np.unique(edges["request"])]):
        raise Scattered
    parts = _deal(edges, 1 + len(edges) // BATCH_ROWS)
    reports += store.make(partial(_from_parts, plan), ([part] for part in parts))
    return _total(reports, 1, ReadSummary())


def _from_piece(plan: ReadPlan, piece: Sequence[Slice]) -> tuple[Batch | None, _PieceRead]:
    rows, summary = read_rows(plan, piece)
    return _grouped(plan, rows, summary), _PieceRead(summary)


def _from_parts(plan: ReadPlan, parts: Sequence[CheckedRows]) -> tuple[Batch | None, _PieceRead]:
    summary = ReadSummary()
    return _grouped(plan, joined(parts), summary), _PieceRead(summary)


def _from_middle(plan: ReadPlan, piece: Sequence[Slice]) -> tuple[Batch | None, _PieceRead]:
    rows, summary = read_rows(plan, piece)
    if not len(rows):
        return None, _PieceRead(summary, edges=rows)
    hashes = rows["request"]
    starts = runs(hashes)
    if not all_differ(hashes[starts[:-1]]):
        raise Scattered
    if starts.size <= 3:
        return None, _PieceRead(summary, edges=rows)
    first, last = int(starts[1]), int(starts[-2])
    edges = rows.take(np.r_[:first, last : len(rows)])
    batch = build(plan, rows.between(first, last), starts[1:-1] - first, summary)
    return batch, _PieceRead(summary, np.sort(hashes[starts[1:-2]]), edges)


def _grouped(plan: ReadPlan, rows: CheckedRows, summary: ReadSummary) -> Batch | None:
    if not len(rows):
        return None
    hashes = rows["request"]
    if not plan.grouped:
        return build(plan, rows, runs(hashes), summary)
    for some in (hashes[:4096], hashes):  # The first test is quick, and settles it if shuffled.
        starts = runs(some)
        if not all_differ(some[starts[:-1]]):
            order, starts = grouping_order(hashes)
            return build(plan, rows.take(order), starts, summary)
    return build(plan, rows, starts, summary)


def _split(
    plan: ReadPlan, parts: int, piece: Sequence[Slice]
) -> tuple[list[CheckedRows], ReadSummary]:
    rows, summary = read_rows(plan, piece)
    return _deal(rows, parts), summary


def _deal(rows: CheckedRows, parts: int) -> list[CheckedRows]:
    return rows.dealt(*order_by_part(rows["request"], parts))
