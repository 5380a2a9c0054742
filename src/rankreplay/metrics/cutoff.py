"""Metrics of the first k rows of each request, as trec_eval defines them.

Tied rows get the mean over all their orders (McSherry and Najork, ECIR 2008).
"""

import numpy as np

from rankreplay.base.jit import frozen, kernel
from rankreplay.base.sorting import sort_best_first
from rankreplay.metrics.shown import ClickCounts


def cutoff_terms(
    k: int | None, outcomes: ClickCounts, starts: np.ndarray, scores: np.ndarray
) -> dict[str, np.ndarray]:
    """Per request. A metric is the sum of its own terms over that of `lists`."""
    sizes, relevant = np.diff(starts), frozen(outcomes.clicks > 0)
    depth = min(k or scores.size, scores.size)
    found, hit, precisions = _at_cutoff(
        frozen(sizes, np.int64), frozen(scores, np.float64), relevant, depth
    )
    weight = np.add.reduceat(outcomes.mass, starts[:-1]) / sizes
    in_all = np.maximum(np.add.reduceat(relevant, starts[:-1], dtype=np.int64), 1)
    return {
        "precision": weight * found / (k or sizes),
        "recall": weight * found / in_all,
        "hit_rate": weight * hit,
        "mean_average_precision": weight * precisions / in_all,
        "lists": weight,
    }


@kernel
def _at_cutoff(sizes: np.ndarray, scores: np.ndarray, relevant: np.ndarray, k: int) -> np.ndarray:
    """Per request, down to rank k: the relevant rows, whether there is one, and the sum of the
    precisions at their ranks."""
    measured = np.empty((3, sizes.size))
    order = np.empty(sizes.max() if sizes.size else 0, np.int64)
    start = 0
    for request in range(sizes.size):
        size = sizes[request]
        for i in range(size):
            order[i] = start + i
        sort_best_first(order, scores, size)
        found, none, precisions, above = 0.0, 1.0, 0.0, 0
        while above < min(size, k):
            end, among = above, 0
            while end < size and scores[order[end]] == scores[order[above]]:
                among += relevant[order[end]]
                end += 1
            tied, before = end - above, found
            for i in range(min(end, k) - above):
                others = i * (among - 1) / max(tied - 1, 1)  # Above it, among those that it ties.
                precisions += among / tied * (before + others + 1) / (above + i + 1)
                none *= max(1 - among / (tied - i), 0.0)
                found += among / tied
            above = end
        measured[0, request] = found
        measured[1, request] = 1 - none
        measured[2, request] = precisions
        start += size
    return measured
