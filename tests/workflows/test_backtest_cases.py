"""Lifts over an observed reference, by hand."""

import pytest

from rankreplay.estimators import Estimate
from rankreplay.workflows.backtest.cases import case, over


@pytest.mark.parametrize(("base", "value", "lift"), [(2, 3, 0.5), (-2, -3, -0.5), (-2, -1, 0.5)])
def test_a_lift_is_a_share_of_the_size_of_the_reference(base, value, lift):
    reference, found = Estimate(value=base, se=0), Estimate(value=value, se=0.2)
    actual = case("arm", 10, found, reference, {}).actual
    assert (actual.lift, actual.lift_se) == pytest.approx((lift, 0.1))
    predicted = over(reference, Estimate(value=value, low=value - 1, high=value + 1))
    assert (predicted.lift_low, predicted.lift, predicted.lift_high) == (
        lift - 0.5,
        lift,
        lift + 0.5,
    )
