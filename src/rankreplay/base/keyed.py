"""Sums by id, merged across batches. Memory follows the number of distinct ids."""

from typing import NamedTuple

import numpy as np

from rankreplay.base.groups import add_by_group
from rankreplay.base.hashing import HashIndex


class KeyedPart(NamedTuple):
    """One batch's share. Every array has an entry for each of its distinct hashes."""

    hashes: np.ndarray
    sums: dict[str, np.ndarray]
    facts: dict[str, np.ndarray]  # The same in every batch that has the id, so never added up.


class KeyedSums:
    def __init__(self) -> None:
        self.index = HashIndex()
        self._columns: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.index)

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> np.ndarray:
        return self._column(name, self._columns[name].dtype)[: len(self)]

    def __setitem__(self, name: str, values: np.ndarray) -> None:
        self._columns[name] = values

    def add(self, part: KeyedPart) -> np.ndarray:
        """Gives the number that each of its hashes has here."""
        known, at = len(self), self.index.add(part.hashes)
        for name, values in part.sums.items():
            add_by_group(self._column(name, np.dtype(np.float64)), at, values)
        new = np.flatnonzero(at >= known)
        for name, values in part.facts.items():
            self._column(name, values.dtype)[at[new]] = values[new]
        return at

    def _column(self, name: str, dtype: np.dtype) -> np.ndarray:
        column = self._columns.setdefault(name, np.zeros(0, dtype))
        if column.size < len(self):  # The system lends no memory for zeros until they are written.
            self._columns[name] = np.zeros(max(len(self), 2 * column.size), dtype)
            self._columns[name][: column.size] = column
        return self._columns[name]
