"""Whether values go with the logged order, pair by pair (Kendall 1938), or with the query."""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as u64

from rankreplay.base.hashing import factorize
from rankreplay.base.jit import frozen, kernel
from rankreplay.logs.pages import LoggedPages


class Pairs(NamedTuple):
    """For each request, its pairs in which the higher value is above, and is below."""

    right: np.ndarray
    wrong: np.ndarray

    @classmethod
    def of(cls, pages: LoggedPages, values: np.ndarray, with_losers: bool = True) -> "Pairs":
        """`values` covers every row. An unshown row is below all the shown. Ties do not count."""
        batch = pages.batch
        pairs = cls(np.zeros(batch.requests), np.zeros(batch.requests))
        _count(batch.starts, batch.position, frozen(values, np.float64), with_losers, *pairs)
        return pairs

    @property
    def share(self) -> float:
        """Of all pairs, those that are right. It is 0.5 for values that explain nothing."""
        counted = self.right.sum() + self.wrong.sum()
        return float(self.right.sum() / counted) if counted else 0.5

    @property
    def tau(self) -> np.ndarray:
        """From -1 to 1, for each request that has a pair."""
        counted = self.right + self.wrong
        return (self.right - self.wrong)[counted > 0] / counted[counted > 0]


def follows_the_query(pages: LoggedPages, values: np.ndarray) -> bool:
    """Whether the query decides most of a value of each request, by the intraclass correlation."""
    batch = pages.batch
    if len(batch.key_parts) < 2:
        return False
    query = factorize(batch.query)[0]
    away, size = values - values.mean(), np.bincount(query)
    together = (np.bincount(query, away) ** 2 - np.bincount(query, away**2)) / size
    return bool(together.sum() > away.var() * (size - 1).sum() / 2)


@kernel
def _count(
    starts: np.ndarray,
    position: np.ndarray,
    values: np.ndarray,
    with_losers: bool,
    right: np.ndarray,
    wrong: np.ndarray,
) -> None:
    for request in range(right.size):
        for i in range(u64(starts[request]), u64(starts[request + 1])):
            for j in range(u64(starts[request]), u64(starts[request + (position[i] > 0)])):
                is_below = (position[j] > position[i]) | (with_losers & (position[j] == 0))
                right[request] += is_below & (values[i] > values[j])
                wrong[request] += is_below & (values[i] < values[j])
