"""The loops that bring rows together, and that find repeats within a request."""

import numpy as np

from rankreplay.base.hashing import factorize
from rankreplay.base.jit import frozen, kernel
from rankreplay.logs.rows.checks import MAX_POSITION

SAME_ITEM, SAME_SLOT = 1, 2


def runs(hashes: np.ndarray) -> np.ndarray:
    """Where each run of equal hashes starts, and then where the last one ends."""
    return np.concatenate(([0], np.flatnonzero(hashes[1:] != hashes[:-1]) + 1, [hashes.size]))


def all_differ(hashes: np.ndarray) -> bool:
    ordered = np.sort(hashes)
    return not (ordered[1:] == ordered[:-1]).any()


def grouping_order(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order of the rows that makes equal hashes one run, and the runs' starts."""
    codes, distinct = factorize(hashes)
    return order_by(frozen(codes), distinct.size)


@kernel
def order_by(codes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable counting sort of codes below `count`: the order, and where each code starts."""
    starts = np.zeros(count + 2, np.int64)
    for code in codes:
        starts[code + 2] += 1
    for code in range(count):
        starts[code + 2] += starts[code + 1]
    order = np.empty(codes.size, np.int64)
    for row in range(codes.size):
        order[starts[codes[row] + 1]] = row
        starts[codes[row] + 1] += 1
    return order, starts[:-1]


def repeats(starts: np.ndarray, item: np.ndarray, position: np.ndarray) -> np.ndarray:
    """For each row, whether an earlier row of its request has its item, or its slot."""
    size = 1 << max(12, int(4 * np.diff(starts).max()).bit_length())
    last_rows = np.full(size, -1, np.int32), np.full(MAX_POSITION + 1, -1, np.int32)
    return _repeats(frozen(starts), frozen(item), frozen(position), *last_rows)


@kernel
def _repeats(
    starts: np.ndarray,
    item: np.ndarray,
    position: np.ndarray,
    by_item: np.ndarray,
    by_slot: np.ndarray,
) -> np.ndarray:
    # The tables hold row numbers, so an entry from an earlier request is free with no clearing.
    found = np.zeros(item.size, np.uint8)
    mask = np.uint64(by_item.size - 1)
    for request in range(starts.size - 1):
        start = starts[request]
        for row in range(np.uint64(start), np.uint64(starts[request + 1])):
            at = item[row] & mask
            while by_item[at] >= start and item[by_item[at]] != item[row]:
                at = (at + np.uint64(1)) & mask
            slot = np.uint64(position[row])
            found[row] = SAME_ITEM * (by_item[at] >= start) + SAME_SLOT * (
                (by_slot[slot] >= start) & (slot > 0)
            )
            by_item[at] = by_slot[slot] = row
    return found
