import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from model_scores import scores_of

X = np.random.default_rng(0).integers(0, 3, 300)
LOG = pl.DataFrame({"row": np.arange(300), "x": X, "click": X == 1})


def test_an_xgboost_file_that_predicts_labels_gives_probabilities(tmp_path):
    model = pytest.importorskip("xgboost").XGBClassifier(objective="multi:softmax", n_estimators=3)
    model.fit(table := pd.DataFrame({"x": X}), X).save_model(tmp_path / "m.json")
    found = scores_of(LOG, {"model": str(tmp_path / "m.json"), "positive_class": 2})
    assert found == pytest.approx(model.predict_proba(table)[:, 2])


def test_categories_that_were_float32_match_their_decimals():
    written = np.array([0.1, 0.2, 0.7])[X]
    table = pd.DataFrame({"x": pd.Categorical(written.astype(np.float32))})
    model = LGBMClassifier(n_estimators=3, min_data_per_group=1, verbose=-1).fit(table, X == 1)
    found = scores_of(LOG.with_columns(x=written), {"model": model})
    assert found == pytest.approx(model.predict_proba(table)[:, 1])
