"""`rankreplay run`."""

from pathlib import Path
from typing import Annotated

import typer


def run(
    scenario: Annotated[Path, typer.Argument(help="A scenario file.")],
    log: Annotated[
        str | None, typer.Option(help="Read this log instead of the scenario's.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    cluster: Annotated[str | None, typer.Option(help='A Dask scheduler, or "local".')] = None,
    allow_pickle: Annotated[
        bool, typer.Option("--allow-pickle", help="Load pickled models, which can run any code.")
    ] = False,
) -> None:
    """Replay a log under new scores, and forecast the A/B test."""
    from rankreplay.studies.run import run as run_scenario

    result = run_scenario(scenario, log, cluster=cluster, allow_pickle=allow_pickle)
    print(result.to_json())
