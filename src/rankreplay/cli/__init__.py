"""The command line. Each command has a file, and imports its workflow only when called."""

import sys

import typer

from rankreplay.base.errors import InputError
from rankreplay.cli.backtest import backtest
from rankreplay.cli.benchmark import benchmark
from rankreplay.cli.init import init
from rankreplay.cli.judgments import judgments
from rankreplay.cli.metrics import metrics
from rankreplay.cli.process import tuned
from rankreplay.cli.report import report
from rankreplay.cli.run import run
from rankreplay.cli.scenarios import scenarios
from rankreplay.cli.schema import schema
from rankreplay.cli.simulate import demo, simulate
from rankreplay.cli.streams import guarded_errors, guarded_output
from rankreplay.cli.study import study
from rankreplay.cli.sweep import sweep
from rankreplay.cli.track import track
from rankreplay.cli.tune import tune

app = typer.Typer(
    help="Will the new ranking or auction model win its A/B test? Replay the log and see.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(init)
app.command()(run)
app.command()(sweep)
app.command()(tune)
app.command()(study)
app.command()(scenarios)
app.command()(metrics)
app.command()(judgments)
app.command()(backtest)
app.command()(track)
app.command()(simulate)
app.command()(schema)
app.command()(benchmark)
app.command()(report)


def main() -> None:
    with guarded_errors():
        try:
            with tuned(), guarded_output():
                app()
        except (InputError, OSError) as error:
            print(f"error: {_message(error)}", file=sys.stderr)
            sys.exit(2)


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
