"""Find an item, or a slot, that a request has twice."""

import numpy as np

from rankreplay.base.jit import frozen, kernel
from rankreplay.logs.rows.checks import MAX_POSITION

SAME_ITEM, SAME_SLOT = 1, 2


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
