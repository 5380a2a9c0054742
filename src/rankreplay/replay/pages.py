"""Small kernels over pages: their gaps, their logged order, and how two differ."""

import numpy as np

from rankreplay.base.jit import kernel


@kernel
def find_gaps(starts: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Whether each request's logged positions skip one."""
    has_gap = np.empty(starts.size - 1, np.bool_)
    for request in range(has_gap.size):
        shown, deepest = 0, 0
        for i in range(np.uint64(starts[request]), np.uint64(starts[request + 1])):
            shown += position[i] > 0
            deepest = max(deepest, position[i])
        has_gap[request] = deepest > shown
    return has_gap


@kernel
def order_shown(starts: np.ndarray, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Starts and rows of what the log showed, from the top of each page down."""
    ends = np.zeros(starts.size, np.int64)
    row = np.empty(position.size, np.int32)
    # Holds row numbers, so an entry from an earlier request is empty with no clearing.
    in_slot = np.full(position.max() + 1 if position.size else 1, -1, np.int32)
    out = 0
    for request in range(starts.size - 1):
        first, deepest = starts[request], 0
        for i in range(np.uint64(first), np.uint64(starts[request + 1])):
            in_slot[np.uint64(position[i])] = i
            deepest = max(deepest, position[i])
        for slot in range(np.uint64(1), np.uint64(deepest + 1)):
            row[np.uint64(out)] = in_slot[slot]
            out += in_slot[slot] >= first
        ends[request + 1] = out
    return ends, row[:out].copy()


@kernel
def differing_pages(
    starts: np.ndarray, entry: np.ndarray, other_starts: np.ndarray, other_entry: np.ndarray
) -> np.ndarray:
    """Whether each request has a different run of entries in the two lists."""
    differs = np.empty(starts.size - 1, np.bool_)
    for request in range(differs.size):
        size = starts[request + 1] - starts[request]
        other_size = other_starts[request + 1] - other_starts[request]
        changed = size != other_size
        for k in range(min(size, other_size)):
            changed |= entry[starts[request] + k] != other_entry[other_starts[request] + k]
        differs[request] = changed
    return differs
