"""What changes on the page, and where the lift comes from."""

from rankreplay.report import numbers
from rankreplay.report.blocks import Section, Table
from rankreplay.report.views.common import dig
from rankreplay.report.views.run.reading import Run

_FIGURES: dict[str, tuple[str, numbers.Format]] = {
    "share_changed": ("Pages changed", numbers.share),
    "share_with_ad": ("Pages not empty", numbers.share),
    "impressions_per_request": ("Shown per request", numbers.amount),
    "ctr": ("CTR", numbers.rate),
    "cost_per_click": ("Cost per click", numbers.amount),
    "revenue_per_thousand": ("Revenue per 1,000", numbers.amount),
    "mainline_click_yield": ("Mainline clicks per request", numbers.amount),
    "mainline_ctr": ("Mainline CTR", numbers.rate),
}


def why(run: Run) -> Section:
    return Section("What changes, and why?", [_page_figures(run)])


def _page_figures(run: Run) -> Table:
    rows = [
        [name, *(write(dig(entry, "page", key)) for key, (_, write) in _FIGURES.items())]
        for name, entry in run.policies.items()
        if entry.get("page")
    ]
    return Table(["Policy", *(label for label, _ in _FIGURES.values())], rows).without_blanks()
