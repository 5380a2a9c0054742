"""A batch at rest, in less memory than it takes while it is worked on."""

from dataclasses import dataclass, fields, replace

import numpy as np

from rankreplay.base.batch import Batch, key_hashes
from rankreplay.base.moving import gather
from rankreplay.logs.rows.rows import size_of

_NOTHING = np.empty(0, np.uint64)


@dataclass(frozen=True)
class PackedBatch:
    rest: Batch  # With no clicks and no keys, and with no items if those are a part of the key.
    click: np.ndarray  # Bytes, unless they are counts.

    @classmethod
    def of(cls, batch: Batch) -> "PackedBatch":
        click = batch.click if "impressions" in batch.numbers else batch.click.astype(np.uint8)
        item = _NOTHING if np.array_equal(batch.item, _last_part(batch)) else batch.item
        return cls(replace(batch, click=_NOTHING, keys=_NOTHING, item=item), click)

    def unpacked(self) -> Batch:
        rest = self.rest
        item = rest.item if rest.item.size else _last_part(rest)
        return replace(rest, click=self.click, keys=key_hashes(rest.key_parts), item=item)

    def with_number(self, name: str, values: np.ndarray) -> "PackedBatch":
        return replace(self, rest=replace(self.rest, numbers=self.rest.numbers | {name: values}))

    def __sizeof__(self) -> int:
        """Dask asks too, to decide what to move and what to spill."""
        parts = [getattr(self.rest, field.name) for field in fields(Batch)]
        parts += [self.click, *self.rest.numbers.values()]
        # Policies with the same score share one array.
        arrays = {own.ctypes.data: own for own in parts if isinstance(own, np.ndarray)}
        return sum(map(size_of, [*arrays.values(), *self.rest.labels]))


def _last_part(batch: Batch) -> np.ndarray:
    """Of each row's key."""
    return gather(batch.key_parts[-1], batch.key) if len(batch.key_parts) else _NOTHING
