"""`rankreplay run`."""

import rankreplay
from rankreplay.cli import options
from rankreplay.cli.inputs import read, scenario_inputs
from rankreplay.cli.output import emit
from rankreplay.cli.requirement import Require, enforce


def run(
    scenario: options.ScenarioFile,
    log: options.LogPath = None,
    overrides: options.Overrides = None,
    held_out: options.HeldOut = False,
    as_json: options.Json = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
    require: Require = None,
    cluster: options.Cluster = None,
    allow_pickle: options.AllowPickle = False,
) -> None:
    """Replay a log under new scores, and forecast the A/B test."""
    loaded = read(scenario, overrides)
    if held_out:
        stated = {
            name: loaded.policies[name].model_copy(update={"held_out": True})
            for name in loaded.candidates
        }
        loaded = loaded.model_copy(update={"policies": loaded.policies | stated})
    result = emit(
        lambda: rankreplay.run(loaded, log, cluster=cluster, allow_pickle=allow_pickle),
        as_json,
        html,
        markdown,
        scenario_inputs(scenario, loaded, log),
    )
    enforce(require, result)
