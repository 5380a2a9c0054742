"""Of the plans that would likely settle a verdict, the one that costs least."""

import math

from rankreplay.evaluation.ab_size import rounded_up
from rankreplay.evaluation.advice.plans import LogSize, Plan, plans_for
from rankreplay.evaluation.advice.questions import open_questions
from rankreplay.evaluation.conclusions import Evaluation
from rankreplay.evaluation.verdict import Judgement, z_among
from rankreplay.results.run import Advice
from rankreplay.scenario.decision import Decision

_ASSURANCE = 0.85  # Above 80%, since small true lifts are commoner than a normal allows.
# Few A/B tests could confirm a gain below this. It is not worth settling a lift that can be no
# more, nor waiting for so many times the log to get an interval as narrow.
_SMALL_LIFT, _LONG_WAIT = 0.005, 20


def advise(
    found: Evaluation, verdict: Judgement, decision: Decision, candidates: int, size: LogSize
) -> Advice | None:
    """None unless the width of an interval is what keeps the verdict open."""
    questions = open_questions(found, verdict, decision)
    if not questions or not size.clicks > 0:
        return None
    main, *rails = questions
    open_one = next((one for one in questions if one.margin <= one.down), main)
    sources = open_one.sources
    widest = max(sources, key=sources.__getitem__)
    strictness = z_among(candidates) / z_among(1)

    def is_enough(plan: Plan) -> bool:
        above, below = main.odds(plan, size, strictness)
        return below + above * math.prod(sum(one.odds(plan, size)) for one in rails) >= _ASSURANCE

    def cost(plan: Plan) -> float:
        at_risk = max(-(found.forecast("clicks").lift_low or 0), 0)
        loss = at_risk if plan.remedy == "pilot" else size.shuffle_loss
        return (plan.share or 0) * loss * plan.length * size.requests * size.clicks

    def with_waiting(plan: Plan) -> float:
        """Until it is settled, a gain that may be real is forgone."""
        hoped = (max(main.margin, 0) + max(main.margin + main.up, 0)) / 4
        return cost(plan) + hoped * plan.length * size.requests * size.clicks

    def is_too_near(plan: Plan) -> bool:
        return plan.length > _LONG_WAIT and sum(open_one.after(plan, size)[:2]) < _SMALL_LIFT

    at_best = main.margin + main.up
    too_small = open_one is main and (at_best <= 0 or at_best + decision.min_lift < _SMALL_LIFT)
    plans = filter(is_enough, plans_for(sources, size))
    best = min(plans, key=lambda one: (with_waiting(one), one.length, one.share or 0), default=None)
    if too_small or best is None or is_too_near(best):
        return Advice(
            widest=widest,
            too_small=too_small,
            remedy=None,
            share=None,
            requests=None,
            days=None,
            cost=None,
        )
    requests = rounded_up(best.length * size.requests)
    return Advice(
        widest=widest,
        too_small=False,
        remedy=best.remedy,
        share=best.share,
        requests=requests,
        days=size.requests_per_day and requests / size.requests_per_day,
        cost=cost(best),
    )
