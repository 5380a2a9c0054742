"""The policy that wrote the log: as logged, as one or several of the scenario's, or estimated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.base.progress import progress
from rankreplay.estimators.evidence import LEAST_PROPENSITY
from rankreplay.estimators.rankings import places
from rankreplay.estimators.views import ITEM, ByView
from rankreplay.evaluation.off_policy.actions import LoggedActions
from rankreplay.evaluation.off_policy.policies import (
    ActionPolicy,
    ColumnPolicy,
    Probabilities,
    RandomisedPolicy,
    TablePolicy,
)
from rankreplay.evaluation.off_policy.summary import LogSummary
from rankreplay.learners import ActionClassifier, Cases, Features, PlackettLuce
from rankreplay.logs.parts import Requests
from rankreplay.replay.stochastic import Softmax
from rankreplay.scenario.off_policy import PropensitySettings

# A logged propensity may have been rounded, or sampled, by this much of itself and by this much.
_RELATIVE_SLACK, _ABSOLUTE_SLACK = 0.05, 0.001
_MOST_DISAGREEING = 0.01  # Of the rows. A fallback page now and then makes no logger wrong.


@dataclass(frozen=True, eq=False)
class LoggingPolicy:
    policy: ActionPolicy
    source: Literal["logged", "derived", "mixed", "estimated"]
    contradicts_the_log: bool = False  # It gives other propensities than were logged.

    @property
    def is_estimated(self) -> bool:
        return self.source == "estimated"


@dataclass(frozen=True, eq=False)
class MixturePolicy:
    """sum(share * probability) over several loggers, each by its share of the log (Agarwal, Basu,
    Schnabel and Joachims 2017)."""

    loggers: list[tuple[ActionPolicy, float]]

    def on(self, actions: LoggedActions) -> Probabilities:
        each = [(logger.on(actions).of_logged, share) for logger, share in self.loggers]
        shared = set.intersection(*(set(own) for own, _ in each))
        return Probabilities(
            {view: np.sum([share * own[view] for own, share in each], axis=0) for view in shared}
        )


@dataclass(frozen=True, eq=False)
class ClassifierPolicy:
    model: ActionClassifier
    columns: list[str]

    def on(self, actions: LoggedActions) -> Probabilities:
        return Probabilities({ITEM: self.model.probability(_decisions(self.columns, actions))})


def settle_logger(
    settings: PropensitySettings | None,
    policies: Mapping[str, ActionPolicy],
    log: Requests,
    summary: LogSummary,
) -> LoggingPolicy:
    if settings is None:
        table = summary.logger_table()
        logged = ColumnPolicy("propensity") if table is None else TablePolicy(table)
        return LoggingPolicy(logged, "logged")
    if settings.estimate is not None:
        progress("Estimating propensities")
        return LoggingPolicy(_estimated(settings, log, summary.sample), "estimated")
    if len(settings.loggers) == 1:
        policy = policies[settings.loggers[0]]
        return LoggingPolicy(policy, "derived", _contradicts(policy, summary.sample))
    for name in summary.writers.keys() - set(settings.loggers):
        raise InputError(
            f"Column {settings.logged_by!r} names the logger {name!r}, which is not in "
            f"[propensities] logger. {did_you_mean(str(name), settings.loggers)}"
        )
    whole = sum(summary.writers.values())
    shares = [(policies[name], summary.writers[name] / whole) for name in settings.loggers]
    return LoggingPolicy(MixturePolicy(shares), "mixed")


def propensities(logger: ActionPolicy, actions: LoggedActions) -> ByView:
    """The logger's probabilities of what was logged, none of which may be zero."""
    found = logger.on(actions).of_logged
    impossible = ~(found[ITEM] >= LEAST_PROPENSITY)
    if impossible.any():
        at, labels = int(impossible.argmax()), actions.batch.labels
        ids = [f"{c} {labels[c][int(actions.row[at])]}" for c in ("request", "item") if c in labels]
        raise InputError(
            f"The log shows {', '.join(ids) or 'an item'} at position {actions.position[at]}, "
            "which its logger could never do. Check that [propensities] logger names the policy "
            "that wrote this log, with the scores and slots that it had."
        )
    return {view: np.maximum(own, np.finfo(float).tiny) for view, own in found.items()}


def _contradicts(logger: ActionPolicy, sample: LoggedActions) -> bool:
    logged = sample.number("propensity")
    if logged is None:
        return False
    derived = propensities(logger, sample)[ITEM]
    agrees = np.isclose(derived, logged, rtol=_RELATIVE_SLACK, atol=_ABSOLUTE_SLACK)
    return bool(np.mean(~agrees) > _MOST_DISAGREEING)


def _estimated(settings: PropensitySettings, log: Requests, sample: LoggedActions) -> ActionPolicy:
    columns = settings.features
    if log.shown == log.rows == log.requests:
        decisions = _decisions(columns, sample)
        model = ActionClassifier.fit(settings.estimate, decisions, sample.sampling_weight)
        return ClassifierPolicy(model, columns)
    if settings.estimate != "logistic":
        raise InputError(
            "On a log with several rows a request, the logger is estimated as a softmax of the "
            'candidates\' features. Set [propensities] estimate = "logistic".'
        )
    slot = np.zeros(sample.batch.rows, int)
    slot[sample.row] = places(sample.starts)
    ranking = PlackettLuce.fit(_candidates(columns, sample), sample.batch.starts, slot)
    score = partial(_score, ranking, columns)
    return RandomisedPolicy(score, Softmax(), log.deepest, whole_pages=True)


def _decisions(columns: list[str], actions: LoggedActions) -> Cases:
    return replace(actions.logged_cases, context=actions.features(columns).take(actions.row))


def _candidates(columns: list[str], actions: LoggedActions) -> Features:
    return actions.features(columns).with_categories(actions.batch.item)


def _score(model: PlackettLuce, columns: list[str], actions: LoggedActions) -> np.ndarray:
    return model.score(_candidates(columns, actions))
