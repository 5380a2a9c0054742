"""Rewards and clicks of odd shapes, on pages whose truth is plain arithmetic."""

import numpy as np
import polars as pl
import pytest

import rankreplay

REQUESTS, CANDIDATES, CURVE = 6_000, 6, np.array([0, 1, 0.6, 0.4])
POLICIES = {"old": {"score": "old"}, "new": {"score": "appeal", "held_out": True}}


def top_three(score):
    rank = np.argsort(np.argsort(-score.reshape(REQUESTS, -1))).ravel() + 1
    return np.where(rank <= 3, rank, 0)


random = np.random.default_rng(0)
ITEM = np.argsort(random.random((REQUESTS, 60)))[:, :CANDIDATES].ravel()
APPEAL = random.uniform(0.05, 0.5, 60)[ITEM]
SCORE = APPEAL * random.lognormal(0, 0.5, ITEM.size)
OLD, NEW = top_three(SCORE), top_three(APPEAL)
DRAW, LENGTH = random.random(ITEM.size), random.exponential(30, ITEM.size)
CLICK = np.less(DRAW, APPEAL * CURVE[OLD])
LOG = pl.DataFrame(
    {"item": ITEM, "position": OLD, "old": SCORE, "appeal": APPEAL, "click": CLICK}
).with_columns(pl.col("position").replace(0, None), request=pl.row_index() // CANDIDATES)


def true_lift(by_position):
    return (APPEAL @ by_position[NEW]) / (APPEAL @ by_position[OLD]) - 1


def scenario(reward):
    decided = {"rewards": {"m": reward}, "decision": {"metric": "m"}}
    return {"baseline": "old", "policies": POLICIES} | decided


def forecast(table, log, outcome="m"):
    return rankreplay.run(table, log).policies["new"].outcomes[outcome].forecast


def test_what_only_an_impression_brings_is_not_known_of_the_rows_that_lost():
    log = LOG.with_columns(watch=(OLD > 0) * APPEAL * LENGTH)
    truth = true_lift(np.array([0, 1, 1 / 2, 1 / 3]))
    assert forecast(scenario("watch / position"), log).lift == pytest.approx(truth, abs=0.03)


@pytest.mark.parametrize("reward", ["dwell / position", "click * dwell / position"])
def test_one_lost_click_changes_little(reward):
    dwell = CLICK * LENGTH
    clean = forecast(scenario(reward), LOG.with_columns(dwell=dwell)).lift
    dwell[np.flatnonzero((OLD > 0) & ~CLICK)[0]] = 5
    found = forecast(scenario(reward), LOG.with_columns(dwell=dwell))
    assert found.lift == pytest.approx(clean, abs=0.01)
    assert found.lift_low < true_lift(CURVE / [1, 1, 2, 3]) < found.lift_high


@pytest.mark.parametrize("position", [1, 3])
def test_clicks_that_all_fall_in_one_position_show_the_curve(position):
    log = LOG.with_columns(click=np.less(DRAW, APPEAL) & np.equal(OLD, position))
    result = rankreplay.run({"baseline": "old", "policies": POLICIES}, log)
    curve, found = np.array(result.curve["values"]), result.policies["new"].outcomes["clicks"]
    assert curve[position - 1] > 0.95 * curve.sum()
    assert found.forecast.lift_low < true_lift(np.eye(4)[position]) < found.forecast.lift_high


def test_a_log_with_no_clicks_forecasts_no_reward():
    log = LOG.drop("click").with_columns(bid="old", video=pl.col("item") % 2, advertiser="item")
    boosted = {"score": 1.0, "rules": {"boost": "1 + video"}}
    table = {
        "baseline": "old",
        "auction": {"bid_per": "mille"},
        "decision": {"metric": "revenue"},
        "rewards": {"videos": "video"},
        "policies": {"old": {"score": 1.0}, "new": boosted},
    }
    found = rankreplay.run(table, log).policies["new"]
    assert found.outcomes["videos"].forecast.lift is None
    assert set(found.at_equal_spend) == {"revenue"}


def test_a_backtest_knows_a_reward_that_needs_no_click():
    log = LOG.with_columns(arm=pl.col("request") % 2)
    for case in rankreplay.backtest(scenario("item / position"), log).cases:
        assert case.estimates["forecast"].value == pytest.approx(case.actual.value)


def test_a_reward_that_only_partly_follows_a_click_is_refused():
    with pytest.raises(rankreplay.InputError, match="partly by a click"):
        forecast(scenario("(dwell + 5) / position"), LOG.with_columns(dwell=CLICK * LENGTH))
