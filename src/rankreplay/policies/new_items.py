"""Items that a ranking lists and a request lacked. They join it as rows that were not shown.

The audit and the fits never see them. They are added only to the pages that policies are served
on, and only a policy with a ranking may show them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rankreplay.base.batch import Batch
from rankreplay.base.hashing import HashIndex, combine
from rankreplay.base.keyed import KeyedSums
from rankreplay.logs.batches.build import keys_of
from rankreplay.logs.pages import LoggedPages
from rankreplay.logs.ranking import Ranking


@dataclass(frozen=True, eq=False)
class NewItems:
    """An added row takes what is its request's from the request, and the rest from other rows."""

    rankings: Mapping[str, Ranking]  # By the name of their score in `Batch.numbers`.
    item_parts: Sequence[bool]  # Which of the key's columns are the item. The rest are a request's.
    signals: Sequence[str]  # The numbers that the click model reads.
    by_key: KeyedSums  # The sum of each of those, and the number of `rows`.
    items: HashIndex
    item_labels: pl.DataFrame  # The columns that differ within a request, for each of `items`.

    def added_to(self, pages: LoggedPages, most: int) -> LoggedPages:
        """With what they lack of the first `most` items of each list."""
        batch = pages.batch
        request, item, names = self._lacking(pages, most)
        # Each starts as a copy of its request's first row, and goes to the request's end.
        order = np.argsort(np.append(pages.request_of_row, request), kind="stable")
        first = batch.starts[request]

        def joined(logged: np.ndarray, added: np.ndarray | int) -> np.ndarray:
            return np.append(logged, np.broadcast_to(added, request.size))[order]

        parts = [
            joined(part[batch.key], item if is_item else part[batch.key[first]])
            for part, is_item in zip(batch.key_parts, self.item_parts, strict=True)
        ]
        key, keys, key_parts = keys_of(parts, order.size)
        is_added = order >= batch.rows
        added_keys = np.empty(request.size, np.uint64)
        added_keys[order[is_added] - batch.rows] = keys[key[is_added]]
        numbers = dict(self._numbers(pages, request, item, added_keys))
        labels = [batch.labels, self._labels(batch, first, item, names)]
        wide = replace(
            batch,
            starts=batch.starts + np.append(0, np.bincount(request, None, batch.requests).cumsum()),
            stored_item=joined(batch.item, item),
            key=key,
            position=joined(batch.position, 0),
            stored_click=joined(batch.click, 0),
            key_parts=key_parts,
            numbers={name: joined(own, numbers[name]) for name, own in batch.numbers.items()},
            labels=pl.concat(labels, how="vertical_relaxed")[order],
        )
        return LoggedPages(wide, logged=pages, is_added=is_added)

    def _lacking(self, pages: LoggedPages, most: int) -> tuple[np.ndarray, np.ndarray, pl.Series]:
        """The request, the item and the item's name of each row to add."""
        batch, present, found = pages.batch, HashIndex(), []
        present.add(combine(batch.per_row(batch.request), batch.item))
        for ranking in self.rankings.values():
            entry, request = ranking.top(batch, most)
            known, item = len(present), ranking.item[entry]
            new = present.add(combine(batch.request[request], item)) >= known
            found.append((request[new], item[new], ranking.item_names.gather(entry[new])))
        requests, items, names = zip(*found, strict=True)
        return np.concatenate(requests), np.concatenate(items), pl.concat(names)

    def _numbers(
        self, pages: LoggedPages, request: np.ndarray, item: np.ndarray, keys: np.ndarray
    ) -> Iterator[tuple[str, np.ndarray]]:
        batch, at = pages.batch, self.by_key.index.find(keys)
        for name, values in batch.numbers.items():
            if ranking := self.rankings.get(name):
                yield name, ranking.scores[ranking.entry(ranking.ids_of(batch)[request], item)]
            elif name in self.signals:  # A key that no request had stands with this one's last.
                lowest = np.minimum.reduceat(values, batch.starts[:-1])[request]
                mean = self.by_key[name][at] / self.by_key["rows"][at]
                yield name, np.where(at >= 0, mean, lowest)
            else:
                yield name, pages.request_mean(values)[request]

    def _labels(
        self, batch: Batch, first: np.ndarray, item: np.ndarray, names: pl.Series
    ) -> pl.DataFrame:
        at = pl.Series(self.items.find(item)).replace(-1, None)
        of_items = (column.gather(at) for column in self.item_labels)
        return batch.labels[first].with_columns(*of_items).with_columns(item=names)


def as_losers(pages: LoggedPages, score: str | None) -> LoggedPages:
    """The same rows, as if the logger had ranked the added ones below all that it showed.

    With no `score`, the click model infers what that means. With one, an added row that would have
    made the page gets the median of the logged scores that would not.
    """
    batch = pages.batch
    if score is None or pages.is_added is None:
        return LoggedPages(batch)
    values, logged = batch.numbers[score], np.sort(pages.as_logged.batch.numbers[score])
    lowest = np.minimum.reduceat(np.where(batch.position > 0, values, np.inf), batch.starts[:-1])
    usual_below = batch.per_row(logged[logged.searchsorted(lowest) // 2])
    lost = np.where(pages.is_added & (values > batch.per_row(lowest)), usual_below, values)
    return LoggedPages(replace(batch, numbers=batch.numbers | {score: lost}))
