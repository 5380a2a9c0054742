import math
import os
import random
from contextlib import suppress
from datetime import datetime

import polars as pl
import pytest

from rankreplay.base.errors import InputError
from rankreplay.scenario.expressions import compile_expression

ROUNDS = 10 * int(os.environ.get("FUZZ_ROUNDS", "12"))
FRAME = pl.DataFrame(
    {
        "a": [1, 4],
        "p": [0.5, 0.25],
        "gap": [None, 2.0],
        "device": ["phone", None],
        "id": pl.Series([2**64 - 1, 2**64 - 2], dtype=pl.UInt64),
        "p new": [7.0, 8.0],
        "*": [5, 6],
        "truth": [True, True],
        "single": pl.Series([0.1, 0.7], dtype=pl.Float32),
        "day": [datetime(2026, 1, 1), datetime(2026, 3, 1)],
    }
)


def values(text, **options):
    return FRAME.with_columns(out=compile_expression(text, {"k": 10}, **options).expr)[
        "out"
    ].to_list()


@pytest.mark.parametrize(
    ("text", "right"),
    [
        (3, [3, 3]),
        ("k * a + p", [10.5, 40.25]),
        ("a / 8 - -a ** 0.5", [1.125, 2.5]),
        ("a ** -1", [1, 0.25]),
        ("a\n + 1", [2, 5]),
        ("0 < a < 2", [1, 0]),
        ("2 if a > 1 and not p > 0.3 or False else 3", [3, 2]),
        ("1 + 0.5 * (device == 'phone')", [1.5, 1]),
        ("device != 'phone'", [0, 1]),
        ("device not in ['tv', 'phone']", [0, 1]),
        ("a in (4, -5)", [0, 1]),
        ("a == '4'", [0, 1]),
        ("id == 18446744073709551615", [1, 0]),
        ("id in [18446744073709551614]", [0, 1]),
        ("gap is None", [1, 0]),
        ("coalesce(gap, a)", [1, 2]),
        ("max(gap, 1)", [None, 2]),
        ("min(a, 2, 3) + clip(p, 0.3, 0.4)", [1.4, 2.3]),
        ("sigmoid(logit(p))", [0.5, 0.25]),
        ("logit(p)", [0, math.log(1 / 3)]),
        ("exp(log(a)) + sqrt(abs(-a))", [2, 6]),
        ("col('p new') + col('*')", [12, 14]),
        ("day >= '2026-02-01'", [0, 1]),
        ("day == '2026-03-01'", [0, 1]),
        ("day not in ['2026-01-01 00:00:00', '2027-01-01']", [0, 1]),
        ("a  # The first line.\n * 2", [2, 8]),
        ("(a - 1) / (a - 1) > 0.5", [None, 1]),
        ("2 if log(a - 2) > 0 else 3", [3, 2]),
        ("coalesce((a - 1) / (a - 1), 7)", [7, 1]),
        ("sqrt(a - 2) is None", [1, 0]),
        ("not sqrt(a - 2)", [None, 0]),
        ("gap == gap", [0, 1]),
        ("gap != gap", [1, 0]),
        ("truth == a", [1, 0]),
        ("clip(a, gap, 3)", [None, 3]),
        ("clip(a, None, 2) + clip(a, 2, None)", [3, 6]),
        ("day == '2026-01-01T00:00Z' or day == 'legacy'", [1, 0]),
        ("day == '2026-01-01 00:00:30' or device == '9999-12-31'", [0, 0]),
        ("0.1 >= single or single >= 0.7", [1, 1]),
        ("single > 0.1", [0, 1]),
        ("single == 0.1", [1, 0]),
        ("-single in [-0.7]", [0, 1]),
    ],
)
def test_values(text, right):
    assert values(text) == pytest.approx(right)


def test_columns_and_text():
    assert compile_expression("k * a + col('p new') + a", {"k": 1}).columns == ("a", "p new")
    assert values("p new", columns=FRAME.columns) == [7, 8]
    assert values("'few' if a < 2 else a", gives="id") == ["few", "4"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("bid*p junk", "not a column or an expression"),
        ("", "not a column or an expression"),
        ("a ^ 2", r"Write \*\*"),
        ("sqr(a)", "Did you mean 'sqrt'"),
        ("clip(a, 1)", "takes 3 arguments"),
        ("'a' * 2", "text where a number is needed"),
        ("device > 'm'", "Text has no order"),
        ("a in 2 * p", "takes a list"),
        ("a in p and p > 1", "both for a list"),
        ("1e999", "finite"),
        (math.nan, "finite"),
        ("open('x')", "no function 'open'"),
        ("__import__('os')", "no function"),
        ("a.real()", "may hold only"),
        ("(a + 1).real", "may hold only"),
        ("a[0]", "may hold only"),
        ("(lambda: 1)()", "may hold only"),
        ("f'{a}'", "may hold only"),
        ("col(a)", "one name in quotes"),
        ("a + " * 6000 + "a", "20,000 characters"),
        ("a + " * 300 + "a", "nest 200"),
        ("-" * 9000 + "a", "nest 200|too complex"),
        ("max(1, " * 30 + "a" + ")" * 30, "10,000 terms"),
        ("1 < (" * 30 + "a" + ") < 2" * 30, "10,000 terms"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(text, said):
    with pytest.raises(InputError, match=f"(?s)^policies.new.score: .*({said})"):
        compile_expression(text, where="policies.new.score")


def test_a_long_sum_within_the_limits():
    assert values(" + ".join(["0.5 * a"] * 190)) == [95, 380]


def test_random_arithmetic_agrees_with_python():
    draw = random.Random(0)
    forms = ["({} + {})", "({} - {})", "({} * {})", "({} / (1 + abs({})))", "max({}, {})", "(-{})"]
    forms += ["({} < {})", "({} if {} else {})", "(not {})", "({} > 1 and {} > 0 or {} == 4)"]

    def grow(depth):
        if not depth or draw.random() < 0.2:
            return draw.choice(["a", "p", "k", "2", "0.5"])
        return draw.choice(forms).format(*(grow(depth - 1) for _ in range(3)))

    for _ in range(ROUNDS // 2):
        text = grow(3)
        right = [
            float(eval(text, {"k": 10, "a": a, "p": p})) for a, p in FRAME.select("a", "p").rows()
        ]
        assert values(text) == pytest.approx(right), text


def test_random_text_compiles_or_is_refused():
    draw = random.Random(1)
    atoms = [
        "a",
        "p",
        "gap",
        "k",
        "1",
        "-0.0",
        "1e308",
        "None",
        "True",
        "'x'",
        "'2026-01-01'",
        "col('*')",
    ]
    atoms += [
        "9" * 50,
        "b'x'",
        "1j",
        "...",
        "[]",
        "[1, 'x']",
        "[None]",
        "[-'x']",
        "'\\ud800'",
        "\0",
        "(",
        "col('')",
    ]
    joints = "+ - * / ** % // < == != in is and or , . @ :=".split()  # noqa: SIM905
    forms = [f"({{}} {joint} {{}})" for joint in joints] + [
        "({} if {} else {})",
        "not {}",
        "-{}",
        "{} not in [{}, {}]",
    ]
    forms += [
        "log({})",
        "logit({})",
        "min({}, {})",
        "clip({}, {}, {})",
        "coalesce({}, {})",
        "abs(*{})",
    ]

    def grow(depth):
        if not depth or draw.random() < 0.3:
            return draw.choice(atoms[: draw.choice([12, 12, 99])])
        return draw.choice(forms).format(*(grow(depth - 1) for _ in range(3)))

    for _ in range(5 * ROUNDS):
        with suppress(InputError):
            expression = compile_expression(
                grow(3), {"k": 10}, gives=draw.choice(["number", "id", "any"])
            )
            if {"time", "ids"}.isdisjoint(expression.kinds.values()):
                assert len(FRAME.with_columns(out=expression.expr)["out"]) == 2
