"""What keeps a verdict open, and the odds that a plan closes it.

The true lift is taken as normal about the forecast, with the spread of all that a remedy would
clear up. A remedy is enough once the narrower interval will likely lie on one side of each line:
its assurance, which unlike power allows for the forecast being off (O'Hagan et al. 2005).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

from rankreplay.estimators import Estimate
from rankreplay.estimators.uncertainty import SAMPLING, normal_quantile
from rankreplay.evaluation.advice.plans import LogSize, Plan
from rankreplay.evaluation.conclusions import Evaluation
from rankreplay.evaluation.verdict import Judgement
from rankreplay.outcomes.curve import PLAUSIBLE_STEEPNESS
from rankreplay.scenario.decision import Decision

_Z, _NORMAL = normal_quantile(0.95), NormalDist()
# Clicks on shuffled pages pin the curve's steepness to this standard error over their root.
_STEEPNESS_ERROR = 2.0
# The sources that fall with the root of the log's length.
_SHRINKING = (SAMPLING, "parameters", "item_history", "misfit")


@dataclass(frozen=True)
class OpenQuestion:
    """On which side of a line does a lift lie? All are turned so that above is good."""

    margin: float  # Of the lift over the line.
    down: float  # How far its interval reaches each way.
    up: float
    sources: Mapping[str, float]
    noise: float | None  # Of one request, as in an A/B test.

    def odds(self, plan: Plan, size: LogSize, strictness: float = 1.0) -> tuple[float, float]:
        """The probabilities that it will then lie surely above, and surely below."""
        down, up, spread = self.after(plan, size)
        if not spread:
            return float(self.margin > down * strictness), float(self.margin < -up)
        above, below = self.margin - down * strictness, -self.margin - up
        return _NORMAL.cdf(above / spread), _NORMAL.cdf(below / spread)

    def after(self, plan: Plan, size: LogSize) -> tuple[float, float, float]:
        """The next interval's reach each way, and the standard deviation of its centre."""
        if plan.remedy == "pilot":
            assert plan.share is not None
            split = plan.share * (1 - plan.share) * plan.length * size.requests
            if not self.noise or not math.isfinite(self.noise):
                return math.inf, math.inf, 0.0
            se = self.noise / math.sqrt(split)
            return _Z * se, _Z * se, math.hypot((self.down + self.up) / 2 / _Z, se)

        shrinking = sum(self.sources.get(name, 0) for name in _SHRINKING) / 2
        rest = self.down + self.up - 2 * shrinking
        cleared = 0.0
        if plan.remedy == "log_losers":
            cleared = self.sources.get("losers", 0)
        elif plan.remedy == "shuffle":
            assert plan.share is not None
            clicks = plan.share * plan.length * size.requests * size.clicks
            span = max(PLAUSIBLE_STEEPNESS) - min(PLAUSIBLE_STEEPNESS)
            left = 2 * _Z * _STEEPNESS_ERROR / math.sqrt(clicks) / span
            cleared = self.sources.get("curve", 0) * max(1 - left, 0)
        is_rounding = rest <= 1e-9 * (self.down + self.up)
        kept = 0.0 if is_rounding else max(1 - cleared / rest, 0)
        # More of the same log adds to this one. Any other remedy starts a new one.
        is_added = plan.remedy == "more_requests"
        shrink = 1 / (plan.length + is_added)
        down, up = (
            shrinking * math.sqrt(shrink) + kept * max(reach - shrinking, 0)
            for reach in (self.down, self.up)
        )
        moves = shrinking * math.sqrt(1 - shrink if is_added else 1 + shrink)
        return down, up, math.hypot(moves, cleared / 2) / _Z


def open_questions(found: Evaluation, verdict: Judgement, decision: Decision) -> list[OpenQuestion]:
    """The metric's, and then each open guardrail's. Empty if none is open, or one cannot close."""
    concerns, metric = found.concerns, decision.metric
    if verdict.verdict != "inconclusive" or concerns.fatal:
        return []
    lines = [(metric, decision.sign * decision.min_lift, decision.sign)]
    for rail in verdict.guardrails:
        if rail.least is not None and (rail.lift_low is None or rail.lift_low < rail.least):
            lines += [(rail.outcome, rail.least, 1)] * (rail.status == "unsure")
        if rail.most is not None and (rail.lift_high is None or rail.lift_high > rail.most):
            lines += [(rail.outcome, rail.most, -1)] * (rail.status == "unsure")
    questions = []
    for name, line, sign in lines:
        ends = _ends(found.forecast(name))
        if ends is None or name in concerns.by_outcome:
            return []
        low, lift, high = sorted(sign * (one - line) for one in ends)
        # Importance weights have sampling error alone, unless the log lacks some of the policy.
        sources = found.sources.get(name) or {
            "unsupported" if concerns.width else SAMPLING: high - low
        }
        questions.append(
            OpenQuestion(lift, lift - low, high - lift, sources, found.noise.get(name))
        )
    return questions if len(questions) > 1 or questions[0].margin <= questions[0].down else []


def _ends(found: Estimate) -> tuple[float, float, float] | None:
    """With the lift between them, or the middle of a range."""
    low, high = found.lift_low, found.lift_high
    if low is None or high is None or math.isclose(low, high, abs_tol=1e-8):
        return None
    return low, (low + high) / 2 if found.lift is None else found.lift, high
