"""A higher reserve needs no new ranking. It cuts pages short, and raises prices on the way."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import uint64 as u64

from rankreplay.base.cached import cached
from rankreplay.base.jit import frozen, kernel
from rankreplay.base.moving import gather
from rankreplay.replay.market import Placements
from rankreplay.replay.pricing import PricingRule, price_clicks
from rankreplay.replay.pricing.winners import Winners


@dataclass(frozen=True, eq=False)
class RisingReserve:
    """Auctions that had one reserve for all, no caps, and every runner-up among their rows."""

    winners: Winners
    pricing: PricingRule

    def to(self, reserve: float) -> tuple[np.ndarray, Placements]:
        """The requests that this reserve may change, and the pages of those alone."""
        old, requests = self.winners, np.flatnonzero(self._runner_up < reserve)
        starts = np.zeros(requests.size + 1, np.int64)
        before = old.row, old.position, old.next_rank
        after = tuple(np.empty_like(one) for one in before)
        _cut(requests, old.starts, self._best, before, reserve, old.slack, starts, after)
        row, position, next_rank = (frozen(one[: starts[-1]]) for one in after)
        winners = replace(
            old,
            starts=frozen(starts),
            row=row,
            position=position,
            next_rank=next_rank,
            reserve=frozen(np.array([reserve])),
        )
        prices = price_clicks(self.pricing, winners)
        return requests, Placements(winners.starts, row, position, prices)

    @cached
    def _best(self) -> np.ndarray:
        """The first rank score of each page. An empty one's is never read."""
        old = self.winners
        row = gather(np.append(old.row, np.int32(0)), old.starts[:-1])
        return gather(old.quality, row) * (gather(old.bid, row) if old.bid.size > 1 else old.bid)

    @cached
    def _runner_up(self) -> np.ndarray:
        """The rank score that follows each page. No reserve changes an empty one."""
        starts = self.winners.starts
        last = gather(np.append(np.inf, self.winners.next_rank), starts[1:])
        return np.where(starts[1:] > starts[:-1], last, np.inf)


@kernel
def _cut(
    requests: np.ndarray,
    starts: np.ndarray,
    best: np.ndarray,
    before: tuple[np.ndarray, ...],
    reserve: float,
    slack: float,
    ends: np.ndarray,
    after: tuple[np.ndarray, ...],
) -> None:
    """Drop the winners, and the runners-up, whose rank scores fall short."""
    (row, position, next_rank), (kept_row, kept_position, kept_next_rank) = before, after
    out = u64(0)
    for k in range(requests.size):
        first, last = u64(starts[u64(requests[k])]), u64(starts[u64(requests[k] + 1)])
        reaches = best[u64(requests[k])] * slack >= reserve
        for i in range(first, last):
            kept_row[out], kept_position[out] = row[i], position[i]
            follows = next_rank[i] * slack >= reserve
            kept_next_rank[out] = next_rank[i] * follows
            out += u64(reaches)
            reaches = follows
        ends[k + 1] = out
