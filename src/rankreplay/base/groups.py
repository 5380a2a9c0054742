"""Sums by group and by run, and their ratios. They are twice as quick as numpy's."""

import numpy as np

from rankreplay.base.jit import frozen, kernel
from rankreplay.base.moving import gather, scatter

BUCKETS = 1024
"""Users are hashed into this many groups, which intervals resample."""


@kernel
def _add(totals: np.ndarray, groups: np.ndarray, values: np.ndarray) -> None:
    for i in range(groups.size):
        totals[np.uint32(groups[i])] += values[i]


def add_by_group(totals: np.ndarray, groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Add each value to its group's total, in place."""
    _add(totals, frozen(groups, np.int32), frozen(values, np.float64))
    return totals


def sum_by_group(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    return add_by_group(np.zeros(size), groups, values)


@kernel
def _add_rows(
    totals: np.ndarray, groups: np.ndarray, table: np.ndarray, weight: np.ndarray
) -> None:
    for i in range(np.uint64(groups.size)):
        total, row, scale = totals[np.uint32(groups[i])], table[i], weight[i]
        for j in range(np.uint64(row.size)):
            total[j] += scale * row[j]


def add_rows_by_group(
    totals: np.ndarray, groups: np.ndarray, table: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """Add each row of the table, times its weight, to its group's row of totals, in place."""
    _add_rows(totals, frozen(groups, np.int32), frozen(table), frozen(weight, totals.dtype.type))
    return totals


@kernel
def _add_runs(starts: np.ndarray, values: np.ndarray, times: np.ndarray, sums: np.ndarray) -> None:
    for run in range(np.uint64(sums.size)):
        total = 0.0
        for i in range(np.uint64(starts[run]), np.uint64(starts[run + np.uint64(1)])):
            total += values[i] * times[i] if times.size else values[i]
        sums[run] = total


def sum_of_runs(
    starts: np.ndarray, values: np.ndarray, times: np.ndarray | None = None
) -> np.ndarray:
    """Run `r` holds `values[starts[r] : starts[r + 1]]`, each multiplied by its `times`, if any."""
    sums, factor = np.empty(starts.size - 1), np.empty(0) if times is None else times
    _add_runs(
        frozen(starts, np.int64), frozen(values, np.float64), frozen(factor, np.float64), sums
    )
    return sums


@kernel
def _add_above(starts: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for run in range(starts.size - 1):
        total = 0.0
        for i in range(np.uint64(starts[run]), np.uint64(starts[run + 1])):
            sums[i] = total
            total += values[i]


def sum_above(starts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the sum of those before it in its run."""
    sums = np.empty(values.size)
    _add_above(frozen(starts, np.int64), frozen(values, np.float64), sums)
    return sums


def runs_taken(starts: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where these runs would start if they followed each other, and where their values are now."""
    first = starts.take(runs)
    sizes = starts.take(runs + 1) - first
    ends = np.append(0, np.cumsum(sizes))
    shifts = (first - ends[:-1]).astype(np.int32).repeat(sizes)
    return ends, shifts + np.arange(shifts.size, dtype=np.int32)


def renumbered(groups: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The groups that have a member, in order, and each member's group's place among those."""
    used = frozen(np.flatnonzero(marked(groups, size)), np.int32)
    return used, gather(examples(used, size), groups)


def examples(groups: np.ndarray, size: int) -> np.ndarray:
    """The last member of each group. One with no member gets no useful entry."""
    return scatter(np.arange(groups.size, dtype=np.int32), groups, np.empty(size, np.int32))


def marked(groups: np.ndarray, size: int) -> np.ndarray:
    """Whether each group has a member."""
    return scatter(np.ones(groups.size, bool), groups, np.zeros(size, bool))


def ratio(top: np.ndarray | float, bottom: np.ndarray | float) -> np.ndarray:
    """NaN, not infinity or a warning, where the divisor is not positive."""
    return top / np.where(np.greater(bottom, 0), bottom, np.nan)


def finite(value: np.ndarray | float) -> float | None:
    """A number as JSON can hold it."""
    return float(value) if np.isfinite(value) else None
