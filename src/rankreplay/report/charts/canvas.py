"""SVG shapes. All text in every chart passes through here, and is escaped here."""

from collections.abc import Sequence
from html import escape
from unicodedata import east_asian_width

from rankreplay.report.text import printable

INK, QUIET, GRID, WASH = "#1c2430", "#5a6575", "#e6eaef", "#fff6dc"
TONES = {"plain": INK, "good": "#0b62a4", "bad": "#b8400a", "warn": "#7a5600", "quiet": "#7b8594"}
FONT_SIZE = 12
_FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, 'Liberation Sans', Arial, sans-serif"
# Outlines around the origin. Series differ in shape as well as colour, for print.
_SHAPES = {
    "circle": "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "square": "m-3.5-3.5h7v7h-7z",
    "diamond": "m0-5.5l5.5 5.5l-5.5 5.5l-5.5-5.5z",
    "triangle": "m0-5l4.5 8h-9z",
    "left": "m0 0l6-3.5v7z",
    "right": "m0 0l-6-3.5v7z",
}


class Canvas:
    def __init__(self, width: int) -> None:
        self.width = width
        self._parts: list[str] = []

    def line(
        self, points: Sequence[tuple[float, float]], colour: str, width: float = 1, dash: str = ""
    ) -> None:
        path = "L".join(f"{x:.1f} {y:.1f}" for x, y in points)
        dashes = f' stroke-dasharray="{dash}"' if dash else ""
        self._parts.append(
            f'<path d="M{path}" fill="none" stroke="{colour}" stroke-width="{width}"{dashes}/>'
        )

    def box(self, x0: float, y0: float, x1: float, y1: float, colour: str) -> None:
        self._parts.append(
            f'<path d="M{x0:.1f} {y0:.1f}H{x1:.1f}V{y1:.1f}H{x0:.1f}z" fill="{colour}"/>'
        )

    def mark(self, x: float, y: float, shape: str, colour: str, hollow: bool = False) -> None:
        paint = (
            f'fill="none" stroke="{colour}" stroke-width="1.3"' if hollow else f'fill="{colour}"'
        )
        self._parts.append(f'<path d="M{x:.1f} {y:.1f}{_SHAPES[shape]}" {paint}/>')

    def text(
        self,
        x: float,
        y: float,
        words: str,
        anchor: str = "start",
        colour: str = QUIET,
        bold: bool = False,
        room: float | None = None,
    ) -> None:
        """`y` is the middle of the line. Words longer than `room` are cut."""
        shown = fitted(printable(words), (room or self.width) / (1.08 if bold else 1))
        style = f' text-anchor="{anchor}"' * (anchor != "start") + ' font-weight="600"' * bold
        self._parts.append(
            f'<text x="{x:.1f}" y="{y + 4:.1f}" fill="{colour}"{style}>{escape(shown)}</text>'
        )

    def svg(self, height: float, title: str) -> str:
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width}" height="{height:.0f}" '
            f'viewBox="0 0 {self.width} {height:.0f}" font-family="{_FONT}" '
            f'font-size="{FONT_SIZE}" role="img" aria-label="{escape(printable(title))}">'
            f'<rect width="100%" height="100%" fill="#fff"/>{"".join(self._parts)}</svg>'
        )


def width_of(words: str) -> float:
    """An estimate that errs wide, since the reader's font is unknown."""
    return FONT_SIZE * sum(map(_em, words))


def fitted(words: str, room: float) -> str:
    """Cut in the middle: names of related models tend to differ at their ends."""
    if width_of(words) <= room + 0.5:
        return words
    for kept in range(min(len(words), int(room)) // 2, 0, -1):
        if width_of(short := f"{words[:kept]}\N{HORIZONTAL ELLIPSIS}{words[-kept:]}") <= room:
            return short
    return "\N{HORIZONTAL ELLIPSIS}"


def _em(letter: str) -> float:
    if east_asian_width(letter) in "WF" or letter in "mwMW%\N{HORIZONTAL ELLIPSIS}":
        return 0.95
    if letter in " .,:ijlftr()-":
        return 0.36
    return 0.78 if letter.isupper() or letter == "+" else 0.63
