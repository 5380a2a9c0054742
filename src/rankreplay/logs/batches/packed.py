"""A batch at rest, in less memory than it takes while it is worked on."""

from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl

from rankreplay.base.batch import Batch
from rankreplay.logs.rows.rows import size_of


@dataclass(frozen=True)
class Packed:
    rest: Batch
    click: np.ndarray  # Bytes, unless they are counts.
    requests: list[pl.Series]  # The label, if there is one: once for each request, not each row.

    @classmethod
    def of(cls, batch: Batch) -> "Packed":
        requests = [own.gather(batch.starts[:-1]) for own in batch.labels if own.name == "request"]
        labels = pl.DataFrame([own for own in batch.labels if own.name != "request"])
        click = batch.click if "impressions" in batch.numbers else batch.click.astype(np.uint8)
        return cls(replace(batch, click=np.empty(0), labels=labels), click, requests)

    def unpacked(self) -> Batch:
        rest = self.rest
        numbers = np.arange(rest.requests, dtype=np.uint32)
        requests = [own.gather(rest.per_row(numbers)) for own in self.requests]
        return replace(rest, click=self.click, labels=pl.DataFrame([*requests, *rest.labels]))

    def __sizeof__(self) -> int:
        """Dask asks too, to decide what to move and what to spill."""
        parts = [getattr(self.rest, field.name) for field in fields(Batch)]
        parts += [self.click, *self.rest.numbers.values()]
        # Policies with the same score share one array.
        arrays = {own.ctypes.data: own for own in parts if isinstance(own, np.ndarray)}
        return sum(map(size_of, [*arrays.values(), *self.rest.labels, *self.requests]))
