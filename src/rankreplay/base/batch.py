"""The checked table that the core works on: whole requests, with each request's rows together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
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
    "key": np.int32,
    "position": np.int16,
    "key_parts": np.uint64,
}


@dataclass(frozen=True, eq=False)
class Batch:
    """Request `r` holds rows `starts[r]` to `starts[r + 1]`. Ids are well-mixed hashes.

    A log keeps only the fields. Each pass gets a copy, which works out what else it needs.
    """

    starts: np.ndarray
    request: np.ndarray  # Per request.
    unit: np.ndarray  # Per request: the unit of resampling, which is the user or else the request.
    stored_item: np.ndarray | None  # See `item`. None where it is the last part of the key.
    key: np.ndarray  # Per row: an index into `keys`.
    position: np.ndarray  # Per row: from 1, and 0 where not shown.
    stored_click: np.ndarray  # See `click`. Bytes, unless they are counts.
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
    def item(self) -> np.ndarray:
        """Per row."""
        own = self.stored_item
        return frozen(gather(self.key_parts[-1], self.key) if own is None else own, np.uint64)

    @cached
    def click(self) -> np.ndarray:
        """Per row: a count where `numbers` has impressions."""
        return frozen(self.stored_click, np.float64)

    def click_of(self, rows: np.ndarray) -> np.ndarray:
        return gather(self.stored_click, rows).astype(np.float64, copy=False)

    @cached
    def keys(self) -> np.ndarray:
        """The distinct keys of click history in this batch."""
        return frozen(key_hashes(self.key_parts))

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

    def with_number(self, name: str, values: np.ndarray) -> "Batch":
        return replace(self, numbers=self.numbers | {name: values})

    def __sizeof__(self) -> int:
        """Dask asks too, to decide what to move and what to spill."""
        parts = [*(getattr(self, one.name) for one in fields(self)), *self.numbers.values()]
        # Policies with the same score share one array.
        arrays = {own.ctypes.data: own for own in parts if isinstance(own, np.ndarray)}
        return sum(map(size_of, [*arrays.values(), *self.labels]))

    def take(self, requests: np.ndarray) -> "Batch":
        """The requests with these indices, in this order."""
        starts, rows = runs_taken(self.starts, requests)
        used, key = renumbered(gather(self.key, rows), self.key_parts.shape[1])
        return Batch(
            starts=starts,
            request=self.request[requests],
            unit=self.unit[requests],
            stored_item=None if self.stored_item is None else gather(self.stored_item, rows),
            key=key,
            position=gather(self.position, rows),
            stored_click=gather(self.stored_click, rows),
            key_parts=self.key_parts.take(used, axis=1),
            numbers={name: gather(values, rows) for name, values in self.numbers.items()},
            labels=self.labels[rows] if self.labels.width else self.labels,
        )


def size_of(column: np.ndarray | pl.Series) -> int:
    if isinstance(column, np.ndarray):
        return column.nbytes
    size = int(column.estimated_size())
    if column.dtype != pl.String:
        return size
    # Polars gives each text 16 bytes, which it does not count. Up to 12 fit within them.
    return 16 * len(column) + size * (size > 12 * len(column))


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
        stored_item=None if all(one.stored_item is None for one in batches) else joined("item"),
        key=np.concatenate([own[batch.key] for own, batch in zip(codes_of, batches, strict=True)]),
        position=joined("position"),
        stored_click=joined("stored_click"),
        key_parts=key_parts,
        numbers={
            name: np.concatenate([batch.numbers[name] for batch in batches])
            for name in batches[0].numbers
        },
        labels=pl.concat([batch.labels for batch in batches], how="vertical_relaxed"),
    )
