"""A policy that is given as result lists, which may bring items that a request lacked."""

import gzip
import json
import tomllib
from functools import cache

import polars as pl
import pytest
from typer.testing import CliRunner

import rankreplay
from rankreplay import InputError
from rankreplay.cli import app
from rankreplay.logs.batches import partition
from rankreplay.outcomes import sample
from rankreplay.scenario.load import load_scenario
from rankreplay.simulator import Change, Marketplace, Simulation

SMALL = pl.DataFrame(
    [
        (1, "tea", "a", 1, 1),
        (1, "tea", "b", 2, 0),
        (2, "tea", "c", 1, 0),
        (2, "tea", "a", 2, 1),
        (3, "cup", "x", 1, 0),
        (3, "cup", "y", 2, 1),
    ],
    ["request", "query", "item", "position", "click"],
    orient="row",
)
LISTS = "query,item,score\ntea,a,1\ntea,c,3\ntea,007,2\ncup,y,5\n"
PAGES = {1: ["c", "007"], 2: ["c", "007"], 3: ["y"]}


def small(folder, text, log=SMALL, more=None, **policy):
    path = folder / "lists"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    scenario = {
        "policies": {"new": {"ranking": str(path), **policy}},
        "clicks": {"curve": [1, 0.5]},
    }
    return rankreplay.run(scenario | (more or {}), log)


def pages(result, policy="new"):
    rows = result.placements().filter(policy=policy).sort("position")
    return {request: own["item"].to_list() for (request,), own in rows.group_by("request")}


@cache
def world(**settings):
    return Simulation(Marketplace(**{"requests": 3_000, "queries": 30, "organic": True} | settings))


def listed(market, path, error=0.15):
    """Writes each request's list, and gives the true lift."""
    score = market.model(error, "new")
    market.full_log.select("request", "item", score=score).write_parquet(path)
    return market.lift(Change(score))["clicks"]


def against(baseline, **policies):
    own = {"prod": {"score": "p_prod"}} if baseline == "prod" else {}
    return {"baseline": baseline, "policies": own | policies}


def numbers(value):
    if isinstance(value, dict | list):
        own = value.values() if isinstance(value, dict) else value
        return [number for one in own for number in numbers(one)]
    return [value] if isinstance(value, int | float) else []


def test_it_shows_its_lists_and_values_new_items_by_their_key(tmp_path):
    result = small(tmp_path, LISTS)
    assert pages(result) == PAGES
    assert pages(result, "logged") == {1: ["a", "b"], 2: ["c", "a"], 3: ["x", "y"]}
    # c had no click on top. 007 gets the second slot's CTR. y, clicked second, would be on top.
    history = result.to_dict()["policies"]["new"]["outcomes"]["clicks"]["history"]
    assert history["value"] == pytest.approx((2 * (0 + 2 / 3) + 1) / 3)


@pytest.mark.parametrize(
    "text",
    [
        "tea Q0 c 1 3 run\ntea Q0 007 2 2 run\ntea Q0 a 3 1 run\ncup Q0 y 1 5 run",
        "\ufefftea\tQ0  c 0 1 r\r\n\r\ntea Q0 007  1 1 r\r\ntea Q0 a 2 1 r\r\ncup Q0 y 0 -2e3 r",
        gzip.compress(b"cup 0 y 1 5 run\ntea 0 007 2 2 run\ntea 0 c 1 3 run\n", mtime=0),
        "Query;Item;Rank\ntea;a;3\ntea;c;1\ntea;007;2\ncup;y;1\n",
        "request,item,score\n1,c,2\n1,007,1\n2,007,1\n2,c,2\n3,y,0\n",
    ],
)
def test_each_way_to_write_the_lists_gives_the_same_pages(tmp_path, text):
    assert pages(small(tmp_path, text)) == PAGES


def test_the_scenario_says_what_a_query_with_no_list_gets(tmp_path):
    text = "query,item,score\ncup,y,2\ncup,z,1\n"
    with pytest.raises(InputError, match=r"no list for 2 of the log's 3 requests.*query 'tea'"):
        small(tmp_path, text)
    assert pages(small(tmp_path, text, unranked="empty")) == {3: ["y", "z"]}
    kept = small(tmp_path, text, unranked="baseline")
    assert pages(kept) == {1: ["a", "b"], 2: ["c", "a"], 3: ["y", "z"]}
    assert any("keep the baseline's page" in note for note in kept.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("query,item,score\n", "has no rows"),
        ("query,doc,score\ntea,a,1\n", "no column 'item'"),
        ("topic,item,score\ntea,a,1\n", "no column 'query'"),
        ("query,item,order\ntea,a,1\n", "'score', where higher is better"),
        (LISTS + "tea,a,4\n", "data row 5, column 'item': 'a' is in its query twice"),
        (LISTS + "tea,d,\n", "data row 5, the score.*number is needed"),
        (LISTS + "tea,d,high\n", "data row 5, the score: 'high' is not a number"),
        (LISTS + "tea,,1\n", "data row 5, column 'item'.*is empty"),
        ("query,item,score\nq1,a,1\n", "Write each query in the file as the log does"),
        ("query,item,score\ntea,A-1,1\ncup,A-2,1\n", "lists no item that the log has"),
        ("tea Q0 a 1 2 r\n\ntea Q0 b 2 r\n", "line 3: it has 5 fields"),
        ("tea Q0 a 1 2 r\n\ntea Q0 b 2 inf r\n", "line 3, the score: inf is not finite"),
        ("tea Q0 a 1 0.1 r\ntea Q0 b 2 0.7 r\n", "opposite orders"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        small(tmp_path, text)


@pytest.mark.parametrize(
    ("log", "more", "message"),
    [
        (SMALL.drop("query"), {}, "the log has no query column"),
        (SMALL.drop("request"), {}, "the log has no request column"),
        (SMALL, {"baseline": "new"}, "the baseline 'new' is a ranking"),
        (SMALL, {"auction": {}}, "has an auction and a ranking"),
        (SMALL, {"rules": {"filter": "1"}}, "has a filter and a ranking"),
        (SMALL, {"clicks": {"key": ["query"]}}, "valued by their key"),
        (SMALL.with_columns(shop="item"), {"clicks": {"key": ["shop", "item"]}}, "by their key"),
    ],
)
def test_what_a_ranking_cannot_answer_is_refused(tmp_path, log, more, message):
    with pytest.raises(InputError, match=message):
        small(tmp_path, LISTS, log, more)


@pytest.mark.parametrize("baseline", ["logged", "prod"])
@pytest.mark.parametrize(
    "settings", [{"records": "shown"}, {"out_of_stock": 0.1}, {"short_pages": True}]
)
def test_new_items_change_nothing_for_the_audit_or_the_other_policies(tmp_path, baseline, settings):
    market, path = world(**settings), tmp_path / "lists.parquet"
    market.full_log.group_by("query", "item").agg(score=pl.mean("f_pair")).write_parquet(path)
    log = market.log_with({"p_new": Change(market.model(0.2, "other"))})
    log = log.with_columns(kind=pl.col("item") % 3)
    more = {"segments": ["device", "kind"], "clicks": {"features": ["f_ad"]}}
    other, new = {"score": "p_new", "held_out": True}, {"ranking": str(path)}
    alone, beside = (
        rankreplay.run(against(baseline, other=other, **own) | more, log).to_dict()
        for own in ({}, {"new": new})
    )
    assert beside["checks"] == alone["checks"]
    for part in ("outcomes", "unsupported_share", "page", "offline", "segments", "lift_split"):
        before, after = (numbers(one["policies"]["other"][part]) for one in (alone, beside))
        assert after == pytest.approx(before, rel=1e-4, abs=1e-6), part
    assert beside["policies"]["new"]["lift_split"]["entered"] > 0.1


@pytest.mark.parametrize("baseline", ["logged", "prod"])
def test_intervals_hold_the_true_lift(tmp_path, baseline):
    held, path = [], tmp_path / "lists.parquet"
    cases = [{}, {"context_spread": 0.7}, {"recurs": "pages"}, {"short_pages": True}]
    for seed, settings in enumerate(cases):
        market = world(requests=6_000, records="shown", seed=seed, **settings)
        truth = listed(market, path)
        result = rankreplay.run(against(baseline, new={"ranking": str(path)}), market.log)
        new = result.to_dict()["policies"]["new"]
        forecast = new["outcomes"]["clicks"]["forecast"]
        held.append(forecast["lift_low"] <= truth <= forecast["lift_high"])
        if "recurs" in settings:  # No request ever showed its new items.
            assert forecast["lift"] is None
            assert new["verdict"] == "inconclusive"
    assert sum(held) >= 3


def test_it_wins_only_once_it_is_said_to_be_held_out(tmp_path):
    market, path = world(requests=20_000, records="shown"), tmp_path / "lists.parquet"
    listed(market, path, error=0.05)
    policies = {
        name: {"ranking": str(path), "held_out": name == "said"} for name in ("said", "not")
    }
    found = rankreplay.run(against("prod", **policies), market.log).to_dict()["policies"]
    assert (found["said"]["verdict"], found["not"]["verdict"]) == ("promising", "inconclusive")
    assert "held_out" in json.dumps(found["not"])


def test_a_sweep_lengthens_its_pages(tmp_path):
    market, path = world(records="shown"), tmp_path / "lists.parquet"
    listed(market, path)
    scenario = against("prod", new={"ranking": str(path)}) | {"sweep": {"slots": [2, 4, 7]}}
    points = rankreplay.sweep(scenario, market.log).to_dict()["points"]
    assert [point["ad_load"] for point in points] == [2, 4, 7]


def test_a_cluster_gives_the_local_answer(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(partition, "BATCH_ROWS", 4_000)
    monkeypatch.setattr(sample, "SAMPLE_SHOWN", 8_000)
    monkeypatch.setattr(sample, "SAMPLE_CLICKS", 1)
    market, path, log = world(records="shown"), tmp_path / "lists.parquet", tmp_path / "log.parquet"
    listed(market, path)
    market.log.write_parquet(log)
    scenario = against("prod", new={"ranking": str(path)})
    with distributed.LocalCluster(
        n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        near, far = (
            numbers(rankreplay.run(scenario, log, cluster=address).to_dict()["policies"])
            for address in (None, cluster.scheduler_address)
        )
    assert far == pytest.approx(near, rel=1e-6)


def test_its_path_starts_at_the_scenario_and_is_never_written_to(tmp_path):
    market, path = world(records="shown"), tmp_path / "s.toml"
    listed(market, tmp_path / "lists.parquet")
    path.write_text('[policies.new]\nranking = "lists.parquet"\n[tune]\nslots = [3, 4]\ntrials = 2')
    written = CliRunner().invoke(app, ["run", str(path), "--html", str(tmp_path / "lists.parquet")])
    assert "is an input" in str(written.exception) + written.output
    (out := tmp_path / "out").mkdir()
    rankreplay.tune(path, market.log, out=out / "best.toml")
    best = tomllib.loads((out / "best.toml").read_text())
    assert [one["ranking"] for one in best["policies"].values()] == ["../lists.parquet"]


def test_results_quote_no_secret_of_a_side_file(tmp_path):
    url = "https://me:hunter2@example.com/a.parquet?token=hunter2"
    policies = {key: {key: url} for key in ("scores", "table", "ranking")}
    scenario = load_scenario({"policies": policies, "off_policy": {"items": url}})
    quoted = json.dumps(scenario.anchored(tmp_path).model_dump(mode="json"))
    assert quoted.count('"https://example.com/a.parquet"') == 4
    assert "hunter2" not in quoted


def test_a_log_may_have_one_row_for_each_request(tmp_path):
    path = tmp_path / "lists.csv"
    path.write_text("query,item,rank\ntea,b,1\ntea,a,2\n")
    log = pl.DataFrame({"request": [1, 2, 3], "item": list("aba"), "click": [1, 0, 0]})
    log = log.with_columns(query=pl.lit("tea"), position=1)
    result = rankreplay.run({"policies": {"new": {"ranking": str(path)}}}, log)
    assert result.policies["new"].page.share_changed == pytest.approx(2 / 3)
