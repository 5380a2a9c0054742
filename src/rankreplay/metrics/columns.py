"""The edge of the public functions: any kind of column in, checked arrays out."""

from typing import Any

import numpy as np

from rankreplay.base.errors import InputError
from rankreplay.base.hashing import factorize, mix
from rankreplay.metrics.shown import ClickCounts

Column = Any
"""A list, a numpy array, or a pandas or polars column."""

_DEEPEST = np.iinfo(np.int16).max


def _flat(name: str, values: np.ndarray, size: int | None) -> np.ndarray:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        hint = " From predict_proba, pass column 1." if name == "scores" and values.ndim else ""
        raise InputError(f"`{name}` must be one column, but has shape {values.shape}.{hint}")
    if size is not None and values.size != size:
        raise InputError(
            f"`{name}` has {values.size:,} rows and `clicks` has {size:,}. Give one for each row."
        )
    return values


def numbers(name: str, column: Column, size: int | None = None) -> np.ndarray:
    """The column in its own numeric type, with no copy where it can be helped."""
    try:
        values = np.asarray(column)
        if values.dtype.kind == "O":
            floats = hasattr(column, "iloc")  # Only pandas can turn its own NA into NaN.
            values = column.to_numpy(float, na_value=np.nan) if floats else values.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be a column of numbers: {error}.") from None
    if values.dtype.kind not in "biuf":
        raise InputError(f"`{name}` must hold numbers, not {values.dtype}. Convert it first.")
    if np.ma.is_masked(column):
        values = np.where(np.ma.getmaskarray(column), np.nan, values)
    return _flat(name, values, size)


def _require(good: np.ndarray, name: str, values: np.ndarray, rule: str, offset: int = 0) -> None:
    if not good.all():
        row = int(good.argmin())
        value = "missing or NaN" if np.isnan(values[row]) else f"{values[row]:g}"
        raise InputError(f"`{name}[{offset + row}]` is {value}. {rule}")


def unchecked(
    clicks: Column, scores: Column, weights: Column, impressions: Column
) -> tuple[ClickCounts, np.ndarray]:
    """Numeric columns of one length, whose values are still to go through `check`."""
    counts = numbers("clicks", clicks)
    outcomes = ClickCounts(
        counts,
        None if weights is None else numbers("weights", weights, counts.size),
        None if impressions is None else numbers("impressions", impressions, counts.size),
    )
    return outcomes, numbers("scores", scores, counts.size)


def check(outcomes: ClickCounts, scores: np.ndarray, offset: int = 0, graded: bool = False) -> None:
    """Refuse the first bad value. `offset` is the first row's index in the user's column."""
    clicks, impressions = outcomes.clicks, outcomes.impressions
    rule = "Scores must be finite: fill or drop such rows."
    _require(np.isfinite(scores), "scores", scores, rule, offset)
    for name, values in (("weights", outcomes.weights), ("impressions", impressions)):
        if values is not None:
            rule = f"{name.capitalize()} must be finite, and 0 or more."
            _require((values >= 0) & (values < np.inf), name, values, rule, offset)
    if impressions is None and clicks.dtype == bool:
        return
    if impressions is not None:
        good = (clicks >= 0) & (clicks <= impressions)
        rule = "Clicks must lie between 0 and the row's impressions."
    elif graded:
        good, rule = (clicks >= 0) & (clicks < np.inf), "Gains must be finite, and 0 or more."
    else:
        good = (clicks == 0) | (clicks == 1)
        rule = "Clicks must be 0 or 1. For counts, pass `impressions` too."
    _require(good, "clicks", clicks, rule, offset)


def checked(
    clicks: Column, scores: Column, weights: Column, impressions: Column
) -> tuple[ClickCounts, np.ndarray]:
    outcomes, values = unchecked(clicks, scores, weights, impressions)
    check(outcomes, values)
    return outcomes, np.asarray(values, np.float64)


def checked_positions(column: Column, size: int) -> np.ndarray:
    values = numbers("positions", column, size)
    good = (values >= 1) & (values <= _DEEPEST)
    if values.dtype.kind == "f":
        good &= values == np.floor(values)
    rule = f"Positions are whole numbers from 1 to {_DEEPEST}. Leave out rows that were not shown."
    _require(good, "positions", values, rule)
    return values.astype(np.int32)


def request_ids(requests: Column, size: int) -> np.ndarray:
    # Left to itself, numpy would turn a list of mixed ids into floats or text, and merge some.
    exact = object if isinstance(requests, list | tuple) else None
    ids = _flat("requests", np.asarray(requests, exact), size)
    try:
        missing = ids != ids if ids.dtype.kind not in "biu" else np.zeros(0, bool)
        if ids.dtype.kind == "O":
            missing |= np.equal(ids, np.array(None))
    except TypeError:  # pandas' NA refuses to be compared.
        missing = np.array([(value == value) is not True for value in ids])
    if missing.any():
        raise InputError(f"`requests[{missing.argmax()}]` is missing. Give every row a request.")
    return ids


def numbered(ids: np.ndarray) -> np.ndarray:
    """From 0, in the order that they first come."""
    if ids.dtype.kind in "biu":
        return factorize(mix(ids.astype(np.uint64), 0))[0]
    seen: dict[Any, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in ids.tolist()])
