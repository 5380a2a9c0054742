"""From a policy's totals to all that is known of it, short of the verdict."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from rankreplay.audit.concerns import Concerns
from rankreplay.audit.findings import Leeway
from rankreplay.estimators import Estimate, Totals, Uncertainty
from rankreplay.estimators.ratios import ratio_totals
from rankreplay.evaluation.ab_size import ratio_noise, relative_noise
from rankreplay.evaluation.comparison import Comparison, Pair
from rankreplay.evaluation.estimates import Measured, MeasuredRatio, without_lift
from rankreplay.evaluation.explain import Explanation, explain, page_figures
from rankreplay.evaluation.grounds import concerns_of, unsupported_share
from rankreplay.evaluation.inputs import Inputs
from rankreplay.evaluation.listings import Listings
from rankreplay.evaluation.off_policy import WeightedPolicy
from rankreplay.evaluation.segments import Breakdown
from rankreplay.evaluation.shown_only import WITH_LOSERS, may_prefer_losers
from rankreplay.evaluation.totals import LogTotals, SideKey
from rankreplay.evaluation.uncertainty import uncertainties, under_other_curves
from rankreplay.evaluation.verdict import flip_point, gain_of
from rankreplay.outcomes.curve import PLAUSIBLE_STEEPNESS, power_curve
from rankreplay.outcomes.events import CLICK
from rankreplay.results.run import (
    Advertisers,
    BiddersAnswer,
    CurveLift,
    CurveRange,
    OffPolicy,
    PageFigures,
    Queries,
    Segment,
)


class Summed(NamedTuple):
    """What the last pass gave."""

    totals: LogTotals
    breakdowns: dict[str, Breakdown]
    listings: Listings
    in_detail: bool  # Otherwise only forecasts are wanted.


@dataclass(frozen=True, eq=False)
class Evaluation:
    estimates: dict[str, dict[str, Estimate]]  # By outcome, then by estimator.
    concerns: Concerns
    unsupported_share: float | None
    noise: dict[str, float]  # Each outcome's standard deviation over one request, over its mean.
    sources: dict[str, dict[str, float]] = field(default_factory=dict)  # Of each forecast's width.
    load: float = math.nan  # Items shown per request,
    load_lift: float | None = None  # and its lift.
    leak: str | None = None
    page: PageFigures | None = None
    why: Explanation = field(default_factory=Explanation)
    curve_range: CurveRange | None = None
    segments: dict[str, list[Segment]] = field(default_factory=dict)
    advertisers: Advertisers | None = None
    queries: Queries | None = None
    off_policy: OffPolicy | None = None
    bidders: BiddersAnswer | None = None
    at_equal_spend: dict[str, float] = field(default_factory=dict)

    def forecast(self, outcome: str) -> Estimate:
        return self.estimates.get(outcome, {}).get("forecast") or Estimate()

    @property
    def forecasts(self) -> dict[str, Estimate]:
        return {outcome: self.forecast(outcome) for outcome in self.estimates}


def conclude(comparison: Comparison, summed: Summed, key: SideKey) -> Evaluation:
    basis, totals = comparison.basis, summed.totals
    inputs, is_candidate = basis.inputs, key[1] >= 0
    by_curve = under_other_curves(comparison)
    estimates, sources = _estimates(comparison, summed, key, uncertainties(comparison, by_curve))
    unsupported = 0.0 if comparison.basis.values_as_logged else unsupported_share(comparison)
    page, before = totals.pages[key], totals.pages[key[0], -1].total("impressions")
    concerns = concerns_of(
        comparison, unsupported, sources.get(inputs.scenario.decision.metric, {})
    )
    found = Evaluation(
        estimates,
        _with_ratios(concerns, inputs) if is_candidate else Concerns(),
        unsupported,
        _noise(inputs, totals, estimates),
        sources,
        page.total("impressions") / page.total("requests"),
        page.total("impressions") / before - 1 if before else None,
        leak.reason if is_candidate and (leak := comparison.models.leak) else None,
    )
    if not summed.in_detail:
        return found
    found = replace(
        found,
        page=page_figures(
            page,
            *(found.forecast(name).value for name in ("clicks", "revenue")),
            catalogue=summed.listings.catalogue(key)
            if "item" in inputs.log.roles
            else (None, None),
        ),
    )
    if not is_candidate:
        return found

    sides, breakdowns = ((key[0], -1), key), summed.breakdowns
    lifts = {name: one for name, one in found.forecasts.items() if one.lift is not None}
    has_movers = inputs.has_advertisers and "clicks" in lifts
    return replace(
        found,
        why=explain(comparison, found.forecast("clicks").lift),
        curve_range=_curve_range(comparison, found, by_curve),
        segments={
            name: breakdowns[name].segments(sides, lifts) for name in inputs.scenario.segments
        },
        advertisers=breakdowns["advertiser"].movers(sides, list(lifts), page.total("requests"))
        if has_movers
        else None,
        queries=summed.listings.movers(*sides, inputs.opened[0].names)
        if "clicks" in lifts
        else None,
    )


def conclude_weighted(
    inputs: Inputs,
    summed: Summed,
    name: str,
    weighted: WeightedPolicy,
    replayed: Evaluation | None,
    judged: bool,
) -> Evaluation:
    """A policy that is not `judged` by its weights only gains their estimates."""
    if replayed and replayed.leak:
        return replayed
    if replayed and not judged:
        estimates = {
            key: own | weighted.estimates.get(key, {}) for key, own in replayed.estimates.items()
        }
        return replace(replayed, estimates=estimates, off_policy=weighted.off_policy)
    return Evaluation(
        weighted.estimates,
        _with_ratios(weighted.concerns, inputs) + Concerns(unvouched=name in inputs.unvouched),
        weighted.unsupported_share,
        _noise(inputs, summed.totals, weighted.estimates),
        page=weighted.page,
        segments=weighted.segments,
        off_policy=weighted.off_policy,
    )


def _estimates(
    comparison: Comparison, summed: Summed, key: SideKey, uncertain: dict[str, Uncertainty]
) -> tuple[dict[str, dict[str, Estimate]], dict[str, dict[str, float]]]:
    totals, audit, is_candidate = summed.totals, comparison.models.audit, key[1] >= 0
    leak = comparison.models.leak if is_candidate else None
    if leak and leak.is_gross:
        return {one.name: {"forecast": Estimate()} for one in comparison.outcomes}, {}
    audit = audit if is_candidate else comparison.basis.audit
    leeway = _leeway(comparison) if is_candidate else {}
    baseline, withheld = (key[0], -1), () if leak else audit.allowance.no_forecast
    if withheld is None and comparison.basis.lacks_clicks:  # Weights miss what was never shown.
        withheld = tuple(comparison.modelled - {"clicks"}) or None
    estimates, sources = {}, {}
    before, after = (_by_outcome(comparison, totals, side) for side in (baseline, key))
    parts = comparison.basis.inputs.scenario.ratio_parts()
    for name in after:
        measured = (MeasuredRatio if name in parts else Measured)(
            after[name],
            before.get(name),
            _with_bids_missed(comparison, uncertain.get(name, Uncertainty())),
            leeway,
            is_clicks=name == "clicks",
            has_propensities=comparison.basis.has_propensities,
            as_logged=comparison.basis.values_as_logged,
        )
        estimates[name], sources[name] = measured.forecast()
        if summed.in_detail:
            old, new = (bool(totals.pages[side].total("unlogged")) for side in (baseline, key))
            estimates[name] |= measured.others((old, new), comparison.signs(name))
        if withheld is not None and {name, *parts.get(name, ())} & set(withheld or [name]):
            estimates[name] = {k: without_lift(v) for k, v in estimates[name].items()} | {
                "forecast": Estimate()
            }
            del sources[name]
    return estimates, sources


def _with_ratios(concerns: Concerns, inputs: Inputs) -> Concerns:
    """What keeps an outcome from deciding keeps its ratios from it too."""
    of_parts = {
        name: concerns.by_outcome[part]
        for name, parts in inputs.scenario.ratio_parts().items()
        for part in parts
        if part in concerns.by_outcome
    }
    return concerns + Concerns(by_outcome=of_parts)


def _with_bids_missed(comparison: Comparison, uncertainty: Uncertainty) -> Uncertainty:
    """Bids come to rest a little off their fixed point, since each auction is won whole."""
    multipliers = comparison.new.served.ranker.multipliers
    if multipliers is None or not multipliers.miss:
        return uncertainty
    variances = {**uncertainty.lift_variances, "bidders": multipliers.miss**2}
    return replace(uncertainty, lift_variances=variances)


def _by_outcome(comparison: Comparison, totals: LogTotals, side: SideKey) -> dict[str, Totals]:
    found = {name: own for (key, name), own in totals.outcomes.items() if key == side}
    return found | {
        one.name: ratio_totals(found[one.top.name], found[one.bottom.name])
        for one in comparison.ratios
        if {one.top.name, one.bottom.name} <= found.keys()
    }


def _leeway(comparison: Comparison) -> dict[str, Leeway]:
    found = comparison.models.audit.leeway
    for name, leeway in found.items():
        if leeway.reach:
            reach = np.array(leeway.reach)
            old, new = (
                side.rates.modelled(CLICK) @ reach[side.rates.placements.position]
                for side in comparison.sides
            )
            return {name: replace(leeway, slack=max(leeway.multiples) * abs(new / old - 1))}
    return found | {"losers": WITH_LOSERS} if may_prefer_losers(comparison) else found


def _noise(
    inputs: Inputs, totals: LogTotals, estimates: dict[str, dict[str, Estimate]]
) -> dict[str, float]:
    noise = {
        name: relative_noise(one, "user" in inputs.log.roles)
        for name, one in totals.observed.items()
    }
    for name, (top, bottom) in inputs.scenario.ratio_parts().items():
        if {top, bottom} <= totals.observed.keys():
            noise[name] = ratio_noise(totals.observed[top], totals.observed[bottom])
    clicks = estimates.get("clicks", {}).get("forecast", Estimate()).value
    if not inputs.log.clicks and clicks:  # The log holds candidates alone, so clicks are Poisson.
        noise["clicks"] = clicks**-0.5
    return noise


def _curve_range(
    comparison: Comparison, found: Evaluation, by_curve: list[dict[str, Pair]]
) -> CurveRange | None:
    decision = comparison.basis.inputs.scenario.decision
    main, slots = found.forecast(decision.metric), comparison.new.served.ranker.slots
    if (
        comparison.basis.curve.source != "assumed"
        or main.lift is None
        or comparison.basis.values_as_logged
    ):
        return None
    pairs = (comparison.with_ratios(one)[decision.metric] for one in by_curve)
    ratios = [float((new - old) / abs(old)) for old, new in pairs]
    shifts = [ratio - ratios[len(ratios) // 2] for ratio in ratios]
    flip = flip_point(
        gain_of(main, decision),
        [decision.sign * one for one in shifts],
        PLAUSIBLE_STEEPNESS,
        decision.min_lift,
    )
    return CurveRange(
        curves=[
            CurveLift(values=power_curve(steepness, slots)[1:].tolist(), lift=main.lift + shift)
            for steepness, shift in zip(PLAUSIBLE_STEEPNESS, shifts, strict=True)
        ],
        flips_at=None if flip is None else power_curve(flip, slots)[1:].tolist(),
    )
