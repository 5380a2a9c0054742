"""A small vocabulary of charts, drawn as SVG: `RowChart` and `Plot`."""

from rankreplay.report.charts.chart import Chart
from rankreplay.report.charts.plot import Plot, Point, Series
from rankreplay.report.charts.rows import Row, RowChart
from rankreplay.report.charts.scales import LIFT, Axis

__all__ = ["LIFT", "Axis", "Chart", "Plot", "Point", "Row", "RowChart", "Series"]
