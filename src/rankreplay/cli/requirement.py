"""`--require`: an exit status that a pipeline can act on."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from rankreplay.report.text import printable

if TYPE_CHECKING:
    from rankreplay.results.run import PolicyResult, Run


class Requirement(StrEnum):
    PROMISING = "promising"
    NOT_HARMFUL = "not-harmful"


Require = Annotated[
    Requirement | None, typer.Option(help="Exit with status 1 unless every candidate is this.")
]


def enforce(required: Requirement | None, run: "Run") -> None:
    """Exit with status 1 unless every candidate of a run meets the requirement."""
    if required is None:
        return
    candidates = {name: one for name, one in run.policies.items() if name != run.baseline}
    unmet = [
        f"{name!r} {why}"
        for name, policy in candidates.items()
        if (why := _shortfall(required, policy, run.decision.metric))
    ]
    if unmet or not candidates:
        why = "; ".join(unmet) or "there is no candidate"
        print(printable(f"--require {required} is not met: {why}."), file=sys.stderr)
        raise typer.Exit(1)


def _shortfall(required: Requirement, policy: "PolicyResult", metric: str) -> str | None:
    """Harm is not ruled out where the log could not have shown it."""
    from rankreplay.report.views.common import forecast_of, has_lift

    if policy.verdict == "harmful" or (
        required is Requirement.PROMISING and policy.verdict != "promising"
    ):
        return f"is {policy.verdict}"
    if not policy.judged or not has_lift(forecast_of(policy.outcomes, metric)):
        return f"could not be judged on this log ({policy.reason.removesuffix('.')})"
    return None
