"""The path of a search, for `tune` and `study`."""

import math
from collections.abc import Sequence

from rankreplay.report.charts import Axis, ChartPoint, Plot, Series
from rankreplay.report.views.common import lift_axis
from rankreplay.report.views.offline_metrics import NAMES
from rankreplay.results.tune import Trial


def path_chart(title: str, objective: str, trials: Sequence[Trial], half: bool = False) -> Plot:
    """Trials count from 0, as they do in the tables and the JSON."""
    valued = [
        (ChartPoint(k, _height(one, objective)), one.feasible) for k, one in enumerate(trials)
    ]
    allowed = [point for point, feasible in valued if feasible]
    steps: list[ChartPoint] = []
    best = -math.inf
    for trial, (point, feasible) in zip(trials, valued, strict=True):
        if feasible and trial.value is not None and trial.value > best:
            best = trial.value
            steps += [*(ChartPoint(point.x, last.y) for last in steps[-1:]), point]
    steps += [ChartPoint(len(trials) - 1, last.y) for last in steps[-1:]]
    series = [
        Series("ruled out", [point for point, feasible in valued if not feasible], background=True),
        Series("trial", allowed),
        Series("best so far", steps, line=True, marks=False),
    ]
    y = Axis(NAMES[objective]) if objective in NAMES else lift_axis(f"Forecast lift in {objective}")
    return Plot(title, Axis("Trial", whole=True), y, series, half=half)


def _height(trial: Trial, objective: str) -> float | None:
    """A trial's value counts a fall in a cost as positive, and the chart shows it as a fall."""
    if trial.value is None or trial.lifts is None or objective in NAMES:
        return trial.value
    return trial.lifts.outcomes.get(objective, trial.value)
