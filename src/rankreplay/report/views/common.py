"""What the views share: reading JSON with holes in it, tones, notes and provenance."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import tomli_w

from rankreplay.report import numbers
from rankreplay.report.blocks import Block, Bullets, Cell, Code, OnPage, Section, Table, Text, Tone
from rankreplay.report.charts import LIFT, Axis, Point, Row

Json = Mapping[str, Any]
VERDICT_TONES: dict[str, Tone] = {"promising": "good", "inconclusive": "warn", "harmful": "bad"}


def dig(tree: Any, *keys: str) -> Any:
    """The value at the end of the keys, or None where any step is absent or null."""
    for key in keys:
        tree = tree.get(key) if isinstance(tree, Mapping) else None
    return tree


def tone_of(estimate: Json) -> Tone:
    """A lift is coloured only where its interval leaves out zero."""
    if (estimate.get("lift_low") or 0) > 0:
        return "good"
    return "bad" if (estimate.get("lift_high") or 0) < 0 else "plain"


def lift_cell(estimate: Json) -> Text:
    return Text(numbers.lift(estimate.get("lift")), tone_of(estimate))


def lift_cells(estimate: Json) -> list[Cell]:
    return [lift_cell(estimate), numbers.lift_span(estimate)]


def lift_row(label: str, estimate: Json, **more: Any) -> Row:
    value, low, high = (estimate.get(key) for key in ("lift", "lift_low", "lift_high"))
    return Row(label, value, low, high, tone_of(estimate), **more)


def lift_point(x: float | None, estimate: Json, label: str = "") -> Point:
    return Point(
        x, estimate.get("lift"), estimate.get("lift_low"), estimate.get("lift_high"), label
    )


def lift_axis(title: str) -> Axis:
    return replace(LIFT, title=title)


def capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def grouped(label: str, rows: Iterable[Sequence[Cell]]) -> list[list[Cell]]:
    """Rows under one label, which only the first of them shows."""
    return [["" if index else label, *row] for index, row in enumerate(rows)]


def notes(texts: Sequence[str]) -> Section:
    return Section("Notes", [Bullets(texts)])


def repeating(result: Json) -> Section:
    origin = result.get("provenance") or {}
    facts = [
        [label, write(origin[key])]
        for key, label, write in (
            ("version", "Version of rankreplay", str),
            ("seed", "Seed", str),
            ("rows", "Rows read", numbers.count),
            ("shown", "Rows shown", numbers.count),
            ("clicks", "Clicks", numbers.count),
        )
        if origin.get(key) is not None
    ]
    left_out = origin.get("left_out")
    facts += [[f"Rows left out: {why}", numbers.count(n)] for why, n in (left_out or {}).items()]
    facts += [["Rows left out", "0"]] if left_out == {} else []
    inputs = origin.get("inputs", [])
    files = [
        [str(mark.get("file")), str(mark.get("hash") or "n/a"), numbers.count(mark.get("bytes"))]
        for mark in inputs[:50]
    ]
    more = f"The first {len(files)} of {len(inputs):,}" if len(inputs) > len(files) else ""
    blocks: list[Block] = [
        Code(_as_toml(origin.get("scenario") or {})),
        Table(["Input", "Fingerprint", "Bytes"], files, (0, 1), more).without_blanks(),
        Table(["Fact", "Value"], facts),
    ]
    return Section("How do I repeat it?", [OnPage(blocks)])


def _as_toml(scenario: Json) -> str:
    """With each plain list on one line, as people write them."""

    def joined(found: re.Match[str]) -> str:
        items = (line.strip().removesuffix(",") for line in found[1].split("\n")[:-1])
        return f"= [{', '.join(items)}]"

    return re.sub(r"= \[\n((?:    .*,\n)+)\]", joined, tomli_w.dumps(_without_nulls(scenario)))


def _without_nulls(value: Any) -> Any:
    """TOML has no null."""
    if isinstance(value, Mapping):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return [_without_nulls(inner) for inner in value if inner is not None]
    return value
