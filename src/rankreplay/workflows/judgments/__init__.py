"""`judgments`: how much users like each key, with the effect of its positions taken out."""

from typing import Any

import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.evaluation.evaluator import Evaluator
from rankreplay.evaluation.scores import has_role
from rankreplay.logs.files.file import plain_name
from rankreplay.scenario.load import ScenarioSource
from rankreplay.scenario.schema import LOGGED, Scenario
from rankreplay.workflows.job import started
from rankreplay.workflows.judgments.estimates import FIGURES, judge_keys


def judgments(
    scenario: ScenarioSource,
    log: Any = None,
    *,
    history: Any = None,
    cluster: str | None = None,
    allow_pickle: bool = False,
) -> pl.DataFrame:
    """A row for each key that the log showed: its columns, its probability of a click in the top
    slot as `judgment`, a 95% interval from `low` to `high`, and its `impressions`.

    The arguments are those of `run`.
    """
    with started(scenario, log, history, cluster, allow_pickle) as job:
        key = job.scenario.clicks.key
        if key is None:
            key = [role for role in ("query", "item") if has_role(job.scenario, job.log, role)]
        if not key or set(key) & set(FIGURES):
            raise InputError(
                f"Judgments need a key to be made for, whose columns are not named as {FIGURES}. "
                'Give one, as in [clicks] key = ["query", "item"].'
            )
        with job.open(_baseline_alone(job.scenario), labels=key) as inputs:
            if not inputs.log.clicks:
                raise InputError("The log has no clicks, so there is nothing to judge by.")
            basis = Evaluator.of(inputs).replay
            if fatal := basis.audit.concerns.fatal:
                raise InputError(
                    f"This log gives no judgments. {fatal[0].reason} {fatal[0].remedy}"
                )
            item = {"item", plain_name(inputs.opened[0].columns.get("item", ""))}
            return judge_keys(basis, sorted(key, key=lambda name: plain_name(name) in item))


def _baseline_alone(scenario: Scenario) -> Scenario:
    """Judgments are there to test candidates, so no candidate's score may shape them."""
    policies = {
        name: one
        for name, one in scenario.policies.items()
        if name == scenario.baseline and one.ranks and not one.draws
    }
    return Scenario.model_construct(
        baseline=scenario.baseline if policies else LOGGED,
        policies=policies,
        **{name: getattr(scenario, name) for name in _ABOUT_THE_LOG},
    )


_ABOUT_THE_LOG = (
    *("slots", "seed", "holdout", "constants", "log", "history", "clicks"),
    *("auction", "rules", "budgets"),
)
