"""A log that has been read and checked, and is ready to be worked on batch by batch."""

import filecmp
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing, suppress
from typing import Any, Self, cast

from rankreplay.base.batch import Batch, concat
from rankreplay.base.errors import InputError
from rankreplay.logs.batches import partition, role_fit
from rankreplay.logs.batches.joining import join_number
from rankreplay.logs.batches.store import Answer, LocalStore, Store
from rankreplay.logs.cluster import Cluster, ClusterStore
from rankreplay.logs.files.file import File, notes_on, reading
from rankreplay.logs.files.find import open_files
from rankreplay.logs.rows import names
from rankreplay.logs.rows.formula import RowFormula, subject_of
from rankreplay.logs.rows.names import Names
from rankreplay.logs.rows.plan import ReadPlan, make_plan, role_texts
from rankreplay.logs.rows.read import with_events, written_ids
from rankreplay.logs.rows.summary import ReadSummary
from rankreplay.logs.rows.wanted import Wanted
from rankreplay.logs.rows.whole import UNPACKED_BYTES, cut_all, cut_pieces, lines_about
from rankreplay.logs.side_table import SideTable
from rankreplay.logs.spool import Spool
from rankreplay.results.parts import Fingerprint
from rankreplay.scenario.log import LogSettings

# Smaller files may hold a few rows, or none, and so be equal without being copies.
_ALIKE_BY_CHANCE_BYTES = 1 << 13


class Log:
    """A context manager. Closing it frees its memory and its temporary files."""

    def __init__(
        self,
        plan: ReadPlan,
        store: Store,
        summary: ReadSummary,
        fingerprints: list[Fingerprint],
        files: list[File],
    ) -> None:
        # Only a join has use for `ids_of`, and some files hold all their rows.
        self._ids = plan.narrowed(map(plan.roles.get, names.ROLES)), files if plan.joined else []
        self._store = store
        self._fingerprints = fingerprints
        self.files = [fingerprint.file for fingerprint in fingerprints]
        self.roles = plan.names
        # Each role that was read, with its column or expression. An event file's are "clicks.time".
        self.columns = plan.columns
        # For each wanted expression that reads one of its `replayed` roles.
        self.recompute = plan.recompute
        # By their text, the wanted expressions that keep their inputs.
        self.formulas = {
            source.expression.text: source
            for name, source in plan.sources.items()
            if isinstance(source, RowFormula) and plan.wanted[name].keeps_inputs
        }
        self.key = tuple(plan.key)
        self.left_out = {reason: count for reason, count in summary.left_out.items() if count}
        self.notes = list(dict.fromkeys(plan.notes))
        self.notes += [f"Left out: {count:,} {why}." for why, count in self.left_out.items()]
        self.rows = summary.counts["rows"]
        self.requests = summary.counts["requests"]
        self.shown = summary.counts["shown"]
        self.clicks = float(summary.counts["clicks"])
        self.deepest = summary.deepest
        self.names = Names(summary.names)

    def map(self, work: Callable[[Batch], Answer]) -> Iterator[Answer]:
        """The answer for each batch, worked out in parallel and given in a fixed order."""
        if not len(self._store):
            raise ValueError("The log is closed.")
        return self._store.map(work)

    def whole(self) -> Batch:
        return concat(list(self.map(_itself)))

    def ids_of(self, request: int, item: int) -> dict[str, Any]:
        """To quote a row that a join missed: its ids as written. This reads the files again."""
        plan, files = self._ids
        pair = zip(names.ROLES, (request, item), strict=True)
        hashes = {role: own for role, own in pair if role in plan.roles}
        with closing(Spool(UNPACKED_BYTES)) as spool:
            return written_ids(plan, cut_pieces(files, plan.reader, spool)[0], hashes)

    def fingerprints(self) -> list[Fingerprint]:
        """Of the files as they were read, whatever has become of them since."""
        return self._fingerprints

    def close(self) -> None:
        self._store.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_log(
    settings: LogSettings,
    frame: Any = None,
    *,
    wanted: Mapping[str, Wanted] = {},
    labels: Sequence[str] = (),
    key: Sequence[str] | None = None,
    needs_clicks: bool = True,
    uses_price: bool | None = None,
    executor: Executor | None = None,
    seed: int = 0,
) -> Log:
    """Read and check a log. `frame`, which may also be a path, stands in for the settings' path.

    On a long log, request and item are labels only if `labels` names them. A column that is merely
    named price is left alone unless the study `uses_price`. By default, that is where the log has
    bids, or else where the column fits the role.
    """
    files = open_files(settings, frame)

    def read(settings: LogSettings) -> Log:
        plan = make_plan(settings, files, wanted, labels, key, needs_clicks, seed)
        _refuse_copies(plan, files)
        store = ClusterStore(executor) if isinstance(executor, Cluster) else LocalStore(executor)
        try:
            summary = _fill(store, plan, files, executor)
            for name in plan.joined:
                join_number(store, name, cast(SideTable, wanted[name].source), plan.names)
            fingerprints = [own for file in files for own in file.fingerprints()]
        except BaseException:
            store.clear()
            raise
        fingerprints += [own for events in plan.events for own in events.fingerprints]
        return Log(plan, store, summary, fingerprints, files)

    roles = role_texts(settings, files)
    if uses_price or "price" in settings.columns or "price" not in roles:
        return read(settings)
    if uses_price is None:
        with suppress(*([] if "bid" in roles else [InputError])):
            return read(settings)
    return read(settings.model_copy(update={"columns": settings.columns | {"price": ""}}))


def _refuse_copies(plan: ReadPlan, files: list[File]) -> None:
    """With no ids of requests, nothing else would show that a file is there twice."""
    if "request" in plan.columns:
        return
    by_size: dict[int, list[File]] = {}
    for file in files:
        if file.version and file.version.size >= _ALIKE_BY_CHANCE_BYTES:
            for other in by_size.setdefault(file.version.size, []):
                with reading(file.name):
                    if filecmp.cmp(other.name, file.name, shallow=False):
                        raise InputError(f"{file.name} is a copy of {other.name}. Remove one.")
            by_size[file.version.size].append(file)


def _fill(
    store: Store, plan: ReadPlan, files: list[File], executor: Executor | None
) -> ReadSummary:
    per_row = plan.reader.entries_per_row(files[0])
    rows = max(partition.BATCH_ROWS // per_row, 1)
    with closing(Spool(UNPACKED_BYTES)) as spool:
        slices = cut_all(files, rows, plan.reader, spool, executor)
        plan.notes[:0] = notes_on(files)  # Cutting adds some.
        if not slices:
            raise InputError(f"The log is empty: {files[0].name} has no rows.")
        plan.size_up((slices[-1].first + slices[-1].rows) * per_row)
        summary = plan.reader.until_settled(
            lambda: partition.fill(store, plan, with_events(plan, slices, executor), rows)
        )
    lines = lines_about(summary.problems, slices)
    if lines and not (plan.settings.drop_bad_requests and len(store)):
        lines += _hints(plan, summary)
        if len(store):
            lines.append("To leave out the requests with such rows, set drop_bad_requests = true.")
        raise InputError("\n".join(lines))
    plan.notes += [f"Dropped with its request: {line}" for line in lines]
    if not len(store):
        reasons = ", ".join(f"{count:,} {why}" for why, count in summary.left_out.items() if count)
        raise InputError(f"The log is empty: nothing is left of {files[0].name} after {reasons}.")
    if doubts := role_fit.doubts(summary.sample, plan.by_name):
        raise InputError("\n".join(_question(plan, files[0], *doubt) for doubt in doubts.items()))
    for events in plan.events:
        summary.left_out.update(events.orphans(summary))
        plan.notes += events.notes
    return summary


def _question(plan: ReadPlan, file: File, role: str, reason: str) -> str:
    column = plan.columns[role]
    return (
        f"{file.name}: column {column!r} would be taken for {role_fit.MEANINGS[role]}, but "
        f'{reason}. If it is that, say so: columns = {{ {role} = "{column}" }}. If it is '
        f'something else: columns = {{ {role} = "" }}.'
    )


def _hints(plan: ReadPlan, summary: ReadSummary) -> Iterator[str]:
    """A column may have got an optional role by its name alone, and be something else."""
    subjects = {problem.subject for problem in summary.problems}
    for role in ("user", "time", *role_fit.TESTS):
        checked = (role, "click") if role == "impressions" else (role,)
        sources = [plan.roles[name] for name in checked if name in plan.roles]
        if role in plan.by_name and subjects & set(map(subject_of, sources)):
            yield f'To read the log without its {role}, set columns = {{ {role} = "" }}.'


def _itself(batch: Batch) -> Batch:
    return batch
