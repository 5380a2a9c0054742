"""A user's model as the source of a policy's score."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.policies.boosters import BoosterScores, booster_of, plain_name
from rankreplay.policies.classes import ClassScore
from rankreplay.policies.estimators import EstimatorScores, method_of
from rankreplay.policies.extras import as_estimator
from rankreplay.policies.files import load_model
from rankreplay.policies.pipelines import own_names, takes_frames
from rankreplay.scenario.expressions import compile_expression
from rankreplay.scenario.log import LogSettings
from rankreplay.scenario.policy import Policy

Columns = Mapping[str, pl.DataType]


@dataclass(frozen=True, eq=False)
class PolicyModel:
    """Scores the rows of a frame that has `columns`."""

    where: str
    predict: Callable[[pl.DataFrame], Any]
    features: Mapping[str, str]  # The model's name for each, in its order, and the log's.
    held: Mapping[str, float | str]
    types: Columns
    score: Callable[[np.ndarray], np.ndarray]  # From what `predict` gives to one number a row.

    @property
    def columns(self) -> list[str]:
        return [column for name, column in self.features.items() if name not in self.held]

    def __call__(self, frame: pl.DataFrame) -> np.ndarray:
        features = pl.DataFrame([self._feature(name, frame) for name in self.features])
        try:
            return self.score(np.asarray(self.predict(features)))
        except InputError as error:
            raise InputError(f"{self.where}: {error}") from error
        except Exception as error:  # The user's own code, which may raise anything.
            raise InputError(
                f"{self.where} failed on the log's rows with {type(error).__name__}: {error}. "
                "Check that its features are stored as they were in training."
            ) from error

    def _feature(self, name: str, frame: pl.DataFrame) -> pl.Series:
        if name in self.held:
            return pl.repeat(self.held[name], frame.height, eager=True).alias(name)
        column, dtype = frame[self.features[name]].alias(name), self.types[self.features[name]]
        if column.dtype == pl.String and dtype.is_numeric():  # Ids arrive as text from a CSV.
            numbers = column.cast(dtype, strict=False)
            return numbers if numbers.null_count() == column.null_count() else column
        return column


def open_model(
    policy: Policy, where: str, log: LogSettings, columns: Columns, allow_pickle: bool = False
) -> PolicyModel:
    """`where` names the policy in messages, and `columns` are the log's."""
    model, at = policy.model, f"{where}.model"
    if isinstance(model, str | PathLike):
        with _naming(at):
            model = load_model(Path(model), allow_pickle)
    model = as_estimator(model)
    booster, named = booster_of(model), own_names(model)
    names = _feature_names(model, booster, named, policy, where, log, columns)
    held = _held(names, policy, where, log)
    features = {name: name if name in held else _column(name, columns, at) for name in names}
    types = {n: pl.Series([held[n]]).dtype if n in held else columns[features[n]] for n in names}
    predict: Callable[[pl.DataFrame], Any]
    with _naming(at):
        if booster:
            predict = BoosterScores.of(booster, list(types.values()))
        else:
            as_frame = named is not None or not method_of(model) or takes_frames(model)
            predict = EstimatorScores.of(model, types, as_frame)
        score = ClassScore.of(model, policy.positive_class)
    return PolicyModel(at, predict, features, held, columns, score)


@contextmanager
def _naming(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def _feature_names(
    model: Any,
    booster: Any,
    named: Sequence[str] | None,
    policy: Policy,
    where: str,
    log: LogSettings,
    columns: Columns,
) -> list[str]:
    given = policy.model_features
    if not method_of(model) and not callable(model):
        raise InputError(
            f"{where}.model is a {type(model).__name__}. Give a model file, a fitted "
            "estimator or a function."
        )
    if given is not None and (not given or len(set(given)) < len(given)):
        raise InputError(f"{where}.model_features must name one column or more, each once.")
    if named is not None:
        if given is not None and set(given) != set(named):
            raise InputError(
                f"{where}.model_features differs from the model's own: {', '.join(named)}. "
                "Leave it out: those are matched by name."
            )
        return list(named)
    if given is None and method_of(model):
        raise InputError(
            f"{where}.model does not name its features. Fit it on a data frame, or list the log's "
            "columns in the model's order as model_features."
        )
    count = booster.num_feature() if booster else getattr(model, "n_features_in_", None)
    if given is not None and count not in (None, 0, len(given)):
        raise InputError(f"{where}.model_features has {len(given)} names; the model takes {count}.")
    click = log.columns.get("click", "click").lower()
    return given or [
        n for n, kind in columns.items() if n.lower() != click and not kind.is_nested()
    ]


def _held(names: list[str], policy: Policy, where: str, log: LogSettings) -> dict[str, float | str]:
    """A model that saw the logged position would hand the old ranking to the new one."""
    text = log.columns.get("position") or "position"
    plain = {plain_name(text), "position"}
    positions = [name for name in names if plain_name(name) in plain]
    held: dict[str, Any] = dict.fromkeys(positions, log.first_position)
    for name, value in policy.hold.items():
        own = positions if name == "position" and positions else [name]
        if own[0] not in names:
            raise InputError(
                f"{where}.hold: {name!r} is not a feature. {did_you_mean(name, names)}"
            )
        whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
        held |= dict.fromkeys(own, int(value) if whole else value)
    for name in set(names) - set(held):
        if not positions and name in _columns_in(text):
            raise InputError(
                f"{where}.model reads {name!r}, which gives the logged position. Hold it at its "
                f"value in the top slot, as in hold = {{ {name} = 0 }}."
            )
    return held


def _columns_in(text: str) -> Sequence[str]:
    try:
        return list(compile_expression(text, gives="any").columns)
    except InputError:  # A column's name, with no need to be an expression.
        return []


def _column(name: str, columns: Columns, where: str) -> str:
    alike = (
        [name]
        if name in columns
        else [own for own in columns if plain_name(own) == plain_name(name)]
    )
    if len(alike) != 1:
        raise InputError(
            f"{where} reads {name!r}, which is not a column of the log. "
            f"{did_you_mean(name, columns)} To give it one value on every row, use hold."
        )
    return alike[0]
