"""Times, in any common spelling, as seconds since 1970. A time with no zone is in UTC."""

import re
from contextlib import suppress
from datetime import date, datetime, time

import numpy as np
import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.logs.cells.numbers import as_numbers
from rankreplay.scenario.log import FileSettings

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_YEAR_FIRST = r"^(\d{4}[-/]|\d{8}T)"
_CLOCK = (
    r"(?i)(?:^|[\sT])(?<h>\d\d?):(?<m>[0-5]\d)(?::(?<s>[0-6]\d(?:\.\d+)?))?(?:\s*(?<half>[ap])m)?"
)
_DECIMAL_COMMA = r"(:\d\d:\d\d),(\d)"  # As log4j and Python's logging write it.
_MIDNIGHT = " 00:00"
EITHER_ORDER = r"^\s*(\d\d?)[/-](\d\d?)[/-]\d\d(?:\d\d)?\b"
_YEAR_EITHER_END = r"^\s*\d\d-\d\d-\d\d\b"
_DAY_FIRST = r"^(\d\d?)\.\d\d?\.\d\d"
_DIGITS_OF_A_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d\d){0,3}$"
_SPREADSHEET_DAYS = (40_179, 51_136)  # From 2010 to 2040.
_YEARS_1900_TO_2200 = (-2.21e9, 7.26e9)
_YEAR_2001 = 1e9  # Among dates, a smaller number is more likely a code for "unknown".
_MOST_FAILURES = 1_000  # A column with this many different non-dates is not worth parsing on.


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
        return _from_format(text.cast(pl.String).str.strip_chars(), settings.date_format)
    if cells.dtype != pl.String or cells.is_empty():
        return _from_counts(as_numbers(cells), settings)
    runs = cells.rle().struct.unnest()  # The rows of a request mostly share their time.
    seconds = _from_text(runs["value"].str.strip_chars(), settings, decimal, day_first)
    return pl.Series(np.repeat(seconds.to_numpy(), runs["len"].to_numpy()), nan_to_null=True)


def _from_text(
    cells: pl.Series, settings: FileSettings, decimal: str, day_first: bool | None
) -> pl.Series:
    cells = cells.str.replace(_DECIMAL_COMMA, "${1}.${2}")
    seconds = _from_iso(cells)
    if seconds.count() == cells.count():
        return seconds
    left = cells.set(seconds.is_not_null(), None)
    counts = _from_counts(as_numbers(left, decimal), settings)
    if counts.count() < left.count():
        seconds = seconds.fill_null(_from_words(left.set(counts.is_not_null(), None), day_first))
    if seconds.count() and not settings.time_unit:
        counts = counts.set((counts < _YEAR_2001).fill_null(False), None)
    return seconds.fill_null(counts)


def day_comes_first(cells: pl.Series) -> bool | None:
    """For dates such as 31/01/2026: whether some cell shows the order of day and month."""
    for group, first in ((1, True), (2, False)):
        shows = cells.str.extract(EITHER_ORDER, group).cast(pl.Int8, strict=False) > 12
        if (shows & ~cells.str.contains(_YEAR_EITHER_END) if first else shows).any():
            return first
    return None


def could_be_dates(cells: pl.Series) -> bool:
    """Whether every cell reads both as a count and as a date, as 20260131 and 46053.5 do."""
    if cells.dtype != pl.String and not cells.dtype.is_numeric():
        return False
    return _look_like_dates(cells.head(100)) and _look_like_dates(cells)  # The first is quick.


def _look_like_dates(cells: pl.Series) -> bool:
    numbers = as_numbers(cells, ",").drop_nulls()
    known = numbers.filter(numbers > 0).cast(pl.Int64, strict=False)  # 0 and -1 may mean unknown.
    digits = known.cast(pl.String).str.contains(_DIGITS_OF_A_DATE)
    return bool(
        len(known)
        and (digits.all(ignore_nulls=False) or numbers.is_between(*_SPREADSHEET_DAYS).all())
    )


def _divided(numbers: pl.Series, by: float | np.ndarray) -> pl.Series:
    # Polars would multiply by the inverse, which moves a time off its exact second.
    return pl.Series(numbers.cast(pl.Float64).to_numpy() / by, nan_to_null=True)


def _from_counts(numbers: pl.Series, settings: FileSettings) -> pl.Series:
    if settings.time_unit == "spreadsheet":  # Days, of which 25,569 had passed by 1970.
        return ((numbers - 25_569) * 86_400).round(3)
    if settings.time_unit:
        return _divided(numbers, _PER_SECOND[settings.time_unit])
    size = numbers.abs().to_numpy()
    return _divided(
        numbers, np.select([size >= 1e17, size >= 1e14, size >= 1e11], [1e9, 1e6, 1e3], 1)
    )


def _from_format(cells: pl.Series, spelling: str) -> pl.Series:
    if spelling.endswith("%H"):  # Polars wants minutes wherever there are hours.
        cells, spelling = cells + ":00", spelling + ":%M"
    try:
        parsed = cells.str.to_datetime(spelling, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"date_format = {spelling!r} is not a format: {reason}") from error
    return _plausible(_divided(parsed.dt.epoch("us"), 1e6))


def _from_iso(cells: pl.Series) -> pl.Series:
    """Polars would read 01/02/2026 too, with no doubt about the order, so it is not shown those."""
    iso = cells.set(~cells.str.contains(_YEAR_FIRST).fill_null(True), None)
    with suppress(pl.exceptions.ComputeError):
        parsed = iso.str.strip_suffix(" UTC").str.to_datetime(
            time_unit="us", time_zone="UTC", strict=False
        )
        return _plausible(_divided(parsed.dt.epoch("us"), 1e6))
    return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)


def _from_words(cells: pl.Series, day_first: bool | None) -> pl.Series:
    """Dateutil is slow, and a log has few days. So it gets each date once, without the clock."""
    dates = cells.str.replace(_CLOCK, _MIDNIGHT)
    known: dict[str, float] = {}
    for tried, text in enumerate(dates.drop_nulls().rename("date").value_counts(sort=True)["date"]):
        if tried - len(known) > _MOST_FAILURES:
            break
        with suppress(ValueError, ArithmeticError):
            known[text] = _parse(text, day_first)
    clock = cells.str.extract_groups(_CLOCK).struct.unnest()
    hour, minute, second = (pl.col(name).cast(pl.Float64).fill_null(0) for name in "hms")
    half = pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null() & (hour < 24))
        .then(hour)
        .when(hour <= 12)
        .then(hour % 12 + 12 * (half == "p"))
    )
    midnight = dates.replace_strict(known, default=None, return_dtype=pl.Float64)
    return _plausible(midnight + clock.select(3600 * hour + 60 * minute + second).to_series())


def _parse(text: str, day_first: bool | None) -> float:
    """Dateutil fills in a missing part, and picks an order of day and month. Neither may matter."""
    from dateutil.parser import parse

    orders = [False] if re.match(r"\d{4}", text) else [False, True]
    if numbered := re.match(_DAY_FIRST, text):
        orders = [True]
    elif numbered := re.match(EITHER_ORDER, text):
        if day_first is None:
            raise ValueError("the day or the month could come first")
        orders = [day_first]
    text = re.sub(r"(GMT|UTC)(?=[+-])", "", text)  # It would take GMT+1 to be west of Greenwich.
    moment, *others = {
        parse(text, default=default, dayfirst=order, tzinfos=_offset)
        for order in orders
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    }
    if others or (numbered and int(numbered[1]) != (moment.day if orders[0] else moment.month)):
        raise ValueError("it is not one whole date")
    if _MIDNIGHT in text and moment.time() != time():
        raise ValueError("some of its clock was not understood")
    return moment.timestamp()


def _offset(zone: str | None, seconds: int | None) -> int:
    if zone and seconds is None:
        raise ValueError("an abbreviation such as CST names several zones")
    return seconds or 0


def _plausible(seconds: pl.Series) -> pl.Series:
    return seconds.set(~seconds.is_between(*_YEARS_1900_TO_2200).fill_null(True), None)
