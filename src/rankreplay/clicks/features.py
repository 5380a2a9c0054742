"""`[clicks] features` as terms of the click model: linear, plus LightGBM where that earns it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from rankreplay.base.hashing import uniform
from rankreplay.base.workers import cores
from rankreplay.clicks.fit import Fit
from rankreplay.clicks.pages import LoggedPages

_MOST_LINEAR, _MOST_CATEGORIES, _MOST_TREES = 24, 200, 150


class Features:
    def __init__(self, sample: LoggedPages, names: Sequence[str]) -> None:
        table = sample.batch.labels.select(names)[sample.some_rows()]
        self._numeric = [name for name, dtype in table.schema.items() if _is_number(dtype)]
        self._categories = {
            name: table[name].cast(pl.String).drop_nulls().value_counts(name="rows in all")
            .sort("rows in all", name, descending=True)[name].head(_MOST_CATEGORIES).to_list()
            for name in names
            if name not in self._numeric
        }  # fmt: skip
        values = np.nan_to_num(self._matrix(table)[:, : len(self._numeric)][:, :_MOST_LINEAR])
        self._low, self._high = np.quantile(values, [0.001, 0.999], axis=0)
        values = np.clip(values, self._low, self._high)
        self._centre, self._spread = values.mean(axis=0), np.maximum(values.std(axis=0), 1e-12)
        self.boosters: list[Any] = []

    def __call__(self, pages: LoggedPages, rows: np.ndarray) -> list[np.ndarray]:
        matrix = self._read(pages, rows)
        linear = np.clip(matrix[:, : self._centre.size], self._low, self._high)
        terms = list(np.nan_to_num((linear - self._centre) / self._spread).T)
        if self.boosters:
            fold, boosted = _folds(pages, rows), np.zeros(rows.size)
            for held_out, booster in enumerate(self.boosters):
                if (own := fold == held_out).any():
                    boosted[own] = booster.predict(matrix[own], raw_score=True, num_threads=1)
            terms.append(3 * boosted)  # So that the prior on slopes allows a slope of one.
        return terms

    def try_boosting(self, sample: LoggedPages, linear: Fit) -> bool:
        """Boost on what the linear fit missed, and keep that if held-out clicks agree."""
        import lightgbm

        data, matrix, fold = linear.data, self._read(sample, sample.row), _folds(sample, sample.row)
        if min(data.clicks[fold == one].sum() for one in (0, 1)) < 100:
            return False
        # A popular key counts for no more than its own effect allows.
        say = 1 / (1 + linear.variance * linear.key_expected[data.key])
        halves = [
            lightgbm.Dataset(
                matrix[fold == one],
                data.clicks[fold == one],
                weight=say[fold == one],
                init_score=np.log(np.maximum(linear.expected[fold == one], 1e-12)),
                categorical_feature=list(range(len(self._numeric), matrix.shape[1])),
                free_raw_data=False,
            )
            for one in (0, 1)
        ]
        settings = {
            "objective": "poisson",
            "learning_rate": 0.15,
            "num_leaves": 12,
            "lambda_l2": 30,
        }
        settings |= {"min_data_in_leaf": 200, "verbose": -1, "num_threads": cores()}
        settings |= {"deterministic": True, "force_row_wise": True}
        boosters, gains = [], np.zeros(fold.size)
        for held_out in (0, 1):
            stop = lightgbm.early_stopping(8, verbose=False)
            booster = lightgbm.train(
                settings, halves[1 - held_out], _MOST_TREES, [halves[held_out]], callbacks=[stop]
            )
            own = fold == held_out
            shift = np.asarray(booster.predict(matrix[own], raw_score=True))
            gains[own] = say[own] * (
                data.clicks[own] * shift - linear.expected[own] * np.expm1(shift)
            )
            boosters.append(booster)
        if gains.sum() > 2 * np.linalg.norm(data.by_key(gains)):
            self.boosters = boosters
        return bool(self.boosters)

    def _read(self, pages: LoggedPages, rows: np.ndarray) -> np.ndarray:
        return self._matrix(pages.batch.labels.select(*self._numeric, *self._categories)[rows])

    def _matrix(self, table: pl.DataFrame) -> np.ndarray:
        numbers = [pl.col(name).to_physical().cast(pl.Float64) for name in self._numeric]
        codes = [
            pl.col(name)
            .cast(pl.String)
            .cast(pl.Enum(known), strict=False)
            .to_physical()
            .cast(pl.Float64)
            for name, known in self._categories.items()
        ]
        matrix = table.select(*numbers, *codes).to_numpy(writable=True)
        matrix[np.isinf(matrix)] = np.nan
        return matrix


def _is_number(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean


def _folds(pages: LoggedPages, rows: np.ndarray) -> np.ndarray:
    """By key, so that trees never relearn a key's history. With a single key, by user."""
    batch = pages.batch
    if batch.key_parts.shape[0]:
        return (uniform(batch.keys, 1) < 0.5)[batch.key[rows]]
    return (uniform(batch.unit, 1) < 0.5)[pages.request_of_row[rows]]
