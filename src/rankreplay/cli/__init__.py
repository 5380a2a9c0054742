"""The command line. Each command lives in its own file and imports its study only when called."""

import sys

import typer

from rankreplay.base.errors import InputError
from rankreplay.cli.metrics import metrics
from rankreplay.cli.report import report
from rankreplay.cli.run import run

app = typer.Typer(
    help="Will the new ranking or auction model win its A/B test? Replay the log and see.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run)
app.command()(metrics)
app.command()(report)


@app.callback()
def _options() -> None:
    pass


def main() -> None:
    try:
        app()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
