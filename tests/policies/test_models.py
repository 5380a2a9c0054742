"""Models and score files as policies give what the model itself, or a plain join, would."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from model_scores import scores_of
from pytest import approx
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import rankreplay
from rankreplay.base.errors import InputError

FEATURES = ["x", "shop", "my feature", "position", "device"]
QUICK = {"objective": "binary", "verbose": -1, "num_threads": 1, "min_data_per_group": 5}


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    rows = np.arange(4000)
    frame = pd.DataFrame(
        {
            "row": rows,
            "request": rows // 4,
            "item": rows % 7,
            "position": rows % 4 + 1,
            "device": rng.choice(["phone", "desk", "tablet"], rows.size),
            "my feature": rng.normal(size=rows.size),
            "shop": rng.choice([10, 20, 30], rows.size),
            "x": rng.normal(size=rows.size),
        }
    )
    logit = frame.x + 2 * (frame.shop == 20) - (frame.device == "desk") + frame["my feature"] / 2
    frame["truth"] = 1 / (1 + np.exp(1 - logit))
    return frame.assign(click=(rng.random(rows.size) < frame.truth / frame.position).astype(int))


def for_training(log):
    return log[FEATURES].astype({"shop": "category", "device": "category"})


@pytest.fixture(scope="module")
def booster(log):
    return lightgbm.train(QUICK, lightgbm.Dataset(for_training(log), log.click), 15)


@pytest.mark.parametrize("kind", ["frame", "csv", "parquet"])
def test_lightgbm_file_matches_names_and_categories(log, booster, tmp_path, kind):
    booster.save_model(tmp_path / "model.txt")
    # One category is absent and one is new, so codes made from this log would be wrong.
    source = log[log.columns[::-1]].replace({"shop": {10: 40}})
    expected = booster.predict(for_training(source.assign(position=1)))
    if kind != "frame":
        getattr(source, f"to_{kind}")(tmp_path / f"log.{kind}", index=False)
        source = tmp_path / f"log.{kind}"
    assert scores_of(source, {"model": str(tmp_path / "model.txt")}) == approx(expected, abs=1e-12)


def test_lightgbm_on_rows_that_repeat(log, booster):
    source = log.round({"x": 0, "my feature": 0})
    source["x"] = source.x.mask(source.x == 1)
    expected = booster.predict(for_training(source.assign(position=1)))
    assert scores_of(source, {"model": booster}) == approx(expected, abs=1e-12)


def test_lightgbm_file_saved_on_windows(log, booster, tmp_path):
    (tmp_path / "model.txt").write_text(booster.model_to_string(), "utf-8-sig", newline="\r\n")
    found = scores_of(log, {"model": str(tmp_path / "model.txt")})
    assert found == approx(scores_of(log, {"model": booster}))


@pytest.mark.parametrize("ordered", [False, True])
def test_lightgbm_with_mixed_kinds_of_category(log, ordered):
    train = log[["shop", "x", "device"]].astype({"device": "category"})
    if ordered:
        train["shop"] = pd.Categorical(train.shop, [30, 10, 20], ordered=True)
    declared = "auto" if ordered else ["shop", "device"]
    model = lightgbm.train(
        QUICK, lightgbm.Dataset(train, log.click, categorical_feature=declared), 9
    )
    assert scores_of(log, {"model": model}) == approx(model.predict(train))


def test_lightgbm_wrapper(log):
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)
    model.fit(for_training(log), log.click)
    expected = model.predict_proba(for_training(log.assign(position=1)))[:, 1]
    assert scores_of(log, {"model": model}) == approx(expected)


def test_position_is_held_under_any_name(log, booster):
    logged = booster.predict(for_training(log))
    assert np.abs(scores_of(log, {"model": booster}) - logged).max() > 0.1
    held = scores_of(log, {"model": booster, "hold": {"position": 2, "device": "desk"}})
    assert held == approx(booster.predict(for_training(log.assign(position=2, device="desk"))))

    from_zero = log.assign(slot=log.position - 1).drop(columns="position")
    policy = {"model": lambda rows: rows.x + rows.slot, "model_features": ["x", "slot"]}
    settings = {"log": {"columns": {"position": "slot"}, "first_position": 0}}
    assert scores_of(from_zero, policy, scenario=settings) == approx(log.x)
    with pytest.raises(InputError, match="gives the logged position"):
        scores_of(from_zero, policy, scenario={"log": {"columns": {"position": "slot + 1"}}})


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (LogisticRegression(), "predict_proba"),
        (RidgeClassifier(), "decision_function"),
        (LinearRegression(), "predict"),
    ],
)
def test_scikit_learn(log, model, method):
    names = ["x", "my feature"]
    expected = getattr(model.fit(log[names], log.click), method)(log[names])
    expected = expected[:, 1] if expected.ndim == 2 else expected
    assert scores_of(log, {"model": model}) == approx(expected)
    model.fit(log[names].to_numpy(), log.click)
    assert scores_of(log, {"model": model, "model_features": names}) == approx(expected)


def test_pipeline_gets_ids_in_their_own_type(log, tmp_path):
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["item", "device"]))
    model = make_pipeline(encoder, LogisticRegression()).fit(log[["item", "device"]], log.click)
    log.to_csv(tmp_path / "log.csv", index=False)
    expected = model.predict_proba(log[["item", "device"]])[:, 1]
    assert scores_of(tmp_path / "log.csv", {"model": model}) == approx(expected)


def test_a_function_sees_every_column_but_the_click(log):
    assert scores_of(log, {"model": lambda rows: rows.x * rows.position}) == approx(log.x)
    with pytest.raises(InputError, match="KeyError: 'click'"):
        scores_of(log, {"model": lambda rows: rows["click"]})


class Marker:
    """Leaves a file behind when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return type(self.path).touch, (self.path,)


def test_a_pickle_is_loaded_only_when_allowed(log, tmp_path):
    path = tmp_path / "model.txt"
    path.write_bytes(pickle.dumps(Marker(tmp_path / "loaded")))
    with pytest.raises(InputError, match="--allow-pickle"):
        scores_of(log, {"model": str(path)})
    assert not (tmp_path / "loaded").exists()
    model = LinearRegression().fit(log[["x"]], log.click)
    path.write_bytes(pickle.dumps(model))
    found = scores_of(log, {"model": str(path)}, allow_pickle=True)
    assert found == approx(model.predict(log[["x"]]))


def test_bad_models(log, booster, tmp_path):
    text = booster.model_to_string()
    (tmp_path / "short.txt").write_text(text[: len(text) // 2])
    (tmp_path / "damaged.txt").write_text(text.replace("num_leaves=", "leaves="))
    (tmp_path / "other.json").write_text("{}")
    bare = LinearRegression().fit(log[["x"]].to_numpy(), log.click)
    for policy, frame, message in [
        ({"model": str(tmp_path / "absent.txt")}, log, "cannot read"),
        ({"model": str(tmp_path / "short.txt")}, log, "cut short"),
        ({"model": str(tmp_path / "damaged.txt")}, log, "damaged"),
        ({"model": str(tmp_path / "other.json")}, log, "not a LightGBM text model"),
        ({"model": 3}, log, "fitted estimator"),
        ({"model": booster}, log.rename(columns={"shop": "shops"}), "Did you mean 'shops'"),
        ({"model": booster, "hold": {"devise": "desk"}}, log, "Did you mean 'device'"),
        ({"model": booster}, log.assign(x="high"), "takes 'x' as a number"),
        ({"model": bare}, log, "model_features"),
        ({"model": bare, "model_features": ["x", "shop"]}, log, "the model takes 1"),
        ({"model": LogisticRegression(), "model_features": ["x"]}, log, "not fitted"),
        ({"model": LogisticRegression().fit(log[["x"]], log.shop)}, log, "positive_class"),
        ({"model": lambda rows: rows.x.where(rows.x < 2)}, log, "NaN"),
        ({"model": lambda rows: [1.0]}, log, "shape"),
    ]:
        with pytest.raises(InputError, match=message):
            scores_of(frame, policy)


def score_file(log, path):
    rows = log[["request", "item", "truth"]].sample(frac=1, random_state=0)
    rows.to_csv(path / "new.csv", index=False)
    return {"scores": str(path / "new.csv")}


def test_scores_are_joined_by_key(log, tmp_path):
    notes = []
    assert scores_of(log[:3000], score_file(log, tmp_path), notes) == approx(log.truth[:3000])
    assert "1,000 of its 4,000 rows match no row of the log" in notes[0]


def test_scores_from_another_log_of_the_same_length(log, tmp_path):
    policy = score_file(log.assign(request=log.request + 700), tmp_path)
    with pytest.raises(InputError, match=r"no score for 2,800 of the log's 4,000.*2,800 of its"):
        scores_of(log, policy)


def test_only_the_evaluated_requests_need_scores(log, tmp_path):
    settings = {"log": {"evaluate_from": 500, "time_unit": "s"}}
    found = scores_of(
        log.assign(time=log.request), score_file(log[2000:], tmp_path), None, settings
    )
    assert found == approx(log.truth[2000:])


def test_bad_score_files(log, tmp_path):
    with pytest.raises(InputError, match="in its request twice"):
        scores_of(log, score_file(pd.concat([log, log[:1]]), tmp_path))
    with pytest.raises(InputError, match="column 'truth'"):
        scores_of(log, score_file(log.assign(truth=log.truth.shift(1)), tmp_path))
    with pytest.raises(InputError, match="no score for"):
        scores_of(log, score_file(log.assign(item="00" + log["item"].astype(str)), tmp_path))
    log.to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match="Name it 'score' or 'new'"):
        scores_of(log, {"scores": str(tmp_path / "new.csv")})


def test_every_source_gives_the_same_run(log, booster, tmp_path):
    booster.save_model(tmp_path / "model.txt")
    scored = log.assign(truth=booster.predict(for_training(log.assign(position=1))), bid=1.0)
    scored["sampled"] = scored.truth / (scored.truth + 0.1 * (1 - scored.truth))
    policies = {
        "column": {"score": "truth"},
        "model": {"model": str(tmp_path / "model.txt")},
        "object": {"model": booster},
        "file": score_file(scored, tmp_path),
        "undone": {"score": "sampled", "negative_rate": 0.1},
    }
    scenario = {"policies": policies, "auction": {"reserve": 0.2}}
    found = rankreplay.run(scenario, scored).to_dict()["policies"]
    values = [found[name]["outcomes"]["revenue"]["history"]["value"] for name in policies]
    assert values[0] > 0 and values == approx([values[0]] * len(policies))
