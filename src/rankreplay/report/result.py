"""What a command returns: a model of `results` that can also show, save and tabulate itself."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Self

from rankreplay.base.errors import InputError
from rankreplay.base.outputs import write_text
from rankreplay.results.parts import Document, paths_in
from rankreplay.results.run import Run

# The media load on first use, so that printing JSON pays for none of them.
if TYPE_CHECKING:
    import polars as pl

    from rankreplay.report.blocks import Report
    from rankreplay.report.charts.figure import ChartFigure


class Result(Document):
    """Attributes are typed, and subscripts give the JSON: `result.notes`, `result["notes"]`."""

    # A slot, so that a pickle holds what a saved result does: not the log or the user's models.
    __slots__ = ("_replay",)

    def __repr__(self) -> str:
        return f"<Result of {self.kind}: {self._report().title}>"

    def __str__(self) -> str:
        from rankreplay.report.terminal import to_text

        return to_text(self._report(), colour=False)

    def _repr_html_(self) -> str:
        from rankreplay.report.html import to_summary

        return to_summary(self._report())

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def to_html(self) -> str:
        """The whole report, as a page that needs no other file."""
        from rankreplay.report.html import to_html

        return to_html(self._report())

    def to_markdown(self) -> str:
        """A summary that fits a pull-request comment."""
        from rankreplay.report.markdown import to_markdown

        return to_markdown(self._report())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON, HTML or Markdown, by the file's ending. `load` reads the JSON."""
        media = {".json": self.to_json, ".html": self.to_html, ".md": self.to_markdown}
        draw = media.get(Path(path).suffix.lower())
        if draw is None:
            raise InputError(f"Cannot tell what to write to {path}. End it in {', '.join(media)}.")
        write_text(Path(path), draw(), self.input_files())

    def input_files(self) -> list[str]:
        """The files that the result names as its inputs."""
        provenance = getattr(self, "provenance", None)
        if not provenance:
            return []
        return [*(one.file for one in provenance.inputs), *paths_in(provenance.scenario)]

    def plots(self) -> dict[str, "ChartFigure"]:
        """The page's charts by title, as matplotlib figures that also have `save`."""
        from rankreplay.report.charts.drawing import figure_of

        return {chart.title: figure_of(chart) for chart in self._report().charts()}

    def estimates(self) -> "pl.DataFrame":
        """Of a run: a row for each policy, outcome and estimator."""
        from rankreplay.report import frames

        return frames.estimates(self._as_run("estimates"))

    def metrics(self) -> "pl.DataFrame":
        """Of a run: a row for each policy and offline metric."""
        from rankreplay.report import frames

        return frames.metrics(self._as_run("metrics"))

    def segments(self) -> "pl.DataFrame":
        """Of a run: a row for each candidate, segment and outcome."""
        from rankreplay.report import frames

        return frames.segments(self._as_run("segments"))

    def queries(self) -> "pl.DataFrame":
        """Of a run: for each candidate, the queries whose clicks it raises and lowers most."""
        from rankreplay.report import frames

        return frames.queries(self._as_run("queries"))

    def placements(self) -> "pl.DataFrame":
        """Of a run: a row for each item that each policy shows. It replays the log again."""
        replay = getattr(self, "_replay", None)
        if replay is None:
            raise InputError(
                "Placements need the log, which this result does not hold. Get them from the "
                "result that `rankreplay.run` returns."
            )
        return replay()

    def _as_run(self, frame: str) -> Run:
        if not isinstance(self, Run):
            raise InputError(
                f"Only a run has a frame of {frame}, and this is the result of {self.kind}."
            )
        return self

    def _report(self) -> "Report":
        from rankreplay.report.views import view

        return view(self)


class RunResult(Run, Result):
    """The result of `run`. Values are per request, and lifts are fractions of the baseline."""

    def with_placements(self, replay: Callable[[], "pl.DataFrame"]) -> Self:
        """A copy whose `placements` calls `replay`."""
        copy = self.model_copy()
        object.__setattr__(copy, "_replay", replay)
        return copy
