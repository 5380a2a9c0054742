"""Sums by run, and numbering groups, against plain Python."""

import numpy as np
import pytest

from rankreplay.base.groups import examples, marked, renumbered, sum_above, sum_of_runs


@pytest.mark.parametrize("seed", range(5))
def test_runs(seed):
    random = np.random.default_rng(seed)
    starts = np.r_[0, np.cumsum(random.integers(0, 5, 40))]
    values, times = random.integers(-9, 9, (2, starts[-1]))
    runs = np.split(np.arange(starts[-1]), starts[1:-1])
    assert sum_of_runs(starts, values).tolist() == [values[run].sum() for run in runs]
    assert sum_of_runs(starts, values, times).tolist() == [values[run] @ times[run] for run in runs]
    above = [values[run[0] : at].sum() for run in runs for at in run]
    assert sum_above(starts, values).tolist() == above


def test_groups_with_members():
    groups = np.array([4, 1, 4, 2])
    assert marked(groups, 5).tolist() == [False, True, True, False, True]
    assert [one.tolist() for one in renumbered(groups, 5)] == [[1, 2, 4], [2, 0, 2, 1]]
    assert examples(groups, 5)[[1, 2, 4]].tolist() == [1, 3, 2]
