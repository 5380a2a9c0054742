"""Where each policy's score comes from, and what is done to it before the replay."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.errors import InputError
from rankreplay.base.progress import progress
from rankreplay.evaluation.inputs import Inputs
from rankreplay.evaluation.rankings import settle_rankings
from rankreplay.evaluation.recalibration import recalibrate
from rankreplay.logs import Wanted, columns_of
from rankreplay.logs.joined_scores import JoinedScores, read_scores
from rankreplay.logs.parts import Requests, changed, has_number
from rankreplay.logs.ranking import Ranking, read_ranking
from rankreplay.policies.calibrators import undo_downsampling
from rankreplay.policies.models import open_model
from rankreplay.scenario.schema import Scenario

Change = Callable[[Batch], dict[str, np.ndarray]]  # A batch's new numbers.


class Scores:
    """Ask for each policy's `wanted` before the log is opened, and `settle` after."""

    def __init__(self, scenario: Scenario, frame: Any, allow_pickle: bool) -> None:
        self._scenario, self._frame, self._allow_pickle = scenario, frame, allow_pickle
        self._joined: dict[str, JoinedScores] = {}
        self._rankings: dict[str, Ranking] = {}

    def wanted(self, name: str) -> Wanted:
        scenario, where = self._scenario, f"policies.{name}"
        policy = scenario.policies[name]
        bids = scenario.auction_of(name) and not policy.recalibrate
        rule: Any = "probability" if policy.negative_rate else "non_negative" if bids else "finite"
        if policy.model is not None:
            columns = columns_of(scenario.log, self._frame)
            model = open_model(policy, where, scenario.log, columns, self._allow_pickle)
            return Wanted(model.where, model, rule)
        if policy.scores is not None:
            where += ".scores"
            self._joined[name] = read_scores(policy.scores, where, name, scenario.log.columns, rule)
            return Wanted(where, self._joined[name].table, "any")  # `settle` reports the gaps.
        if policy.ranking is not None:
            where += ".ranking"
            ranking = read_ranking(policy.ranking, where, name, scenario.log.columns)
            if ranking.by == "query" and not has_role(scenario, self._frame, "query"):
                raise InputError(
                    f"{ranking.name} has a list for each query, and the log has no query column. "
                    'Name it, as in [log] columns = { query = "search_term" }.'
                )
            self._rankings[name] = ranking
            return Wanted(where, ranking, ids=ranking.columns)
        assert policy.score is not None
        return Wanted(f"{where}.score", policy.score, rule, constants=scenario.constants_of(name))

    @property
    def labels(self) -> list[str]:
        """The ids that rankings need as they were written."""
        return [name for one in self._rankings.values() for name in one.columns]

    def settle(self, inputs: Inputs) -> None:
        """Check the joins, and point each ranker at its adjusted score."""
        for name, policy in self._scenario.policies.items():
            if name in self._joined:
                _check_join(inputs, self._joined[name], str(inputs.rankers[name].score))
            if policy.ranks and policy.negative_rate:
                score = str(inputs.rankers[name].score)
                _adjust(inputs, name, "negative_rate", partial(_undo, score, policy.negative_rate))
            if policy.ranks and policy.recalibrate:
                progress(f"Recalibrating {name}")
                score, where = str(inputs.rankers[name].score), f"policies.{name}.recalibrate"
                # The model may have been trained on the history, so that is the second choice.
                log, history = inputs.log, inputs.history
                if not log.shown and history and has_number(history, score):
                    log = history
                fitted = recalibrate(log.map, score, policy.recalibrate, where)
                _adjust(inputs, name, "recalibrate", fitted)
        if self._rankings:
            settle_rankings(inputs, self._rankings)


def has_role(scenario: Scenario, frame: Any, role: str) -> bool:
    """Whether the log has a column for a role that is read only on demand."""
    if role in scenario.log.columns:
        return bool(scenario.log.columns[role])
    return role in (name.strip().lower() for name in columns_of(scenario.log, frame))


def _check_join(inputs: Inputs, joined: JoinedScores, score: str) -> None:
    matched_earlier = 0
    if inputs.history is not None:
        missing, _ = _gaps(inputs.history, score)
        matched_earlier = inputs.history.rows - missing
        if missing:  # A history need not be scored, but then none of it is.
            inputs.history = changed(
                inputs.history, partial(_with_numbers, partial(_without, score))
            )
    missing, hashes = _gaps(inputs.log, score)
    example = inputs.opened[0].ids_of(*hashes) if missing else {}
    inputs.notes += joined.mismatch(inputs.log.rows, missing, example, matched_earlier)


def _gaps(log: Requests, score: str) -> tuple[int, Any]:
    """How many rows have no score, and the hashes of the first one's request and item."""
    found = [gaps for gaps in log.map(partial(_gaps_in, score)) if gaps[0]]
    return sum(count for count, _ in found), found[0][1] if found else None


def _gaps_in(score: str, batch: Batch) -> tuple[int, Any]:
    if score not in batch.numbers:
        return batch.rows, None
    rows = np.flatnonzero(np.isnan(batch.numbers[score]))
    if not rows.size:
        return 0, None
    return rows.size, (batch.per_row(batch.request)[rows[0]], batch.item[rows[0]])


def _adjust(inputs: Inputs, name: str, step: str, compute: Callable[[Batch], np.ndarray]) -> None:
    """The result gets a new name, because another policy may share the score as it was."""
    ranker, adjusted = inputs.rankers[name], f"policies.{name}.{step}"
    change = partial(_with, adjusted, str(ranker.score), compute)
    inputs.rankers[name] = replace(ranker, score=adjusted)
    inputs.log = changed(inputs.log, partial(_with_numbers, change))
    if inputs.history is not None:
        inputs.history = changed(inputs.history, partial(_with_numbers, change))


def _with_numbers(change: Change, batch: Batch) -> Batch:
    return replace(batch, numbers=change(batch))


def _with(
    name: str, needs: str, compute: Callable[[Batch], np.ndarray], batch: Batch
) -> dict[str, np.ndarray]:
    return batch.numbers | {name: compute(batch)} if needs in batch.numbers else batch.numbers


def _without(name: str, batch: Batch) -> dict[str, np.ndarray]:
    return {other: values for other, values in batch.numbers.items() if other != name}


def _undo(score: str, negative_rate: float, batch: Batch) -> np.ndarray:
    return undo_downsampling(batch.numbers[score], negative_rate)
