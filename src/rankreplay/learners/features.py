"""Numbers and categories, and the matrix that a model sees."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rankreplay.base.hashing import combine, mix
from rankreplay.base.jit import frozen

MOST_LEVELS = 500  # Per column. Rarer categories share the intercept.
_WIDEST_DENSE = 64  # Indicator columns. With more, a sparse matrix is the smaller.


@dataclass(frozen=True, eq=False)
class Features:
    numbers: np.ndarray  # (rows, columns) float64, with NaN for what is missing.
    categories: np.ndarray  # (rows, columns) uint64 codes or hashes.

    @classmethod
    def of(cls, rows: int, numbers: np.ndarray | None = None) -> "Features":
        numbers = np.empty((rows, 0)) if numbers is None else numbers
        return cls(numbers, np.empty((rows, 0), np.uint64))

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, rows: int) -> "Features":
        """Numeric and boolean columns are numbers; all others are categories."""
        features = cls.of(rows)
        numeric = [c for c, kind in frame.schema.items() if kind.is_numeric() or kind == pl.Boolean]
        if numeric:
            features = cls.of(rows, frame.select(pl.col(numeric).cast(pl.Float64)).to_numpy())
        others = (column for column in frame.drop(numeric).iter_columns())
        return features.with_categories(*(c.cast(pl.String).hash().to_numpy() for c in others))

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        return self.numbers.shape[1] + self.categories.shape[1]

    def take(self, rows: np.ndarray | slice) -> "Features":
        return Features(self.numbers[rows], self.categories[rows])

    def beside(self, other: "Features") -> "Features":
        numbers = np.hstack((self.numbers, other.numbers))
        return Features(numbers, np.hstack((self.categories, other.categories)))

    def with_categories(self, *columns: np.ndarray) -> "Features":
        codes = (column.astype(np.uint64) for column in columns)
        return Features(self.numbers, np.column_stack((self.categories, *codes)))

    def hashes(self) -> np.ndarray:
        """Equal for equal rows."""
        hashes = frozen(np.zeros(len(self), np.uint64))
        for column in (*self.numbers.view(np.uint64).T, *self.categories.T):
            hashes = combine(hashes, mix(column, 0))
        return hashes


@dataclass(frozen=True, eq=False)
class Encoder:
    """One column for each number and each common category. A missing number takes the mean."""

    mean: np.ndarray
    scale: np.ndarray | None  # None leaves the numbers as they are.
    levels: list[np.ndarray]
    may_be_sparse: bool

    @classmethod
    def fit(cls, features: Features, standardise: bool, sparse: bool) -> "Encoder":
        known = np.ma.masked_invalid(features.numbers)
        mean, spread = known.mean(axis=0).filled(0.0), known.std(axis=0).filled(0.0)
        scale = np.where(spread > 1e-12 * np.abs(mean), spread, 1.0)
        levels = [_common(column) for column in features.categories.T]
        return cls(mean, scale if standardise else None, levels, sparse)

    def __call__(self, features: Features) -> Any:
        from scipy import sparse

        numbers = np.where(np.isfinite(features.numbers), features.numbers, self.mean)
        if self.scale is not None:
            numbers = (numbers - self.mean) / self.scale
        if not self.levels:
            return numbers if numbers.shape[1] else np.zeros((len(numbers), 1))
        columns = np.empty(features.categories.shape, np.int32)
        known = np.empty(features.categories.shape)
        offset = 0
        for j, levels in enumerate(self.levels):
            at = np.minimum(np.searchsorted(levels, features.categories[:, j]), levels.size - 1)
            columns[:, j], known[:, j] = offset + at, levels[at] == features.categories[:, j]
            offset += levels.size
        starts = np.arange(len(numbers) + 1) * len(self.levels)
        indicators = sparse.csr_matrix(
            (known.ravel(), columns.ravel(), starts), (len(numbers), offset)
        )
        if self.may_be_sparse and offset > _WIDEST_DENSE:
            return sparse.hstack((sparse.csr_matrix(numbers), indicators), format="csr")
        return np.hstack((numbers, indicators.toarray()))


def _common(column: np.ndarray) -> np.ndarray:
    levels, counts = np.unique(column, return_counts=True)
    return np.sort(levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]])
