"""No estimate claims more than it knows."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from markets import SEED, covers, forecast
from polars import col
from sites import CHANCE, Site

import rankreplay
from rankreplay.evaluation.ab_size import requests_per_arm

SITE = Site(8000, slots=2, candidates=6, without=("user",))


@cache
def plain():
    scores = {"new": "p_new", "bad": "p_bad", "raw": "log(p_new)"}
    return rankreplay.run(SITE.scenario(**scores), SITE.log())


def test_weights_that_miss_part_of_the_page_give_a_lower_bound():
    found = plain().policies["new"].outcomes["clicks"].iw
    assert (found.high, found.lift_high) == (None, None)
    assert found.lift_low < SITE.lift("p_new")


def test_weights_that_miss_part_of_a_loss_give_an_upper_bound_and_of_a_ratio_none():
    more = {"rewards": {"loss": "-click"}, "ratios": {"ctr": "clicks / impressions"}}
    found = rankreplay.run(SITE.scenario(new="p_new") | more, SITE.log()).policies["new"].outcomes
    loss, ratio = found["loss"].iw, found["ctr"].iw
    assert (loss.low, loss.lift_low) == (None, None)
    assert loss.lift_high > -SITE.lift("p_new")
    assert (ratio.low, ratio.high, ratio.lift_low, ratio.lift_high) == (None,) * 4


def test_the_history_rule_has_no_interval_and_the_model_has_its_own_error_in_its():
    found = plain().policies["new"].outcomes["clicks"]
    assert found.history.value > 0
    assert (found.history.low, found.history.lift_low) == (None, None)
    assert found.dm.lift_high - found.dm.lift_low > 0.02


def test_a_score_that_is_no_probability_has_no_prediction_error():
    new, raw = (plain().policies[name].offline for name in ("new", "raw"))
    assert raw.auc == pytest.approx(new.auc)
    assert raw.prediction_error is None
    assert new.prediction_error is not None


def test_the_size_of_a_test_is_the_textbooks():
    assert requests_per_arm(0.05, 2.0) == 26_000  # 2 * (2.80 * 2 / 0.05) ** 2 = 25,117
    clicks = SITE.log().group_by("request").agg(col("click").sum())["click"]
    new = plain().policies["new"]
    lift = new.outcomes["clicks"].forecast.lift
    due = 2 * 2.8**2 * clicks.var() / (lift * clicks.mean()) ** 2
    assert new.ab_requests_per_arm == pytest.approx(due, rel=0.11)
    assert plain().policies["bad"].ab_requests_per_arm is None


def test_sampling_with_weights_does_not_change_the_size_of_a_test():
    weight = pl.when(col("click").max().over("request") == 1).then(1).otherwise(5)
    log = SITE.log().with_columns(weight=weight).filter(col("lot") < 1 / col("weight"))
    sampled, whole = (
        one.policies["new"].ab_requests_per_arm * forecast(one)["lift"] ** 2
        for one in (rankreplay.run(SITE.scenario(), log), plain())
    )
    assert sampled == pytest.approx(whole, rel=0.2)


@pytest.mark.parametrize("appeal", [0.0, 0.7])
def test_an_item_that_was_never_shown_may_be_better_or_worse_than_any(appeal):
    site = Site(3000, slots=3, candidates=5)
    fresh = col("request").is_first_distinct()
    own = {"item": -1 - col("query"), "p_prod": 1e-4, "p_new": 1.0, "appeal": appeal}
    rows = site.rows().with_columns(
        **{name: pl.when(fresh).then(value).otherwise(name) for name, value in own.items()}
    )
    old, new = (site.serve(rows, one).select(CHANCE.sum()).item() for one in ("p_prod", "p_new"))
    result = rankreplay.run(site.scenario(), site.serve(rows))
    assert covers(forecast(result), new / old - 1)
    assert result.policies["new"].verdict == "inconclusive"


def test_exact_propensities_make_the_forecast_as_sharp_as_dr():
    site = Site(6000, slots=1, candidates=3)
    log = site.log("shuffle").with_columns(propensity=1 / 3, item=pl.int_range(pl.len()))
    clicks = rankreplay.run(site.scenario("logged"), log).policies["new"].outcomes["clicks"]
    widths = [one.lift_high - one.lift_low for one in (clicks.forecast, clicks.dr)]
    assert widths[0] <= widths[1] * 1.001 < 0.4


def arms(user):
    log = Site(6000, slots=3, candidates=3).log().drop("p_prod", "p_new", "p_bad")
    once = np.random.default_rng(SEED).random(6000)[log["request"]] < 0.5
    query = pl.when(pl.Series(once)).then(100 + col("request")).otherwise("query")
    return rankreplay.backtest({}, log.with_columns(query=query, user=user, arm=col("request") % 2))


def test_keys_that_come_once_do_not_bias_a_backtest():
    result = arms(col("request"))
    lifts = [case["estimates"]["forecast"]["lift"] for case in result["cases"]]
    assert np.mean(lifts) == pytest.approx(0, abs=0.03)
    assert not any("one arm" in note for note in result.notes)


def test_a_backtest_says_when_users_are_in_both_arms():
    assert any("more than one arm" in note for note in arms(col("request") // 4).notes)
