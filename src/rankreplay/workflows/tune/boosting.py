"""Train LightGBM click models on a part of the log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rankreplay.base.batch import Batch
from rankreplay.base.errors import InputError
from rankreplay.base.hashing import combine, draw
from rankreplay.base.workers import cores
from rankreplay.learners.boosting import TrainingError, train
from rankreplay.logs.pages import LoggedPages
from rankreplay.logs.parts import Requests
from rankreplay.policies.boosters import BoosterScores
from rankreplay.policies.calibrators import undo_downsampling
from rankreplay.scenario.log import ID_ROLES
from rankreplay.scenario.schema import Scenario

_STOPPING_SHARE = 0.15  # Of users, where early stopping is asked for.
_ROWS_PER_THREAD = 500_000  # With fewer, threads cost more than they save.
_OWN = ("\0clicked", "\0weight", "\0user draw", "\0row draw")


@dataclass(frozen=True, eq=False)
class Trained:
    booster: Any
    negative_rate: float
    top_slot: int

    def __call__(self, frame: pl.DataFrame) -> np.ndarray:
        """The probability of a click in the top slot, as a scenario with this model gives it."""
        frame = frame.with_columns(position=self.top_slot)
        scores = BoosterScores.of(self.booster, frame.dtypes)(frame)
        return undo_downsampling(scores, self.negative_rate) if self.negative_rate < 1 else scores


def check_features(scenario: Scenario, features: Sequence[str]) -> None:
    after = {
        scenario.log.columns.get(role) or role: role for role in ("click", "position", "price")
    }
    for name in features:
        if role := after.get(name) or after.get(name.lower()):
            also = " The position is always added, and held at the top in scoring." * (
                role == "position"
            )
            raise InputError(
                f"[tune] features has {name!r}, the logged {role}, which is not known when a page "
                f"is ranked. Leave it out.{also}"
            )
    if len(set(features)) < len(features):
        raise InputError("[tune] features names a column twice. Name each once.")


@dataclass(frozen=True, eq=False)
class ModelTrainer:
    """Holds the shown rows. Text and ids are categories, and the position is a feature."""

    frame: Any  # A pandas frame, whose categories LightGBM saves with the model.
    clicked: np.ndarray
    weight: np.ndarray
    user_draw: np.ndarray  # Picks the users that decide when to stop.
    row_draw: np.ndarray  # Picks the non-clicks that `negative_rate` keeps.
    seed: int
    top_slot: int

    @classmethod
    def on(cls, scenario: Scenario, log: Requests, features: Sequence[str]) -> "ModelTrainer":
        top_slot = scenario.log.first_position
        parts = log.map(partial(_examples, features, top_slot, scenario.seed))
        rows = pl.concat(parts, how="vertical_relaxed")
        clicked, weight, user_draw, row_draw = (rows[name].to_numpy() for name in _OWN)
        if not 0 < clicked.sum() < clicked.size:
            raise InputError("The part of the log to train on needs both clicks and non-clicks.")
        ids = {scenario.log.columns.get(role) or role for role in ID_ROLES}
        kinds = [
            n for n in features if n in ids or rows[n].dtype in (pl.String, pl.Categorical, pl.Enum)
        ]
        numeric = rows.drop(_OWN).cast({n: pl.Float64 for n in features if n not in kinds})
        plain = numeric.cast({pl.Int128: pl.String, pl.Categorical: pl.String, pl.Enum: pl.String})
        frame = plain.to_pandas().astype(dict.fromkeys(kinds, "category"))
        return cls(frame, clicked, weight, user_draw, row_draw, scenario.seed % 2**31, top_slot)

    def __call__(self, settings: Mapping[str, Any]) -> Trained:
        chosen = dict(settings)
        rate = chosen.pop("negative_rate", 1.0)
        if isinstance(rate, str) or not 0 < rate <= 1:
            raise InputError(f"[tune.lightgbm] negative_rate is {rate!r}. Give a share, up to 1.")
        kept = self.clicked | (self.row_draw < rate)
        stops = (self.user_draw < _STOPPING_SHARE) & bool(chosen.get("early_stopping_round"))
        fixed = {
            "objective": "binary",
            "bagging_freq": int("bagging_fraction" in chosen),
            "seed": self.seed,
            "num_threads": min(cores(), 1 + int(kept.sum()) // _ROWS_PER_THREAD),
        }
        try:
            booster = train(
                chosen | fixed,
                self.frame[kept],
                self.clicked[kept],
                weight=self.weight[kept],
                stop_on=stops[kept],
            )
        except TrainingError as error:
            raise InputError(
                f"LightGBM cannot train with {dict(settings)}: {error} Check "
                "[tune.lightgbm]. A range gives whole numbers only if both of its ends are whole."
            ) from error
        return Trained(booster, float(rate), self.top_slot)


def _examples(features: Sequence[str], top_slot: int, seed: int, batch: Batch) -> pl.DataFrame:
    """A row for each shown row's clicks, and one for its non-clicks, where it has any."""
    pages = LoggedPages(batch)
    weight = np.r_[pages.clicks, pages.views - pages.clicks]
    used = np.flatnonzero(weight > 0)
    row = np.tile(pages.row, 2)[used]
    request = pages.request_of_row[row]
    pair = combine(batch.request[request], batch.item[row])
    own = (
        used < pages.row.size,
        weight[used],
        draw(batch.unit[request], "early stopping", seed),
        draw(pair, "sample of non-clicks", seed),
    )
    return batch.labels.select(features)[row].with_columns(
        pl.Series("position", batch.position[row] - 1 + top_slot),
        *(pl.Series(name, values) for name, values in zip(_OWN, own, strict=True)),
    )
