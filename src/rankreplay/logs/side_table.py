"""Numbers by the hash of their ids, to be joined to a log. There may be more than memory holds.

This is a partitioned hash join. Both sides are dealt into parts by their hashes, each part is
joined by itself, and the matches are dealt back to the pieces of the log that asked for them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rankreplay.base.jit import frozen, inline, kernel
from rankreplay.base.moving import gather
from rankreplay.base.workers import cores, in_parallel
from rankreplay.logs.grouping import order_by_part
from rankreplay.logs.spool import Handle, Spool

MEMORY_BYTES = 1 << 25  # For a table, and again for a join. The rest goes to a temporary file.
PART_ROWS = 1 << 18  # The index of so many rows stays in the processor's cache.
MOST_PARTS = 256  # Each piece gives rows to each part, and tiny shares are slow to fetch.

KEY = "key"  # The column of hashes.
AT = "at"  # In a match: which of the hashes that were asked for.

Columns = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class KeyIndex:
    """Rows in memory, found by their keys. Several may have the same key."""

    columns: Columns
    slots: np.ndarray  # A hash table of each key's first row.
    following: np.ndarray  # For each row, the next with its key, or -1.

    @classmethod
    def of(cls, columns: Columns) -> "KeyIndex":
        keys = frozen(columns[KEY])
        slots = np.full(1 << (2 * keys.size).bit_length(), -1, np.int32)
        return cls(columns, frozen(slots), frozen(_link(keys, slots)))

    @property
    def repeats(self) -> np.ndarray:
        """The rows whose key an earlier row has."""
        return self.following[self.following >= 0]

    def matches(self, keys: np.ndarray, names: Iterable[str]) -> Columns:
        """`AT` and these columns, for each match: in the order of `keys`, then of the rows."""
        own = frozen(self.columns[KEY]), frozen(self.slots), frozen(self.following)
        at, row = _match(*own, frozen(keys))
        return {AT: at} | {name: gather(self.columns[name], row) for name in names}


class SideTable:
    """It is filled once, a piece at a time, and may then be joined to several logs."""

    def __init__(self, most_rows: int, types: Mapping[str, Any]) -> None:
        self._parts = min(1 + most_rows // PART_ROWS, MOST_PARTS)
        self._dealt = _Dealt(Spool(MEMORY_BYTES), {KEY: np.uint64, **types})
        self.rows = 0

    def add(self, piece: Columns) -> None:
        order, starts = order_by_part(piece[KEY], self._parts)
        self._dealt.add({name: gather(own, order) for name, own in piece.items()}, starts)
        self.rows += order.size

    def whole(self, names: Sequence[str]) -> KeyIndex:
        return KeyIndex.of(self._dealt.between(0, self._parts, [KEY, *names]))

    def repeats(self, name: str) -> np.ndarray:
        """This column, on the rows whose key an earlier row has."""

        def within(part: int) -> np.ndarray:
            index = self._index(part, [name])
            return index.columns[name][index.repeats]

        return np.concatenate(list(in_parallel(within, range(self._parts))))

    def join(self, asked: Iterable[np.ndarray], names: Sequence[str]) -> list["Matches"]:
        """For each array of keys, its matches. Those of one key stay in the table's order."""
        spool = Spool(MEMORY_BYTES)
        wanted, pieces = _Dealt(spool, {KEY: np.uint64, AT: np.int32}), 0
        for keys in asked:
            order, starts = order_by_part(keys, self._parts)
            wanted.add({KEY: gather(keys, order), AT: order.astype(np.int32)}, starts)
            pieces += 1

        def within(part: int) -> tuple[Columns, np.ndarray]:
            own = wanted.between(part, part + 1, [KEY, AT])
            found = self._index(part, names).matches(own[KEY], names)
            starts = np.searchsorted(found[AT], wanted.offsets(part, part + 1))
            return found | {AT: gather(own[AT], found[AT])}, starts

        types = {AT: np.int32} | {name: self._dealt.types[name] for name in names}
        matched = _Dealt(Spool(MEMORY_BYTES), types)
        for found, starts in in_parallel(within, range(self._parts), ahead=cores() + 1):
            matched.add(found, starts)
        return [Matches(partial(matched.between, n, n + 1, [*types])) for n in range(pieces)]

    def _index(self, part: int, names: Sequence[str]) -> KeyIndex:
        return KeyIndex.of(self._dealt.between(part, part + 1, {KEY, *names}))


@dataclass(frozen=True)
class Matches:
    """They are fetched when they are needed, or when they are sent to another process."""

    fetch: partial[Columns]

    def __reduce__(self) -> tuple[type, tuple[partial[Columns]]]:
        return Matches, (partial(dict, self.fetch()),)


class _Dealt:
    """Pieces go in, each cut into the same number of shares. A share of every piece comes out."""

    def __init__(self, spool: Spool, types: Mapping[str, Any]) -> None:
        self._spool, self.types = spool, types
        self._pieces: list[tuple[dict[str, Handle], np.ndarray]] = []

    def add(self, piece: Columns, starts: np.ndarray) -> None:
        handles = {name: self._spool.put_array(piece[name]) for name in self.types}
        self._pieces.append((handles, starts))

    def offsets(self, first: int, end: int) -> np.ndarray:
        """Where each piece's rows start in `between`, and then where the last one's end."""
        return np.cumsum([0, *(starts[end] - starts[first] for _, starts in self._pieces)])

    def between(self, first: int, end: int, names: Iterable[str]) -> Columns:
        """The shares from `first` up to `end`, piece after piece."""
        offsets = self.offsets(first, end).tolist()
        columns = {name: np.empty(offsets[-1], self.types[name]) for name in names}
        for number, (handles, starts) in enumerate(self._pieces):
            for name, column in columns.items():
                out = column[offsets[number] : offsets[number + 1]]
                self._spool.read_into(out, handles[name], int(starts[first]))
        return columns


@inline
def _slot_of(key: np.uint64, keys: np.ndarray, slots: np.ndarray) -> np.uint64:
    # The highest bits chose the part, so the lowest choose the slot.
    mask = np.uint64(slots.size - 1)
    slot = key & mask
    while slots[slot] >= 0 and keys[np.uint32(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _link(keys: np.ndarray, slots: np.ndarray) -> np.ndarray:
    following = np.empty(keys.size, np.int32)
    for row in range(keys.size - 1, -1, -1):
        slot = _slot_of(keys[row], keys, slots)
        following[row] = slots[slot]
        slots[slot] = row
    return following


@kernel
def _match(
    keys: np.ndarray, slots: np.ndarray, following: np.ndarray, asked: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    first, count = np.empty(asked.size, np.int32), 0
    for i in range(asked.size):
        first[i] = slots[_slot_of(asked[i], keys, slots)]
    for row in first:
        while row >= 0:
            count += 1
            row = following[np.uint32(row)]
    at, rows, count = np.empty(count, np.int32), np.empty(count, np.int32), 0
    for i in range(asked.size):
        row = first[i]
        while row >= 0:
            at[count], rows[count] = i, row
            count += 1
            row = following[np.uint32(row)]
    return at, rows
