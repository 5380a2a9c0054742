"""Generalised second price."""

import numpy as np
from numpy import uint64 as u64

from rankreplay.base.jit import kernel
from rankreplay.replay.pricing.winners import Winners


def price(winners: Winners) -> np.ndarray:
    """The least bid that keeps the slot (Edelman, Ostrovsky and Schwarz 2007; Varian 2007):

        price = max(next rank score, reserve) / quality

    It lies between `min_price` and the bid. In the mainline, its reserve counts too.
    """
    prices = np.empty(winners.row.size)
    _prices(
        prices,
        winners.row,
        winners.position,
        winners.next_rank,
        winners.quality,
        winners.bid,
        winners.reserve,
        winners.unlogged_runner_up,
        winners.min_price,
        winners.mainline_slots,
        winners.mainline_reserve,
    )
    return prices


@kernel
def _prices(
    prices: np.ndarray,
    row: np.ndarray,
    position: np.ndarray,
    next_rank: np.ndarray,
    quality: np.ndarray,
    bid: np.ndarray,
    reserve: np.ndarray,
    unlogged_runner_up: np.ndarray,
    min_price: float,
    mainline_slots: int,
    mainline_reserve: float,
) -> None:
    bid_step, reserve_step = u64(bid.size > 1), u64(reserve.size > 1)
    for winner in range(u64(row.size)):
        at = u64(row[winner])
        to_beat = max(
            next_rank[winner],
            reserve[at * reserve_step],
            unlogged_runner_up[winner * u64(unlogged_runner_up.size > 1)],
            mainline_reserve * (position[winner] <= mainline_slots),
        )
        prices[winner] = min(max(to_beat / quality[at], min_price), bid[at * bid_step])
