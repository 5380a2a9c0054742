"""`rankreplay schema`."""

import json

from rankreplay.cli import options


def schema() -> None:
    """Print the scenario's JSON Schema, for editors."""
    from rankreplay.scenario.schema import Scenario

    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    with options.printing():
        print(json.dumps(draft | Scenario.model_json_schema(), indent=2))
