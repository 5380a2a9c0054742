"""The one way that a command hands over its result."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from rankreplay.base.errors import InputError
from rankreplay.base.outputs import check_destination, write_text
from rankreplay.cli.progress import showing_progress

if TYPE_CHECKING:
    from rankreplay.report.result import Result

Answer = TypeVar("Answer", bound="Result")


def emit(
    work: Callable[[], Answer],
    as_json: bool,
    html: Path | None = None,
    markdown: Path | None = None,
    inputs: Iterable[str | Path] = (),
) -> Answer:
    """Check the outputs, do the work with progress shown, and then write and print its result."""
    inputs = list(inputs) if html or markdown else []
    for path in filter(None, (html, markdown)):
        check_destination(path, inputs)
    if html and markdown and html.resolve() == markdown.resolve():
        raise InputError(f"--html and --markdown both name {html}. Give each a file of its own.")
    with showing_progress():
        result = work()
    # The result is printed first, so that a full disk does not cost the user the whole run.
    if as_json:
        print(result.to_json())
    else:
        from rankreplay.report.terminal import show

        show(result)
    for file, draw in ((html, result.to_html), (markdown, result.to_markdown)):
        if file:
            write_text(file, draw(), inputs)
            print(f"Wrote {file}", file=sys.stderr)
    return result
