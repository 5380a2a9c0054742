"""The Open Bandit Dataset's folders, and the feedback dictionaries of its pipeline, obp."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.logs.files.columnar import open_frame
from rankreplay.logs.files.file import File, Hints, Slice, named
from rankreplay.logs.spool import Spool

_ROLES = {"item": "item_id", "propensity": "propensity_score", "time": "timestamp"}


@dataclass(kw_only=True, eq=False)
class _WithItems(File):
    """A log whose rows also have the features of their items."""

    log: File
    items: pl.DataFrame

    def cut(self, rows: int, columns: Sequence[str], spool: Spool | None) -> list[Slice]:
        return [replace(part, file=self) for part in self.log.cut(rows, columns, spool)]

    def read(self, part: Slice, columns: Sequence[str], hints: Hints) -> pl.DataFrame:
        return self._joined(lambda own: self.log.read(part, own, {}), columns)

    def first_rows(self, columns: Sequence[str]) -> pl.DataFrame:
        return self._joined(self.log.head, columns)

    def _joined(
        self, read: Callable[[list[str]], pl.DataFrame], columns: Sequence[str]
    ) -> pl.DataFrame:
        rows = read([name for name in self.log.schema if name in (*columns, "item_id")])
        item = pl.col("item_id").cast(pl.String)  # The log may be Parquet, and its items are CSV.
        rows = rows.join(self.items, on=item, how="left", maintain_order="left")
        return rows.select(named(columns))


def recognised(files: list[File]) -> list[File]:
    """Each folder of the data set holds one log, beside a table of its items."""
    logs = [file for file in files if {*_ROLES.values(), "user_feature_0"} <= set(file.schema)]
    for log in logs:
        log.roles = dict(_ROLES)
    tables = [file for file in files if Path(file.name).name == "item_context.csv"]
    if not logs or not tables:
        return files
    if len(files) > 2:
        names = ", ".join(log.name for log in logs)
        raise InputError(f"These Open Bandit files are different logs: {names}. Name one's folder.")
    log, table = logs[0], tables[0]
    features = {name: dtype for name, dtype in table.schema.items() if name not in log.schema}
    columns = ["item_id", *features]
    items = pl.concat(part.read(columns, {}) for part in table.cut(1 << 20, columns, None))
    schema = log.schema | features
    return [
        _WithItems(
            name=log.name,
            version=log.version,
            schema=schema,
            textual=True,
            roles=log.roles,
            log=log,
            items=items,
        )
    ]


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
