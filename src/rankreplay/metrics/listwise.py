"""Metrics of the order within each request: NDCG, reciprocal rank and per-request AUC.

Tied rows get the mean over all their orders (McSherry and Najork, ECIR 2008).
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as u64

from rankreplay.base.groups import ratio
from rankreplay.base.jit import frozen, inline, kernel
from rankreplay.base.sorting import sort_best_first
from rankreplay.metrics.shown import ClickCounts

_TERMS = ("ndcg", "mrr", "request_auc", "lists", "mixed_lists")


@inline
def _reciprocal_rank(above: int, tied: int, clicked: int) -> float:
    """The mean of 1 / rank of the first click, when `clicked` of `tied` rows have one."""
    total, none_yet = 0.0, 1.0
    for i in range(tied - clicked + 1):
        here = clicked / (tied - i)
        total += none_yet * here / (above + i + 1)
        none_yet *= 1.0 - here
    return total


@inline
def _cell(levels: np.ndarray, count: int, score: float) -> np.uint64:
    """Among falling levels that end in minus infinity: `2k + 1` at level `k`, and `2k` above it."""
    low, left = u64(0), u64(count)
    while left > u64(1):
        half = left >> u64(1)
        low += half * u64(levels[low + half - u64(1)] > score)
        left -= half
    low += u64(levels[low] > score)
    return low + low + u64(levels[low] == score)


@kernel
def _measure(
    starts: np.ndarray,
    scores: np.ndarray,
    gains: np.ndarray,
    hits: np.ndarray,
    mass: np.ndarray,
    discounts: np.ndarray,
    work: tuple[np.ndarray, ...],
    requests: np.ndarray,
    measured: np.ndarray,
) -> int:
    """Only the clicked rows are sorted, and the rest are counted into the gaps between them.

    `discounts[k]` sums the first k discounts. Gives the number of requests that it measured.
    """
    order, levels, rows_in, misses_in = work
    done = 0
    for request in range(starts.size - 1):
        first, last, count = u64(starts[request]), u64(starts[request + 1]), 0
        for row in range(first, last):
            order[u64(count)] = row
            count += gains[row] > 0
        if count == 0 or last - first < 2:
            continue
        ideal = 0.0
        for by_gain in (True, False):
            sort_best_first(order, gains if by_gain else scores, count)
            for k in range(count * by_gain):
                ideal += gains[order[k]] * (discounts[k + 1] - discounts[k])
        for k in range(u64(count + 1)):
            levels[k] = scores[u64(order[k])] if k < count else -np.inf
            rows_in[k + k] = rows_in[k + k + u64(1)] = 0
            misses_in[k + k] = misses_in[k + k + u64(1)] = 0.0
        all_misses = all_mass = 0.0
        for row in range(first, last):
            cell = _cell(levels, count, scores[row])
            rows_in[cell] += 1
            misses = mass[row] - hits[row]
            misses_in[cell] += misses
            all_misses, all_mass = all_misses + misses, all_mass + mass[row]
        dcg = reciprocal = right = all_hits = 0.0
        k, above, below = 0, 0, all_misses
        while k < count:
            gain, hit, end = 0.0, 0.0, k
            while levels[u64(end)] == levels[u64(k)]:
                clicked = u64(order[u64(end)])
                gain, hit, end = gain + gains[clicked], hit + hits[clicked], end + 1
            above, tied = above + rows_in[u64(2 * k)], rows_in[u64(2 * k + 1)]
            dcg += gain / tied * (discounts[u64(above + tied)] - discounts[u64(above)])
            if k == 0:
                reciprocal = _reciprocal_rank(above, tied, end)
            below -= misses_in[u64(2 * k)] + misses_in[u64(2 * k + 1)]
            right += hit * (below + misses_in[u64(2 * k + 1)] / 2)
            k, above, all_hits = end, above + tied, all_hits + hit
        weight, at = all_mass / (last - first), u64(done)
        requests[at], is_mixed = request, all_misses > 0
        measured[0, at], measured[1, at] = weight * dcg / ideal, weight * reciprocal
        measured[2, at] = weight * right / (all_hits * all_misses) if is_mixed else 0.0
        measured[3, at], measured[4, at] = weight, weight * is_mixed
        done += all_hits > 0
    return done


class Lists(NamedTuple):
    """The requests with a click and two rows or more. No order is better than another elsewhere."""

    requests: np.ndarray
    terms: dict[str, np.ndarray]  # For each of those. Their sums make the metrics, by `METRICS`.

    @classmethod
    def of(
        cls, outcomes: ClickCounts, starts: np.ndarray, scores: np.ndarray, depth: int | None = None
    ) -> "Lists":
        """Request `r` holds rows `starts[r]` to `starts[r + 1]`. NDCG stops at `depth`."""
        longest = int(np.diff(starts).max(initial=0))
        discounts = 1 / np.log2(np.arange(longest) + 2)
        discounts[longest if depth is None else depth :] = 0.0
        columns = scores, outcomes.gains, outcomes.hits, outcomes.mass
        scores, gains, hits, mass = (frozen(one, np.float64) for one in columns)
        work = tuple(np.empty(2 * longest + 2, kind) for kind in (np.int64, float) * 2)
        requests, measured = np.empty(starts.size, np.int32), np.empty((len(_TERMS), starts.size))
        summed, starts = np.append(0.0, np.cumsum(discounts)), frozen(starts, np.int64)
        done = _measure(starts, scores, gains, hits, mass, summed, work, requests, measured)
        return cls(requests[:done], dict(zip(_TERMS, measured[:, :done], strict=True)))


METRICS = {
    "request_auc": lambda sums: ratio(sums["request_auc"], sums["mixed_lists"]),
    "ndcg": lambda sums: ratio(sums["ndcg"], sums["lists"]),
    "mrr": lambda sums: ratio(sums["mrr"], sums["lists"]),
}
