"""The rules that each row must keep."""

import json
from collections.abc import Callable

import numpy as np
import polars as pl

from rankreplay.logs.cells.problems import RowProblems
from rankreplay.scenario.log import LogSettings

MAX_POSITION = 1_000

# Rule: the lowest and highest values, and what is said of one outside them.
_LARGEST = np.finfo(float).max
_RULES = {
    "finite": (-_LARGEST, _LARGEST, "is not finite"),
    "non_negative": (0, _LARGEST, "is negative or infinite"),
    "probability": (0, 1, "is not between 0 and 1"),
    "propensity": (np.finfo(float).tiny, 1, "is not a propensity, which is above 0 and at most 1"),
}
_ROLE_RULES = {"time": "finite", "propensity": "propensity", "randomised": "probability"}
_FIXES = {
    "propensity": 'For a log-probability or a weight, map it: propensity = "exp(x)" or "1 / w".',
}


def as_array(column: pl.Series) -> np.ndarray:
    """Float64, with NaN for an empty cell."""
    return column.cast(pl.Float64).to_numpy()


def check_range(
    values: np.ndarray,
    rule: str,
    subject: str,
    problems: RowProblems,
    needed: Callable[[], np.ndarray] | None = None,
    note: str = "",
) -> None:
    """Where `needed` is given, the other rows may be empty."""
    low, high, what = _RULES[rule]
    if not values.size or (values.min() >= low and values.max() <= high):
        return
    empty = np.isnan(values) if needed is None else np.isnan(values) & needed()
    problems.flag(empty, subject, values, "stands where a number is needed", f"Fill it in.{note}")
    problems.flag(
        (values < low) | (values > high),
        subject,
        values,
        what,
        _FIXES.get(rule, "Correct it.") + note,
    )


def positions(
    column: pl.Series, subject: str, settings: LogSettings, problems: RowProblems
) -> np.ndarray:
    """From 1, and 0 where the row was not shown."""
    if settings.first_position == 1 and settings.unshown == []:
        whole = column.cast(pl.Int16, strict=False)
        low, high = whole.min(), whole.max()
        in_range = (
            isinstance(low, int) and isinstance(high, int) and 1 <= low <= high <= MAX_POSITION
        )
        if in_range and whole.null_count() == column.null_count() and (whole == column).all():
            return whole.fill_null(0).to_numpy()
    written = as_array(column)
    unshown = np.isnan(written)
    for marker in np.atleast_1d(settings.unshown):
        unshown |= written == marker
    shifted = written + (1 - settings.first_position) if settings.first_position != 1 else written
    # Whatever is not a slot becomes 0. fmax and fmin pass over NaN.
    position = np.fmin(np.fmax(shifted, 0), MAX_POSITION).astype(np.int16)
    wrong = ~(unshown | ((position == shifted) & (position > 0)))
    if wrong.any():
        zero, negative, deep = shifted == 0, written < 0, shifted > MAX_POSITION
        faults = (
            (
                zero & ~negative,
                "could be the top slot, or could mean not shown",
                "Set first_position = 0, or unshown = 0.",
            ),
            (negative, "is negative", "If it means not shown, list it, as in unshown = -1."),
            (
                deep,
                f"is past the limit of {MAX_POSITION:,} slots",
                "If it means not shown, list it under `unshown`.",
            ),
            (~(zero | negative | deep), "is not a whole number", "Correct it."),
        )
        for mask, what, fix in faults:
            problems.flag(wrong & mask, subject, written, what, fix)
        position[wrong] = 1  # So that its click is not reported as well.
    return position * ~unshown if settings.unshown != [] else position


def clicks(
    column: pl.Series,
    subject: str,
    text: str,
    shown: np.ndarray,
    impressions: np.ndarray | None,
    problems: RowProblems,
) -> np.ndarray:
    """Bytes, unless they are counts."""
    plain = column.dtype.is_integer() and column.dtype != pl.Int128 and not column.null_count()
    click = column.to_numpy() if plain else as_array(column)
    clicked = click > 0
    if impressions is None:
        known = (click == 0) | (click == 1)
        what = "is not a click, which is 0 or 1"
        fix = 'Map other codes, as in click = "label > 0". Counts need an `impressions` column.'
    else:
        known = (
            (click >= 0) & ~(click > impressions) & (click == np.floor(click)) & (click < np.inf)
        )
        what, fix = "is not a count of clicks from 0 to the row's impressions", "Correct it."
    if not known.all():
        empty = np.isnan(click)
        problems.flag(~known & ~empty, subject, click, what, fix)
        fix = f"If that means no click, say so: click = {json.dumps(f'coalesce({text}, 0)')}."
        problems.flag(empty & shown, subject, click, "stands on a row that was shown", fix)
    what = "is a click on a row that was not shown"
    problems.flag(
        clicked & ~shown, subject, click, what, "Give the row its position, or remove the click."
    )
    return (clicked & known).view(np.uint8) if impressions is None else np.where(known, click, 0.0)


def check_role(
    role: str,
    column: pl.Series,
    subject: str,
    shown: np.ndarray,
    click: np.ndarray,
    problems: RowProblems,
) -> None:
    values = as_array(column)
    needed = {"price": lambda: click > 0, "propensity": lambda: shown, "impressions": lambda: shown}
    check_range(values, _ROLE_RULES.get(role, "non_negative"), subject, problems, needed.get(role))
    if role == "randomised":
        problems.flag(
            (values > 0) & (values < 1),
            subject,
            values,
            "is not true or false",
            "Correct it.",
        )
