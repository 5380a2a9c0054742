import numpy as np
import polars as pl
import pytest
from log_making import as_csv, contents, expected, make_rows, whole

from rankreplay.base.errors import InputError
from rankreplay.logs import Wanted, hash_ids

ROWS = make_rows(60)
FRAME = pl.DataFrame(ROWS)
LISTS = FRAME.group_by("request", "query", maintain_order=True).all()


def test_what_a_log_says_of_itself():
    log, batch = whole(FRAME.with_columns(user=pl.col("request") // 4))
    shown = [row for row in ROWS if row["position"]]
    assert (log.rows, log.requests, log.shown, log.deepest) == (len(ROWS), 60, len(shown), 3)
    assert log.clicks == sum(row["click"] for row in ROWS)
    assert log.roles == {"request", "query", "item", "position", "click", "bid", "user"}
    assert log.key == ("query", "item")
    assert (batch.per_row(batch.unit) == hash_ids(FRAME["request"] // 4)).all()
    assert (batch.key_parts[0][batch.key] == hash_ids(FRAME["query"])).all()
    with pytest.raises(ValueError, match="closed"):
        log.whole()


def test_without_a_request_equal_rows_are_ordinary(write, tmp_path):
    write("item,position,click\na,2,1\n\na,2,1\n", "a.csv")
    write("item,position,click\na,2,1\n", "b.csv")
    log, batch = whole(tmp_path)
    assert (log.requests, log.clicks) == (3, 3)
    assert (batch.request == hash_ids(pl.Series([0, 1, 2]))).all()
    _, batch = whole(pl.DataFrame({"click": [0, 1]}))
    assert (batch.position.tolist(), batch.key.tolist(), batch.key_parts.shape) == (
        [1, 1],
        [0, 0],
        (0, 1),
    )


def test_aggregated_rows_and_candidates_alone():
    log, batch = whole(
        pl.DataFrame({"item": ["a", "a"], "click": [1, 300], "impressions": [10, 900]})
    )
    assert (log.clicks, batch.click.tolist(), batch.numbers["impressions"].tolist()) == (
        301,
        [1, 300],
        [10, 900],
    )
    log, _ = whole(FRAME.drop("position", "click"), needs_clicks=False)
    assert (log.rows, log.shown, log.deepest) == (len(ROWS), 0, 0)


def test_roles_as_expressions_and_a_filter(write, small_batches):
    rows = [
        {"srch id": r["request"], "query": r["query"], "item": r["item"], "rank": r["position"]}
        | {"label": "won" if r["click"] else "lost", "bid": round(r["bid"] * 100), "p": r["p"]}
        for r in ROWS
    ]
    columns = {
        "request": "srch id",
        "position": "rank",
        "click": "label == 'won'",
        "bid": "bid / 100",
    }
    kept = [row for row in ROWS if row["query"] != "shoes" and row["request"] >= 110]
    rows[0]["p"] = "a row that is filtered out may hold anything"
    settings = {"columns": columns, "filter": "query != 'shoes' and request >= 110"}
    found = contents(write(as_csv(rows)), **settings)
    assert [row[:5] for row in found] == [row[:5] for row in expected(kept)]
    log, batch = whole(write(as_csv(rows)), settings, wanted={"double": Wanted("", "2 * bid")})
    assert sorted(batch.numbers["double"]) == pytest.approx(sorted(2 * row["bid"] for row in kept))
    assert log.left_out == {"rows that the filter removed": len(ROWS) - len(kept)}


def test_a_filter_on_dates_in_any_spelling(write):
    path = write("click,day\n1,31/01/2026\n0,01/02/2026\n")
    assert whole(path, {"filter": "day >= '2026-02-01'"})[1].click.tolist() == [0]


def test_wanted_numbers(write):
    class Model:
        columns = ("item", "position", "a-b", "kind")

        def __call__(self, frame):
            assert frame.rows() == [("007", 1, 5, "x"), ("7", None, 6, None)]
            return frame["a-b"].to_numpy() * 10

    path = write("request,ad,rank,click,a,b,a-b,kind\n1,007,1,1,1,2,5,x\n1,7,,0,3,1,6,\n")
    sources = {
        "column": "a-b",
        "sum": "a - b + k",
        "constant": 2.5,
        "model": Model(),
        "absent": "a + z",
    }
    wanted = {
        n: Wanted(n, s, optional=n == "absent", constants={"k": 10}) for n, s in sources.items()
    }
    _, batch = whole(
        path, {"columns": {"item": "ad", "position": "rank"}}, wanted=wanted, labels=["kind"]
    )
    numbers = {name: values.tolist() for name, values in batch.numbers.items()}
    assert numbers == {"column": [5, 6], "sum": [9, 12], "constant": [2.5] * 2, "model": [50, 60]}
    assert batch.labels.columns == ["request", "item", "kind"]


def test_a_long_log_keeps_ids_as_labels_only_when_asked(monkeypatch):
    monkeypatch.setattr("rankreplay.logs.rows.names.NAMED_ROWS", 1)
    assert whole(FRAME, labels=["item"])[1].labels.columns == ["item"]
    _, lean = whole(FRAME, labels=["query"])
    assert lean.labels.columns == ["query"]
    assert (lean.item == hash_ids(FRAME["item"])).all()


@pytest.mark.parametrize("kind", ["parquet", "ndjson", "csv"])
def test_a_row_of_lists_is_a_request(tmp_path, small_batches, kind):
    frame = LISTS
    if kind == "csv":
        frame = pl.DataFrame([{k: str(v) for k, v in row.items()} for row in LISTS.to_dicts()])
    getattr(frame, f"write_{kind}")(tmp_path / "log")
    assert contents(tmp_path / "log") == expected(ROWS)


def test_lists_give_requests_and_positions():
    frame = pl.DataFrame({"item": [["a", "b"], [], ["b"]], "chosen": ["b", None, None]})
    log, batch = whole(frame, {"columns": {"click": "item == chosen"}})
    assert (batch.starts.tolist(), batch.position.tolist(), batch.click.tolist()) == (
        [0, 2, 3],
        [1, 2, 1],
        [0, 1, 0],
    )
    assert log.left_out == {"requests with no candidates": 1}
    with pytest.raises(InputError, match="click does not"):
        whole(frame.with_columns(click=1))
    with pytest.raises(InputError, match=r"row 3, column 'item'.*another number"):
        whole(frame.with_columns(click=pl.Series([[0, 1], [], [0, 0]])))


def test_an_open_bandit_folder(write, tmp_path):
    log = ",timestamp,item_id,position,click,propensity_score,user_feature_0\n"
    log += "0,2019-11-24 00:00:01+00:00,1,3,1,0.0125,x\n"
    for arm in ("random", "bts"):
        write(log, f"{arm}/all/all.csv")
        write(",item_id,item_feature_0\n0,0,0.5\n1,1,0.25\n", f"{arm}/all/item_context.csv")
    log, batch = whole(tmp_path / "random", wanted={"f": Wanted("", "item_feature_0")})
    assert log.roles == {"item", "position", "click", "propensity", "time"}
    assert (batch.numbers["propensity"][0], batch.numbers["f"][0]) == (0.0125, 0.25)
    with pytest.raises(InputError, match="different logs"):
        whole(tmp_path)


def test_obp_feedback():
    feedback = {
        "n_rounds": 2,
        "n_actions": 3,
        "action": np.array([2, 0]),
        "position": np.array([0, 2]),
        "reward": np.array([1, 0]),
        "pscore": np.array([0.5, 0.25]),
        "context": np.array([[1.0, 2], [3, 4]]),
        "action_context": np.eye(3),
    }
    _, batch = whole(feedback, labels=["context_1", "action_context_2"])
    assert batch.labels.rows() == [(2, 2, 1), (0, 4, 0)]
    assert (batch.position.tolist(), batch.numbers["propensity"].tolist()) == ([1, 3], [0.5, 0.25])
    assert whole(feedback | {"position": None})[1].position.tolist() == [1, 1]


@pytest.mark.parametrize("key", [("query", "item"), ("query", "bid", "item"), ("bid", "item")])
def test_the_order_of_a_key_does_not_matter(key):
    rows = pl.DataFrame(make_rows(30)).with_columns(query=pl.col("request") % 3)
    first, second = (whole(rows, key=own)[1] for own in (key, key[::-1]))
    np.testing.assert_array_equal(first.key_parts, second.key_parts)
    np.testing.assert_array_equal(first.key_parts[-1][first.key], first.item)
