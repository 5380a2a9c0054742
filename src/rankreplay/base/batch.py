"""The checked table that the core works on: whole requests, with each request's rows together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import polars as pl

from rankreplay.base.cached import cached
from rankreplay.base.groups import renumbered, runs_taken
from rankreplay.base.hashing import combine, factorize
from rankreplay.base.jit import frozen
from rankreplay.base.moving import gather

_TYPES = {
    "starts": np.int64,
    "request": np.uint64,
    "unit": np.uint64,
    "item": np.uint64,
    "key": np.int32,
    "position": np.int16,
    "click": np.float64,
    "keys": np.uint64,
    "key_parts": np.uint64,
}


@dataclass(frozen=True, eq=False)
class Batch:
    """Request `r` holds rows `starts[r]` to `starts[r + 1]`. Ids are well-mixed hashes."""

    starts: np.ndarray
    request: np.ndarray  # Per request.
    unit: np.ndarray  # Per request: the unit of resampling, which is the user or else the request.
    item: np.ndarray  # Per row.
    key: np.ndarray  # Per row: an index into `keys`.
    position: np.ndarray  # Per row: from 1, and 0 where not shown.
    click: np.ndarray  # Per row: a count where `numbers` has impressions.
    keys: np.ndarray  # The distinct keys of click history in this batch.
    key_parts: np.ndarray  # (key columns, keys): each key's query and item, say.
    # Per row, float64: the optional numeric roles that the log has, and what the study asked for.
    numbers: dict[str, np.ndarray] = field(default_factory=dict)
    # Per row: columns kept as the user wrote them, such as segments, features and ids to display.
    labels: pl.DataFrame = field(default_factory=pl.DataFrame)

    def __post_init__(self) -> None:
        for name, dtype in _TYPES.items():
            object.__setattr__(self, name, frozen(getattr(self, name), dtype))
        numbers = {name: frozen(values, np.float64) for name, values in self.numbers.items()}
        object.__setattr__(self, "numbers", numbers)

    @property
    def rows(self) -> int:
        return self.position.size

    @property
    def requests(self) -> int:
        return self.request.size

    @cached
    def shown(self) -> np.ndarray:
        """The rows that the log showed."""
        return frozen(np.flatnonzero(self.position > 0), np.int32)

    @cached
    def query(self) -> np.ndarray:
        """Per request: the first of its key's several parts. With no such part, all have 0."""
        if len(self.key_parts) < 2:
            return np.zeros(self.requests, np.uint64)
        return gather(self.key_parts[0], gather(self.key, self.starts[:-1]))

    def per_row(self, per_request: np.ndarray) -> np.ndarray:
        return np.repeat(per_request, np.diff(self.starts))

    def take(self, requests: np.ndarray) -> "Batch":
        """The requests with these indices, in this order."""
        starts, rows = runs_taken(self.starts, requests)
        used, key = renumbered(gather(self.key, rows), self.keys.size)
        return Batch(
            starts=starts,
            request=self.request[requests],
            unit=self.unit[requests],
            item=gather(self.item, rows),
            key=key,
            position=gather(self.position, rows),
            click=gather(self.click, rows),
            keys=gather(self.keys, used),
            key_parts=self.key_parts.take(used, axis=1),
            numbers={name: gather(values, rows) for name, values in self.numbers.items()},
            labels=self.labels[rows] if self.labels.width else self.labels,
        )


def key_hashes(parts: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """From a line of hashes for each of a key's columns. With no columns, there is one key."""
    return reduce(combine, parts) if len(parts) else np.zeros(1, np.uint64)


def concat(batches: Sequence[Batch]) -> Batch:
    """One batch from several that share no request."""
    if len(batches) == 1:
        return batches[0]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(batch, name) for batch in batches], axis=-1)

    codes, keys = factorize(joined("keys"))
    codes_of = np.split(codes, np.cumsum([batch.keys.size for batch in batches])[:-1])
    key_parts = np.empty((batches[0].key_parts.shape[0], keys.size), np.uint64)
    key_parts[:, codes] = joined("key_parts")
    return Batch(
        starts=np.cumsum(np.concatenate([[0], *(np.diff(batch.starts) for batch in batches)])),
        request=joined("request"),
        unit=joined("unit"),
        item=joined("item"),
        key=np.concatenate([own[batch.key] for own, batch in zip(codes_of, batches, strict=True)]),
        position=joined("position"),
        click=joined("click"),
        keys=keys,
        key_parts=key_parts,
        numbers={
            name: np.concatenate([batch.numbers[name] for batch in batches])
            for name in batches[0].numbers
        },
        labels=pl.concat([batch.labels for batch in batches], how="vertical_relaxed"),
    )
