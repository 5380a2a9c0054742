"""Queries, ads, users and bids, and how much each ad appeals in each request."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rankreplay.base.errors import InputError

SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class Marketplace:
    """Spreads are standard deviations of log odds."""

    requests: int = 100_000
    users: Literal["position", "cascade", "trust"] = "position"
    seed: int = 0
    candidates: int = 10
    slots: int = 4
    reserve: float = 0.035
    exploration: float = 0.0  # The share of requests that the logger orders at random.
    queries: int = 2_000
    ads: int = 3_000
    days: int = 14
    typical_log_odds: float = -2.9
    hidden_spread: float = 0.3  # Appeal that no model knows.
    context_spread: float = 0.2  # Appeal that changes from request to request.
    user_spread: float = 0.3
    bid_spread: float = 0.25  # Of the log of one ad's bids.
    junk_share: float = 0.08
    new_share: float = 0.05

    def __post_init__(self) -> None:
        for name in ("requests", "candidates", "slots", "queries", "days"):
            if getattr(self, name) < 1:
                raise InputError(f"A marketplace needs {name} of 1 or more.")
        if self.users not in ("position", "cascade", "trust"):
            raise InputError(f"users is {self.users!r}. Choose position, cascade or trust.")
        if not 0 <= self.exploration <= 1:
            raise InputError("exploration is a share of requests, from 0 to 1.")
        if self.seed < 0:
            raise InputError("seed is a whole number from 0 up.")
        if self.ads < 3 * self.candidates:
            raise InputError("A marketplace needs three times as many ads as candidates.")
        if self.requests * self.candidates > 30_000_000:
            raise InputError("One simulation holds up to 30 million rows. Use several seeds.")


@dataclass(frozen=True, eq=False)
class Traffic:
    """One row for each candidate of each request."""

    query: np.ndarray
    item: np.ndarray
    pair: np.ndarray  # Numbers the (query, ad) pairs.
    user: np.ndarray
    seconds: np.ndarray
    bid: np.ndarray
    features: dict[str, np.ndarray]
    is_new: np.ndarray
    knowable: np.ndarray  # The log odds that a perfect model of the features would give.
    appeal: np.ndarray  # The chance of a click, once the ad is looked at.


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-log_odds))


def draw_traffic(market: Marketplace, random: np.random.Generator) -> Traffic:
    pool = 3 * market.candidates  # Each query draws its candidates from its own pool of ads.
    pools = np.array(
        [random.choice(market.ads, pool, replace=False) for _ in range(market.queries)]
    )
    ad_is_new = random.random(market.ads) < market.new_share
    people = max(market.requests // 4, 1)

    query = _long_tailed(random, market.queries, market.requests, 1.0)
    user = _long_tailed(random, people, market.requests, 0.5)
    seconds = np.sort(random.integers(0, market.days * SECONDS_PER_DAY, market.requests))
    # New ads go on sale for the last quarter of the period.
    early = seconds < 0.75 * market.days * SECONDS_PER_DAY
    lottery = random.random((market.requests, pool), np.float32)
    lottery += ad_is_new[pools][query] & early[:, None]
    chosen = np.argpartition(lottery, market.candidates - 1, axis=1)[:, : market.candidates]

    pair = (query[:, None] * pool + chosen).ravel()
    item = pools.ravel()[pair]
    query, user, seconds = (np.repeat(one, market.candidates) for one in (query, user, seconds))
    junk = random.random(market.ads) < market.junk_share
    features = {
        "f_query": random.normal(size=market.queries)[query],
        "f_ad": (random.normal(size=market.ads) - 6 * junk)[item],
        "f_pair": random.normal(size=pools.size)[pair],
        "f_context": random.normal(size=pair.size),
    }
    knowable = (
        market.typical_log_odds
        + 0.3 * features["f_query"]
        + 0.4 * features["f_ad"]
        + 0.55 * features["f_pair"]
        + 0.15 * np.tanh(features["f_query"] * features["f_pair"])
        + market.context_spread * features["f_context"]
    )
    hidden = (
        0.5 * random.normal(size=market.ads)[item] + 0.87 * random.normal(size=pools.size)[pair]
    )
    keenness = market.user_spread * random.normal(size=people)[user]
    bid = np.exp(
        0.45 * random.normal(size=market.ads)[item]
        + market.bid_spread * random.normal(size=pair.size)
    )
    return Traffic(
        query=query,
        item=item,
        pair=pair,
        user=user,
        seconds=seconds,
        bid=np.maximum(bid.round(2), 0.01),
        features=features,
        is_new=ad_is_new[item],
        knowable=knowable,
        appeal=sigmoid(knowable + market.hidden_spread * hidden + keenness),
    )


def _long_tailed(random: np.random.Generator, kinds: int, size: int, power: float) -> np.ndarray:
    popularity = np.arange(1, kinds + 1) ** -power
    return random.choice(kinds, size, p=popularity / popularity.sum())
