"""Random effects: how much more a key or a user is clicked than the covariates lead one to expect.

An effect has a gamma prior, so its posterior mean is (1 / variance + clicks) / (1 / variance / mean
+ expected) (Agarwal, Chen and Elango 2009). A key's prior mean is the product of the effects of its
families: its query and its item.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from rankreplay.base.groups import sum_by_group
from rankreplay.base.hashing import HashIndex
from rankreplay.base.moving import gather
from rankreplay.logs.pages import LoggedPages
from rankreplay.outcomes.counts import Families, places

_LEAST_VARIANCE, USUAL_VARIANCE, _MOST_VARIANCE = 1e-3, 0.1, 10.0
_PRIOR_PAIRS = 40.0  # The pairs of expected clicks that the usual variance is worth.
_LEAST_OWN_SHARE = 0.15  # Noise in the families' variances must not leave a key none of its own.


def shared_variance(
    clicks: np.ndarray,
    expected: np.ndarray,
    own_residual: np.ndarray,
    own_expected: np.ndarray,
    usual: float = USUAL_VARIANCE,
) -> float:
    """The variance of an effect that a group's members share, by the method of moments:

        sum over pairs of residual * residual / sum over pairs of expected * expected

    Each argument has an entry per group; the `own` ones are sums of the members' squares. Leaving
    those out leaves click noise out. With little data the answer falls back on `usual`.
    """
    together, possible = (clicks - expected) ** 2 - own_residual, expected**2 - own_expected
    variance = USUAL_VARIANCE
    for _ in range(3):
        weight = 1 / np.square(1 + variance * expected)
        found = (weight @ together + _PRIOR_PAIRS * usual) / (weight @ possible + _PRIOR_PAIRS)
        variance = min(max(float(found), _LEAST_VARIANCE), _MOST_VARIANCE)
    return variance


@dataclass(frozen=True, eq=False)
class Effects:
    """Each group's gamma posterior. The last entry is the prior, for a group that was not seen."""

    index: HashIndex
    shape: np.ndarray
    rate: np.ndarray

    @classmethod
    def of(
        cls, index: HashIndex, clicks: np.ndarray, expected: np.ndarray, variance: float
    ) -> "Effects":
        return cls(
            index, 1 / variance + np.append(clicks, 0), 1 / variance + np.append(expected, 0)
        )


@dataclass(frozen=True, eq=False)
class KeyEffects:
    own: Effects
    expected: np.ndarray  # By key, with a last 0.
    families: list[Effects]

    def posterior(self, pages: LoggedPages) -> tuple[np.ndarray, np.ndarray]:
        """The shape and the rate, for each of the batch's keys."""
        at = places(self.own.index, pages)
        shape, rate = self.own.shape.take(at), self.own.rate.take(at)
        new = np.flatnonzero(at < 0)
        for family, part in zip(self.families, pages.batch.key_parts, strict=False):
            member = family.index.find(part[new])
            rate[new] *= family.rate[member] / family.shape[member]
        return shape, rate

    def settled(self, pages: LoggedPages) -> np.ndarray:
        """The share of each of the batch's keys' effects that its own clicks decide."""
        at = places(self.own.index, pages)
        return self.expected.take(at) / self.own.rate.take(at)


def learn_key_effects(
    keys: HashIndex, families: Families, clicks: np.ndarray, expected: np.ndarray, variance: float
) -> KeyEffects:
    """`variance` is that of the whole effect, which the key and its families share out. A key
    that is not among these only inherits."""
    shares = [_family_variance(member, clicks, expected, variance) for _, member in families]
    own = max(variance - sum(shares), _LEAST_OWN_SHARE * variance)
    # A key with many clicks says no more of its family than its own effect allows.
    say = 1 / (1 + own * expected)
    level = (say @ clicks + 1) / (say @ expected + 1)
    fitted, left_out = _backfit(families, shares, say * clicks, level * say * expected)
    mean = np.append(reduce(np.multiply, left_out, np.full(clicks.size, level)), level)
    expected = np.append(expected, 0)
    effects = Effects(keys, 1 / own + np.append(clicks, 0), 1 / own / mean + expected)
    return KeyEffects(effects, expected, fitted)


def _backfit(
    families: Families, variances: Sequence[float], clicks: np.ndarray, expected: np.ndarray
) -> tuple[list[Effects], list[np.ndarray]]:
    """Each family's effects, and what they are for each key if its own clicks are left out."""
    left_out: dict[int, np.ndarray] = {}
    fitted: dict[int, Effects] = {}
    for which in [*range(len(families))] * 2:
        index, group = families[which]
        left_out.pop(which, None)
        due = reduce(np.multiply, left_out.values(), expected)
        sums = (sum_by_group(group, one, len(index)) for one in (clicks, due))
        family = fitted[which] = Effects.of(index, next(sums), next(sums), variances[which])
        left_out[which] = gather(family.shape, group) - clicks
        left_out[which] /= gather(family.rate, group) - due
    return list(fitted.values()), list(left_out.values())


def _family_variance(
    group: np.ndarray, clicks: np.ndarray, expected: np.ndarray, variance: float
) -> float:
    say = 1 / (1 + variance * expected)
    clicks, expected = say * clicks, say * expected
    total = partial(sum_by_group, group, size=group.max(initial=0) + 1)
    sums = total(clicks), total(expected), total((clicks - expected) ** 2), total(expected**2)
    return min(shared_variance(*sums, variance / 4), variance)
