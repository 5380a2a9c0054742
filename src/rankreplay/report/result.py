"""A result: the JSON object as a mapping, which can also show, save and tabulate itself."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rankreplay.base.errors import InputError
from rankreplay.base.outputs import write_text

# The media load on first use, so that printing JSON pays for none of them.
if TYPE_CHECKING:
    import polars as pl

    from rankreplay.report.blocks import Report
    from rankreplay.report.charts import Chart

FORMAT = 1
Replayer = Callable[[], "pl.DataFrame"]


class Result(Mapping[str, Any]):
    """Its top-level keys are attributes too: `result.policies["new"]["verdict"]`."""

    def __init__(self, data: dict[str, Any], placements: Replayer | None = None) -> None:
        self._data, self._placements = data, placements

    def __getitem__(self, key: str) -> Any:
        return self._data[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in self._data:
            raise AttributeError(f"A result has no {key!r}.")
        return self._data[key]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._data]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what a saved result does: neither the log nor the user's models."""
        return Result, (self._data,)

    def __repr__(self) -> str:
        return f"<Result of {self._data.get('kind')}: {self._report().title}>"

    def __str__(self) -> str:
        from rankreplay.report.terminal import to_text

        return to_text(self._report(), colour=False)

    def _repr_html_(self) -> str:
        from rankreplay.report.html import to_summary

        return to_summary(self._report())

    def to_dict(self) -> dict[str, Any]:
        return json.loads(self.to_json())

    def to_json(self) -> str:
        return json.dumps(self._data, allow_nan=False)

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
        marks = (self._data.get("provenance") or {}).get("inputs", [])
        write_text(Path(path), draw(), [mark["file"] for mark in marks if mark.get("file")])

    def plots(self) -> dict[str, "Chart"]:
        """The page's charts, by title. Each displays in a notebook, and has `save`."""
        return {chart.title: chart for chart in self._report().charts()}

    def estimates(self) -> "pl.DataFrame":
        """A row for each policy, outcome and estimator."""
        return self._frame("estimates")

    def metrics(self) -> "pl.DataFrame":
        """A row for each policy and offline metric."""
        return self._frame("metrics")

    def segments(self) -> "pl.DataFrame":
        """A row for each candidate, segment and outcome."""
        return self._frame("segments")

    def placements(self) -> "pl.DataFrame":
        """A row for each item that each policy shows. It replays the log again."""
        if self._placements is None:
            raise InputError(
                "Placements need the log, which this result does not hold. Get them from the "
                "result that `rankreplay.run` returns."
            )
        return self._placements()

    def _frame(self, name: str) -> "pl.DataFrame":
        from rankreplay.report import frames

        if (kind := self._data.get("kind")) != "run":
            raise InputError(f"Only a run has a frame of {name}, and this is the result of {kind}.")
        return getattr(frames, name)(self._data["policies"])

    def _report(self) -> "Report":
        from rankreplay.report.views import view

        return view(self._data)


def load(path: str | os.PathLike[str]) -> Result:
    """A result from the JSON that `--json` printed or `Result.save` wrote."""
    try:
        data = json.loads(Path(path).read_bytes(), parse_constant=_refuse)
    except OSError as error:
        raise InputError(f"Cannot read the result {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}. Save a result with --json.") from error
    if not isinstance(data, dict) or "format" not in data:
        raise InputError(f"{path} is not a result: it has no format. Save one with --json.")
    if data["format"] != FORMAT:
        raise InputError(
            f"{path} is a result of format {data['format']!r}, and this version reads format "
            f"{FORMAT}. Upgrade rankreplay, or run the scenario again."
        )
    result = Result(data)
    try:
        result._report()
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(
            f"{path} is not a whole result ({error!r}). Save it again with --json."
        ) from error
    return result


def _refuse(constant: str) -> None:
    raise ValueError(f"it holds {constant}")
