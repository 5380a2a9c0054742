"""Why a replayed candidate's numbers may not earn a confident verdict."""

from collections.abc import Mapping

from rankreplay.audit import Subject
from rankreplay.audit.concerns import Concern, Concerns
from rankreplay.audit.order import wrote_the_log
from rankreplay.evaluation.comparison import Comparison
from rankreplay.evaluation.shown_only import may_prefer_losers, unfilled_share
from rankreplay.outcomes.events import CLICK
from rankreplay.policies.ranker import Ranker, advertiser_of

_FEWEST_CLICKS = 10
_MOST_UNSUPPORTED = 0.5
_LITTLE_REVENUE = 0.05  # Were they to shade their bids by a fifth, it would move by a point.
_IS_THE_LOGGER = 0.999  # A score that gives so many of the logged orders is production's own.
_BY_SOURCE = {
    "curve": Concern(
        "the log does not pin down the position curve, and the answer depends on it.",
        "Swap or shuffle results on a small share of traffic, or give [clicks] curve.",
    ),
    "losers": Concern(
        "the log holds only what was shown, so it lacks the candidates that lost.",
        "Log the candidates that were not shown, with their scores and any bids.",
    ),
}


def unsupported_share(comparison: Comparison) -> float:
    examined = comparison.examination(comparison.new)
    share = examined @ comparison.unsupported[1].share / examined.sum() if examined.size else 0.0
    return float(share + (1 - share) * unfilled_share(comparison))


def _keep_bids(comparison: Comparison) -> bool:
    """Whether advertisers whose bids did not move pay enough of the revenue to matter."""
    served = comparison.new.served
    if (multipliers := served.ranker.multipliers) is None or served.price is None:
        return True
    whose = advertiser_of(served.pages, multipliers.advertisers).take(served.placements.row)
    paid = served.weighted(served.price * comparison.new.rates.modelled(CLICK))
    return bool(paid @ (multipliers.values.take(whose) == 1) > _LITTLE_REVENUE * paid.sum())


def concerns_of(
    comparison: Comparison, unsupported: float, sources: Mapping[str, float]
) -> Concerns:
    """`sources` split the interval of the outcome that decides."""
    basis, models, concerns = comparison.basis, comparison.models, Concerns()
    old, new = (side.served.ranker for side in comparison.sides)
    is_modelled = basis.inputs.scenario.decision.metric in comparison.modelled
    if models.leak:
        reason = f"Its score looks as if it had seen this log's clicks: {models.leak.reason}."
        remedy = "Score a log from after the model's training data, or set [log] evaluate_from."
        concerns.fatal.append(Concern(reason, remedy))
    if (clicks := basis.trainer.sample.log.clicks) < _FEWEST_CLICKS:
        reason = f"The log has {clicks:.0f} click{'s' * (clicks != 1)}, too few to tell."
        few = Concern(reason, "Log several hundred clicks or more.")
        concerns.by_outcome |= dict.fromkeys(comparison.modelled, few)
        concerns.fatal += [few] * is_modelled
    foreign = Concern(
        f"{unsupported:.0%} of its placements are unlike anything that the log has shown.",
        "Show some of its pages, or random ones, on a small share of traffic.",
    )
    if unsupported > _MOST_UNSUPPORTED and is_modelled:
        concerns.blocking.append(foreign)
    if new.auction is None and may_prefer_losers(comparison):
        concerns.scope = "That is for reordering alone, since the log holds only what was shown."
    if (
        new.auction
        and old.auction
        and new.auction.bid == old.auction.bid
        and _keep_bids(comparison)
    ):
        rules = {(one.pricing, one.charge, one.bid_per) for one in (old.auction, new.auction)}
        if len(rules) > 1:
            concerns.by_outcome["revenue"] = Concern(
                "Bidders would answer the new pricing rule, and this replay holds bids fixed.",
                "State how bids would change, with a bid expression in this policy's auction.",
            )
    widest = max(sources, key=sources.__getitem__, default=None)
    concerns.width = (_BY_SOURCE | {"unsupported": foreign}).get(str(widest))
    concerns.unvouched = new.unvouched and not _is_production(basis.subject, new)
    return concerns + models.audit.concerns


def _is_production(subject: Subject, ranker: Ranker) -> bool:
    """Whether, with `logged` as the baseline, the policy only changes production's settings. The
    logged order vouches for its score, but not for a filter or a floor of its own."""
    scenario = subject.scenario
    if subject.baseline.score or ranker.ranking:
        return False
    if wrote_the_log(subject, ranker) < _IS_THE_LOGGER:
        return False
    floors = (one and one.reserve for one in (ranker.auction, scenario.auction))
    has_own_floor = isinstance(ranker.reserve, str) and len(set(floors)) > 1
    return ranker.rules.filter == scenario.rules.filter and not has_own_floor
