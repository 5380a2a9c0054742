import random

import polars as pl
import pytest
from log_making import as_csv, contents, expected, make_rows, whole

from rankreplay.base.errors import InputError
from rankreplay.logs import Wanted

pytestmark = pytest.mark.usefixtures("either_budget")

IMPRESSIONS = """request,item,position,time
1,a,1,2026-01-01 00:00
1,b,2,2026-01-01 00:00
1,c,,2026-01-01 00:00
2,a,1,2026-01-02 00:00
3,a,1,2026-01-09 00:00
"""


def test_a_file_of_clicks_gives_the_joined_log(write):
    rows = make_rows(80)
    clicks = [{"Request": f"{r['request']}.0", "ad": r["item"]} for r in rows if r["click"]]
    random.Random(0).shuffle(rows)
    impressions = [{name: cell for name, cell in row.items() if name != "click"} for row in rows]
    settings = {"path": write(as_csv(clicks), "clicks.csv"), "columns": {"item": "ad"}}
    assert contents(write(as_csv(impressions)), clicks=settings) == expected(rows)


@pytest.mark.parametrize("seed", range(4))
def test_conversions_agree_with_a_plain_join(write, seed):
    draw = random.Random(seed)
    rows = [row | {"time": row["request"] * 10} for row in make_rows(90, seed)]
    sales = [
        {"request": row["request"] + (draw.random() < 0.1), "item": row["item"]}
        | {"time": row["time"] + draw.randint(-5, 40), "value": draw.randint(1, 9)}
        for row in draw.choices(rows, k=400)
    ]
    sales[-1]["item"] = "007"  # The file is read again, with its items as text.
    if seed % 2:
        draw.shuffle(rows)
    own = {"path": write(as_csv(sales), "s.csv"), "window": 30, "until": "2026-01-01"}
    settings = {"conversions": own | {"time_unit": "s"}, "time_unit": "s", "filter": "bid > 0.5"}
    log, batch = whole(write(as_csv(rows)), settings, wanted={"v": Wanted("", "conversion_value")})

    shown = [row for row in rows if row["position"] and row["bid"] > 0.5]
    asked = {(row["request"], row["item"]): row["time"] for row in shown}
    matched = [sale for sale in sales if (sale["request"], sale["item"]) in asked]
    timely = [one for one in matched if 0 <= one["time"] - asked[one["request"], one["item"]] <= 30]
    totals = pl.DataFrame(timely).group_by("request", "item").agg(pl.col("value").sum())
    found = batch.labels.with_columns(value=batch.numbers["v"]).filter(pl.col("value") > 0)
    assert sorted(found.rows()) == sorted(totals.rows())
    assert log.left_out["conversions that match no shown row"] == len(sales) - len(matched)
    assert log.left_out["conversions outside the window"] == len(matched) - len(timely)
    assert (
        log.left_out["repeated conversions, apart from their values"] == len(timely) - totals.height
    )


def test_a_row_of_lists_gets_its_clicks(write):
    pages = pl.DataFrame({"request": [1, 2, 3], "item": [["a", "b"], [], ["b", "c", "a"]]})
    clicks = {"path": write("request,position\n3,2\n1,1\n", "c.csv")}
    assert whole(pages, {"clicks": clicks})[1].click.tolist() == [1, 0, 0, 1, 0]


def test_one_event_for_rows_that_lie_far_apart(write):
    rows = [{"request": n, "item": n % 499} for n in range(500)]
    with pytest.raises(InputError, match="matches several shown rows"):
        whole(write(as_csv(rows)), {"clicks": {"path": write("item\n0\n", "c"), "on": ["item"]}})


def test_a_file_with_no_events(write):
    clicks = {"path": write("request,item\n", "c.csv")}
    assert not whole(write(IMPRESSIONS), {"clicks": clicks})[1].click.any()


def test_orphan_repeated_and_late_clicks_are_counted(write):
    clicks = """request,item,time
1,a,2026-01-01 00:01
1,a,2026-01-01 00:02
1,b,2026-01-01 01:01
1,c,2026-01-01 00:01
2,a,2026-01-01 23:00
3,a,2026-01-09 01:00
9,a,2026-01-01 00:01
"""
    log, batch = whole(
        write(IMPRESSIONS), {"clicks": {"path": write(clicks, "c.csv"), "window": "1h"}}
    )
    assert batch.click.tolist() == [1, 0, 0, 0, 1]
    assert log.left_out == {
        "repeated clicks": 1,
        "clicks outside the window": 2,
        "clicks that match no shown row": 2,
    }
    assert len(log.files) == 2


def test_requests_too_recent_for_their_conversions_are_left_out(write):
    sales = "request,item,time,amount\n1,a,2026-01-02,5\n1,a,2026-01-03,7\n3,a,2026-01-10,9\n"
    conversions = {"path": write(sales, "s.csv"), "window": "7d", "columns": {"value": "amount"}}
    settings = {
        "clicks": {"path": write("request,position\n1,1\n", "c.csv")},
        "conversions": conversions,
    }
    wanted = {name: Wanted(name, name) for name in ("conversion", "conversion_value")}
    log, batch = whole(write(IMPRESSIONS), settings, wanted=wanted)
    assert batch.numbers["conversion"].tolist() == [1, 0, 0, 0]
    assert batch.numbers["conversion_value"].tolist() == [12, 0, 0, 0]
    assert log.left_out["requests whose window is still open"] == 1
    conversions["until"] = "2026-01-16"
    assert (
        whole(write(IMPRESSIONS), settings, wanted=wanted)[1].numbers["conversion_value"][-1] == 9
    )


def test_joined_on_an_impression_id(write):
    settings = {"clicks": {"path": write("id\n007\n", "c.csv"), "on": ["id"]}}
    assert whole(write("id,item\n7,a\n007,a\n"), settings)[1].click.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("clicks", "settings", "said"),
    [
        ("request\n1\n", {}, "matches several shown rows"),
        ("request,item\nx,a\n", {}, "None of the 1 clicks"),
        ("request,item\n1,a\n", {"window": 60}, "no column 'time'"),
        ("request,item,time\n1,a,\n", {"window": 60}, r"c\.csv, row 1 .*'time'"),
        ("request,item\n1,a\n", {"columns": {"itme": "item"}}, "'itme' is not"),
    ],
)
def test_bad_events(write, clicks, settings, said):
    with pytest.raises(InputError, match=said):
        whole(write(IMPRESSIONS), {"clicks": {"path": write(clicks, "c.csv")} | settings})


def test_each_column_of_an_event_file_may_be_an_expression(write):
    events = "page,slot,kind,cents\n1,0,view,\n1,1,buy,250\n2,0,view,\n"
    own = {"request": "page", "position": "slot + 1", "conversion": "kind == 'buy'"}
    sales = {"path": write(events, "e.csv"), "columns": own | {"value": "cents / 100"}}
    clicks = {"path": write("request,item\n1,b\n", "c.csv")}
    wanted = {"v": Wanted("", "conversion_value")}
    log, batch = whole(write(IMPRESSIONS), {"clicks": clicks, "conversions": sales}, wanted=wanted)
    assert batch.numbers["v"].tolist() == [0, 2.5, 0, 0, 0]
    assert log.columns["conversions.value"] == "cents / 100"
    assert log.columns["clicks.item"] == "item" and "click" not in log.columns


@pytest.mark.parametrize("role", ["request", "item", "click", "time", "value"])
def test_an_event_setting_that_names_no_column(write, role):
    clicks = {"path": write("request,item\n1,a\n", "c.csv"), "columns": {role: "typo"}}
    with pytest.raises(InputError, match=f"log.clicks.columns.{role}: .* no column 'typo'"):
        whole(write(IMPRESSIONS), {"clicks": clicks})


def test_a_file_of_clicks_is_never_passed_over(write):
    log = pl.DataFrame({"request": [1, 2], "item": "a", "position": 1, "long": [1, 0]})
    clicks = {"path": write("request,item\n1,a\n2,a\n", "c.csv")}
    with pytest.raises(InputError, match="would go unused"):
        whole(log, {"clicks": clicks, "columns": {"click": "long"}})
    both = whole(log, {"clicks": clicks, "columns": {"click": "click and long"}})[1]
    assert both.click.tolist() == [1, 0]


def test_what_is_odd_about_a_file_of_events_is_noted(write, tmp_path):
    for name in ("a.csv", "_late.csv"):
        write("request,item\n1,a\n", f"clicks/{name}")
    clicks = {"path": str(tmp_path / "clicks"), "until": "2026-01-01"}
    notes = " ".join(whole(write(IMPRESSIONS), {"clicks": clicks})[0].notes)
    assert "_late.csv" in notes and "until has no effect without a window" in notes


def test_a_dropped_request_takes_no_events(write):
    twice = write(IMPRESSIONS + "1,a,1,2026-01-01 00:00\n")
    clicks = {"path": write("request,item\n1,a\n2,a\n", "c.csv")}
    log, batch = whole(twice, {"clicks": clicks, "drop_bad_requests": True})
    assert (log.requests, batch.click.sum()) == (2, 1)
    assert log.left_out == {"bad requests": 1, "clicks that match no shown row": 1}


def test_empty_ids_do_not_match_each_other(write):
    rows = pl.DataFrame({"request": [1, 2, 3], "item": "a", "view": ["x", None, None]})
    log, batch = whole(rows, {"clicks": {"path": write("view,n\nx,1\n,2\n"), "on": ["view"]}})
    assert batch.click.tolist() == [1, 0, 0]
    assert log.left_out == {"clicks that match no shown row": 1}
