"""How far a total could be off because the regression is only an estimate: the delta method.

A total T = sum of stakes, where a placement's stake is its worth times its rate, has

    var(T) = g' V g  +  sum over keys and families of stake ** 2 * var(log effect)

Here g = sum(stake * d log rate / d theta), less what the keys' own histories would undo, and V is
the parameters' covariance. Both terms grow by as much as one user's clicks err together.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rankreplay.base.groups import add_rows_by_group, marked, sum_by_group
from rankreplay.base.hashing import HashIndex, factorize
from rankreplay.logs.pages import LoggedPages
from rankreplay.outcomes.regression.effects import KeyEffects
from rankreplay.outcomes.regression.model import Prediction, RateModel
from rankreplay.outcomes.regression.newton import effect_variance
from rankreplay.outcomes.regression.training import Fit
from rankreplay.outcomes.sample import ANOTHER_LOG
from rankreplay.policies.serving import Served

_TIED = 1 + 1e-6  # Rounding must not part equal rates.


class Sensitivity(NamedTuple):
    """Of a total. It is linear in the stakes, so that of a difference is the difference."""

    gradient: np.ndarray  # By the parameters.
    stake: np.ndarray  # Of each row of the batch.

    @classmethod
    def of(cls, jacobian: np.ndarray, served: Served, stake: np.ndarray) -> "Sensitivity":
        by_row = sum_by_group(served.placements.row, stake, served.pages.batch.rows)
        return cls(_weighted_sum(jacobian, stake), by_row)

    def times(self, factor: float) -> "Sensitivity":
        return Sensitivity(self.gradient * factor, self.stake * factor)

    def minus(self, other: "Sensitivity") -> "Sensitivity":
        return Sensitivity(self.gradient - other.gradient, self.stake - other.stake)


class _Keys(NamedTuple):
    """What every total on one batch needs to know of its keys."""

    repeated: np.ndarray
    undoing: np.ndarray  # How the effect of each of those falls as the parameters rise.
    variance: np.ndarray  # Of each key's log effect.
    unsettled: np.ndarray  # The share of it that the key inherits.
    families: list[tuple[np.ndarray, np.ndarray]]  # Each key's member, and each member's variance.


@dataclass(frozen=True, eq=False)
class Posterior:
    covariance: np.ndarray
    robust_covariance: np.ndarray
    repeated: HashIndex  # The keys with several rows in the fit. The rest undo next to nothing.
    mean_jacobian: np.ndarray  # Of each of those.
    # A change of policy moves keys at the edge of the page, which may vary more than the best do.
    edge_factor: float

    @classmethod
    def of(cls, fit: Fit) -> "Posterior":
        solution, repeated = fit.solution, HashIndex()
        repeated.add(fit.pages.batch.keys[fit.pages.shown_keys[0][fit.data.repeated]])
        return cls(
            solution.covariance,
            solution.robust_covariance,
            repeated,
            solution.mean_jacobian,
            _edge_factor(fit),
        )

    def variances(
        self, prediction: Prediction, total: Sensitivity, share: float
    ) -> tuple[float, float]:
        """From the parameters, and from the random effects. `share` is that of the whole log's
        requests which the prediction's batch holds."""
        pages, model, effects = prediction.pages, prediction.model, prediction.model.key_effects
        assert effects is not None
        batch, keys = (
            pages.batch,
            pages.once(self, partial(self._keys, pages, model, effects), of=effects),
        )
        stake = sum_by_group(batch.key, total.stake, batch.keys.size)
        gradient = total.gradient - _weighted_sum(keys.undoing, stake.take(keys.repeated))
        of_parameters = gradient @ self.covariance @ gradient

        # A part of a log overstates the squares, by the luck of which rows it holds.
        luck = (1 - share) * sum_by_group(batch.key, total.stake**2, batch.keys.size)
        of_effects = max((stake**2 - luck) @ keys.variance, 0)
        for member, variance in keys.families:
            inherited = sum_by_group(member, stake * keys.unsettled, variance.size)
            of_effects += inherited**2 @ variance
        robust = gradient @ self.robust_covariance @ gradient
        clustering = max(robust / of_parameters, 1) if of_parameters > 0 else 1
        return float(clustering * of_parameters), float(clustering * self.edge_factor * of_effects)

    def _keys(self, pages: LoggedPages, model: RateModel, effects: KeyEffects) -> _Keys:
        at, settled = self.repeated.find(pages.batch.keys), effects.settled(pages)
        repeated = np.flatnonzero(at >= 0)
        families = []
        for family, part in zip(effects.families, pages.batch.key_parts, strict=False):
            # Members that are new to the log may well be alike, so they count as one.
            is_new = _may_be_new(pages, model) & (family.index.find(part) < 0)
            member, hashes = factorize(np.where(is_new, np.uint64(0), part))
            families.append((member, 1 / family.shape.take(family.index.find(hashes))))
        undoing = self.mean_jacobian[at[repeated]] * settled[repeated, None]
        return _Keys(repeated, undoing, 1 / effects.posterior(pages)[0], 1 - settled, families)


def _may_be_new(pages: LoggedPages, model: RateModel) -> np.ndarray | bool:
    """Whether each key may be unknown to the log that the model was fitted on."""
    if model.covariates.membership == ANOTHER_LOG:
        return True
    batch, is_added = pages.batch, pages.is_added
    return is_added is not None and ~marked(batch.key[~is_added], batch.keys.size)


def _edge_factor(fit: Fit) -> float:
    """The variance of the less attractive half of the keys' effects, over that of all."""
    data, point = fit.data, fit.solution.point
    if not data.amount.size:
        return 1.0
    rate = (data.by_group(0, point.expected) / np.maximum(data.by_group(0, data.exposure), 1e-300))[
        data.groups[0]
    ]
    is_low = rate <= _TIED * np.median(rate[:: 1 + rate.size // 10_000])
    low = replace(data, amount=data.amount * is_low)
    return max(
        effect_variance(low, 0, point.expected * is_low, point.variances[0]) / point.variances[0], 1
    )


def _weighted_sum(table: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`weight @ table`, in double precision, since a lift is a small difference of such sums."""
    return add_rows_by_group(np.zeros((1, table.shape[1])), np.zeros(weight.size), table, weight)[0]
