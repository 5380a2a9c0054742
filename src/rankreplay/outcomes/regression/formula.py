"""An event's rate before random effects, as a function of one vector of parameters, `theta`.

    attractiveness = v / (1 + saturation * v),  where v = exp(splines + linear terms)
    rate = examination[k] * click models(attractiveness, page)

With a saturation of 0 the link is the logarithm, and with 1 it is the logit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy import uint64 as u64

from rankreplay.base.jit import frozen, inline, kernel
from rankreplay.outcomes.click_models import ClickModel, Clicks, Page
from rankreplay.outcomes.regression.covariates import Columns
from rankreplay.outcomes.regression.newton import Prior
from rankreplay.outcomes.regression.scores import FARTHEST

KNOTS = 7  # Of each linear spline.
_KNOT_GAP = 2 * FARTHEST / (KNOTS - 1)
_OWN_PARAMETER = 12  # Deeper positions share curve parameters, in ever wider bands.
_FARTHEST_LOG = 40  # From the usual rate, so that its exponential stays usable.
_NUDGE = 1e-5  # For derivatives by finite differences, which spare click models from giving any.


@dataclass(frozen=True, eq=False)
class Formula:
    saturation: int  # Its place in theta. The terms of attractiveness come before it.
    curve_at: np.ndarray  # For each position, the place of its parameter.
    usual_curve: np.ndarray  # The curve where those parameters are 0.
    click_models: Sequence[tuple[ClickModel, np.ndarray]]  # Each with its parameters' places.
    typical: float

    def attractiveness(self, theta: np.ndarray, columns: Columns) -> np.ndarray:
        odds, straight = np.full(columns.size, theta[0]), 1 + KNOTS * len(columns.curved)
        for line, heights in zip(columns.curved, theta[1:straight].reshape(-1, KNOTS), strict=True):
            _add_spline(odds, line, frozen(heights))
        for line, slope in zip(columns.linear, theta[straight:], strict=False):
            _add_line(odds, line, slope)
        np.exp(
            np.clip(odds, theta[0] - _FARTHEST_LOG, theta[0] + _FARTHEST_LOG, out=odds), out=odds
        )
        return odds / (1 + theta[self.saturation] * odds) if theta[self.saturation] else odds

    def curve(self, theta: np.ndarray) -> np.ndarray:
        return self.usual_curve * np.exp(theta[self.curve_at])

    def clicks(self, theta: np.ndarray, page: Page, attractiveness: np.ndarray) -> Clicks:
        clicks = Clicks(attractiveness)
        for model, at in self.click_models:
            if theta[at].any():
                clicks = model.probabilities(theta[at], page, clicks)
        return clicks

    def jacobian(
        self, theta: np.ndarray, columns: Columns, page: Page, read: Callable[[Clicks], np.ndarray]
    ) -> np.ndarray:
        """(placements, parameters): the derivative of log `read`, with each page's other items
        held as they are."""
        own = page.attractiveness
        clicks = self.clicks(theta, page, own)
        by_own = np.ones(own.size, np.float32)
        if clicks.first is not own:
            _slope(clicks.first, self.clicks(theta, page, own * (1 + _NUDGE)).first, by_own)
        places = np.concatenate([np.empty(0, int), *(at for _, at in self.click_models)])
        by_click_models, base = np.empty((places.size, own.size), np.float32), read(clicks)
        for line, at in zip(by_click_models, places, strict=True):
            nudged = theta + _NUDGE * (np.arange(theta.size) == at)
            _slope(base, read(self.clicks(nudged, page, own)), line)
        jacobian = np.zeros((own.size, theta.size), np.float32)
        _fill(
            jacobian,
            *columns.stacked(),
            theta,
            frozen(own),
            by_own,
            page.position,
            self.curve_at,
            by_click_models,
        )
        return jacobian


def formula_for(
    columns: Columns,
    page: Page,
    click_models: Sequence[ClickModel],
    *,
    fixed_curve: bool,
    is_probability: bool,
) -> tuple[Formula, Prior]:
    """The layout of theta, and what is believed of it beforehand. `page.curve` is the usual one."""
    position = np.clip(np.arange(page.curve.size), 1, page.position.max(initial=1))
    deep = _OWN_PARAMETER + np.ceil(4 * np.log2(position / _OWN_PARAMETER))
    _, first, band = np.unique(np.minimum(position, np.maximum(deep, _OWN_PARAMETER)), True, True)
    own = [(model, model.parameters(page)) for model in click_models]
    habits = [parameter for _, parameters in own for parameter in parameters]

    blocks = [np.array([[25.0]])]
    blocks += [_spline_prior(is_correction=line == 1) for line in range(len(columns.curved))]
    blocks.append(np.diag([*[0.4**2] * len(columns.linear), 0.5**2]))
    saturation = sum(map(len, blocks)) - 1
    blocks += [_curve_prior(position[first]), np.diag([one.spread**2 for one in habits])]
    edges = np.cumsum([0, *map(len, blocks)])
    size, curve_from, habits_from = edges[[-1, -3, -2]]
    precision = np.zeros((size, size))
    for block, start, end in zip(blocks, edges, edges[1:], strict=False):
        precision[start:end, start:end] = np.linalg.inv(block)

    mean, free = np.zeros(size), np.ones(size, bool)
    lowest, highest = np.full((2, size), [[-np.inf], [np.inf]])
    mean[0] = np.log(page.typical)
    free[saturation] = is_probability and bool(len(columns.curved))
    mean[saturation], lowest[saturation] = 0.7 * free[saturation], 0
    free[curve_from : habits_from if fixed_curve else curve_from + 1] = False
    lowest[habits_from:] = [one.lowest for one in habits]
    highest[habits_from:] = [one.highest for one in habits]
    ends = habits_from + np.cumsum([len(parameters) for _, parameters in own], dtype=int)
    placed = [
        (model, np.arange(end - len(parameters), end))
        for (model, parameters), end in zip(own, ends, strict=True)
        if parameters
    ]
    formula = Formula(saturation, curve_from + band, page.curve, placed, page.typical)
    return formula, Prior(mean, precision, lowest, highest, free)


def _spline_prior(is_correction: bool) -> np.ndarray:
    """A line of unknown slope, which bends a little at each knot."""
    place = (np.arange(KNOTS) - KNOTS // 2) * _KNOT_GAP
    bends = np.array([np.maximum(np.sign(k or 1) * (place - k), 0) for k in place[1:-1]])
    slope, bend = (0.5, 0.05) if is_correction else (1.5, 0.2)
    return 0.3**2 + slope**2 * np.outer(place, place) + bend**2 * _KNOT_GAP * bends.T @ bends


def _curve_prior(positions: np.ndarray) -> np.ndarray:
    """A power law of unknown steepness, from which each position may step away."""
    depth, steps = np.log(positions), np.arange(positions.size)
    walk = 0.2**2 * np.minimum.outer(steps, steps)
    return 0.6**2 * np.outer(depth, depth) + walk + 1e-4 * np.eye(steps.size)


@kernel
def _slope(before: np.ndarray, after: np.ndarray, slope: np.ndarray) -> None:
    for i in range(u64(slope.size)):
        slope[i] = (after[i] - before[i]) / (_NUDGE * before[i] + 1e-300)


@inline
def _place(z: float) -> float:
    """Along a spline, in knots from the first. Its ends are flat."""
    return min(max((z + FARTHEST) * (1 / _KNOT_GAP), 0.0), KNOTS - 1.0)


@kernel
def _add_spline(total: np.ndarray, z: np.ndarray, heights: np.ndarray) -> None:
    for i in range(u64(total.size)):
        place, height = _place(z[i]), heights[0]
        for knot in range(KNOTS - 1):  # With no look-up by knot, several rows go at once.
            height += (heights[knot + 1] - heights[knot]) * min(max(place - knot, 0.0), 1.0)
        total[i] += height


@kernel
def _add_line(total: np.ndarray, z: np.ndarray, slope: float) -> None:
    for i in range(u64(total.size)):
        total[i] += slope * z[i]


@kernel
def _fill(
    jacobian: np.ndarray,
    curved: np.ndarray,
    linear: np.ndarray,
    theta: np.ndarray,
    attractiveness: np.ndarray,
    by_own: np.ndarray,
    position: np.ndarray,
    curve_at: np.ndarray,
    by_click_models: np.ndarray,
) -> None:
    straight = 1 + curved.shape[0] * KNOTS
    saturation, habits = straight + linear.shape[0], theta.size - by_click_models.shape[0]
    for i in range(u64(jacobian.shape[0])):
        slope = by_own[i] * (1 - theta[saturation] * attractiveness[i])
        jacobian[i, 0] = slope
        for term in range(curved.shape[0]):
            place = _place(curved[term, i])
            knot = min(int(np.int32(place)), KNOTS - 2)
            at, way = u64(1 + term * KNOTS + knot), place - knot
            jacobian[i, at], jacobian[i, at + u64(1)] = slope * (1 - way), slope * way
        for term in range(linear.shape[0]):
            jacobian[i, u64(straight + term)] = slope * linear[term, i]
        jacobian[i, saturation] = -by_own[i] * attractiveness[i]
        jacobian[i, u64(curve_at[u64(position[i])])] = 1.0
        for term in range(by_click_models.shape[0]):
            jacobian[i, u64(habits + term)] = by_click_models[term, i]
