"""A small log as plain Python, and what any reading of it must hold."""

import math
import random

import numpy as np
import polars as pl

from rankreplay.logs import Wanted, open_log
from rankreplay.scenario.log import LogSettings

COLUMNS = ["request", "query", "item", "position", "click", "bid", "p"]
SCORE = {"score": Wanted("policies.new.score", "p")}


def make_rows(requests: int = 30, seed: int = 0) -> list[dict]:
    draw = random.Random(seed)
    rows = []
    for request in range(100, 100 + requests):
        query = draw.choice(["café", "shoes", "red hat"])
        for rank, item in enumerate(draw.sample(range(1, 40), draw.randint(1, 6)), 1):
            position = rank if rank <= 3 else None
            click = int(rank <= 3 and draw.random() < 0.3)
            numbers = round(draw.uniform(0.1, 3), 2), round(draw.random(), 4)
            rows.append(
                dict(zip(COLUMNS, (request, query, item, position, click, *numbers), strict=True))
            )
    return rows


def as_csv(rows: list[dict], separator: str = ",", empty: str = "") -> str:
    lines = [
        list(rows[0]),
        *([empty if v is None else str(v) for v in row.values()] for row in rows),
    ]
    return "".join(separator.join(line) + "\n" for line in lines)


def expected(rows: list[dict]) -> list[tuple]:
    return sorted(
        (
            str(r["request"]),
            str(r["item"]),
            r["query"],
            r["position"] or 0,
            r["click"],
            r["bid"],
            r["p"],
        )
        for r in rows
    )


def contents(source, executor=None, **settings) -> list[tuple]:
    """What `open_log` makes of a path or a frame, in the form of `expected`."""
    options = {"wanted": SCORE, "labels": ["query"], "executor": executor}
    with open_log(LogSettings(**settings), source, **options) as log:
        batches = list(log.map(_itself))
        assert sum(batch.requests for batch in batches) == log.requests
    requests = np.concatenate([batch.request for batch in batches])
    assert np.unique(requests).size == requests.size, "a request is in two places"
    found = []
    for batch in batches:
        ids = batch.labels.select("request", "item", "query").cast(pl.String)
        assert ids["request"].rle().len() == batch.requests
        assert ids.select("query", "item").n_unique() == batch.keys.size
        assert (batch.key_parts[1][batch.key] == batch.item).all()
        numbers = batch.position, batch.click, batch.numbers["bid"], batch.numbers["score"]
        found += zip(*ids.get_columns(), *(values.tolist() for values in numbers), strict=True)
    assert not any(math.isnan(row[-1]) for row in found)
    return sorted(found)


def whole(source, settings: dict | None = None, **options):
    """The log and its one batch."""
    with open_log(LogSettings(**settings or {}), source, **options) as log:
        return log, log.whole()


def _itself(batch):
    return batch
