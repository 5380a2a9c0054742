"""What a click model is given, and what it gives back. Arrays have an entry for each placement."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy import uint64 as u64

from rankreplay.base.cached import cached
from rankreplay.base.groups import sum_above
from rankreplay.base.jit import frozen, kernel
from rankreplay.base.moving import gather

_NEARBY = 4  # Items that are farther apart than this are seldom in view together.


class Parameter(NamedTuple):
    """It has a normal prior about 0, with this standard deviation, cut off at these bounds."""

    spread: float
    lowest: float = -math.inf
    highest: float = math.inf


class Clicks(NamedTuple):
    first: np.ndarray
    """The probability of a click if nothing above was clicked, over the position's examination."""
    after_click: np.ndarray | float = 1.0
    """What multiplies that probability once something above has been clicked."""


@dataclass(frozen=True, eq=False)
class Page:
    """The pages of many requests, each from the top down."""

    starts: np.ndarray
    position: np.ndarray
    curve: np.ndarray  # The probability of examination, indexed by position.
    attractiveness: np.ndarray
    # Gives the attractiveness by which items bear on each other, from an earlier step of the fit.
    # Few click models need it, so it is worked out on demand, as are the groups of `similar`.
    rivals: Callable[[], np.ndarray]
    typical: float  # The log's CTR, as a scale for parameters.
    # For each of the columns that make items similar, a way to get each placement's group.
    similar: Sequence[Callable[[], np.ndarray]] = ()

    def by_position(self, formula: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """A formula of the position alone, worked out once for each."""
        return gather(formula(np.maximum(np.arange(self.curve.size), 1.0)), self.position)

    @cached
    def examination(self) -> np.ndarray:
        return gather(self.curve, self.position)

    @cached
    def _rivals(self) -> np.ndarray:
        return self.rivals()

    @cached
    def attractiveness_above(self) -> np.ndarray:
        return self.sum_above(self._rivals)

    @cached
    def clicks_below(self) -> np.ndarray:
        """The clicks that the rest of the page would get from position-based users."""
        clicks = self.examination * self._rivals
        return sum_above(clicks.size - self.starts[::-1], clicks[::-1])[::-1].copy()

    @cached
    def log_neighbours(self) -> np.ndarray:
        """log(1 + the attractiveness of the nearby items, each over 1 + its distance, in CTRs)."""
        near = np.zeros(self.position.size)
        _add_nearby(self.starts, self.position, frozen(self._rivals, np.float64), near)
        return np.log1p(near / self.typical) - 1  # Centred, so that it stands in for no intercept.

    @cached
    def repeats(self) -> list[np.ndarray]:
        """For each of `similar`, how many placements above are in the same group."""
        counts = [np.zeros(self.position.size, np.int16) for _ in self.similar]
        for groups, own in zip(self.similar, counts, strict=True):
            _count_above(self.starts, frozen(groups()), own)
        return counts

    def sum_above(self, values: np.ndarray) -> np.ndarray:
        return sum_above(self.starts, values)


class ClickModel(Protocol):
    name: str

    def parameters(self, page: Page) -> Sequence[Parameter]:
        """None at all, if the model does not apply to this log."""
        ...

    def probabilities(self, values: np.ndarray, page: Page, clicks: Clicks) -> Clicks:
        """`clicks`, as adjusted for users who have these values of the parameters."""
        ...


def marginal(page: Page, clicks: Clicks, effect: np.ndarray) -> np.ndarray:
    """Each placement's probability of a click, wherever the clicks above it may fall:

    P(click) = first * (none + (1 - none) * after_click), where none = prod(1 - first) above.
    """
    after_click = frozen(np.atleast_1d(clicks.after_click), np.float64)
    first, probability = frozen(clicks.first, np.float64), np.empty(effect.size)
    curve = frozen(page.curve)
    _read_down(page.starts, page.position, curve, first, effect, after_click, probability)
    return probability


@kernel
def _read_down(
    starts: np.ndarray,
    position: np.ndarray,
    curve: np.ndarray,
    first: np.ndarray,
    effect: np.ndarray,
    after_click: np.ndarray,
    probability: np.ndarray,
) -> None:
    if after_click.size == 1 and after_click[0] == 1:
        for i in range(u64(first.size)):
            probability[i] = min(curve[u64(position[i])] * first[i] * effect[i], 1.0)
        return
    step = u64(after_click.size > 1)
    for request in range(starts.size - 1):
        none = 1.0
        for i in range(u64(starts[request]), u64(starts[request + 1])):
            fresh = min(curve[u64(position[i])] * first[i] * effect[i], 1.0)
            probability[i] = min(fresh * (1 - (1 - none) * (1 - after_click[i * step])), 1.0)
            none *= 1 - fresh


@kernel
def _add_nearby(
    starts: np.ndarray, position: np.ndarray, values: np.ndarray, sums: np.ndarray
) -> None:
    for request in range(starts.size - 1):
        for i in range(starts[request], starts[request + 1]):
            for j in range(max(starts[request], i - _NEARBY), i):
                weight = 1 / (1 + position[u64(i)] - position[u64(j)])
                sums[u64(i)] += weight * values[u64(j)]
                sums[u64(j)] += weight * values[u64(i)]


@kernel
def _count_above(starts: np.ndarray, group: np.ndarray, counts: np.ndarray) -> None:
    for request in range(starts.size - 1):
        for i in range(u64(starts[request]), u64(starts[request + 1])):
            for j in range(u64(starts[request]), i):
                counts[i] += group[j] == group[i]
