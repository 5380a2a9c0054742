"""The fitted click model's parameters, and what is believed of them before any click is seen.

    chance = key effect * curve[k] * after_click[k] ** (clicked above) * (base + trust[k])

`base` is the exponential of the design's terms and of crowding. With no crowding, after-click
factor or trust, this is the position-based model. The first two cover cascade and DBN users, and
the last covers trust bias.
"""

from typing import NamedTuple

import numpy as np

from rankreplay.clicks.curve import USUAL_STEEPNESS, power_curve
from rankreplay.clicks.kernels import KNOTS

_OWN_PARAMETER = 12  # Deeper positions share curve parameters, in ever wider bands.
_HABIT_BANDS = np.array([1, 2, 3, 4, 6])  # After-click factors and trust vary by these bands.


class Behaviour(NamedTuple):
    """How users read a page. Each is indexed by position."""

    curve: np.ndarray
    after_click: np.ndarray
    trust: np.ndarray

    @classmethod
    def position_based(cls, curve: np.ndarray) -> "Behaviour":
        return cls(curve, np.ones(curve.size), np.zeros(curve.size))


class Parameters:
    """The layout of the vector `theta`, with its normal prior and its bounds."""

    def __init__(
        self,
        knot_gaps: list[float],
        linear: int,
        ctr: float,
        logged_depth: int,
        depth: int,
        fixed_curve: np.ndarray | None,
    ) -> None:
        """With a fixed curve, users are taken to be position-based."""
        position = np.clip(np.arange(depth + 1), 1, max(logged_depth, 1))
        deep = _OWN_PARAMETER + np.ceil(4 * np.log2(position / _OWN_PARAMETER))
        first, band = np.unique(np.minimum(position, np.maximum(deep, _OWN_PARAMETER)), True, True)[
            1:
        ]
        habit = np.searchsorted(_HABIT_BANDS, position, "right") - 1
        habits = int(habit.max()) + 1

        blocks = [np.array([[25.0]])]
        blocks += [_spline_prior(gap, index >= 2) for index, gap in enumerate(knot_gaps)]
        blocks.append(np.diag([*[0.4**2] * linear, 0.7**2]))
        self.crowding = sum(len(block) for block in blocks) - 1  # The last linear term.
        blocks.append(_curve_prior(position[first]))
        blocks.append(1.0 + 0.25**2 * np.eye(habits))
        blocks.append((0.4 * ctr) ** 2 * np.eye(habits))

        edges = np.cumsum([0, *(len(block) for block in blocks)])
        self.size = int(edges[-1])
        self.precision = np.zeros((self.size, self.size))
        for block, start, end in zip(blocks, edges, edges[1:], strict=False):
            self.precision[start:end, start:end] = np.linalg.inv(block)
        curve_at, self._after_at, self._trust_at = (int(edge) for edge in edges[-4:-1])
        self.columns = np.stack(
            [curve_at + band, self._after_at + habit, self._trust_at + habit], 1
        )
        self.after_click = np.arange(self._after_at, self._trust_at)
        self._shape = power_curve(USUAL_STEEPNESS, depth) if fixed_curve is None else fixed_curve

        self.centre = np.zeros(self.size)
        self.centre[0] = np.log(ctr)
        self.free = np.ones(self.size, bool)
        self.free[curve_at] = False
        self.free[self.crowding :] &= fixed_curve is None
        # With no score, all that is known of appeal is the logged order, and so the position.
        self.free[self.crowding] &= bool(knot_gaps)
        # A click above cannot cause more clicks below, though keen users make it look that way.
        self.lowest, self.highest = np.full((2, self.size), [[-np.inf], [np.inf]])
        self.highest[self.after_click] = self.highest[self.crowding] = 0
        self.lowest[self._trust_at :] = 0

    def behaviour(self, theta: np.ndarray) -> Behaviour:
        curve, after_click, trust = theta[self.columns.T]
        return Behaviour(self._shape * np.exp(curve), np.exp(after_click), trust.copy())

    def simpler_models(self) -> dict[str, np.ndarray]:
        """The parameters that each plausible simpler account of users holds at zero."""
        after_click = self.after_click
        if self.free[self.crowding]:
            after_click = np.r_[self.crowding, after_click]
        trust = np.arange(self._trust_at, self.size)
        return {"cascade": trust, "trust": after_click, "position": np.r_[after_click, trust]}


def _spline_prior(gap: float, is_correction: bool) -> np.ndarray:
    """A line of unknown slope, which bends a little at each knot."""
    place = (np.arange(KNOTS) - KNOTS // 2) * gap
    bends = np.array([np.maximum(np.sign(k or 1) * (place - k), 0) for k in place[1:-1]])
    slope, bend = (0.5, 0.05) if is_correction else (1.5, 0.12)
    return 0.3**2 + slope**2 * np.outer(place, place) + bend**2 * gap * bends.T @ bends


def _curve_prior(positions: np.ndarray) -> np.ndarray:
    """A power law of unknown steepness, from which each position may step away."""
    depth = np.log(positions)
    steps = np.arange(positions.size)
    return (
        0.6**2 * np.outer(depth, depth)
        + 0.2**2 * np.minimum.outer(steps, steps)
        + 1e-4 * np.eye(steps.size)
    )
