"""`rankreplay report`."""

from pathlib import Path
from typing import Annotated

import typer

from rankreplay.base.errors import InputError
from rankreplay.cli import options
from rankreplay.cli.output import emit
from rankreplay.cli.requirement import Require, enforce


def report(
    file: Annotated[Path, typer.Argument(metavar="RESULT", help="The JSON that a command gave.")],
    html: options.Html = None,
    markdown: options.Markdown = None,
    require: Require = None,
) -> None:
    """Show a saved result again. It needs no log."""
    from rankreplay.report.kinds import load

    result = load(file)
    if require and result.kind != "run":
        raise InputError(f"--require needs the result of a run, and {file} is of {result.kind}.")
    emit(lambda: result, False, html, markdown, [file, *result.input_files()])
    if result.kind == "run":
        enforce(require, result)
