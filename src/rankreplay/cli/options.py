"""The options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

ScenarioFile = Annotated[Path, typer.Argument(metavar="SCENARIO", help="A scenario file.")]
LogPath = Annotated[
    str | None, typer.Option(metavar="PATH", help="Read this log instead of the scenario's.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the scenario. Repeatable."),
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help='A Dask scheduler, or "local".')
]
AllowPickle = Annotated[
    bool, typer.Option("--allow-pickle", help="Load pickled models, which can run any code.")
]
HeldOut = Annotated[
    bool, typer.Option("--held-out", help="State that no candidate was trained on these requests.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and no tables.")]
Html = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write a self-contained HTML report.")
]
Markdown = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write a summary for a pull request.")
]
