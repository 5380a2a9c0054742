import pytest

from rankreplay.audit.concerns import Concern, Concerns
from rankreplay.estimators import Estimate
from rankreplay.evaluation.ab_size import requests_per_arm
from rankreplay.evaluation.verdict import flip_point, judge
from rankreplay.scenario.decision import Decision

DOUBT = Concern("a doubt.", "Look into it.")


def lift(low, high):
    return Estimate(
        lift=(low + high) / 2, lift_low=low, lift_high=high, lift_se=(high - low) / 3.92
    )


def judged(clicks, revenue=(0, 0), concerns=None, candidates=1, **decision):
    forecasts = {"clicks": lift(*clicks), "revenue": lift(*revenue)}
    return judge("new", forecasts, Decision(**decision), concerns or Concerns(), candidates)


CAP = {"guardrails": {"revenue": {"max": 0.02}}}
RAIL = {"guardrails": {"revenue": -0.01}}


@pytest.mark.parametrize(
    ("clicks", "settings", "verdict", "words"),
    [
        ((0.001, 0.02), {}, "promising", "+1.1%"),
        ((-0.02, -0.001), {}, "harmful", "-1.1%"),
        ((-0.01, 0.02), {}, "inconclusive", "cannot tell"),
        ((0.001, 0.02), {"min_lift": 0.01}, "inconclusive", "minimum lift"),
        ((-0.003, -0.001), {"min_lift": -0.05}, "promising", "-0.2%"),
        ((-0.07, -0.01), {"min_lift": -0.05}, "inconclusive", "minimum lift of -5.0%"),
        ((-0.08, -0.06), {"min_lift": -0.05}, "harmful", "-7.0%"),
        ((0.001, 0.02), {"candidates": 10}, "inconclusive", "luck among 10"),
        ((0.01, 0.02), {"revenue": (-0.009, 0), **RAIL}, "promising", "guardrails hold"),
        ((0.01, 0.02), {"revenue": (-0.02, 0), **RAIL}, "inconclusive", "may break"),
        ((0.01, 0.02), {"revenue": (-0.03, -0.02), **RAIL}, "harmful", "past its guardrail"),
        ((0.01, 0.02), {"concerns": Concerns(blocking=[DOUBT])}, "inconclusive", "a doubt"),
        ((-0.02, -0.01), {"concerns": Concerns(blocking=[DOUBT])}, "harmful", "-1.5%"),
        ((-0.02, -0.01), {"concerns": Concerns(fatal=[DOUBT])}, "inconclusive", "a doubt"),
        ((0.01, 0.02), {"goal": "lower"}, "harmful", "+1.5%"),
        ((-0.02, -0.01), {"goal": "lower"}, "promising", "-1.5%"),
        ((-0.04, -0.01), {"goal": "lower", "min_lift": 0.03}, "inconclusive", "lift of -3.0%"),
        ((0.01, 0.02), {"revenue": (-0.5, 0.019), **CAP}, "promising", "guardrails hold"),
        ((0.01, 0.02), {"revenue": (0.01, 0.03), **CAP}, "inconclusive", "guardrail of +2.0%"),
        ((0.01, 0.02), {"revenue": (0.021, 0.03), **CAP}, "harmful", "past its guardrail"),
        ((0.01, 0.02), {"revenue": (-1e-15, 0), "guardrails": {"revenue": 0}}, "promising", "hold"),
    ],
)
def test_verdicts(clicks, settings, verdict, words):
    found = judged(clicks, **settings)
    assert found.verdict == verdict
    assert words in found.reason
    assert bool(found.to_settle) == (verdict == "inconclusive")


def test_the_ab_size_is_the_textbook_one():
    # 2 * ((1.96 + 0.84) * 2 / 0.02) ** 2 = 156,978, rounded up.
    assert requests_per_arm(0.02, 2) == 160_000
    assert requests_per_arm(-0.02, 2) is None


def test_the_curve_at_which_the_verdict_flips():
    # Under a known curve the interval is 0.01 to 0.03, and the flattest one takes 0.04 from it.
    assert flip_point(lift(-0.03, 0.05), [-0.04, 0, 0.02], [0, 1, 2], 0) == pytest.approx(0.75)
    assert flip_point(lift(0.005, 0.05), [-0.005, 0, 0.02], [0, 1, 2], 0) is None
