"""Expressions such as `bid * p ** 0.8`: a small part of Python's syntax, compiled to polars.

The text is parsed and never run. Only the forms listed here compile, so an expression cannot reach
files or Python.
"""

import ast
import ctypes
import math
import operator
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, Literal

import polars as pl

from rankreplay.base.errors import InputError, did_you_mean

MAX_LENGTH = 20_000
MAX_DEPTH = 200
MAX_TERMS = 10_000
_FAR = 9e307

# How a column is used. "id" is exact text, "ids" is a list of those, and "any" is what it holds.
Kind = Literal["number", "id", "ids", "time", "any"]

_DATE = r"\d{4}-\d\d-\d\d"
_ARITHMETIC: dict[type, Callable[..., pl.Expr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_COMPARISONS: dict[type, Callable[..., pl.Expr]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def _if_all_present(pick: Callable[..., pl.Expr]) -> Callable[..., pl.Expr]:
    def of(*values: pl.Expr) -> pl.Expr:
        # Polars would skip an empty value, and so hide it.
        present = pl.all_horizontal(value.is_not_nan() for value in values)
        return pl.when(present).then(pick(*values))

    return of


# Name: (number of arguments or None for two and more, copies it makes of each, the function).
_FUNCTIONS: dict[str, tuple[int | None, int, Callable[..., pl.Expr]]] = {
    "abs": (1, 1, pl.Expr.abs),
    "clip": (3, 2, _if_all_present(pl.Expr.clip)),
    "exp": (1, 1, pl.Expr.exp),
    "log": (1, 1, pl.Expr.log),
    "logit": (1, 1, lambda p: -(1 / p - 1).log()),
    "max": (None, 2, _if_all_present(pl.max_horizontal)),
    "min": (None, 2, _if_all_present(pl.min_horizontal)),
    "sigmoid": (1, 1, lambda x: 1 / (1 + (-x).exp())),
    "sqrt": (1, 1, pl.Expr.sqrt),
}


@dataclass(frozen=True, eq=False)
class Expression:
    text: str
    expr: pl.Expr
    kinds: dict[str, Kind]  # The columns that it reads, and what it takes each one for.
    divided: frozenset[str]  # Those whose remainder it takes, which needs their last digits.

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.kinds)


def compile_expression(
    text: str | float,
    constants: Mapping[str, float] = {},
    where: str = "",
    *,
    columns: Collection[str] = (),
    gives: Kind = "number",
) -> Expression:
    """Compile `text`. Where it is exactly one of `columns`, it means that column."""
    compiler = _Compiler(str(text), constants, where)
    if not isinstance(text, str):
        tree: ast.expr = ast.Constant(text)
    elif text in columns and text not in constants:
        tree = ast.Name(text)
    else:
        tree = compiler.parse()
    expr = compiler.value(tree, gives)
    divided = map(compiler.column_name, _dividends(tree))
    return Expression(str(text), expr, compiler.kinds, frozenset(filter(None, divided)))


class _Compiler:
    def __init__(self, text: str, constants: Mapping[str, float], where: str) -> None:
        self.text, self.constants, self.where = text, constants, where
        self.kinds: dict[str, Kind] = {}
        self.terms = 0

    def refusal(self, reason: str) -> InputError:
        shown = self.text if len(self.text) <= 80 else self.text[:77] + "..."
        return InputError(f"{self.where}{': ' * bool(self.where)}cannot read {shown!r}. {reason}")

    def parse(self) -> ast.expr:
        if len(self.text) > MAX_LENGTH:
            raise self.refusal(f"An expression may have {MAX_LENGTH:,} characters at most.")
        try:
            with warnings.catch_warnings(action="ignore"):
                text = self.text.strip()  # Within brackets, lines may break and have comments.
                tree = ast.parse(f"({text}\n)" if text.splitlines()[1:] else text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise self.refusal(
                f"It is not a column or an expression ({getattr(error, 'msg', 'too complex')}). "
                'Within an expression, write an odd name as col("odd name").'
            ) from None
        level: list[ast.AST] = [tree]
        for _ in range(MAX_DEPTH):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            raise self.refusal(f"An expression may nest {MAX_DEPTH} operations at most.")
        return tree

    def count(self, terms: int) -> None:
        self.terms += terms
        if self.terms > MAX_TERMS:
            raise self.refusal(f"An expression may have {MAX_TERMS:,} terms at most. Simplify it.")

    def value(self, node: ast.expr, kind: Kind) -> pl.Expr:
        """`node` as a value of this kind. Truth is a number: 1 or 0."""
        self.count(1)
        if name := self.column_name(node):
            return self.column(name, kind)
        match node:
            case ast.Constant(str(text)):
                return self.words(text, kind)
            case ast.IfExp(test, yes, no):
                kind = self.shared_kind(kind, [yes, no])
                chosen = pl.when(self.truth(test)).then(self.value(yes, kind))
                return chosen.otherwise(self.value(no, kind))
            case ast.Call(ast.Name("coalesce"), [_, _, *_] as options, []):
                kind = self.shared_kind(kind, options)
                values = [self.defined(option, kind) for option in options]
                return pl.coalesce(values)
            case ast.Constant(None):
                return pl.lit(None, pl.String if kind == "id" else pl.Float64)
            case ast.Constant(int(whole)) if kind == "id" and abs(whole) < 2**128:
                return pl.lit(str(int(whole)))
        number = self.number(node)
        if kind == "time":
            raise self.refusal("A date can be compared only with a column or another date.")
        return _as_id(number) if kind == "id" else number

    def defined(self, node: ast.expr, kind: Kind, beside: Sequence[ast.expr] = ()) -> pl.Expr:
        """As `value`, to be tested. 0 / 0 is empty, where polars would take it for the greatest
        number. And a number that is `beside` it stands for its own rounding to float32."""
        value, is_column = self.value(node, kind), bool(self.column_name(node))
        kind = self.shared_kind(kind, _options_of(node)) if not is_column else kind
        if kind != "number" or _is_literal(node):
            return value
        stated = [number for one in beside if (number := self.stated(one)) is not None]
        meant = {rounded: one for one in stated if (rounded := _as_float32(one)) != one}
        meant |= {} if is_column else {math.nan: None}
        return value.replace(meant) if meant else value

    def stated(self, node: ast.expr) -> Any:
        """The fraction that this is, if it is one."""
        match node:
            case ast.Constant(float(number)):
                return number
            case ast.Name(name):
                return self.constants.get(name)
            case ast.UnaryOp(ast.USub(), operand) if number := self.stated(operand):
                return -number
        return None

    def number(self, node: ast.expr) -> pl.Expr:
        match node:
            case ast.Constant(int(number) | float(number)):
                if not abs(number) < 1e308:
                    raise self.refusal("A number must be finite.")
                return pl.lit(float(number), pl.Float64)
            case ast.Name(name):
                return pl.lit(float(self.constants[name]), pl.Float64)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                signed = self.value(operand, "number")
                return -signed if isinstance(sign, ast.USub) else signed
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                sides = self.value(left, "number"), self.value(right, "number")
                return _ARITHMETIC[type(sign)](*sides)
            case ast.BinOp():
                raise self.refusal("Write ** for a power, and `and` or `or` between conditions.")
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return self.truth(node).cast(pl.Float64)
            case ast.Call(ast.Name(name), arguments, []):
                return self.call(name, arguments)
        raise self.refusal(
            "An expression may hold only columns, numbers, text, arithmetic, comparisons and "
            'functions such as log(x). Write an odd name as col("odd name").'
        )

    def call(self, name: str, arguments: list[ast.expr]) -> pl.Expr:
        if name == "col":
            raise self.refusal('col takes one name in quotes, as in col("odd name").')
        if name != "coalesce" and name not in _FUNCTIONS:
            known = [*_FUNCTIONS, "coalesce", "col"]
            raise self.refusal(f"There is no function {name!r}. {did_you_mean(name, known)}")
        count, copies, function = _FUNCTIONS.get(name, (None, 1, pl.coalesce))
        if len(arguments) != (count or max(len(arguments), 2)):
            raise self.refusal(f"{name} takes {count or '2 or more'} argument{'s' * (count != 1)}.")
        if name == "clip":  # As in numpy, None is no bound.
            arguments = [arguments[0], *map(_or_else, arguments[1:], (-_FAR, _FAR))]
        before = self.terms
        values = [self.value(argument, "number") for argument in arguments]
        self.count((self.terms - before) * (copies - 1))
        return function(*values)

    def truth(self, node: ast.expr) -> pl.Expr:
        match node:
            case ast.BoolOp(sign, parts):
                join = pl.all_horizontal if isinstance(sign, ast.And) else pl.any_horizontal
                return join([self.truth(part) for part in parts])
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.truth(operand)
            case ast.Compare(first, signs, others):
                steps = zip(signs, pairwise([first, *others]), strict=True)
                return pl.all_horizontal([self.compare(sign, *sides) for sign, sides in steps])
        return self.defined(node, "number") != 0

    def compare(self, sign: ast.cmpop, left: ast.expr, right: ast.expr) -> pl.Expr:
        match sign, right:
            case ast.In() | ast.NotIn(), ast.List(options) | ast.Tuple(options) | ast.Set(options):
                found = self.among(left, options)
                return found if isinstance(sign, ast.In) else ~found
            case ast.In() | ast.NotIn(), _ if name := self.column_name(right):
                ids = self.column(name, "ids").list.drop_nulls()
                found = ids.list.contains(self.value(left, "id")).fill_null(False)
                return found if isinstance(sign, ast.In) else ~found
            case ast.Is() | ast.IsNot() | ast.Eq() | ast.NotEq(), ast.Constant(None):
                empty = self.defined(left, "any").is_null()
                return empty if isinstance(sign, ast.Is | ast.Eq) else ~empty
            case ast.Eq() | ast.NotEq(), _:
                same = self.equal(left, right).fill_null(False)
                return same if isinstance(sign, ast.Eq) else ~same
            case _ if type(sign) in _COMPARISONS:
                kind: Kind = "time" if _is_text(left) or _is_text(right) else "number"
                return _COMPARISONS[type(sign)](*self.sides(left, right, kind))
        raise self.refusal(
            "`in` takes a list or a column of lists, as in x in [1, 2], and `is` takes None."
        )

    def sides(self, left: ast.expr, right: ast.expr, kind: Kind) -> tuple[pl.Expr, pl.Expr]:
        return self.defined(left, kind, [right]), self.defined(right, kind, [left])

    def equal(self, left: ast.expr, right: ast.expr) -> pl.Expr:
        if self.column_name(left) and self.column_name(right):
            return operator.eq(*map(_truth_as_digit, self.sides(left, right, "id")))
        sides = self.sides(left, right, "id" if _is_id(left) or _is_id(right) else "number")
        return operator.eq(*map(_plain_date, sides) if _is_date(left) or _is_date(right) else sides)

    def among(self, left: ast.expr, options: list[ast.expr]) -> pl.Expr:
        if not options or not all(map(_is_literal, options)):
            raise self.refusal("`in` takes a list of numbers, or of texts in quotes.")
        kind: Kind = "id" if any(map(_is_id, options)) else "number"
        values = [self.defined(left, kind, options), *(self.value(one, kind) for one in options)]
        value, *literals = map(_plain_date, values) if any(map(_is_date, options)) else values
        return value.is_in(pl.concat_list(literals)).fill_null(False)

    def shared_kind(self, kind: Kind, options: list[ast.expr]) -> Kind:
        if kind == "any":
            return "id" if any(map(_is_text, options)) else "number"
        return kind

    def column_name(self, node: ast.expr) -> str | None:
        match node:
            case ast.Name(name) if name not in self.constants:
                return name
            case ast.Attribute(outer, field) if inner := self.column_name(outer):
                return f"{inner}.{field}"
            case ast.Call(ast.Name("col"), [ast.Constant(str(name))], []):
                return name
        return None

    def column(self, name: str, kind: Kind) -> pl.Expr:
        earlier = self.kinds.get(name, "any")
        if {earlier, kind} in ({"time", "number"}, {"time", "id"}):
            raise self.refusal(f"It takes {name!r} both for a time and for something else.")
        if "ids" in (earlier, kind) and not {earlier, kind} <= {"ids", "any"}:
            raise self.refusal(f"It takes {name!r} both for a list and for a single value.")
        if kind != "any" or name not in self.kinds:
            self.kinds[name] = "number" if earlier == "number" else kind
        column = pl.selectors.by_name(name).as_expr()
        if kind == "number":
            return column.cast(pl.Float64)
        if kind == "ids":
            return column.list.eval(_as_id(pl.element()))
        if kind == "time":
            return column.cast(pl.Datetime("us"))
        return _as_id(column) if kind == "id" else column

    def words(self, text: str, kind: Kind) -> pl.Expr:
        if kind == "number":
            raise self.refusal(
                f"{text!r} is text where a number is needed. For a column, use col(...)."
            )
        if kind != "time":
            return pl.lit(text.encode(errors="replace").decode())
        try:
            moment = datetime.fromisoformat(text)
            moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        except (ValueError, OverflowError):
            raise self.refusal(
                f"Text has no order, and {text!r} is not a date such as '2026-01-31'."
            ) from None
        return pl.lit(moment.replace(tzinfo=None), pl.Datetime("us"))


def _as_id(value: pl.Expr) -> pl.Expr:
    return value.cast(pl.String).str.replace(r"^(-?\d+)\.0$", "${1}")


def _truth_as_digit(ids: pl.Expr) -> pl.Expr:
    return ids.str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0")


def _as_float32(number: float) -> float:
    return ctypes.c_float(number).value if number % 1 else number


def _plain_date(text: pl.Expr) -> pl.Expr:
    """One spelling for a moment in UTC, whether its column holds dates, times or text."""
    clock = r"[ T](\d\d:\d\d)(?::00(?:\.0+)?|(:\d\d)(?:\.0+)?)?(?:Z| UTC|\+00:?00)?$"
    plain = text.str.replace(f"^({_DATE}){clock}", "${1} ${2}${3}")
    return plain.str.replace(f"^({_DATE}) 00:00$", "${1}")


def _is_date(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and bool(re.match(_DATE, str(node.value)))


def _or_else(node: ast.expr, number: float) -> ast.expr:
    return ast.Constant(number) if isinstance(node, ast.Constant) and node.value is None else node


def _dividends(tree: ast.expr) -> Iterator[ast.expr]:
    """The terms on the left of each %, unless a division has already dropped their last digits."""
    for node in ast.walk(tree):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
            terms = list(ast.walk(node.left))
            if not any(isinstance(term, ast.Div | ast.FloorDiv) for term in terms):
                yield from (term for term in terms if isinstance(term, ast.expr))


def _options_of(node: ast.expr) -> list[ast.expr]:
    """What a choice or a call may give."""
    return (
        [node.body, node.orelse] if isinstance(node, ast.IfExp) else getattr(node, "args", [node])
    )


def _is_literal(node: Any) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def _is_text(node: ast.expr) -> bool:
    if isinstance(node, ast.IfExp):
        return _is_text(node.body) or _is_text(node.orelse)
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _is_id(node: ast.expr) -> bool:
    """Text, or a whole number that a float cannot hold."""
    long = isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value > 2**53
    return long or _is_text(node)
