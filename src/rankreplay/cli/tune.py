"""`rankreplay tune`."""

from pathlib import Path
from typing import Annotated

import typer

import rankreplay
from rankreplay.base.errors import InputError
from rankreplay.base.outputs import check_destination, first_free
from rankreplay.cli import options
from rankreplay.cli.inputs import read, scenario_inputs
from rankreplay.cli.output import emit


def tune(
    scenario: options.ScenarioFile,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Where to write the winner, as a scenario. Default: NAME.tuned.toml, here.",
        ),
    ] = None,
    log: options.LogPath = None,
    overrides: options.Overrides = None,
    as_json: options.Json = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
    cluster: options.Cluster = None,
    allow_pickle: options.AllowPickle = False,
) -> None:
    """Search operating points, blend weights or LightGBM settings."""
    out = out or first_free(f"{scenario.stem}.tuned", ".toml")  # An earlier one may be edited.
    if any(report and report.resolve() == out.resolve() for report in (html, markdown)):
        raise InputError(f"The winner and the report both go to {out}. Give each its own file.")
    check_destination(out, [scenario])
    loaded = read(scenario, overrides)
    emit(
        lambda: rankreplay.tune(loaded, log, out=out, cluster=cluster, allow_pickle=allow_pickle),
        as_json,
        html,
        markdown,
        scenario_inputs(scenario, loaded, log),
    )
