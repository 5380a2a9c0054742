"""`rankreplay metrics`."""

import json
from typing import Annotated, Any

import typer


def _role(what: str) -> Any:
    return typer.Option(metavar="COLUMN", help=what, show_default=False)


def metrics(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file, glob or folder.")],
    score: Annotated[
        list[str] | None,
        _role("A score column or expression. Repeatable. Default: all that look like scores."),
    ] = None,
    baseline: Annotated[str | None, _role("The score to compare with. Default: the first.")] = None,
    click: Annotated[str | None, _role("0 or 1; a count with --impressions.")] = None,
    request: Annotated[str | None, _role("The page view, for NDCG, MRR and request AUC.")] = None,
    item: Annotated[str | None, _role("The ad or product.")] = None,
    position: Annotated[str | None, _role("From 1; empty where not shown.")] = None,
    user: Annotated[str | None, _role("The unit that intervals resample.")] = None,
    weight: Annotated[str | None, _role("The weight that undoes sampling.")] = None,
    impressions: Annotated[str | None, _role("The size of an aggregated row.")] = None,
    first_position: Annotated[
        int, typer.Option(min=0, max=1, help="The number that the file gives to the top slot.")
    ] = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Compute offline metrics of a file's scores, with no scenario.

    A column that is named after its role needs no option.
    """
    from rankreplay.report.metrics import print_metrics
    from rankreplay.scenario.log import LogSettings
    from rankreplay.studies.metrics import file_metrics

    roles = {
        "click": click,
        "request": request,
        "item": item,
        "position": position,
        "user": user,
        "weight": weight,
        "impressions": impressions,
    }
    columns = {role: column for role, column in roles.items() if column is not None}
    settings = LogSettings(path=file, columns=columns, first_position=1 if first_position else 0)
    result = file_metrics(settings, scores=score or (), baseline=baseline)
    if as_json:
        print(json.dumps(result, allow_nan=False))
    else:
        print_metrics(result)
