"""From a policy's totals to its estimates, and above all to the forecast and its interval."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rankreplay.audit.findings import Leeway
from rankreplay.estimators import (
    Bound,
    Estimate,
    Formula,
    Sums,
    Totals,
    Uncertainty,
    dm,
    dr,
    estimate,
    iw,
    jackknife,
    revised,
    sniw,
    used_buckets,
    widened,
    width_by_source,
)
from rankreplay.estimators.diagnostics import ALARM_LEVEL
from rankreplay.estimators.ratios import PER, ratio_formula
from rankreplay.estimators.uncertainty import Limits

# Once what no data decides spans the whole of the baseline, any one number would mislead.
_WIDEST_WITH_A_POINT = 1.0
_NO_LIFT = dict.fromkeys(("lift", "lift_low", "lift_high", "lift_se"))


class OutcomeEstimates(NamedTuple):
    by_estimator: dict[str, Estimate]
    sources: dict[str, float]  # Each one's part of the width of the forecast lift's interval.


@dataclass(frozen=True, eq=False)
class Measured:
    """One outcome of one policy, beside the baseline's under the same models."""

    new: Totals
    old: Totals | None
    uncertainty: Uncertainty
    leeway: Mapping[str, Leeway]
    is_clicks: bool
    has_propensities: bool
    as_logged: bool  # Rows are valued where they were logged, which takes no model.

    def forecast(self) -> OutcomeEstimates:
        """The click model's answer, or with exact propensities that of `dr` if it is sharper."""
        if self.as_logged:
            return self._finished(self._sampled(iw), Uncertainty())
        uncertainty, sampled = self._with_misfit(), self._sampled(dm)
        if "shrunk" in self.new:
            unshrunk, sampled = sampled, self._sampled(_shrunk)
            uncertainty = _with_bounds(uncertainty, shrinkage=_reaching(sampled, unshrunk))
        found = self._finished(sampled, uncertainty)
        if self.has_propensities and not any(map(_is_unexplored, self._sides)):
            exact = self._finished(self._sampled(dr), Uncertainty())
            return min(found, exact, key=lambda one: _width(one.by_estimator["forecast"]))
        return found

    def others(self, misses: tuple[bool, bool], signs: Collection[int]) -> dict[str, Estimate]:
        """`misses` says whether the baseline, and the policy, show rows that the log did not.
        `signs` are those of what such a row may add."""
        if self.has_propensities:
            misses = self.old is not None and _is_unexplored(self.old), _is_unexplored(self.new)
        modelled, is_exact = (
            self._with_misfit(),
            self.as_logged or (self.has_propensities and not any(misses)),
        )
        # Position weights rest on the learned curve, and so have the model's error too.
        weighted = Uncertainty() if self.has_propensities or self.as_logged else modelled
        found = {
            # The history rule has an error that nothing here measures, and so no interval.
            "history": _bare(self._sampled(_history)) if "history" in self.new else Estimate(),
            "dm": self._widened(self._sampled(dm), modelled),
            "iw": self._one_sided(self._widened(self._sampled(iw), weighted), misses, signs),
            "sniw": Estimate(),
            "dr": self._widened(self._sampled(dr), Uncertainty() if is_exact else modelled),
        }
        if self.has_propensities:
            found["sniw"] = _bare(self._sampled(sniw)) if any(misses) else self._sampled(sniw)
        if all(one.has_point for one in self.leeway.values()):
            return found
        return {name: without_lift(one) for name, one in found.items()}

    @property
    def _sides(self) -> list[Totals]:
        return [self.new] if self.old is None else [self.new, self.old]

    @property
    def _limits(self) -> Limits:
        """No more clicks than placements, and nothing below 0 unless a reward is."""
        most = max(side.total("rows") / side.total("requests") for side in self._sides)
        is_signed = any(
            (sums < 0).any()
            for side in self._sides
            for name, sums in side.sums.items()
            if name.removeprefix(PER) == "direct"
        )
        return -math.inf if is_signed else 0.0, most if self.is_clicks else math.inf

    def _sampled(self, formula: Formula) -> Estimate:
        return estimate(formula, self.new, self.old, limits=self._limits)

    def _with_leeway(self, sampled: Estimate, uncertainty: Uncertainty) -> Uncertainty:
        core = widened(sampled, uncertainty, limits=self._limits)
        if core.lift_low is None or core.lift_high is None:
            return uncertainty
        bounds = {}
        for name, (multiples, slack) in (
            (k, (v.multiples, v.slack)) for k, v in self.leeway.items()
        ):
            ends = np.outer(multiples, [core.lift_low, core.lift_high])
            down, up = ends.min() - slack - core.lift_low, ends.max() + slack - core.lift_high
            bounds[name] = Bound(down, up, down, up)
        return _with_bounds(uncertainty, **bounds)

    def _widened(self, sampled: Estimate, uncertainty: Uncertainty) -> Estimate:
        return widened(sampled, self._with_leeway(sampled, uncertainty), limits=self._limits)

    def _finished(self, sampled: Estimate, uncertainty: Uncertainty) -> OutcomeEstimates:
        whole = self._with_leeway(sampled, uncertainty)
        found = widened(sampled, whole, limits=self._limits)
        unsupported = uncertainty.bounds.get("unsupported", Bound())
        is_open = unsupported.lift_up - unsupported.lift_down > _WIDEST_WITH_A_POINT
        if is_open or not all(one.has_point for one in self.leeway.values()):
            found = revised(found, lift=None, value=None)
        return OutcomeEstimates(
            {"forecast": found}, width_by_source(sampled, whole, limits=self._limits)
        )

    def _one_sided(
        self, found: Estimate, misses: tuple[bool, bool], signs: Collection[int]
    ) -> Estimate:
        """What the log never showed counts as nothing, so each end that it could move is open."""
        old, new = misses
        ends = ["high" if sign > 0 else "low" for sign in signs if new]
        if self.old is None or not np.array_equal(self.new.sums["direct"], self.old.sums["direct"]):
            ends += [f"lift_{end}" for end in ends]
            ends += ["lift_low" if sign > 0 else "lift_high" for sign in signs if old]
        return revised(found, **dict.fromkeys(ends))

    def _with_misfit(self) -> Uncertainty:
        variances = self.uncertainty.lift_variances
        if self.old is None or self.old is self.new:
            return self.uncertainty
        error = misfit(self._residuals(self.new), self._residuals(self.old), self.has_propensities)
        return replace(self.uncertainty, lift_variances={**variances, "misfit": error**2})

    def _residuals(self, side: Totals) -> Totals:
        return side


class MeasuredRatio(Measured):
    """Its totals are from `ratio_totals`, and each estimator's formula is taken on both parts."""

    def _sampled(self, formula: Formula) -> Estimate:
        return super()._sampled(ratio_formula(formula))

    def _residuals(self, side: Totals) -> Totals:
        """Each bucket's part of the ratio, and of its first-order error."""
        sums, bottom = side.sums, np.float64(side.total(f"{PER}direct"))
        residual = sums["residual"] - side.total("direct") / bottom * sums[f"{PER}residual"]
        return Totals({"direct": sums["direct"] / bottom, "residual": residual / bottom})


def without_lift(found: Estimate) -> Estimate:
    return revised(found, **_NO_LIFT)


def misfit(new: Totals, old: Totals, by_propensity: bool) -> float:
    """The model's error in the lift, as far as the logged clicks show one beyond their noise:

        sqrt(max(correction ** 2 - noise ** 2, 0))

    The doubly robust correction tests the model on the rows that move or leave the page.
    """
    if not abs(old.total("direct")) > 0:
        return 0.0
    used, ratio = used_buckets(new, old), new.total("direct") / old.total("direct")
    ours, theirs = (jackknife(lambda s: s["residual"], side, used) for side in (new, old))
    gap = ours.minus(theirs, ratio)
    if not gap.has_spread:
        return 0.0
    unseen = math.hypot(gap.rise, gap.fall) * by_propensity  # The heaviest rows may lack a click.
    size, noise = (
        abs(one / old.total("direct")) for one in (gap.value, math.hypot(gap.se, unseen))
    )
    # Heavy weights can make the test far noisier than any likely error. It then says little.
    likely_error = 0.01 + 0.1 * abs(ratio - 1)
    say = 1.0 if size > 3.5 * noise else 1 / (1 + (noise / likely_error) ** 2)
    return say * math.sqrt(max(size**2 - noise**2, 0))


def _shrunk(s: Sums) -> np.ndarray:
    return s["shrunk"] / s["requests"]


def _history(s: Sums) -> np.ndarray:
    return s["history"] / s["requests"]


def _is_unexplored(totals: Totals) -> bool:
    """Whether the weights surely average less than 1, as where the logger never shows some rows."""
    mean = estimate(lambda s: s["weight"] / s["rows"], totals, level=ALARM_LEVEL)
    return mean.high is None or mean.high < 1 - 1e-3


def _bare(found: Estimate) -> Estimate:
    """With no interval, unless both sides are the same, which no error can part."""
    ends = 0.0 if found.lift_low == found.lift_high == 0 else None
    return Estimate(value=found.value, lift=found.lift, lift_low=ends, lift_high=ends)


def _with_bounds(uncertainty: Uncertainty, **bounds: Bound) -> Uncertainty:
    more = {}
    for name, bound in bounds.items():
        own = uncertainty.bounds.get(name, Bound())
        more[name] = Bound(
            *(a + b for a, b in zip(vars(own).values(), vars(bound).values(), strict=True))
        )
    return replace(uncertainty, bounds={**uncertainty.bounds, **more})


def _reaching(start: Estimate, other: Estimate) -> Bound:
    value = (other.value or 0) / start.value - 1 if start.value else 0.0
    lift = (other.lift or 0) - (start.lift or 0)
    return Bound(min(value, 0), max(value, 0), min(lift, 0), max(lift, 0))


def _width(found: Estimate) -> tuple[float, float]:
    def span(low: float | None, high: float | None) -> float:
        return math.inf if low is None or high is None else high - low

    return span(found.lift_low, found.lift_high), span(found.low, found.high)
