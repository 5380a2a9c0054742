"""`study`: one click model tuned on AUC against one tuned on the forecast.

Both searches get the same users, space, number of trials and first proposals. Both winners
are trained on all of those users, and the scenario's `match` sets their operating point. A
simulated log's truth is read only afterwards, to grade them.
"""

from dataclasses import replace
from typing import Any

from rankreplay.base.errors import InputError
from rankreplay.base.progress import progress
from rankreplay.evaluation.inputs import Inputs
from rankreplay.experiments.tuning_study.grading import (
    AUC,
    SIMULATION,
    can_grade,
    coverage,
    summary_of,
    true_lifts,
    true_winner,
)
from rankreplay.report.kinds import StudyResult
from rankreplay.results.parts import Estimates
from rankreplay.results.study import Round, SearchPath, TunedModel
from rankreplay.scenario.load import ScenarioSource, load_scenario
from rankreplay.scenario.schema import Scenario
from rankreplay.simulator import Simulation
from rankreplay.simulator.configured import simulate
from rankreplay.workflows.job import Job, provenance, started
from rankreplay.workflows.run import run_on
from rankreplay.workflows.tune.space import best_of
from rankreplay.workflows.tune.study import no_winner
from rankreplay.workflows.tune.tuner import Tuner, narrowed
from rankreplay.workflows.tune.winner import with_winners

MOST_SEEDS = 100


def study(
    scenario: ScenarioSource,
    log: Any = None,
    *,
    seeds: int = 1,
    history: Any = None,
    cluster: str | None = None,
    allow_pickle: bool = False,
) -> StudyResult:
    """Each further seed is a fresh marketplace, or a fresh split of a given log."""
    scenario = load_scenario(scenario)
    _check(scenario, seeds)
    rounds: list[Round] = []
    notes: list[str] = []
    for offset in range(seeds):
        progress("Tuning both models", offset + 1, seeds)
        own, world, frame = scenario.model_copy(update={"seed": scenario.seed + offset}), None, log
        if log is None and scenario.log.path is None and scenario.simulation:
            seed = scenario.simulation.seed + offset
            world, frame = simulate(scenario.simulation.model_copy(update={"seed": seed}))
        with started(own, frame, history, cluster, allow_pickle) as job:
            one, inputs = _contest(job, world, notes)
        rounds.append(one)
    return StudyResult(
        baseline=scenario.baseline,
        summary=summary_of(rounds),
        rounds=rounds,
        columns=inputs.opened[0].columns,
        notes=list(dict.fromkeys(notes)),
        provenance=provenance(inputs, job.scenario.model_copy(update={"seed": scenario.seed})),
    )


def _check(scenario: Scenario, seeds: int) -> None:
    tune = scenario.tune
    if tune is None or not tune.features:
        raise InputError(
            "The study trains click models. Name their columns, as in [tune] features = "
            '["query_length", "ad_age"].'
        )
    if tune.is_offline:
        raise InputError("The study sets AUC against [tune] objective. Make that an outcome.")
    if tune.operating:
        raise InputError(
            f"AUC cannot see [tune] {next(iter(tune.operating))}, so the contest would be unfair. "
            'Leave it out: match = "revenue" sets the operating point of both models.'
        )
    if not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"seeds is {seeds}. Give a number from 1 to {MOST_SEEDS}.")


def _contest(job: Job, world: Simulation | None, notes: list[str]) -> tuple[Round, Inputs]:
    scenario, tune = job.scenario, job.scenario.tune
    assert tune is not None
    seed = world.market.seed if world else scenario.seed
    with job.open(narrowed(scenario), tune.features) as inputs:
        tuner = Tuner.of(scenario, inputs)
        searches = {
            AUC: tuner.search("auc", constrained=False),
            SIMULATION: tuner.search(tune.objective),
        }
        winners = {name: best for name, attempts in searches.items() if (best := best_of(attempts))}
        if best := winners.get(AUC):
            served = tuner.attempt(best.settings, tune.objective)
            winners[AUC] = replace(served, value=best.value, shortfall=0.0)
    notes += [*inputs.notes, *tuner.notes]
    notes += [
        f"Seed {seed}, {name}: {no_winner(searches[name])}"
        for name in searches
        if name not in winners
    ]

    final = with_winners(
        scenario, {name: tuner.policy_of(best) for name, best in winners.items()}, tuner.holdout
    )
    with job.open(final) as held_out:
        report = run_on(held_out)
    if world and not can_grade(scenario, tuner.policy):
        world = None
        notes.append("There is no true result: the scenario's rules differ from the simulator's.")
    notes += report.notes

    models: dict[str, TunedModel | None] = dict.fromkeys(searches)
    for name, best in winners.items():
        entry, score = report.policies[name], tuner.model(best.settings)
        models[name] = TunedModel(
            **best.as_trial(),
            offline=entry.offline,
            outcomes={key: Estimates(forecast=one.forecast) for key, one in entry.outcomes.items()},
            verdict=entry.verdict or "inconclusive",
            truth=true_lifts(world, score(job.log.select(tune.features)), final, name)
            if world
            else None,
        )
    objectives = {AUC: "auc", SIMULATION: tune.objective}
    return Round(
        seed=seed,
        parts=tuner.parts | {"report": report.requests},
        trials={name: len(attempts) for name, attempts in searches.items()},
        paths={
            name: SearchPath(
                objective=objectives[name], trials=[one.as_trial() for one in attempts]
            )
            for name, attempts in searches.items()
        },
        baseline_offline=report.policies[scenario.baseline].offline,
        models=models,
        winner=true_winner(models),
        covered=coverage(models),
    ), inputs
