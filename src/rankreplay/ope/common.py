"""What evaluating decisions and evaluating rankings share."""

from collections.abc import Iterable, Mapping

import numpy as np

from rankreplay.base.errors import InputError
from rankreplay.base.hashing import mix
from rankreplay.base.jit import frozen
from rankreplay.estimators import BUCKETS, Evidence, buckets_of
from rankreplay.estimators.catalogue import check_names
from rankreplay.estimators.evaluation import Evaluation, evaluation_of
from rankreplay.estimators.forecast import Terms
from rankreplay.estimators.tally import tally
from rankreplay.ope import arrays

Views = dict[str, Evidence]


def buckets(unit: np.ndarray) -> np.ndarray:
    """Units are numbered from 0. Each has a bucket to itself, if there are enough."""
    if unit.max() < BUCKETS:
        return unit.astype(np.int32)
    return buckets_of(mix(frozen(unit, np.uint64), 0))


def terms_of(
    reward: np.ndarray, reward_range: tuple[float, float] | None, level: float, estimated: bool
) -> Terms:
    if not 0 < level < 1:
        raise InputError(f"`level` is {level}. Give a fraction, such as 0.95.")
    if reward_range is None:
        return Terms.spanning(reward.min(), reward.max(), level, estimated)
    floor, ceiling = arrays.numbers("reward_range", reward_range, 2)
    arrays.refuse("reward", reward, (reward < floor) | (reward > ceiling), "Widen `reward_range`.")
    return Terms(float(floor), float(ceiling), level, estimated)


def checked_names(estimators: Iterable[str], thresholds: Mapping[str, float]) -> list[str]:
    names = [estimators] if isinstance(estimators, str) else list(estimators)
    check_names(names, thresholds)
    return [name for name in dict.fromkeys([*names, *thresholds]) if name != "forecast"]


def evaluated(
    new: Views, old: Views | None, names: list[str], thresholds: Mapping[str, float], terms: Terms
) -> Evaluation:
    baseline = None if old is None else tally(old, names, thresholds)
    return evaluation_of(tally(new, names, thresholds), baseline, names, terms)
