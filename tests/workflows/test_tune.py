"""Tuning and the study: what is selected, where it is reported, and what is written."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import rankreplay
from rankreplay import InputError
from rankreplay.base.hashing import uniform
from rankreplay.evaluation import opening
from rankreplay.logs import hash_ids
from rankreplay.simulator import CHANGES, Change, Marketplace, Simulation

MARKET = {"requests": 9_000, "queries": 200, "ads": 400, "seed": 5}
FEATURES = ["f_query", "f_ad", "f_pair", "device"]
SMALL = {"num_leaves": [4, 8], "num_iterations": 25, "negative_rate": 0.5}
SCENARIO = {
    "baseline": "prod",
    "auction": {"reserve": 0.035},
    "policies": {"prod": {"score": "p_prod"}},
}


@pytest.fixture(scope="module")
def world():
    return Simulation(Marketplace(**MARKET))


def draws(log):
    return pl.Series(uniform(hash_ids(log["user"]), 0x401D))


def forecast(result, outcome):
    return result["policies"]["tuned"]["outcomes"][outcome]["forecast"]


def test_it_finds_the_best_squash_that_meets_the_constraint(world):
    squashes = [0.4, 0.8, 1.0, 1.3]
    tune = {"objective": "revenue", "constraints": {"clicks": -0.05}, "squash": squashes}
    result = rankreplay.tune(SCENARIO | {"tune": tune | {"trials": 10}}, world.log)
    old = world.value(world.production)
    true = {squash: world.value(world.production, squash=squash) for squash in squashes}
    allowed = [squash for squash in squashes if true[squash]["clicks"] >= 0.95 * old["clicks"]]
    best = max(allowed, key=lambda squash: true[squash]["revenue"])
    assert 0.4 not in allowed
    assert (result["format"], result["kind"], len(result["trials"])) == (1, "tune", 4)
    assert result["winner"]["settings"] == {"squash": best}
    found = forecast(result["report"], "revenue")
    assert found["lift_low"] < true[best]["revenue"] / old["revenue"] - 1 < found["lift_high"]
    assert sum(result["parts"].values()) == MARKET["requests"]


def test_the_search_never_sees_the_clicks_that_it_reports_on(world):
    tune = {"features": FEATURES, "lightgbm": SMALL, "trials": 2, "match": "load"}
    held_out = draws(world.log) >= 0.7
    other = world.log.with_columns(click=pl.col("click") * (~held_out | (pl.col("item") % 2 == 0)))
    first, second = (rankreplay.tune(SCENARIO | {"tune": tune}, log) for log in (world.log, other))
    assert first["trials"] == second["trials"]
    assert first["parts"]["report"] == held_out.sum() / 10
    values = [forecast(result["report"], "clicks")["value"] for result in (first, second)]
    assert values[1] < 0.8 * values[0]


def test_blend_weights_by_auc_match_scikit_learn(world):
    log = world.log.with_columns(p_new=CHANGES["better"](world).score)
    policies = SCENARIO["policies"] | {"mix": {"score": "w * p_new + (1 - w) * p_prod"}}
    tune = {"objective": "auc", "constants": {"w": {"low": 0, "high": 1}}, "trials": 4}
    result = rankreplay.tune(SCENARIO | {"policies": policies, "tune": tune}, log)
    rows = log.filter(draws(log) < 0.5).drop_nulls("position")
    for trial in result["trials"]:
        w = trial["settings"]["w"]
        expected = roc_auc_score(rows["click"], w * rows["p_new"] + (1 - w) * rows["p_prod"])
        assert 0 < w < 1 and trial["value"] == pytest.approx(expected, abs=1e-4)
    assert result["winner"]["value"] == max(trial["value"] for trial in result["trials"])


@pytest.mark.parametrize(
    "policy",
    [
        {"score": "w * p_new + (1 - w) * p_prod"},
        {"score": "w * p_new + (1 - w) * p_prod", "negative_rate": 0.8},
        {"score": "p_prod", "auction": {"bid": "bid * (1 + w * p_new)", "reserve": "0.1 * w"}},
    ],
)
def test_trials_of_a_constant_share_one_reading_and_equal_a_run(world, policy, monkeypatch):
    log = world.log.with_columns(p_new=CHANGES["better"](world).score)
    scenario = SCENARIO | {"policies": SCENARIO["policies"] | {"mix": policy}}
    readings, read = [], opening.open_log
    monkeypatch.setattr(opening, "open_log", lambda *a, **k: readings.append(1) or read(*a, **k))
    result = rankreplay.tune(scenario | {"tune": {"constants": {"w": [0.2, 0.5, 0.9]}}}, log)
    assert (len(result.trials), len(readings)) == (3, 2)  # The second is for the report.
    run = rankreplay.run(scenario | {"constants": {"w": 0.9}}, log.filter(draws(log) < 0.5))
    (trial,) = (one for one in result.trials if one.settings == {"w": 0.9})
    assert trial.value == pytest.approx(run.policies["mix"].outcomes["clicks"].forecast.lift)


def test_a_constant_that_makes_a_score_negative_is_refused(world):
    policies = SCENARIO["policies"] | {"mix": {"score": "p_prod - w"}}
    tune = {"constants": {"w": [0, 0.5]}}
    with pytest.raises(InputError, match=r"not negative\. Narrow their range"):
        rankreplay.tune(SCENARIO | {"policies": policies, "tune": tune}, world.log)


def test_a_model_that_memorises_its_clicks_does_not_win(world):
    lightgbm = {"num_leaves": [4, 256], "min_data_in_leaf": 1, "num_iterations": 60}
    tune = {"features": [*FEATURES, "f_context"], "lightgbm": lightgbm, "match": "revenue"}
    result = rankreplay.tune(SCENARIO | {"tune": tune}, world.log)
    assert (len(result.trials), result.winner.settings["num_leaves"]) == (2, 4)


def test_tuning_again_keeps_the_earlier_model(world, tmp_path):
    earlier = tmp_path / "best.model.txt"
    earlier.write_text("in production")
    tune = {"objective": "rig", "features": FEATURES, "lightgbm": SMALL, "trials": 1}
    result = rankreplay.tune(SCENARIO | {"tune": tune}, world.log, out=tmp_path / "best.toml")
    assert earlier.read_text() == "in production"
    assert result["written"][1] == str(tmp_path / "best.model-2.txt")
    assert 'model = "best.model-2.txt"' in (tmp_path / "best.toml").read_text()


def test_the_written_winner_repeats_the_report_from_another_folder(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    world.log.write_csv("log.csv")
    lightgbm = SMALL | {"early_stopping_round": 3}
    tune = {"objective": "rig", "features": [*FEATURES, "item"], "lightgbm": lightgbm, "trials": 2}
    result = rankreplay.tune(SCENARIO | {"tune": tune}, "log.csv", out="out/best.toml")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "best.model.txt",
        "best.toml",
    ]
    monkeypatch.chdir("out")
    again = rankreplay.run("best.toml")
    assert forecast(again, "clicks") == pytest.approx(forecast(result["report"], "clicks"))
    offline = again["policies"]["tuned"]["offline"]
    assert offline["auc"] > 0.6
    assert abs(offline["with_curve"]["prediction_error"]) < 0.3  # The down-sampling is undone.
    assert "Wrote out/best.toml" in str(result).replace("\\", "/") and result.to_html()


def test_it_never_writes_over_an_input(world, tmp_path):
    log, scenario = tmp_path / "log.parquet", tmp_path / "s.toml"
    world.log.head(1000).write_parquet(log)
    scenario.write_text('[auction]\n[policies.a]\nscore = "p_prod"\n[tune]\nreserve = [0.1]\n')
    before = log.read_bytes(), scenario.read_bytes()
    for out in (log, scenario):
        with pytest.raises(InputError, match="is an input"):
            rankreplay.tune(scenario, log, out=out)
    assert (log.read_bytes(), scenario.read_bytes()) == before


def test_with_no_feasible_trial_there_is_no_winner(world, tmp_path):
    tune = {"reserve": [0.05, 0.1], "constraints": {"revenue": 0.5}}
    result = rankreplay.tune(SCENARIO | {"tune": tune}, world.log, out=tmp_path / "best.toml")
    assert result["winner"] is None and not list(tmp_path.iterdir())
    assert "No trial met the constraints" in str(result)


@pytest.mark.parametrize(
    ("tune", "said"),
    [
        (None, r"no \[tune\]"),
        ({}, "nothing to tune"),
        ({"objective": "auc", "reserve": [0.1]}, "auc cannot see reserve"),
        ({"objective": "click", "reserve": [0.1]}, "Did you mean 'clicks'"),
        ({"match": "load", "reserve": [0.1]}, "match sets reserve"),
        ({"reserve": {"low": 0, "high": 1, "log": True}}, "above 0"),
        ({"features": ["click"]}, "the logged click"),
        ({"features": ["f_add"]}, "Did you mean 'f_ad'"),
        ({"features": FEATURES, "lightgbm": {"num_leafs": [4]}}, "Did you mean 'num_leaves'"),
        ({"features": FEATURES, "lightgbm": {"num_leaves": [1]}}, "LightGBM cannot train"),
    ],
)
def test_a_bad_search_is_refused(tune, said, world):
    with pytest.raises(InputError, match=said):
        rankreplay.tune(SCENARIO | {"tune": tune}, world.log)


STUDY = {
    "features": FEATURES,
    "match": "revenue",
    "trials": 2,
    "lightgbm": {"num_iterations": 30, "num_leaves": 8, "scale_pos_weight": [1, 4]},
}


def test_the_study_grades_both_models_and_its_estimates_need_only_the_log(world):
    simulated = rankreplay.study(SCENARIO | {"simulation": MARKET, "tune": STUDY})
    given = rankreplay.study(SCENARIO | {"tune": STUDY}, world.log)
    (graded,), (blind,) = simulated["rounds"], given["rounds"]
    assert graded["trials"] == {"auc_tuned": 2, "simulation_tuned": 2}
    for name, model in graded["models"].items():
        assert model | {"truth": None} == blind["models"][name]
        equal = model["truth"]["equal_revenue"]
        assert [equal["revenue"], equal["impressions"]] == pytest.approx([0, 0], abs=5e-4)
    assert sum(simulated["summary"]["wins"].values()) == 1 and given["summary"]["wins"] is None
    assert "True at equal revenue" in " ".join(str(simulated).split()) and simulated.to_html()
    assert "no known truth" in str(given)


def test_the_studys_truth_is_zero_for_a_rescaled_production_model(world):
    from rankreplay.experiments.tuning_study.grading import true_lifts
    from rankreplay.scenario.load import load_scenario

    score = np.asarray(2 * world.production.score)
    truth = true_lifts(world, score, load_scenario(SCENARIO), "prod")
    assert truth["as_served"] == pytest.approx(world.lift(Change(score)))
    assert truth["as_served"]["clicks"] > 0
    assert truth["equal_revenue"]["clicks"] == pytest.approx(0, abs=1e-4)


def test_the_study_refuses_settings_that_auc_cannot_see():
    with pytest.raises(InputError, match="unfair"):
        rankreplay.study(SCENARIO | {"tune": {"features": FEATURES, "reserve": [0.1]}})


@pytest.mark.parametrize("held_out", [False, True])
def test_a_winner_is_no_more_held_out_than_the_scores_that_it_reads(world, held_out):
    log = world.log.with_columns(p_new=CHANGES["better"](world).score)
    policies = SCENARIO["policies"] | {"new": {"score": "p_new", "held_out": held_out}}
    tune = {"features": ["p_new"], "lightgbm": SMALL, "trials": 1}
    result = rankreplay.tune(SCENARIO | {"policies": policies, "tune": tune}, log)
    assert result["report"]["provenance"]["scenario"]["policies"]["tuned"]["held_out"] is held_out


def test_bidders_answer_a_trial_of_a_model(world):
    tune = {"features": FEATURES, "lightgbm": SMALL, "trials": 1, "reserve": [0.1]}
    held, answered = (
        rankreplay.tune(SCENARIO | {"tune": tune} | more, world.log)["trials"][0]["lifts"]
        for more in ({}, {"bidders": {"strategy": "budget"}})
    )
    assert abs(answered["revenue"]) < 0.02 < abs(held["revenue"])


def test_constraints_become_guardrails_under_an_offline_objective(world):
    tune = {"features": FEATURES, "lightgbm": SMALL, "trials": 1}
    tune |= {"objective": "auc", "constraints": {"revenue": -0.9}}
    report = rankreplay.tune(SCENARIO | {"tune": tune}, world.log)["report"]
    assert [rail["outcome"] for rail in report["policies"]["tuned"]["guardrails"]] == ["revenue"]


def test_a_trial_that_cannot_match_the_load_does_not_win(world):
    tune = {"match": "load", "slots": [1], "trials": 1}
    result = rankreplay.tune(SCENARIO | {"tune": tune}, world.log)
    assert result["winner"] is None and "the baseline's load" in result["notes"][0]


def test_only_paths_move_with_the_written_scenario(world, tmp_path):
    more = {"ratios": {"items": "impressions / clicks"}, "tune": {"squash": [0.9], "trials": 1}}
    rankreplay.tune(SCENARIO | more, world.log, out=tmp_path / "winner.toml")
    assert "items" in rankreplay.run(tmp_path / "winner.toml", world.log)["ratios"]
