"""LightGBM models: read from text, and fed the category codes that they were trained on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.base.hashing import combine, factorize
from rankreplay.policies.categories import Categories

_TEXT = (pl.String, pl.Categorical, pl.Enum)


def read_booster(content: bytes, name: str) -> Any:
    import lightgbm

    text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if "\nend of trees" not in text:
        raise InputError(f"{name} is cut short. Save it again with Booster.save_model.")
    # Given the trees' sizes, LightGBM parses on threads, where a fault ends the whole process.
    text = re.sub(r"(?m)^tree_sizes=.*\n", "", text, count=1)
    try:
        return lightgbm.Booster(model_str=text)
    except (lightgbm.basic.LightGBMError, ValueError) as error:
        raise InputError(f"{name} is damaged: {error}. Save it again.") from error


def booster_of(model: Any) -> Any:
    """The model itself, or the one inside LightGBM's scikit-learn wrapper."""
    inner = getattr(model, "booster_", model)
    return inner if hasattr(inner, "pandas_categorical") else None


def plain_name(name: str) -> str:
    return name.strip().lower().replace(" ", "_")  # LightGBM writes spaces as underscores.


def feature_names(booster: Any) -> list[str] | None:
    """None for a model that was trained on a bare array."""
    names = booster.feature_name()
    return None if names == [f"Column_{index}" for index in range(len(names))] else names


@dataclass(frozen=True)
class BoosterScores:
    booster: Any
    categories: Mapping[int, Categories]  # By the feature's place.

    @classmethod
    def of(cls, booster: Any, types: Sequence[pl.DataType]) -> "BoosterScores":
        """`types` are those of the log's columns, in the model's order."""
        return cls(booster, categories_by_feature(booster, types))

    def __call__(self, frame: pl.DataFrame) -> np.ndarray:
        matrix = np.empty((frame.height, frame.width), order="F")
        for index, column in enumerate(frame):
            if known := self.categories.get(index):
                codes = known.codes(column)
                known.check(column, codes)
                # A category that training never saw is missing, as in LightGBM's own predict.
                column = codes if known.form == "category" else column
            matrix[:, index] = _numbers(column).to_numpy()
        example, of_row = _distinct_rows(matrix)
        # One thread, since batches already run side by side.
        return self.booster.predict(matrix[example], num_threads=1)[of_row]


def _distinct_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Features of a query and an item come again whenever those do, and trees are slow to walk."""
    hashes = np.zeros(len(matrix), np.uint64)
    for column in matrix.T:
        hashes = combine(hashes, column.view(np.uint64))
    of_row, distinct = factorize(hashes)
    example = np.empty(distinct.size, np.intp)
    example[of_row] = np.arange(of_row.size)
    return example, of_row


def _numbers(column: pl.Series) -> pl.Series:
    numbers = column.cast(pl.Float64, strict=False)
    lost = column.filter(numbers.is_null() & column.is_not_null())
    if len(lost):
        raise InputError(
            f"the model takes {column.name!r} as a number, and the log has {lost[0]!r} there. "
            "Encode it as in training."
        )
    return numbers


def categories_by_feature(booster: Any, types: Sequence[pl.DataType]) -> dict[int, Categories]:
    text = booster.model_to_string(num_iteration=1)
    ranges = re.findall(r"(?m)^feature_infos=(.*)$", text)[0].split(" ")
    # A number has a range, "[0:5]". A categorical feature lists its common codes, "-1:0:2".
    found = {
        index: Categories(pl.Series([int(code) for code in seen.split(":")]), complete=False)
        for index, seen in enumerate(ranges)
        if seen != "none" and not seen.startswith("[")
    }
    lists = booster.pandas_categorical or []
    owners = _owners(lists, text, ranges, types) if lists else ()
    return found | {i: Categories.of(own, "category") for i, own in zip(owners, lists, strict=True)}


def _owners(
    lists: Sequence[list[Any]], text: str, ranges: Sequence[str], types: Sequence[pl.DataType]
) -> tuple[int, ...]:
    """The model lists the categories of its pandas columns in order, but not whose they are."""
    declared = re.findall(r"\d+", "".join(re.findall(r"\[categorical_feature: (.*)\]", text)))
    texts = {i for i, dtype in enumerate(types) if isinstance(dtype, _TEXT)}
    # Unordered categories are declared as such. Ordered ones pass as numbers, so any may be one.
    likely = {int(index) for index in declared} | texts
    # Text is a category, or failing that an id which the model takes as a number.
    attempts = [(likely, texts), (set(range(len(types))), texts), (likely, set[int]())]
    ways = next(filter(None, (_assignments(lists, ranges, *attempt) for attempt in attempts)), [])
    if len(ways) == 1:
        return ways[0]
    raise InputError(
        "cannot tell which features the model's pandas categories belong to. Train it with every "
        "categorical feature as an unordered pandas category, or in Python pass a function that "
        "prepares the frame and calls predict."
    )


def _assignments(
    lists: Sequence[list[Any]], ranges: Sequence[str], pool: set[int], needed: set[int]
) -> list[tuple[int, ...]]:
    """Up to two ways to give the lists, in order, to features whose values could be their codes."""

    def fits(feature: int, size: int) -> bool:
        seen = [] if ranges[feature] == "none" else ranges[feature].strip("[]").split(":")
        return all(float(value).is_integer() and -1 <= float(value) < size for value in seen)

    @cache
    def ways(given: int, first: int) -> list[tuple[int, ...]]:
        if given == len(lists):
            return [] if any(feature >= first for feature in needed) else [()]
        found: list[tuple[int, ...]] = []
        for feature in range(first, len(ranges)):
            if feature in pool and fits(feature, len(lists[given])):
                found += [(feature, *rest) for rest in ways(given + 1, feature + 1)]
            if feature in needed or len(found) > 1:
                break
        return found[:2]

    return ways(0, 0)
