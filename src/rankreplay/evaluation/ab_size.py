"""How many requests an A/B test would need."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from rankreplay.base.moving import gather
from rankreplay.estimators import Totals, sum_by_bucket
from rankreplay.outcomes.worth import Outcome
from rankreplay.policies.serving import Served

_POWER = NormalDist().inv_cdf(0.975) + NormalDist().inv_cdf(0.8)  # 80%, at the 5% level.


def observed_totals(baseline: Served, outcomes: Sequence[Outcome]) -> dict[str, Totals]:
    """The moments of each outcome over one request, from the events on the baseline's rows."""
    pages, placements, found = baseline.pages, baseline.placements, {}
    weight = np.ones(pages.batch.requests) if pages.request_weight is None else pages.request_weight
    for outcome in outcomes:
        if worth := outcome.worth(baseline):
            earned = worth.of(gather(outcome.event.on_every_row(pages), placements.row))
            y = pages.by_request(
                earned if np.isfinite(earned.sum()) else np.nan_to_num(earned), placements
            )
            # One impression of an aggregated row is 0 or 1, so its square's mean is its mean.
            square = y * y if pages.impressions is None else y
            sums = {"w": weight, "wy": weight * y}
            plain = {
                "wyy": weight @ square,
                "ww": weight @ weight,
                "wwy": weight**2 @ y,
                "wwyy": weight**2 @ square,
            }
            by_bucket = {
                name: sum_by_bucket(values, None, pages.bucket) for name, values in sums.items()
            }
            found[outcome.name] = Totals(by_bucket) + Totals.plain(plain)
    return found


def relative_noise(observed: Totals, has_users: bool) -> float:
    """An outcome's standard deviation over one request, as a share of its mean.

    Sampling weights are undone, and the design effect of users who return is kept (Kish 1965).
    """
    total = observed.total
    if not total("wy"):
        return math.nan
    mean = total("wy") / total("w")
    variance = total("wyy") / total("w") - mean**2
    apart = total("wwyy") - 2 * mean * total("wwy") + mean**2 * total("ww")
    together = np.square(observed.sums["wy"] - mean * observed.sums["w"]).sum()
    clustering = max(together / apart, 1) if has_users and apart > 0 else 1
    return math.sqrt(max(variance, 0) * clustering) / abs(mean)


def ratio_noise(top: Totals, bottom: Totals) -> float:
    """The same for a ratio, by the delta method over buckets of users."""
    if not (top.total("wy") and bottom.total("wy")):
        return math.nan
    gap = top.sums["wy"] / top.total("wy") - bottom.sums["wy"] / bottom.total("wy")
    return math.sqrt(gap @ gap * top.total("w") ** 2 / top.total("ww"))


def requests_per_arm(lift: float | None, noise: float | None) -> int | None:
    """n = 2 * ((z[0.975] + z[0.8]) * noise / lift) ** 2. There is no test of a loss to offer."""
    if lift is None or lift < 1e-6 or not noise or not math.isfinite(noise):
        return None
    return rounded_up(2 * (_POWER * noise / lift) ** 2)


def rounded_up(count: float) -> int:
    """To two significant figures."""
    unit = 10 ** max(math.floor(math.log10(max(count, 1))) - 1, 0)
    return math.ceil(count / unit) * unit
