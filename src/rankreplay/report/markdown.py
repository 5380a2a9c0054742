"""Draws a report as Markdown that fits a pull-request comment."""

import re
from collections.abc import Iterable
from html import escape

from rankreplay.report.blocks import (
    Block,
    Bullets,
    Cell,
    Code,
    Report,
    Table,
    Text,
    Verdict,
    as_text,
)

_LONGEST = 60_000  # A GitHub comment holds 65,536 characters.
_CUT = "The rest does not fit a comment. The HTML report has it all."
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(r"^\d+(?=[.)]( |$))|^(?=[-+=#](?![\d.]))")
# A forge turns these into mentions, links and emoji even when they are escaped.
_LIVE = re.compile(r"[@#:](?=[\w/+])|(?<=www)\.")


def to_markdown(report: Report) -> str:
    """The summary, and under it each other section, folded."""
    parts = [f"### {_text(report.title)}", _text(report.subtitle)]
    for index, section in enumerate(report.in_brief()):
        drawn = [_draw(block) for block in section.blocks]
        if index:
            summary = f"<details><summary>{escape(_inert(section.title))}</summary>"
            drawn = ["\n\n".join([summary, *drawn, "</details>"])]
        parts += drawn
    kept, room = [], _LONGEST
    for part in parts:
        room -= len(part) + 2
        if room < 0:
            kept.append(_CUT)
            break
        kept.append(part)
    return "\n\n".join(kept) + "\n"


def _draw(block: Block) -> str:
    match block:
        case Verdict():
            line = f"**{block.verdict.capitalize()}: {_text(block.name)}.** {_text(block.reason)}"
            return "\n".join([line, *(f"- {_text(remark)}" for remark in block.remarks)])
        case Table():
            rule = [":--" if c in block.words else "--:" for c in range(len(block.header))]
            rows = [map(_text, block.header), rule, *(map(_text, row) for row in block.rows)]
            caption = f"{_text(block.caption)}\n\n" if block.caption else ""
            return caption + "\n".join(map(_row, rows))
        case Bullets():
            return "\n".join(f"- {_text(item)}" for item in block.items)
        case Code():
            return "\n".join(f"    {as_text(line).text}" for line in block.text.splitlines())
    assert isinstance(block, Text)
    return _text(block)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _text(cell: Cell) -> str:
    inline = _MARKUP.sub(r"\\\g<0>", escape(_inert(cell).strip(), quote=False))
    return _OPENS_A_BLOCK.sub(r"\g<0>\\", inline)


def _inert(cell: Cell) -> str:
    return _LIVE.sub("\\g<0>\N{WORD JOINER}", as_text(cell).text)
