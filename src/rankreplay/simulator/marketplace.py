"""The settings of a marketplace: its size, its users, how it serves pages and what it logs."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from rankreplay.base.errors import InputError
from rankreplay.scenario.market import MOST_SLOTS
from rankreplay.simulator.bidders import BIDDERS
from rankreplay.simulator.recording import RECORDS
from rankreplay.simulator.users import USERS

Recurs = Literal["pages", "keys", "items", "nothing"]
MOST_ROWS = 30_000_000  # A simulation is held in memory.


@dataclass(frozen=True)
class Marketplace:
    """Spreads are standard deviations of log odds."""

    requests: int = 100_000
    users: str = "position"  # One of `USERS`.
    seed: int = 0
    candidates: int = 10
    slots: int = 4
    reserve: float = 0.035
    exploration: float = 0.0  # The share of requests that the logger orders at random.
    queries: int = 2_000
    ads: int = 3_000
    days: int = 14
    typical_log_odds: float = -2.9
    hidden_spread: float = 0.3  # Attractiveness that the features do not tell.
    context_spread: float = 0.2  # Attractiveness that changes from request to request.
    user_spread: float = 0.3
    bid_spread: float = 0.25  # Of the log of one ad's bids.
    junk_share: float = 0.08
    new_share: float = 0.05
    organic: bool = False  # No bids and no reserve: the score alone ranks.
    conversions: bool = False  # Clicks lead to orders, and a conversion model joins the ranking.
    bidders: str = "fixed"  # How advertisers answer a change: one of `BIDDERS`.
    requests_per_user: int = 4
    recurs: Recurs = "keys"  # The most that comes twice. A key is a query and an item.

    # These three belong to the serving system, so both arms of an A/B test have them.
    score_noise: float = 0.0  # The spread of the log of a random factor on each score.
    out_of_stock: float = 0.0  # The share of each day's items that an unlogged filter removes.
    short_pages: bool = False  # Phones show half of the slots, and tablets three quarters.

    marks_exploration: bool = True  # With the columns `randomised` and `propensity`.
    records: str = "everything"  # One of `RECORDS`.

    def __post_init__(self) -> None:
        for name in ("requests", "candidates", "slots", "queries", "days", "requests_per_user"):
            if getattr(self, name) < 1:
                raise InputError(f"A marketplace needs {name} of 1 or more.")
        _check_choice("users", self.users, USERS)
        _check_choice("records", self.records, RECORDS)
        _check_choice("bidders", self.bidders, BIDDERS)
        if self.bidders != "fixed" and self.organic:
            raise InputError("An organic marketplace has no bidders. Leave one of the two out.")
        if self.bidders not in ("fixed", "budget") and not self.conversions:
            raise InputError(f"The bidders {self.bidders!r} need conversions = true.")
        _check_choice("recurs", self.recurs, get_args(Recurs))
        for name, whole in (("exploration", "requests"), ("out_of_stock", "items")):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} is a share of {whole}, from 0 to 1.")
        if not 0 <= self.seed < 2**63:
            raise InputError("seed is a whole number from 0 up, below 2**63.")
        if self.slots > MOST_SLOTS:
            raise InputError(f"A page has up to {MOST_SLOTS:,} slots.")
        if self.ads < 3 * self.candidates:
            raise InputError("A marketplace needs three times as many ads as candidates.")
        if self.requests * max(self.candidates, self.slots) > MOST_ROWS:
            raise InputError("One simulation holds up to 30 million rows. Use several seeds.")

    def random(self, purpose: str) -> np.random.Generator:
        """Each purpose has its own stream, so that asking for one thing never changes another."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])


def _check_choice(name: str, given: str, choices: Collection[str]) -> None:
    if given not in choices:
        *others, last = choices
        raise InputError(f"{name} is {given!r}. Choose {', '.join(others)} or {last}.")
