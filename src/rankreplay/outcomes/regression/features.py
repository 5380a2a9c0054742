"""`[clicks] features` as terms of the click model: linear, plus LightGBM where that earns it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from rankreplay.base.hashing import draw
from rankreplay.base.workers import cores
from rankreplay.learners.boosting import train
from rankreplay.learners.cross_fitting import CrossFitted, cross_fit
from rankreplay.logs.pages import LoggedPages
from rankreplay.outcomes.regression.training import Fit

_MOST_LINEAR, _MOST_CATEGORIES, _MOST_TREES = 24, 200, 150  # These bound the time of a fit.
_FEWEST_CLICKS = 100  # In each fold. Trees find nothing in fewer.
_TREES = {
    "objective": "poisson",
    "learning_rate": 0.15,
    "num_leaves": 12,
    "lambda_l2": 30,
    "min_data_in_leaf": 200,
    "early_stopping_round": 8,
    "force_row_wise": True,
}


@dataclass(frozen=True, eq=False)
class FeatureTerms:
    """Called on some rows, it gives their terms."""

    numeric: list[str]
    categories: dict[str, list[str]]  # Each other column's commonest values.
    scale: np.ndarray  # For each linear term: where it is clipped, its centre and its spread.
    trees: CrossFitted[Any] | None = None

    @classmethod
    def linear(cls, pages: LoggedPages, names: Sequence[str]) -> "FeatureTerms":
        table = pages.batch.labels.select(names)
        numeric = [name for name, dtype in table.schema.items() if _is_number(dtype)]
        categories = {name: _commonest(table[name]) for name in names if name not in numeric}
        terms = cls(numeric, categories, np.empty(0))
        values = terms._matrix(pages, np.arange(table.height))[:, : min(len(numeric), _MOST_LINEAR)]
        values = np.nan_to_num(values)
        ends = np.quantile(values, [0.001, 0.999], axis=0)
        values = np.clip(values, *ends)
        spread = np.maximum(values.std(axis=0), 1e-12)
        return replace(terms, scale=np.array([*ends, values.mean(axis=0), spread]))

    def boosted(self, linear: Fit) -> "FeatureTerms | None":
        """With trees on what the linear fit missed, if held-out clicks bear them out."""
        pages, data, point = linear.pages, linear.data, linear.solution.point
        matrix, fold = self._matrix(pages, pages.row), _folds(pages, pages.row)
        if np.bincount(fold, data.amount, 2).min() < _FEWEST_CLICKS:
            return None
        # A popular key counts for no more than its own effect allows.
        say = 1 / (1 + point.variances[0] * data.by_group(0, point.expected)[data.groups[0]])
        trees = cross_fit(
            fold,
            2,
            lambda kept: train(
                _TREES | {"num_threads": cores()},
                matrix,
                data.amount,
                weight=say,
                init_score=np.log(np.maximum(point.expected, 1e-12)),
                categorical=range(len(self.numeric), matrix.shape[1]),
                stop_on=~kept,
                rounds=_MOST_TREES,
            ),
        )
        shift = _predict(trees, matrix, fold)
        gain = say * (data.amount * shift - point.expected * np.expm1(shift))
        is_real = gain.sum() > 2 * np.linalg.norm(data.by_group(0, gain))
        return replace(self, trees=trees) if is_real else None

    def __call__(self, pages: LoggedPages, rows: np.ndarray) -> list[np.ndarray]:
        matrix, (low, high, centre, spread) = self._matrix(pages, rows), self.scale
        terms = list(np.nan_to_num((np.clip(matrix[:, : low.size], low, high) - centre) / spread).T)
        if self.trees:  # Scaled so that the prior on slopes allows a slope of one.
            terms.append(3 * _predict(self.trees, matrix, _folds(pages, rows)))
        return terms

    def _matrix(self, pages: LoggedPages, rows: np.ndarray) -> np.ndarray:
        codes = [
            pl.col(name).cast(pl.String).cast(pl.Enum(known), strict=False)
            for name, known in self.categories.items()
        ]
        table = pages.batch.labels.select(*self.numeric, *self.categories)[rows]
        numbers = table.with_columns(codes).select(pl.all().to_physical().cast(pl.Float64))
        matrix = numbers.to_numpy(writable=True)
        matrix[np.isinf(matrix)] = np.nan
        return matrix


def _predict(trees: CrossFitted[Any], matrix: np.ndarray, fold: np.ndarray) -> np.ndarray:
    return trees.predict(
        fold, lambda fit, at: fit.predict(matrix[at], raw_score=True, num_threads=1)
    )


def _commonest(column: pl.Series) -> list[str]:
    counts = column.cast(pl.String).drop_nulls().rename("value").value_counts()
    return counts.sort("count", "value", descending=True)["value"].head(_MOST_CATEGORIES).to_list()


def _is_number(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean


def _folds(pages: LoggedPages, rows: np.ndarray) -> np.ndarray:
    """By key, so that trees never relearn a key's history. With a single key, by user."""
    batch = pages.batch
    by_key = bool(batch.key_parts.shape[0])
    fold = (2 * draw(batch.keys if by_key else batch.unit, "folds of features")).astype(np.intp)
    return fold[(batch.key if by_key else pages.request_of_row)[rows]]
