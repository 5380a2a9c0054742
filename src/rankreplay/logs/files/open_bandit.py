"""The Open Bandit Dataset's folders, and the feedback dictionaries of its pipeline, obp."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.logs.files.columnar import open_frame
from rankreplay.logs.files.file import File

ITEMS = "item_context.csv"
_ROLES = {"item": "item_id", "propensity": "propensity_score", "time": "timestamp"}


def logs_among(names: list[str]) -> list[str]:
    """Each folder of the data set holds one log, beside a table of its items."""
    logs = [name for name in names if Path(name).name != ITEMS]
    if not logs or len(logs) == len(names):
        return names
    folders = sorted({str(Path(name).parent) for name in logs})
    if len(folders) > 1:
        raise InputError(
            f"These Open Bandit folders are different logs: {', '.join(folders)}. Name one."
        )
    return logs


def recognised(file: File) -> File:
    if {*_ROLES.values(), "position", "click", "user_feature_0"} <= set(file.schema):
        file.roles = dict(_ROLES)
    return file


def is_feedback(source: Mapping[str, Any]) -> bool:
    return {"n_rounds", "action", "reward"} <= set(source)


def open_feedback(feedback: Mapping[str, Any]) -> File:
    """One row for each round. Obp counts positions from 0."""
    rounds = feedback["n_rounds"]
    arrays = {
        name: np.asarray(values)
        for name, values in feedback.items()
        if isinstance(values, np.ndarray | list) and name != "action_context"
    }
    for name in ("action", "reward", "position", "pscore"):
        if name in arrays and arrays[name].shape != (rounds,):
            raise InputError(
                f"The feedback's {name!r} has shape {arrays[name].shape}, not ({rounds},)."
            )
    columns = {name: values for name, values in arrays.items() if values.shape == (rounds,)}
    if "position" in columns:
        columns["position"] = columns["position"] + 1
    if "context" in arrays and arrays["context"].ndim == 2:
        columns |= {f"context_{i}": values for i, values in enumerate(arrays["context"].T)}
    if feedback.get("action_context") is not None:
        features = np.asarray(feedback["action_context"])
        known = pl.DataFrame(features, orient="row").rename(
            lambda name: f"action_context{name[6:]}"
        )
        rows = known.with_row_index("action").cast({"action": pl.Int64})
        joined = pl.DataFrame({"action": columns["action"]}).join(
            rows, on="action", how="left", maintain_order="left"
        )
        columns |= {column.name: column for column in joined.drop("action")}  # type: ignore[misc]
    roles = {"item": "action", "click": "reward"} | (
        {"propensity": "pscore"} if "pscore" in columns else {}
    )
    return open_frame(columns, roles=roles)
