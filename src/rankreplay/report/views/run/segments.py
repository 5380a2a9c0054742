"""Who gains and who loses: segments, queries and advertisers."""

from collections.abc import Sequence

from rankreplay.report import numbers
from rankreplay.report.blocks import Block, Cell, Section, Table
from rankreplay.report.charts import RowChart
from rankreplay.report.views.common import (
    capital,
    change_between,
    grouped,
    lift_cell,
    lift_cells,
    lift_row,
)
from rankreplay.report.views.run.order import candidates, for_each_candidate, outcomes
from rankreplay.results.parts import Lift
from rankreplay.results.run import (
    Advertiser,
    Advertisers,
    OldAndNew,
    PolicyResult,
    Queries,
    Run,
    Segment,
)

_LARGEST = 5
_MOST_CHARTED = 12


def segments(run: Run) -> Section:
    columns = dict.fromkeys(c for policy in candidates(run).values() for c in policy.segments)
    blocks: list[Block] = [_largest(run, column) for column in columns]
    return Section("Who gains and who loses?", blocks + for_each_candidate(run, _in_detail))


def _in_detail(run: Run, name: str, policy: PolicyResult) -> list[Block]:
    blocks: list[Block] = []
    named = outcomes(run)
    for column, found in policy.segments.items():
        rows = [
            lift_row(
                _label(segment),
                _lift(segment, outcome),
                group=capital(outcome),
                lower_is_better=outcome in run.lower_is_better,
            )
            for outcome in named
            for segment in found[:_MOST_CHARTED]
        ]
        note = f"The {_MOST_CHARTED} largest segments." if len(found) > _MOST_CHARTED else ""
        blocks.append(RowChart(f"Lift of {name} by {column}", rows, note=note))
    if policy.queries and (policy.queries.gain or policy.queries.lose):
        blocks.append(_queries(policy.queries))
    return [*blocks, _advertisers(policy.advertisers, named)] if policy.advertisers else blocks


def _queries(movers: Queries) -> Table:
    rows = []
    for label, side in (("Gain most", movers.gain), ("Lose most", movers.lose)):
        own: list[list[Cell]] = [
            [
                one.query or "(empty)",
                numbers.share(one.share),
                *(numbers.amount(clicks, 3) for clicks in (one.old, one.new)),
                change_between(one.old, one.new),
            ]
            for one in side[:_LARGEST]
        ]
        rows += grouped(label, own)
    header = ["", "Query", "Share", "Old clicks", "New clicks", "Change"]
    caption = "Queries whose forecast clicks change most, per request. Each alone is uncertain"
    return Table(header, rows, (0, 1), caption)


def _advertisers(movers: Advertisers, named: Sequence[str]) -> Table:
    def cells(both: OldAndNew | None) -> list[Cell]:
        old, new = (both.old, both.new) if both else (None, None)
        return [numbers.amount(old, 3), numbers.amount(new, 3), change_between(old, new)]

    rows = []
    for label, side in (("Gain most", movers.gain), ("Lose most", movers.lose)):
        own = [
            [_label(one), *(cell for outcome in named for cell in cells(one.outcomes.get(outcome)))]
            for one in side[:_LARGEST]
        ]
        rows += grouped(label, own)
    header = [h for o in named for h in (f"Old {o}", f"New {o}", "Change")]
    caption = "Advertisers whose clicks change most, per 1,000 requests"
    return Table(["", "Advertiser", *header], rows, (0, 1), caption).without_blanks()


def _label(one: Segment | Advertiser) -> str:
    # Version 0.1.0 lost the labels where a reward was named "value".
    return one.value or ("(empty)" if "value" in one.model_fields_set else "(unknown)")


def _lift(segment: Segment, outcome: str) -> Lift:
    return segment.outcomes.get(outcome) or Lift()


def _largest(run: Run, column: str) -> Table:
    """One column's largest segments, for every candidate at once."""
    metric, lower = run.decision.metric, run.decision.goal == "lower"
    found = {name: policy.segments.get(column, []) for name, policy in candidates(run).items()}
    longest = max(found.values(), key=len)
    some = f", the {_LARGEST} largest" if len(longest) > _LARGEST else ""
    caption = f"Lift in {metric} by {column}{some}"
    rows: list[list[Cell]] = []
    if len(found) > 2:
        listed = [one for one in longest[:_LARGEST] if "value" in one.model_fields_set]
        for name, own in found.items():
            lifts = {one.value: _lift(one, metric) for one in own}
            rows.append([name, *(lift_cell(lifts.get(at.value) or Lift(), lower) for at in listed)])
        return Table(["Candidate", *map(_label, listed)], rows, caption=caption).without_blanks()
    for name, own in found.items():
        cells = [
            [_label(one), numbers.share(one.share), *lift_cells(_lift(one, metric), lower)]
            for one in own[:_LARGEST]
        ]
        rows += grouped(name, cells)
    header = ["Candidate", capital(column), "Share", "Lift", "95% interval"]
    return Table(header, rows, (0, 1), caption, charted=True).without_blanks()
