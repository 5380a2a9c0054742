"""How far the forecast can be trusted: self-checks, the position curve, support and weights."""

from rankreplay.report import numbers
from rankreplay.report.blocks import Bullets, Section, Table, Text
from rankreplay.report.views.common import Json, dig
from rankreplay.report.views.run.reading import Run

_BRANCHES = {
    "same_position": "History: same slot",
    "other_position": "History: other slot",
    "unseen": "History: unseen",
}


def trust(run: Run) -> Section:
    facts = [
        _check(check) for check in run.result.get("checks") or [] if check["value"] is not None
    ]
    facts += _curve_facts(run)
    return Section("How far can it be trusted?", [Bullets(facts), _support(run)])


def _check(check: Json) -> Text:
    if check["passed"] is None:
        return Text(check["detail"])
    if check["passed"]:
        return Text(f"Check passed. {check['detail']}")
    return Text(f"Check FAILED. {check['detail']}", "bad")


def _curve_facts(run: Run) -> list[Text]:
    curve = run.result.get("curve") or {}
    if len(curve.get("values") or []) < 2:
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
