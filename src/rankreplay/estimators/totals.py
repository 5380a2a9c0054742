"""Named sums, kept per bucket. They add up across batches, and every estimate is made from them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from rankreplay.base.groups import BUCKETS, sum_by_group, sum_of_runs

Key = TypeVar("Key")
Value = TypeVar("Value")


def buckets_of(unit: np.ndarray) -> np.ndarray:
    """The bucket of each well-mixed uint64 hash. One unit's requests share a bucket."""
    # Middle bits, which stay even in a partition that was chosen by the top or the bottom ones.
    return ((unit >> np.uint64(24)) & np.uint64(BUCKETS - 1)).astype(np.int32)


@dataclass(frozen=True, eq=False)
class Totals:
    """`sums[name]` is float64[BUCKETS]. `+` merges batches, and joins totals of different names.

    A log with rare rewards may lack its heaviest one, so intervals allow for one more row.
    `maxima[name]` is the most that this row adds to `sums[name]` if it earns the best reward, and
    `setbacks[name]` is what it adds (with its sign) if it earns the worst. Both are optional, and
    `maxima` may hold other names too.
    """

    sums: dict[str, np.ndarray] = field(default_factory=dict)
    maxima: dict[str, float] = field(default_factory=dict)
    setbacks: dict[str, float] = field(default_factory=dict)

    @classmethod
    def plain(cls, values: Mapping[str, float]) -> "Totals":
        """Sums that need no interval, and so no buckets."""
        return cls({name: np.array([value], float) for name, value in values.items()})

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            merged(self.sums, other.sums, np.add),
            merged(self.maxima, other.maxima, max),
            merged(self.setbacks, other.setbacks, lambda a, b: max(a, b, key=abs)),
        )

    def __contains__(self, name: str) -> bool:
        return name in self.sums

    def total(self, name: str) -> float:
        return float(self.sums[name].sum())


def merge(parts: Iterable[Totals]) -> Totals:
    return sum(parts, Totals())


def merged(
    first: Mapping[Key, Value], second: Mapping[Key, Value], join: Callable[[Value, Value], Value]
) -> dict[Key, Value]:
    shared = {name: join(first[name], second[name]) for name in first if name in second}
    return {**first, **second, **shared}


def sum_by_bucket(values: np.ndarray, starts: np.ndarray | None, bucket: np.ndarray) -> np.ndarray:
    """Rows `starts[r]:starts[r + 1]` go to `bucket[r]`; without `starts`, value `r` does."""
    return sum_by_group(bucket, values if starts is None else sum_of_runs(starts, values), BUCKETS)
