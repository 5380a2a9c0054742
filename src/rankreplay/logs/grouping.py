"""Bring rows with equal hashes together, or show that there are none."""

import numpy as np

from rankreplay.base.hashing import factorize
from rankreplay.base.jit import frozen, kernel


def runs(hashes: np.ndarray) -> np.ndarray:
    """Where each run of equal hashes starts, and then where the last one ends."""
    return np.concatenate(([0], np.flatnonzero(hashes[1:] != hashes[:-1]) + 1, [hashes.size]))


def all_differ(hashes: np.ndarray) -> bool:
    ordered = np.sort(hashes)
    return not (ordered[1:] == ordered[:-1]).any()


def disjoint(groups: list[np.ndarray]) -> bool:
    """Sorted hashes are compared a range at a time, which needs little more memory."""
    bounds = np.arange(1, 16, dtype=np.uint64) << np.uint64(60)
    ranges = zip(
        *(np.split(group, np.searchsorted(group, bounds)) for group in groups), strict=True
    )
    return all(all_differ(np.concatenate(within)) for within in ranges)


def grouping_order(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order of the rows that makes equal hashes one run, and the runs' starts."""
    codes, distinct = factorize(hashes)
    return order_by(frozen(codes), distinct.size)


def order_by_part(hashes: np.ndarray, parts: int) -> tuple[np.ndarray, np.ndarray]:
    """An order that deals the rows into parts of like size by their hashes, and the starts."""
    # Other bits of a hash number the rows within a part, so these are the highest.
    part = (hashes >> np.uint64(40)) * np.uint64(parts) >> np.uint64(24)
    return order_by(frozen(part, np.int32), parts)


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
