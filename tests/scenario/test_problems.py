"""A bad scenario is explained in its author's terms."""

import pytest

from rankreplay import InputError
from rankreplay.scenario.load import load_scenario


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"slot": 1}, "slot: unknown key. Did you mean 'slots'?"),
        ({"held_out": True}, "held_out: unknown key. It belongs under [policies.NAME]."),
        (
            {"policies": {"new": {"score": "p", "reserve": 1}}},
            "policies.new.reserve: unknown key. It belongs under [policies.new.auction].",
        ),
        ({"policies": {"new": "p"}}, "policies.new: input should be a table, but it is 'p'"),
        (
            {"decision": {"guardrails": {"revenue": -2}}},
            "decision.guardrails.revenue: input should be greater than -1, but it is -2",
        ),
        (
            {"decision": {"guardrails": {"revenue": {"mn": 0}}}},
            "decision.guardrails.revenue.mn: unknown key. Did you mean 'min'?",
        ),
        (
            {"sweep": {"reserve": {"low": 2, "high": 1}}},
            "sweep.reserve: low must be less than high",
        ),
        ({"sweep": {"reserve": {"low": 2}}}, "sweep.reserve.high: this is required"),
        (
            {"auction": {"reserve": [1]}},
            "auction.reserve: input should be a valid number; or input should be a valid string",
        ),
    ],
)
def test_only_what_is_at_fault_is_said(table, message):
    with pytest.raises(InputError) as refusal:
        load_scenario(table)
    assert str(refusal.value) == f"The scenario: {message}"
