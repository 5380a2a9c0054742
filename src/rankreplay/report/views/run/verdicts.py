"""The summary: each candidate's verdict, and the forecasts that it rests on."""

from collections import Counter

from rankreplay.report import numbers
from rankreplay.report.blocks import Block, Figure, Section, Table, Text, Tone, Verdict
from rankreplay.report.charts import RowChart
from rankreplay.report.views.common import (
    VERDICT_TONES,
    Json,
    capital,
    dig,
    grouped,
    lift_cells,
    lift_row,
)
from rankreplay.report.views.run.reading import Run

_GUARDRAILS: dict[str, tuple[str, Tone]] = {
    "holds": ("holds", "quiet"),
    "fails": ("fails", "bad"),
    "unsure": ("may not hold", "plain"),
}


def headline(run: Run) -> str:
    found = {name: entry["verdict"] for name, entry in run.candidates.items()}
    if not found:
        return f"{run.baseline}, replayed"
    if len(found) <= 2:
        return "; ".join(f"{name} is {verdict}" for name, verdict in found.items())
    tally = Counter(found.values())
    parts = (f"{tally[verdict]} {verdict}" for verdict in VERDICT_TONES if tally[verdict])
    return f"{len(found)} candidates: {', '.join(parts)}"


def verdicts(run: Run) -> Section:
    blocks: list[Block] = [_verdict(run, name, entry) for name, entry in run.candidates.items()]
    if not blocks:
        blocks = [Text("There is no candidate to judge. Add a policy beside the baseline.")]
    charts: list[Block] = [_chart(run, outcome) for outcome in run.outcomes]
    if len(blocks) > 2:  # Many verdicts need an overview above them.
        blocks.insert(0, charts.pop(0))
    return Section("Will it win its A/B test?", [*blocks, *charts, _forecasts(run)])


def _verdict(run: Run, name: str, entry: Json) -> Verdict:
    remarks = [Text(entry["disagreement"], "warn")] if entry.get("disagreement") else []
    if entry.get("to_settle"):
        remarks.append(Text(f"Next: {entry['to_settle']}"))
    for rail in entry.get("guardrails") or []:
        floor = f"{rail['outcome']} (no worse than {numbers.lift(rail['least'])})"
        status, tone = _GUARDRAILS[rail["status"]]
        remarks.append(Text(f"The guardrail on {floor} {status}.", tone))
    figures = []
    for outcome in run.outcomes:
        found = run.forecast(name, outcome)
        notes = [numbers.lift_span(found).replace(numbers.MISSING, "no interval")]
        if (truth := dig(entry, "truth", outcome)) is not None:
            notes.append(f"truth {numbers.lift(truth)}")
        if found.get("lift") is not None:
            figures.append(Figure(capital(outcome), numbers.lift(found["lift"]), notes))
    if size := entry.get("ab_requests_per_arm"):
        figures.append(Figure("A/B test size", numbers.rough_count(size), ["requests per arm"]))
    verdict = entry["verdict"]
    return Verdict(name, verdict, VERDICT_TONES[verdict], entry["reason"], remarks, figures)


def _chart(run: Run, outcome: str) -> RowChart:
    rows = [
        lift_row(name, run.forecast(name, outcome), truth=dig(entry, "truth", outcome))
        for name, entry in run.candidates.items()
    ]
    if outcome == run.metric:
        line, meaning = dig(run.result, "decision", "min_lift"), "the minimum lift"
    else:
        line, meaning = dig(run.result, "decision", "guardrails", outcome), "the guardrail"
    note = f"The dashed line is {meaning}." if line else ""
    return RowChart(f"Forecast lift in {outcome}", rows, threshold=line, note=note)


def _forecasts(run: Run) -> Table:
    rows = []
    for name, entry in run.candidates.items():
        size = numbers.count(entry.get("ab_requests_per_arm"))
        own = [
            [
                outcome,
                *lift_cells(run.forecast(name, outcome)),
                numbers.lift(dig(entry, "truth", outcome)),
                size if outcome == run.metric else "",
            ]
            for outcome in run.outcomes
        ]
        rows += grouped(name, own)
    header = ["Candidate", "Outcome", "Forecast", "95% interval", "Truth", "A/B requests per arm"]
    return Table(header, rows, words=(0, 1), charted=True).without_blanks()
