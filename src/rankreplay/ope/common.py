"""What evaluating decisions and evaluating rankings share."""

import numpy as np

from rankreplay.base.errors import InputError
from rankreplay.base.hashing import mix
from rankreplay.estimators import BUCKETS, Evidence, buckets_of
from rankreplay.estimators.assumptions import RewardAssumptions, seen_range
from rankreplay.estimators.by_view import view_totals
from rankreplay.estimators.catalogue import EstimatorChoice
from rankreplay.estimators.pairs import PolicyPair
from rankreplay.estimators.policy_estimates import PolicyEstimates, estimate_policy
from rankreplay.estimators.views import View
from rankreplay.ope import arrays

Views = dict[View, Evidence]


def buckets(unit: np.ndarray) -> np.ndarray:
    """Units are numbered from 0. Each has a bucket to itself, if there are enough."""
    if unit.max() < BUCKETS:
        return unit.astype(np.int32)
    return buckets_of(mix(unit, 0))


def assumptions(
    reward: np.ndarray, reward_range: tuple[float, float] | None, level: float, estimated: bool
) -> RewardAssumptions:
    if not 0 < level < 1:
        raise InputError(f"`level` is {level}. Give a fraction, such as 0.95.")
    if reward_range is None:
        return RewardAssumptions(*seen_range(reward.min(), reward.max()), level, estimated)
    floor, ceiling = arrays.numbers("reward_range", reward_range, 2)
    arrays.refuse("reward", reward, (reward < floor) | (reward > ceiling), "Widen `reward_range`.")
    return RewardAssumptions(float(floor), float(ceiling), level, estimated)


def estimated(
    new: Views, old: Views | None, choice: EstimatorChoice, assumed: RewardAssumptions
) -> PolicyEstimates:
    baseline = None if old is None else view_totals(old, choice)
    return estimate_policy(PolicyPair(view_totals(new, choice), baseline, assumed), choice)
