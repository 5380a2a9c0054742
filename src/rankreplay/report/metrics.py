"""The terminal tables of `rankreplay metrics`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

NAMES = {
    "auc": "AUC",
    "request_auc": "Per-request AUC",
    "top_slot_auc": "Top-slot AUC",
    "partial_auc": "Partial AUC",
    "ndcg": "NDCG",
    "mrr": "MRR",
    "log_loss": "Log loss",
    "rig": "RIG",
    "normalised_entropy": "Normalised entropy",
    "prediction_error": "Prediction error",
    "mse": "MSE",
    "nmse": "NMSE",
    "mae": "MAE",
}
_COMPARED = ("auc", "ndcg", "log_loss", "rig", "prediction_error")
_SIDE_BY_SIDE = 4  # As many scores as fit in 80 columns.

Summaries = Mapping[str, Mapping[str, Any]]


def print_metrics(result: Mapping[str, Any]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    scores, baseline = result["scores"], result["baseline"]
    first = scores[baseline]
    console.print(
        f"{first['rows']:,} shown rows, {first['requests']:,} requests, "
        f"{first['clicks']:,.0f} clicks in {first['impressions']:,.0f} impressions"
    )
    names = list(scores)
    for start in range(0, len(names), _SIDE_BY_SIDE):
        some = {name: scores[name] for name in names[start : start + _SIDE_BY_SIDE]}
        _print(console, "Offline metrics", ["Metric", *some], _values(some))
        title = "Prediction error by score quantile (above 0: over-predicts)"
        for header, rows in _by_quantile(some):
            _print(console, title, header, rows)
        if len(first["calibration"]["by_position"]) > 1:
            header = ["Position", "CTR", *some]
            _print(console, "Prediction error by position", header, _by_position(some))
    for name, summary in scores.items():
        if name != baseline:
            header = ["Metric", "Difference", "95% interval"]
            _print(console, f"{name} against {baseline}", header, _changes(summary))
    if len(scores) == 1:
        _print(console, "Uncertainty", ["Metric", "95% interval"], _intervals(first))
    if notes := _notes(result):
        console.print()
        for note in notes:
            console.print(_plain(f"Note: {note}"))


def _print(
    console: Console, title: str, header: Sequence[str], rows: Iterable[Sequence[str]]
) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(
            _plain(name), justify="right" if index else "left", overflow="fold", no_wrap=not index
        )
    for row in rows:
        table.add_row(*map(Text, row))
    if table.row_count:
        console.print()
        console.print(_plain(title), style="bold")
        console.print(table)


def _plain(text: str) -> Text:
    """A column's name may hold brackets or escape codes. Neither may steer the terminal."""
    return Text("".join(letter if letter.isprintable() else " " for letter in text))


def _number(metric: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return "n/a"
    if abs(value) >= 1000:
        return f"{value:{sign}.2e}"
    if metric == "prediction_error":
        return f"{value:+.1%}"
    return f"{value:{sign}.4f}" if abs(value) >= 0.001 or not value else f"{value:{sign}.1e}"


def _values(scores: Summaries) -> list[list[str]]:
    return [
        [label, *(_number(metric, summary[metric]) for summary in scores.values())]
        for metric, label in NAMES.items()
    ]


def _by_quantile(scores: Summaries) -> Iterator[tuple[list[str], list[Sequence[str]]]]:
    """Headers and rows. Ties give a score bands of its own, and so a table of its own."""
    tables: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for name, summary in scores.items():
        rows = summary["calibration"]["by_quantile"]
        spans = tuple(f"{100 * row['from']:.0f}-{row['to']:.0%}" for row in rows)
        tables.setdefault(spans, {})[name] = [_error(row) for row in rows]
    for spans, errors in tables.items():
        yield ["Quantile", *errors], list(zip(spans, *errors.values(), strict=True))


def _by_position(scores: Summaries) -> list[list[str]]:
    tables = [summary["calibration"]["by_position"] for summary in scores.values()]
    return [
        [str(rows[0]["position"]), f"{rows[0]['ctr']:.2%}", *map(_error, rows)]
        for rows in zip(*tables, strict=True)
    ]


def _error(row: Mapping[str, Any]) -> str:
    return _number("prediction_error", row["prediction_error"]) if row["clicks"] else "no clicks"


def _span(metric: str, low: float | None, high: float | None, sign: str = "") -> str:
    return (
        "n/a" if low is None else f"{_number(metric, low, sign)} to {_number(metric, high, sign)}"
    )


def _changes(summary: Mapping[str, Any]) -> list[list[str]]:
    return [
        [
            NAMES[metric],
            _number(metric, ends["change"], "+"),
            _span(metric, ends["change_low"], ends["change_high"], "+"),
        ]
        for metric in _COMPARED
        if (ends := summary["intervals"][metric])["change"] is not None
    ]


def _intervals(summary: Mapping[str, Any]) -> list[list[str]]:
    return [
        [NAMES[metric], _span(metric, ends["low"], ends["high"])]
        for metric in _COMPARED
        if (ends := summary["intervals"][metric])["low"] is not None
    ]


def _notes(result: Mapping[str, Any]) -> list[str]:
    scores, notes = result["scores"], list(result["notes"])
    first = scores[result["baseline"]]
    if first["ndcg"] is not None and (left_out := first["requests_left_out"])["request_auc"]:
        notes.append(
            f"NDCG and MRR leave out {left_out['ndcg']:,} requests with one row or no click; "
            f"per-request AUC leaves out {left_out['request_auc']:,}."
        )
    holders: dict[str, list[str]] = {}
    for name, summary in scores.items():
        for note in summary["notes"]:
            holders.setdefault(note, []).append(name)
    return notes + [
        note if len(names) == len(scores) else f"{', '.join(names)}: {note}"
        for note, names in holders.items()
    ]
