"""The first pass over a log: count each shown key, and keep a sample to fit models on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rankreplay.base.batch import Batch, concat
from rankreplay.base.cached import cached
from rankreplay.base.errors import InputError
from rankreplay.base.groups import add_by_group, sum_by_group
from rankreplay.base.hashing import HashIndex, sample_draw
from rankreplay.base.keyed import KeyedPart, KeyedSums
from rankreplay.logs.pages import LoggedPages
from rankreplay.logs.parts import Requests
from rankreplay.outcomes.counts import Counts, KeyTable, count
from rankreplay.outcomes.events import Event

# With more than this, what a model gets wrong is no longer for want of data.
SAMPLE_SHOWN, SAMPLE_CLICKS = 400_000, 15_000
MOST_SAMPLE_SHOWN, MOST_SAMPLE_ROWS = 1_500_000, 4_000_000  # These bound memory.
# Enough to audit a log and to size an interval's terms, which need only a figure or two.
PROBE_SHOWN = 60_000


@dataclass(frozen=True)
class Membership:
    """Which requests a sample holds: those that draw lowest, however the log is ordered."""

    share: float
    seed: int

    def of(self, batch: Batch) -> np.ndarray:
        if not 0 < self.share < 1:
            return np.full(batch.requests, self.share > 0)
        return sample_draw(batch.request, self.seed) < self.share


ANOTHER_LOG = Membership(0.0, 0)


@dataclass(frozen=True, eq=False)
class Sample:
    log: Requests
    counts: Counts  # Of the whole log.
    pages: LoggedPages
    membership: Membership

    @property
    def is_partial(self) -> bool:
        return self.pages.batch.requests < self.log.requests

    @cached
    def probe(self) -> LoggedPages:
        """A small part of the sample, for work that is repeated for every policy."""
        return self.pages.take(self.pages.some_requests(PROBE_SHOWN))

    @cached
    def offered(self) -> KeyTable:
        """The times that each key was a candidate, shown or not. That takes a pass."""
        sums = KeyedSums()
        for part in self.log.map(_times_offered):
            sums.add(part)
        return KeyTable(sums.index, sums["times"])

    def sum_by_key(
        self,
        index: HashIndex,
        work: Callable[[Batch], tuple[np.ndarray, list[np.ndarray]]],
        lines: int,
    ) -> np.ndarray:
        """(lines, keys), over the whole log. `work` gives some of its keys, and sums for each."""
        totals = np.zeros((lines, len(index)))
        for keys, parts in self.log.map(work):
            at = index.find(keys)
            for total, part in zip(totals, parts, strict=True):
                add_by_group(total, at, part)
        return totals


def draw_sample(log: Requests, events: Sequence[Event], seed: int) -> Sample:
    shown = max(log.shown, 1)
    share = max(SAMPLE_SHOWN / shown, SAMPLE_CLICKS / max(log.clicks, 1))
    membership = Membership(
        min(share, MOST_SAMPLE_SHOWN / shown, MOST_SAMPLE_ROWS / log.rows), seed
    )
    counts, batches = Counts(), []
    for keys, cells, batch in log.map(partial(_count_and_draw, events, membership)):
        counts.add(keys, cells)
        batches.append(batch)
    sample = Sample(log, counts, LoggedPages(concat(batches)), membership)
    if "weight" in log.roles and not (counts.key_views.any() or sample.offered.values.any()):
        raise InputError('Every weight is 0. Correct them, or set columns = { weight = "" }.')
    return sample


def _times_offered(batch: Batch) -> KeyedPart:
    weight = LoggedPages(batch).row_weight
    times = sum_by_group(
        batch.key, np.ones(batch.rows) if weight is None else weight, batch.keys.size
    )
    return KeyedPart(batch.keys, {"times": times}, {})


def _count_and_draw(
    events: Sequence[Event], membership: Membership, batch: Batch
) -> tuple[KeyedPart, KeyedPart, Batch]:
    pages = LoggedPages(batch)
    return *count(pages, events), pages.take(membership.of(batch)).batch
