"""A marketplace under its production model: its log, exact values, and sampled A/B tests."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from rankreplay.base.cached import cached
from rankreplay.base.hashing import mix, uniform
from rankreplay.replay import Auction, Candidates, Placements, replay
from rankreplay.simulator import users
from rankreplay.simulator.marketplace import Marketplace, draw_traffic, sigmoid

_FIRST_SECOND = 1_767_225_600  # 2026-01-01


@dataclass(frozen=True, eq=False)
class Change:
    """A policy to try: a score for each row of the log, and the reserve if that differs."""

    score: np.ndarray
    reserve: float | None = None


class Simulation:
    def __init__(self, market: Marketplace | None = None) -> None:
        self.market = market = market or Marketplace()
        self.traffic = draw_traffic(market, self.random("traffic"))
        self._candidates = Candidates(
            np.arange(market.requests + 1) * market.candidates,
            mix(np.arange(market.requests, dtype=np.uint64), market.seed),
            mix(self.traffic.item.astype(np.uint64), market.seed),
        )
        self._request = np.repeat(np.arange(market.requests), market.candidates)
        self.production = Change(self.model(error=0.45))

    def random(self, purpose: str) -> np.random.Generator:
        """Each purpose has its own stream, so that asking for one thing never changes another."""
        return np.random.default_rng([self.market.seed, zlib.crc32(purpose.encode())])

    def model(self, error: float, name: str = "production", shared: float = 0.0) -> np.ndarray:
        """The scores of a calibrated model whose view of the knowable log odds has this error.

        `shared` is the correlation of its errors with the production model's.
        """
        noise = np.sqrt(1 - shared**2) * self._noise(name) + shared * self._noise("production")
        traffic, typical = self.traffic, self.market.typical_log_odds
        view = traffic.knowable + error * noise * np.where(traffic.is_new, 1.3, 1.0)
        return sigmoid(typical + (view - typical) / (1 + error**2))

    def place(self, change: Change, **auction: object) -> Placements:
        """The pages under a change. Keywords are fields of `replay.Auction`."""
        reserve = self.market.reserve if change.reserve is None else change.reserve
        rules = Auction(**{"bid": self.traffic.bid, "reserve": reserve, **auction})  # type: ignore[arg-type]
        return replay(self._candidates, change.score, users.attention(self.market.slots), rules)

    def value(self, change: Change, **auction: object) -> dict[str, float]:
        """Exact expected clicks, revenue and impressions per request."""
        placements = self.place(change, **auction)
        cells, appeal = self._page(placements)
        chance = users.click_chances(self.market.users, appeal)[cells]
        return {
            "clicks": float(chance.sum() / self.market.requests),
            "revenue": float((chance * placements.price).sum() / self.market.requests),
            "impressions": chance.size / self.market.requests,
        }

    def lift(self, change: Change) -> dict[str, float]:
        """The exact lift over the production model."""
        new, old = self.value(change), self.value(self.production)
        return {name: new[name] / old[name] - 1 if old[name] else np.nan for name in new}

    @cached
    def log(self) -> pl.DataFrame:
        """What the production system would have written, with its score as `p_prod`."""
        greedy = self._serve(self.production, "log")
        share = self.market.exploration
        if not share:
            return self._rows().hstack(greedy)
        random = self.random("exploration")
        explored = (random.random(self.market.requests) < share)[self._request]
        lottery = Change(random.uniform(0.5, 1, explored.size) / self.traffic.bid, reserve=0.0)
        served = self._either(explored, self._serve(lottery, "explored"), greedy)
        as_greedy = (served["position"] == greedy["position"]).fill_null(False)
        chance = share / self.market.candidates + (1 - share) * as_greedy.cast(pl.Float64)
        return (
            self._rows()
            .hstack(served)
            .with_columns(
                propensity=pl.when(pl.col("position").is_not_null()).then(chance),
                randomised=explored,
            )
        )

    def ab_test(self, arms: Mapping[str, Change]) -> pl.DataFrame:
        """A sampled test: users are split evenly between the arms, named in the `arm` column."""
        draw = uniform(self.traffic.user.astype(np.uint64), self.market.seed)
        arm = (draw * len(arms)).astype(int)
        served = None
        for index, (name, change) in enumerate(arms.items()):
            own = self._serve(change, f"arm {name}")
            served = own if served is None else self._either(arm == index, own, served)
        return self._rows().with_columns(
            *([] if served is None else served),
            *(pl.Series(f"p_{name}", change.score) for name, change in arms.items()),
            arm=pl.Series(list(arms)).gather(arm),
        )

    def _noise(self, name: str) -> np.ndarray:
        """Unit errors, most of them the same each time that a model meets a pair or an ad."""
        random, traffic = self.random(f"model {name}"), self.traffic
        return (
            0.85 * random.normal(size=traffic.pair.max() + 1)[traffic.pair]
            + 0.4 * random.normal(size=self.market.ads)[traffic.item]
            + 0.34 * random.normal(size=traffic.pair.size)
        )

    def _page(self, placements: Placements) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        cells = self._request[placements.row], placements.position - 1
        appeal = np.zeros((self.market.requests, self.market.slots))
        appeal[cells] = self.traffic.appeal[placements.row]
        return cells, appeal

    def _serve(self, change: Change, purpose: str) -> pl.DataFrame:
        placements = self.place(change)
        cells, appeal = self._page(placements)
        position, click = np.zeros((2, self._request.size), np.int16)
        price = np.full(self._request.size, np.nan)
        position[placements.row] = placements.position
        click[placements.row] = users.draw_clicks(self.market.users, appeal, self.random(purpose))[
            cells
        ]
        price[placements.row] = placements.price
        served = pl.DataFrame({"position": position, "click": click, "price": price})
        return served.with_columns(
            pl.col("position").replace(0, None), pl.col("price").fill_nan(None)
        )

    @staticmethod
    def _either(condition: np.ndarray, then: pl.DataFrame, otherwise: pl.DataFrame) -> pl.DataFrame:
        mask = pl.Series(condition)
        return pl.DataFrame([column.zip_with(mask, otherwise[column.name]) for column in then])

    def _rows(self) -> pl.DataFrame:
        traffic = self.traffic
        return pl.DataFrame(
            {
                "request": self._request,
                "time": pl.from_epoch(pl.Series(traffic.seconds + _FIRST_SECOND)),
                "user": traffic.user,
                "device": pl.Series(["phone", "desktop", "phone", "tablet"]).gather(
                    traffic.user % 4
                ),
                "query": traffic.query,
                "item": traffic.item,
                "advertiser": traffic.item // 10,
                "bid": traffic.bid,
                **traffic.features,
                "p_prod": self.production.score,
            }
        )
