"""The study: who won on each seed, and the two models of the first seed side by side."""

from collections.abc import Callable

from rankreplay.report import numbers
from rankreplay.report.blocks import Block, Cell, Report, Section, Table, Text
from rankreplay.report.charts import RowChart
from rankreplay.report.views import common
from rankreplay.report.views.common import Json, dig
from rankreplay.report.views.offline_metrics import NAMES, calibration, value_format
from rankreplay.report.views.search import path_chart
from rankreplay.report.views.sweep import setting

_LABELS = {"auc_tuned": "AUC-tuned", "simulation_tuned": "Simulation-tuned", "tie": "tie"}
_MODELS = ("auc_tuned", "simulation_tuned")


def view(result: Json) -> Report:
    first = result["rounds"][0]
    trials = numbers.counted(max(first["trials"].values()), "trial")
    return Report(
        "Tuned on AUC, or on the simulation",
        f"{numbers.counted(len(result['rounds']), 'seed')}, with {trials} for each model. "
        f"Lifts are over {result['baseline']}, on requests that neither search saw.",
        [
            Section("Which model won?", [*_winners(result), _lifts(result)]),
            Section(f"How did each search go, on seed {first['seed']}?", _paths(first)),
            Section(f"How do they differ, on seed {first['seed']}?", [_side_by_side(first)]),
            Section("Where is each score wrong?", _errors(first, result["baseline"])),
            common.notes(result["notes"]),
            common.repeating(result),
        ],
    )


def _winners(result: Json) -> list[Block]:
    summary, rows = result["summary"], []
    for one in result["rounds"]:
        own: list[list[Cell]] = []
        for name in _MODELS:
            model = one["models"][name]
            truth = dig(model, "truth", "equal_revenue", "clicks")
            own.append(
                [
                    _LABELS[name].removesuffix("-tuned"),
                    numbers.metric(dig(model, "offline", "auc")),
                    *common.lift_cells(dig(model, "outcomes", "clicks", "forecast") or {}),
                    numbers.lift(dig(model, "truth", "as_served", "clicks")),
                    "" if truth is None else f"{'* ' * (one['winner'] == name)}{truth:+.2%}",
                ]
            )
        rows += common.grouped(str(one["seed"]), own)
    header = ["Seed", "Tuned on", "AUC", "Clicks", "95%", "True", "True at equal revenue"]
    table = Table(header, rows, words=(0, 1)).without_blanks()
    if not summary["wins"]:
        return [Text("This log has no known truth, so there are only forecasts to compare."), table]
    seeds, wins, covered = summary["seeds"], summary["wins"], summary["covered"]
    said = (
        f"At equal revenue, simulation tuning has more true clicks on {wins['simulation_tuned']} "
        f"of {numbers.counted(seeds, 'seed')}, and AUC tuning on {wins['auc_tuned']}. They tie on "
        f"{wins['tie']}. The simulation-tuned model's interval covers its true lift on "
        f"{covered['simulation_tuned']}."
    )
    return [Text(said), table]


def _lifts(result: Json) -> RowChart:
    rows = [
        common.lift_row(
            _LABELS[name],
            dig(one, "models", name, "outcomes", "clicks", "forecast") or {},
            group=f"Seed {one['seed']}",
            truth=dig(one, "models", name, "truth", "as_served", "clicks"),
        )
        for one in result["rounds"]
        for name in _MODELS
    ]
    return RowChart("Forecast lift in clicks", rows)


def _paths(one: Json) -> list[Block]:
    return [
        path_chart(f"{_LABELS[name]}: the search", path["objective"], path["trials"], half=True)
        for name, path in one["paths"].items()
    ]


def _side_by_side(one: Json) -> Table:
    models = [one["models"][name] for name in _MODELS]
    some: Json = next(filter(None, models), {})

    def row(label: str, write: Callable[..., str], *keys: str) -> list[Cell]:
        return [label, *(write(dig(model, *keys)) for model in models)]

    rows = [
        row(NAMES[m], value_format(m), "offline", m) for m in ("auc", "rig", "prediction_error")
    ]
    for outcome in some.get("outcomes", {}):
        rows.append(
            row(f"Forecast {outcome}", numbers.lift, "outcomes", outcome, "forecast", "lift")
        )
        if some["truth"]:
            rows.append(row(f"True {outcome}", numbers.lift, "truth", "as_served", outcome))
            label = f"True {outcome}, auction untouched"
            rows.append(row(label, numbers.lift, "truth", "unmatched", outcome))
    for group in ("matched", "settings"):
        rows += [row(key, setting, group, key) for key in some.get(group, {})]
    return Table(["", *(_LABELS[name] for name in _MODELS)], rows)


def _errors(one: Json, baseline: str) -> list[Block]:
    scores = {baseline: one["baseline_offline"]}
    scores |= {_LABELS[name]: dig(one, "models", name, "offline") for name in _MODELS}
    scores = {name: dig(offline, "with_curve") for name, offline in scores.items()}
    errors: dict[str, dict[str, float | None]] = {}
    for name, offline in scores.items():
        for band in dig(offline, "calibration", "by_quantile") or []:
            span = f"{band['from']:.0%} to {band['to']:.0%}"
            errors.setdefault(span, {})[name] = band["prediction_error"]
    rows = [
        [span, *(numbers.lift(own.get(name)) for name in scores)]
        for span, own in sorted(errors.items(), key=lambda band: int(band[0].partition("%")[0]))
    ]
    caption = "Predicted clicks against observed ones, with each score times the position curve."
    table = Table(["Quantile", *scores], rows, caption=caption)
    return [calibration("Error by score quantile", scores, baseline), table]
