"""A sweep against `run`, against the simulator's truth, and against hand arithmetic."""

import time

import numpy as np
import polars as pl
import pytest

import rankreplay
from rankreplay import InputError
from rankreplay.outcomes.regression.training import Trainer
from rankreplay.simulator import CHANGES, Change, Marketplace, Simulation
from rankreplay.workflows.sweep.study import frontier

FIELDS = ("value", "low", "high", "lift", "lift_low", "lift_high")
SCENARIO = {
    "baseline": "prod",
    "auction": {"reserve": 0.035},
    "policies": {"prod": {"score": "p_prod"}, "new": {"score": "p_new"}},
}


@pytest.fixture(scope="module")
def world():
    return Simulation(Marketplace(requests=8_000, queries=200, ads=400, seed=3))


@pytest.fixture(scope="module")
def log(world):
    return world.log.with_columns(
        p_new=CHANGES["better"](world).score, p_wild=CHANGES["never_shown_inflated"](world).score
    )


def with_new(policy, **more):
    return SCENARIO | {"policies": {"prod": {"score": "p_prod"}, "new": policy}} | more


def forecast(point, outcome="clicks"):
    return point["outcomes"][outcome]["forecast"]


def assert_agrees_with_run(scenario, log):
    swept = rankreplay.sweep(scenario, log)
    assert (swept["format"], swept["kind"]) == (1, "sweep")
    for point in swept["points"]:
        policy = dict(scenario["policies"]["new"], slots=point["slots"])
        if "reserve" in point:
            keys = ("reserve", "squash", "min_price", "mainline_reserve")
            policy["auction"] = policy.get("auction", {}) | {key: point[key] for key in keys}
        policy["constants"] = {name: point[name] for name in scenario["sweep"].get("constants", {})}
        alone = scenario | {"policies": scenario["policies"] | {"new": policy}}
        entry = rankreplay.run(alone, log)["policies"]["new"]
        assert point["unsupported_share"] == pytest.approx(entry["unsupported_share"], abs=1e-6)
        for outcome in entry["outcomes"]:
            ours, theirs = ([forecast(one, outcome)[k] for k in FIELDS] for one in (point, entry))
            assert ours == pytest.approx(theirs, abs=1e-5), (point, outcome)
    return swept


def cascading():
    world = Simulation(Marketplace(8_000, "cascade", queries=200, ads=400, seed=3))
    return world.log.with_columns(p_new=CHANGES["better"](world).score)


GRID = {"reserve": [0.01, 0.05], "squash": 0.7}
CASES = {
    "grid": (with_new({"score": "p_new"}, sweep=GRID | {"slots": [3, 4]}), None),
    "unsupported": (with_new({"score": "p_wild"}, sweep={"reserve": [0.035, 0.2]}), None),
    "extra slot": (with_new({"score": "p_new"}, sweep={"slots": [5], "min_price": [0.5]}), None),
    "logged baseline": (
        SCENARIO | {"baseline": "logged", "policies": {"new": {"score": "p_new"}}, "sweep": GRID},
        None,
    ),
    "mainline, per impression": (
        with_new(
            {"score": "p_new", "auction": {"mainline_slots": 2, "charge": "impression"}},
            sweep={"mainline_reserve": [0.1]},
        ),
        None,
    ),
    "blend with rewards": (
        {
            "baseline": "prod",
            "rewards": {"worth": "click * bid"},
            "policies": {"prod": {"score": "bid * p_prod"}, "new": {"score": "bid**w * p_new"}},
            "sweep": {"constants": {"w": [0.0, 1.0]}},
        },
        None,
    ),
    "shown only": (SCENARIO | {"sweep": GRID}, lambda log: log.drop_nulls("position")),
    "weights": (
        SCENARIO | {"sweep": GRID},
        lambda log: log.with_columns(weight=1.0 + pl.col("request") % 3),
    ),
    "propensities": (SCENARIO | {"sweep": GRID}, lambda log: log.with_columns(propensity=0.9)),
    "no requests": (
        SCENARIO | {"sweep": {"reserve": [0.08]}},
        lambda log: log.drop_nulls("position").drop("request", "position"),
    ),
    "time split": (SCENARIO | {"sweep": GRID, "log": {"evaluate_from": 1_767_800_000}}, None),
    "caps under VCG": (
        with_new(
            {"score": "p_new", "rules": {"max_per": {"advertiser": 1}}},
            auction={"pricing": "vcg"},
            sweep=GRID,
        ),
        None,
    ),
    "users who cascade, and many reserves": (
        SCENARIO | {"rewards": {"worth": "click * bid"}, "sweep": {"reserve": [0.1, 0.03, 0.06]}},
        lambda _: cascading(),
    ),
    "a reward with a step in the price": (
        SCENARIO | {"sweep": GRID, "rewards": {"cheap": "worth * (price < 1)"}},
        lambda log: log.with_columns(worth=pl.col("click") * (1 + pl.col("request") % 2)),
    ),
    "a ratio": (SCENARIO | {"sweep": GRID, "ratios": {"cpc": "revenue / clicks"}}, None),
    "budgets": (SCENARIO | {"sweep": {"reserve": [0.05]}, "budgets": {"amount": 5}}, None),
}


@pytest.mark.parametrize("case", CASES)
def test_each_point_is_what_run_gives(case, log):
    scenario, change = CASES[case]
    assert_agrees_with_run(scenario, change(log) if change else log)


def test_hand_arithmetic():
    rows = [("a", 4.0, 0.1, 1, 1), ("b", 1.0, 0.2, 2, 0), ("c", 2.0, 0.05, None, 0)]
    page = pl.DataFrame(rows, ["item", "bid", "p", "position", "click"], orient="row")
    log = pl.concat([page.with_columns(request=index) for index in range(4)])
    scenario = {
        "auction": {},
        "clicks": {"score": "p", "curve": [1, 0.5]},
        "policies": {"same": {"score": "p"}},
        "sweep": {"reserve": [0.0, 0.15, 0.3, 0.5]},
    }
    points = rankreplay.sweep(scenario, log)["points"]
    # The rank scores are .4, .2 and .1. A click's chance times its price is the score to beat.
    revenue = [0.2 + 0.5 * 0.1, 0.2 + 0.5 * 0.15, 0.3, 0]
    assert [forecast(point, "revenue")["value"] for point in points] == pytest.approx(revenue)
    assert [forecast(point)["value"] for point in points] == pytest.approx([0.2, 0.2, 0.1, 0])
    assert [point["ad_load"] for point in points] == [2, 2, 1, 0]
    assert [point["frontier"] for point in points] == [False, True, True, False]


def test_the_frontier_keeps_ties_and_drops_what_is_beaten():
    points = [(1, 5), (2, 4), (2, 3), (2, 4), (0, 5), (3, 0)]
    assert frontier(points) == [True, True, False, True, False, True]


def test_a_point_with_no_forecast_is_not_on_the_frontier(log):
    policies = SCENARIO["policies"] | {"leaked": {"score": "0.01 + 0.9 * coalesce(seen, 0)"}}
    scenario = SCENARIO | {"policies": policies, "sweep": {"reserve": [0.03]}}
    scenario |= {"rewards": {"cost": "click"}, "decision": {"metric": "cost", "goal": "lower"}}
    honest, leaked = rankreplay.sweep(scenario, log.with_columns(seen="click"))["points"]
    assert forecast(leaked)["value"] is None
    assert (honest["frontier"], leaked["frontier"]) == (True, False)


def test_a_rescaled_model_gains_nothing_on_equal_terms_and_a_better_one_does(world, log):
    policies = SCENARIO["policies"] | {"rescaled": {"score": "1.5 * p_prod"}}
    result = rankreplay.sweep(SCENARIO | {"policies": policies, "sweep": {}}, log)
    assert forecast(result["points"][1])["lift_low"] > 0
    assert len(result["matched"]) == 4
    for point in result["matched"]:
        assert point["ad_load_lift"] == pytest.approx(0, abs=1e-3)
        if point["policy"] == "rescaled":
            assert point["reserve"] == pytest.approx(1.5 * 0.035)
            assert forecast(point)["lift"] == pytest.approx(0, abs=1e-9)
            assert forecast(point, "revenue")["lift"] == pytest.approx(0, abs=1e-9)
            continue
        change = Change(log["p_new"].to_numpy(), point["reserve"])
        new, old = world.value(change, squash=point["squash"]), world.value(world.production)
        found = forecast(point)
        assert found["lift_low"] < new["clicks"] / old["clicks"] - 1 < found["lift_high"]
        assert found["lift"] > 0.01
        if point["terms"] == "equal_revenue":
            assert forecast(point, "revenue")["lift"] == pytest.approx(0, abs=1e-3)


def test_intervals_cover_the_truth_across_a_grid(world, log):
    grid = {"reserve": {"low": 0.02, "high": 0.08, "steps": 4}, "squash": [0.8, 1, 1.2]}
    old, covered = world.value(world.production), []
    for point in rankreplay.sweep(SCENARIO | {"sweep": grid}, log)["points"]:
        new = world.value(Change(log["p_new"].to_numpy(), point["reserve"]), squash=point["squash"])
        for outcome in ("clicks", "revenue"):
            found = forecast(point, outcome)
            covered.append(
                found["lift_low"] <= new[outcome] / old[outcome] - 1 <= found["lift_high"]
            )
    assert np.mean(covered) >= 0.9


def test_where_only_prices_change_clicks_do_not(log):
    least_bid = log.filter(pl.col("position").is_not_null())["bid"].min()
    grid = {"policy": "prod", "min_price": {"low": 0, "high": least_bid, "steps": 4}}
    points = rankreplay.sweep(SCENARIO | {"sweep": grid}, log)["points"]
    assert forecast(points[-1], "revenue")["lift"] > 0
    for point in points:
        assert [forecast(point)[key] for key in ("lift_low", "lift_high")] == [0, 0]


def test_the_click_model_is_fitted_again_only_for_a_new_score(log, monkeypatch):
    fits, fit = [], Trainer.fit
    monkeypatch.setattr(
        Trainer, "fit", lambda *given, **named: fits.append(1) or fit(*given, **named)
    )

    def count(**sweep):
        fits.clear()
        policy = {"score": "p_new ** w", "auction": {"bid": "k * bid"}}
        rankreplay.sweep(with_new(policy, constants={"w": 1, "k": 1}, sweep=sweep), log)
        return len(fits)

    one = count()
    assert count(reserve=[0.02, 0.05], squash=[0.8, 1], constants={"k": [1, 2]}) == one
    assert count(constants={"w": [0.5, 1]}) == one + 1


@pytest.mark.parametrize(
    ("sweep", "said"),
    [
        (None, r"no \[sweep\]"),
        ({"reserv": [1]}, "Did you mean 'reserve'"),
        ({"reserve": []}, "at least 1"),
        ({"reserve": [-1]}, "negative"),
        ({"slots": [2.5]}, "whole numbers"),
        ({"squash": {"low": 0, "high": 1}}, "needs steps"),
        ({"policy": "neww"}, "Did you mean 'new'"),
        ({"constants": {"w": [1]}}, "no expression"),
        ({"mainline_reserve": [1]}, "mainline_slots"),
        (
            {
                key: {"low": 0, "high": 1, "steps": 1000}
                for key in ("reserve", "squash", "min_price")
            },
            "1,000,000,000 points, and the limit is 2,000",
        ),
    ],
)
def test_a_bad_grid_is_refused_before_the_log_is_read(sweep, said):
    start = time.process_time()
    with pytest.raises(InputError, match=said):
        rankreplay.sweep(SCENARIO | {"sweep": sweep}, "no such log.parquet")
    assert time.process_time() - start < 5


def test_a_load_that_no_reserve_reaches_is_not_called_equal(log):
    scenario = with_new({"score": "p_new", "slots": 2}, sweep={"reserve": [0.035]})
    result = rankreplay.sweep(scenario, log)
    assert result["matched"] == []
    assert "No reserve gives new the baseline's ad load." in result["notes"]


@pytest.mark.parametrize(
    ("metric", "said"), [("clicks", "more ads"), ("revenue", "kept its spend")]
)
def test_the_recommendation_has_the_cautions_of_a_run(log, metric, said):
    sweep = {"reserve": [0.01]} if metric == "clicks" else {"squash": [0.7]}
    scenario = with_new({"score": "p_prod"}, sweep=sweep, decision={"metric": metric})
    assert said in rankreplay.sweep(scenario, log).recommended.reason
