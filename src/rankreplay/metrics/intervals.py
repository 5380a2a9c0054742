"""95% intervals by the delete-one-bucket jackknife, for a metric and for its paired change."""

import numpy as np

from rankreplay.base.groups import finite

MIN_BUCKETS = 5
_Z = 1.959963984540054


def _student(freedom: int) -> float:
    """The 97.5% point of Student's t (Abramowitz and Stegun 26.7.5), good to 0.001 from 4 up."""
    terms = (
        _Z,
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
        (79 * _Z**9 + 776 * _Z**7 + 1482 * _Z**5 - 1920 * _Z**3 - 945 * _Z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))


def interval(
    value: float, left_out: np.ndarray, limits: tuple[float, float] = (-np.inf, np.inf)
) -> tuple[float | None, float | None]:
    """`left_out` has the value without each bucket in turn, give or take a constant."""
    count = left_out.size
    if count < MIN_BUCKETS or not np.isfinite(left_out).all():
        return None, None
    with np.errstate(over="ignore"):  # Vast scores leave the interval unbounded.
        margin = _student(count - 1) * np.sqrt((count - 1) * left_out.var())
    low, high = np.clip((value - margin, value + margin), *limits)
    return finite(low), finite(high)
