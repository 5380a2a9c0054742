"""What changes on the page, and where the lift comes from."""

from functools import partial

from rankreplay.report import numbers
from rankreplay.report.blocks import Block, Cell, Section, Table, Text, Tone
from rankreplay.report.charts import Row, RowChart
from rankreplay.report.views.common import Json, dig, grouped
from rankreplay.report.views.offline_metrics import calibration
from rankreplay.report.views.run.reading import Run

_PARTS = {"entered": "Items that entered", "left": "Items that left", "moved": "Items that moved"}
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
    return Section(
        "What changes, and why?", [_page_figures(run), *run.for_each(partial(_causes, run))]
    )


def _causes(run: Run, name: str, entry: Json) -> list[Block]:
    scores = {one: run.policies.get(one, {}).get("offline") for one in (run.baseline, name)}
    return [
        calibration(f"Calibration of {name}", scores, run.baseline),
        _split(name, entry.get("lift_split") or {}),
        _examples(run, name, entry),
    ]


def _split(name: str, parts: Json) -> RowChart:
    rows = [
        Row(label, parts[key], tone="good" if parts[key] > 0 else "bad")
        for key, label in _PARTS.items()
        if parts.get(key) is not None
    ]
    if rows:
        rows.append(Row("Together", sum(row.value or 0 for row in rows), strong=True))
    note = "Clicks gained and lost, as a share of the baseline's, on a sample of requests."
    return RowChart(f"Where the lift of {name} comes from", rows, bars=True, half=True, note=note)


def _examples(run: Run, name: str, entry: Json) -> Table:
    rows = []
    for example in (entry.get("examples") or [])[:3]:
        old, new = ({one["position"]: one for one in example[side]} for side in ("old", "new"))
        pages = [
            [
                str(at),
                *_slot(old.get(at), new, "left", "bad"),
                *_slot(new.get(at), old, "entered", "good"),
            ]
            for at in sorted(old | new)
        ]
        rows += grouped(str(example["request"]), pages)
    sides = [[side, "Click chance", "Price"] for side in (f"Old: {run.baseline}", f"New: {name}")]
    header = ["Request", "Slot", *sides[0], *sides[1]]
    return Table(header, rows, (0, 2, 5), "The requests that changed most").without_blanks()


def _slot(shown: Json | None, other_page: dict[int, Json], fate: str, tone: Tone) -> list[Cell]:
    if shown is None:
        return ["", "", ""]
    stays = any(shown["item"] == other["item"] for other in other_page.values())
    item = shown["item"] if stays else Text(f"{shown['item']} ({fate})", tone)
    return [item, numbers.rate(shown["click_chance"]), numbers.amount(shown["price"], 3)]


def _page_figures(run: Run) -> Table:
    rows = [
        [name, *(write(dig(entry, "page", key)) for key, (_, write) in _FIGURES.items())]
        for name, entry in run.policies.items()
        if entry.get("page")
    ]
    return Table(["Policy", *(label for label, _ in _FIGURES.values())], rows).without_blanks()
