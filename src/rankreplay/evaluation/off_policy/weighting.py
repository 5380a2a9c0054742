"""Each policy's weights on a batch, and its totals for each reward."""

from dataclasses import dataclass, field, replace

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.estimators import Evidence, totals_of, views
from rankreplay.estimators.assumptions import RewardAssumptions
from rankreplay.estimators.by_view import ViewTotals, view_totals
from rankreplay.estimators.catalogue import EstimatorChoice
from rankreplay.estimators.totals import merged
from rankreplay.evaluation.off_policy.actions import LoggedActions, SideInformation
from rankreplay.evaluation.off_policy.loggers import LoggingPolicy, propensities
from rankreplay.evaluation.off_policy.policies import ActionPolicy, Probabilities, RandomisedPolicy
from rankreplay.evaluation.off_policy.pseudo_inverse import exact_weights
from rankreplay.evaluation.off_policy.segments import Labels, segment_of_requests
from rankreplay.learners import FittedRewards
from rankreplay.scenario.schema import LOGGED

SegmentKey = tuple[str, int] | None  # A column and the hash of its value. None is the whole log.

_PROBABILITIES_AT_ONCE = 1 << 21  # 16 MB for each array of them.


@dataclass(frozen=True, eq=False)
class WeightedTotals:
    """By policy, outcome and segment. `+` merges batches."""

    parts: dict[tuple[str, str, SegmentKey], ViewTotals] = field(default_factory=dict)

    def __add__(self, other: "WeightedTotals") -> "WeightedTotals":
        return WeightedTotals(merged(self.parts, other.parts, ViewTotals.__add__))

    def of(self, policy: str, outcome: str, segment: SegmentKey = None) -> ViewTotals:
        return self.parts[policy, outcome, segment]


@dataclass(frozen=True, eq=False)
class ModelledReward:
    number: str | None  # Its name in `Batch.numbers`. None stands for clicks.
    assumed: RewardAssumptions
    rewarded: int  # The log's rows on which it is not zero.
    model: FittedRewards | None
    weighted_models: dict[str, FittedRewards]  # By policy.

    def evidence(self, actions: LoggedActions) -> Evidence:
        """With weights of 1."""
        ceiling, impressions = self.assumed.ceiling, actions.impressions
        return Evidence(
            starts=actions.starts,
            bucket=actions.bucket,
            weight=np.ones(actions.row.size),
            reward=actions.rate_of(self.number),
            predicted=None if self.model is None else self.model.predict(actions.logged_cases),
            request_weight=actions.request_weight,
            row_weight=actions.sampling_weight,
            ceiling=ceiling if impressions is None else ceiling / np.maximum(impressions, 1),
            floor=self.assumed.floor,
        )

    def direct(self, policy: str, found: Probabilities) -> views.ByView:
        """Each model's expected outcome of each request, under this policy."""
        models = {views.ITEM: self.model, views.WEIGHTED_MODEL: self.weighted_models.get(policy)}
        if found.expected is None:
            return {}
        return {view: found.expected(model) for view, model in models.items() if model is not None}


@dataclass(frozen=True, eq=False)
class Weighting:
    """Everything that is settled before the pass. It holds no rows, so it travels to workers."""

    side: SideInformation
    logger: LoggingPolicy
    policies: dict[str, ActionPolicy]  # The baseline too, unless it is the logged policy.
    baseline: str
    rewards: dict[str, ModelledReward]  # By outcome.
    ratios: dict[str, tuple[str, str]]  # Those whose two parts are both among `rewards`.
    unweighted_outcomes: tuple[str, ...]  # Those of the scenario that no row records.
    metric: str  # The outcome that notes speak of.
    choice: EstimatorChoice
    replaces_standard: bool  # Whether a replayed policy takes dm, iw, sniw and dr from here too.
    segments: dict[str, Labels | None]  # None for a column that varies within a request.
    has_pages: bool  # Whether any request shows several rows.
    notes: tuple[str, ...]

    def totals(self, batch: Batch) -> WeightedTotals:
        """A drawn page has a probability for each candidate and slot, so deep ones go in pieces."""
        everyone = (self.logger.policy, *self.policies.values())
        slots = max((one.slots for one in everyone if isinstance(one, RandomisedPolicy)), default=0)
        pieces = min(batch.rows * slots // _PROBABILITIES_AT_ONCE + 1, batch.requests)
        if pieces == 1:
            return self._totals(batch)
        parts = np.array_split(np.arange(batch.requests), pieces)
        return sum((self._totals(batch.take(requests)) for requests in parts), WeightedTotals())

    def _totals(self, batch: Batch) -> WeightedTotals:
        actions = LoggedActions(batch, self.side)
        logged, segments = propensities(self.logger.policy, actions), self._requests_of(batch)
        unweighted = {name: reward.evidence(actions) for name, reward in self.rewards.items()}
        parts: dict[tuple[str, str, SegmentKey], ViewTotals] = {}

        def record(policy: str, outcome: str, by_view: dict[views.View, Evidence]) -> None:
            parts[policy, outcome, None] = view_totals(by_view, self.choice)
            for segment, requests in segments.items():
                own = totals_of(by_view[views.ITEM].take(requests))
                parts[policy, outcome, segment] = ViewTotals({views.ITEM: own})

        for name, policy in self.policies.items():
            found = policy.on(actions)
            weights = self._weights(actions, found, logged)
            for outcome, evidence in unweighted.items():
                own = replace(evidence, placed=found.placed, unexplored=found.unexplored)
                direct = self.rewards[outcome].direct(name, found)
                record(name, outcome, views.evidence_by_view(own, weights, direct))
        for outcome, evidence in unweighted.items():
            record(LOGGED, outcome, views.logged_evidence(evidence, self.side.views))
        return WeightedTotals(parts)

    def _weights(
        self, actions: LoggedActions, found: Probabilities, logged: views.ByView
    ) -> views.ByView:
        # No mix of logged pages makes a page of another length.
        starts = actions.starts if found.whole_pages else None
        weights = views.importance_weights(found.of_logged, logged, self.side.views, starts)
        logger = self.logger.policy
        if (
            views.PSEUDO_INVERSE in weights
            and found.marginals
            and isinstance(logger, RandomisedPolicy)
        ):
            weights[views.PSEUDO_INVERSE] = exact_weights(actions, logger, found.marginals)
        return weights

    def _requests_of(self, batch: Batch) -> dict[SegmentKey, np.ndarray]:
        requests: dict[SegmentKey, np.ndarray] = {}
        for column, labels in self.segments.items():
            hashes = segment_of_requests(batch, column)
            requests |= {(column, value): np.flatnonzero(hashes == value) for value in labels or ()}
        return requests
