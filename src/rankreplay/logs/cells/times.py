"""Times, in any common spelling, as seconds since 1970. A time with no zone is in UTC."""

import re
from collections.abc import Iterable
from datetime import date
from itertools import product

import numpy as np
import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.logs.cells.numbers import as_numbers, is_empty
from rankreplay.scenario.log import FileSettings

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%Y%m%d"]
_DATES += ["%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y", "%B %d %Y", "%a, %d %b %Y"]
_ORDERS = {
    True: ["%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y"],
    False: ["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y"],
    None: [],
}
_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H%M%S"]
_DATE_AND_CLOCK = re.compile(r"(?s)(.*?)(?:(,? +|T)(\d\d?:\d\d.*|\d{6}.*))?")
EITHER_ORDER = r"^\s*(\d\d?)[/-](\d\d?)[/-]\d\d(?:\d\d)?\b"
_DIGITS_OF_A_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d\d){0,3}$"
_SPREADSHEET_DAYS = (40_179, 51_136)  # From 2010 to 2040.
_YEARS_1900_TO_2200 = (-2.21e9, 7.26e9)


def epoch_seconds(value: date | float, settings: FileSettings | None = None) -> float:
    """A time from the scenario, in the units of a batch. A number is spelled as in the log."""
    settings = settings or FileSettings()
    cell = pl.Series([value if isinstance(value, date) else float(value)])
    seconds = as_seconds(cell, settings)[0]
    if seconds is None:
        raise InputError(f"The time {value} does not fit date_format = {settings.date_format!r}.")
    return seconds


def as_seconds(
    cells: pl.Series, settings: FileSettings, decimal: str = ".", day_first: bool | None = None
) -> pl.Series:
    """Float64, and null where a cell is empty or is no time."""
    if isinstance(cells.dtype, pl.Date | pl.Datetime):
        return _divided(cells.dt.epoch("us"), 1e6)
    if isinstance(cells.dtype, pl.Duration):
        return _divided(cells.dt.total_microseconds(), 1e6)
    if cells.dtype == pl.Time:  # A clock with no date does not order the requests.
        return cells.cast(pl.Float64).clear(len(cells))
    if settings.date_format:
        text = cells.cast(pl.Int64, strict=False) if cells.dtype.is_float() else cells
        return _parse(text.cast(pl.String).str.strip_chars(), settings.date_format)
    if cells.dtype != pl.String or as_numbers(cells.drop_nulls().head(50), decimal).count():
        numbers = as_numbers(cells, decimal)
        if settings.time_unit == "spreadsheet":  # Days, of which 25,569 had passed by 1970.
            return ((numbers - 25_569) * 86_400).round(3)
        if settings.time_unit:
            return _divided(numbers, _PER_SECOND[settings.time_unit])
        size = numbers.abs().to_numpy()
        return _divided(
            numbers, np.select([size >= 1e17, size >= 1e14, size >= 1e11], [1e9, 1e6, 1e3], 1)
        )
    return _parse_any(cells, day_first)


def day_comes_first(cells: pl.Series) -> bool | None:
    """For dates such as 31/01/2026: whether some cell shows the order of day and month."""
    for group, first in ((1, True), (2, False)):
        if (cells.str.extract(EITHER_ORDER, group).cast(pl.Int8, strict=False) > 12).any():
            return first
    return None


def could_be_dates(cells: pl.Series) -> bool:
    """Whether every cell reads both as a count and as a date, as 20260131 and 46053.5 do."""
    if cells.dtype != pl.String and not cells.dtype.is_numeric():
        return False
    return _look_like_dates(cells.head(100)) and _look_like_dates(cells)  # The first is quick.


def _look_like_dates(cells: pl.Series) -> bool:
    numbers = as_numbers(cells, ",").drop_nulls()
    digits = numbers.cast(pl.Int64, strict=False).cast(pl.String).str.contains(_DIGITS_OF_A_DATE)
    return bool(
        len(numbers)
        and (digits.all(ignore_nulls=False) or numbers.is_between(*_SPREADSHEET_DAYS).all())
    )


def _divided(numbers: pl.Series, by: float | np.ndarray) -> pl.Series:
    # Polars would multiply by the inverse, which moves a time off its exact second.
    return pl.Series(numbers.cast(pl.Float64).to_numpy() / by, nan_to_null=True)


def _parse(cells: pl.Series, spelling: str) -> pl.Series:
    if spelling.endswith("%H"):  # Polars wants minutes wherever there are hours.
        cells, spelling = cells + ":00", spelling + ":%M"
    try:
        parsed = cells.str.to_datetime(spelling, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"date_format = {spelling!r} is not a format: {reason}") from error
    seconds = _divided(parsed.dt.epoch("us"), 1e6)
    return seconds.set(~seconds.is_between(*_YEARS_1900_TO_2200).fill_null(True), None)


def _spelling(cell: str, day_first: bool | None) -> str | None:
    def first_to_fit(text: str, spellings: Iterable[str]) -> str | None:
        return next((one for one in spellings if _parse(pl.Series([text]), one).count()), None)

    day, gap, clock = _DATE_AND_CLOCK.fullmatch(cell).groups()  # type: ignore[union-attr]
    spelling = first_to_fit(day, _DATES + _ORDERS[day_first])
    if not spelling or not clock:
        return spelling
    return first_to_fit(cell, map("".join, product([spelling + gap], _CLOCKS, ["", "%#z"])))


def _parse_any(cells: pl.Series, day_first: bool | None) -> pl.Series:
    cells = cells.str.strip_chars().str.strip_suffix("Z").str.strip_suffix(" UTC")
    cells = cells.str.strip_suffix(" GMT")
    seconds = pl.Series(dtype=pl.Float64).extend_constant(None, len(cells))
    left = cells.drop_nulls().head(1)
    for _ in range(8):  # A column may mix spellings. A cell that none fits is reported.
        left = left.filter(~is_empty(left)).head(1)
        if len(left) and (spelling := _spelling(left[0], day_first)):
            seconds = seconds.fill_null(_parse(cells, spelling))
        elif len(left):
            cells = cells.set((cells == left[0]).fill_null(False), None)
        left = cells.filter(seconds.is_null()).drop_nulls()
        if not len(left):
            break
    return seconds
