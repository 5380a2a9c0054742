"""Views of a log: some of its users, one side of a date, or its batches changed as they pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.errors import InputError
from rankreplay.base.hashing import HOLDOUT, draw
from rankreplay.base.workers import in_parallel
from rankreplay.logs.cells.times import epoch_seconds
from rankreplay.scenario.log import LogSettings

Answer = TypeVar("Answer")
EachBatch = Callable[[Callable[[Batch], Any]], Iterator[Any]]


class Requests(Protocol):
    """A log, or a view of one."""

    roles: frozenset[str]
    rows: int
    requests: int
    shown: int
    clicks: float
    deepest: int

    def map(self, work: Callable[[Batch], Answer]) -> Iterator[Answer]: ...


@dataclass(eq=False)
class LogView:
    each_batch: EachBatch
    roles: frozenset[str]
    rows: int
    requests: int
    shown: int
    clicks: float
    deepest: int

    def map(self, work: Callable[[Batch], Answer]) -> Iterator[Answer]:
        return self.each_batch(work)


def part_of(log: Requests, keep: Callable[[Batch], np.ndarray]) -> LogView:
    """The requests that `keep` marks."""
    return counted(log, partial(_each_kept, log, keep))


def changed(log: Requests, change: Callable[[Batch], Batch]) -> LogView:
    """The log with each batch changed on each pass. Its sizes are taken to stay as they are."""
    return _alike(log, lambda work: log.map(partial(_on_changed, change, work)))


def in_memory(log: Requests, change: Callable[[Batch], Batch] | None = None) -> LogView:
    """The same, with the batches changed once and kept."""
    batches: Sequence[Batch] = list(log.map(change or _itself))
    return _alike(log, lambda work: in_parallel(work, batches))


def counted(log: Requests, each_batch: EachBatch) -> LogView:
    """A view whose sizes are not the log's. That takes a pass."""
    sizes = np.array([(0, 0, 0, 0, 0), *each_batch(_sizes)])
    rows, requests, shown = (int(total) for total in sizes[:, :3].sum(axis=0))
    clicks, deepest = float(sizes[:, 3].sum()), int(sizes[:, 4].max())
    return LogView(each_batch, log.roles, rows, requests, shown, clicks, deepest)


def first_batch(log: Requests) -> Batch:
    return next(log.map(_itself))


def has_number(log: Requests, name: str) -> bool:
    return next(log.map(partial(_has_number, name)))


def share_of(log: Requests, seed: int, low: float, high: float) -> LogView:
    """The users, or else the requests, whose repeatable draw from 0 to 1 lies in this range."""
    part = part_of(log, partial(_drawn_between, seed, low, high))
    if not part.requests:
        raise InputError(
            "The log has too few users or requests to hold some out. Use a longer one."
        )
    return part


def split_in_time(log: Requests, settings: LogSettings) -> tuple[LogView, LogView]:
    start: Any = settings.evaluate_from
    if "time" not in log.roles:
        raise InputError(
            "[log] evaluate_from needs the time of each request. Name its column, as in "
            'columns = { time = "timestamp" }.'
        )
    seconds = epoch_seconds(start, settings)
    earlier, later = (part_of(log, partial(_since, seconds, side)) for side in (False, True))
    if not earlier.requests or not later.requests:
        side = "before" if later.requests else "at or after"
        raise InputError(f"[log] evaluate_from is {start}, and no request lies {side} it.")
    return earlier, later


def _alike(log: Requests, each_batch: EachBatch) -> LogView:
    return LogView(each_batch, *(getattr(log, field.name) for field in fields(LogView)[1:]))


def _drawn_between(seed: int, low: float, high: float, batch: Batch) -> np.ndarray:
    drawn = draw(batch.unit, HOLDOUT, seed)
    return (low <= drawn) & (drawn < high)


def _since(start: float, wanted: bool, batch: Batch) -> np.ndarray:
    return (np.minimum.reduceat(batch.numbers["time"], batch.starts[:-1]) >= start) == wanted


def _each_kept(
    log: Requests, keep: Callable[[Batch], np.ndarray], work: Callable[[Batch], Answer]
) -> Iterator[Answer]:
    for answers in log.map(partial(_on_kept, keep, work)):
        yield from answers


def _on_kept(
    keep: Callable[[Batch], np.ndarray], work: Callable[[Batch], Answer], batch: Batch
) -> list[Answer]:
    kept = np.flatnonzero(keep(batch))
    return [work(batch if kept.size == batch.requests else batch.take(kept))] if kept.size else []


def _on_changed(
    change: Callable[[Batch], Batch], work: Callable[[Batch], Answer], batch: Batch
) -> Answer:
    return work(change(batch))


def _sizes(batch: Batch) -> tuple[float, ...]:
    return (
        batch.rows,
        batch.requests,
        batch.shown.size,
        batch.stored_click.sum(),
        batch.position.max(),
    )


def _has_number(name: str, batch: Batch) -> bool:
    return name in batch.numbers


def _itself(batch: Batch) -> Batch:
    return batch
