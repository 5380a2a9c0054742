"""What one pass over a log counts for each key, and for each key at each position."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rankreplay.base.cached import cached
from rankreplay.base.groups import sum_by_group
from rankreplay.base.hashing import combine, factorize
from rankreplay.base.jit import frozen
from rankreplay.base.keyed import KeyedPart, KeyedSums
from rankreplay.base.moving import gather
from rankreplay.clicks.pages import LoggedPages


def cell_hashes(keys: np.ndarray, position: np.ndarray) -> np.ndarray:
    return combine(frozen(keys), frozen(position, np.uint64))


def count(pages: LoggedPages, signals: Sequence[str]) -> tuple[KeyedPart, KeyedPart]:
    """One batch's share of `Counts`. Signals are summed over all of a key's rows, shown or not."""
    batch = pages.batch
    columns = {"rows": np.ones(batch.rows)} | {name: batch.numbers[name] for name in signals}
    if pages.row_weight is not None:
        columns["weighted rows"] = pages.row_weight
    sums = {name: sum_by_group(batch.key, own, batch.keys.size) for name, own in columns.items()}
    parts = {f"part {index}": part for index, part in enumerate(batch.key_parts)}

    shown_keys = gather(batch.keys, pages.key)
    cell, cells = factorize(cell_hashes(shown_keys, pages.position))
    cell = cell.astype(np.intp)
    example = np.empty(cells.size, np.intp)
    example[cell] = np.arange(cell.size)
    return KeyedPart(batch.keys, sums, parts), KeyedPart(
        cells,
        {"views": np.bincount(cell, pages.views), "clicks": np.bincount(cell, pages.clicks)},
        {"key": gather(shown_keys, example), "position": gather(pages.position, example)},
    )


@dataclass(eq=False)
class Counts:
    keys: KeyedSums = field(default_factory=KeyedSums)
    cells: KeyedSums = field(default_factory=KeyedSums)

    def add(self, keys: KeyedPart, cells: KeyedPart) -> None:
        self.keys.add(keys)
        self.cells.add(cells)

    def admit(self, other: "Counts", signals: Sequence[str]) -> None:
        """Make room for another log's keys. Only new keys take their `signals` from there."""
        new = np.flatnonzero(self.keys.index.find(other.keys.index.hashes) < 0)
        sums = {name: other.keys[name][new] for name in (["rows", *signals] if signals else [])}
        parts = {f"part {index}": part[new] for index, part in enumerate(other.key_parts)}
        self.keys.add(KeyedPart(other.keys.index.hashes[new], sums, parts))

    @property
    def key_parts(self) -> list[np.ndarray]:
        parts: list[np.ndarray] = []
        while f"part {len(parts)}" in self.keys:
            parts.append(self.keys[f"part {len(parts)}"])
        return parts

    @cached
    def families(self) -> list[np.ndarray]:
        """Keys of several parts, numbered by each. Read it once all are counted."""
        parts = self.key_parts
        return [factorize(part)[0].astype(np.intp) for part in parts] if len(parts) > 1 else []

    @property
    def offered(self) -> np.ndarray:
        """How often each key was a candidate, once sampling is undone."""
        return self.keys["weighted rows" if "weighted rows" in self.keys else "rows"]

    @property
    def deepest(self) -> int:
        return int(self.cells["position"][self.cells["views"] > 0].max(initial=0))

    def by_key(self, per_cell: np.ndarray) -> np.ndarray:
        if "key index" not in self.cells:
            self.cells["key index"] = self.keys.index.find(self.cells["key"])
        return np.bincount(self.cells["key index"], per_cell, len(self.keys))

    def by_position(self, name: str) -> np.ndarray:
        """Views or clicks, indexed by position."""
        return np.bincount(self.cells["position"], self.cells[name], 2)
