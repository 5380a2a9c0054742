"""The report of `rankreplay backtest`."""

from collections.abc import Mapping
from typing import Any

from rankreplay.report import numbers
from rankreplay.report.blocks import OnPage, Report, Section, Table, Text
from rankreplay.report.charts import Plot, Series
from rankreplay.report.views import common

_MOST_PRINTED = 12
_MOST_CHARTED = 500


def view(result: Mapping[str, Any]) -> Report:
    cases, metric = result["cases"], result["metric"]
    noun = "arm prediction" if result["design"] == "arms" else "held-out list"
    subtitle = (
        f"{numbers.counted(len(cases), noun)}, {numbers.counted(result['requests'], 'request')}"
    )
    largest = sorted(cases, key=lambda one: -one["requests"])[:_MOST_CHARTED]
    points = [
        common.lift_point(
            one["actual"]["lift"],
            one["estimates"]["forecast"],
            one["name"] if len(cases) <= _MOST_PRINTED else "",
        )
        for one in largest
    ]
    some = f"The {len(largest)} largest cases. " if len(largest) < len(cases) else ""
    chart = Plot(
        "Forecast against actual",
        common.lift_axis(f"Actual lift in {metric}"),
        common.lift_axis("Forecast lift"),
        [Series("", points)],
        diagonal=True,
        note=f"{some}Each mark is a case, with its 95% interval. An exact forecast is on the line.",
    )
    each = _cases(result)
    sections = [
        Section("How good was each estimator?", [_scores(result), _key(result), chart]),
        Section(
            "What happened in each case?",
            [each if len(cases) <= _MOST_PRINTED else OnPage([each], "Every case", True)],
        ),
        Section("How do reward models carry over between arms?", [_reward_models(result)]),
        common.notes(result["notes"]),
        common.repeating(result),
    ]
    return Report("Backtest: was the forecast right?", subtitle, sections)


def _scores(result: Mapping[str, Any]) -> Table:
    rows = [
        [
            name.replace("_", " "),
            numbers.amount(found["rmse"], 3),
            numbers.points(found["lift_rmse"]).lstrip("+"),
            numbers.share(found["coverage"]),
            numbers.share(found["sign_right"]),
        ]
        for name, found in result["estimators"].items()
    ]
    rows += [
        [name.upper(), "", "", "", numbers.share(found["sign_right"])]
        for name, found in result["offline"].items()
        if found["sign_right"] is not None
    ]
    return Table(["Estimator", "RMSE", "RMSE of lift", "Coverage", "Sign right"], rows)


def _key(result: Mapping[str, Any]) -> Text:
    return Text(
        f"RMSE is in {result['metric']} per request; noise in the actual values alone would give "
        f"{numbers.amount(result['noise'], 3)}. Coverage allows for that noise. Signs count the "
        f"{numbers.counted(result['clear_cases'], 'case')} whose actual lift is clear of zero.",
        "quiet",
    )


def _cases(result: Mapping[str, Any]) -> Table:
    rows = [
        [
            one["name"],
            numbers.lift(one["actual"]["lift"]),
            *common.lift_cells(one["estimates"]["forecast"]),
        ]
        for one in result["cases"]
    ]
    return Table(["Case", "Actual", "Forecast", "95% interval"], rows)


def _reward_models(result: Mapping[str, Any]) -> Table:
    rows = [
        [
            *(row["model"], row["fitted_on"], row["predicts"]),
            *(numbers.metric(row["value"]), numbers.change(row["bias"])),
            *(numbers.metric(row["bias_sd"]), numbers.metric(row["row_rmse"])),
        ]
        for row in result.get("reward_models", [])
    ]
    header = ["Model", "Fitted on", "Predicts", "Value", "Bias", "Its SD", "Row RMSE"]
    return Table(
        header, rows, (0, 1, 2), "Values are per shown row. Bias is the truth minus the prediction."
    )
