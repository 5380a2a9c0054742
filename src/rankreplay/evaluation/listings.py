"""How much of the catalogue each policy shows, and which queries gain and lose most by it."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from rankreplay.base.groups import marked, sum_by_group
from rankreplay.base.hashing import factorize
from rankreplay.base.keyed import KeyedPart, KeyedSums
from rankreplay.base.moving import gather
from rankreplay.evaluation.comparison import Side
from rankreplay.logs.pages import LoggedPages
from rankreplay.logs.rows.names import Names
from rankreplay.outcomes.events import CLICK
from rankreplay.results.run import Queries, QueryChange

_MOST_QUERIES = 20
_ROUNDING = 1e-9  # Of clicks for each request. A smaller change is none.


@dataclass(frozen=True, eq=False)
class ListingCells:
    """One batch's share of `Listings`."""

    item_of_row: np.ndarray
    items: KeyedPart
    query_of_request: np.ndarray
    queries: KeyedPart

    @classmethod
    def of(cls, pages: LoggedPages, query_part: int | None) -> "ListingCells":
        """`query_part` is the query's place in the key. With none, all requests are one query."""
        batch, weight = pages.batch, pages.request_weight
        item, items = factorize(batch.item)
        logged = marked(item if pages.is_added is None else item[~pages.is_added], items.size)
        query, queries = factorize(
            np.zeros(batch.requests, np.uint64)
            if query_part is None
            else gather(batch.key_parts[query_part], gather(batch.key, batch.starts[:-1]))
        )
        requests = {"requests": np.bincount(query, weight)}
        return cls(
            item, KeyedPart(items, {"logged": logged}, {}), query, KeyedPart(queries, requests, {})
        )

    def add(self, key: Hashable, side: Side) -> None:
        served, items, queries = side.served, self.items, self.queries
        shown = gather(self.item_of_row, served.placements.row)
        items.sums[repr(key)] = marked(shown, items.hashes.size)
        clicks = served.weighted(side.rates.forecast(CLICK))
        queries.sums[repr(key)] = sum_by_group(
            self.query_of_request,
            served.pages.by_request(clicks, served.placements),
            queries.hashes.size,
        )


@dataclass(frozen=True, eq=False)
class Listings:
    """By item, whether each side shows it. By query, each side's forecast of clicks."""

    items: KeyedSums = field(default_factory=KeyedSums)
    queries: KeyedSums = field(default_factory=KeyedSums)

    def add(self, items: KeyedPart, queries: KeyedPart) -> None:
        self.items.add(items)
        self.queries.add(queries)

    def catalogue(self, key: Hashable) -> tuple[int, float]:
        """The number of items that a side shows, and its share of those in the log."""
        shown = self.items[repr(key)] > 0
        return int(shown.sum()), float(shown[self.items["logged"] > 0].mean())

    def movers(self, baseline: Hashable, candidate: Hashable, names: Names) -> Queries | None:
        """Among those whose text the sample of names has. None if it has no queries."""
        named = names.queries()
        if named is None:
            return None
        requests, (old, new) = (
            self.queries["requests"],
            (self.queries[repr(key)] for key in (baseline, candidate)),
        )
        at = self.queries.index.find(named["query hash"].to_numpy())
        change = np.where(
            (at >= 0) & (abs(new - old) > _ROUNDING * requests)[at], (new - old)[at], 0
        )
        order = np.argsort(change, kind="stable")

        def listed(rows: np.ndarray) -> list[QueryChange]:
            return [
                QueryChange(
                    query=named["query"][row],
                    share=requests[at[row]] / requests.sum(),
                    old=old[at[row]] / requests[at[row]],
                    new=new[at[row]] / requests[at[row]],
                    change=1000 * change[row] / requests.sum(),
                )
                for row in rows[:_MOST_QUERIES].tolist()
            ]

        return Queries(
            gain=listed(order[change[order] > 0][::-1]), lose=listed(order[change[order] < 0])
        )
