"""Points and lines on two axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, product
from typing import NamedTuple

from rankreplay.report.charts.canvas import GRID, INK, QUIET, TONES, WASH, Canvas, fitted, width_of
from rankreplay.report.charts.chart import Chart
from rankreplay.report.charts.scales import Axis, Scale

_COLOURS = (TONES["good"], TONES["bad"], "#00795a", "#9b4f80", "#a87400")
_SHAPES = ("circle", "square", "triangle", "diamond")
_DASHES = ("", "6 3", "2 2")
_LABEL_ROOM = 150
Box = tuple[float, float, float, float]


class _Look(NamedTuple):
    colour: str
    shape: str
    dash: str
    width: float = 1.5


_BACKGROUND, _STRONG = _Look(TONES["quiet"], "circle", "3 3"), _Look(INK, "diamond", "", 3)


@dataclass(frozen=True)
class Point:
    x: float | None
    y: float | None
    low: float | None = None  # Of y.
    high: float | None = None
    label: str = ""


@dataclass(frozen=True)
class Series:
    """A point with a null coordinate is left out. One with no name is not in the legend."""

    name: str
    points: Sequence[Point]
    line: bool = False
    marks: bool = True
    hollow: bool = False
    background: bool = False  # Grey and hollow: there to be compared with.
    strong: bool = False  # Black and heavy: the one to look at.

    @property
    def is_hollow(self) -> bool:
        return self.hollow or self.background

    @property
    def known(self) -> list[tuple[float, float, Point]]:
        return [(p.x, p.y, p) for p in self.points if p.x is not None and p.y is not None]


@dataclass(frozen=True, repr=False)
class Plot(Chart):
    x: Axis
    y: Axis
    series: Sequence[Series]
    diagonal: bool = False  # Marks where y equals x, and gives both axes one range.
    opposed: bool = False  # Shades where x and y have opposite signs.

    @property
    def is_empty(self) -> bool:
        return not any(series.known for series in self.series)

    def draw(self, canvas: Canvas, top: float) -> float:
        drawn = [series for series in self.series if series.known]
        fresh = map(_Look, cycle(_COLOURS), cycle(_SHAPES), cycle(_DASHES))
        looks = [
            _BACKGROUND if s.background else _STRONG if s.strong else next(fresh) for s in drawn
        ]
        top = _legend(canvas, top, drawn, looks)
        canvas.text(0, top + 9, self.y.title)
        top, bottom = top + 22, top + (300 if canvas.width > 500 else 220)
        x, y = self._scales(canvas, drawn, top, bottom)
        self._frame(canvas, x, y)
        for series, (colour, shape, dash, width) in zip(drawn, looks, strict=True):
            if series.line:
                canvas.line([(x(a), y(b)) for a, b, _ in series.known], colour, width, dash)
            for a, b, point in series.known:
                if point.low is not None and point.high is not None:
                    canvas.line([(x(a), y(point.low)), (x(a), y(point.high))], colour)
                if series.marks:
                    canvas.mark(x(a), y(b), shape, colour, series.is_hollow or not y.holds(b))
        _label(canvas, [(x(a), y(b), p.label) for s in drawn for a, b, p in s.known], x, y)
        return bottom + 42

    def _scales(
        self, canvas: Canvas, drawn: Sequence[Series], top: float, bottom: float
    ) -> tuple[Scale, Scale]:
        points = [point for series in drawn for point in series.known]
        xs, ys = [a for a, _, _ in points], [b for _, b, _ in points]
        # Intervals widen the range by half at most, unless they are all that there is to it.
        reach = (max(ys) - min(ys)) / 2 if len(ys) > 2 else float("inf")
        ends = [end for _, _, p in points for end in (p.low, p.high) if end is not None]
        ys += [end for end in ends if min(ys) - reach <= end <= max(ys) + reach]
        if self.diagonal:
            xs = ys = xs + ys
        if self.opposed:  # Keep some of each quadrant in sight.
            xs, ys = (own + [-value / 4 for value in own] for own in (xs, ys))
        y = Scale(self.y, ys, bottom, top)
        left = max((width_of(self.y.label(tick)) for tick in y.ticks(32)), default=0) + 8
        return Scale(self.x, xs, left, canvas.width - 24), y

    def _frame(self, canvas: Canvas, x: Scale, y: Scale) -> None:
        if self.opposed:
            canvas.box(x.start, y.end, x(0), y(0), WASH)
            canvas.box(x(0), y(0), x.end, y.start, WASH)
        for tick in x.ticks(56):
            colour = QUIET if tick == 0 and self.x.signed else GRID
            canvas.line([(x(tick), y.end), (x(tick), y.start)], colour)
            canvas.text(x(tick), y.start + 12, self.x.label(tick), "middle")
        for tick in y.ticks(32):
            colour = QUIET if tick == 0 and self.y.signed else GRID
            canvas.line([(x.start, y(tick)), (x.end, y(tick))], colour)
            canvas.text(x.start - 6, y(tick), self.y.label(tick), "end")
        if self.diagonal:
            canvas.line([(x.start, y.start), (x.end, y.end)], INK)
        canvas.text(
            (x.start + x.end) / 2, y.start + 31, self.x.title, "middle", room=x.end - x.start
        )


def _legend(canvas: Canvas, top: float, drawn: Sequence[Series], looks: Sequence[_Look]) -> float:
    left, bottom = 0.0, top
    for series, (colour, shape, dash, width) in zip(drawn, looks, strict=True):
        if not series.name:
            continue
        name = fitted(series.name, canvas.width - 40)
        if bottom == top or left + width_of(name) + 26 > canvas.width:
            left, bottom = 0, bottom + 18
        if series.line:
            canvas.line([(left, bottom - 9), (left + 22, bottom - 9)], colour, width, dash)
        if series.marks:
            canvas.mark(left + 11, bottom - 9, shape, colour, series.is_hollow)
        canvas.text(left + 26, bottom - 9, name, colour=INK)
        left += width_of(name) + 40
    return bottom


def _label(canvas: Canvas, points: Sequence[tuple[float, float, str]], x: Scale, y: Scale) -> None:
    """Each label takes the nearest free spot. One that finds none is left out."""
    taken: list[Box] = [(a - 4, b - 4, a + 4, b + 4) for a, b, _ in points]
    for a, b, label in points:
        words = fitted(label, _LABEL_ROOM)
        width = width_of(words)
        for rise, side in (
            product((0, -12, 12, -26, 26, -40, 40, -54, 54), (1, -1)) if words else ()
        ):
            near = a + side * (8 + abs(rise) / 3)
            left = near if side > 0 else near - width
            box = (left, b + rise - 6, left + width, b + rise + 6)
            inside = x.start <= left <= canvas.width - width and y.end <= b + rise <= y.start - 5
            if inside and not any(_overlap(box, other) for other in taken):
                taken.append(box)
                if rise:
                    canvas.line([(a, b), (near - 2 * side, b + rise)], QUIET, 0.5)
                canvas.text(near, b + rise, words, "start" if side > 0 else "end", INK)
                break


def _overlap(one: Box, other: Box) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]
