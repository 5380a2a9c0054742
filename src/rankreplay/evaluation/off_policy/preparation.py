"""Before the pass over the log: settle the logger and the policies, and fit the reward models."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from rankreplay.base.errors import InputError
from rankreplay.base.progress import progress
from rankreplay.estimators import views
from rankreplay.estimators.assumptions import RewardAssumptions, seen_range
from rankreplay.estimators.catalogue import STANDARD, choose
from rankreplay.evaluation.inputs import Inputs
from rankreplay.evaluation.off_policy.actions import CLICKS, LoggedActions, SideInformation
from rankreplay.evaluation.off_policy.loggers import LoggingPolicy, propensities, settle_logger
from rankreplay.evaluation.off_policy.policies import (
    ActionPolicy,
    ColumnPolicy,
    RandomisedPolicy,
    ReplayedPolicy,
    TablePolicy,
)
from rankreplay.evaluation.off_policy.segments import largest_segments
from rankreplay.evaluation.off_policy.selection import replaces_standard_estimates
from rankreplay.evaluation.off_policy.summary import LogSummary, summarise
from rankreplay.evaluation.off_policy.tables import read_items, read_probabilities
from rankreplay.evaluation.off_policy.weighting import ModelledReward, Weighting
from rankreplay.learners import RewardModel
from rankreplay.outcomes.curve import extended
from rankreplay.outcomes.worth import outcome_names
from rankreplay.policies.serving import Server
from rankreplay.replay.stochastic import EpsilonGreedy, Softmax
from rankreplay.scenario.log import without_secrets
from rankreplay.scenario.market import Rules
from rankreplay.scenario.schema import LOGGED


def prepare(inputs: Inputs, names: Sequence[str], curve: np.ndarray | None) -> Weighting:
    """What it takes to weight the log for these policies, the baseline and the logged policy.

    `curve` is indexed by position. It is None where none was given and nothing is replayed.
    """
    scenario, log = inputs.scenario, inputs.log
    asked, source = scenario.off_policy, scenario.propensities
    if not log.shown:
        raise InputError("The log shows nothing, so there is nothing to weight by propensities.")
    names = [name for name in dict.fromkeys([scenario.baseline, *names]) if name != LOGGED]
    choice = choose([*STANDARD, *asked.estimators], asked.thresholds)
    model = RewardModel(asked.model, asked.per_action, asked.folds, scenario.seed % 2**31)
    side = _side_information(inputs, choice.views, curve)

    progress("Finding what the logger explored")
    loggers = [] if source is None else source.loggers
    logged_by = source.logged_by if source and len(loggers) > 1 else None
    numbers: dict[str, str | None] = {CLICKS: None, **inputs.rewards}
    summary = summarise(log, side, numbers, logged_by, scenario.seed)
    known = {n: _policy(inputs, n, side, summary) for n in dict.fromkeys([*names, *loggers])}
    logger = settle_logger(source, known, log, summary)
    policies = {name: _with_support(known[name], logger, summary) for name in names}
    rewards = {
        name: _modelled(name, number, model, policies, logger, summary)
        for name, number in numbers.items()
    }
    ratios = {n: parts for n, parts in scenario.ratio_parts().items() if {*parts} <= rewards.keys()}
    return Weighting(
        side=side,
        logger=logger,
        policies=policies,
        baseline=scenario.baseline,
        rewards=rewards,
        ratios=ratios,
        unweighted_outcomes=tuple(
            n for n in outcome_names(scenario) if n not in (*rewards, *ratios)
        ),
        metric=scenario.decision.metric if scenario.decision.metric in rewards else CLICKS,
        choice=choice,
        replaces_standard=replaces_standard_estimates(inputs),
        segments={column: largest_segments(summary.sample, column) for column in scenario.segments},
        has_pages=log.shown > log.requests,
        notes=tuple(_item_notes(side, summary)),
    )


def _side_information(
    inputs: Inputs, wanted: frozenset[views.View], curve: np.ndarray | None
) -> SideInformation:
    asked, log = inputs.scenario.off_policy, inputs.scenario.log
    items = None if asked.items is None else read_items(asked.items, log, asked.category)
    if curve is not None:
        depth = max([inputs.depth, *(ranker.slots for ranker in inputs.drawn.values())])
        curve = extended(curve[1:], depth)
    if asked.category is None:
        wanted -= {views.CATEGORY}
    return SideInformation(wanted, asked.features, items, curve)


def _policy(inputs: Inputs, name: str, side: SideInformation, summary: LogSummary) -> ActionPolicy:
    scenario, log, policy = inputs.scenario, inputs.log, inputs.scenario.policies[name]
    if policy.probability is not None:
        return ColumnPolicy(inputs.probabilities[name])
    if "item" not in log.roles:
        raise InputError(
            f"Policy {name!r} chooses among items, and the log has no item column. Name it, as "
            'in [log] columns = { item = "item_id" }.'
        )
    if policy.table is not None:
        table = read_probabilities(policy.table, scenario.log, summary.positions)
        if (table.index.find(summary.cells["item"]) < 0).all():
            raise InputError(
                f"{without_secrets(policy.table)} lists no item that the log has shown. Write the "
                "items as the log does."
            )
        return TablePolicy(table)
    if "request" not in log.roles:
        raise InputError(
            f"Policy {name!r} ranks each request's candidates, and the log has no request "
            "column. Name it in [log] columns, or give the policy as a table or a probability."
        )
    ranker = (inputs.rankers | inputs.drawn)[name]
    plain = scenario.auction_of(name) is None and scenario.rules_of(name) == Rules()
    whole_pages = plain and ranker.slots == log.deepest
    if name in inputs.rankers:
        assert side.curve is not None, "A replay has a curve."
        return ReplayedPolicy(
            partial(Server.of(log, inputs.baseline, side.curve).place, ranker), whole_pages
        )
    if not plain:
        raise InputError(
            f"Policy {name!r} draws its page at random, which no auction or rule applies to. "
            "Move [auction] and [rules] into the policies that they are for."
        )
    randomiser = Softmax(policy.softmax) if policy.softmax else EpsilonGreedy(policy.epsilon or 0)
    score = partial(_number, str(ranker.score))
    return RandomisedPolicy(score, randomiser, ranker.slots, whole_pages)


def _number(name: str, actions: LoggedActions) -> np.ndarray:
    return actions.batch.numbers[name]


def _with_support(policy: ActionPolicy, logger: LoggingPolicy, summary: LogSummary) -> ActionPolicy:
    """A table learns how much of its probability lies on what the logger never showed, and
    whether the model's features describe whole requests."""
    if not isinstance(policy, TablePolicy):
        return policy
    table, sample, logging = policy.table, summary.sample, logger.policy
    explored = logging.table if isinstance(logging, TablePolicy) else summary.row_counts()
    never = explored.at(table.index.hashes, slice(None)) == 0
    unexplored = (table.values[:-1] * never).sum(axis=0)
    return TablePolicy(table, unexplored, sample.is_per_request(sample.context.hashes()))


def _modelled(
    name: str,
    number: str | None,
    model: RewardModel,
    policies: Mapping[str, ActionPolicy],
    logger: LoggingPolicy,
    summary: LogSummary,
) -> ModelledReward:
    seen, sample = summary.rewards[name], summary.sample
    floor, ceiling = (0.0, 1.0) if number is None else seen_range(seen.least, seen.most)
    assumed = RewardAssumptions(floor, ceiling, estimated_propensities=logger.is_estimated)
    modelled = {n: policy for n, policy in policies.items() if not isinstance(policy, ColumnPolicy)}
    if not modelled:
        return ModelledReward(number, assumed, seen.rewarded, None, {})
    progress(f"Fitting the model of {name}")
    fit = partial(model.fit, sample.logged_cases, sample.rate_of(number))
    request, weighted = sample.request_of_row[sample.row], {}
    if views.WEIGHTED_MODEL in sample.side.views:
        logged = propensities(logger.policy, sample)
        for own, policy in modelled.items():
            weights = views.importance_weights(policy.on(sample).of_logged, logged, (), None)
            weighted[own] = fit(weights[views.ITEM] * sample.views, request)
    fitted = fit(sample.sampling_weight, request)
    return ModelledReward(number, assumed, seen.rewarded, fitted, weighted)


def _item_notes(side: SideInformation, summary: LogSummary) -> list[str]:
    logged = np.unique(summary.cells["item"])
    missing = 0 if side.items is None else int((side.items.index.find(logged) < 0).sum())
    note = f"The item table lacks {missing:,} of the log's {logged.size:,} items."
    return [note] if missing else []
