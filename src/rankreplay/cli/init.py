"""`rankreplay init`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from rankreplay.cli import options


def init(
    log: Annotated[str, typer.Argument(metavar="LOG", help="A file, glob or folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The scenario to write.")] = Path(
        "scenario.toml"
    ),
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="TOML", help="A [log] setting, such as 'unshown = 0'. Repeatable."
        ),
    ] = None,
    held_out: options.HeldOut = False,
) -> None:
    """Write a first scenario for a log, and say what it can answer."""
    from rankreplay.workflows.init import init as write_scenario

    draft = write_scenario(log, output, settings or (), lambda name: held_out or _ask(name))
    print(*draft.findings, sep="\n")
    print(f"\nWrote {output}. Check its guesses, then: rankreplay run {shlex.quote(str(output))}")


def _ask(candidate: str) -> bool:
    """Whether the user says that it is held out. Only a typed "no" says so."""
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)):
        return False
    question = f"Was {candidate!r} trained on any of these requests? If unsure, answer y."
    return not typer.confirm(question, default=True)
