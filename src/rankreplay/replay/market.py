"""What the replay takes and gives, and the rules that wrap the kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from rankreplay.base.cached import cached
from rankreplay.base.hashing import combine, factorize, mix
from rankreplay.base.jit import frozen
from rankreplay.base.moving import gather
from rankreplay.replay import engine, pages

_PRICING = {"gsp": engine.GSP, "vcg": engine.VCG, "first": engine.FIRST_PRICE}


@dataclass(frozen=True, eq=False)
class Candidates:
    """Requests to replay. Request `r` holds rows `starts[r]` to `starts[r + 1]`."""

    starts: np.ndarray
    request: np.ndarray  # A hash for each request.
    item: np.ndarray  # A hash for each row.
    position: np.ndarray | None = None  # As logged, 0 if unshown. Only its gaps reach the replay.
    seed: int = 0

    @cached
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached
    def salt(self) -> np.ndarray:
        return frozen(mix(frozen(self.request), self.seed))

    @cached
    def has_gap(self) -> np.ndarray:
        if self.position is None:
            return frozen(np.empty(0, bool))
        return frozen(pages.find_gaps(frozen(self.starts), frozen(self.position)))


@dataclass(frozen=True, eq=False)
class Auction:
    """Rank score is `bid * score ** squash * boost`. Reserves apply to the rank score."""

    bid: np.ndarray | float
    pricing: Literal["gsp", "vcg", "first"] = "gsp"
    reserve: np.ndarray | float = 0.0
    squash: float = 1.0
    min_price: float = 0.0
    mainline_slots: int = 0
    mainline_reserve: float = 0.0
    # For each request, the rank score of the best loser, where the log left the losers out.
    unlogged_runner_up: np.ndarray | float = 0.0

    def quality(self, score: np.ndarray) -> np.ndarray:
        if self.squash == 1:
            return score
        return np.where(score > 0, np.abs(score) ** self.squash, 0.0)


@dataclass(frozen=True, eq=False)
class Placements:
    """Each request's page, from the top down."""

    starts: np.ndarray
    row: np.ndarray
    position: np.ndarray
    price: np.ndarray | None = None  # Per click. None without an auction.

    @cached
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached
    def _entries(self) -> np.ndarray:
        return self.row.astype(np.int64) << 16 | self.position

    def top(self, slots: int) -> "Placements":
        """The same pages, cut off below this position."""
        if self.position.max(initial=0) <= slots:
            return self
        kept = self.position <= slots
        starts = np.concatenate(([0], np.cumsum(kept)))[self.starts]
        price = None if self.price is None else self.price[kept]
        return Placements(
            frozen(starts), frozen(self.row[kept]), frozen(self.position[kept]), price
        )

    def differs_from(self, other: "Placements") -> np.ndarray:
        """Whether each request's page has other items, or the same in other positions."""
        return pages.differing_pages(self.starts, self._entries, other.starts, other._entries)


def replay(
    candidates: Candidates,
    score: np.ndarray,
    curve: np.ndarray,
    auction: Auction | None = None,
    *,
    allowed: np.ndarray | None = None,
    boost: np.ndarray | None = None,
    caps: Sequence[tuple[np.ndarray, int]] = (),
) -> Placements:
    """Rerun every request. There is a slot for each entry of `curve`, whose values only VCG reads.

    Each cap is a hash for each row's group, and the most that one group may have on a page.
    """
    quality = score if auction is None else auction.quality(score)
    if boost is not None:
        quality = quality * boost
    if allowed is not None:
        quality = np.where(allowed, quality, np.nan)
    for group, most in caps:
        quality = np.where(_within_cap(candidates, quality, auction, group, most), quality, np.nan)
    return _run(candidates, quality, curve, auction)


def logged_placements(
    starts: np.ndarray, position: np.ndarray, price: np.ndarray | None
) -> Placements:
    """The pages as the log has them."""
    ends, row = pages.order_shown(starts, position)
    return Placements(
        frozen(ends),
        frozen(row),
        frozen(gather(position, row)),
        None if price is None else price.take(row),
    )


def _run(
    candidates: Candidates, quality: np.ndarray, curve: np.ndarray, auction: Auction | None
) -> Placements:
    rules = auction or Auction(bid=1.0, reserve=-np.inf)
    # An empty mainline slot is no gap: a better ad would have filled it.
    has_gap = candidates.has_gap[:0] if rules.mainline_slots else candidates.has_gap
    starts, row, position, price = engine.run_requests(
        frozen(candidates.starts),
        candidates.salt,
        frozen(candidates.item),
        frozen(np.empty(0) if candidates.position is None else candidates.position, np.int16),
        has_gap,
        frozen(quality, np.float64),
        frozen(np.asarray(rules.bid), np.float64),
        frozen(np.asarray(rules.reserve), np.float64),
        frozen(np.asarray(rules.unlogged_runner_up), np.float64),
        frozen(curve, np.float64),
        engine.ORGANIC if auction is None else _PRICING[auction.pricing],
        float(rules.min_price),
        rules.mainline_slots,
        float(rules.mainline_reserve),
        int(candidates.sizes.max(initial=0)),
        min(quality.size, candidates.sizes.size * len(curve)),
    )
    return Placements(frozen(starts), frozen(row), frozen(position), price if auction else None)


def _within_cap(
    candidates: Candidates,
    quality: np.ndarray,
    auction: Auction | None,
    group: np.ndarray,
    most: int,
) -> np.ndarray:
    """Each group holds a contest of its own within each request, and only its winners go on."""
    request = np.repeat(candidates.request, candidates.sizes)
    contest, _ = factorize(combine(request, frozen(group)))
    rows = np.argsort(contest, kind="stable")
    starts = np.concatenate(([0], np.cumsum(np.bincount(contest))))
    contests = Candidates(
        starts, request[rows[starts[:-1]]], candidates.item[rows], seed=candidates.seed
    )
    if auction is not None:
        auction = replace(
            auction,
            bid=np.broadcast_to(auction.bid, rows.shape)[rows],
            reserve=np.broadcast_to(auction.reserve, rows.shape)[rows],
            mainline_slots=0,
            unlogged_runner_up=0.0,
        )
    winners = _run(contests, quality[rows], np.ones(most), auction)
    within = np.zeros(quality.size, bool)
    within[rows[winners.row]] = True
    return within
