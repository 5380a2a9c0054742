"""`rankreplay metrics FILE`."""

import json

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk
from typer.testing import CliRunner

import rankreplay
from rankreplay.base.errors import InputError
from rankreplay.cli import app
from rankreplay.logs.batches import partition


@pytest.fixture
def log():
    rng = np.random.default_rng(0)
    chance = rng.beta(2, 6, 5000)
    position = np.arange(5000) % 5 + 1
    return pl.DataFrame(
        {
            "request": np.arange(5000) // 5,
            "item": position,
            "position": pl.Series(position).replace(5, None),
            "click": (rng.random(5000) < chance) & (position < 5),
            "bid": rng.random(5000),
            "p_old": chance * rng.uniform(0.3, 1, 5000),
            "p_new": pl.Series(np.where(position < 5, chance, np.nan)),
        }
    ).sample(fraction=1, shuffle=True, seed=0)


@pytest.fixture
def command(tmp_path):
    def call(frame, *options):
        frame.write_csv(tmp_path / "log.csv")
        arguments = ["metrics", str(tmp_path / "log.csv"), *options]
        result = CliRunner().invoke(app, arguments, env={"COLUMNS": "80"}, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in options else result.stdout

    return call


def expected(log, score):
    shown = log.drop_nulls("position").sort("request")
    pages, scores = (shown[name].to_numpy().reshape(-1, 4) for name in ("click", score))
    return {
        "auc": sk.roc_auc_score(shown["click"], shown[score]),
        "log_loss": sk.log_loss(shown["click"], shown[score]),
        "ndcg": sk.ndcg_score(pages[pages.any(axis=1)], scores[pages.any(axis=1)]),
    }


def test_finds_the_scores_and_streams_the_shown_rows(command, log, monkeypatch):
    monkeypatch.setattr(partition, "BATCH_ROWS", 1000)
    result = command(log, "--json")
    assert list(result["scores"]) == ["p_old", "p_new"]
    for score, found in result["scores"].items():
        answers = expected(log, score)
        assert {name: found[name] for name in answers} == approx(answers, abs=1e-12)
    change = result["scores"]["p_new"]["intervals"]["auc"]
    assert change["change"] == approx(expected(log, "p_new")["auc"] - expected(log, "p_old")["auc"])
    assert 0 < change["change_low"] < change["change"] < change["change_high"]


@pytest.mark.parametrize("absent", [["item"], ["position"], ["item", "position"]])
def test_requests_need_neither_items_nor_positions(command, log, absent):
    frame = log.drop_nulls("position").drop(absent).rename({"request": "qid", "click": "label"})
    result = command(frame, "--request", "qid", "--click", "label", "--score", "p_new", "--json")
    answers = expected(log, "p_new")
    assert {name: result["scores"]["p_new"][name] for name in answers} == approx(answers)


def test_aggregated_and_weighted_rows(command):
    frame = pl.DataFrame({"clicks": [1, 3], "n": [10, 10], "w": [2, 2], "x": [0.1, 0.2]})
    result = command(frame, "--click", "clicks", "--impressions", "n", "--weight", "w", "--json")
    assert result["scores"]["x"]["auc"] == 0.65625
    assert result["scores"]["x"]["impressions"] == 40


def test_tables_fit_and_show_names_as_written(command, log):
    odd = {"[red]score[/x]": pl.col("p_old") * 9, "score_" + "long" * 12: pl.col("p_old").round(1)}
    text = command(log.with_columns(**odd, score_5=pl.lit(0.5)))
    assert max(map(len, text.splitlines())) <= 80
    assert "[red]score[/x] against p_old" in text
    assert f"{expected(log, 'p_new')['auc']:.4f}" in text
    assert "outside [0, 1]" in " ".join(text.split())
    assert "…" not in text


def test_no_clicks_is_explained(command, log):
    assert "There are no clicks" in command(log.with_columns(click=0), "--score", "p_old")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda log: log, ["--score", "p_nwe"], "Did you mean 'p_new'"),
        (lambda log: log, ["--baseline", "bid"], "not a score"),
        (lambda log: log.drop("p_old", "p_new"), [], "--score"),
        (lambda log: log.drop("click"), [], "no column 'click'"),
        (lambda log: log.with_columns(pl.col("p_new").shift(1)), [], "p_new"),
        (lambda log: log.head(0), [], "empty"),
    ],
)
def test_bad_input(command, log, change, options, message):
    with pytest.raises(InputError, match=message):
        command(change(log), *options)


def test_run_reports_the_score_as_given_and_times_the_curve(log):
    curve = np.array([1, 0.6, 0.4, 0.3])
    scenario = {"clicks": {"curve": curve.tolist()}, "policies": {"new": {"score": "p_old"}}}
    offline = rankreplay.run(scenario, log)["policies"]["new"]["offline"]
    shown = log.drop_nulls("position")
    shown = shown.with_columns(seen=shown["p_old"] * curve[shown["position"].to_numpy() - 1])
    top = shown.filter(position=1)
    for found, score in ((offline, "p_old"), (offline["with_curve"], "seen")):
        answers = expected(shown, score)
        answers["top_slot_auc"] = sk.roc_auc_score(top["click"], top[score])
        assert {name: found[name] for name in answers} == approx(answers, abs=1e-12)
