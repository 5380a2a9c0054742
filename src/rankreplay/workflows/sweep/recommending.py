"""Choose a point on some users, and judge it on the others.

Each part has its own click model. One that had seen both would carry the luck that made a point
look best into the forecast that judges it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.hashing import draw
from rankreplay.base.progress import progress
from rankreplay.estimators import Estimate
from rankreplay.evaluation.conclusions import Evaluation
from rankreplay.evaluation.evaluator import Evaluator
from rankreplay.evaluation.verdict import gain_of, judge
from rankreplay.logs.parts import part_of
from rankreplay.policies.ranker import Ranker
from rankreplay.results.parts import Estimates
from rankreplay.results.sweep import Recommended
from rankreplay.scenario.decision import Decision, limits_of
from rankreplay.workflows.sweep.grid import Settings, Variant

_NO_GAIN = 1e-9  # The baseline's own point differs from it by rounding alone.


class GridPoint(NamedTuple):
    variant: Variant
    settings: Settings
    ranker: Ranker  # With any budgets already spent, since that takes the whole log.
    found: Evaluation  # On the whole log.


def recommend(whole: Evaluator, points: Sequence[GridPoint]) -> Recommended | str:
    """The recommended point, or why there is none."""
    inputs, decision = whole.inputs, whole.inputs.scenario.decision
    valued = [
        index
        for index, one in enumerate(points)
        if one.found.forecast(decision.metric).lift is not None
    ]
    if not valued:
        return f"the log gives no point a lift in {decision.metric}"
    # A click model reads only a sample of a long log, so choosing takes just half as many.
    share = min(whole.replay.sample.membership.share, 1) / 2
    parts = [
        replace(
            inputs,
            log=part_of(inputs.log, partial(_in_part, inputs.scenario.seed, share, chooses)),
            rankers=inputs.rankers | {whole.baseline.name: whole.baseline},
        )
        for chooses in (True, False)
    ]
    choosing, judging = parts
    if not all(part.log.requests for part in parts):
        return "the log has too few users to choose on some and judge on others"

    progress("Choosing a point")
    lifts = _lifts(Evaluator.of(choosing), [points[index].ranker for index in valued])
    merits = {
        index: merit
        for index, own in zip(valued, lifts, strict=True)
        if (merit := _merit(own, points[index].found, decision))
    }
    if not merits:
        within = " within the guardrails" * bool(decision.guardrails)
        return f"none improves {decision.metric}{within}"

    progress("Judging the chosen point")
    best = max(merits, key=merits.__getitem__)
    variant, settings, ranker, on_the_whole = points[best]
    evaluator = Evaluator.of(judging)
    found = evaluator.with_bids_held(ranker, evaluator.evaluate([ranker], in_detail=True)[1])
    # The whole log's audit can find what a part of it is too short to show.
    concerns = on_the_whole.concerns + found.concerns
    concerns.scope = found.concerns.scope or concerns.scope
    verdict = judge(variant.policy, found.forecasts, decision, concerns, 1, found.why.matched_load)
    return Recommended(
        policy=variant.policy,
        point=best,
        settings={**variant.constants, **settings},
        outcomes={name: Estimates(forecast=one) for name, one in found.forecasts.items()},
        parts={"selection": choosing.log.requests, "report": judging.log.requests},
        **vars(verdict),
    )


def _in_part(seed: int, share: float, chooses: bool, batch: Batch) -> np.ndarray:
    return (draw(batch.unit, "choice of a point", seed) < share) == chooses


def _lifts(evaluator: Evaluator, rankers: Sequence[Ranker]) -> list[dict[str, float]]:
    evaluator.prepared(rankers)  # Fits every score's models together.
    return [evaluator.compare(one).lifts() for one in rankers]


def _merit(
    lifts: Mapping[str, float], whole: Evaluation, decision: Decision
) -> tuple[bool, bool, float] | None:
    """None for a point that gains nothing, or breaks a guardrail.

    The best point lies at a guardrail's edge, where no verdict could be reached. So one that clears
    its lines by the width of its interval comes first. The whole log gives only that width.
    """
    limits = limits_of(decision.guardrails)
    if not {decision.metric, *limits} <= lifts.keys():
        return None
    gain = decision.sign * lifts[decision.metric]
    if gain <= _NO_GAIN or any(one.excess(lifts[name]) > _NO_GAIN for name, one in limits.items()):
        return None
    moved = {name: _moved(whole.forecast(name), lift) for name, lift in lifts.items()}
    rails = judge("", moved, decision, whole.concerns, 1).guardrails
    holds = all(rail.status == "holds" for rail in rails)
    least = gain_of(moved[decision.metric], decision).lift_low
    return holds and least is not None and least > decision.min_lift, holds, gain


def _moved(found: Estimate, lift: float) -> Estimate:
    """The same interval, about another lift."""
    low, high = (
        None if end is None or found.lift is None else end - found.lift + lift
        for end in (found.lift_low, found.lift_high)
    )
    return Estimate(lift=lift, lift_low=low, lift_high=high)
