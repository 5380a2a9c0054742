"""Choosing a threshold from the data."""

from collections.abc import Mapping

from rankreplay.estimators.formulas import Formula
from rankreplay.estimators.intervals import jackknife, used_buckets
from rankreplay.estimators.totals import Totals


def tune(formula: Formula, choices: Mapping[float, Totals]) -> float:
    """The threshold with the least estimated squared error. The first choice is the unbiased one.

    The squared distance from the unbiased estimate stands for squared bias (Su et al. 2020).
    """
    used = used_buckets(*choices.values())
    found = {at: jackknife(formula, totals, used) for at, totals in choices.items()}
    unbiased = next(iter(found.values()))
    return min(found, key=lambda at: (found[at].value - unbiased.value) ** 2 + found[at].se ** 2)
