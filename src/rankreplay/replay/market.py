"""What the replay takes and gives, and the rules that wrap the kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rankreplay.base.cached import cached
from rankreplay.base.groups import runs_taken
from rankreplay.base.hashing import mix
from rankreplay.base.jit import frozen
from rankreplay.base.moving import gather
from rankreplay.replay import engine, pages
from rankreplay.replay.pricing import PricingRule, price_clicks
from rankreplay.replay.pricing.winners import Winners

# A bid that equals its floor must win, though its bid, score, boost and floor may each have been
# rounded to float32, by up to 2 ** -24 of itself. This allows for eight such roundings.
_SLACK = 1 + 2.0**-21


def reaches(value: np.ndarray, floor: np.ndarray | float) -> np.ndarray:
    """`value >= floor`, where the two count as equal if only rounding sets them apart."""
    return value >= floor - np.abs(floor) * (_SLACK - 1)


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
        return frozen(mix(self.request, self.seed))

    @cached
    def has_gap(self) -> np.ndarray:
        if self.position is None:
            return frozen(np.empty(0, bool))
        has_gap = np.empty(self.request.size, bool)
        pages.find_gaps(frozen(self.starts), frozen(self.position), has_gap)
        return frozen(has_gap)


@dataclass(frozen=True, eq=False)
class Auction:
    """Rank score is `bid * score ** squash * boost`. Reserves apply to the rank score."""

    bid: np.ndarray | float
    pricing: PricingRule = "gsp"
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
        return np.power(score, self.squash, out=np.zeros(np.shape(score)), where=score > 0)


_NO_AUCTION = Auction(bid=1.0, reserve=-np.inf)


@dataclass(frozen=True, eq=False)
class Placements:
    """Each request's page, from the top down."""

    starts: np.ndarray
    row: np.ndarray
    position: np.ndarray
    price: np.ndarray | None = None  # Per click. None without an auction.
    winners: Winners | None = None  # What the prices came from.

    @cached
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def top(self, slots: int) -> "Placements":
        """The same pages, cut off below this position."""
        if self.position.max(initial=0) <= slots:
            return self
        return self.where(self.position <= slots)

    def where(self, kept: np.ndarray) -> "Placements":
        """The placements that are marked, each still in its position."""
        starts = np.concatenate(([0], np.cumsum(kept)))[self.starts]
        price = None if self.price is None else self.price[kept]
        return Placements(
            frozen(starts), frozen(self.row[kept]), frozen(self.position[kept]), price
        )

    def completed(self, other: "Placements", requests: np.ndarray) -> "Placements":
        """With the other's pages in the marked requests, which are empty here. It has no prices."""
        theirs, sizes = other.where(requests.repeat(other.sizes)), self.sizes
        at = self.starts[:-1].repeat(theirs.sizes)
        return Placements(
            frozen(np.append(0, np.cumsum(sizes + theirs.sizes))),
            frozen(np.insert(self.row, at, theirs.row)),
            frozen(np.insert(self.position, at, theirs.position)),
        )

    def take(self, requests: np.ndarray) -> "Placements":
        """The pages of these requests alone, with no prices."""
        starts, at = runs_taken(self.starts, requests)
        row, position = (frozen(gather(one, at)) for one in (self.row, self.position))
        return Placements(frozen(starts), row, position)

    def differs_from(self, other: "Placements") -> np.ndarray:
        """Whether each request's page has other items, or the same in other positions."""
        ours, theirs = (
            tuple(map(frozen, (one.starts, one.row, one.position))) for one in (self, other)
        )
        differs = np.empty(self.starts.size - 1, bool)
        pages.find_differences(ours, theirs, differs)
        return differs


def replay(
    candidates: Candidates,
    score: np.ndarray,
    curve: np.ndarray,
    auction: Auction | None = None,
    *,
    allowed: np.ndarray | None = None,
    boost: np.ndarray | None = None,
    caps: Sequence[tuple[np.ndarray, int]] = (),
    room: np.ndarray | None = None,
) -> Placements:
    """Rerun every request. There is a slot for each entry of `curve`, whose values only VCG reads.

    Each cap is a hash for each row's group, and the most that one group may have on a page. Rows
    are taken best first, and one that would break any cap is passed over.
    `room` is each request's deepest position, where some pages are shorter than others.
    """
    quality = score if auction is None else auction.quality(score)
    if boost is not None:
        quality = quality * boost
    if allowed is not None:
        quality = np.where(allowed, quality, np.nan)
    capped_rival = np.zeros(1)
    if caps:
        quality, capped_rival = _apply_caps(candidates, quality, len(curve), auction, caps)
    quality = frozen(quality, np.float64)
    placed, next_rank = _fill_slots(candidates, quality, len(curve), auction)
    if room is not None:
        fits = placed.position <= room.repeat(placed.sizes)
        placed, next_rank = placed.where(fits), frozen(next_rank[fits]) if auction else next_rank
    if auction is None:
        return placed
    unlogged = np.asarray(auction.unlogged_runner_up)
    winners = Winners(
        starts=placed.starts,
        row=placed.row,
        position=placed.position,
        next_rank=next_rank,
        unlogged_runner_up=_floats(unlogged.repeat(placed.sizes) if unlogged.ndim else unlogged),
        quality=quality,
        bid=_floats(auction.bid),
        reserve=_floats(auction.reserve),
        capped_rival=_floats(capped_rival),
        examination=_floats(curve),
        min_price=float(auction.min_price),
        mainline_slots=auction.mainline_slots,
        mainline_reserve=float(auction.mainline_reserve),
        slack=_SLACK,
    )
    return replace(placed, price=price_clicks(auction.pricing, winners), winners=winners)


def logged_placements(
    starts: np.ndarray, position: np.ndarray, price: np.ndarray | None
) -> Placements:
    """The pages as the log has them."""
    ends, row = pages.order_shown(starts, position)
    return Placements(
        frozen(ends),
        frozen(row),
        frozen(gather(position, row)),
        None if price is None else gather(price, row),
    )


def _floats(values: np.ndarray | float) -> np.ndarray:
    return frozen(np.asarray(values), np.float64)


def _fill_slots(
    candidates: Candidates, quality: np.ndarray, slots: int, auction: Auction | None
) -> tuple[Placements, np.ndarray]:
    """Pages with no prices yet, and the rank score that follows each placement."""
    rules = auction or _NO_AUCTION
    # An empty mainline slot is no gap: a better ad would have filled it.
    has_gap = candidates.has_gap[:0] if rules.mainline_slots else candidates.has_gap
    starts, most = np.zeros(candidates.starts.size, np.int64), candidates.sizes.size * slots
    out = [np.empty(min(quality.size, most), kind) for kind in (np.int32, np.int16, np.float64)]
    engine.fill_slots(
        frozen(candidates.starts),
        candidates.salt,
        frozen(candidates.item),
        frozen(np.empty(0) if candidates.position is None else candidates.position, np.int16),
        has_gap,
        _floats(quality),
        _floats(rules.bid),
        _floats(rules.reserve),
        slots,
        -np.inf if auction is None else 0.0,
        float(rules.min_price),
        rules.mainline_slots,
        float(rules.mainline_reserve),
        _SLACK,
        engine.workspace(slots, int(candidates.sizes.max(initial=0)), quality.size),
        starts,
        *out,
    )
    row, position, next_rank = (frozen(one[: starts[-1]]) for one in out)
    return Placements(frozen(starts), row, position), next_rank


def _apply_caps(
    candidates: Candidates,
    quality: np.ndarray,
    slots: int,
    auction: Auction | None,
    caps: Sequence[tuple[np.ndarray, int]],
) -> tuple[np.ndarray, np.ndarray]:
    """The quality of the rows that the caps leave, and the best rank score that each kept out."""
    rules, widest = auction or _NO_AUCTION, int(candidates.sizes.max(initial=0))
    kept, rival = np.zeros(quality.size, bool), np.zeros(quality.size)
    work = np.empty((2, widest)), np.empty((len(caps), widest), bool), np.empty(slots + 3, np.int64)
    engine.apply_caps(
        frozen(candidates.starts),
        candidates.salt,
        frozen(candidates.item),
        _floats(quality),
        _floats(rules.bid),
        _floats(rules.reserve),
        -np.inf if auction is None else 0.0,
        float(rules.min_price),
        _SLACK,
        frozen(np.array([group for group, _ in caps], np.uint64)),
        np.array([most for _, most in caps], np.int64),
        work,
        kept,
        rival,
    )
    return np.where(kept, quality, np.nan), rival
