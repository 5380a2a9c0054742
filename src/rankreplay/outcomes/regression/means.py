"""A score's mean for each key, user and query (Mundlak 1978).

Clicks may trust a score's differences between keys more than its wobbles within one. And a user or
a query whose scores are all high is a keen one, which says nothing of how good the order is.

Sums are over the sample, each with a last 0 for a group that it lacks. A request from outside the
sample adds its own rows, so that it is treated as those inside are.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.groups import sum_by_group
from rankreplay.base.hashing import HashIndex
from rankreplay.base.moving import gather
from rankreplay.logs.pages import LoggedPages, SomeRows
from rankreplay.outcomes.counts import places
from rankreplay.outcomes.regression.scores import NormalScores
from rankreplay.outcomes.sample import Membership


@dataclass(frozen=True, eq=False)
class KeyMeans:
    """Over all of a key's rows, since some keys are never shown."""

    index: HashIndex
    rows: np.ndarray
    sums: dict[NormalScores, np.ndarray]

    @classmethod
    def of(cls, pages: LoggedPages, signals: Sequence[NormalScores]) -> "KeyMeans":
        batch = pages.batch

        def by_key(score: NormalScores | None) -> np.ndarray:
            values = score(pages) if score else np.ones(batch.rows)
            return sum_by_group(batch.key, values, batch.keys.size + 1).astype(np.float32)

        index, _ = pages.once("keys", lambda: _numbered(batch.keys))
        rows, *sums = (
            pages.once(("by key", one), partial(by_key, one)) for one in (None, *signals)
        )
        return cls(index, rows, dict(zip(signals, sums, strict=True)))

    def __call__(self, some: SomeRows, sampled: Membership) -> list[np.ndarray]:
        def entry() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            at = gather(places(self.index, some.pages), some.key).astype(np.intp)
            is_new = gather(outside(some.pages, sampled).astype(np.float32), some.request)
            return at, is_new, 1 / np.maximum(self.rows.take(at) + is_new, 1)

        def mean(score: NormalScores) -> np.ndarray:
            at, is_new, share = some.once((self.index, sampled), entry)
            return (self.sums[score].take(at) + is_new * score.at(some)) * share

        return _shared(some, (self.index, sampled), mean, self.sums)


@dataclass(frozen=True, eq=False)
class ShownMeans:
    """Over what a group of requests was shown, since those are the rows that a fit compares."""

    group: Callable[[Batch], np.ndarray]  # A hash for each request.
    index: HashIndex
    rows: np.ndarray
    sums: dict[NormalScores, np.ndarray]

    @classmethod
    def of(
        cls,
        pages: LoggedPages,
        scores: Sequence[NormalScores],
        group: Callable[[Batch], np.ndarray],
    ) -> "ShownMeans":
        index, member = pages.once(group, lambda: _numbered(group(pages.batch)))
        rows = sum_by_group(member, pages.placements.sizes, len(index) + 1)
        sums = {
            one: sum_by_group(member, _on_page(one, pages.shown), len(index) + 1) for one in scores
        }
        return cls(group, index, rows, sums)

    def __call__(self, some: SomeRows, sampled: Membership) -> list[np.ndarray]:
        pages = some.pages

        def entry() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            at, is_new = self.index.find(self.group(pages.batch)), outside(pages, sampled)
            return at, is_new, np.maximum(self.rows.take(at) + is_new * pages.placements.sizes, 1)

        def mean(score: NormalScores) -> np.ndarray:
            at, is_new, shown = pages.once((self.index, sampled), entry)
            of_request = (self.sums[score].take(at) + is_new * _on_page(score, some)) / shown
            return gather(of_request.astype(np.float32), some.request)

        return _shared(some, (self.index, sampled), mean, self.sums)


def user_of(batch: Batch) -> np.ndarray:
    """Where the log names none, each request is its own."""
    return batch.unit


def query_of(batch: Batch) -> np.ndarray:
    return batch.query


def _shared(
    some: SomeRows,
    slot: Hashable,
    mean: Callable[[NormalScores], np.ndarray],
    scores: Iterable[NormalScores],
) -> list[np.ndarray]:
    """The baseline's score comes first in every model, so its mean stays while others' pass."""
    return [some.once((slot, at), partial(mean, one), of=one) for at, one in enumerate(scores)]


def _numbered(hashes: np.ndarray) -> tuple[HashIndex, np.ndarray]:
    index = HashIndex()
    return index, index.add(hashes)


def outside(pages: LoggedPages, sampled: Membership) -> np.ndarray:
    """The requests that the sample lacks."""
    return pages.once(sampled, lambda: ~sampled.of(pages.batch))


def _on_page(score: NormalScores, some: SomeRows) -> np.ndarray:
    pages = some.pages
    return pages.once(("on page", score), lambda: pages.by_request(some.of_shown(score.at(some))))
