"""Serve policies as the log's own site would: on pages as long, and against the bids it lacks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from rankreplay.base.cached import cached
from rankreplay.base.moving import gather
from rankreplay.logs.pages import LoggedPages
from rankreplay.logs.parts import Requests
from rankreplay.policies.availability import Availability
from rankreplay.policies.new_items import NewItems
from rankreplay.policies.ranker import Ranker
from rankreplay.policies.room import Room
from rankreplay.replay import Placements
from rankreplay.replay.reserves import RisingReserve


@dataclass(frozen=True, eq=False)
class Served:
    """One policy's pages on one batch. Arrays have an entry for each placement."""

    ranker: Ranker
    pages: LoggedPages
    placements: Placements
    # If given, those are the pages of these requests alone. The rest are the last policy's.
    changed: np.ndarray | None = None

    @cached
    def weight(self) -> np.ndarray | None:
        """How many each stands for. None when each stands for itself."""
        weight = self.pages.row_weight
        return None if weight is None else gather(weight, self.placements.row)

    @cached
    def logged_position(self) -> np.ndarray:
        return gather(self.pages.batch.position, self.placements.row)

    @cached
    def price(self) -> np.ndarray | None:
        """Of a click. None without an auction, and NaN where the log does not say."""
        if self.placements.price is None or self.ranker.auction is None:
            return None
        return _known_prices(self.pages) if self.ranker.score is None else self.placements.price

    @property
    def load(self) -> float:
        """The number of placements, with sampling undone."""
        return float(self.placements.row.size if self.weight is None else self.weight.sum())

    def weighted(self, values: np.ndarray) -> np.ndarray:
        """With sampling undone."""
        return values if self.weight is None else values * self.weight


@dataclass(frozen=True, eq=False)
class Server:
    curve: np.ndarray  # Indexed by position.
    baseline: Ranker
    lacks_losers: bool
    room: Room | None = None
    availability: Availability | None = None
    # Where no price tells the runner-up: its place from the reserve (0) to the last winner (1).
    runner_up_guess: float = 0.5
    new_items: NewItems | None = None
    # A shown-only log cannot say whether a short page lacked items, or room for a ranking's.
    short_pages_are_full: bool = False

    @classmethod
    def of(cls, log: Requests, baseline: Ranker, curve: np.ndarray) -> "Server":
        return cls(curve, baseline, "request" in log.roles and log.shown == log.rows)

    def with_new_items(self, pages: LoggedPages) -> LoggedPages:
        """The pages that policies are to be served on."""
        if self.new_items is None:
            return pages
        # Where some items are unavailable, those below them move up.
        return self.new_items.added_to(pages, self.curve.size * (3 if self.availability else 1))

    def serve(self, ranker: Ranker, pages: LoggedPages) -> Served:
        return Served(ranker, pages, self.place(ranker, pages))

    def serve_changes(self, rankers: Iterable[Ranker], pages: LoggedPages) -> Iterator[Served]:
        """Each in turn. One that only raises the last one's reserve gets its `changed` pages."""
        last, rising = None, None
        for ranker in rankers:
            if last and rising and ranker.only_raises_the_reserve_of(last):
                changed, placements = rising.to(max(float(ranker.reserve), ranker.least_reserve))
                yield Served(ranker, pages, placements, changed)
            else:
                served, rising = self.serve(ranker, pages), None
                winners, auction = served.placements.winners, ranker.auction
                if winners and auction and not (self.lacks_losers or pages.logged):
                    rising = RisingReserve(winners, auction.pricing)
                yield served
            last = ranker

    def place(self, ranker: Ranker, pages: LoggedPages) -> Placements:
        if ranker.score is None:
            return pages.placements
        if pages.logged and ranker.ranking is None:
            return pages.own_placements(self.place(ranker, pages.logged))
        prices_losers = self.lacks_losers and ranker.auction is not None
        runner_up = self._runner_up(ranker, pages) if prices_losers else 0.0
        available = self.availability.of(pages) if self.availability else None
        placed = ranker.place(pages, self.curve, runner_up, self._room(ranker, pages), available)
        if ranker.ranking and ranker.falls_back:
            unranked = ~ranker.ranking.covers(pages.batch)
            return placed.completed(self.place(self.baseline, pages), unranked)
        return placed

    def _room(self, ranker: Ranker, pages: LoggedPages) -> np.ndarray | None:
        if self.room:
            return self.room.of(pages.as_logged, ranker.slots)
        if ranker.ranking and self.short_pages_are_full:
            return pages.depth + max(ranker.slots - self.baseline.slots, 0)
        return None

    def guesses_runner_up(self, pages: LoggedPages) -> bool:
        return self.lacks_losers and bool(np.isnan(self._last_price(pages)).any())

    def _runner_up(self, ranker: Ranker, pages: LoggedPages) -> np.ndarray:
        """The last winner's price reveals the rank score that it had to beat."""
        logger = self.baseline if self.baseline.score and self.baseline.auction else ranker
        last = pages.row[pages.placements.starts[1:] - 1]
        reserve = logger.at(pages, logger.reserve, last)
        full = pages.position[pages.placements.starts[1:] - 1] >= self.baseline.slots
        reach = np.maximum(logger.rank_score(pages, last) - reserve, 0)
        revealed = self._last_price(pages) * logger.quality(pages, last)
        beaten = np.where(
            np.isnan(revealed), reserve + full * reach * self.runner_up_guess, revealed
        )
        # The loser's new score is unknown, so it is taken to move as the page's scores do.
        new, old = (pages.request_mean(one.rank_scores(pages)) for one in (ranker, logger))
        return np.where(beaten > reserve * (1 + 1e-6), beaten * new / np.maximum(old, 1e-300), 0)

    def _last_price(self, pages: LoggedPages) -> np.ndarray:
        price, auction = pages.placements.price, self.baseline.auction
        if price is None or (auction is not None and auction.pricing == "first"):
            return np.full(pages.batch.requests, np.nan)
        return _known_prices(pages)[pages.placements.starts[1:] - 1]


def _known_prices(pages: LoggedPages) -> np.ndarray:
    """Logged prices, with NaN for the zeros of a log that prices only what was clicked."""
    price, unclicked = np.asarray(pages.placements.price), pages.click == 0
    return price if (price[unclicked] > 0).any() else np.where(unclicked, np.nan, price)
