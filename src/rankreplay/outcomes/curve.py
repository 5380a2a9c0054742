"""The position curve: where it comes from, and whether a log can tell it.

Curves here are indexed by position, so entry 0 is unused and entry 1 is 1.
"""

from collections.abc import Sequence

import numpy as np

from rankreplay.outcomes.counts import Counts
from rankreplay.outcomes.events import CLICK

# Where nothing better is known, examination falls as position ** -steepness.
USUAL_STEEPNESS = 0.8
PLAUSIBLE_STEEPNESS = (0.1, 0.45, USUAL_STEEPNESS, 1.3, 2.0)
LOOSEST_STEEPNESS = 0.2  # The largest standard error at which a curve counts as learned.


def power_curve(steepness: float, deepest: int) -> np.ndarray:
    return np.maximum(np.arange(deepest + 1), 1.0) ** -steepness


def extended(values: Sequence[float] | np.ndarray, deepest: int) -> np.ndarray:
    """A curve from its values at positions 1 on, falling at the usual rate past the last."""
    usual = power_curve(USUAL_STEEPNESS, max(deepest, len(values)))
    curve = usual * values[-1] / usual[len(values)]
    curve[: len(values) + 1] = [values[0], *values]
    return curve


def raw_curve(counts: Counts, deepest: int) -> np.ndarray | None:
    """CTR by position, scaled to start at 1. None if the first shown position has no click."""
    views, clicks = counts.by_position("views"), counts.by_position(CLICK.name)
    seen = np.flatnonzero(views)
    if not seen.size or not clicks[seen[0]]:
        return None
    ctr = np.interp(np.arange(1, seen[-1] + 1), seen, clicks[seen] / views[seen])
    return extended(np.maximum(ctr / ctr[0], 1e-12), deepest)  # Weights divide by the curve.


def movement_identifies(counts: Counts, click_weight: float) -> bool:
    """Whether keys changed position often enough, with enough clicks, to show the curve.

    Comparing each key with itself pins the steepness to a standard error of one over the root of
    the click-weighted spread of log position within keys. `click_weight` undoes sampling weights.
    """
    cells = counts.cells
    views = counts.by_position("views")
    ctr = counts.by_position(CLICK.name) / np.maximum(views, 1e-300)
    # A position with no clicks at all tells as much as under the steepest plausible curve.
    steepest = power_curve(PLAUSIBLE_STEEPNESS[-1], ctr.size - 1)
    from_best = steepest / steepest[ctr.argmax()]
    ctr = np.maximum(ctr, ctr.max() * np.minimum(from_best, 1 / from_best))
    expected = cells["views"] * ctr[cells["position"]]
    depth = np.log(cells["position"].astype(float))
    total, moment = counts.by_key(expected), counts.by_key(expected * depth)
    spread = (expected * depth**2).sum() - (moment**2 / np.maximum(total, 1e-300)).sum()
    return bool(click_weight * spread * LOOSEST_STEEPNESS**2 >= 1)
