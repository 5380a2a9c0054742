"""From values to places on a chart, and the ticks that label them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Axis:
    title: str = ""
    percent: bool = False
    signed: bool = False  # A change: it includes zero, and its ticks carry a sign.
    log: bool = False  # Falls back to linear where no value is positive.
    whole: bool = False  # Ticks are whole numbers.
    includes: tuple[float, ...] = ()

    def label(self, value: float) -> str:
        number = value * (100 if self.percent else 1)
        sign = "+" if self.signed and number else ""
        digits = f"{number:{sign},.6g}" if 1e-4 <= abs(number) < 1e6 else f"{number:{sign}.3g}"
        return digits + "%" * self.percent


LIFT = Axis(percent=True, signed=True)


class Scale:
    """Spans the values with a margin. Anything outside them lands on the nearer end."""

    def __init__(self, axis: Axis, values: Iterable[float], start: float, end: float) -> None:
        spanned = [*values, *axis.includes, *([0.0] if axis.signed else [])]
        self.axis, self.start, self.end = axis, start, end
        self.is_log = axis.log and any(value > 0 for value in spanned)
        warped = [self._warp(v) for v in spanned if v > 0 or not self.is_log] or [0.0]
        low, high = min(warped), max(warped)
        flat = high - low <= 1e-9 * max(abs(low), 1)
        margin = (0.5 if self.is_log else abs(low) / 10 or 0.01) if flat else (high - low) * 0.06
        self._low, self._high = low - margin, high + margin

    def __call__(self, value: float) -> float:
        part = (self._warp(value) - self._low) / (self._high - self._low)
        return self.start + min(max(part, 0), 1) * (self.end - self.start)

    def holds(self, value: float) -> bool:
        return self._low <= self._warp(value) <= self._high

    def ticks(self, spacing: float) -> list[float]:
        """Round values, at least about `spacing` apart on the chart."""
        most = max(abs(self.end - self.start) / spacing, 2.5)
        if self.is_log:
            powers = range(math.floor(self._low), min(math.ceil(self._high), 307) + 1)
            for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
                found = [v for p in powers for s in steps if self.holds(v := s * 10.0**p)]
                if len(found) <= most + 1:
                    break
            return found[:: max(math.ceil(len(found) / (most + 1)), 1)]
        least = (self._high - self._low) / most
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
        step = max(step, 1) if self.axis.whole else step
        return [k * step for k in range(math.ceil(self._low / step), int(self._high // step) + 1)]

    def _warp(self, value: float) -> float:
        if not self.is_log:
            return value
        return math.log10(value) if value > 0 else -math.inf
