"""A scenario's policy, applied to a batch."""

from dataclasses import dataclass, field, fields, replace
from functools import partial

import numpy as np

from rankreplay.base.cached import cached
from rankreplay.base.hashing import HashIndex
from rankreplay.logs import hash_ids
from rankreplay.logs.pages import LoggedPages
from rankreplay.logs.ranking import Ranking
from rankreplay.replay import Auction, Placements, reaches, replay
from rankreplay.replay.bidders.multipliers import BidMultipliers
from rankreplay.replay.budgets import Bidders, Limits, account_hashes, moments
from rankreplay.scenario.budgets import BudgetSettings
from rankreplay.scenario.market import AuctionSettings, Rules


@dataclass(frozen=True, eq=False)
class Ranker:
    """Text stands for a name in `Batch.numbers`. With no score, the pages are the logged ones."""

    name: str
    score: str | None
    slots: int
    auction: AuctionSettings | None = None
    rules: Rules = field(default_factory=Rules)
    bid: str | float = "bid"
    reserve: str | float = 0.0
    least_reserve: float = 0.0  # Raises the reserve, to match another policy's ad load.
    filter: str | None = None
    boost: str | float | None = None
    heads: tuple[str, ...] = ()  # The columns that its score or its bid blends.
    conversion_score: str | None = None  # Only offline metrics read it.
    seed: int = 0
    in_place: bool = False  # Each row is a decision of its own, which can only be kept or dropped.
    budget: BudgetSettings | None = None
    limits: Limits | None = None  # What the budget comes to, once the market has settled.
    is_answered: bool = False  # Whether [bidders] move their bids under it,
    multipliers: BidMultipliers | None = None  # and where those settle.
    # It ranks by something that the baseline does not, which may have been trained on this log.
    unvouched: bool = False
    ranking: Ranking | None = None  # It shows these lists, whatever the requests had.
    falls_back: bool = False  # A request with no list gets the baseline's page, and not none.

    @property
    def signals(self) -> list[str]:
        """The numbers that it ranks by, apart from its score."""
        bid = self.bid if self.auction else None
        return [name for name in (bid, self.boost, self.filter) if isinstance(name, str)]

    def place(
        self,
        pages: LoggedPages,
        curve: np.ndarray,
        runner_up: np.ndarray | float = 0.0,
        room: np.ndarray | None = None,
        available: np.ndarray | None = None,
    ) -> Placements:
        """`curve` is indexed by position. `runner_up` is for logs that lack their losers."""
        if self.score is None:
            return pages.placements
        batch = pages.batch
        score = batch.numbers[self.score]
        conditions = [] if available is None else [available]
        if self.rules.min_score is not None:
            conditions.append(reaches(score, self.rules.min_score))
        if self.ranking is not None:
            entry = pages.once(self.ranking, partial(self.ranking.entry_of_rows, batch))
            score = -entry.astype(float)
            conditions.append(entry >= 0)
        if self.filter is not None:
            conditions.append(batch.numbers[self.filter] != 0)
        if self.in_place:
            conditions.append(batch.position > 0)
        if self.limits is not None:
            conditions.append(self.limits.allows(self.bidders(pages)))
        auction = self.auction_on(pages)
        if auction is not None and auction.squash != 1:  # A sweep's points share the slow power.
            score = pages.once(
                "squashed", partial(auction.quality, score), (self.score, auction.squash)
            )
            auction = replace(auction, squash=1.0)
        if self.auction and self.auction.bid_per == "mille":  # Any slot gives one impression.
            curve = np.ones(curve.size)
        return replay(
            pages.candidates(self.seed),
            score,
            curve[1 : self.slots + 1],
            auction and replace(auction, unlogged_runner_up=runner_up),
            allowed=np.logical_and.reduce(conditions) if conditions else None,
            boost=None if self.boost is None else np.asarray(_read(pages, self.boost)),
            caps=[(pages.groups(name), most) for name, most in self.rules.max_per.items()],
            room=room,
        )

    def only_raises_the_reserve_of(self, other: "Ranker") -> bool:
        """Caps do not allow it: what they keep out of a group depends on the reserve."""
        if isinstance(self.reserve, str) or isinstance(other.reserve, str) or self.rules.max_per:
            return False
        return self.reserve >= other.reserve and self._but_reserve == other._but_reserve

    @cached
    def _but_reserve(self) -> list[object]:
        auction = self.auction and self.auction.model_dump(exclude={"reserve"})
        rest = (one.name for one in fields(self) if one.name not in ("name", "auction", "reserve"))
        return [auction, *(getattr(self, name) for name in rest)]

    def auction_on(self, pages: LoggedPages) -> Auction | None:
        if self.auction is None:
            return None
        reserve = _read(pages, self.reserve)
        return Auction(
            bid=self.bids(pages),
            pricing=self.auction.pricing,
            reserve=np.maximum(reserve, self.least_reserve) if self.least_reserve else reserve,
            squash=self.auction.squash,
            min_price=self.auction.min_price,
            mainline_slots=self.auction.mainline_slots,
            mainline_reserve=self.auction.mainline_reserve,
        )

    def bids(self, pages: LoggedPages) -> np.ndarray | float:
        bid, scaled = _read(pages, self.bid), self.multipliers
        if scaled is None:
            return bid
        return bid * scaled.values.take(advertiser_of(pages, scaled.advertisers))

    def bidders(self, pages: LoggedPages) -> Bidders:
        daily = self.budget is not None and self.budget.period == "day"
        return pages.once(("bidders", daily), partial(_bidders, pages, daily))

    def quality(self, pages: LoggedPages, rows: np.ndarray) -> np.ndarray:
        """What multiplies the bid in these rows' rank scores."""
        score, auction = pages.batch.numbers[str(self.score)][rows], self.auction_on(pages)
        quality = score if auction is None else auction.quality(score)
        return quality if self.boost is None else quality * self.at(pages, self.boost, rows)

    def rank_score(self, pages: LoggedPages, rows: np.ndarray) -> np.ndarray:
        return self.quality(pages, rows) * np.broadcast_to(self.bids(pages), pages.batch.rows)[rows]

    def rank_scores(self, pages: LoggedPages) -> np.ndarray:
        """For every row."""
        rows = np.arange(pages.batch.rows)
        return self.rank_score(pages, rows) if self.auction else self.quality(pages, rows)

    @staticmethod
    def at(pages: LoggedPages, number: str | float, rows: np.ndarray) -> np.ndarray:
        return np.broadcast_to(_read(pages, number), pages.batch.rows)[rows]


def _bidders(pages: LoggedPages, daily: bool) -> Bidders:
    batch = pages.batch
    time = batch.numbers["time"].take(batch.starts[:-1])
    account = account_hashes(hash_ids(batch.labels["advertiser"]), batch.per_row(time), daily)
    moment = moments(time, batch.request)
    return Bidders(account, batch.per_row(batch.request), batch.per_row(moment))


def advertiser_of(pages: LoggedPages, advertisers: HashIndex) -> np.ndarray:
    """For every row, its advertiser's number, or -1."""
    return pages.once(
        ("advertiser", advertisers),
        lambda: advertisers.find(pages.groups("advertiser")).astype(np.intp),
    )


def _read(pages: LoggedPages, number: str | float) -> np.ndarray | float:
    return pages.batch.numbers[number] if isinstance(number, str) else number
