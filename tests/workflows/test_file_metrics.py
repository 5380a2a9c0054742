import polars as pl
import pytest

from rankreplay.scenario.log import LogSettings
from rankreplay.workflows.metrics import file_metrics

ROWS = pl.DataFrame(
    {"request": [1, 1, 2, 2], "item": [1, 2] * 2, "position": [1, 2] * 2}
    | {"click": [1, 0, 0, 1], "score": [0.4, 0.3, 0.2, 0.1]}
)


@pytest.mark.parametrize("lacking", [[], ["item"], ["position"], ["item", "position"]])
@pytest.mark.parametrize("name", ["request", "Request"])
def test_requests_need_neither_items_nor_positions(lacking, name):
    rows = ROWS.drop(lacking).rename({"request": name})
    found = file_metrics(LogSettings(), rows).scores["score"]
    assert (found.requests, found.mrr) == (2, 0.75)
