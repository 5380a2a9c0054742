"""The estimators, as formulas over the sums of `totals_of`. Each gives a value per request."""

from collections.abc import Callable, Mapping

import numpy as np

Sums = Mapping[str, np.ndarray]
Formula = Callable[[Sums], np.ndarray]


def iw(s: Sums) -> np.ndarray:
    """Importance weighting: sum(w * r) / n (Horvitz and Thompson 1952)."""
    return s["iw"] / s["requests"]


def sniw(s: Sums) -> np.ndarray:
    """Self-normalised: sum(w * r) / sum(w), times rows per request (Swaminathan, Joachims 2015)."""
    return s["iw"] / s["weight"] * (s["rows"] / s["requests"])


def dm(s: Sums) -> np.ndarray:
    """The direct method: the model's expected outcome of the new placements."""
    return s["direct"] / s["requests"]


def dr(s: Sums) -> np.ndarray:
    """Doubly robust: dm + sum(w * (r - q)) / n (Dudik, Langford and Li 2011)."""
    return (s["direct"] + s["residual"]) / s["requests"]


def sndr(s: Sums) -> np.ndarray:
    """Self-normalised doubly robust: dm + sum(w * (r - q)) / sum(w) (Thomas and Brunskill 2016)."""
    return dm(s) + s["residual"] / s["weight"] * (s["rows"] / s["requests"])
