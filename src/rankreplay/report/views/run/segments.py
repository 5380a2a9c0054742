"""Who gains and who loses: segments and advertisers."""

from functools import partial

from rankreplay.report import numbers
from rankreplay.report.blocks import Block, Cell, Section, Table
from rankreplay.report.charts import RowChart
from rankreplay.report.views.common import (
    Json,
    capital,
    dig,
    grouped,
    lift_cell,
    lift_cells,
    lift_row,
)
from rankreplay.report.views.run.reading import Run

_LARGEST = 5
_MOST_CHARTED = 12


def segments(run: Run) -> Section:
    columns = dict.fromkeys(c for e in run.candidates.values() for c in e.get("segments") or {})
    blocks: list[Block] = [_largest(run, column) for column in columns]
    blocks += run.for_each(partial(_in_detail, run))
    return Section("Who gains and who loses?", blocks)


def _in_detail(run: Run, name: str, entry: Json) -> list[Block]:
    blocks: list[Block] = []
    for column, found in (entry.get("segments") or {}).items():
        rows = [
            lift_row(_label(row), row.get(outcome) or {}, group=capital(outcome))
            for outcome in run.outcomes
            for row in found[:_MOST_CHARTED]
        ]
        note = f"The {_MOST_CHARTED} largest segments." if len(found) > _MOST_CHARTED else ""
        blocks.append(RowChart(f"Lift of {name} by {column}", rows, note=note))
    return [*blocks, _advertisers(run, entry.get("advertisers") or {})]


def _advertisers(run: Run, movers: Json) -> Table:
    def cells(mover: Json, outcome: str) -> list[Cell]:
        old, new = (dig(mover, outcome, side) for side in ("old", "new"))
        change = new / old - 1 if old and new is not None else None
        return [numbers.amount(old, 3), numbers.amount(new, 3), numbers.lift(change)]

    rows = []
    for side, label in (("gain", "Gain most"), ("lose", "Lose most")):
        own = [
            [_label(mover), *(cell for outcome in run.outcomes for cell in cells(mover, outcome))]
            for mover in (movers.get(side) or [])[:_LARGEST]
        ]
        rows += grouped(label, own)
    header = [h for o in run.outcomes for h in (f"Old {o}", f"New {o}", "Change")]
    caption = "Advertisers whose clicks change most, per 1,000 requests"
    return Table(["", "Advertiser", *header], rows, (0, 1), caption).without_blanks()


def _label(row: Json) -> str:
    return "(empty)" if row["value"] in (None, "") else str(row["value"])


def _largest(run: Run, column: str) -> Table:
    """One column's largest segments, for every candidate at once."""
    found = {n: dig(entry, "segments", column) or [] for n, entry in run.candidates.items()}
    longest = max(found.values(), key=len)
    some = f", the {_LARGEST} largest" if len(longest) > _LARGEST else ""
    caption = f"Lift in {run.metric} by {column}{some}"
    rows: list[list[Cell]]
    if len(found) > 2:
        labels = [_label(row) for row in longest[:_LARGEST]]
        lifts = {n: {_label(r): r.get(run.metric) or {} for r in own} for n, own in found.items()}
        rows = [[n, *(lift_cell(own.get(at, {})) for at in labels)] for n, own in lifts.items()]
        return Table(["Candidate", *labels], rows, caption=caption).without_blanks()
    rows = []
    for name, own in found.items():
        cells = [
            [_label(row), numbers.share(row.get("share")), *lift_cells(row.get(run.metric) or {})]
            for row in own[:_LARGEST]
        ]
        rows += grouped(name, cells)
    header = ["Candidate", capital(column), "Share", "Lift", "95% interval"]
    return Table(header, rows, (0, 1), caption, charted=True).without_blanks()
