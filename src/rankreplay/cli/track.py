"""`rankreplay track`."""

from pathlib import Path
from typing import Annotated

import typer

from rankreplay.cli import options
from rankreplay.cli.output import emit


def track(
    tests: Annotated[
        Path,
        typer.Argument(
            metavar="TESTS", help="A table of result, policy, outcome, lift, lift_low, lift_high."
        ),
    ],
    as_json: options.Json = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
) -> None:
    """Set saved forecasts against the A/B tests that followed."""
    from rankreplay.workflows.track import track

    result = track(tests)  # Only the table can say which files the outputs must spare.
    emit(lambda: result, as_json, html, markdown, result.input_files())
