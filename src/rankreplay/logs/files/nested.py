"""Dotted names, such as `items.id`, which reach into objects and into lists of objects."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

Steps = tuple[str, ...]
Kept = Mapping[Steps, pl.DataType | None]  # From a column down, with any new type for the values.


@dataclass(frozen=True)
class NestedField:
    column: str  # The one that the file stores.
    steps: Steps
    dtype: pl.DataType  # A list, where it lies within one.

    @property
    def name(self) -> str:
        return ".".join((self.column, *self.steps))

    def within(self, schema: Mapping[str, pl.DataType]) -> pl.Expr:
        """In a scan of Parquet, this spares the reading of the column's other fields."""
        column = pl.selectors.by_name(self.column).as_expr()
        return _reach(column, schema[self.column], self.steps).alias(self.name)

    def of(self, stored: pl.DataFrame) -> pl.Series:
        """`stored` has its column, or the field itself."""
        if self.name in stored:
            return stored[self.name]
        return stored.select(self.within(stored.schema)).to_series()


def fields_of(schema: Mapping[str, pl.DataType]) -> dict[str, NestedField]:
    """A column that has a dot in its own name comes before any field."""
    fields = (
        NestedField(column, steps, inner)
        for column, dtype in schema.items()
        for steps, inner in _within(dtype)
    )
    return {field.name: field for field in fields if field.name not in schema}


def narrowed(schema: Mapping[str, Any], kept: Kept) -> dict[str, pl.DataType]:
    """Only the columns, and the fields of objects, that lead to what is kept."""
    below: dict[str, dict[Steps, pl.DataType | None]] = {}
    for (name, *rest), dtype in kept.items():
        below.setdefault(name, {})[tuple(rest)] = dtype
    return {name: _narrowed(schema[name], own) for name, own in below.items()}


def _narrowed(dtype: Any, kept: Kept) -> pl.DataType:
    if isinstance(dtype, pl.List):
        return pl.List(_narrowed(dtype.inner, kept))
    if isinstance(dtype, pl.Struct):
        return dtype if () in kept else pl.Struct(narrowed(dtype.to_schema(), kept))
    return kept[()] or dtype


def _within(dtype: object) -> Iterator[tuple[Steps, pl.DataType]]:
    if isinstance(dtype, pl.List):
        yield from ((steps, pl.List(inner)) for steps, inner in _within(dtype.inner))
    elif isinstance(dtype, pl.Struct):
        for name, own in pl.Schema(dtype.to_schema()).items():
            yield (name,), own
            yield from (((name, *steps), inner) for steps, inner in _within(own))


def _reach(value: pl.Expr, dtype: object, steps: Steps) -> pl.Expr:
    if steps and isinstance(dtype, pl.List):
        return value.list.eval(_reach(pl.element(), dtype.inner, steps))
    if steps and isinstance(dtype, pl.Struct):
        types = dtype.to_schema()
        # By its number, because polars would take a name such as `*` for a pattern.
        return _reach(value.struct[[*types].index(steps[0])], types[steps[0]], steps[1:])
    return value
