"""Advice as sentences."""

from rankreplay.audit.concerns import Concerns
from rankreplay.estimators.uncertainty import SAMPLING
from rankreplay.evaluation.ab_size import rounded_up
from rankreplay.report import numbers
from rankreplay.results.run import Advice

_NAMES = {
    SAMPLING: "sampling error",
    "parameters": "the click model's error",
    "item_history": "the items' short histories",
    "misfit": "the click model's misfit",
    "result_lists": "how far whole lists stray from their forecast",
    "curve": "the unknown position curve",
    "losers": "the missing losers",
    "unsupported": "placements that the log never showed",
    "logger": "the unknown logging policy",
}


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
