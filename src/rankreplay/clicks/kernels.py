"""The hot loops of the click model."""

import numpy as np
from numpy import uint64 as u64

from rankreplay.base.jit import kernel

KNOTS = 9  # Of each spline. A spline's input runs from 0 to KNOTS - 1.
MOST_ABOVE = 2.0  # Once the items above have this much appeal, more takes nothing more.


@kernel
def run_means(starts: np.ndarray, values: np.ndarray) -> np.ndarray:
    means = np.empty(starts.size - 1)
    for run in range(means.size):
        total = 0.0
        for i in range(u64(starts[run]), u64(starts[run + 1])):
            total += values[i]
        means[run] = total / (starts[run + 1] - starts[run])
    return means


@kernel
def clicked_above(starts: np.ndarray, click: np.ndarray) -> np.ndarray:
    above = np.empty(click.size, np.bool_)
    for request in range(starts.size - 1):
        clicked = False
        for i in range(u64(starts[request]), u64(starts[request + 1])):
            above[i] = clicked
            clicked |= click[i] >= 1
    return above


@kernel
def squeeze(
    values: np.ndarray, rows: np.ndarray, origin: float, low: float, high: float
) -> np.ndarray:
    """These rows' values, clipped, and then scaled so that `origin` is 0 and `high` is 1."""
    units, scale = np.empty(rows.size, np.float32), 1 / (high - origin)
    for i in range(u64(rows.size)):
        units[i] = max((min(max(values[u64(rows[i])], low), high) - origin) * scale, 1e-30)
    return units


@kernel
def spread(by_key: np.ndarray, key: np.ndarray, table: np.ndarray) -> None:
    """Copy each key's row of `by_key` to the top of its columns in `table`."""
    for i in range(u64(key.size)):
        for term in range(u64(by_key.shape[1])):
            table[term, i] = by_key[u64(key[i]), term]


@kernel
def gap_above(
    first: np.ndarray, second: np.ndarray, start: float, step: float, expected: np.ndarray
) -> np.ndarray:
    """`second`, less a piecewise-linear function of `first` with these evenly spaced values."""
    gap, per_step = np.empty(first.size, np.float32), 1 / step
    for i in range(u64(first.size)):
        place = min(max((first[i] - start) * per_step, 0.0), expected.size - 1.001)
        knot = u64(np.int32(place))
        gap[i] = (
            second[i] - expected[knot] - (expected[knot + u64(1)] - expected[knot]) * (place - knot)
        )
    return gap


@kernel
def _knot(place: float) -> int:
    """The knot that starts a spline input's segment."""
    return min(int(np.int32(place)), KNOTS - 2)


@kernel
def additive(splines: np.ndarray, linear: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """An intercept, plus a piecewise-linear function of each spline input, plus linear terms."""
    total = np.full(splines.shape[1], theta[0])
    for term in range(splines.shape[0]):
        first = 1 + term * KNOTS
        for i in range(u64(total.size)):
            knot = _knot(splines[term, i])
            low, high = theta[u64(first + knot)], theta[u64(first + knot + 1)]
            total[i] += low + (high - low) * (splines[term, i] - knot)
    for term in range(linear.shape[0]):
        slope = theta[1 + splines.shape[0] * KNOTS + term]
        for i in range(u64(total.size)):
            total[i] += slope * linear[term, i]
    for i in range(u64(total.size)):
        total[i] = min(max(total[i], -40.0), 5.0)  # Its exponential must stay a usable number.
    return total


@kernel
def accumulate(
    splines: np.ndarray,
    linear: np.ndarray,
    base: np.ndarray,
    position: np.ndarray,
    after_click: np.ndarray,
    columns: np.ndarray,
    trust: np.ndarray,
    weight: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    hessian: np.ndarray,
    key: np.ndarray,
    key_weight: np.ndarray,
    key_sums: np.ndarray,
) -> None:
    """With J the derivative of a row's log click chance, add `weight * J` to the gradient.

    Unless `curvature` is empty, also add `curvature * J J'` to the Hessian's lower triangle, and
    `key_weight * J` to the sums of the row's key, where that is not -1. `columns[position]` holds
    the indices of that position's curve, after-click and trust parameters.
    """
    curved, straight = splines.shape[0], linear.shape[0]
    size = 4 + 2 * curved + straight
    at, slope = np.zeros(size, np.uint64), np.zeros(size)
    for term in range(straight):
        at[1 + 2 * curved + term] = 1 + curved * KNOTS + term
    for i in range(u64(base.size)):
        slot = u64(position[i])
        inverse = 1 / (base[i] + trust[slot])
        share = base[i] * inverse
        slope[0] = share
        for term in range(u64(curved)):
            knot = _knot(splines[term, i])
            upper = share * (splines[term, i] - knot)
            first, second = u64(1) + term + term, u64(2) + term + term
            at[first] = u64(1 + knot) + term * u64(KNOTS)
            at[second] = at[first] + u64(1)
            slope[first], slope[second] = share - upper, upper
        for term in range(u64(straight)):
            slope[u64(1 + 2 * curved) + term] = share * linear[term, i]
        at[-3], at[-2], at[-1] = columns[slot, 0], columns[slot, 1], columns[slot, 2]
        slope[-3], slope[-2], slope[-1] = 1.0, after_click[i], inverse
        for a in range(u64(size)):
            gradient[at[a]] += weight[i] * slope[a]
        if curvature.size == 0:
            continue
        for a in range(u64(size)):
            scaled, line = curvature[i] * slope[a], at[a]
            for b in range(a + u64(1)):
                hessian[line, at[b]] += scaled * slope[b]
        if key[i] >= 0:
            for a in range(u64(size)):
                key_sums[u64(key[i]), at[a]] += key_weight[i] * slope[a]


@kernel
def appeal_above(
    starts: np.ndarray, position: np.ndarray, base: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """The summed appeal of the placements above each one, less what is usual at its position."""
    above = np.empty(base.size, np.float32)
    for request in range(starts.size - 1):
        total = 0.0
        for i in range(u64(starts[request]), u64(starts[request + 1])):
            above[i] = total - usual[u64(position[i])]
            total = min(total + base[i], MOST_ABOVE)
    return above


@kernel
def read_down(
    starts: np.ndarray,
    at: np.ndarray,
    position: np.ndarray,
    base: np.ndarray,
    effect: np.ndarray,
    curve: np.ndarray,
    after_click: np.ndarray,
    trust: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each placement's chance of a click, and the chance that nothing above it was clicked.

    `base` is by placement, and `effect[at]` is too. The last three arguments are a `Behaviour`.
    """
    chance, untouched = np.empty(at.size), np.empty(at.size)
    for request in range(starts.size - 1):
        none = 1.0
        for i in range(u64(starts[request]), u64(starts[request + 1])):
            slot = u64(position[i])
            fresh = min(curve[slot] * effect[u64(at[i])] * (base[i] + trust[slot]), 1.0)
            chance[i] = fresh * (1 - (1 - none) * (1 - after_click[slot]))
            untouched[i] = none
            none *= 1 - fresh
    return chance, untouched


@kernel
def read_up(
    starts: np.ndarray,
    worth: np.ndarray,
    fresh: np.ndarray,
    untouched: np.ndarray,
    kept: np.ndarray,
) -> np.ndarray:
    """The derivative of `sum(worth * chance)` by each log `fresh`, back through `read_down`."""
    slope = np.empty(worth.size)
    for request in range(starts.size - 1):
        below = 0.0  # What the rest of the page gains from still being untouched.
        for i in range(starts[request + 1] - 1, starts[request] - 1, -1):
            attention = untouched[i] + (1 - untouched[i]) * kept[i]
            slope[i] = fresh[i] * (worth[i] * attention - below * untouched[i])
            below = below * (1 - fresh[i]) + worth[i] * fresh[i] * (1 - kept[i])
    return slope
