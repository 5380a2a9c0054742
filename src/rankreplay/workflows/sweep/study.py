"""`sweep`: a forecast at each point of a grid, the frontier, and comparisons on equal terms."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from rankreplay.base.progress import progress
from rankreplay.evaluation.conclusions import Evaluation
from rankreplay.evaluation.evaluator import Evaluator
from rankreplay.evaluation.inputs import Inputs
from rankreplay.outcomes.worth import lower_is_better, outcome_names
from rankreplay.policies.ranker import Ranker
from rankreplay.report.kinds import SweepResult
from rankreplay.results.parts import Estimates
from rankreplay.results.run import DecisionRule
from rankreplay.results.sweep import OperatingPoint
from rankreplay.scenario.load import ScenarioSource
from rankreplay.scenario.schema import Scenario
from rankreplay.workflows.job import provenance, started
from rankreplay.workflows.sweep.grid import (
    Settings,
    Variant,
    at_point,
    grid_of,
    settings_of,
    with_variants,
)
from rankreplay.workflows.sweep.matching import at_equal_load, at_equal_revenue, unmatchable
from rankreplay.workflows.sweep.recommending import GridPoint, recommend

Terms = Literal["equal_load", "equal_revenue"]
_SELECTED = (
    "Each interval holds for its own point. The best of many looks better than it is. With a "
    "[decision], the recommended point is judged on users that did not choose it."
)


def sweep(
    scenario: ScenarioSource,
    log: Any = None,
    *,
    history: Any = None,
    cluster: str | None = None,
    allow_pickle: bool = False,
) -> SweepResult:
    """Forecast every point of the scenario's `[sweep]`. The arguments are those of `run`."""
    with started(scenario, log, history, cluster, allow_pickle) as job:
        variants, grid = grid_of(job.scenario)
        with job.open(with_variants(job.scenario, variants)) as inputs:
            return _sweep(job.scenario, inputs, variants, grid)


def _sweep(
    scenario: Scenario, inputs: Inputs, variants: list[Variant], grid: list[Settings]
) -> SweepResult:
    evaluator = Evaluator.of(inputs, max(int(point.get("slots", 0)) for point in grid))
    notes: list[str] = []
    wanted: list[tuple[Terms | None, Variant, Settings]] = [
        (None, one, point) for one in variants for point in grid
    ]
    for variant in variants:
        if variant.name != scenario.baseline:
            wanted += [
                (terms, variant, at) for terms, at in _equal_terms(evaluator, variant, notes)
            ]
    rankers = [at_point(inputs.rankers[variant.name], point) for _, variant, point in wanted]
    rankers = [ranker for ranker, _ in evaluator.prepared(rankers)[1:]]
    baseline, *found = evaluator.evaluate(rankers)

    axes = outcome_names(scenario)
    on_grid = found[: len(variants) * len(grid)]
    on_frontier = iter(frontier([_merits(scenario, one, axes) for one in on_grid]))
    points, matched = [], []
    for (terms, variant, _), ranker, one in zip(wanted, rankers, found, strict=True):
        named = {"policy": variant.policy, "constants": dict(variant.constants)}
        if terms:
            matched.append(_point(ranker, one, terms=terms, **named))
        else:
            points.append(_point(ranker, one, frontier=next(on_frontier), **named))
        notes += _cautions(variant.policy, one)
    decision, recommended = None, None
    if "decision" in scenario.model_fields_set:
        decision = DecisionRule(**scenario.decision.model_dump(exclude_none=True))
        each = zip(wanted, rankers, on_grid, strict=False)
        chosen = recommend(evaluator, [GridPoint(v, at, r, one) for (_, v, at), r, one in each])
        if isinstance(chosen, str):
            notes.insert(0, f"No point is recommended: {chosen}.")
        else:
            recommended = chosen
    return SweepResult(
        decision=decision,
        recommended=recommended,
        requests=inputs.log.requests,
        baseline=scenario.baseline,
        columns=inputs.opened[0].columns,
        notes=list(dict.fromkeys([*notes, *evaluator.notes, _SELECTED])),
        checks=evaluator.checks,
        swept=list(
            dict.fromkeys([*(name for one in variants for name in one.constants), *grid[0]])
        ),
        frontier_outcomes=axes,
        lower_is_better=lower_is_better(scenario),
        baseline_point=_point(inputs.baseline, baseline),
        points=points,
        matched=matched,
        provenance=provenance(inputs, scenario),
    )


def _merits(scenario: Scenario, found: Evaluation, axes: Sequence[str]) -> list[float]:
    """Higher is better, and no forecast is worst of all."""
    values = {name: found.forecast(name).value for name in axes}
    return [-math.inf if one is None else scenario.sign_of(k) * one for k, one in values.items()]


def frontier(points: Sequence[Sequence[float]]) -> list[bool]:
    """Whether each point is one that no other beats: as good in every value, and better in one."""
    best: list[tuple[float, ...]] = []
    for point in sorted(set(map(tuple, points)), reverse=True):
        if not any(all(a >= b for a, b in zip(other, point, strict=True)) for other in best):
            best.append(point)
    return [tuple(point) in best and max(point) > -math.inf for point in points]


def _point(ranker: Ranker, found: Evaluation, **more: Any) -> OperatingPoint:
    return OperatingPoint(
        outcomes={name: Estimates(forecast=one) for name, one in found.forecasts.items()},
        ad_load=found.load,
        ad_load_lift=found.load_lift,
        unsupported_share=found.unsupported_share,
        **settings_of(ranker),
        **more,
    )


def _equal_terms(
    evaluator: Evaluator, variant: Variant, notes: list[str]
) -> Iterator[tuple[Terms, Settings]]:
    ranker = evaluator.inputs.rankers[variant.name]
    if why := unmatchable(evaluator.baseline, ranker):
        notes += [f"{variant.policy} is not compared on equal terms: {why}."] * bool(ranker.auction)
        return
    progress(f"Matching {variant.name} to the baseline")
    beside = evaluator.compare(ranker)
    if not (point := at_equal_load(beside, ranker)):
        notes.append(f"No reserve gives {variant.name} the baseline's ad load.")
        return
    yield "equal_load", point
    if point := at_equal_revenue(beside, ranker):
        yield "equal_revenue", point
    else:
        notes.append(f"No squash gives {variant.name} the baseline's revenue at its ad load.")


def _cautions(policy: str, found: Evaluation) -> Iterator[str]:
    """What would stand in the way of a verdict, if a point had one."""
    concerns = found.concerns
    for concern in (*concerns.fatal, *concerns.by_outcome.values()):
        yield f"{policy}: {concern.reason}"
    if concerns.unvouched:
        yield (
            f"{policy}: its forecasts hold only if it was not trained on these requests. Say so "
            "with `held_out = true`."
        )
