"""`rankreplay schema`."""

import json
from typing import Annotated

import typer


def schema(
    result: Annotated[
        bool, typer.Option("--result", help="Describe what --json prints, and not a scenario.")
    ] = False,
) -> None:
    """Print the JSON Schema of a scenario, or of a result."""
    from rankreplay.report.kinds import json_schema
    from rankreplay.scenario.schema import Scenario

    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    found = json_schema() if result else Scenario.model_json_schema()
    print(json.dumps(draft | found, indent=2))
