"""From a slice of a file to checked rows, which can be moved about and grouped."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rankreplay.base.progress import progress
from rankreplay.base.workers import cores, in_parallel
from rankreplay.logs.cells.ids import hash_ids
from rankreplay.logs.cells.problems import RowProblems
from rankreplay.logs.files.file import Slice
from rankreplay.logs.grouping import runs
from rankreplay.logs.rows import checks, names
from rankreplay.logs.rows.events import Events
from rankreplay.logs.rows.formula import Source, Values, evaluate, subject_of, term_of, uses_of
from rankreplay.logs.rows.plan import ReadPlan
from rankreplay.logs.rows.reader import INDEX, ROW, Use
from rankreplay.logs.rows.rows import BAD, RECENT, CheckedRows, column_of, joined
from rankreplay.logs.rows.summary import ReadSummary
from rankreplay.logs.side_table import KEY
from rankreplay.scenario.log import NUMBER_ROLES


def read_rows(plan: ReadPlan, slices: Sequence[Slice]) -> tuple[CheckedRows, ReadSummary]:
    """Each row's number, flags, id hashes, position and click, and the values of `stored(plan)`."""
    summary = ReadSummary()
    return joined([_read(plan, part, summary) for part in slices]), summary


def stored(plan: ReadPlan) -> set[Use]:
    """What travels with a row. Expressions over it are computed once the row has its batch."""
    roles = [source for role, source in plan.roles.items() if role in NUMBER_ROLES]
    return plan.carried | {use for source in roles for use in uses_of(source)}


def with_events(plan: ReadPlan, slices: list[Slice], executor: Executor | None) -> list[Slice]:
    """Give each slice its own events, from the files that are too large to hold."""
    for events in plan.events:
        if events.table:
            progress(f"Joining the {events.name}s")
            narrow = plan.narrowed([*events.on.values(), plan.roles.get("position")])
            keys = in_parallel(partial(_keys, narrow, events), slices, executor, cores() + 1)
            found = events.table.join(keys, [KEY, *events.numbers])
            slices = [
                replace(part, events={**part.events, events.name: own})
                for part, own in zip(slices, found, strict=True)
            ]
    return slices


def written_ids(plan: ReadPlan, slices: list[Slice], hashes: Mapping[str, int]) -> dict[str, Any]:
    """By role, the ids of the first row that has these hashes."""
    for part in slices:
        values, problems = _values(plan, part, ReadSummary())
        ids = {role: evaluate(plan.roles[role], values, problems.bad.size) for role in hashes}
        same = [hash_ids(own) == hashes[role] for role, own in ids.items()]
        if (rows := np.flatnonzero(np.all(same, axis=0))).size:
            return {role: own[int(rows[0])] for role, own in ids.items()}
    return {}


def _keys(plan: ReadPlan, events: Events, part: Slice) -> np.ndarray:
    """Each key once. What is wrong with a row is reported when all of it is read."""
    values, problems = _values(plan, part, ReadSummary())
    keys = np.sort(events.keys_of(values, _positions(plan, values, problems) > 0)[1])
    return keys[runs(keys)[:-1]] if keys.size else keys


def _read(plan: ReadPlan, part: Slice, summary: ReadSummary) -> CheckedRows:
    values, problems = _values(plan, part, summary)
    rows = problems.bad.size

    def role(name: str) -> tuple[pl.Series, str]:
        return evaluate(plan.roles[name], values, rows), subject_of(plan.roles[name])

    columns: dict[str, np.ndarray | pl.Series] = {"row": problems.rows}
    ids = {}
    for name in names.ROLES:
        if name in plan.roles:
            ids[name], subject = role(name)
            fix = f"Every row needs its {name}."
            problems.flag(ids[name].is_null(), subject, None, "is empty", fix)
    hashes = {name: hash_ids(own) for name, own in ids.items()}
    columns |= hashes
    if not plan.grouped:
        columns["request"] = hash_ids(pl.Series(problems.rows))
    if "user" in plan.roles:
        user = role("user")[0]
        columns["user"] = np.where(user.is_null().to_numpy(), columns["request"], hash_ids(user))
    for number, (name, source) in enumerate(plan.key.items()):
        if source != plan.roles.get("item"):
            part_ids = evaluate(source, values, rows)
            columns[f"key {number}"] = part_hashes = hash_ids(part_ids)
            if name == "query":
                ids[name], hashes[name] = part_ids, part_hashes
    if plan.grouped:
        summary.names.append(names.sample_names(ids, hashes, plan.rows, plan.seed))

    position = _positions(plan, values, problems)
    shown = position > 0
    recent = np.zeros(rows, bool)
    for events in plan.events:
        is_open, matches = events.join(part, values, shown, summary)
        recent |= is_open
        columns |= matches
    click = np.zeros(rows, np.uint8)
    if "click" in plan.roles:
        counts = checks.as_array(role("impressions")[0]) if "impressions" in plan.roles else None
        click = checks.clicks(*role("click"), term_of(plan.roles["click"]), shown, counts, problems)
    for name in NUMBER_ROLES:
        if name in plan.roles:
            checks.check_role(name, *role(name), shown, click, problems)

    summary.problems += problems.found
    flags = problems.bad.view(np.uint8) * BAD | recent.view(np.uint8) * RECENT
    columns |= {"position": position, "click": click, "flags": flags}
    for use in sorted(stored(plan)):
        is_number = use.kind in ("number", "time") and use.column != ROW
        columns[use.name] = (checks.as_array if is_number else column_of)(values[use.name])
    return CheckedRows(columns)


def _values(
    plan: ReadPlan, part: Slice, summary: ReadSummary
) -> tuple[dict[str, pl.Series], RowProblems]:
    written = _kept(plan, part, summary)
    problems = RowProblems(written[ROW])
    values = plan.reader.convert(written, plan.reader.uses, part.file, problems)
    values |= {Use(name, "number").name: written[name] for name in (ROW, INDEX) if name in written}
    return values, problems


def _positions(plan: ReadPlan, values: Values, problems: RowProblems) -> np.ndarray:
    rows, source = problems.bad.size, plan.roles.get("position")
    if source is None:
        return np.full(rows, plan.all_shown, np.int16)
    written = evaluate(source, values, rows)
    return checks.positions(written, subject_of(source), plan.settings, problems)


def _kept(plan: ReadPlan, part: Slice, summary: ReadSummary) -> pl.DataFrame:
    written = plan.reader.written(part, summary)
    if plan.filter is None:
        return written
    keep = _passes(plan, plan.filter, written, part)
    summary.left_out["rows that the filter removed"] += int(written.height - keep.sum())
    return written.filter(keep)


def _passes(plan: ReadPlan, source: Source, written: pl.DataFrame, part: Slice) -> np.ndarray:
    """A row that the filter cannot read is kept, to be reported with the other bad rows."""
    unreadable = RowProblems(written[ROW])
    values = plan.reader.convert(written, uses_of(source), part.file, unreadable)
    truth = checks.as_array(evaluate(source, values, written.height))
    return (truth > 0) | (truth < 0) | unreadable.bad
