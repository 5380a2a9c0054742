"""The categories that a model was trained on, and how a log's values are matched to them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from rankreplay.base.errors import InputError

# New items and users are usual. When most values are new, the feature is coded another way, or the
# model is of another market, and its scores are not those that it would serve.
_MOST_UNKNOWN = 0.5

# How the library takes the column: as plain values, as a pandas category, or as a pandas category
# that may hold nothing new.
Form = Literal["values", "category", "closed category"]


@dataclass(frozen=True, eq=False)
class Categories:
    known: pl.Series  # In the order of their codes.
    form: Form = "values"
    complete: bool = True  # False where training kept only the common ones.
    missing: Any = float("nan")  # scikit-learn's encoders tell None from NaN.

    @classmethod
    def of(cls, values: Iterable[Any], form: Form = "values") -> "Categories":
        plain = [value.item() if hasattr(value, "item") else value for value in values]
        known = pl.Series([value for value in plain if not _is_missing(value)], strict=False)
        return cls(known, form, missing=next(filter(_is_missing, plain), cls.missing))

    def codes(self, column: pl.Series) -> pl.Series:
        """Each value's place among the known ones, or null. The text "7" matches the number 7."""
        common = _common_type(column.dtype, self.known.dtype)
        if self._were_float32:  # Text has 0.1, and the model 0.10000000149.
            common = pl.Float32()
        table = pl.DataFrame({"value": _cast(self.known, common), "text": _cast(self.known)})
        table = table.with_row_index("code").drop_nulls("value")
        # "7" and "007" are one number, which stands for the plainer of them.
        table = table.sort(pl.col("text").str.len_bytes()).unique("value", keep="first")
        return _cast(column, common).replace_strict(
            table["value"], table["code"], default=None, return_dtype=pl.UInt32
        )

    @property
    def _were_float32(self) -> bool:
        known = self.known
        has_fractions = known.dtype.is_float() and (known != known.round()).any()
        return has_fractions and (known.cast(pl.Float32).cast(pl.Float64) == known).all()

    def check(self, column: pl.Series, codes: pl.Series) -> None:
        """Refuse a column whose values are mostly unknown."""
        present = column.fill_nan(None) if column.dtype.is_float() else column
        unknown, rows = present.filter(codes.is_null()).drop_nulls(), present.count()
        mostly = len(unknown) > _MOST_UNKNOWN * rows if self.complete else len(unknown) == rows > 0
        if mostly and len(self.known):
            raise InputError(
                f"{len(unknown) / rows:.0%} of the values of {column.name!r}, in a batch of "
                f"{len(column):,} rows, are unknown to the model. The log has {_some(unknown)}, "
                f"and the model was trained on {_some(self.known)}. Code the feature as in "
                "training, or give it one value with hold."
            )

    def as_trained(self, column: pl.Series) -> Any:
        """The column for pandas, with the values and the type that training had."""
        import pandas as pd

        codes = self.codes(column)
        if codes.count():
            column = self.known.gather(codes).fill_null(_cast(column, self.known.dtype))
        elif self.form == "values":  # None is known, so a step of a pipeline may recode them.
            return column.to_pandas()
        if self.form == "values":
            if column.null_count() and not column.dtype.is_numeric():
                return pd.Series(column.to_list(), dtype=object).where(
                    column.is_not_null().to_numpy(), self.missing
                )
            return column.to_pandas()
        categories = pd.Index(self.known.to_pandas())
        if self.form == "closed category":
            return pd.Categorical.from_codes(codes.cast(pl.Int32).fill_null(-1), categories)
        values = column.to_pandas()
        new = pd.Index(values.dropna().unique()).difference(categories, sort=False)
        return pd.Categorical(values, categories.append(new) if len(new) else categories)


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def _common_type(*types: pl.DataType) -> pl.DataType:
    if any(dtype == pl.Boolean for dtype in types):
        return pl.Boolean()
    if any(dtype.is_float() for dtype in types):
        return pl.Float64()
    # Floats would merge long ids.
    return pl.Int128() if any(dtype.is_integer() for dtype in types) else pl.String()


def _cast(values: pl.Series, dtype: Any = pl.String) -> pl.Series:
    """Null where a value has no equal of that type."""
    if dtype == pl.Boolean and values.dtype != pl.Boolean:
        words = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}
        text = values.cast(pl.String).str.to_lowercase()
        return text.replace_strict(words, default=None, return_dtype=pl.Boolean)
    if values.dtype.is_float() and dtype.is_integer():
        values = values.set(values != values.round(), None)
    return values.cast(dtype, strict=False)


def _some(values: pl.Series) -> str:
    first = values.unique(maintain_order=True).head(4).to_list()
    return ", ".join([*(repr(value)[:40] for value in first[:3]), *["..."] * len(first[3:])])
