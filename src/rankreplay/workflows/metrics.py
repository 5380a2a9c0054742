"""Offline metrics of a file's score columns, with no scenario."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.base.progress import progress
from rankreplay.evaluation.offline import Offline
from rankreplay.logs import Log, Wanted, columns_of, open_log
from rankreplay.logs.files.find import open_files
from rankreplay.logs.rows.plan import role_texts
from rankreplay.report.kinds import MetricsResult
from rankreplay.scenario.log import LogSettings

_SCORE_NAME = re.compile(r"(?i)score|pred|prob(?!lem)|logit|(^|[^a-z])(p|p?ctr|model)([^a-z]|$)")


def file_metrics(
    settings: LogSettings,
    frame: Any = None,
    *,
    scores: Sequence[str] = (),
    baseline: str | None = None,
) -> MetricsResult:
    """Each of `scores` is a column or an expression. The baseline is the first, unless named."""
    roles = role_texts(settings, open_files(settings, frame))
    names = list(dict.fromkeys(scores or likely_scores(columns_of(settings, frame), roles)))
    if baseline is not None and baseline not in names:
        raise InputError(
            f"The baseline {baseline!r} is not a score. {did_you_mean(baseline, names)}"
        )
    baseline = baseline or names[0]
    wanted = {f"score {name}": Wanted("score", name, shown_only=True) for name in names}
    offline = Offline(dict(zip(names, wanted, strict=True)))

    # A replay needs each request's items and positions. Metrics can do without either.
    unused = dict.fromkeys(("price", "propensity", "randomised"), "")
    settings = settings.model_copy(update={"columns": unused | settings.columns})
    bare = "request" in roles and not {"item", "position"} <= roles.keys()
    key = [roles["request"]] if bare else []
    if bare:
        settings = settings.model_copy(update={"columns": settings.columns | {"request": ""}})
    progress("Reading the log")
    with open_log(settings, frame, wanted=wanted, labels=key, key=key) as log:
        if not log.shown:
            raise InputError("No row has a position, so none was shown and nothing can be scored.")
        progress("Computing metrics")
        if bare:
            batch = _grouped_by_key(log, *key)
            results = offline.run(lambda work: [work(batch)], baseline)
        else:
            results = offline.run(log.map, baseline)
        notes = list(log.notes)
    if "position" not in roles:
        notes.append("The file has no positions, so every row counts as shown in the top slot.")
    return MetricsResult.model_validate(
        {
            "kind": "metrics",
            "baseline": baseline,
            "columns": log.columns | {role: roles[role] for role in ["request"] * bare},
            "notes": notes,
            "scores": results,
        }
    )


def likely_scores(columns: Mapping[str, Any], roles: Mapping[str, str]) -> list[str]:
    """Numeric columns that are named like a score. Failing that, every column of fractions."""
    taken = {text.strip().lower() for text in roles.values()}
    free = {name: dtype for name, dtype in columns.items() if name.strip().lower() not in taken}
    # Text in a column named like a score is more likely a bad cell, to be reported, than a label.
    named = [name for name in free if _SCORE_NAME.search(name)]
    found = [name for name in named if free[name].is_numeric() or "score" in name.lower()]
    found = found or named or [name for name, dtype in free.items() if dtype.is_float()]
    if not found:
        raise InputError(
            f"No column looks like a score. Name one with --score. {did_you_mean('score', columns)}"
        )
    return found


def _grouped_by_key(log: Log, column: str) -> Batch:
    """The rows were read as decisions of their own, with their request as the key."""
    rows = log.whole()
    if empty := rows.labels[column].null_count():
        raise InputError(f"Column {column!r} is empty on {empty:,} rows. Each needs a request.")
    rows = rows.take(np.argsort(rows.key, kind="stable"))
    starts = np.concatenate(([0], np.cumsum(np.bincount(rows.key))))
    unit = rows.unit[starts[:-1]] if "user" in log.roles else rows.keys
    return replace(rows, starts=starts, request=rows.keys, unit=unit)
