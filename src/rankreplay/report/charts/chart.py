"""What every chart can do."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from rankreplay.base.errors import InputError
from rankreplay.base.outputs import write_text
from rankreplay.report.charts.canvas import INK, Canvas

_WIDE, _HALF, _NARROW = 860, 416, 360


@dataclass(frozen=True, repr=False)
class Chart(ABC):
    """It displays itself in a notebook."""

    title: str
    half: bool = field(default=False, kw_only=True)  # Two fit side by side.
    note: str = field(default="", kw_only=True)  # How to read it.

    @property
    @abstractmethod
    def is_empty(self) -> bool: ...

    @abstractmethod
    def draw(self, canvas: Canvas, top: float) -> float:
        """Draw from `top` down, and return the bottom."""

    def svg(self, narrow: bool = False, titled: bool = True) -> str:
        canvas = Canvas(_NARROW if narrow else _HALF if self.half else _WIDE)
        if titled:
            canvas.text(0, 12, self.title, colour=INK, bold=True)
        return canvas.svg(self.draw(canvas, 28 if titled else 0), self.title)

    def save(self, path: str | os.PathLike[str]) -> None:
        check_ending(Path(path))
        write_text(Path(path), self.svg())

    def _repr_svg_(self) -> str:
        return self.svg()

    def __repr__(self) -> str:
        return f"<Chart {self.title!r}>"


def check_ending(path: Path) -> None:
    if path.suffix.lower() != ".svg":
        raise InputError(f"A chart is saved as SVG. Give {path} the ending .svg.")
