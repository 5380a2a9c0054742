"""How far the forecast can be trusted: self-checks, the position curve, support and weights."""

from rankreplay.report import numbers
from rankreplay.report.blocks import Block, Bullets, OnPage, Section, Table, Text
from rankreplay.report.charts import Axis, Plot, Point, Row, RowChart, Series
from rankreplay.report.views.common import Json, dig
from rankreplay.report.views.run.reading import Run

_BRANCHES = {
    "same_position": "Seen in this slot",
    "other_position": "Seen elsewhere",
    "unseen": "Never seen",
}
_WEIGHTS: dict[str, tuple[str, numbers.Format]] = {
    "effective_sample_size": ("Effective sample size", numbers.count),
    "mean_weight": ("Mean weight", numbers.amount),
    "largest_weight": ("Largest weight", numbers.amount),
    "top_row_share": ("From the top row", numbers.share),
    "top_ten_share": ("From the top 10", numbers.share),
}


def trust(run: Run) -> Section:
    facts = [
        _check(check) for check in run.result.get("checks") or [] if check["value"] is not None
    ]
    facts += _curve_facts(run)
    support = _support(run)
    blocks: list[Block] = [
        Bullets(facts),
        support,
        _support_key(support),
        _weights(run),
        _curve_chart(run),
        _support_chart(run),
        OnPage([_under_other_curves(run)]),
    ]
    return Section("How far can it be trusted?", blocks)


def _check(check: Json) -> Text:
    if check["passed"] is None:
        return Text(check["detail"])
    if check["passed"]:
        return Text(f"Check passed. {check['detail']}")
    return Text(f"Check FAILED. {check['detail']}", "bad")


def _curve(run: Run) -> Json:
    """The position curve, unless there is one slot, or nothing was replayed that could use it."""
    curve = run.result.get("curve") or {}
    replayed = any(dig(entry, "page", "history_branches") for entry in run.policies.values())
    matters = len(curve.get("values") or []) > 1 and (replayed or curve["source"] != "assumed")
    return curve if matters else {}


def _curve_facts(run: Run) -> list[Text]:
    if not (curve := _curve(run)):
        return []
    source, detail = curve["source"], curve.get("detail")
    said = f"The position curve is {source}{f' ({detail})' if detail else ''}"
    facts = [
        Text(f"{said}: {_listed(curve['values'])}.", "warn" if source == "assumed" else "plain")
    ]
    for name, entry in run.candidates.items():
        if flip := dig(entry, "curve_range", "flips_at"):
            facts.append(Text(f"The verdict on {name} flips at the curve {_listed(flip)}."))
    return facts


def _curve_chart(run: Run) -> Plot:
    def line(name: str, values: list[float], **more: bool) -> Series:
        return Series(name, [Point(k, value) for k, value in enumerate(values, 1)], True, **more)

    others = _plausible_curves(run)
    series = [
        line("" if index else "plausible range", values, marks=False, background=True)
        for index, values in enumerate(others[:1] + others[-1:])
    ]
    if curve := _curve(run):
        series.append(line(curve["source"], curve["values"], marks=len(curve["values"]) <= 30))
    attention = Axis("Attention, relative to the top", includes=(0,))
    return Plot("The position curve", Axis("Position", whole=True), attention, series, half=True)


def _plausible_curves(run: Run) -> list[list[float]]:
    ranges = (dig(entry, "curve_range", "curves") for entry in run.candidates.values())
    return [curve["values"] for curve in next(filter(None, ranges), [])]


def _under_other_curves(run: Run) -> Table:
    rows = [
        [name, *(numbers.lift(curve["lift"]) for curve in curves)]
        for name, entry in run.candidates.items()
        if (curves := dig(entry, "curve_range", "curves"))
    ]
    header = [_listed(values[1:2]) for values in _plausible_curves(run)]
    caption = f"Lift in {run.metric} under each plausible curve, named by its value at position 2"
    return Table(["Candidate", *header], rows, caption=caption)


def _support_chart(run: Run) -> RowChart:
    rows = [Row(n, e.get("unsupported_share"), tone="quiet") for n, e in run.candidates.items()]
    return RowChart(
        "Unsupported placements",
        rows if any(row.value for row in rows) else [],
        Axis(percent=True, includes=(0, 0.1)),
        numbers.share,
        bars=True,
        half=True,
        note="The forecast bounds these, and does not take the model's word for them.",
    )


def _listed(curve: list[float]) -> str:
    return ", ".join(f"{value:.2f}" for value in curve[:10]) + (", ..." if len(curve) > 10 else "")


def _support(run: Run) -> Table:
    rows = [
        [
            name,
            numbers.share(entry.get("unsupported_share")),
            *(numbers.share(dig(entry, "page", "history_branches", key)) for key in _BRANCHES),
        ]
        for name, entry in run.candidates.items()
    ]
    return Table(["Candidate", "Unsupported", *_BRANCHES.values()], rows).without_blanks()


def _support_key(table: Table) -> Text:
    said = "Unsupported is the share of attention on placements unlike any that the log showed."
    if len(table.header) > 2:
        said += " The rest splits the history rule's clicks by where each item was seen before."
    return Text(said if table.rows else "", "quiet")


def _weights(run: Run) -> Table:
    rows, source = [], None
    for name, entry in run.policies.items():
        outcomes = dig(entry, "off_policy", "outcomes") or {}
        if found := dig(outcomes.get(run.metric) or outcomes.get("clicks"), "diagnostics"):
            rows.append([name, *(write(found.get(key)) for key, (_, write) in _WEIGHTS.items())])
            source = entry["off_policy"]["propensities"]
    caption = f"Importance weights, from {source} propensities. On a sound log they average 1."
    return Table(["Policy", *(label for label, _ in _WEIGHTS.values())], rows, caption=caption)
