"""From a candidate's forecasts to a verdict, with one plain reason and what to do next."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from rankreplay.audit.concerns import Concern, Concerns
from rankreplay.estimators import Estimate
from rankreplay.estimators.uncertainty import normal_quantile
from rankreplay.report.numbers import lift as signed
from rankreplay.results.offline import OfflineMetrics
from rankreplay.results.parts import Lift, Verdict
from rankreplay.results.run import Guardrail, MatchedLoad
from rankreplay.scenario.decision import Decision, LiftLimits, limits_of

_ROUNDING = 1e-9  # An unchanged total that is summed in another order moves by less.


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    to_settle: str | None
    guardrails: list[Guardrail]
    judged: bool  # Whether the log could have shown harm, had there been any.


def judge(
    name: str,
    forecasts: Mapping[str, Estimate],
    decision: Decision,
    concerns: Concerns,
    candidates: int,
    matched_load: MatchedLoad | None = None,
) -> Judgement:
    metric, main = decision.metric, forecasts.get(decision.metric, Estimate())
    guardrails = [
        _guardrail(
            outcome, limits, forecasts.get(outcome, Estimate()), outcome not in concerns.by_outcome
        )
        for outcome, limits in limits_of(decision.guardrails).items()
    ]
    verdict, (reason, remedy) = _decide(main, decision, concerns, guardrails, candidates)
    if verdict == "promising" and concerns.unvouched:
        verdict, remedy = (
            "inconclusive",
            "If it was, replay only later requests, with [log] evaluate_from.",
        )
        reason = (
            f"If `{name}` was not trained on these requests, it is promising at {_figures(main)}. "
            "Say so with `held_out = true`."
        )
    if main.lift is not None and not concerns.fatal:
        if main.lift > 0 and decision.sign > 0 and matched_load:
            reason += _more_ads(main.lift, matched_load, metric)
        reason += f" {concerns.scope}" * bool(concerns.scope)
    deciding = {one: forecasts.get(one, Estimate()) for one in (metric, *decision.guardrails)}
    can_tell = not concerns.fatal and all(
        outcome not in concerns.by_outcome and None not in (found.lift, found.lift_low)
        for outcome, found in deciding.items()
    )
    return Judgement(
        verdict, reason, remedy or None, guardrails, can_tell or verdict != "inconclusive"
    )


def gain_of(main: Estimate, decision: Decision) -> Estimate:
    """The metric's lift, with a move towards the goal counted as positive."""
    if decision.sign > 0:
        return main
    lift, low, high = (
        None if one is None else -one for one in (main.lift, main.lift_high, main.lift_low)
    )
    return Estimate(lift=lift, lift_low=low, lift_high=high, lift_se=main.lift_se)


def z_among(candidates: int) -> float:
    """The standard errors that make a gain sure. The best of many needs more (Bonferroni)."""
    return normal_quantile(1 - 0.05 / candidates)


def flip_point(
    main: Estimate, shifts: Sequence[float], steepness: Sequence[float], min_lift: float
) -> float | None:
    """The steepness nearest to the assumed one at which the verdict under a known curve changes.

    `shifts` moves the lift for each steepness, and the middle one is the assumed curve.
    """
    if main.lift_low is None or main.lift_high is None:
        return None
    low, high, middle = main.lift_low - min(shifts), main.lift_high - max(shifts), len(shifts) // 2
    crossings = []
    for end, bar in ((low, min_lift), (high, _harm_line(min_lift))):
        gaps = [end + shift - bar for shift in shifts]
        for k in range(len(gaps) - 1):
            if gaps[k] * gaps[k + 1] < 0:
                part = gaps[k] / (gaps[k] - gaps[k + 1])
                crossings.append(steepness[k] + part * (steepness[k + 1] - steepness[k]))
    return min(crossings, key=lambda at: abs(at - steepness[middle]), default=None)


def offline_disagreement(
    offline: OfflineMetrics | None, main: Estimate, decision: Decision
) -> str | None:
    """A sentence, where AUC or RIG surely moves one way and the forecast surely does not."""
    gain, metric = gain_of(main, decision), decision.metric
    low, high = gain.lift_low, gain.lift_high
    if offline is None or main.lift is None or low is None or high is None:
        return None
    changes = {name.upper(): offline.interval(name) for name in ("auc", "rig")}
    better = [
        f"{name} {one.change:+.4f}" for name, one in changes.items() if (one.change_low or 0) > 0
    ]
    worse = [
        f"{name} {one.change:+.4f}" for name, one in changes.items() if (one.change_high or 0) < 0
    ]
    replay = f"but the replay says {metric} {signed(main.lift)}."
    if better and (high < 0 or decision.sign * main.lift <= 0):
        return f"Offline metrics say better ({', '.join(better)}), {replay}"
    if worse and low > 0:
        return f"Offline metrics say worse ({', '.join(worse)}), {replay}"
    return None


def _decide(
    main: Estimate,
    decision: Decision,
    concerns: Concerns,
    guardrails: list[Guardrail],
    candidates: int,
) -> tuple[Verdict, Concern]:
    metric, bar, gain = decision.metric, decision.min_lift, gain_of(main, decision)
    least = f"the minimum lift of {signed(decision.sign * bar)}"
    if concerns.fatal:
        return "inconclusive", concerns.fatal[0]
    for rail in guardrails:
        if rail.status == "fails":
            return "harmful", Concern(
                f"{_says(rail.outcome, rail)}, past its guardrail of {_limits(rail)}.", ""
            )
    if metric in concerns.by_outcome:
        return "inconclusive", concerns.by_outcome[metric]
    if gain.lift_low is None or gain.lift_high is None:
        return "inconclusive", Concern(
            f"This log gives no interval for the lift in {metric}.",
            "Log more requests, with clicks under the baseline, and see the notes.",
        )
    says = _says(metric, main) + ", where lower is better" * (decision.sign < 0)
    if gain.lift_high < _harm_line(bar) - _ROUNDING:
        return "harmful", Concern(f"{says}.", "")
    if max(-gain.lift_low, gain.lift_high) <= _ROUNDING:
        return "inconclusive", Concern(
            f"It changes nothing that bears on {metric} in this log.", ""
        )
    if gain.lift_high <= bar:
        return "inconclusive", Concern(f"{says}, short of {least}.", "")
    if gain.lift_low <= bar:
        if concerns.width:
            return "inconclusive", Concern(
                f"{says}: {concerns.width.reason}", concerns.width.remedy
            )
        target = "no change" if bar == 0 else least
        return "inconclusive", Concern(
            f"{says}, which this log cannot tell from {target}.", "Log more requests."
        )
    if concerns.blocking:
        return "inconclusive", Concern(
            f"{says}, but {concerns.blocking[0].reason}", concerns.blocking[0].remedy
        )
    margin = (z_among(candidates) - z_among(1)) * (main.lift_se or 0)
    if gain.lift_low - margin <= bar:
        reason = f"{says}, which could be luck among {candidates} candidates."
        return "inconclusive", Concern(reason, "Run this candidate alone on a fresh log.")
    for rail in guardrails:
        if rail.status != "holds":
            cause = concerns.by_outcome.get(rail.outcome)
            reason = f"{says}, but {rail.outcome} may break its guardrail of {_limits(rail)}."
            return "inconclusive", Concern(reason, cause.remedy if cause else "Log more requests.")
    return "promising", Concern(f"{says}{', and the guardrails hold' * bool(guardrails)}.", "")


def _harm_line(min_lift: float) -> float:
    """A minimum lift below 0 accepts that much of a loss."""
    return min(min_lift, 0.0)


def _guardrail(outcome: str, limits: LiftLimits, found: Estimate, can_decide: bool) -> Guardrail:
    low = -math.inf if found.lift_low is None else found.lift_low
    high = math.inf if found.lift_high is None else found.lift_high
    least = -math.inf if limits.min is None else limits.min - _ROUNDING
    most = math.inf if limits.max is None else limits.max + _ROUNDING
    status: Literal["holds", "fails", "unsure"] = "unsure"
    if can_decide and least <= low and high <= most:
        status = "holds"
    elif can_decide and (high < least or low > most):
        status = "fails"
    rail = Guardrail(
        outcome=outcome,
        least=limits.min,
        status=status,
        lift=found.lift,
        lift_low=found.lift_low,
        lift_high=found.lift_high,
    )
    return rail if limits.max is None else rail.model_copy(update={"most": limits.max})


def _limits(rail: Guardrail) -> str:
    return " to ".join(signed(end) for end in (rail.least, rail.most) if end is not None)


def _says(outcome: str, found: Lift) -> str:
    return f"The forecast for {outcome} is {_figures(found)}"


def _figures(found: Lift) -> str:
    ends = " to ".join(
        "unbounded" if end is None else signed(end) for end in (found.lift_low, found.lift_high)
    )
    return f"anywhere from {ends}" if found.lift is None else f"{signed(found.lift)} ({ends})"


def _more_ads(lift: float, matched_load: MatchedLoad, metric: str) -> str:
    if (matched := matched_load.outcomes.get(metric)) is None:
        return ""
    how = "mostly just shows" if matched < lift / 2 else "also shows"
    extra = matched_load.extra_load
    return f" It {how} {extra:.1%} more ads: at matched ad load the lift is {signed(matched)}."
