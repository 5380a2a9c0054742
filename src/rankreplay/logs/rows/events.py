"""Clicks and conversions from files of their own, joined to the rows that they followed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.base.moving import scatter
from rankreplay.logs.cells.ids import hash_together
from rankreplay.logs.cells.problems import RowProblems
from rankreplay.logs.cells.times import epoch_seconds
from rankreplay.logs.files.file import Slice, notes_on
from rankreplay.logs.files.find import open_files
from rankreplay.logs.grouping import disjoint
from rankreplay.logs.rows.checks import as_array, check_range
from rankreplay.logs.rows.formula import Binder, Source, Values, evaluate, subject_of, text_of
from rankreplay.logs.rows.reader import ColumnReader, Use
from rankreplay.logs.rows.rows import CheckedRows
from rankreplay.logs.rows.summary import ReadSummary
from rankreplay.logs.rows.whole import read_pieces
from rankreplay.logs.side_table import AT, KEY, Columns, KeyIndex, SideTable
from rankreplay.results.parts import Fingerprint
from rankreplay.scenario.expressions import Kind
from rankreplay.scenario.log import EventSettings, LogSettings

# So many take about 100 MB. More stay on disk, at the cost of reading the log's ids twice.
HELD_EVENTS = 2_500_000


@dataclass
class Events:
    name: str  # "click" or "conversion".
    columns: dict[str, str]  # As in `Log.columns`.
    fingerprints: list[Fingerprint]
    notes: list[str]
    on: dict[str, Source]  # In the log.
    logged_time: Source | None
    numbers: list[str]  # Those of "time" and "value" that the events have.
    count: int
    # One or the other. From a table, each slice of the log must be given its own events.
    held: KeyIndex | None
    table: SideTable | None
    window: float | None
    until: float | None

    def keys_of(self, values: Values, shown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which rows an event may join, and their keys. An empty id ties nothing to a row."""
        ids = [evaluate(source, values, shown.size) for source in self.on.values()]
        for own in ids:
            shown = shown & own.is_not_null().to_numpy() if own.has_nulls() else shown
        return shown, hash_together(own.filter(shown) for own in ids)

    def join(
        self, part: Slice, values: dict[str, pl.Series], shown: np.ndarray, summary: ReadSummary
    ) -> tuple[np.ndarray, Columns]:
        """Add this file's columns to `values`. Gives the rows whose window has not closed, and
        the columns that `tally` reads."""
        (shown, keys), index = self.keys_of(values, shown), self.held
        found = (index or KeyIndex.of(part.events[self.name].fetch())).matches(keys, self.numbers)
        row, value = np.flatnonzero(shown)[found[AT]], found.get("value")
        matches = {
            f"{self.name} key": scatter(keys[found[AT]], row, np.zeros(shown.size, np.uint64)),
            f"{self.name} matches": np.bincount(row, minlength=shown.size).astype(np.int32),
        }
        recent = np.zeros(shown.size, bool)
        if self.window and self.logged_time:
            logged = as_array(evaluate(self.logged_time, values, shown.size))
            delay = found["time"] - logged[row]
            timely = (delay >= 0) & (delay <= self.window)
            summary.left_out[f"{self.name}s outside the window"] += int((~timely).sum())
            row, value = row[timely], None if value is None else value[timely]
            recent = logged + self.window > (np.inf if self.until is None else self.until)
        count = np.bincount(row, minlength=shown.size)
        repeated = f"repeated {self.name}s" + ", apart from their values" * (value is not None)
        summary.left_out[repeated] += int(row.size - np.count_nonzero(count))
        values[Use(self.name, "number").name] = pl.Series(np.minimum(count, 1.0))
        if self.name == "conversion":
            total = np.bincount(row, value, shown.size).astype(float)
            values[Use("conversion_value", "number").name] = pl.Series(total)
        return recent, matches

    def tally(self, rows: CheckedRows, sound: np.ndarray | bool, summary: ReadSummary) -> None:
        """Note the events that these rows took. A bad row may be a second copy, and takes none."""
        matches = rows[f"{self.name} matches"]
        at = np.flatnonzero((matches > 0) & sound)
        summary.matched.setdefault(self.name, []).append(np.sort(rows[f"{self.name} key"][at]))
        summary.counts[f"matched {self.name}s"] += int(matches[at].sum())

    def orphans(self, summary: ReadSummary) -> Counter[str]:
        """Count the events that no row took, once every row has been read."""
        if not disjoint(summary.matched[self.name]):
            raise InputError(
                f"A {self.name} matches several shown rows on {list(self.on)}. Under "
                f"[log.{self.name}s], set `on` to columns that tell the rows apart."
            )
        matched = summary.counts[f"matched {self.name}s"]
        if self.count and not matched:
            raise InputError(
                f"None of the {self.count:,} {self.name}s matches a shown row on "
                f"{list(self.on)}. Check that both files spell these ids alike."
            )
        return Counter({f"{self.name}s that match no shown row": self.count - matched})

    def __getstate__(self) -> dict[str, Any]:
        """The table stays in this process, with its temporary file."""
        return vars(self) | {"table": None}


def open_events(settings: LogSettings, log: Binder) -> list[Events]:
    files = {"click": settings.clicks, "conversion": settings.conversions}
    return [_open(name, own, log) for name, own in files.items() if own]


def _open(name: str, settings: EventSettings, log: Binder) -> Events:
    where = f"log.{name}s"
    own = Binder(open_files(settings), ColumnReader(settings))

    def text_for(role: str) -> str:
        """This file's column for a role. By default it is named as in the log, or as the role."""
        as_logged = log.roles.get(role, role)
        return settings.columns.get(role) or (as_logged if own.column(as_logged) else role)

    def has(role: str) -> bool:
        return bool(settings.columns.get(role, own.column(text_for(role))))

    def bind(role: str, kind: Kind, setting: str) -> Source:
        setting = f"columns.{role}" if role in settings.columns else setting
        return own.bind(text_for(role), kind, f"{where}.{setting}")

    if not settings.on and "request" not in log.roles:
        raise InputError(
            f"{where}: the log has no request. Set `on` to the id that both files have."
        )
    on = settings.on or ["request", *[role for role in ("item", "position") if has(role)][:1]]
    for role, text in settings.columns.items():
        if text and role not in (*on, name, "time", "value"):
            raise InputError(
                f"{where}.columns: {role!r} is not {name}, time, value or one of {on}."
            )
        if text:
            own.check(text, f"{where}.columns.{role}")
    if settings.window and "time" not in log.roles:
        raise InputError(f"{where}.window needs the time of each request, and the log has none.")
    sources = {role: bind(role, "id", "on") for role in on}
    numbers = {"time": bind("time", "time", "window")} if settings.window else {}
    if name == "conversion" and has("value"):
        numbers["value"] = bind("value", "number", "columns.value")
    if has(name):  # A file of labels lists what did not happen too.
        numbers[name] = bind(name, "number", f"columns.{name}")

    kept: list[str] = [role for role in ("time", "value") if role in numbers]

    def events_in(values: dict[str, pl.Series], problems: RowProblems) -> Columns:
        rows = problems.bad.size
        read = {role: as_array(evaluate(s, values, rows)) for role, s in numbers.items()}
        for role, column in read.items():
            # A row that is no event, such as a view among purchases, needs no value.
            needed = partial(np.greater, read[name], 0) if name in read and role != name else None
            check_range(column, "finite", subject_of(numbers[role]), problems, needed)
        if name in read:
            happened = read[name] > 0
            values = {use: column.filter(happened) for use, column in values.items()}
            read, rows = {role: read[role][happened] for role in kept}, int(happened.sum())
        return read | {KEY: hash_together(evaluate(s, values, rows) for s in sources.values())}

    table, last = read_pieces(own.files, own.reader, events_in, partial(_collected, kept))
    until = None if settings.until is None else epoch_seconds(settings.until, settings)
    if until is None and name == "conversion" and settings.window and table.rows:
        until = last
    is_until_idle = until is not None and not settings.window
    fits = table.rows <= HELD_EVENTS
    return Events(
        name=name,
        columns={
            f"{name}s.{role}": text_of(source) for role, source in (sources | numbers).items()
        },
        fingerprints=[each for file in own.files for each in file.fingerprints()],
        notes=notes_on(own.files)
        + [f"{where}.until has no effect without a window."] * is_until_idle,
        on={
            role: log.role(role, "id") if role in log.roles else log.bind(role, "id", f"{where}.on")
            for role in on
        },
        logged_time=log.role("time", "time") if settings.window else None,
        numbers=kept,
        count=table.rows,
        held=table.whole(kept) if fits else None,
        table=None if fits else table,
        window=settings.window,
        until=until,
    )


def _collected(numbers: list[str], pieces: Iterator[Columns], rows: int) -> tuple[SideTable, float]:
    """The events, and the time of the last."""
    table, last = SideTable(rows, dict.fromkeys(numbers, float)), -np.inf
    for piece in pieces:
        table.add(piece)
        if "time" in piece:
            last = float(piece["time"].max(initial=last))
    return table, last
