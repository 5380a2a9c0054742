"""What the views share: lifts as cells and marks, tones, and small wording."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from rankreplay.report import numbers
from rankreplay.report.blocks import Cell, Text, Tone
from rankreplay.report.charts import LIFT, Axis, ChartPoint, Row
from rankreplay.results.parts import Estimate, Estimates, Lift

VERDICT_TONES: dict[str, Tone] = {"promising": "good", "inconclusive": "warn", "harmful": "bad"}


def forecast_of(outcomes: Mapping[str, Estimates], outcome: str) -> Estimate:
    """Empty where there is no such outcome."""
    return outcomes[outcome].forecast if outcome in outcomes else Estimate()


def has_lift(found: Lift) -> bool:
    """Whether there is a figure, or at least a range."""
    return (found.lift, found.lift_low, found.lift_high) != (None, None, None)


def tone_of(low: float | None, high: float | None, lower_is_better: bool = False) -> Tone:
    """A change is coloured only where its interval leaves out zero."""
    rises, falls = (low or 0) > 0, (high or 0) < 0
    return "plain" if rises == falls else "good" if falls == lower_is_better else "bad"


def lift_cell(found: Lift, lower_is_better: bool = False) -> Text:
    words = numbers.figure(found.lift, found.lift_low, found.lift_high)
    return Text(words, tone_of(found.lift_low, found.lift_high, lower_is_better))


def lift_interval(found: Lift) -> str:
    """Ends with no figure between them are a range and no interval: `lift_cell` gives them."""
    return numbers.MISSING if found.lift is None else numbers.span(found.lift_low, found.lift_high)


def lift_cells(found: Lift, lower_is_better: bool = False) -> list[Cell]:
    return [lift_cell(found, lower_is_better), lift_interval(found)]


def change_between(old: float | None, new: float | None) -> str:
    return numbers.lift((new - old) / abs(old) if old and new is not None else None)


def lift_row(
    label: str,
    found: Lift,
    *,
    group: str = "",
    truth: float | None = None,
    strong: bool = False,
    lower_is_better: bool = False,
) -> Row:
    low, high = found.lift_low, found.lift_high
    return Row(
        label, found.lift, low, high, tone_of(low, high, lower_is_better), group, truth, strong
    )


def lift_point(x: float | None, found: Lift, label: str = "") -> ChartPoint:
    return ChartPoint(x, found.lift, found.lift_low, found.lift_high, label)


def lift_axis(title: str) -> Axis:
    return replace(LIFT, title=title)


def capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def grouped(label: str, rows: Iterable[Sequence[Cell]]) -> list[list[Cell]]:
    """Rows under one label, which only the first of them shows."""
    return [["" if index else label, *row] for index, row in enumerate(rows)]
