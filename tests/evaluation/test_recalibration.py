"""Adjusted scores land on the true chance of a click in the top slot."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.linear_model import LogisticRegression

from rankreplay.base.errors import InputError
from rankreplay.evaluation.opening import open_inputs
from rankreplay.policies.calibrators import fit_calibrator, margin
from rankreplay.scenario.load import load_scenario


def ranked_log(requests):
    """The best of five candidates get the three slots, so position and score are confounded."""
    rng = np.random.default_rng(0)
    logit = rng.normal(-1.2, 0.9, (requests, 5))
    rank = (-logit - rng.normal(0, 0.5, logit.shape)).argsort().argsort().ravel() + 1
    truth = 1 / (1 + np.exp(-logit.ravel()))
    request = np.arange(truth.size) // 5
    return pl.DataFrame(
        {
            "request": request,
            "user": request // 4,
            "item": np.arange(truth.size),
            "position": pl.Series(rank).replace([4, 5], None),
            "click": rng.random(truth.size) < truth * np.array([0, 1, 0.6, 0.4, 0, 0])[rank],
            "truth": truth,
            "logit": logit.ravel(),
        }
    )


def scores_of(log, **policies):
    with open_inputs(load_scenario({"policies": policies}), log) as inputs:
        batches = list(inputs.log.map(lambda batch: batch))
    order = np.argsort(np.concatenate([batch.labels["item"] for batch in batches]))
    names = [inputs.rankers[name].score for name in policies]
    return [np.concatenate([batch.numbers[name] for batch in batches])[order] for name in names]


def test_negative_down_sampling_is_undone():
    log = ranked_log(5).with_columns(p=0.345)
    undone, raw = scores_of(log, new={"score": "p", "negative_rate": 0.1}, old={"score": "p"})
    assert undone == approx(0.05, abs=5e-5)
    assert raw == approx(0.345)
    with pytest.raises(InputError, match="logit"):
        scores_of(log, new={"score": "logit", "negative_rate": 0.1})


@pytest.mark.parametrize(
    ("method", "score", "tolerance"),
    [
        ("platt", "1 / (1 + exp(-2 * logit - 1))", 0.005),
        ("platt", "300 * logit + 5000", 0.005),
        ("isotonic", "truth ** 4", 0.012),
        ("isotonic", "exp(logit) * 10", 0.012),
    ],
)
def test_recovers_the_top_slot_chance(method, score, tolerance):
    log = ranked_log(40_000)
    (found,) = scores_of(log, new={"score": score, "recalibrate": method})
    shown = log["position"].is_not_null().to_numpy()
    assert np.abs(found - log["truth"].to_numpy())[shown].mean() < tolerance
    assert found.min() > 0 and found.max() < 1


@pytest.mark.parametrize("method", ["platt", "isotonic"])
def test_no_click_moves_its_own_users_scores(method):
    log = ranked_log(2000)
    own = (log["user"] == 7).to_numpy()
    flipped = log.with_columns(pl.col("click") ^ (pl.Series(own) & log["position"].is_not_null()))
    policy = {"score": "truth", "recalibrate": method}
    (before,), (after,) = scores_of(log, new=policy), scores_of(flipped, new=policy)
    assert np.array_equal(before[own], after[own])
    assert not np.array_equal(before[~own], after[~own])


@pytest.mark.parametrize("method", ["platt", "isotonic"])
@pytest.mark.parametrize("score", ["truth", "-logit"])
def test_each_request_keeps_its_order(method, score):
    policy = {"score": score, "recalibrate": method}
    new, old = scores_of(ranked_log(2000), new=policy, old={"score": score})
    assert np.array_equal(new.reshape(-1, 5).argsort(), old.reshape(-1, 5).argsort())


def test_platt_in_one_slot_is_logistic_regression():
    margins, clicks = np.array([-2.0, 0.0, 1.0, 4.0]), np.array([3.0, 20, 22, 70])
    fitted = fit_calibrator("platt", margins, clicks[:, None], np.full((4, 1), 100.0))
    peer = LogisticRegression(C=1e9, tol=1e-10)
    peer.fit(np.tile(margins, 2)[:, None], [1] * 4 + [0] * 4, np.r_[clicks, 100 - clicks])
    assert fitted(margins) == approx(peer.predict_proba(margins[:, None])[:, 1], abs=1e-5)


def test_a_constant_score_becomes_the_top_slots_ctr():
    log = ranked_log(2000)
    (found,) = scores_of(log, new={"score": 0.9, "recalibrate": "isotonic"})
    assert found.mean() == approx(log.filter(position=1)["click"].mean(), abs=0.003)


def test_needs_clicks():
    with pytest.raises(InputError, match="too few clicks"):
        log = ranked_log(50).with_columns(click=0)
        scores_of(log, new={"score": "truth", "recalibrate": "platt"})


@pytest.mark.parametrize("method", ["platt", "isotonic"])
@pytest.mark.parametrize("power", [1e-13, 30])
def test_scores_near_zero_keep_their_order(method, power):
    random = np.random.default_rng(0)
    chance = np.sort(random.uniform(0.02, 0.3, 3_000))
    click = 1.0 * (random.random(chance.size) < chance)
    raw = chance**power if power > 1 else chance * power
    bands = [np.add.reduceat(one, range(0, 3_000, 30)) for one in (margin(raw, True), click)]
    fitted = fit_calibrator(method, bands[0] / 30, bands[1][:, None], np.full((100, 1), 30.0))
    assert (np.diff(fitted(margin(raw, True))) > 0).all()
