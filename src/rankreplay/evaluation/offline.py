"""Offline metrics of a log's scores, in two passes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from threading import Event
from typing import Any, Self, TypeVar

import numpy as np

from rankreplay import metrics
from rankreplay.base.batch import Batch
from rankreplay.base.moving import gather
from rankreplay.estimators import buckets_of
from rankreplay.results.offline import OfflineMetrics

Part = TypeVar("Part", metrics.ScoreDistribution, metrics.MetricSums)


def shown_of(batch: Batch) -> metrics.Shown:
    def shown(column: np.ndarray | None) -> Any:
        return column if column is None or everything else gather(column, batch.shown)

    everything = batch.shown.size == batch.rows
    before = np.zeros(batch.rows + 1, np.int32)
    np.cumsum(batch.position > 0, out=before[1:])
    return metrics.Shown(
        starts=before[batch.starts].astype(np.int64),
        bucket=buckets_of(batch.unit),
        clicks=batch.click_of(batch.shown),
        position=shown(batch.position),
        weights=shown(batch.numbers.get("weight")),
        impressions=shown(batch.numbers.get("impressions")),
    )


EachBatch = Callable[[Callable[[Batch], Any]], Iterable[Any]]  # A log's `map`.
Sums = dict[str, metrics.MetricSums]  # By entry in `Batch.numbers`.


@dataclass(frozen=True, eq=False)
class Offline:
    scores: Mapping[str, str]  # For each name, its entry in `Batch.numbers`.
    curve: np.ndarray | None = None  # It multiplies the scores. Entry 0 is not used.

    def run(self, each_batch: EachBatch, baseline: str | None = None) -> dict[str, OfflineMetrics]:
        return self.results(self.sums(each_batch), {}, baseline)

    def sums(self, each_batch: EachBatch) -> Sums:
        if not self.scores:
            return {}
        surveys = _merged_in_pairs(each_batch(self._survey))
        plans = {column: surveyed.plan() for column, surveyed in surveys.items()}
        with np.errstate(all="ignore"):
            return _merged(each_batch(partial(self._tally, plans)))

    def results(
        self, plain: Sums, with_curve: Sums, baseline: str | None
    ) -> dict[str, OfflineMetrics]:
        """By name: the summary, its `intervals`, and `with_curve` for score times curve."""
        results = {}
        for name, column in self.scores.items():
            total, paired = plain[column], baseline in self.scores and name != baseline
            other = plain[self.scores[str(baseline)]] if paired else None
            with np.errstate(all="ignore"):
                results[name] = total.summary() | {"intervals": total.intervals(other)}
                if with_curve:
                    results[name]["with_curve"] = with_curve[column].as_curve_times(total).summary()
        return {name: OfflineMetrics.model_validate(one) for name, one in results.items()}

    def _survey(self, batch: Batch) -> dict[str, metrics.ScoreDistribution]:
        shown = shown_of(batch)
        return {
            key: metrics.survey(shown, own, top_slot=self.curve is None)
            for key, own in self._scores(batch, shown)
        }

    def _tally(
        self, plans: Mapping[str, metrics.ScoreIndex], batch: Batch
    ) -> dict[str, metrics.MetricSums]:
        shown = shown_of(batch)
        return {
            key: metrics.tally(shown, own, plans[key]) for key, own in self._scores(batch, shown)
        }

    def _scores(self, batch: Batch, shown: metrics.Shown) -> Iterator[tuple[str, np.ndarray]]:
        examination = None if self.curve is None else gather(self.curve, shown.position)
        for column in dict.fromkeys(self.scores.values()):  # Policies may share a score.
            scores = gather(batch.numbers[column], batch.shown)
            yield column, scores if examination is None else scores * examination


@dataclass(eq=False)
class InBackground:
    """Offline metrics on the cores that fitting leaves idle. Leaving its block ends the work."""

    offline: Offline
    each_batch: EachBatch
    _thread: ThreadPoolExecutor = field(default_factory=partial(ThreadPoolExecutor, 1))
    _left: Event = field(default_factory=Event)

    def __enter__(self) -> Self:
        self._plain = self._thread.submit(self._sums, self.offline)
        return self

    def __exit__(self, *_: object) -> None:
        self._left.set()
        self._thread.shutdown()

    def finished(
        self, curve: np.ndarray | None, baseline: str
    ) -> Future[dict[str, OfflineMetrics]]:
        """The rest of the work waits for the position curve."""

        def finish() -> dict[str, OfflineMetrics]:
            with_curve = {} if curve is None else self._sums(replace(self.offline, curve=curve))
            return self.offline.results(self._plain.result(), with_curve, baseline)

        return self._thread.submit(finish)

    def _sums(self, offline: Offline) -> Sums:
        def until_left(work: Callable[[Batch], Any]) -> Iterator[Any]:
            return takewhile(lambda _: not self._left.is_set(), self.each_batch(work))

        return offline.sums(until_left)


def _merged_in_pairs(
    surveys: Iterable[dict[str, metrics.ScoreDistribution]],
) -> dict[str, metrics.ScoreDistribution]:
    """A merge costs as much as both sides hold, so merge like with like, as a merge sort does."""
    stack: list[dict[str, metrics.ScoreDistribution]] = []
    for count, surveyed in enumerate(surveys, 1):
        stack.append(surveyed)
        while count % 2 == 0:
            stack[-2:], count = [_merged(stack[-2:])], count // 2
    return _merged(reversed(stack))


def _merged(parts: Iterable[dict[str, Part]]) -> dict[str, Part]:
    """The sum of the parts, which are used up."""
    totals: dict[str, Part] = {}
    for part in parts:
        for key, value in part.items():
            if key in totals:
                totals[key] += value
            else:
                totals[key] = value
    return totals
