"""A result: the JSON object as a mapping, which can also show, save and tabulate itself."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rankreplay.base.errors import InputError

# The media load on first use, so that printing JSON pays for none of them.
if TYPE_CHECKING:
    from rankreplay.report.blocks import Report

FORMAT = 1


class Result(Mapping[str, Any]):
    """Its top-level keys are attributes too: `result.policies["new"]["verdict"]`."""

    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data

    def __getitem__(self, key: str) -> Any:
        return self._data[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)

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

    def _report(self) -> "Report":
        from rankreplay.report.views import view

        return view(self._data)


def load(path: str | os.PathLike[str]) -> Result:
    """A result from the JSON that `--json` printed or `Result.save` wrote."""
    try:
        data = json.loads(Path(path).read_bytes())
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
