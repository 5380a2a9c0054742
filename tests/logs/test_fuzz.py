"""Damaged files are read or refused, and nothing else. FUZZ_ROUNDS makes the search longer."""

import csv
import gzip
import io
import json
import os
import random
from contextlib import suppress

import polars as pl
import pytest
from log_making import SCORE, as_csv, make_rows, whole

from rankreplay.base.errors import InputError
from rankreplay.logs import read_table
from rankreplay.logs.files.regular import regular_rows

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "12"))
ROWS = [row | {"time": "2026-01-31 12:00", "user": "u"} for row in make_rows(4)]
LISTS = pl.DataFrame(ROWS).group_by("request", "time", maintain_order=True).all()
DECISION = {"_label_cost": -1, "a": [2, 1], "c": {"_multi": [{"p": 1}, {"p": 2}]}, "p": [0.5, 0.5]}
SAMPLES = {
    "csv": as_csv(ROWS).encode(),
    "semicolons": as_csv(ROWS, ";").replace(".", ",").encode("utf-16"),
    "quoted": pl.DataFrame(ROWS).write_csv(quote_style="always").encode(),
    "gzip": gzip.compress(as_csv(ROWS).encode(), mtime=0),
    "json lines": pl.DataFrame(ROWS).write_ndjson().encode(),
    "json list": pl.DataFrame(ROWS).write_json().encode(),
    "lists": LISTS.write_ndjson().encode(),
    "dsjson": (json.dumps(DECISION) + "\n").encode() * 2,
}
PIECES = [bytes([byte]) for byte in b',;\t\n\r"\0\xff\xe9 -.0[]{}:\\*']
PIECES += [
    b"NULL",
    b"1e999",
    b"9" * 30,
    b"null",
    b"[]",
    b"{}",
    b"01/02/2026",
    b"true",
    b"\\ud800",
    b"",
]


@pytest.mark.parametrize("kind", SAMPLES)
def test_damage_gives_clear_errors_only(write, kind):
    draw = random.Random(kind)
    for _ in range(ROUNDS):
        data = bytearray(SAMPLES[kind])
        for _ in range(draw.randint(1, 3)):
            at = draw.randrange(len(data) + 1)
            data[at : at + draw.choice([0, 0, 1, 1, 3, 10, 10_000])] = draw.choice(PIECES)
        path = write(bytes(data))
        with suppress(InputError):
            whole(path, {"drop_bad_requests": True}, wanted={} if kind == "dsjson" else SCORE)
        with suppress(InputError):
            read_table(path)


def test_the_quick_row_count_agrees_with_the_csv_module():
    draw = random.Random(0)
    cells = ["7", "0", "0.5", "-0.5", "", "long text here", "007", "+7", "-07", " 7"]
    for _ in range(60 * ROUNDS):
        rows = [
            [
                "1",
                *draw.choices(cells, [20] * 6 + [1] * 4, k=draw.choices([1, 2, 3], [1, 30, 1])[0]),
            ]
            for _ in range(draw.randint(1, 6))
        ]
        text = "".join(",".join(row) + "\n" for row in rows)
        count, odd = regular_rows(text.encode(), ",", 3)
        regular = all(len(row) == 3 for row in csv.reader(io.StringIO(text)))
        assert count == len(rows) * regular
        assert odd == (not regular or any(cell in cells[6:] for row in rows for cell in row))
