"""`rankreplay study`."""

from pathlib import Path
from typing import Annotated

import typer

import rankreplay
from rankreplay.cli import options
from rankreplay.cli.inputs import read, scenario_inputs
from rankreplay.cli.output import emit


def study(
    scenario: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SCENARIO]", help="A scenario with [tune] features. Default: the library's."
        ),
    ] = None,
    seeds: Annotated[
        int, typer.Option(min=1, help="Repeat on this many marketplaces, or splits of a log.")
    ] = 1,
    log: options.LogPath = None,
    overrides: options.Overrides = None,
    as_json: options.Json = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
    cluster: options.Cluster = None,
    allow_pickle: options.AllowPickle = False,
) -> None:
    """Compare a model tuned on AUC with one tuned on the forecast."""
    from rankreplay.scenario.library import find

    path = scenario or find("study")
    loaded = read(path, overrides)
    emit(
        lambda: rankreplay.study(
            loaded, log, seeds=seeds, cluster=cluster, allow_pickle=allow_pickle
        ),
        as_json,
        html,
        markdown,
        scenario_inputs(path, loaded, log),
    )
