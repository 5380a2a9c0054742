"""Every estimator's answer, and what each assumes."""

from dataclasses import replace

from rankreplay.report import numbers
from rankreplay.report.blocks import Block, Cell, OnPage, Section, Table
from rankreplay.report.charts import Axis, Row, RowChart
from rankreplay.report.views.common import (
    capital,
    grouped,
    has_lift,
    lift_cell,
    lift_cells,
    lift_row,
)
from rankreplay.report.views.run.order import candidates, outcomes, policies
from rankreplay.results.parts import Estimate
from rankreplay.results.run import PolicyResult, Run

_ASSUMES = {
    "forecast": "The estimate behind the verdict. Its interval also allows for error in its "
    "models, and for what the log never showed.",
    "history": "Click history: an item's past CTR carries over, and an unseen item is average.",
    "dm": "Direct method: the click model is right, even for items that it never saw shown.",
    "iw": "Importance weighting: the log showed all that the candidate shows, and the propensities "
    "or the position curve are right.",
    "sniw": "As iw, with weights scaled to average 1: steadier, and slightly biased.",
    "dr": "Doubly robust: either the click model or the weights are right.",
    "mean": "The log's own average, with no correction.",
    "clipped_iw": "As iw, with large weights capped: steadier, and biased low.",
    "weighted_dm": "As dm, with the model fitted hardest where the candidate goes.",
    "sndr": "As dr, with weights scaled to average 1.",
    "clipped_dr": "As dr, with large weights capped, which leans on the model.",
    "switch_dr": "As dr, but the model alone values rows with large weights.",
    "shrunk_dr": "As dr, with large weights shrunk smoothly toward the model.",
    "marginal_iw": "As iw, and only an item's category bears on its reward.",
    "slate_iw": "Weights whole pages: assumes nothing of users, and needs the same page logged.",
    "slate_sniw": "As slate_iw, with weights scaled to average 1.",
    "prefix_iw": "A click depends only on its own item and on those above it.",
    "exposure_iw": "A click is an item's appeal times the position curve.",
    "pseudo_inverse": "A page's reward is a sum of one part for each slot.",
}
_MOST_ROWS = 24
_MOST_CHARTED = 16


def estimators(run: Run) -> Section:
    full = _in_full(run, run.decision.metric)
    brief = full if len(full.rows) <= _MOST_ROWS else _lifts_only(run)
    used = {n for p in run.policies.values() for outcome in p.outcomes for n in _known(p, outcome)}
    assumptions = [[name, text] for name, text in _ASSUMES.items() if name in used]
    blocks: list[Block] = [
        replace(brief, charted=True),
        _chart(run),
        OnPage([Table(["Estimator", "What it assumes"], assumptions, words=(0, 1))]),
        *(
            OnPage([_in_full(run, outcome)], f"Every estimate of {outcome}", folded=True)
            for outcome in outcomes(run)
        ),
    ]
    return Section("Do the estimators agree?", blocks)


def _chart(run: Run) -> RowChart:
    """Lifts where there are any, and else the values themselves."""
    metric, each = run.decision.metric, candidates(run)
    some = list(each or run.policies)[:_MOST_CHARTED]
    found = [(n, *one) for n in some for one in _known(run.policies[n], metric).items()]
    note = f"The first {len(some)} candidates." if len(some) < len(each) else ""
    if each and any(has_lift(one) for _, _, one in found):
        lower = metric in run.lower_is_better
        rows = [
            lift_row(key, one, group=n, strong=key == "forecast", lower_is_better=lower)
            for n, key, one in found
        ]
        return RowChart(f"Lift in {metric}, by estimator", rows, note=note)
    rows = [
        Row(key, one.value, one.low, one.high, group=n, strong=key == "forecast")
        for n, key, one in found
    ]
    title = f"{_titled(run, metric)}, by estimator"
    return RowChart(title, rows, Axis(), numbers.amount, note=note)


def _known(policy: PolicyResult, outcome: str) -> dict[str, Estimate]:
    found = policy.outcomes[outcome].by_estimator() if outcome in policy.outcomes else {}
    return {
        name: one
        for name, one in found.items()
        if has_lift(one) or (one.value, one.low, one.high) != (None, None, None)
    }


def _in_full(run: Run, outcome: str) -> Table:
    rows, lower = [], outcome in run.lower_is_better
    for name, policy in policies(run).items():
        found = _known(policy, outcome)
        if name == run.baseline and len(run.policies) > 1:
            found = {key: one for key, one in found.items() if key == "forecast"}
        own = [
            [
                key,
                numbers.figure(one.value, one.low, one.high, numbers.amount),
                *(["", ""] if name == run.baseline else lift_cells(one, lower)),
            ]
            for key, one in found.items()
        ]
        rows += grouped(name, own)
    header = ["Policy", "Estimator", _titled(run, outcome), "Lift", "95% interval"]
    return Table(header, rows, words=(0, 1)).without_blanks()


def _lifts_only(run: Run) -> Table:
    metric = run.decision.metric
    found = {name: _known(policy, metric) for name, policy in candidates(run).items()}
    keys = list(dict.fromkeys(key for own in found.values() for key in own))
    rows: list[list[Cell]] = [
        [
            name,
            *(lift_cell(own.get(key) or Estimate(), metric in run.lower_is_better) for key in keys),
        ]
        for name, own in found.items()
    ]
    return Table(["Candidate", *keys], rows, caption=f"Lift in {metric}")


def _titled(run: Run, outcome: str) -> str:
    return capital(outcome) + " per request" * (outcome not in run.ratios)
