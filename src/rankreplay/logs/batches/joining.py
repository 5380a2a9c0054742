"""Give finished batches a number from a table that is keyed by request and item."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.hashing import combine
from rankreplay.logs.batches.store import Store
from rankreplay.logs.cells.ids import hash_ids
from rankreplay.logs.rows.wanted import VALUE
from rankreplay.logs.side_table import AT, SideTable


def join_number(store: Store, name: str, table: SideTable, roles: frozenset[str]) -> None:
    """It is NaN where the table has no row. An id that is not among the `roles` is a label."""
    sizes = []

    def keys() -> Iterator[np.ndarray]:
        for own in store.map(partial(_keys, roles)):
            sizes.append(own.size)
            yield own

    def numbers() -> Iterator[np.ndarray]:
        for size, matches in zip(sizes, found, strict=True):
            own, values = matches.fetch(), np.full(size, np.nan)
            values[own[AT]] = own[VALUE]
            yield values

    found = table.join(keys(), [VALUE])
    store.add_number(name, numbers())


def _keys(roles: frozenset[str], batch: Batch) -> np.ndarray:
    hashes = {"request": batch.per_row(batch.request), "item": batch.item}
    own = (hashes[role] if role in roles else hash_ids(batch.labels[role]) for role in hashes)
    return combine(*own)
