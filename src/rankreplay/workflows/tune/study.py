"""`tune`: search on one part of the log, and run the winner on another."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rankreplay.report.kinds import TuneResult
from rankreplay.results.parts import paths_in
from rankreplay.results.tune import Winner
from rankreplay.scenario.load import ScenarioSource
from rankreplay.workflows.job import provenance, started
from rankreplay.workflows.run import run_on
from rankreplay.workflows.tune.space import Attempt, best_of
from rankreplay.workflows.tune.tuner import Tuner, narrowed
from rankreplay.workflows.tune.winner import destinations, with_winners, write_winner


def tune(
    scenario: ScenarioSource,
    log: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    history: Any = None,
    cluster: str | None = None,
    allow_pickle: bool = False,
) -> TuneResult:
    """Search the scenario's `[tune]`. `out` is a file to write the winner to, as a scenario.

    The other arguments are those of `run`.
    """
    read = [scenario] if isinstance(scenario, str | os.PathLike) else []
    with started(scenario, log, history, cluster, allow_pickle) as job:
        start = narrowed(job.scenario)
        scenario = job.scenario.model_copy(update={"constants": start.constants})
        assert scenario.tune is not None
        with job.open(start, scenario.tune.features, list(scenario.tune.constants)) as inputs:
            read += [file for one in inputs.opened for file in one.files]
            read += paths_in(scenario.model_dump())
            paths = destinations(scenario, Path(out), map(Path, read)) if out else []
            tuner = Tuner.of(scenario, inputs)
            attempts = tuner.search(scenario.tune.objective)

        winner, report, notes = None, None, [*inputs.notes, *tuner.notes]
        if best := best_of(attempts):
            name = "tuned" if scenario.baseline != "tuned" else "retuned"
            final = with_winners(scenario, {name: tuner.policy_of(best)}, tuner.holdout)
            with job.open(final) as held_out:
                report = run_on(held_out)
            paths = paths and write_winner(final, name, paths)
            winner = Winner(policy=name, trial=attempts.index(best), **best.as_trial())
            tuner.parts["report"], notes = report.requests, [*notes, *report.notes]
        else:
            paths, notes = [], [no_winner(attempts), *notes]
    return TuneResult(
        requests=inputs.log.requests,
        columns=inputs.opened[0].columns,
        baseline=scenario.baseline,
        policy=tuner.policy,
        objective=scenario.tune.objective,
        constraints=scenario.tune.model_dump(exclude_none=True)["constraints"],
        parts=tuner.parts,
        notes=list(dict.fromkeys(notes)),
        checks=report.checks if report else [],
        winner=winner,
        report=report,
        written=list(map(str, paths)),
        trials=[attempt.as_trial() for attempt in attempts],
        provenance=provenance(inputs, scenario),
    )


def no_winner(attempts: Sequence[Attempt]) -> str:
    if any(attempt.value is not None for attempt in attempts):
        return "No trial met the constraints. Loosen them, widen the ranges or allow more trials."
    why = attempts[0].problem or "the objective is undefined on this log"
    return f"No trial could be valued: {why}."
