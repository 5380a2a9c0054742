"""The scenario's [rewards]: a column or an expression, such as an order's value.

A reward is an event of its own, whose rate is learned. One that reads the price or the position
has another value on a replayed page:

- If all else that it reads is known before it is shown, it is worked out anew for each placement.
  The impression earns it where the log's unclicked rows do, and otherwise the click.
- Otherwise its amount at a typical price and position is the event. That is scaled by how the
  logged rewards would change, on average, at the placement's price and position.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from rankreplay.base.batch import Batch
from rankreplay.base.cached import Memo
from rankreplay.base.errors import InputError
from rankreplay.logs.pages import LoggedPages
from rankreplay.logs.parts import first_batch
from rankreplay.logs.rows.recompute import Recompute
from rankreplay.outcomes.events import CLICK, Event
from rankreplay.outcomes.worth.interface import Outcome, OutcomeKind, Source, Worth, counted
from rankreplay.policies.serving import Served

_ROWS_AVERAGED = 2_000  # Enough for a mean.
_ROWS_TO_TELL = 100  # Fewer may all be alike by chance.
_LOST_CLICKS = 0.05  # What only a click brings is found without one at most this much as often.
# That is traced over prices in any currency, and finely over those that the log has.
_ANY_PRICES, _QUANTILES = np.append(0, np.geomspace(1e-6, 1e15, 400)), np.linspace(0, 1, 500)


def make(name: str, source: Source) -> Outcome:
    number = source.rewards[name]
    recompute = source.recompute.get(number)
    logs = [source.log] if source.history is None else [source.log, source.history]
    is_signed = any(found for log in logs for found in list(log.map(partial(_has_loss, number))))
    if recompute is None:
        event = Event.of_number(number)
        return Outcome(name, event.signed() if is_signed else event, counted)
    pages = _example(source, number)
    is_outcome = any(_is_outcome(pages, use.name) for use in recompute.logged)
    needs_click = not np.nan_to_num(np.asarray(pages.number(number)))[pages.click == 0].any()
    if not needs_click and (
        _reads_the_click(recompute, pages)
        or any(_only_clicks_have(pages, use.name) for use in recompute.logged)
    ):
        raise InputError(
            f"rewards.{name} reads the price or the position, and is earned partly by a click "
            "and partly without one. Give each part a reward of its own."
        )
    if not is_outcome:
        return Outcome(name, CLICK, partial(_worked_out, recompute, not needs_click))
    if is_signed:
        raise InputError(
            f"rewards.{name} can be negative, and reads both the price or the position and what "
            "follows a click. Give its gains and its costs a reward each."
        )

    paid = pages.placements.price
    price = float(np.median(paid[paid > 0])) if paid is not None and (paid > 0).any() else 1.0
    positions = np.unique(pages.position) if "position" in recompute.roles else np.ones(1)
    event = Event(number, partial(_amount, recompute, price, positions, needs_click))
    earns = pages.click > 0 if needs_click else np.asarray(event.amount(pages)) > 0
    rows = pages.row[earns][:_ROWS_AVERAGED]
    averaged = np.isin(np.arange(pages.batch.requests), pages.request_of_row[rows])
    some, earns = pages.take(averaged), earns[averaged.repeat(pages.placements.sizes)]
    usual = float(np.asarray(event.amount(some))[earns].mean()) if earns.any() else 0.0
    prices = _prices_to_trace(pages) if "price" in recompute.roles else np.ones(1)
    return Outcome(name, event, _Scaled(recompute, some.batch, some.row[earns], usual, prices))


def _example(source: Source, number: str) -> LoggedPages:
    """Pages that show how the reward is earned. A log of candidates alone shows nothing."""
    if source.history and not source.log.clicks:
        earlier = first_batch(source.history)
        if number in earlier.numbers:
            return LoggedPages(earlier)
    return LoggedPages(first_batch(source.log))


def _is_outcome(pages: LoggedPages, column: str) -> bool:
    """Such a column is empty, or nearly always the same, on rows that were not shown or clicked."""
    every = pages.batch.labels[column]
    shown, unshown = every.gather(pages.row), every.filter(pages.batch.position == 0)
    if shown.n_unique() <= 1:
        return False
    if len(unshown) >= _ROWS_TO_TELL and _varied_share(unshown) == 0:
        return True
    unclicked, clicked = (shown.filter(own) for own in (pages.click == 0, pages.click > 0))
    if not len(clicked):
        return False
    return _varied_share(unclicked) <= _LOST_CLICKS * _varied_share(clicked)


def _only_clicks_have(pages: LoggedPages, column: str) -> bool:
    shown = pages.batch.labels[column].gather(pages.row)
    is_plain_without = _varied_share(shown.filter(pages.click == 0)) == 0
    return bool(pages.click.any()) and is_plain_without and shown.n_unique() > 1


def _varied_share(values: pl.Series) -> float:
    """Of the rows whose value is neither empty nor the commonest."""
    counts = values.drop_nulls().unique_counts().to_numpy()
    return float(counts.sum() - counts.max(initial=0)) / max(len(values), 1)


def _reads_the_click(recompute: Recompute, pages: LoggedPages) -> bool:
    values = {use.name: pages.batch.labels[use.name].gather(pages.row) for use in recompute.logged}
    without, with_one = (
        recompute.at(values, np.full(pages.row.size, click), pages.placements.price, pages.position)
        for click in (0.0, 1.0)
    )
    return not np.array_equal(without, with_one, equal_nan=True)


def _has_loss(number: str, batch: Batch) -> bool:
    amounts = batch.numbers.get(number)
    return amounts is not None and bool(((amounts < 0) & (batch.position > 0)).any())


def _amount(
    recompute: Recompute, price: float, positions: np.ndarray, needs_click: bool, pages: LoggedPages
) -> np.ndarray | None:
    """What each row would have earned at this price, on average over these positions."""
    if not all(use.name in pages.batch.labels for use in recompute.logged):
        return None
    earns, amount = (pages.click > 0) | (not needs_click), np.zeros(pages.row.size)
    rows, ones = pages.row[earns], np.ones(earns.sum())
    for at in positions:
        earned = recompute(pages.batch, rows, price=price * ones, position=at * ones)
        amount[earns] += np.fmax(earned, 0) / positions.size
    return amount


def _worked_out(recompute: Recompute, is_certain: bool, served: Served) -> Worth | None:
    if served.price is None and "price" in recompute.roles:
        return None
    placed = served.placements
    value = recompute(served.pages.batch, placed.row, price=served.price, position=placed.position)
    return Worth(value, is_certain)


def _prices_to_trace(pages: LoggedPages) -> np.ndarray:
    known = [own[own > 0] for own in map(pages.number, ("price", "bid")) if own is not None]
    usual = next((own for own in known if own.size), np.ones(1))
    return np.union1d(_ANY_PRICES, np.quantile(usual, _QUANTILES))


@dataclass(frozen=True, eq=False)
class _Scaled:
    """What some logged rows would earn at a placement's price and position, over the usual."""

    recompute: Recompute
    batch: Batch
    rows: np.ndarray
    usual: float
    prices: np.ndarray  # The same for every policy and batch, so that equal pages are worth alike.
    _once: Memo = field(default_factory=Memo)

    def __call__(self, served: Served) -> Worth | None:
        roles, position = self.recompute.roles, served.placements.position
        if served.price is None and "price" in roles:
            return None
        price = np.ones(position.size) if served.price is None else served.price
        value, group = (
            np.empty(position.size),
            position if "position" in roles else 0 * position + 1,
        )
        for at in np.unique(group).tolist():
            means = self._once(at, partial(self._means, at))
            value[group == at] = np.interp(price[group == at], self.prices, means)
        return Worth(value / (self.usual or 1))

    def _means(self, position: int) -> np.ndarray:
        rows, prices = self.rows, self.prices
        every = np.tile(rows, prices.size)
        values = self.recompute(
            self.batch,
            every,
            price=prices.repeat(rows.size),
            position=np.full(every.size, position),
        )
        return values.reshape(prices.size, -1).mean(axis=1)


KIND = OutcomeKind(lambda scenario: list(scenario.rewards), make)
