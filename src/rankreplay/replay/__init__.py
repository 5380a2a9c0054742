"""Scores in, placements out. Organic ranking is an auction with no bids."""

from rankreplay.replay.market import Auction, Candidates, Placements, logged_placements, replay

__all__ = ["Auction", "Candidates", "Placements", "logged_placements", "replay"]
