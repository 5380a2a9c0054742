"""A run's policies as tidy frames. Columns and types are the same whatever is null or absent."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from rankreplay.report.views.common import Json, dig
from rankreplay.report.views.offline_metrics import NAMES

_LIFT = ("lift", "lift_low", "lift_high")


def estimates(policies: Json) -> pl.DataFrame:
    rows = (
        {**found, "policy": policy, "outcome": outcome, "estimator": estimator}
        for policy, entry in policies.items()
        for outcome, by_estimator in entry["outcomes"].items()
        for estimator, found in by_estimator.items()
    )
    return _frame(rows, ("policy", "outcome", "estimator"), ("value", "low", "high", *_LIFT))


def metrics(policies: Json) -> pl.DataFrame:
    rows = (
        {
            **(dig(entry, "offline", "intervals", metric) or {}),
            "policy": policy,
            "metric": metric,
            "value": dig(entry, "offline", metric),
            "with_curve": dig(entry, "offline", "with_curve", metric),
        }
        for policy, entry in policies.items()
        if entry["offline"]
        for metric in NAMES
    )
    figures = ("value", "low", "high", "change", "change_low", "change_high", "with_curve")
    return _frame(rows, ("policy", "metric"), figures)


def segments(policies: Json) -> pl.DataFrame:
    rows = (
        {
            **segment[outcome],
            "policy": policy,
            "column": column,
            "segment": segment["value"],
            "outcome": outcome,
            "share": segment["share"],
        }
        for policy, entry in policies.items()
        for column, listed in (entry.get("segments") or {}).items()
        for segment in listed
        for outcome in entry["outcomes"]
        if segment.get(outcome)
    )
    return _frame(rows, ("policy", "column", "segment", "outcome"), ("share", *_LIFT))


def _frame(rows: Iterable[Json], labels: Sequence[str], figures: Sequence[str]) -> pl.DataFrame:
    schema: dict[str, Any] = dict.fromkeys(labels, pl.String) | dict.fromkeys(figures, pl.Float64)
    return pl.DataFrame([[row.get(key) for key in schema] for row in rows], schema, orient="row")
