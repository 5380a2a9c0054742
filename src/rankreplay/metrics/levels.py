"""A mergeable distribution of scores: the distinct values in order, and the mass at each.

It is exact until it has more values than its capacity. It then clears the fewest low bits of
every score that make it fit, so the result does not depend on how the rows were split or ordered.
"""

from dataclasses import dataclass

import numpy as np

from rankreplay.base.groups import sum_by_group
from rankreplay.base.jit import frozen, inline, kernel

_MAGNITUDE = (1 << 63) - 1
_FRACTION_BITS = 52
_OCTAVES = 1 << 12  # One for each sign and exponent of a float64.


@inline
def _key(bits: int, cleared: int) -> int:
    """An integer that orders as the float with these bits does. -0.0 equals 0.0."""
    magnitude = (bits & _MAGNITUDE) >> cleared << cleared
    return -magnitude if bits < 0 else magnitude


@inline
def _slot(key: int, octaves: np.ndarray) -> np.int64:
    """A guess at a key's rank, times two: levels are taken as even within each power of two."""
    octave = np.uint64((key >> _FRACTION_BITS) + _OCTAVES // 2)
    first, after = np.int64(octaves[octave]), np.int64(octaves[octave + np.uint64(1)])
    return 2 * first + (((key >> 22) & 0x3FFFFFFF) * (after - first) >> 29)


@kernel
def _runs(bits: np.ndarray, cleared: int, starts: np.ndarray) -> int:
    """Where each run of equal scores starts among sorted ones, and where the last one ends."""
    count, previous = 0, -_MAGNITUDE
    for i in range(bits.size):
        key = _key(bits[i], cleared)
        starts[np.uint64(count)] = i
        count += key != previous
        previous = key
    starts[count] = bits.size
    return count + 1


@kernel
def _count_apart(bits: np.ndarray, apart: np.ndarray) -> None:
    """For each bit, the neighbours that first differ there."""
    for i in range(bits.size - 1):
        differ = min(np.uint64(bits[i] ^ bits[i + 1]), np.uint64(1 << _FRACTION_BITS))
        highest = (np.float64(np.int64(differ) | 1).view(np.int64) >> _FRACTION_BITS) - 1023
        apart[np.uint64(highest)] += bits[i] != bits[i + 1]


def _bits_to_clear(bits: np.ndarray, capacity: int) -> int:
    """The fewest that leave no more runs than this."""
    apart = np.zeros(_FRACTION_BITS + 1, np.int64)
    _count_apart(bits, apart)
    runs = 1 + np.cumsum(apart[::-1])
    return min(int(np.count_nonzero(runs > capacity)), _FRACTION_BITS)


@kernel
def _index(bits: np.ndarray, keys: np.ndarray, octaves: np.ndarray, guide: np.ndarray) -> None:
    for i in range(bits.size):
        keys[i] = _key(bits[i], 0)
        octaves[(keys[i] >> _FRACTION_BITS) + _OCTAVES // 2 + 1] += 1
    for octave in range(_OCTAVES):
        octaves[octave + 1] += octaves[octave]
    for i in range(bits.size):
        guide[_slot(keys[i], octaves) + 1] += 1
    for slot in range(guide.size - 1):
        guide[slot + 1] += guide[slot]


@kernel
def _locate(
    bits: np.ndarray,
    cleared: int,
    keys: np.ndarray,
    octaves: np.ndarray,
    guide: np.ndarray,
    cells: np.ndarray,
) -> None:
    # Two short loops, not one long one, so that the processor overlaps more cache misses.
    for i in range(bits.size):
        cells[i] = guide[np.uint64(_slot(_key(bits[i], cleared), octaves))]
    for i in range(bits.size):
        key, low = _key(bits[i], cleared), np.int64(cells[i])
        low += (keys[np.uint64(low)] < key) + (keys[np.uint64(low + 1)] < key)
        if keys[np.uint64(low)] < key:
            high = np.int64(guide[_slot(key, octaves) + 1])
            while low < high:
                middle = (low + high) >> 1
                if keys[middle] < key:
                    low = middle + 1
                else:
                    high = middle
        cells[i] = 2 * low + (keys[np.uint64(low)] == key)


def _bits(scores: np.ndarray) -> np.ndarray:
    return frozen(scores, np.float64).view(np.int64)


@dataclass(frozen=True, eq=False)
class Ruler:
    """Finds where scores fall among sorted, distinct values, in about constant time each.

    Cell `2k + 1` holds the scores that equal value `k`, and cell `2k` those in the gap below it.
    """

    cells: int
    _cleared: int
    _tables: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, values: np.ndarray, cleared: int = 0) -> "Ruler":
        cells = 2 * values.size + 1
        keys = np.full(values.size + 2, _MAGNITUDE, np.int64)
        octaves, guide = np.zeros(_OCTAVES + 1, np.int32), np.zeros(cells + 1, np.int32)
        _index(_bits(values), keys, octaves, guide)
        return cls(cells, cleared, (keys, octaves, guide))

    def locate(self, scores: np.ndarray) -> np.ndarray:
        cells = np.empty(scores.size, np.int32)
        keys, octaves, guide = map(frozen, self._tables)
        _locate(_bits(scores), self._cleared, keys, octaves, guide, cells)
        return cells


@dataclass(frozen=True, eq=False)
class Levels:
    values: np.ndarray
    mass: np.ndarray
    capacity: int | None = None  # At least 4096, which clearing every fraction bit may leave.
    cleared: int = 0  # Low bits that were cleared; 0 while exact.

    @classmethod
    def of(
        cls, scores: np.ndarray, mass: np.ndarray | None, capacity: int | None = None
    ) -> "Levels":
        """With no `mass`, each score counts once."""
        values, starts, cleared = _distinct(np.sort(scores), capacity, 0)
        if mass is None:
            return cls(values, np.diff(starts).astype(np.float64), capacity, cleared)
        # Looking each score up again is several times quicker than an argsort.
        level = Ruler.of(values, cleared).locate(scores) >> 1
        return cls(values, sum_by_group(level, mass, values.size), capacity, cleared)

    def __add__(self, other: "Levels") -> "Levels":
        joined = np.concatenate((self.values, other.values))
        order = np.argsort(joined, kind="stable")  # Merges the two sorted runs in one pass.
        cleared = max(self.cleared, other.cleared)
        values, starts, cleared = _distinct(joined[order], self.capacity, cleared)
        mass = np.concatenate((self.mass, other.mass))[order]
        if values.size < mass.size:
            mass = np.add.reduceat(mass, starts[:-1])
        return Levels(values, mass, self.capacity, cleared)

    def ruler(self) -> Ruler:
        return Ruler.of(self.values, self.cleared)

    def share_below(self) -> np.ndarray:
        """For each cell of the ruler, the share of the mass below it. A tie counts as half."""
        by_cell = np.zeros(2 * self.mass.size + 1)
        by_cell[1::2] = self.mass
        return (np.cumsum(by_cell) - by_cell / 2) / (self.mass.sum() or 1.0)


def _distinct(
    ordered: np.ndarray, capacity: int | None, cleared: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """The values that remain, where each starts, and the bits cleared to fit the capacity."""
    bits = _bits(ordered)
    if capacity is not None and bits.size > capacity:
        cleared = max(cleared, _bits_to_clear(_bits(ordered + 0.0), capacity))  # -0.0 is 0.0.
    starts = np.empty(bits.size + 1, np.int64)
    starts = starts[: _runs(bits, cleared, starts)]
    return (bits.take(starts[:-1]) >> cleared << cleared).view(np.float64), starts, cleared
