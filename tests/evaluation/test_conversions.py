from functools import cache

import numpy as np
import polars as pl
import pytest
from markets import covers, forecast, world
from sklearn.metrics import log_loss, roc_auc_score

import rankreplay
from rankreplay import InputError
from rankreplay.simulator import Change, Marketplace, Simulation

col = pl.col
SHOP = {
    "baseline": "prod",
    "policies": {
        "prod": {"score": "p_prod * p_prod_buy"},
        "new": {"score": "p_prod * p_new_buy", "held_out": True},
    },
}


@cache
def shop():
    market = world(conversions=True, organic=True)
    better = market.conversion_model(0.2, "better", shared=0.6)
    change = Change(market.production.score, conversion_score=better)
    return market.log_with({"p_new": change}), market.value(market.production), market.value(change)


def test_a_reward_of_both_signs_is_its_gains_less_its_losses():
    log, old, new = shop()
    rewards = {
        "net": "20 * conversion - click * (1 - conversion)",
        "gain": "20 * conversion",
        "loss": "click * (1 - conversion)",
        "penalty": "-click * (1 - conversion)",
    }
    more = {"rewards": rewards, "decision": {"metric": "penalty"}, "segments": ["device"]}
    result = rankreplay.run(SHOP | more, log)
    net, gain, loss, penalty = (forecast(result, name) for name in rewards)
    assert net["value"] == pytest.approx(gain["value"] - loss["value"])
    before, after = (21 * one["orders"] - one["clicks"] for one in (old, new))
    assert covers(net, after / before - 1)
    # A total that grows less negative has risen.
    assert [penalty["value"], penalty["lift"], penalty["lift_low"]] == pytest.approx(
        [-loss["value"], -loss["lift"], -loss["lift_high"]], rel=0.02
    )


def test_each_head_tells_its_own_stage():
    """A blend that trades clicks for orders ranks much as the old one does, so its value alone
    cannot say which of the two a high score promises."""
    market = world(conversions=True, organic=True)
    buy = market.production.conversion_score
    truth = market.lift(Change(market.production.score, conversion_score=buy**2.5))
    policies = SHOP["policies"] | {"new": {"score": "p_prod * p_prod_buy ** 2.5"}}
    result = rankreplay.run(
        SHOP | {"policies": policies, "rewards": {"orders": "conversion"}}, market.log
    )
    assert covers(forecast(result, "orders"), truth["orders"])
    assert forecast(result)["lift"] == pytest.approx(truth["clicks"], abs=0.02)


def test_a_conversion_model_is_scored_on_the_clicked_rows():
    log = shop()[0]
    policies = {
        name: policy | {"conversion_score": f"p_{name}_buy"}
        for name, policy in SHOP["policies"].items()
    }
    result = rankreplay.run(SHOP | {"policies": policies, "rewards": {"orders": "conversion"}}, log)
    bought, score = log.filter(click=1).select("conversion", "p_new_buy")
    found = result.policies["new"].conversion_offline
    assert found.auc == pytest.approx(roc_auc_score(bought, score), abs=1e-4)
    entropy = log_loss(bought, np.full(len(bought), bought.mean()))
    assert found.rig == pytest.approx(1 - log_loss(bought, score) / entropy, abs=1e-4)
    assert found.prediction_error == pytest.approx(score.mean() / bought.mean() - 1, abs=1e-4)
    assert found.interval("auc").change > 0
    assert "Calibration on clicked rows" in result.to_html()
    with pytest.raises(InputError, match="needs conversions"):
        rankreplay.run(SHOP | {"policies": policies}, log)


def test_a_reward_with_a_step_in_the_price_is_worth_what_its_cheap_clicks_are():
    """Every click is worth 3, but only the log's own column says so."""
    log = Simulation(Marketplace(8_000, queries=200, ads=400, seed=1)).log.with_columns(
        worth=3 * pl.col("click")
    )
    rewards = {"traced": "worth * (price < 1)", "exact": "3 * click * (price < 1)"}
    policies = {
        "prod": {"score": "p_prod"},
        "new": {"score": "p_prod", "auction": {"reserve": 0.1}},
    }
    scenario = {"baseline": "prod", "auction": {"reserve": 0.035}, "policies": policies}
    result = rankreplay.run(scenario | {"rewards": rewards}, log)
    traced, exact = (forecast(result, name)["lift"] for name in rewards)
    assert traced == pytest.approx(exact, abs=0.004)
