"""Operating points at which a policy is on equal terms with the baseline.

The reserve sets the ad load. The squash trades clicks for revenue. A score that is merely rescaled
is matched by a rescaled reserve, which gives the baseline's own pages back.
"""

import math
from collections.abc import Callable

import numpy as np

from rankreplay.evaluation.comparison import Comparison
from rankreplay.policies.ranker import Ranker
from rankreplay.policies.serving import Served
from rankreplay.workflows.sweep.grid import at_point

_CLOSE = 2e-4  # Revenue this near the baseline's, as a share of it, counts as equal.
_CLOSE_LOAD = 0.01  # Ties and weights make the load move in steps.
_STEP, _MOST_STEPS = math.log(1.25), 7


def unmatchable(baseline: Ranker, ranker: Ranker) -> str | None:
    """Why no equal terms can be found, if none can."""
    if ranker.auction is None or baseline.auction is None:
        return "only an auction has a reserve to move"
    if isinstance(ranker.reserve, str):
        return "its reserve is an expression"
    if ranker.is_answered:
        return "bidders answer each move of its reserve"
    return "budgets tie its ad load to the time of day" if ranker.budget else None


def at_equal_load(beside: Comparison, ranker: Ranker) -> dict[str, float] | None:
    """The thresholds at which it shows as many ads as the baseline, if any do.
    `beside` gives the baseline, the pages and the models."""
    point = _nearest_load(beside, ranker)
    load = beside.basis.server.serve(at_point(ranker, point), beside.basis.probe).load
    return point if math.isclose(load, beside.old.served.load, rel_tol=_CLOSE_LOAD) else None


def _nearest_load(beside: Comparison, ranker: Ranker) -> dict[str, float]:
    server, pages, auction = beside.basis.server, beside.basis.probe, ranker.auction
    assert auction is not None
    baseline = beside.old.served
    depths = {"mainline_reserve": auction.mainline_slots} if auction.mainline_slots else {}
    depths["reserve"] = np.iinfo(np.int16).max
    point = dict.fromkeys(depths, 0.0)
    for key, depth in depths.items():
        side = server.serve(at_point(ranker, point), pages)
        (_, wanted), (rows, weight) = (_down_to(one, depth) for one in (baseline, side))
        point[key] = threshold_for(ranker.rank_score(pages, rows), weight, wanted.sum())
        if key == "reserve" and baseline.ranker.score:
            point[key] = _in_proportion(point[key], baseline, ranker)
    return point


def at_equal_revenue(beside: Comparison, ranker: Ranker) -> dict[str, float] | None:
    """The squash and thresholds that give the baseline's ad load and its forecast revenue."""
    assert ranker.auction is not None

    def surplus(squash: float) -> float:
        squashed = at_point(ranker, {"squash": squash})
        matched = at_point(squashed, _nearest_load(beside, squashed))
        return beside.against(matched).lifts().get("revenue", math.nan)

    if (squash := squash_for(surplus, ranker.auction.squash or 1.0)) is None:
        return None
    thresholds = at_equal_load(beside, at_point(ranker, {"squash": squash}))
    return thresholds and thresholds | {"squash": squash}


def threshold_for(rank_score: np.ndarray, weight: np.ndarray, load: float) -> float:
    """The bar that leaves this much weight above it, halfway between two rank scores."""
    if weight.sum() <= load * (1 + 1e-12):
        return 0.0
    order = np.argsort(rank_score)
    cut = int(np.searchsorted(np.cumsum(weight[order]), weight.sum() - load * (1 + 1e-12)))
    return float(rank_score[order[cut : cut + 2]].mean())


def squash_for(surplus: Callable[[float], float], start: float) -> float | None:
    """The squash nearest to `start` with no surplus. A higher one spends revenue on clicks."""
    near, at_near = math.log(start), surplus(start)
    if not abs(at_near) > _CLOSE:
        return None if math.isnan(at_near) else start
    step = math.copysign(_STEP, at_near)
    for _ in range(_MOST_STEPS):
        far = near + step
        if math.exp(far) > 10:
            return None
        if (at_far := surplus(math.exp(far))) * at_near <= 0:
            break
        near, at_near = far, at_far
    else:
        return None
    for _ in range(_MOST_STEPS):
        middle = near + (far - near) * at_near / (at_near - at_far)
        if abs(at_middle := surplus(math.exp(middle))) <= _CLOSE:
            break
        if at_middle * at_near > 0:
            near, at_near = middle, at_middle
        else:
            far, at_far = middle, at_middle
    return math.exp(middle)


def _down_to(side: Served, depth: int) -> tuple[np.ndarray, np.ndarray]:
    kept = side.placements.position <= depth
    rows = side.placements.row[kept]
    return rows, np.ones(rows.size) if side.weight is None else side.weight[kept]


def _in_proportion(found: float, baseline: Served, ranker: Ranker) -> float:
    """Where the rank scores are a multiple of the baseline's, so is the reserve, exactly.

    A reserve is also a price floor, which counts even where it turns no ad away.
    """
    old, pages, rows = baseline.ranker, baseline.pages, baseline.placements.row[:10_000]
    if isinstance(old.reserve, str) or not rows.size:
        return found
    ratio = ranker.rank_score(pages, rows) / old.rank_score(pages, rows)
    same_rules = (old.slots, old.rules, old.filter) == (ranker.slots, ranker.rules, ranker.filter)
    alike = same_rules and np.ptp(ratio) <= 1e-6 * ratio.mean()
    return float(old.reserve * np.median(ratio)) if alike else found
