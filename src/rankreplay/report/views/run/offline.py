"""Offline metrics beside the forecast."""

from rankreplay.report import numbers
from rankreplay.report.blocks import Block, Cell, OnPage, Section, Table, Text
from rankreplay.report.charts import Axis, Plot, Series
from rankreplay.report.views.common import Json, dig, lift_axis, lift_cell, lift_point
from rankreplay.report.views.offline_metrics import NAMES, change_format, value_format
from rankreplay.report.views.run.reading import Run

_GLOSS = (
    "AUC says how well a score orders the shown items, and RIG how well it predicts their clicks. "
    "Prediction error above 0 means that it predicts too many. None of them sees which items the "
    "new score would show."
)


def offline(run: Run) -> Section:
    scored = {name: entry["offline"] for name, entry in run.policies.items() if entry["offline"]}
    if all(found.get(metric) is None for found in scored.values() for metric in NAMES):
        return Section("", [])
    header = ["AUC", "Change", "RIG", "Change", "Pred. error", "Change, points"]
    rows = [_row(run, name, found) for name, found in scored.items()]
    table = Table(["Policy", f"Forecast {run.metric}", *header], rows).without_blanks()
    every: list[Block] = [_every_metric(name, found) for name, found in scored.items()]
    blocks: list[Block] = [
        table,
        _agreement(run),
        _for_the_top_slot(scored),
        OnPage([Text(_GLOSS, "quiet"), _auc_against_forecast(run)]),
        OnPage(every, "Every offline metric", folded=True),
    ]
    return Section("Do offline metrics agree with the replay?", blocks)


def _row(run: Run, name: str, found: Json) -> list[Cell]:
    row: list[Cell] = [name, "baseline" if name == run.baseline else lift_cell(run.forecast(name))]
    for metric in ("auc", "rig"):
        row += [numbers.metric(found.get(metric)), _change(found, metric)]
    shift = dig(found, "intervals", "prediction_error", "change")
    row.append(numbers.lift(found.get("prediction_error")))
    return [*row, "" if shift is None else numbers.points(shift, unit="")]


def _change(found: Json, metric: str) -> Text:
    ends = dig(found, "intervals", metric) or {}
    if ends.get("change") is None:
        return Text("")
    rose, fell = (ends["change_low"] or 0) > 0, (ends["change_high"] or 0) < 0
    return Text(numbers.change(ends["change"]), "good" if rose else "bad" if fell else "plain")


def _agreement(run: Run) -> Text:
    if at_odds := [name for name, entry in run.candidates.items() if entry.get("disagreement")]:
        return Text(f"Offline metrics and the replay disagree on {', '.join(at_odds)}.", "warn")
    ends = (dig(e, "offline", "intervals", "auc", "change_low") for e in run.candidates.values())
    compared = any(end is not None for end in ends)
    return Text("Offline metrics do not clearly contradict the replay." if compared else "")


def _for_the_top_slot(scored: Json) -> Text:
    """A score for the top slot seems to over-predict on the rows below it."""
    errors = {name: dig(found, "with_curve", "prediction_error") for name, found in scored.items()}
    nearer = [
        f"{numbers.lift(error)} for {name}"
        for name, error in errors.items()
        if error is not None and abs(error) < abs(scored[name]["prediction_error"])
    ]
    said = f"With scores times the position curve, prediction error is {', '.join(nearer)}."
    return Text(said if nearer else "", "quiet")


def _auc_against_forecast(run: Run) -> Plot:
    points = [
        lift_point(dig(entry, "offline", "intervals", "auc", "change"), run.forecast(name), name)
        for name, entry in run.candidates.items()
    ]
    return Plot(
        "Change in AUC against the forecast",
        Axis("Change in AUC", signed=True),
        lift_axis(f"Forecast lift in {run.metric}"),
        [Series("", points)],
        opposed=True,
        note="In the shaded corners, AUC points one way and the replay the other.",
    )


def _every_metric(name: str, found: Json) -> Table:
    rows = []
    for metric, label in NAMES.items():
        ends, write = dig(found, "intervals", metric) or {}, value_format(metric)
        rows.append(
            [
                label,
                write(found.get(metric)),
                numbers.span(ends.get("low"), ends.get("high"), write),
                change_format(metric)(ends.get("change")),
                numbers.span(
                    ends.get("change_low"), ends.get("change_high"), change_format(metric)
                ),
                write(dig(found, "with_curve", metric)),
            ]
        )
    header = ["Metric", "Value", "95% interval", "Change", "95% interval", "Of score times curve"]
    return Table(header, rows, caption=name).without_blanks()
