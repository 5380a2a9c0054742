"""`rankreplay sweep`."""

import rankreplay
from rankreplay.cli import options
from rankreplay.cli.inputs import read, scenario_inputs
from rankreplay.cli.output import emit


def sweep(
    scenario: options.ScenarioFile,
    log: options.LogPath = None,
    overrides: options.Overrides = None,
    as_json: options.Json = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
    cluster: options.Cluster = None,
    allow_pickle: options.AllowPickle = False,
) -> None:
    """Forecast a grid of operating points, and find the frontier."""
    loaded = read(scenario, overrides)
    emit(
        lambda: rankreplay.sweep(loaded, log, cluster=cluster, allow_pickle=allow_pickle),
        as_json,
        html,
        markdown,
        scenario_inputs(scenario, loaded, log),
    )
