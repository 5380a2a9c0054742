"""The array API, against known truth and against bad input."""

import doctest
import json
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rankreplay import ope
from rankreplay.base.errors import InputError
from rankreplay.estimators.rankings import pseudo_inverse


def world(rows=3000, seed=0):
    """Four actions. The logger and the rates both depend on the context."""
    random = np.random.default_rng(seed)
    context = random.normal(size=(rows, 2))
    appeal = context @ [[1, -1, 0, 0.5], [0, 0.5, 1, -1]]
    rate = 1 / (1 + np.exp(-2 * appeal))
    logger, target = ope.softmax(-appeal, 2.0)[:, :, 0], ope.epsilon_greedy(appeal, 0.2)[:, :, 0]
    action = (logger.cumsum(axis=1)[:, :-1] < random.random((rows, 1))).sum(axis=1)
    reward = random.random(rows) < rate[np.arange(rows), action]
    log = {"reward": reward, "action": action, "propensity": logger, "target": target}
    return log, context, rate, (rate * target).sum(axis=1).mean()


def test_the_example_in_the_docstring():
    assert doctest.testmod(ope) == (0, 3)


@pytest.mark.parametrize(
    "learner",
    [
        "linear",
        "logistic",
        "boosting",
        LogisticRegression(),
        make_pipeline(StandardScaler(), Ridge()),
    ],
)
def test_each_model_learns_the_rates(learner):
    log, context, _, truth = world()
    model = ope.RewardModel(learner, per_action=True, folds=2)
    found = ope.evaluate(
        **log, context=context, model=model, estimators=["dm", "weighted_dm", "dr"]
    )
    assert log["reward"].mean() < truth - 0.3
    for name in ("dm", "weighted_dm"):
        assert found[name].value == pytest.approx(truth, abs=0.1)
    for name in ("dr", "forecast"):
        assert abs(found[name].value - truth) < 3 * found[name].se < 0.07
    json.dumps(found.as_dict(), allow_nan=False)


def test_a_pooled_forest_reads_scores():
    log, _, rate, truth = world(1500)
    found = ope.evaluate(**log, scores=rate, model=ope.RewardModel("forest", folds=2))
    assert found["dm"].value == pytest.approx(truth, abs=0.04)


def test_cross_fitting_keeps_a_row_from_predicting_itself():
    log, context, _, _ = world(600)
    own, crossed = (
        ope.evaluate(**log, context=context, model=ope.RewardModel(KNeighborsRegressor(1), True, n))
        for n in (1, 3)
    )
    assert own["dr"].value == pytest.approx(own["dm"].value)
    assert crossed["dr"].value != pytest.approx(crossed["dm"].value)


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_item_features_reach_an_item_that_was_never_logged(frame):
    action = np.arange(600) // 200
    found = ope.evaluate(
        reward=10.0 * (action == 1),
        action=action,
        propensity=[[1 / 3, 1 / 3, 1 / 3, 0]],
        target=[[0, 0, 0, 1]],
        model="linear",
        item_features=frame({"brand": list("abab"), "size": [0.0, 9, 0, 9], "new": [0, 1, 0, 1]}),
    )
    assert found["dm"].value > 8
    assert found.diagnostics.unexplored_share == 1
    assert (found.forecast.low, found.forecast.high) == (0, 10)


@pytest.mark.parametrize("learner", ["logistic", "boosting"])
def test_estimated_propensities(learner):
    log, context, _, truth = world()
    found = ope.evaluate(**log | {"propensity": None}, context=context, propensity_model=learner)
    assert found["sniw"].low < truth < found["sniw"].high
    assert any("propensities are estimated" in note for note in found.notes)


def test_forecast_drops_a_bad_model_and_uses_a_good_one():
    log, _, rate, _ = world()
    log["reward"] = rate[np.arange(len(rate)), log["action"]]
    good, bad = (ope.evaluate(**log, predicted=q, baseline=None) for q in (rate, 9 - 9 * rate))
    assert good.estimator in ("dr", "sndr")
    assert bad.forecast.se <= bad["sniw"].se < bad["dr"].se
    assert "narrowest interval" in good.reason


def test_tuning_keeps_weights_where_the_model_is_wrong_and_drops_them_where_it_is_right():
    log, _, rate, _ = world()
    wrong = ope.evaluate(**log, predicted=0 * rate, estimators=["switch_dr", "clipped_iw", "iw"])
    for name in ("switch_dr", "clipped_iw"):
        assert wrong[name].value == pytest.approx(wrong["iw"].value, abs=0.03)
    log["target"] = ope.epsilon_greedy(rate, 0)
    right = ope.evaluate(**log, predicted=rate, estimators=["shrunk_dr", "dr"])
    assert right["shrunk_dr"].se < right["dr"].se


def test_diagnostics_by_hand():
    found = ope.evaluate(reward=[1, 1, 0, 0], propensity=[0.25] * 4, target=[0.75, 0.25, 0, 0.25])
    assert found.diagnostics.effective_sample_size == pytest.approx(5**2 / (9 + 1 + 1))
    assert found.diagnostics.mean_weight == 5 / 4
    assert found.diagnostics.largest_weight == 3
    assert found.diagnostics.top_row_share == 3 / 4


def test_one_users_rows_count_as_one():
    log, _, _, _ = world(400)
    copied = {name: np.repeat(values, 9, axis=0) for name, values in log.items()}
    clustered = ope.evaluate(**copied, unit=np.repeat(np.arange(400), 9))
    assert clustered["iw"].se == pytest.approx(ope.evaluate(**log)["iw"].se)


def test_a_policy_against_itself_has_no_lift():
    log, _, rate, _ = world(500)
    found = ope.evaluate(**log, predicted=rate, baseline=log["target"], estimators=ope.ESTIMATORS)
    made = [one for one in found.estimates.values() if one.value is not None]
    assert len(made) == 11
    assert all(one.lift == one.lift_low == one.lift_high == 0 for one in made)


def test_every_reward_is_one_or_none_is():
    log, _, _, _ = world(300)
    ones, zeros = (ope.evaluate(**log | {"reward": np.full(300, r)}) for r in (1, 0))
    assert ones["sniw"].value == ones["sniw"].high == 1
    assert zeros.forecast.value == zeros.forecast.low == 0 < zeros.forecast.high


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"propensity": [0.5, 0, 0.5]}, "Row 1 of `propensity` has 0"),
        ({"propensity": [0.5, 0.5, 1.25]}, "Row 2 of `propensity` has 1.25"),
        ({"propensity": [-0.7, 0.5, 0.5]}, "Row 0 of `propensity` .* take exp"),
        ({"propensity": [[1, 0]]}, "Row 1 of `propensity` has 0"),
        ({"propensity": None}, "Give either `propensity`"),
        ({"reward": [1, None, 0]}, "Row 1 of `reward` has nan"),
        ({"reward": ["yes", "no", "no"]}, "must be an array of numbers"),
        ({"reward": []}, "is empty"),
        ({"reward": [1, 0]}, "where 2 are needed"),
        ({"action": [0, 2, 1]}, "Row 1 of `action` .* from 0 to 1"),
        ({"action": None}, "Give `action`"),
        ({"target": [[0.5, 0.5], [0.9, 0.9], [1, 0]]}, "Row 1 of `target` .* add up to 1.8"),
        ({"target": np.full((1, 2, 3), 0.5)}, "Give `position`"),
        ({"predicted": [[0.1, np.nan]]}, "`predicted` has nan"),
        ({"predicted": [[0.1, 0.2, 0.3]]}, "has 3 actions"),
        ({"model": Ridge}, "such as Ridge"),
        ({"model": "linear", "context": [[1], [2]]}, "`context` has 2 rows"),
        ({"estimators": ["snips"]}, "no estimator 'snips'"),
        ({"thresholds": {"iw": 3}}, "takes no threshold"),
        ({"unit": ["a", None, "b"]}, "Row 1 of `unit`"),
        ({"level": 95}, "such as 0.95"),
    ],
)
def test_bad_input_is_refused(change, message):
    log = {
        "reward": [1, 0, 1],
        "action": [0, 1, 1],
        "propensity": [0.5] * 3,
        "target": [[0.2, 0.8]],
    }
    with pytest.raises(InputError, match=message):
        ope.evaluate(**log | change)


def test_page_chances_by_hand():
    found = ope.page_chances(
        request=["b", "a", "b", "a", "b"],
        position=[2, 1, 0, 0, 1],
        score=np.log([1, 3, 2, 1, 5]),
        temperature=1,
        curve=[1, 0.5],
    )
    second = 2 / 8 * 1 / 6 + 5 / 8 * 1 / 3
    np.testing.assert_allclose(found.item, [second, 3 / 4, 5 / 8], rtol=1e-6)
    np.testing.assert_allclose(found.prefix, [5 / 8 * 1 / 3, 3 / 4, 5 / 8])
    np.testing.assert_allclose(found.exposure[:2], [1 / 8 + second / 2, 3 / 4 + 1 / 8], rtol=1e-6)


def test_two_rows_in_one_position_are_refused():
    even = ope.PageChances([0.5, 0.5])
    with pytest.raises(InputError, match="Row 1 of `position`"):
        ope.evaluate_rankings(
            request=[7, 7], position=[1, 1], reward=[0, 1], logger=even, target=even
        )


def test_the_pseudo_inverse_is_unbiased_for_any_logger():
    random = np.random.default_rng(0)
    pages = np.array(list(permutations(range(4), 3)))
    logger, worth = random.dirichlet(np.ones(len(pages))), random.random((4, 3))
    target = ope.softmax(random.normal(size=(1, 4)), slots=3)
    each = np.ones((len(pages), 1))
    weight = pseudo_inverse(pages, each * logger, each[:, :, None] * target, pages)
    rewards = worth[pages, np.arange(3)].sum(axis=1)
    assert logger @ (weight * rewards) == pytest.approx((target[0] * worth).sum())
