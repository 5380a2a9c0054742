"""What would settle an inconclusive verdict, and at what cost.

The true lift is taken as normal about the forecast, with the spread of all that a remedy would
clear up. A remedy is enough once the narrower interval will likely lie on one side of each line:
its assurance, which unlike power allows for the forecast being off (O'Hagan et al. 2005).
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from rankreplay.audit.concerns import Concerns
from rankreplay.estimators import Estimate
from rankreplay.estimators.uncertainty import SAMPLING, normal_quantile
from rankreplay.evaluation.ab_size import rounded_up
from rankreplay.evaluation.conclusions import Evaluation
from rankreplay.evaluation.inputs import Inputs
from rankreplay.evaluation.traffic import weighted_requests
from rankreplay.evaluation.verdict import Judgement, z_among
from rankreplay.outcomes.curve import PLAUSIBLE_STEEPNESS
from rankreplay.report import numbers
from rankreplay.results.offline import OfflineMetrics, PositionBin
from rankreplay.results.run import Advice, DailyTraffic, Remedy
from rankreplay.scenario.decision import Decision

_Z, _NORMAL = normal_quantile(0.95), NormalDist()
_ASSURANCE = 0.85  # Above 80%, since small true lifts are commoner than a normal allows.
# As multiples of this log.
_LENGTHS = (0.5, 1, 1.5, 2, 3, 4, 6, 8, 11, 15, 20, 25, 30, 40, 50, 70, 100, 140, 200, 300, 500)
_SHUFFLED, _PILOTED = (0.01, 0.02, 0.05, 0.1, 0.2), (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
# Few A/B tests could confirm a gain below this. It is not worth settling a lift that can be no
# more, nor waiting for so many times the log to get an interval as narrow.
_SMALL_LIFT, _LONG_WAIT = 0.005, 20
_FEWEST_SHUFFLED_CLICKS = 400  # Twice what it takes for a curve to be learned from them.
# Clicks on shuffled pages pin the curve's steepness to this standard error over their root.
_STEEPNESS_ERROR = 2.0
# Sources that fall with the root of the log's length, and what every source is called.
_FALLING = {
    SAMPLING: "sampling error",
    "parameters": "the click model's error",
    "item_history": "the items' short histories",
    "misfit": "the click model's misfit",
}
_NAMES = _FALLING | {
    "result_lists": "how far whole lists stray from their forecast",
    "curve": "the unknown position curve",
    "losers": "the missing losers",
    "unsupported": "placements that the log never showed",
    "logger": "the unknown logging policy",
}


class LogSize(NamedTuple):
    requests: float  # That the log stands for.
    clicks: float  # For each request, under the baseline.
    requests_per_day: float | None
    shuffle_loss: float  # The share of its clicks that a shuffled page loses.

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        baseline: Evaluation,
        traffic: DailyTraffic | None,
        offline: OfflineMetrics | None,
        curve: np.ndarray | None,
    ) -> "LogSize":
        """`offline` is that of any score, for the log's own clicks by position."""
        bins = offline.calibration.by_position if offline and offline.calibration else []
        return cls(
            weighted_requests(inputs.log),
            baseline.forecast("clicks").value or 0.0,
            traffic.requests_per_day if traffic else None,
            _shuffle_loss(bins, curve) if bins and curve is not None else 0.0,
        )


class _Plan(NamedTuple):
    remedy: Remedy
    length: float
    share: float | None = None


@dataclass(frozen=True)
class _Question:
    """On which side of a line does a lift lie? All are turned so that above is good."""

    margin: float  # Of the lift over the line.
    down: float  # How far its interval reaches each way.
    up: float
    sources: Mapping[str, float]
    noise: float | None  # Of one request, as in an A/B test.

    def odds(self, plan: _Plan, size: LogSize, strictness: float = 1.0) -> tuple[float, float]:
        """The probabilities that it will then lie surely above, and surely below."""
        down, up, spread = self.after(plan, size)
        if not spread:
            return float(self.margin > down * strictness), float(self.margin < -up)
        above, below = self.margin - down * strictness, -self.margin - up
        return _NORMAL.cdf(above / spread), _NORMAL.cdf(below / spread)

    def after(self, plan: _Plan, size: LogSize) -> tuple[float, float, float]:
        """The next interval's reach each way, and the standard deviation of its centre."""
        if plan.remedy == "pilot":
            assert plan.share is not None
            split = plan.share * (1 - plan.share) * plan.length * size.requests
            if not self.noise or not math.isfinite(self.noise):
                return math.inf, math.inf, 0.0
            se = self.noise / math.sqrt(split)
            return _Z * se, _Z * se, math.hypot((self.down + self.up) / 2 / _Z, se)

        falling = sum(self.sources.get(name, 0) for name in _FALLING) / 2
        rest = self.down + self.up - 2 * falling
        cleared = 0.0
        if plan.remedy == "log_losers":
            cleared = self.sources.get("losers", 0)
        elif plan.remedy == "shuffle":
            assert plan.share is not None
            clicks = plan.share * plan.length * size.requests * size.clicks
            span = max(PLAUSIBLE_STEEPNESS) - min(PLAUSIBLE_STEEPNESS)
            left = 2 * _Z * _STEEPNESS_ERROR / math.sqrt(clicks) / span
            cleared = self.sources.get("curve", 0) * max(1 - left, 0)
        kept = max(1 - cleared / rest, 0) if rest > 0 else 0.0
        # More of the same log adds to this one. Any other remedy starts a new one.
        is_added = plan.remedy == "more_requests"
        shrink = 1 / (plan.length + is_added)
        down, up = (
            falling * math.sqrt(shrink) + kept * max(reach - falling, 0)
            for reach in (self.down, self.up)
        )
        moves = falling * math.sqrt(1 - shrink if is_added else 1 + shrink)
        return down, up, math.hypot(moves, cleared / 2) / _Z


def advise(
    found: Evaluation, verdict: Judgement, decision: Decision, candidates: int, size: LogSize
) -> Advice | None:
    """None unless the width of an interval is what keeps the verdict open."""
    questions = _questions(found, verdict, decision)
    if not questions or not size.clicks > 0:
        return None
    main, *rails = questions
    open_one = next((one for one in questions if one.margin <= one.down), main)
    sources = open_one.sources
    widest = max(sources, key=sources.__getitem__)
    strictness = z_among(candidates) / z_among(1)

    def is_enough(plan: _Plan) -> bool:
        above, below = main.odds(plan, size, strictness)
        return below + above * math.prod(sum(one.odds(plan, size)) for one in rails) >= _ASSURANCE

    def cost(plan: _Plan) -> float:
        at_risk = max(-(found.forecast("clicks").lift_low or 0), 0)
        loss = at_risk if plan.remedy == "pilot" else size.shuffle_loss
        return (plan.share or 0) * loss * plan.length * size.requests * size.clicks

    def with_waiting(plan: _Plan) -> float:
        """Until it is settled, a gain that may be real is forgone."""
        hoped = (max(main.margin, 0) + max(main.margin + main.up, 0)) / 4
        return cost(plan) + hoped * plan.length * size.requests * size.clicks

    def is_too_near(plan: _Plan) -> bool:
        return plan.length > _LONG_WAIT and sum(open_one.after(plan, size)[:2]) < _SMALL_LIFT

    at_best = main.margin + main.up
    too_small = open_one is main and (at_best <= 0 or at_best + decision.min_lift < _SMALL_LIFT)
    plans = filter(is_enough, _plans(sources, size))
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


def in_words(advice: Advice, concerns: Concerns) -> str:
    """Any fault in the scenario or the log comes first: a narrower interval would not mend it."""
    said = [one.remedy for one in concerns.blocking[:1]]
    widest = _NAMES.get(advice.widest, advice.widest.replace("_", " "))
    said.append(f"The widest part of the interval is {widest}.")
    if advice.too_small:
        said.append("Even at best, the lift is too small to be worth settling.")
    elif advice.requests is None:
        said.append(
            "The forecast's distance from the line is too small to be worth settling, though a "
            "longer log may move it."
        )
    else:
        length = f"{numbers.rough_count(advice.requests)} requests"
        length = f"{numbers.days(max(advice.days, 1))} ({length})" if advice.days else length
        share, cost = f"{advice.share or 0:.0%}", numbers.rough_count(rounded_up(advice.cost or 0))
        step = {
            "more_requests": f"log another {length}",
            "shuffle": f"shuffle {share} of pages for {length}, and mark them as randomised",
            "log_losers": f"log the candidates that lost, with scores and any bids, for {length}",
            "pilot": f"pilot it on {share} of traffic for {length}",
        }[str(advice.remedy)]
        price = (
            f"{'up to' if advice.remedy == 'pilot' else 'about'} {cost}" if advice.cost else "no"
        )
        said.append(f"To settle it, {step}. That costs {price} clicks.")
    if concerns.width and not concerns.blocking and advice.remedy in (None, "pilot"):
        said.append(f"For a log that tells more: {concerns.width.remedy}")
    if concerns.unvouched:
        said.append("It also needs `held_out = true`, if it was not trained on these requests.")
    return " ".join(filter(None, said))


def _shuffle_loss(bins: Sequence[PositionBin], curve: np.ndarray) -> float:
    """A shuffled page gives each of its items the mean examination."""
    shown, clicks = np.array([(one.impressions, one.clicks) for one in bins], float).T
    examined = curve.take([one.position for one in bins], mode="clip")
    shuffled = (clicks / examined).sum() * np.average(examined, weights=shown)
    return max(float(1 - shuffled / clicks.sum()), 0.0) if clicks.any() else 0.0


def _questions(found: Evaluation, verdict: Judgement, decision: Decision) -> list[_Question]:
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
        questions.append(_Question(lift, lift - low, high - lift, sources, found.noise.get(name)))
    return questions if len(questions) > 1 or questions[0].margin <= questions[0].down else []


def _ends(found: Estimate) -> tuple[float, float, float] | None:
    """With the lift between them, or the middle of a range."""
    low, high = found.lift_low, found.lift_high
    if low is None or high is None or math.isclose(low, high, abs_tol=1e-8):
        return None
    return low, (low + high) / 2 if found.lift is None else found.lift, high


def _plans(sources: Mapping[str, float], size: LogSize) -> Iterator[_Plan]:
    yield from (_Plan("more_requests", length) for length in _LENGTHS)
    if sources.get("losers"):
        yield from (_Plan("log_losers", length) for length in _LENGTHS)
    for length, share in product(_LENGTHS, _SHUFFLED if sources.get("curve") else ()):
        if share * length * size.requests * size.clicks >= _FEWEST_SHUFFLED_CLICKS:
            yield _Plan("shuffle", length, share)
    yield from (_Plan("pilot", length, share) for length, share in product(_LENGTHS, _PILOTED))
