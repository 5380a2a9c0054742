"""The table of A/B tests, checked, with the saved run that each row names."""

import math
import os
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import polars as pl

from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.logs.cells.numbers import as_numbers
from rankreplay.logs.tables import read_table
from rankreplay.report.kinds import load
from rankreplay.results.parts import Lift
from rankreplay.results.run import Run

_NAMES, _LIFTS = ("result", "policy", "outcome"), ("lift", "lift_low", "lift_high")
_AS_FRACTIONS = "Write a lift as a fraction or with its sign: 0.021 or 2.1%."
# Tests are in other units if they typically reach this many times as far as their forecasts do,
# and past a lift that is rare in any A/B test.
_OTHER_UNITS, _LARGE_LIFT = 20, 0.5


class ReportedTest(NamedTuple):
    result: str
    run: Run
    policy: str
    outcome: str
    actual: Lift

    @property
    def forecast(self) -> Lift:
        return self.run.policies[self.policy].outcomes[self.outcome].forecast


def read_tests(source: Any) -> tuple[list[ReportedTest], list[str]]:
    """Also gives the files that were read. A path in a file starts at that file's folder."""
    is_file = isinstance(source, str | os.PathLike)
    name, folder = (os.fspath(source), Path(source).parent) if is_file else ("The table", Path())
    rows: list[ReportedTest] = []
    files, seen, run_at = [name] * is_file, dict[object, int](), cache(_saved_run)
    for number, cells in enumerate(_table(source, name).iter_rows(), 1):
        try:
            _check_cells(cells)
            result, policy, outcome, lift, low, high = cells
            path = (folder / Path(result).expanduser()).resolve()
            if (first := seen.setdefault((path, *cells[1:]), number)) != number:
                raise InputError(f"it repeats row {first}. Give each test once.")
            _check_names(run := run_at(path), result, policy, outcome)
            # Only an outcome that can be negative falls so far, and then a forecast allows for it.
            if lift < -1 <= (run.policies[policy].outcomes[outcome].forecast.lift_low or 0):
                raise InputError(f"lift is {lift:g}, a fall of over 100%. {_AS_FRACTIONS}")
        except InputError as error:
            raise InputError(f"{name}, row {number}: {error}") from error
        actual = Lift(lift=lift, lift_low=low, lift_high=high)
        rows.append(ReportedTest(result, run, policy, outcome, actual))
        files.append(str(path))
    if not rows:
        raise InputError(f"{name} has no rows. Give one for each outcome of each A/B test.")
    _check_units(rows, name)
    return rows, list(dict.fromkeys(files))


def _table(source: Any, name: str) -> pl.DataFrame:
    table = read_table(source, _NAMES)
    spelt = {column.strip().lower().replace(" ", "_"): column for column in table.columns}
    if missing := [column for column in (*_NAMES, *_LIFTS) if column not in spelt]:
        raise InputError(
            f"{name} has no column {missing[0]!r}. It needs {', '.join((*_NAMES, *_LIFTS))}, and "
            f"has {', '.join(table.columns)}."
        )
    names = [table[spelt[column]].cast(pl.String).str.strip_chars() for column in _NAMES]
    return pl.DataFrame([*names, *(_fractions(table[spelt[column]]) for column in _LIFTS)])


def _fractions(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return as_numbers(cells)
    text = cells.str.strip_chars()
    digits = text.str.strip_suffix("%")
    numbers = as_numbers(digits).fill_null(as_numbers(digits, ","))
    return (numbers / 100).zip_with(text.str.ends_with("%").fill_null(False), numbers)


def _check_cells(cells: tuple[Any, ...]) -> None:
    for column, cell in zip((*_NAMES, *_LIFTS), cells, strict=True):
        if column in _NAMES and not cell:
            raise InputError(f"{column} is empty. Fill it in.")
        if column in _LIFTS and (cell is None or not math.isfinite(cell)):
            raise InputError(f"{column} is not a number. {_AS_FRACTIONS}")
    lift, low, high = cells[len(_NAMES) :]
    if not low <= lift <= high:
        raise InputError(
            f"lift is {lift:g}, outside lift_low to lift_high ({low:g} to {high:g}). Give the "
            "ends of the test's 95% interval."
        )


def _saved_run(path: Path) -> Run:
    result = load(path)
    run = result.report if result.kind == "tune" else result
    if not isinstance(run, Run):
        raise InputError(f"{path} is of {result.kind}, and holds no run. Save one with run --json.")
    return run


def _check_names(run: Run, file: str, policy: str, outcome: str) -> None:
    candidates = [name for name in run.policies if name != run.baseline]
    if policy not in candidates:
        hint = did_you_mean(policy, candidates)
        raise InputError(f"policy {policy!r} is not a candidate in {file}. {hint}")
    if outcome not in (known := run.policies[policy].outcomes):
        raise InputError(f"outcome {outcome!r} is not in {file}. {did_you_mean(outcome, known)}")


def _check_units(rows: list[ReportedTest], name: str) -> None:
    def reach(lift: Lift) -> float:
        return max(abs(one or 0) for one in (lift.lift, lift.lift_low, lift.lift_high))

    tests = median(reach(row.actual) for row in rows)
    forecasts = [own for row in rows if (own := reach(row.forecast))]
    if forecasts and tests > _LARGE_LIFT and tests > _OTHER_UNITS * median(forecasts):
        raise InputError(
            f"{name}: the lifts look like percentages, since a typical test reaches {tests:g}, or "
            f"{tests:.0%}. {_AS_FRACTIONS}"
        )
