"""Budgets, as a filter on the stateless replay.

An account is one advertiser in one period. It takes part up to its stop time, which is found by
replaying again until no stop time moves. Spend depends only on earlier stops, so the times that
settle are those of a walk through the requests in time order.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankreplay.base.hashing import HashIndex, combine, uniform

_DAY = 86_400
_TIE_SECONDS = 1e-3  # Requests this close in time go in the order of their hashes.
_TIE_SEED, _PACING_SEED = 0x71E, 0xBACE
_ITEMISED, _FEWEST_ITEMISED = 2_000_000, 32  # Charges kept one by one: in all, and per account.


def moments(time: np.ndarray, request: np.ndarray) -> np.ndarray:
    """Each request's time, with ties broken."""
    return time + _TIE_SECONDS * uniform(request, _TIE_SEED)


def account_hashes(advertiser: np.ndarray, time: np.ndarray, daily: bool) -> np.ndarray:
    if not daily:
        return advertiser
    day = np.floor(time / _DAY).astype(np.int64).view(np.uint64)
    return combine(advertiser, day)


class Bidders(NamedTuple):
    """For each row, hashes of its account and its request, and the request's moment."""

    account: np.ndarray
    request: np.ndarray
    moment: np.ndarray


class Spending(NamedTuple):
    """Charges by account. One at moment minus infinity is the sum of the account's early ones."""

    account: np.ndarray
    moment: np.ndarray
    cost: np.ndarray


@dataclass(frozen=True, eq=False)
class Limits:
    """An entry for each account. One that is not listed has no limit."""

    accounts: HashIndex
    stop: np.ndarray  # The moment of the last request that it may enter.
    rate: np.ndarray  # The share of its auctions that it enters until then.
    since: np.ndarray  # From this moment on, its charges are reported one by one.

    def allows(self, bidders: Bidders) -> np.ndarray:
        at = self.accounts.find(bidders.account)
        allowed = bidders.moment <= self.stop.take(at)
        if self.rate.min() < 1:
            draw = uniform(combine(bidders.request, bidders.account), _PACING_SEED)
            allowed &= draw < self.rate.take(at)
        return allowed | (at < 0)

    def spending(self, bidders: Bidders, rows: np.ndarray, cost: np.ndarray) -> Spending:
        at, moment = self.accounts.find(bidders.account.take(rows)), bidders.moment.take(rows)
        listed = at >= 0
        late = listed & (moment >= self.since.take(at))
        early = np.bincount(at[listed & ~late], cost[listed & ~late])
        spent = np.flatnonzero(early)
        return Spending(
            np.r_[spent, at[late]],
            np.r_[np.full(spent.size, -np.inf), moment[late]],
            np.r_[early[spent], cost[late]],
        )


class Ledger:
    """Replay under `limits`, report to `add`, then call `pace` or `settle` for better limits."""

    def __init__(
        self,
        accounts: HashIndex,
        amount: np.ndarray,
        first: np.ndarray,
        last: np.ndarray,
        auctions: np.ndarray,
    ) -> None:
        """`first` and `last` are the moments of each account's first and last auction."""
        self._accounts, self._amount, self._first, self._last = accounts, amount, first, last
        self._step = np.maximum(last - first, _TIE_SECONDS) / auctions
        self._window = self._step * max(_ITEMISED // amount.size, _FEWEST_ITEMISED)
        self._stride = np.ones(amount.size)
        self._early = np.zeros(amount.size)
        self._late: list[Spending] = []
        self.exhausted = 0  # Budgets that ran out in the last pass.
        self.limits = self._limits(np.where(amount > 0, np.inf, -np.inf), np.ones(amount.size))

    def add(self, spending: Spending) -> None:
        early = np.isinf(spending.moment)
        self._early[spending.account[early]] += spending.cost[early]
        self._late.append(Spending(*(column[~early] for column in spending)))

    def pace(self) -> None:
        """Scale each account's rate, so that its budget lasts to the end of its period."""
        spent = self._close()[2]
        scale = np.divide(self._amount, spent, out=np.ones(spent.size), where=spent > 0)
        self.limits = self._limits(self.limits.stop, np.minimum(self.limits.rate * scale, 1))

    def settle(self) -> float:
        """Move the stop times. Gives the share of the spend that the old ones got wrong."""
        early, late, spent = self._close()
        amount, stop, first = self._amount * (1 - 1e-12), self.limits.stop, self._first
        found = _crossings(late, amount - early)
        is_found = np.isfinite(found) & (early < amount)
        too_late = (early >= amount) & (amount > 0)
        too_soon = ~is_found & ~too_late & (stop < self._last) & (amount > 0)

        # A stop that this pass did not see is guessed from the rate of spending, a little late.
        with np.errstate(divide="ignore", invalid="ignore"):
            sooner = first + (self.limits.since - first) * amount / early + self._window / 2
            later = first + (stop - first) * amount / spent + self._step * self._stride * 4
        self._stride = np.where(too_soon, 2 * self._stride, 1)
        self._window = np.where(too_late & np.isfinite(stop), 2 * self._window, self._window)
        moved = np.select(
            [is_found, too_late, too_soon],
            [found, np.minimum(sooner, self.limits.since), np.nan_to_num(later, nan=np.inf)],
            stop,
        )
        after = np.bincount(
            late.account, late.cost * (late.moment > found[late.account]), stop.size
        )
        wrong = after @ is_found + np.abs(spent - amount) @ (too_late | too_soon)
        self.limits = self._limits(moved, self.limits.rate)
        self.exhausted = int(np.count_nonzero(spent >= amount))
        return float(wrong / spent.sum()) if wrong else 0.0

    def _limits(self, stop: np.ndarray, rate: np.ndarray) -> Limits:
        return Limits(self._accounts, stop, rate, np.minimum(stop, self._last) - self._window)

    def _close(self) -> tuple[np.ndarray, Spending, np.ndarray]:
        """The pass's early spend, its late charges, and each account's total."""
        early, late = self._early, Spending(*map(np.concatenate, zip(*self._late, strict=True)))
        self._early, self._late = np.zeros(early.size), []
        return early, late, early + np.bincount(late.account, late.cost, early.size)


def _crossings(charges: Spending, left: np.ndarray) -> np.ndarray:
    """The moment at which each account's charges reach what it has left, or infinity."""
    reaches = np.bincount(charges.account, charges.cost, left.size) >= left
    account, moment, cost = (column[reaches[charges.account]] for column in charges)
    order = np.lexsort((moment, account))
    account, moment = account[order], moment[order]
    # Extended precision, or the sums of earlier accounts would blur this one's.
    running = np.cumsum(np.r_[0, cost[order]], dtype=np.longdouble)
    own = running[1:] - running[np.searchsorted(account, np.arange(left.size))][account]
    reached = own >= left[account]
    found = np.full(left.size, np.inf)
    np.minimum.at(found, account[reached], moment[reached])
    return found
