"""Marketplaces whose truth is known. No estimate reads that truth: it only grades them."""

from rankreplay.simulator.changes import CHANGES
from rankreplay.simulator.marketplace import Marketplace
from rankreplay.simulator.simulation import Change, Simulation

__all__ = ["CHANGES", "Change", "Marketplace", "Simulation"]
