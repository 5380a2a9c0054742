"""From rows of whole requests to a checked batch."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import polars as pl

from rankreplay.base.batch import Batch, key_hashes
from rankreplay.base.errors import InputError
from rankreplay.base.groups import examples
from rankreplay.base.hashing import factorize
from rankreplay.base.moving import gather
from rankreplay.logs.batches import role_fit
from rankreplay.logs.batches.repeats import SAME_ITEM, SAME_SLOT, repeats
from rankreplay.logs.cells.problems import RowProblems
from rankreplay.logs.rows.checks import as_array, check_range
from rankreplay.logs.rows.formula import Source, Values, evaluate, frame_of, subject_of
from rankreplay.logs.rows.plan import ReadPlan
from rankreplay.logs.rows.reader import Use
from rankreplay.logs.rows.rows import BAD, RECENT, CheckedRows
from rankreplay.logs.rows.summary import ReadSummary
from rankreplay.logs.rows.wanted import Computed
from rankreplay.scenario.log import NUMBER_ROLES

MAX_CANDIDATES = 100_000


def build(
    plan: ReadPlan, rows: CheckedRows, starts: np.ndarray, summary: ReadSummary
) -> Batch | None:
    """Request `r` holds rows `starts[r]` to `starts[r + 1]`. None if no request is left."""
    if plan.digest:
        rows, starts = _first_copies(plan, plan.digest, rows, starts, summary)
    values, count = rows.values(), len(rows)
    problems = RowProblems(rows["row"])
    position = rows["position"]
    request = rows["request"][starts[:-1]]
    labels = {name: evaluate(source, values, count) for name, source in plan.labels.items()}
    item = rows["item"] if "item" in values else np.zeros(count, np.uint64)
    if plan.grouped:
        _check_requests(plan, rows, starts, item, labels, problems)
    numbers = {
        role: as_array(evaluate(plan.roles[role], values, count))
        for role in NUMBER_ROLES
        if role in plan.roles
    }
    if "impressions" in numbers:
        numbers["impressions"] = np.nan_to_num(numbers["impressions"])
    numbers |= {name: _wanted(plan, name, rows, values, problems) for name in plan.wanted}
    parts = [
        rows[name] if name in values else item
        for name in (f"key {n}" for n in range(len(plan.key)))
    ]
    key, _, key_parts = keys_of(parts, count)
    batch = Batch(
        starts=starts,
        request=request,
        unit=rows["user"][starts[:-1]] if "user" in values else request,
        stored_item=None if parts and parts[-1] is item else item,
        key=key,
        position=position,
        stored_click=rows["click"],
        key_parts=key_parts,
        numbers=numbers,
        labels=pl.DataFrame(labels),
    )
    summary.problems += problems.found
    sound: np.ndarray | bool = True
    if problems.found or rows["flags"].any():
        bad = np.logical_or.reduceat(problems.bad | (rows["flags"] & BAD > 0), starts[:-1])
        recent = np.logical_or.reduceat(rows["flags"] & RECENT > 0, starts[:-1]) & ~bad
        summary.left_out["bad requests"] += int(bad.sum())
        summary.left_out["requests whose window is still open"] += int(recent.sum())
        sound, batch = batch.per_row(~bad), batch.take(np.flatnonzero(~bad & ~recent))
    for events in plan.events:
        events.tally(rows, sound, summary)
    shown = int(np.count_nonzero(batch.position))
    summary.counts.update(
        rows=batch.rows, requests=batch.requests, shown=shown, clicks=int(batch.stored_click.sum())
    )
    summary.deepest = max(summary.deepest, int(batch.position.max(initial=0)))
    if batch.requests and role_fit.TESTS.keys() & plan.by_name:
        summary.sample.append(role_fit.sample_of(batch, plan.rows))
    return replace(batch) if batch.requests else None


def _first_copies(
    plan: ReadPlan, digest: Source, rows: CheckedRows, starts: np.ndarray, summary: ReadSummary
) -> tuple[CheckedRows, np.ndarray]:
    """Where one line holds a whole request, a later line with its id is a second delivery."""
    line, sizes = rows["row"], np.diff(starts)
    is_first = line == np.repeat(np.minimum.reduceat(line, starts[:-1]), sizes)
    if is_first.all():
        return rows, starts
    digests = as_array(evaluate(digest, rows.values(), len(rows)))
    differs = digests != np.repeat(np.maximum.reduceat(digests * is_first, starts[:-1]), sizes)
    clashes = RowProblems(line)
    what = "is the EventId of an earlier decision that differs from this one"
    fix = 'Keep one of them. If they are separate decisions, set columns = { request = "" }.'
    clashes.flag(differs, subject_of(plan.roles["request"]), None, what, fix)
    summary.problems += clashes.found
    summary.left_out["copies of a decision with the same EventId"] += np.unique(
        line[~is_first]
    ).size
    bad = np.repeat(np.logical_or.reduceat(differs, starts[:-1]), sizes)
    flagged = CheckedRows(rows.columns | {"flags": rows["flags"] | bad.view(np.uint8) * BAD})
    kept = np.flatnonzero(is_first)
    return flagged.take(kept), np.searchsorted(kept, starts)


def keys_of(parts: list[np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if not parts:
        return np.zeros(rows, np.int32), key_hashes(parts), np.empty((0, 1), np.uint64)
    key, keys = factorize(key_hashes(parts))
    example = examples(key, keys.size)
    return key, keys, np.stack([gather(part, example) for part in parts])


def _wanted(
    plan: ReadPlan, name: str, rows: CheckedRows, values: Values, problems: RowProblems
) -> np.ndarray:
    asked, position, count = plan.wanted[name], rows["position"], len(rows)
    needed: Callable[[], np.ndarray] | None = (lambda: position > 0) if asked.shown_only else None
    if name in plan.recompute:
        recompute, priced = plan.recompute[name], "price" in plan.roles
        price = as_array(evaluate(plan.roles["price"], values, count)) if priced else None
        numbers = recompute.at(values, rows["click"], price, position)
        # Only a click needs a price, and a log may have none at all.
        numbers = np.where(np.isnan(numbers) & (rows["click"] == 0), 0, numbers)
        if "price" in recompute.roles and not priced:
            needed = partial(np.zeros_like, position, bool)
        subject, note = asked.where, ""
    elif name in plan.sources:
        source = plan.sources[name]
        numbers, subject = as_array(evaluate(source, values, count)), subject_of(source)
        note = f" It is read as {asked.where}." * isinstance(source, Use)
        if isinstance(source, Use) and asked.empty_means_none:
            note += f' If an empty cell means none, write "coalesce({source.column}, 0)".'
    else:
        columns = {
            column: evaluate(inner, values, count)
            if inner
            else pl.Series(position).replace(0, None)
            for column, inner in plan.frames[name].items()
        }
        numbers = np.asarray(
            cast(Computed, asked.source)(
                frame_of([own.alias(name) for name, own in columns.items()], count)
            ),
            float,
        )
        subject, note = asked.where, ""
        if numbers.shape != (count,):
            raise InputError(f"{subject} gave values of shape {numbers.shape} for {count:,} rows.")
    if asked.rule != "any":
        check_range(numbers, asked.rule, subject, problems, needed, note=note)
    return numbers


def _check_requests(
    plan: ReadPlan,
    rows: CheckedRows,
    starts: np.ndarray,
    item: np.ndarray,
    labels: dict[str, pl.Series],
    problems: RowProblems,
) -> None:
    sizes = np.diff(starts)
    request = subject_of(plan.roles["request"])
    if sizes.max() > MAX_CANDIDATES:
        what = f"is a request with more than the limit of {MAX_CANDIDATES:,} candidates"
        fix = "Check that this column identifies one page view."
        problems.flag(
            np.repeat(sizes > MAX_CANDIDATES, sizes), request, labels.get("request"), what, fix
        )
    position = rows["position"]
    sound = rows["flags"] & BAD == 0  # A bad position was replaced, and is no clash.
    found = repeats(starts, item, position * sound)
    if found.any():
        same_item = (found & SAME_ITEM > 0) & sound
        what = "is in its request twice"
        fix = "Keep one row for each request and item. Were two exports joined?"
        problems.flag(same_item, subject_of(plan.roles["item"]), labels.get("item"), what, fix)
        same_slot = found == SAME_SLOT
        if "position" in plan.roles:
            what, fix = (
                "is a slot that holds two items in one request",
                "Give each its own position. If it means not shown, list it under `unshown`.",
            )
            written = position + (plan.settings.first_position - 1)
            problems.flag(same_slot, subject_of(plan.roles["position"]), written, what, fix)
        else:
            what = "is a request with several rows, but the log has no position"
            fix = 'Name that column, as in columns = { position = "rank" }.'
            problems.flag(same_slot, request, labels.get("request"), what, fix)
    if "user" in plan.roles:
        user = rows["user"]
        what, fix = "differs between the rows of one request", "Check that request ids are unique."
        mixed = user != np.repeat(user[starts[:-1]], sizes)
        problems.flag(mixed, subject_of(plan.roles["user"]), None, what, fix)
