"""`rankreplay metrics`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from rankreplay.cli import options
from rankreplay.cli.inputs import files_at
from rankreplay.cli.output import emit

if TYPE_CHECKING:
    from rankreplay.report.kinds import MetricsResult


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
    as_json: options.Json = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
) -> None:
    """Compute offline metrics of a file's scores, with no scenario.

    A column that is named after its role needs no option.
    """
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

    def work() -> "MetricsResult":
        from rankreplay.scenario.log import LogSettings
        from rankreplay.workflows.metrics import file_metrics

        first: Any = first_position
        settings = LogSettings(path=file, columns=columns, first_position=first)
        return file_metrics(settings, scores=score or (), baseline=baseline)

    emit(work, as_json, html, markdown, files_at(file))
