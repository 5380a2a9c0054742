"""What one pass over a log counts for each key that it showed, by position (a cell)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rankreplay.base.cached import cached
from rankreplay.base.groups import examples, sum_by_group
from rankreplay.base.hashing import HashIndex, combine, factorize
from rankreplay.base.keyed import KeyedPart, KeyedSums
from rankreplay.base.moving import gather
from rankreplay.logs.pages import LoggedPages
from rankreplay.outcomes.events import Event

Families = list[tuple[HashIndex, np.ndarray]]
"""Where a key has several parts, such as query and item: each part's values, and each key's
number among them."""


def cell_hashes(keys: np.ndarray, position: np.ndarray) -> np.ndarray:
    return combine(keys, position)


def count(pages: LoggedPages, events: Sequence[Event]) -> tuple[KeyedPart, KeyedPart]:
    """One batch's share of `Counts`. A cell's key is its place among the keys given with it."""
    batch, (shown, key) = pages.batch, pages.shown_keys
    keys = gather(batch.keys, shown)
    parts = {f"part {index}": gather(part, shown) for index, part in enumerate(batch.key_parts)}
    cell, cells = factorize(cell_hashes(gather(keys, key), pages.position))
    example = examples(cell, cells.size)
    sums = {one.name: one.total(pages) for one in events if one.amount(pages) is not None}
    sums["views"] = pages.views
    return KeyedPart(keys, {}, parts if len(parts) > 1 else {}), KeyedPart(
        cells,
        {name: sum_by_group(cell, values, cells.size) for name, values in sums.items()},
        {"key": gather(key, example), "position": gather(pages.position, example)},
    )


@dataclass(frozen=True, eq=False)
class Counts:
    """Cells have `views`, and each event's total under its name. Read the cached property only
    once all batches are added."""

    keys: KeyedSums = field(default_factory=KeyedSums)
    cells: KeyedSums = field(default_factory=KeyedSums)
    _parts: dict[str, HashIndex] = field(default_factory=dict)

    def add(self, keys: KeyedPart, cells: KeyedPart) -> None:
        members = {
            name: self._parts.setdefault(name, HashIndex()).add(part)
            for name, part in keys.facts.items()
        }
        key = gather(self.keys.add(keys._replace(facts=members)), cells.facts["key"])
        self.cells.add(cells._replace(facts=cells.facts | {"key": key}))

    @property
    def families(self) -> Families:
        return [(index, self.keys[name]) for name, index in self._parts.items()]

    @cached
    def key_views(self) -> np.ndarray:
        return self.by_key(self.cells["views"])

    def by_key(self, per_cell: np.ndarray) -> np.ndarray:
        return sum_by_group(self.cells["key"], per_cell, len(self.keys))

    def by_position(self, name: str, size: int = 2) -> np.ndarray:
        """Views or an event's total, indexed by position."""
        return np.bincount(self.cells["position"], self.cells[name], size)


@dataclass(frozen=True, eq=False)
class KeyTable:
    """A number for each key of one log, to be read in any other. An unknown key has 0."""

    index: HashIndex
    values: np.ndarray

    def of_keys(self, pages: LoggedPages) -> np.ndarray:
        """For each of the batch's keys."""
        at = places(self.index, pages)
        return np.where(at >= 0, self.values.take(at), 0) if self.values.size else np.zeros(at.size)


def places(index: HashIndex, pages: LoggedPages) -> np.ndarray:
    """Where each of the batch's keys is in the index, or -1."""
    return pages.once(("places", index), lambda: index.find(pages.batch.keys))
