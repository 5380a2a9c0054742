"""A batch at rest, in less memory than it takes while it is worked on."""

from dataclasses import dataclass, fields, replace

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.logs.rows.rows import size_of


@dataclass(frozen=True)
class PackedBatch:
    rest: Batch
    click: np.ndarray  # Bytes, unless they are counts.

    @classmethod
    def of(cls, batch: Batch) -> "PackedBatch":
        click = batch.click if "impressions" in batch.numbers else batch.click.astype(np.uint8)
        return cls(replace(batch, click=np.empty(0)), click)

    def unpacked(self) -> Batch:
        return replace(self.rest, click=self.click)

    def with_number(self, name: str, values: np.ndarray) -> "PackedBatch":
        return replace(self, rest=replace(self.rest, numbers=self.rest.numbers | {name: values}))

    def __sizeof__(self) -> int:
        """Dask asks too, to decide what to move and what to spill."""
        parts = [getattr(self.rest, field.name) for field in fields(Batch)]
        parts += [self.click, *self.rest.numbers.values()]
        # Policies with the same score share one array.
        arrays = {own.ctypes.data: own for own in parts if isinstance(own, np.ndarray)}
        return sum(map(size_of, [*arrays.values(), *self.rest.labels]))
