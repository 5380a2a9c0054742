"""Who gains and who loses: segments and advertisers."""

from rankreplay.report import numbers
from rankreplay.report.blocks import Block, Section, Table
from rankreplay.report.views.common import Json, capital, dig, grouped, lift_cell, lift_cells
from rankreplay.report.views.run.reading import Run

_LARGEST = 5


def segments(run: Run) -> Section:
    columns = dict.fromkeys(c for e in run.candidates.values() for c in e.get("segments") or {})
    blocks: list[Block] = [_largest(run, column) for column in columns]
    return Section("Who gains and who loses?", blocks)


def _label(row: Json) -> str:
    return "(empty)" if row["value"] in (None, "") else str(row["value"])


def _largest(run: Run, column: str) -> Table:
    """One column's largest segments, for every candidate at once."""
    found = {n: dig(entry, "segments", column) or [] for n, entry in run.candidates.items()}
    longest = max(found.values(), key=len)
    some = f", the {_LARGEST} largest" if len(longest) > _LARGEST else ""
    caption = f"Lift in {run.metric} by {column}{some}"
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
    return Table(header, rows, (0, 1), caption).without_blanks()
