"""Tie the names in a scenario to the columns of a log."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.logs.files.file import File
from rankreplay.logs.rows.reader import ColumnReader, Use
from rankreplay.scenario.expressions import Expression, Kind, compile_expression

Values = Mapping[str, pl.Series]


class MissingColumn(InputError):
    """The log has no such column."""


@dataclass(frozen=True)
class RowFormula:
    """An expression, and where each of its names gets its values."""

    expression: Expression
    inputs: dict[str, "Use | RowFormula"]
    where: str


Source = Use | RowFormula


def evaluate(source: Source, values: Values, rows: int) -> pl.Series:
    if isinstance(source, Use):
        return values[source.name]
    columns = []
    for name, inner in source.inputs.items():
        column = evaluate(inner, values, rows).alias(name)
        if source.expression.kinds[name] == "time":
            column = (column * 1e6).round().cast(pl.Int64, strict=False)
        if name in source.expression.divided and (column.cast(pl.Float64).abs() > 2**53).any():
            raise InputError(
                f"{source.where}: {name!r} has numbers of 16 digits or more, whose remainder "
                "cannot be taken exactly. Add that remainder to the log as a column."
            )
        has_nan = column.dtype.is_float() and column.is_nan().any()
        columns.append(column.fill_nan(None) if has_nan else column)
    try:
        frame = frame_of(columns, rows)
        return frame.with_columns(source.expression.expr.alias("\0"))["\0"]
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{source.where}: cannot compute {source.expression.text!r}: {reason}"
        ) from error


def frame_of(columns: list[pl.Series], rows: int) -> pl.DataFrame:
    """A frame that has its height even when it has no columns."""
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=rows)


def uses_of(source: Source) -> Iterator[Use]:
    if isinstance(source, Use):
        yield source
    else:
        for inner in source.inputs.values():
            yield from uses_of(inner)


def text_of(source: Source) -> str:
    """The column as the file names it, or the expression."""
    return source.column if isinstance(source, Use) else source.expression.text


def term_of(source: Source) -> str:
    """As it would be written within an expression."""
    text = text_of(source)
    is_odd = isinstance(source, Use) and not text.replace(".", "_").isidentifier()
    return f"col({text!r})" if is_odd else text


def subject_of(source: Source) -> str:
    """What a message calls it."""
    if isinstance(source, Use):
        return f"column {source.column!r}"
    return f"{source.where} = {source.expression.text[:80]!r}"


@dataclass
class Binder:
    """A name means the column of that name; failing that, the role of that name."""

    files: list[File]
    reader: ColumnReader
    roles: dict[str, str] = field(default_factory=dict)  # Each role's column or expression.
    made: dict[str, str] = field(default_factory=dict)  # Columns that are added after reading.

    def column(self, name: str) -> str | None:
        return next((own for file in self.files if (own := file.find(name))), None)

    def role(self, role: str, kind: Kind) -> Source:
        return self.bind(self.roles[role], kind, f"columns.{role}", roles=False)

    def bind(
        self,
        text: str | float,
        kind: Kind,
        where: str,
        constants: Mapping[str, float] = {},
        roles: bool = True,
    ) -> Source:
        """`text` is a column, a role or an expression."""
        if isinstance(text, str) and text not in constants:
            known = text in self.made or self.column(text)
            if known or (text.isidentifier() and text not in ("True", "False", "None")):
                return self.name(text, kind, where, roles)
        expression = compile_expression(
            text, constants, where, gives=kind if kind != "time" else "number"
        )
        missing = [name for name in expression.columns if not self.knows(name, roles)]
        if missing and len(missing) == len(expression.columns) and " " not in str(text):
            missing = [str(text)]  # More likely a misspelled p-new than a subtraction.
        if missing:
            raise self.absent(missing[0], where)
        kinds = expression.kinds.items()
        inputs = {name: self.name(name, own, where, roles) for name, own in kinds}
        return RowFormula(expression, inputs, where)

    def check(self, text: str, where: str) -> None:
        """Refuse a setting that names no column, without planning to read what it does name."""
        replace(self, reader=ColumnReader(self.reader.settings)).bind(
            text, "any", where, roles=False
        )

    def knows(self, name: str, roles: bool = True) -> bool:
        return name in self.made or bool(self.column(name)) or (roles and name in self.roles)

    def name(self, name: str, kind: Kind, where: str, roles: bool = True) -> Source:
        if name in self.made:
            return Use(self.made[name], "number")
        column = self.column(name)
        if roles and kind != "ids" and name in self.roles and (not column or self._redefines(name)):
            return self.role(name, "time" if name == "time" and kind == "number" else kind)
        if not column:
            raise self.absent(name, where)
        if kind == "number" and self.column(self.roles.get("time", "")) == column:
            kind = "time"
        return self.reader.add(Use(column, kind), self.files)

    def absent(self, name: str, where: str) -> MissingColumn:
        file = self.files[0]
        return MissingColumn(
            f"{where}: {file.name} has no column {name!r}. {did_you_mean(name, file.columns)}"
        )

    def _redefines(self, role: str) -> bool:
        """With columns.bid = "bid / 100", every other expression means the new bid."""
        text = self.roles[role]
        return not self.column(text) and role in compile_expression(text, gives="any").columns
