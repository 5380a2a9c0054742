"""`rankreplay demo` and `rankreplay simulate`."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from rankreplay.cli import options
from rankreplay.cli.output import emit
from rankreplay.cli.progress import showing_progress

Folder = Annotated[Path | None, typer.Argument(help="A new or empty folder for the files.")]
Requests = Annotated[int, typer.Option(help="Requests to simulate.")]
Seed = Annotated[int, typer.Option(help="Another seed gives another marketplace.")]


def demo(
    folder: Folder = None,
    requests: Requests = 100_000,
    seed: Seed = 0,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """Vet two models on a simulated log, whose truth is known."""
    from rankreplay.simulator import Marketplace
    from rankreplay.workflows import simulate as workflow

    market = Marketplace(requests=requests, seed=seed)
    home = workflow.free_folder(folder, "rankreplay-demo")
    emit(lambda: workflow.demo(home, market), as_json, html or home / "report.html")
    scenario = shlex.quote(str(home / "scenario.toml"))
    print(f"Edit {scenario}, then run it again: rankreplay run {scenario}", file=sys.stderr)


def simulate(
    folder: Folder = None,
    requests: Requests = 100_000,
    seed: Seed = 0,
    users: Annotated[str, typer.Option(help="Such as position, cascade or choice.")] = "position",
    exploration: Annotated[
        float, typer.Option(help="The share of requests ordered at random.")
    ] = 0,
    candidates: Annotated[int, typer.Option(help="Candidates in each request.")] = 10,
    slots: Annotated[int, typer.Option(help="Positions on a page.")] = 4,
    change: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="A candidate, such as better. Repeatable."),
    ] = None,
    ab_test: Annotated[bool, typer.Option("--ab-test", help="Also sample an A/B test.")] = False,
    hotels: Annotated[
        bool, typer.Option("--hotels", help="An A/B log of hotel searches, in place of ads.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Write a simulated log, a scenario for it, and the truth."""
    from rankreplay.simulator import Marketplace
    from rankreplay.simulator.changes import check_changes
    from rankreplay.workflows import simulate as workflow

    kinds = {kind: kind for kind in change or ["better"]}
    check_changes(kinds)
    market = Marketplace(requests, users, seed, candidates, slots, exploration=exploration)
    home, truth = workflow.free_folder(folder, "rankreplay-simulation"), {}
    with showing_progress():
        if hotels:
            workflow.write_hotels(home, market)
        else:
            truth = workflow.write_marketplace(home, market, kinds, ab_test)
    if as_json:
        print(json.dumps(truth))
        return
    for name, known in truth.get("policies", {}).items():
        values = (f"{value:.4f} {outcome}" for outcome, value in known["value"].items())
        print(f"{name}: {', '.join(values)} per request, exactly")
    print(f"Wrote {', '.join(sorted(str(path) for path in home.iterdir()))}")
