"""The sort that kernels share. After a change here, delete numba's cache of them."""

import numpy as np

from rankreplay.base.jit import inline


@inline
def sort_best_first(order: np.ndarray, scores: np.ndarray, size: int) -> None:
    """A Shell sort of some rows: plain insertion on a page, and not quadratic on a long list."""
    gap = 1
    while gap < size // 9:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, size):
            row, j = order[i], i
            while j >= gap and scores[order[j - gap]] < scores[row]:
                order[j] = order[j - gap]
                j -= gap
            order[j] = row
        gap //= 3
