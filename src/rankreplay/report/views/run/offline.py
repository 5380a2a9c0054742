"""Offline metrics beside the forecast."""

from collections.abc import Mapping

from rankreplay.report import numbers
from rankreplay.report.blocks import Block, Cell, OnPage, Section, Table, Text
from rankreplay.report.charts import Axis, Plot, Series
from rankreplay.report.views.common import forecast_of, lift_axis, lift_cell, lift_point, tone_of
from rankreplay.report.views.offline_metrics import (
    NAMES,
    calibration,
    change_format,
    value_format,
    value_of,
)
from rankreplay.report.views.run.order import candidates, policies
from rankreplay.results.offline import MetricInterval, OfflineMetrics
from rankreplay.results.run import Run

_HEADER = ["AUC", "Change", "RIG", "Change", "Pred. error", "Change, points"]
_GLOSS = (
    "AUC says how well a score orders the shown items, and RIG how well it predicts their clicks. "
    "Prediction error above 0 means that it predicts too many. None of them sees which items the "
    "new score would show."
)


def offline(run: Run) -> Section:
    scored = {name: policy.offline for name, policy in policies(run).items() if policy.offline}
    if all(value_of(found, metric) is None for found in scored.values() for metric in NAMES):
        return Section("", [])
    rows = [_row(run, name, found) for name, found in scored.items()]
    every: list[Block] = [_every_metric(name, found) for name, found in scored.items()]
    blocks: list[Block] = [
        Table(["Policy", f"Forecast {run.decision.metric}", *_HEADER], rows).without_blanks(),
        _agreement(run),
        _for_the_top_slot(scored),
        OnPage([Text(_GLOSS, "quiet"), _auc_against_forecast(run)]),
        OnPage(every, "Every offline metric", folded=True),
    ]
    return Section("Do offline metrics agree with the replay?", blocks)


def conversion_models(run: Run) -> Section:
    each = policies(run).items()
    scored = {name: one.conversion_offline for name, one in each if one.conversion_offline}
    if not scored:
        return Section("", [])
    rows = [_row(run, name, found) for name, found in scored.items()]
    header = ["Policy", f"Forecast {run.decision.metric}", *_HEADER]
    chart = calibration("Calibration on clicked rows", scored, run.baseline, event="conversions")
    blocks: list[Block] = [Table(header, rows).without_blanks(), OnPage([chart])]
    return Section("How well are conversions predicted after a click?", blocks)


def _row(run: Run, name: str, found: OfflineMetrics) -> list[Cell]:
    forecast = forecast_of(run.policies[name].outcomes, run.decision.metric)
    row: list[Cell] = [
        name,
        "baseline" if name == run.baseline else lift_cell(forecast, run.decision.goal == "lower"),
    ]
    row += [numbers.metric(found.auc), _change(found.interval("auc"))]
    row += [numbers.metric(found.rig), _change(found.interval("rig"))]
    shift = found.interval("prediction_error").change
    row.append(numbers.lift(found.prediction_error))
    return [*row, "" if shift is None else numbers.points(shift, unit="")]


def _change(ends: MetricInterval) -> Text:
    if ends.change is None:
        return Text("")
    return Text(numbers.change(ends.change), tone_of(ends.change_low, ends.change_high))


def _agreement(run: Run) -> Text:
    each = candidates(run)
    if at_odds := [name for name, policy in each.items() if policy.disagreement]:
        return Text(f"Offline metrics and the replay disagree on {', '.join(at_odds)}.", "warn")
    ends = (p.offline.interval("auc").change_low for p in each.values() if p.offline)
    compared = any(end is not None for end in ends)
    return Text("Offline metrics do not clearly contradict the replay." if compared else "")


def _for_the_top_slot(scored: Mapping[str, OfflineMetrics]) -> Text:
    """A score for the top slot seems to over-predict on the rows below it."""
    nearer = [
        f"{numbers.lift(error)} for {name}"
        for name, found in scored.items()
        if (error := value_of(found.with_curve, "prediction_error")) is not None
        and abs(error) < abs(found.prediction_error or 0)
    ]
    said = f"With scores times the position curve, prediction error is {', '.join(nearer)}."
    return Text(said if nearer else "", "quiet")


def _auc_against_forecast(run: Run) -> Plot:
    metric, is_gain = run.decision.metric, run.decision.goal == "higher"
    points = [
        lift_point(p.offline.interval("auc").change, forecast_of(p.outcomes, metric), name)
        for name, p in candidates(run).items()
        if p.offline
    ]
    return Plot(
        "Change in AUC against the forecast",
        Axis("Change in AUC", signed=True),
        lift_axis(f"Forecast lift in {metric}"),
        [Series("", points)],
        opposed=is_gain,
        note="In the shaded corners, AUC points one way and the replay the other." * is_gain,
    )


def _every_metric(name: str, found: OfflineMetrics) -> Table:
    rows = []
    for metric, label in NAMES.items():
        ends, write, write_change = (
            found.interval(metric),
            value_format(metric),
            change_format(metric),
        )
        rows.append(
            [
                label,
                write(value_of(found, metric)),
                numbers.span(ends.low, ends.high, write),
                write_change(ends.change),
                numbers.span(ends.change_low, ends.change_high, write_change),
                write(value_of(found.with_curve, metric)),
            ]
        )
    header = ["Metric", "Value", "95% interval", "Change", "95% interval", "Of score times curve"]
    return Table(header, rows, caption=name).without_blanks()
