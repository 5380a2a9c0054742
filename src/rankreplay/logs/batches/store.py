"""Where batches are made and kept. This store uses one machine; `cluster` has the other."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, Protocol, TypeVar

from rankreplay.base.batch import Batch
from rankreplay.base.workers import cores, in_parallel
from rankreplay.logs.batches.packed import Packed
from rankreplay.logs.rows.rows import Rows
from rankreplay.logs.rows.tally import Tally
from rankreplay.logs.shelf import Shelf, Ticket

Answer = TypeVar("Answer")
Report = TypeVar("Report")

MEMORY_BYTES = 700 << 20

Split = Callable[[Any], tuple[list[Rows], Tally]]


class Store(Protocol):
    def make(
        self, work: Callable[[Any], tuple[Packed | None, Report]], pieces: Iterable[Any]
    ) -> Iterator[Report]:
        """Keep the batch that `work` makes of each piece, and pass on its report."""

    def shuffle(
        self, split: Split, pieces: Sequence[Any], parts: int, tally: Tally
    ) -> Iterable[Any]:
        """Split each piece into parts. Gives `make` the list of `Rows` of each part."""

    def map(self, work: Callable[[Batch], Answer]) -> Iterator[Answer]: ...

    def clear(self) -> None: ...

    def __len__(self) -> int: ...


class LocalStore:
    def __init__(self, executor: Executor | None) -> None:
        self._executor = executor
        self._shelf = Shelf(MEMORY_BYTES)
        self._tickets: list[Ticket] = []
        self._dealt = Shelf(0)

    def make(
        self, work: Callable[[Any], tuple[Packed | None, Report]], pieces: Iterable[Any]
    ) -> Iterator[Report]:
        for packed, report in in_parallel(work, pieces, self._executor, cores() + 1):
            if packed:
                self._tickets.append(self._shelf.put(packed))
            yield report

    def shuffle(
        self, split: Split, pieces: Sequence[Any], parts: int, tally: Tally
    ) -> Iterable[Any]:
        tickets: list[list[Ticket]] = []
        for dealt, found in in_parallel(split, pieces, self._executor, cores() + 1):
            if not tickets:  # Unless the dealt rows are few, leave the memory to the batches.
                fits = sum(map(sys.getsizeof, dealt)) * len(pieces) <= MEMORY_BYTES // 2
                self._dealt = Shelf(MEMORY_BYTES * fits)
            tickets.append([self._dealt.put(rows) for rows in dealt])
            tally.add(found)
        return self._parts(tickets, parts)

    def _parts(self, tickets: list[list[Ticket]], parts: int) -> Iterator[list[Rows]]:
        for part in range(parts):
            yield [self._dealt.take(own[part]) for own in tickets]
        self._dealt.close()

    def map(self, work: Callable[[Batch], Answer]) -> Iterator[Answer]:
        batches = (self._shelf.get(ticket) for ticket in self._tickets)
        return in_parallel(partial(on_batch, work), batches, self._executor)

    def clear(self) -> None:
        self._shelf.close()
        self._dealt.close()
        self._shelf, self._tickets = Shelf(MEMORY_BYTES), []

    def __len__(self) -> int:
        return len(self._tickets)


def on_batch(work: Callable[[Batch], Answer], packed: Packed) -> Answer:
    return work(packed.unpacked())
