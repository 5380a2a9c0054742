"""What a log hides: its logger's score, its losers, and how a candidate was trained."""

import lightgbm
import numpy as np
import polars as pl
import pytest
from markets import covers, forecast, scenario, vet, world

import rankreplay
from rankreplay.audit.leaks import Leak
from rankreplay.base.jit import frozen
from rankreplay.outcomes import sample
from rankreplay.outcomes.regression.logger import _race
from rankreplay.simulator import CHANGES, Change

ALONE = {"baseline": "logged", "policies": {"new": {"score": "p_new"}}}


def test_the_race_against_drawn_arrivals():
    speed = np.array([2.0, 1.0, 0.5])
    waits = np.random.default_rng(0).exponential(size=(400_000, 3))
    waits = waits[(waits / speed).argmin(axis=1) == 1]
    page = frozen(np.array([0, 1])), frozen(np.array([1], np.int32))
    due, wait, variance = _race(frozen(np.array([0, 3])), *page, speed)
    assert due == pytest.approx(speed / speed.sum())
    assert wait == pytest.approx(waits.mean(axis=0), rel=0.02)
    assert variance == pytest.approx(waits.var(axis=0), rel=0.04)


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("kind", ["better", "worse", "retrained"])
def test_the_forecast_holds_without_the_production_score(kind, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(sample, "SAMPLE_SHOWN", 40_000)
        monkeypatch.setattr(sample, "SAMPLE_CLICKS", 1)
    result, truth = vet(world(), kind, **ALONE)
    assert covers(forecast(result), truth["clicks"])
    assert abs(forecast(result)["lift"] - truth["clicks"]) < 0.02
    assert any("infers what the logger knew" in note for note in result["notes"])


def test_a_candidate_that_gives_the_logged_order_stands_in_for_the_logger():
    named, logged = (vet(world(), "reserve_up", baseline=name)[0] for name in ("prod", "logged"))
    assert forecast(logged)["lift"] == pytest.approx(forecast(named)["lift"], abs=1e-3)
    assert not any("infers what the logger knew" in note for note in logged.notes)


@pytest.mark.parametrize("kind", ["better", "retrained", "worse"])
def test_a_shown_only_auction_allows_for_losers_that_a_new_score_would_show(kind):
    result, truth = vet(world(reserve=0.06), kind, lambda log: log.drop_nulls("position"))
    for outcome in ("clicks", "revenue"):
        assert covers(forecast(result, outcome), truth[outcome])


def test_a_model_that_was_trained_on_the_log_is_not_promising():
    log = world().log
    noise = np.random.default_rng(0).normal(size=(len(log), 3))
    shown, start = log["position"].is_not_null().to_numpy(), log["p_prod"].log().to_numpy()
    rows = lightgbm.Dataset(noise[shown], log["click"].to_numpy()[shown], init_score=start[shown])
    model = lightgbm.train({"objective": "poisson", "verbose": -1, "num_threads": 1}, rows, 100)
    log = log.with_columns(p_new=np.exp(start + model.predict(noise, raw_score=True)))
    entry = rankreplay.run(scenario(world()), log).policies["new"]
    assert entry["verdict"] != "promising"
    assert "evaluate_from" in entry["to_settle"]


@pytest.mark.parametrize("kind", ["leaked", "label_leaked"])
def test_a_leak_is_not_promising_without_the_production_score(kind):
    entry = vet(world(), kind, **ALONE)[0].policies["new"]
    assert entry.verdict == "inconclusive"
    assert entry.leak


def test_a_running_ctr_from_earlier_requests_is_no_leak():
    def earlier(values):
        return (values.cum_sum() - values).over("query", "item")

    due = (pl.col("p_prod") * pl.col("position") ** -0.8).fill_null(0)
    score = pl.col("p_prod") * (4 + earlier(pl.col("click"))) / (4 + earlier(due))
    log = world().log.with_columns(p_new=score)
    result = rankreplay.run(scenario(world()), log)
    assert result.policies["new"]["leak"] is None
    assert covers(forecast(result), world().lift(Change(log["p_new"].to_numpy()))["clicks"])


@pytest.mark.parametrize("sentinel", [-1, -999])
def test_a_sentinel_on_rows_that_nobody_shows_hardly_moves_the_forecast(sentinel):
    log = world().log.with_columns(p_new=pl.col("bid") * CHANGES["better"](world()).score)
    log = log.with_columns(p_prod=pl.col("p_prod") * pl.col("bid")).drop("bid", "price")
    organic = {key: own for key, own in scenario(world()).items() if key != "auction"}
    last = (pl.col("p_new").rank().over("request") == 1) & (pl.col("request") % 5 == 0)
    marked = log.with_columns(p_new=pl.when(last).then(sentinel).otherwise("p_new"))
    clean, found = (forecast(rankreplay.run(organic, one))["lift"] for one in (log, marked))
    assert found == pytest.approx(clean, abs=0.004)


def test_heavy_weights_do_not_widen_the_forecast():
    for kind in ("better", "worse", "retrained", "flattened"):
        with_chances, without = (
            forecast(vet(world(exploration=0.03), kind, edit)[0])
            for edit in (lambda log: log, lambda log: log.drop("propensity"))
        )
        widths = [one["lift_high"] - one["lift_low"] for one in (with_chances, without)]
        assert widths[0] < 1.3 * widths[1]


@pytest.mark.parametrize("is_gross", [False, True])
def test_no_leak_has_a_lift_and_a_gross_one_has_no_figure(monkeypatch, is_gross):
    leak = Leak("it knows too much", is_gross)
    monkeypatch.setattr("rankreplay.evaluation.models.leak_sign", lambda *_: leak)
    entry = vet(world(), "better")[0].policies["new"]
    clicks = entry.outcomes["clicks"]
    assert entry.verdict == "inconclusive"
    assert clicks.forecast.value is None
    assert [one.lift for one in clicks.by_estimator().values()] == [None] * 6
    assert (clicks.history.value is None) == is_gross
