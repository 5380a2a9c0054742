"""Draws a report as one HTML page that needs no other file and no network."""

from functools import cache, partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from rankreplay.report.blocks import Report, as_text, filled
from rankreplay.report.charts import Chart

_LARGEST = 2_000_000  # Bytes. A page has to pass as an attachment.


def to_html(report: Report) -> str:
    sections = [section for section in report.sections if filled(section.blocks)]
    draw = partial(_templates().get_template("page.html").render, report=report, sections=sections)
    page = draw(lean=False)
    return page if len(page.encode()) < _LARGEST else draw(lean=True)


def to_summary(report: Report) -> str:
    """The first section, as a fragment for a notebook. Its styles reach nothing outside it."""
    return _templates().get_template("summary.html").render(report=report)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("rankreplay.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "filled": filled,
        "as_text": as_text,
        "plain": lambda cell: as_text(cell).text,
        "kind": lambda block: "Chart" if isinstance(block, Chart) else type(block).__name__,
    }
    return templates
