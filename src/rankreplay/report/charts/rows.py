"""One value to a row: a dot with its interval, or a bar."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from rankreplay.report import numbers
from rankreplay.report.charts.canvas import GRID, INK, QUIET, TONES, Canvas, width_of
from rankreplay.report.charts.chart import Chart
from rankreplay.report.charts.scales import LIFT, Axis, Scale


@dataclass(frozen=True)
class Row:
    label: str
    value: float | None
    low: float | None = None
    high: float | None = None
    tone: str = "plain"
    group: str = ""  # A heading over the rows that share it.
    truth: float | None = None
    strong: bool = False

    @property
    def ends(self) -> list[float]:
        return [end for end in (self.low, self.high) if end is not None]


@dataclass(frozen=True, repr=False)
class RowChart(Chart):
    """Rows with no value are left out. An arrow ends an interval that runs off the chart."""

    rows: Sequence[Row]
    axis: Axis = LIFT
    write: numbers.Format = numbers.lift
    bars: bool = False
    threshold: float | None = None  # A dashed line.

    @property
    def is_empty(self) -> bool:
        return all(row.value is None for row in self.rows)

    def draw(self, canvas: Canvas, top: float) -> float:
        rows = [row for row in self.rows if row.value is not None]
        spans = [numbers.span(r.low, r.high, self.write) if r.ends else "" for r in rows]
        span_room = max(map(width_of, spans)) + 14 if canvas.width > 500 and any(spans) else 0
        value_room = max(width_of(self.write(row.value)) for row in rows) + 14
        label_room = min(max(width_of(row.label) for row in rows) * 1.08 + 12, canvas.width * 0.36)
        right = canvas.width - span_room
        scale = Scale(self.axis, self._spanned(rows), label_room, right - value_room)

        pitch, y, places = (24 if len(rows) <= 16 else 18), top, []
        for index, row in enumerate(rows):
            if row.group and (index == 0 or row.group != rows[index - 1].group):
                y += pitch + (6 if index else 0)
            places.append(y + pitch / 2)
            y += pitch
        self._grid(canvas, scale, top, y)
        for index, (row, at, span) in enumerate(zip(rows, places, spans, strict=True)):
            if row.group and (index == 0 or row.group != rows[index - 1].group):
                canvas.box(0, at - 1.5 * pitch, canvas.width, at - pitch / 2, "#f5f7fa")
                canvas.text(4, at - pitch, row.group, colour=INK, bold=True)
            canvas.text(4, at, row.label, colour=INK, bold=row.strong, room=label_room - 12)
            self._row(canvas, scale, row, at)
            canvas.text(right - 1, at, self.write(row.value), "end", INK, row.strong)
            if span_room:
                canvas.text(canvas.width - 1, at, span, "end")
        if any(row.truth is not None for row in rows):
            canvas.mark(canvas.width - 44, y + 12, "diamond", INK, hollow=True)
            canvas.text(canvas.width - 1, y + 12, "truth", "end")
        return y + 24

    def _spanned(self, rows: Sequence[Row]) -> list[float]:
        """One wild interval must not squeeze all the others into a dot."""
        values = [v for row in rows for v in (row.value, row.truth) if v is not None]
        values += [] if self.threshold is None else [self.threshold]
        widths = [row.ends[-1] - row.ends[0] for row in rows if row.ends] or [0.0]
        reach = max((max(values) - min(values)) / 2, 2 * median(widths))
        low, high = min(values) - reach, max(values) + reach
        return values + [end for row in rows for end in row.ends if low <= end <= high]

    def _grid(self, canvas: Canvas, scale: Scale, top: float, bottom: float) -> None:
        for tick in scale.ticks(52):
            colour = QUIET if tick == 0 else GRID
            canvas.line([(scale(tick), top), (scale(tick), bottom + 3)], colour)
            canvas.text(scale(tick), bottom + 12, self.axis.label(tick), "middle")
        if self.threshold:
            at = scale(self.threshold)
            canvas.line([(at, top), (at, bottom)], INK, dash="4 3")

    def _row(self, canvas: Canvas, scale: Scale, row: Row, y: float) -> None:
        assert row.value is not None
        colour = TONES[row.tone]
        if self.bars:
            canvas.box(scale(0), y - 7, scale(row.value), y + 7, colour)
            return
        if row.ends:
            stops = []
            for end, edge, arrow in (
                (row.low, scale.start, "left"),
                (row.high, scale.end, "right"),
            ):
                if end is not None and scale.holds(end):
                    stops.append((scale(end), y))
                else:
                    canvas.mark(edge, y, arrow, colour)
                    stops.append((edge + (3 if arrow == "left" else -3), y))
            canvas.line(stops, colour, 2.5 if row.strong else 1.5)
        canvas.mark(scale(row.value), y, "square" if row.strong else "circle", colour)
        if row.truth is not None:
            canvas.mark(scale(row.truth), y, "diamond", INK, hollow=True)
