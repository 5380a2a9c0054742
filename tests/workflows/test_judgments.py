import csv
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import rankreplay
from rankreplay import InputError
from rankreplay.cli import app
from rankreplay.logs.batches import partition


def impressions(requests, seed=0, noise=0.5):
    """Five of a query's eight items, by a noisy view of `appeal`: the click rate on top."""
    random = np.random.default_rng(seed)
    appeal = np.exp(random.normal(-2, 0.6, (40, 8))).clip(max=0.9)
    query = random.choice(40, requests, p=(weights := 1 / np.arange(1, 41)) / weights.sum())
    view = np.log(appeal) + random.normal(0, 0.5, appeal.shape)
    order = np.argsort(-view[query] + random.normal(0, noise, (requests, 8)))[:, :5]
    own, position = appeal[query[:, None], order], np.arange(1, 6)
    columns = {
        "request": np.arange(requests)[:, None],
        "query": query[:, None],
        "item": query[:, None] * 8 + order,
        "position": position,
        "click": (random.random(own.shape) < own / position) * 1,
        "appeal": own,
    }
    return pl.DataFrame({k: np.broadcast_to(v, own.shape).ravel() for k, v in columns.items()})


def test_judgments_are_nearer_the_truth_than_ctr_and_their_intervals_hold_it(monkeypatch):
    monkeypatch.setattr(partition, "BATCH_ROWS", 20_000)
    log = impressions(12_000)
    known = log.group_by("query", "item").agg(pl.first("appeal"), pl.len(), ctr=pl.mean("click"))
    found = rankreplay.judgments({}, log)
    assert found.columns == ["query", "item", "judgment", "low", "high", "impressions"]
    both = found.join(known, on=["query", "item"])
    assert both.height == found.height == known.height
    assert (both["impressions"] == both["len"]).all()
    error = {name: (both[name] - both["appeal"]).abs().mean() for name in ("judgment", "ctr")}
    assert error["judgment"] < 0.5 * error["ctr"]
    assert both["appeal"].is_between(both["low"], both["high"]).mean() > 0.88


def test_no_candidate_shapes_them():
    log, policies = impressions(1_000), {"new": {"score": "click"}, "run": {"ranking": "absent"}}
    assert rankreplay.judgments({"policies": policies}, log).equals(rankreplay.judgments({}, log))


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.toml").write_text('[log]\npath = "log.parquet"')

    def written(out, log):
        log.write_parquet("log.parquet")
        CliRunner().invoke(app, ["judgments", "s.toml", "--out", out], catch_exceptions=False)
        return Path(out)

    return written


def test_text_stays_text_in_a_spreadsheet_and_is_exact_in_parquet(write):
    texts = ["=1+1", " @SUM(A1)", "-2+3", "\tx", 'a;=b,"c"', "-7"]
    log = impressions(600).with_columns(query=pl.lit(pl.Series(texts)).gather(pl.col("query") % 6))
    with write("out.csv", log).open(newline="") as stream:
        cells = {row["query"] for row in csv.DictReader(stream)}
    assert cells == {"'=1+1", "' @SUM(A1)", "'-2+3", "'\tx", 'a;=b,"c"', "-7"}
    assert set(pl.read_parquet(write("out.parquet", log))["query"]) == set(texts)
    with pytest.raises(InputError, match="Qrels cannot hold the query"):
        write("out.qrels", log)
    assert not Path("out.qrels").exists()


def test_qrels_have_whole_grades_in_the_order_of_the_judgments(write):
    log = impressions(2_000)
    lines = [line.split(" ") for line in write("out.qrels", log).read_text().splitlines()]
    found = rankreplay.judgments({}, log)
    assert [(int(query), zero, int(item)) for query, zero, item, _ in lines] == [
        (query, "0", item) for query, item in found.select("query", "item").rows()
    ]
    grades = found.with_columns(grade=pl.Series([int(line[3]) for line in lines])).sort("judgment")
    assert grades["grade"].is_sorted()
    assert grades["grade"].max() == 4


@pytest.mark.parametrize(
    ("out", "log", "message"),
    [
        ("log.parquet", impressions(50), "is an input"),
        ("out.xlsx", impressions(50), r"End it in \.csv"),
        ("out.csv", impressions(50).with_columns(click=0), "no clicks"),
        ("out.qrels", impressions(50).drop("query"), "need a key of query and item"),
        ("out.csv", impressions(3_000).filter(pl.max("click").over("request") > 0), "no judgments"),
    ],
)
def test_refusals(write, out, log, message):
    with pytest.raises(InputError, match=message):
        write(out, log)


def test_a_key_may_name_its_roles_by_their_columns_in_any_order(write):
    log = impressions(2_000)
    right = write("right.qrels", log).read_text()
    roles = 'columns = { item = "ad", query = "q" }\n[clicks]\nkey = ["ad", "q"]'
    Path("s.toml").write_text(f'[log]\npath = "log.parquet"\n{roles}')
    assert write("out.qrels", log.rename({"item": "ad", "query": "q"})).read_text() == right
