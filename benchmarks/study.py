"""How far tuning on AUC, and on the forecast, falls short of the best trial's true lift.

    python benchmarks/study.py REQUESTS TRIALS FIRST_SEED SEEDS

It runs the library's study on fresh marketplaces. Every trial of either search is trained as a
winner would be, and graded by its exact lift in clicks at equal revenue.
"""

import sys
from statistics import mean

from rankreplay.experiments.tuning_study.grading import true_lifts
from rankreplay.scenario.library import find
from rankreplay.scenario.load import read_scenario
from rankreplay.simulator.configured import simulate
from rankreplay.workflows.job import started
from rankreplay.workflows.tune.space import best_of
from rankreplay.workflows.tune.tuner import Tuner, narrowed


def grade(requests, trials, seed):
    """The true lifts of the best trial, of AUC's winner, and of the forecast's."""
    settings = {"simulation.requests": requests, "simulation.seed": seed, "tune.trials": trials}
    scenario = read_scenario(find("study"), [f"{key}={value}" for key, value in settings.items()])
    (world, log), features = simulate(scenario.simulation), scenario.tune.features
    with started(scenario, log, None, None, False) as job:
        with job.open(narrowed(scenario), features) as inputs:
            tuner = Tuner.of(scenario, inputs)
            searches = [tuner.search("auc", constrained=False), tuner.search("clicks")]
        lifts = {}
        for model in {tuner.model(one.settings) for attempts in searches for one in attempts}:
            found = true_lifts(world, model(log.select(features)), scenario, "prod").equal_revenue
            lifts[model] = found["clicks"] if found else 0.0  # Production would stay.
    return max(lifts.values()), *(lifts[tuner.model(best_of(one).settings)] for one in searches)


if __name__ == "__main__":
    requests, trials, first, seeds = map(int, sys.argv[1:])
    rows = []
    for seed in range(first, first + seeds):
        rows.append(grade(requests, trials, seed))
        print(seed, "best {:+.2%}, AUC {:+.2%}, forecast {:+.2%}".format(*rows[-1]), flush=True)
    by_auc, by_forecast = (mean(row[0] - row[at] for row in rows) for at in (1, 2))
    print(f"Mean shortfall: AUC {by_auc:.2%}, forecast {by_forecast:.2%}")
