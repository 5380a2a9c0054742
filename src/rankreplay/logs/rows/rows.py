"""Checked rows on their way to a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

BAD, RECENT = 1, 2  # The bits of the column "flags".


@dataclass(frozen=True)
class Rows:
    """Each column is a numpy array where it can be, because numpy reorders rows the faster."""

    columns: dict[str, Any]

    def __len__(self) -> int:
        return len(self.columns["row"])

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def values(self) -> dict[str, pl.Series]:
        return {name: pl.Series(name, column) for name, column in self.columns.items()}

    def between(self, start: int, end: int) -> "Rows":
        return Rows({name: column[start:end] for name, column in self.columns.items()})

    def take(self, order: np.ndarray) -> "Rows":
        return self.dealt([order])[0]

    def dealt(self, hands: Sequence[np.ndarray]) -> list["Rows"]:
        """The rows with each list of indices."""
        arrays = {name: own for name, own in self.columns.items() if isinstance(own, np.ndarray)}
        # A hand is allocated together, so it frees one stretch. Filling by column suits the cache.
        dealt = [
            {name: np.empty(hand.size, own.dtype) for name, own in arrays.items()} for hand in hands
        ]
        for name, column in self.columns.items():
            for columns, hand in zip(dealt, hands, strict=True):
                if name in arrays:
                    column.take(hand, out=columns[name], mode="wrap")
                else:
                    columns[name] = column.gather(hand)
        return [Rows(columns) for columns in dealt]

    def __sizeof__(self) -> int:
        return sum(map(size_of, self.columns.values()))


def column_of(values: pl.Series) -> np.ndarray | pl.Series:
    plain = values.dtype.is_numeric() and values.dtype != pl.Int128 and not values.null_count()
    return values.to_numpy() if plain else values.rechunk()


def joined(parts: Sequence[Rows]) -> Rows:
    def join(name: str) -> np.ndarray | pl.Series:
        columns = [part[name] for part in parts]
        if all(isinstance(column, np.ndarray) for column in columns):
            return np.concatenate(columns)
        return pl.concat([pl.Series(name, column) for column in columns], rechunk=True)

    return parts[0] if len(parts) == 1 else Rows({name: join(name) for name in parts[0].columns})


def size_of(column: np.ndarray | pl.Series) -> int:
    if isinstance(column, np.ndarray):
        return column.nbytes
    size = int(column.estimated_size())
    if column.dtype != pl.String:
        return size
    # Polars gives each text 16 bytes, which it does not count. Up to 12 fit within them.
    return 16 * len(column) + size * (size > 12 * len(column))
