"""Click history, shrunk: how much more each key is clicked than its scores lead one to expect.

A key's effect has a gamma prior, so its posterior mean is `(strength + clicks) / (strength / mean
+ expected)`. The prior mean comes from the other keys that share its query or its item.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rankreplay.base.hashing import factorize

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
        cls, clicks: np.ndarray, expected: np.ndarray, variance: float, parts: Sequence[np.ndarray]
    ) -> "KeyEffects":
        """`variance` is that of the whole effect, which the key and its families share out."""
        groups = [factorize(part)[0].astype(np.intp) for part in parts] if len(parts) > 1 else []
        shares = [_family_variance(group, clicks, expected, variance) for group in groups]
        own = max(variance - sum(shares), 0.15 * variance)
        # A key with many clicks says no more of its family than its own effect allows.
        say = 1 / (1 + own * expected)
        level = (say @ clicks + 1) / (say @ expected + 1)
        means = [np.ones(clicks.size) for _ in groups]
        families: dict[int, Family] = {}
        for index in [*range(len(groups))] * 2:
            group, share = groups[index], shares[index]
            others = level * np.prod([*means[:index], *means[index + 1 :]], axis=0)
            seen, due = say * clicks, say * expected * others
            top, bottom = (1 / share + np.bincount(group, sums) for sums in (seen, due))
            means[index] = (top[group] - seen) / (bottom[group] - due)
            families[index] = Family(group, 1 / top)
        mean = level * np.prod(means, axis=0)
        return cls(1 / own + clicks, 1 / own / mean + expected, expected, list(families.values()))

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
