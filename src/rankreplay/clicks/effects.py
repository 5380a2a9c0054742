"""Click history, shrunk: how much more each key is clicked than its scores lead one to expect.

A key's effect has a gamma prior, so its posterior mean is `(strength + clicks) / (strength / mean
+ expected)`. The prior mean comes from the other keys that share its query or its item.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from rankreplay.base.moving import gather

_LEAST_VARIANCE = 1e-3
_USUAL_VARIANCE = 0.1


def shared_variance(
    clicks: np.ndarray,
    expected: np.ndarray,
    own_residual: np.ndarray,
    own_expected: np.ndarray,
    usual: float = _USUAL_VARIANCE,
) -> float:
    """The variance of an effect that a group's members share, from how they co-vary.

    Each argument has an entry per group; the `own` ones are sums of the members' squares. Leaving
    those out leaves click noise out. With little data the answer falls back on `usual`.
    """
    together, possible = (clicks - expected) ** 2 - own_residual, expected**2 - own_expected
    variance = _USUAL_VARIANCE
    for _ in range(3):
        weight = 1 / np.square(1 + variance * expected)
        pull = 40.0  # The pairs of expected clicks that `usual` is worth.
        variance = float((weight @ together + pull * usual) / (weight @ possible + pull))
        variance = min(max(variance, _LEAST_VARIANCE), 10.0)
    return variance


@dataclass(frozen=True, eq=False)
class Family:
    """Keys that share one part, such as the item."""

    of_key: np.ndarray
    variance: np.ndarray  # Of each family's log effect, given its clicks.


@dataclass(frozen=True, eq=False)
class KeyEffects:
    numerator: np.ndarray
    denominator: np.ndarray
    expected: np.ndarray
    families: list[Family]

    @classmethod
    def learn(
        cls,
        clicks: np.ndarray,
        expected: np.ndarray,
        variance: float,
        families: Sequence[np.ndarray],
    ) -> "KeyEffects":
        """`variance` is that of the whole effect, which the key and its families share out.

        Each of `families` numbers the keys by one of their parts.
        """
        known = np.flatnonzero((expected > 0) | (clicks > 0))  # The rest only inherit.
        seen, due, groups = clicks[known], expected[known], [group[known] for group in families]
        shares = [_family_variance(group, seen, due, variance) for group in groups]
        own = max(variance - sum(shares), 0.15 * variance)
        # A key with many clicks says no more of its family than its own effect allows.
        say = 1 / (1 + own * due)
        seen, due = say * seen, say * due
        level = (seen.sum() + 1) / (due.sum() + 1)
        means = [np.ones(known.size) for _ in groups]
        sums: dict[int, list[np.ndarray]] = {}
        for index in [*range(len(groups))] * 2:
            group, size = groups[index], int(families[index].max()) + 1
            owed = reduce(np.multiply, [*means[:index], *means[index + 1 :]], level * due)
            sums[index] = [
                1 / shares[index] + np.bincount(group, one, size) for one in (seen, owed)
            ]
            top, bottom = (gather(one, group) for one in sums[index])
            means[index] = (top - seen) / (bottom - owed)
        mean = np.full(clicks.size, level)
        for group, (top, bottom) in zip(families, sums.values(), strict=True):
            mean *= gather(top / bottom, group)
        mean[known] = reduce(np.multiply, means, level)
        learned = [Family(group, 1 / sums[index][0]) for index, group in enumerate(families)]
        return cls(1 / own + clicks, 1 / own / mean + expected, expected, learned)

    @property
    def mean(self) -> np.ndarray:
        return self.numerator / self.denominator

    @property
    def settled(self) -> np.ndarray:
        """The share of each effect that its own clicks decide."""
        return self.expected / self.denominator

    def variance_of(self, stake: np.ndarray) -> float:
        """The variance of a total whose derivative by each key's log effect is `stake`."""
        inherited = stake * (1 - self.settled)
        return float(
            stake**2 @ (1 / self.numerator)
            + sum(np.bincount(f.of_key, inherited) ** 2 @ f.variance for f in self.families)
        )


def _family_variance(
    group: np.ndarray, clicks: np.ndarray, expected: np.ndarray, variance: float
) -> float:
    say = 1 / (1 + variance * expected)
    clicks, expected = say * clicks, say * expected
    sums = (clicks, expected, (clicks - expected) ** 2, expected**2)
    clicks, expected, residual, squared = (np.bincount(group, values) for values in sums)
    return min(shared_variance(clicks, expected, residual, squared, variance / 4), variance)
