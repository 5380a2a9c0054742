"""Checked rows on their way to a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from rankreplay.base.batch import size_of
from rankreplay.base.groups import examples
from rankreplay.base.moving import gather, scatter

BAD, RECENT = 1, 2  # The bits of the column "flags".


@dataclass(frozen=True)
class CheckedRows:
    """Each column is a numpy array where it can be, because those are reordered the faster."""

    columns: dict[str, Any]

    def __len__(self) -> int:
        return len(self.columns["row"])

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def values(self) -> dict[str, pl.Series]:
        return {name: pl.Series(name, column) for name, column in self.columns.items()}

    def between(self, start: int, end: int) -> "CheckedRows":
        return CheckedRows({name: column[start:end] for name, column in self.columns.items()})

    def take(self, order: np.ndarray) -> "CheckedRows":
        return CheckedRows(
            {
                name: gather(own, order) if isinstance(own, np.ndarray) else own.gather(order)
                for name, own in self.columns.items()
            }
        )

    def dealt(self, order: np.ndarray, starts: np.ndarray) -> list["CheckedRows"]:
        """All the rows in this order, cut at `starts`. With few hands, it pays to read in turn."""
        to = examples(order, order.size)
        moved = CheckedRows(
            {
                name: scatter(own, to) if isinstance(own, np.ndarray) else own.gather(order)
                for name, own in self.columns.items()
            }
        )
        return [moved.between(start, end) for start, end in pairwise(starts)]

    def __sizeof__(self) -> int:
        return sum(map(size_of, self.columns.values()))


def column_of(values: pl.Series) -> np.ndarray | pl.Series:
    plain = values.dtype.is_numeric() and values.dtype != pl.Int128 and not values.null_count()
    return values.to_numpy() if plain else values.rechunk()


def joined(parts: Sequence[CheckedRows]) -> CheckedRows:
    def join(name: str) -> np.ndarray | pl.Series:
        columns = [part[name] for part in parts]
        if all(isinstance(column, np.ndarray) for column in columns):
            return np.concatenate(columns)
        return pl.concat([pl.Series(name, column) for column in columns], rechunk=True)

    return (
        parts[0]
        if len(parts) == 1
        else CheckedRows({name: join(name) for name in parts[0].columns})
    )
