"""`rankreplay judgments`."""

from pathlib import Path
from typing import Annotated

import typer

from rankreplay.base.outputs import check_destination, writing
from rankreplay.cli import options
from rankreplay.cli.inputs import read, scenario_inputs
from rankreplay.cli.progress import showing_progress


def judgments(
    scenario: options.ScenarioFile,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The file to write: .csv, .parquet or .qrels.")
    ],
    log: options.LogPath = None,
    overrides: options.Overrides = None,
    cluster: options.Cluster = None,
    allow_pickle: options.AllowPickle = False,
) -> None:
    """Judge each query and item by clicks, corrected for position."""
    from rankreplay.workflows.judgments import judgments
    from rankreplay.workflows.judgments.files import format_of

    loaded, as_bytes = read(scenario, overrides), format_of(out)
    inputs = list(scenario_inputs(scenario, loaded, log))
    check_destination(out, inputs)
    with showing_progress():
        table = judgments(loaded, log, cluster=cluster, allow_pickle=allow_pickle)
    with writing(out, inputs) as draft:
        draft.write_bytes(as_bytes(table))
    print(f"Wrote {table.height:,} judgments to {out}")
