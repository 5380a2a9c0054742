"""Small kernels over pages: their logged order, their gaps, and how two differ."""

import numpy as np
from numpy import uint64 as u64

from rankreplay.base.jit import frozen, kernel


def order_shown(starts: np.ndarray, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Starts and rows of what the log showed, from the top of each page down."""
    ends, row = np.zeros(starts.size, np.int64), np.empty(np.count_nonzero(position) + 1, np.int32)
    # Holds row numbers, so an entry from an earlier request is empty with no clearing.
    in_slot = np.full(int(position.max(initial=0)) + 1, -1, np.int32)
    _order_shown(frozen(starts), frozen(position), in_slot, ends, row)
    return ends, row[: ends[-1]]


@kernel
def _order_shown(
    starts: np.ndarray, position: np.ndarray, in_slot: np.ndarray, ends: np.ndarray, row: np.ndarray
) -> None:
    out = 0
    for request in range(starts.size - 1):
        first, deepest = starts[request], 0
        for i in range(u64(first), u64(starts[request + 1])):
            in_slot[u64(position[i])] = i
            deepest = max(deepest, position[i])
        for slot in range(u64(1), u64(deepest + 1)):
            row[u64(out)] = in_slot[slot]
            out += in_slot[slot] >= first
        ends[request + 1] = out


@kernel
def find_gaps(starts: np.ndarray, position: np.ndarray, has_gap: np.ndarray) -> None:
    """Whether each request's logged positions skip one."""
    for request in range(has_gap.size):
        shown, deepest = 0, 0
        for i in range(u64(starts[request]), u64(starts[request + 1])):
            shown += position[i] > 0
            deepest = max(deepest, position[i])
        has_gap[request] = deepest > shown


@kernel
def find_differences(
    ours: tuple[np.ndarray, ...], theirs: tuple[np.ndarray, ...], differs: np.ndarray
) -> None:
    """Each side is its starts, rows and positions."""
    (starts, row, position), (other_starts, other_row, other_position) = ours, theirs
    for request in range(differs.size):
        first, other_first = starts[request], other_starts[request]
        size = starts[request + 1] - first
        changed = size != other_starts[request + 1] - other_first
        for k in range(0 if changed else size):
            i, j = u64(first + k), u64(other_first + k)
            changed |= (row[i] != other_row[j]) | (position[i] != other_position[j])
        differs[request] = changed
