"""The ROC curve: the clicks at each clicked score, and the misses at and between those scores."""

from dataclasses import dataclass

import numpy as np

from rankreplay.base.groups import add_by_group, ratio
from rankreplay.base.jit import kernel
from rankreplay.metrics.levels import Levels
from rankreplay.metrics.shown import ClickCounts

MAX_FPR = 0.1
"""Where partial AUC stops, unless told otherwise."""


@kernel
def pairs_above(first: np.ndarray, second: np.ndarray) -> int:
    """In how many pairs the value from `first` is the greater. Both are sorted."""
    i = j = pairs = 0
    while i < first.size and j < second.size:
        above = first[np.uint64(i)] > second[np.uint64(j)]
        pairs += above * (first.size - i)
        i, j = i + 1 - above, j + above
    return pairs


def click_levels(outcomes: ClickCounts, scores: np.ndarray, capacity: int | None = None) -> Levels:
    rows = outcomes.clicked
    return Levels.of(scores[rows], None if outcomes.plain else outcomes.hits[rows], capacity)


@dataclass(eq=False)
class MissesByCell:
    """A batch lists its misses, which fall in few of the cells. A sum of batches is a table."""

    clicks: Levels
    cells: np.ndarray | None  # None in a table.
    misses: np.ndarray

    def table(self) -> "MissesByCell":
        """A new one."""
        return MissesByCell(self.clicks, None, np.zeros(2 * self.clicks.values.size + 1)).add(self)

    def add(self, other: "MissesByCell") -> "MissesByCell":
        """In place, if this is a table."""
        if self.cells is not None:
            return self.table().add(other)
        if other.cells is None:
            self.misses += other.misses
        else:
            add_by_group(self.misses, other.cells, other.misses)
        return self

    def roc(self) -> "Roc":
        return Roc(self.clicks, (self if self.cells is None else self.table()).misses)


@dataclass(frozen=True, eq=False)
class Roc:
    clicks: Levels
    misses: np.ndarray  # By cell of the clicks' ruler.

    def auc(self) -> float:
        """`P(click > non-click) + P(tie) / 2`, over all pairs (Hanley and McNeil 1982)."""
        below = np.cumsum(self.misses[:-1])[1::2] - self.misses[1::2] / 2
        return self._share_of_pairs(below)

    def partial_auc(self, max_fpr: float = MAX_FPR) -> float:
        """The area up to `max_fpr`, scaled so that chance is 0.5 (McClish 1989)."""
        limit = max_fpr * self.misses.sum()
        above = np.cumsum(self.misses[::-1])[-3::-2]
        tied = self.misses[1::2]
        room = np.maximum(limit - above, 0.0)
        # Across a tie the curve is a ramp, and the limit may cut it short.
        ramp = np.minimum(room, tied)
        area = self._share_of_pairs(room - ramp + ramp**2 / np.where(tied > 0, 2 * tied, 1.0))
        chance = max_fpr**2 / 2
        return 0.5 * (1 + (area - chance) / (max_fpr - chance))

    def error_bound(self) -> float:
        """The most that rounding moved the AUC: half the share of pairs that it may have tied."""
        return self._share_of_pairs(self.misses[1::2] / 2) if self.clicks.cleared else 0.0

    def partial_error_bound(self, max_fpr: float = MAX_FPR) -> float:
        return self.error_bound() / (2 * max_fpr - max_fpr**2)

    def _share_of_pairs(self, misses: np.ndarray) -> float:
        pairs = self.clicks.mass.sum() * self.misses.sum()
        return float(ratio((self.clicks.mass * misses).sum(), pairs))
