"""`rankreplay benchmark`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rankreplay.base.outputs import check_destination
from rankreplay.cli import options
from rankreplay.cli.inputs import files_at
from rankreplay.cli.output import emit

if TYPE_CHECKING:
    from rankreplay.report.kinds import BenchmarkResult


def _option(metavar: str, what: str) -> Any:
    return typer.Option(metavar=metavar, help=what)


def benchmark(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE]...", help="One table, or its parts. Default: digits."),
    ] = None,
    label: Annotated[str | None, _option("COLUMN", "The class column's name or number.")] = None,
    protocol: Annotated[str, _option("NAME", "The logger: coded, text or features.")] = "coded",
    target: Annotated[str, _option("NAME", "The policy: logistic or boosting.")] = "logistic",
    epsilon: Annotated[
        list[float] | None, _option("E", "Repeatable. Default: 0.1, 0.2, 0.4, 0.6 and 0.8.")
    ] = None,
    trials: Annotated[int, _option("N", "Logs to draw at each epsilon.")] = 5,
    rows: Annotated[int | None, _option("N", "Resample each log to this many rows.")] = None,
    estimated: Annotated[
        bool, typer.Option("--estimated", help="Estimate propensities, as if none were logged.")
    ] = False,
    forest: Annotated[bool, typer.Option(help="Include the two slow forest columns.")] = True,
    seed: Annotated[int, _option("N", "Seeds the split and the logs.")] = 0,
    as_json: options.Json = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
    plot: Annotated[Path | None, _option("FILE", "Also draw RMSE against epsilon, as SVG.")] = None,
) -> None:
    """Compare off-policy estimators on a classification table."""
    from rankreplay.experiments import benchmark as experiment
    from rankreplay.report.charts.chart import check_ending

    def work() -> "BenchmarkResult":
        return experiment.benchmark(
            experiment.read_classification(files, label) if files else experiment.digits(),
            protocol=protocol,
            target=target,
            epsilons=epsilon or experiment.EPSILONS,
            trials=trials,
            rows=rows,
            estimated=estimated,
            forest=forest,
            seed=seed,
        )

    if plot:
        check_ending(plot)
        check_destination(plot, files or ())
    result = emit(work, as_json, html, markdown, files_at(*files or ()))
    if plot:
        result.plots()["RMSE against epsilon"].save(plot)
        print(f"Wrote {plot}", file=sys.stderr)
