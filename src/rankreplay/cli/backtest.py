"""`rankreplay backtest`."""

from typing import Annotated

import typer

import rankreplay
from rankreplay.cli import options
from rankreplay.cli.inputs import read, scenario_inputs
from rankreplay.cli.output import emit


def backtest(
    scenario: options.ScenarioFile,
    log: options.LogPath = None,
    overrides: options.Overrides = None,
    depth: Annotated[
        int, typer.Option(min=1, help="With no arms: the length of a held-out list.")
    ] = 3,
    min_pages: Annotated[
        int, typer.Option(min=2, help="With no arms: the fewest pages of one list.")
    ] = 150,
    reward_models: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="Also compare these across arms: linear,boosting,..."),
    ] = None,
    repeats: Annotated[int, typer.Option(min=2, max=1000, help="Splits for --reward-models.")] = 10,
    as_json: options.Json = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
    cluster: options.Cluster = None,
    allow_pickle: options.AllowPickle = False,
) -> None:
    """Test the forecast on past A/B arms, or held-out result lists."""
    loaded = read(scenario, overrides)
    models = [name.strip() for name in reward_models.split(",")] if reward_models else []
    emit(
        lambda: rankreplay.backtest(
            loaded,
            log,
            depth=depth,
            min_pages=min_pages,
            reward_models=models,
            repeats=repeats,
            cluster=cluster,
            allow_pickle=allow_pickle,
        ),
        as_json,
        html,
        markdown,
        scenario_inputs(scenario, loaded, log),
    )
