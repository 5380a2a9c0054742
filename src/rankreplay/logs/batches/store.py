"""Where batches are made and kept. This store uses one machine; `cluster` has the other."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.workers import cores, in_parallel
from rankreplay.logs.rows.rows import CheckedRows
from rankreplay.logs.rows.summary import ReadSummary
from rankreplay.logs.spool import Handle, Spool

Answer = TypeVar("Answer")
Report = TypeVar("Report")

MEMORY_BYTES = 450 << 20

Split = Callable[[Any], tuple[list[CheckedRows], ReadSummary]]


class Store(Protocol):
    def make(
        self, work: Callable[[Any], tuple[Batch | None, Report]], pieces: Iterable[Any]
    ) -> Iterator[Report]:
        """Keep the batch that `work` makes of each piece, and pass on its report."""

    def shuffle(
        self, split: Split, pieces: Sequence[Any], parts: int, summary: ReadSummary
    ) -> Iterable[Any]:
        """Split each piece into parts. Gives `make` the list of `CheckedRows` of each part."""

    def add_number(self, name: str, values: Iterable[np.ndarray]) -> None:
        """Give each batch, in turn, one more of its `numbers`."""

    def map(self, work: Callable[[Batch], Answer]) -> Iterator[Answer]: ...

    def clear(self) -> None: ...

    def __len__(self) -> int: ...


class LocalStore:
    def __init__(self, executor: Executor | None) -> None:
        self._executor = executor
        self._spool = Spool(MEMORY_BYTES)
        self._handles: list[Handle] = []
        self._added: dict[str, list[Handle]] = {}
        self._dealt = Spool(0)

    def make(
        self, work: Callable[[Any], tuple[Batch | None, Report]], pieces: Iterable[Any]
    ) -> Iterator[Report]:
        for batch, report in in_parallel(work, pieces, self._executor, cores() + 1):
            if batch:
                self._handles.append(self._spool.put(batch))
            yield report

    def shuffle(
        self, split: Split, pieces: Sequence[Any], parts: int, summary: ReadSummary
    ) -> Iterable[Any]:
        handles: list[list[Handle]] = []
        for dealt, found in in_parallel(split, pieces, self._executor, cores() + 1):
            if not handles:  # Unless the dealt rows are few, leave the memory to the batches.
                fits = sum(map(sys.getsizeof, dealt)) * len(pieces) <= MEMORY_BYTES // 2
                self._dealt = Spool(MEMORY_BYTES * fits)
            handles.append([self._dealt.put(rows) for rows in dealt])
            summary.add(found)
        return self._parts(handles, parts)

    def _parts(self, handles: list[list[Handle]], parts: int) -> Iterator[list[CheckedRows]]:
        for part in range(parts):
            yield [self._dealt.take(own[part]) for own in handles]
        self._dealt.close()

    def add_number(self, name: str, values: Iterable[np.ndarray]) -> None:
        self._added[name] = [self._spool.put(own) for own in values]

    def map(self, work: Callable[[Batch], Answer]) -> Iterator[Answer]:
        batches = map(self._batch, range(len(self)))
        return in_parallel(partial(on_batch, work), batches, self._executor)

    def _batch(self, number: int) -> Batch:
        batch = self._spool.get(self._handles[number])
        for name, handles in self._added.items():
            batch = batch.with_number(name, self._spool.get(handles[number]))
        return batch

    def clear(self) -> None:
        self._spool.close()
        self._dealt.close()
        self._spool, self._handles, self._added = Spool(MEMORY_BYTES), [], {}

    def __len__(self) -> int:
        return len(self._handles)


def on_batch(work: Callable[[Batch], Answer], batch: Batch) -> Answer:
    return work(replace(batch))  # A copy, so that what it works out is not kept.
