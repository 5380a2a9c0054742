"""XGBoost and CatBoost models, each given the shape of a scikit-learn estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from rankreplay.base.errors import InputError

_CATBOOST_CLASSIFIERS = ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll", "Focal")
_CATBOOST_LOG_LINKS = ("Poisson", "Tweedie")  # CatBoostRegressor undoes their link.


@contextmanager
def reading(path: Path, extra: str) -> Iterator[Any]:
    """The extra's library, for a block that reads this file with it."""
    try:
        yield import_module(extra)
    except ImportError as error:
        raise InputError(
            f'reading {path} needs {error.name}. Install the extra: pip install ".[{extra}]", in '
            "rankreplay's folder."
        ) from error
    except Exception as error:  # Each library has errors of its own, with no common base.
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"{path} is damaged, or too new for {extra}: {reason}") from error


def as_estimator(model: Any) -> Any:
    """XGBoost's own Booster takes a DMatrix. Any other model is left as it is."""
    return XGBoostModel(model) if hasattr(model, "inplace_predict") else model


@dataclass(frozen=True, eq=False)
class XGBoostModel:
    booster: Any

    @property
    def feature_names_in_(self) -> list[str] | None:
        return self.booster.feature_names

    @property
    def n_features_in_(self) -> int:
        return self.booster.num_features()

    def get_booster(self) -> Any:
        return self.booster

    def predict(self, table: Any) -> np.ndarray:
        from xgboost import DMatrix

        rows = DMatrix(table, enable_categorical=True)
        if '"multi:softmax"' not in self.booster.save_config():
            return self.booster.predict(rows)
        from scipy.special import softmax

        return softmax(self.booster.predict(rows, output_margin=True), axis=1)  # Not the label.


def read_xgboost(content: bytes, path: Path) -> XGBoostModel:
    with reading(path, "xgboost") as xgboost:
        booster = xgboost.Booster(model_file=bytearray(content))
    # After early stopping, scikit-learn's wrappers use the best trees, and a Booster all.
    if booster.attr("scikit_learn") and booster.attr("best_iteration"):
        booster = booster[: booster.best_iteration + 1]
    return XGBoostModel(booster)


def read_catboost(content: bytes, path: Path) -> Any:
    with reading(path, "catboost") as catboost:
        model = catboost.CatBoost().load_model(blob=content)
        loss = model.get_all_params().get("loss_function", "").partition(":")[0]
        if loss in _CATBOOST_CLASSIFIERS:
            return catboost.CatBoostClassifier().load_model(str(path))
        if loss in _CATBOOST_LOG_LINKS:
            return catboost.CatBoostRegressor().load_model(str(path))
        return model
