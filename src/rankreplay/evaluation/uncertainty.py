"""Every term of the forecast's interval but sampling error. `estimators.intervals` adds them up.

Variances, which add in quadrature:

    parameters      the regressions' coefficients, curve and click models, by the delta method
    item_history    the random effects of keys, items and queries
    result_lists    how far whole lists stray from their forecast, where lists recur
    logger          a share of what an inferred logger adds to the lift
    misfit          the doubly robust correction, beyond its own noise (in `estimates`)

Bounds on what no data decides, which add up and stretch the interval:

    unsupported     placements unlike any logged: from no clicks to as many as there could be
    curve           the plausible position curves, where the log does not show one
    losers          the candidates and bids that a shown-only log lacks (in `shown_only`)
    shrinkage       back to the click model's own word (in `estimates`)
    and any leeway that the audit found, under the name of its check (in `estimates`)
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from rankreplay.estimators import Bound, Uncertainty
from rankreplay.evaluation.comparison import Comparison, Pair
from rankreplay.evaluation.shown_only import with_other_losers
from rankreplay.outcomes.events import CLICK
from rankreplay.outcomes.worth import Outcome, Ratio

# What a logger knew can be inferred from its order only to about this share.
_LOGGER_ERROR = 0.25


def uncertainties(
    comparison: Comparison, by_curve: list[dict[str, Pair]]
) -> dict[str, Uncertainty]:
    """By outcome. `by_curve` is from `under_other_curves`."""
    central_totals, found = comparison.with_ratios(comparison.totals), {}
    by_losers, by_support, by_curve = (
        list(map(comparison.with_ratios, totals))
        for totals in (with_other_losers(comparison), _if_unsupported(comparison), by_curve)
    )
    measures: list[Outcome | Ratio] = [*comparison.outcomes, *comparison.ratios]
    for outcome in measures:
        if (central := central_totals.get(name := outcome.name)) is None:
            continue
        bounds = {
            "unsupported": _bound((one[name] for one in by_support), central),
            "losers": _bound((one[name] for one in by_losers), central),
        }
        if (
            by_curve
        ):  # Those fits have only the sample's effects, so they are set against their own.
            bounds["curve"] = _bound(
                (one[name] for one in by_curve), by_curve[len(by_curve) // 2][name]
            )
        level, variances = _variances(comparison, outcome, central)
        found[name] = Uncertainty(
            level, variances, {k: v for k, v in bounds.items() if v != Bound()}
        )
    return found


def under_other_curves(comparison: Comparison) -> list[dict[str, Pair]]:
    """The totals under each plausible curve."""
    basis, predictions = comparison.basis, comparison.old.rates.predictions
    found: list[dict[str, Pair]] = []
    for curve, model in zip(basis.curve.plausible, comparison.models.other_curves, strict=True):
        predict = partial(model.predict, basis.probe, None)
        clicks = comparison.once(model, predict)
        other = replace(predictions, by_model={**predictions.by_model, CLICK.name: clicks})
        found.append(comparison.under(replace(basis.server, curve=curve), other).totals)
    return found


def _variances(
    comparison: Comparison, outcome: Outcome | Ratio, central: Pair
) -> tuple[float, dict[str, float]]:
    """The value's relative variance, and the lift's by source."""
    (old, new), basis, models = central, comparison.basis, comparison.models
    stakes, predictions = comparison.stakes(outcome), comparison.old.rates.predictions
    if not 0 < abs(new) < np.inf:
        return 0.0, {}
    has_lift = bool(0 < abs(old) < np.inf) and comparison.old is not comparison.new
    level, lift = 0.0, dict.fromkeys(("parameters", "item_history") * has_lift, 0.0)
    for stage, (before, after) in stakes.items():
        prediction, posterior = predictions.by_model[stage], models.posteriors.get(stage)
        if posterior is None:  # Only the logged clicks vouch for the user's own score.
            level += (after.sum() / new) ** 2 / max(basis.sample.log.clicks or np.inf, 1)
            continue
        total = comparison.new.sensitivity(stage, after)
        level += sum(posterior.variances(prediction, total.times(1 / new), basis.probe_share))
        if has_lift:
            baseline = comparison.once(
                (outcome.name, stage),
                partial(comparison.old.sensitivity, stage, before),
                of=comparison.new.served.ranker.multipliers,  # Bidders add to the stakes.
            )
            change = total.times(1 / old).minus(baseline.times(new / old**2))
            own = posterior.variances(prediction, change, basis.probe_share)
            lift["parameters"] += own[0]
            lift["item_history"] += own[1]
            if models.infers_logger and stage == CLICK.name:
                at = prediction.model.formula.saturation - np.array(
                    [1, 2]
                )  # Its two terms are last.
                lift["logger"] = (
                    float(_LOGGER_ERROR * change.gradient[at] @ prediction.model.theta[at]) ** 2
                )

    if shrinkage := models.forecaster.shrinkage:
        before, after = next(iter(stakes.values()))  # The first stage is the one that pages sway.
        batch, (earlier, later) = (
            basis.probe.batch,
            (side.served.placements for side in comparison.sides),
        )
        level += shrinkage.variance(batch, [(later, after / new)])
        if has_lift:
            lift["result_lists"] = shrinkage.variance(
                batch, [(later, after / old), (earlier, -before * new / old**2)]
            )
    return level, lift


def _if_unsupported(comparison: Comparison) -> list[dict[str, Pair]]:
    """The totals if unsupported placements do as badly, and as well, as they could."""
    worst, best = dict(comparison.totals), dict(comparison.totals)
    for outcome in (one for one in comparison.outcomes if one.name in comparison.totals):
        moves = [
            [stakes @ (own.at_worst - 1), stakes @ (own.at_best - 1)]
            for side, own in zip(comparison.sides, comparison.unsupported, strict=True)
            for stakes in [side.at_stake(outcome)]
        ]
        worst[outcome.name], best[outcome.name] = worst[outcome.name] + np.transpose(moves)
    return [worst, best]


def _bound(others: Iterable[Pair], central: Pair) -> Bound:
    """How far these other totals lie from the central ones."""
    old, new = np.transpose([central, *others])
    gain = (new - old) / np.abs(old)
    value, lift = np.nan_to_num([(new - new[0]) / abs(new[0]), gain - gain[0]], posinf=0, neginf=0)
    return Bound(*(float(end) for moves in (value, lift) for end in (moves.min(), moves.max())))
