"""Scores in, placements out. Organic ranking is an auction with no bids."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Auction", "Candidates", "Placements", "logged_placements", "reaches", "replay"]

if TYPE_CHECKING:
    from rankreplay.replay.market import (
        Auction,
        Candidates,
        Placements,
        logged_placements,
        reaches,
        replay,
    )
else:
    # Names load on first use, so that the scenario's schema lists the pricing rules without numba.
    def __getattr__(name: str) -> object:
        if name in __all__:
            return getattr(import_module("rankreplay.replay.market"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
