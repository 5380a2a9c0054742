"""Test the forecast where the answer is already in the log."""

from collections.abc import Sequence
from typing import Any

from rankreplay.base.errors import InputError
from rankreplay.evaluation.scores import has_role
from rankreplay.report.kinds import BacktestResult
from rankreplay.scenario.load import ScenarioSource
from rankreplay.workflows.backtest.arms import arms_of, predict_arms
from rankreplay.workflows.backtest.cases import check_observable
from rankreplay.workflows.backtest.lists import predict_lists
from rankreplay.workflows.backtest.reward_models import compare_reward_models
from rankreplay.workflows.backtest.scoring import (
    clear_cases,
    estimator_scores,
    noise_of,
    sign_score,
)
from rankreplay.workflows.job import provenance, started


def backtest(
    scenario: ScenarioSource,
    log: Any = None,
    *,
    depth: int = 3,
    min_pages: int = 150,
    reward_models: Sequence[Any] = (),
    repeats: int = 10,
    cluster: str | None = None,
    allow_pickle: bool = False,
) -> BacktestResult:
    """With an `arm` column, predict each arm from each other one. Without, hold out in turn every
    list of `depth` results that `min_pages` pages share, and predict it from the other pages."""
    with started(scenario, log, None, cluster, allow_pickle) as job:
        metric, by_arm = job.scenario.decision.metric, has_role(job.scenario, job.log, "arm")
        check_observable(job.scenario)
        if reward_models and not by_arm:
            raise InputError(
                "Reward models are compared across A/B arms. Name the column: "
                'columns = { arm = "variant" }.'
            )
        labels = (
            ["arm"] if by_arm else ["item"] + ["query"] * has_role(job.scenario, job.log, "query")
        )
        with job.open(labels=labels) as inputs:
            if metric == "revenue" and "price" not in inputs.log.roles:
                raise InputError(
                    "A backtest of revenue needs the logged price of each click. Add a price "
                    "column."
                )
            arms = arms_of(inputs.log) if by_arm else {}
            if by_arm:
                cases, checks, notes = predict_arms(inputs, arms)
            else:
                (cases, notes), checks = predict_lists(inputs, depth, min_pages), []
            clear, sign = clear_cases(cases), job.scenario.decision.sign
            return BacktestResult(
                design="arms" if by_arm else "lists",
                metric=metric,
                requests=inputs.log.requests,
                columns=inputs.opened[0].columns,
                notes=[*inputs.notes, *notes],
                checks=checks,
                estimators=estimator_scores(cases),
                offline={
                    name: sign_score([(sign * (one.offline.get(name) or 0), one) for one in clear])
                    for name in ("auc", "rig")
                },
                clear_cases=len(clear),
                noise=noise_of(cases),
                cases=cases,
                reward_models=compare_reward_models(inputs, arms, reward_models, repeats)
                if reward_models
                else [],
                provenance=provenance(inputs),
            )
