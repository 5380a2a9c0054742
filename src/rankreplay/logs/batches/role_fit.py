"""Whether a column that has a role's name holds what that role means.

A product has a weight and a price, and a user a propensity to buy. Taken for the roles of those
names, they would change every figure. Each test gives the reason to doubt its column, or None.
A doubt costs the user one setting, so the tests lean towards doubting.
"""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl
from polars import col

from rankreplay.base.batch import Batch
from rankreplay.base.groups import runs_taken
from rankreplay.base.hashing import uniform

# Whole requests are drawn from all of the log. This many rows show a fault in 1 row of 10,000.
SAMPLE_ROWS = 100_000
# A pattern in fewer cases than this may be chance.
ENOUGH = 10
# The share of rows that may break a rule through a fault in logging.
GLITCHES = 0.01
# How far a logged figure may be off through rounding.
ROUNDING = 0.05
# How far a sum may pass its bound: sampling by clicks favours good items.
MARGIN = 1.5
# Standard deviations beyond that, so that none of many thousand items passes it by chance.
SIGMAS = 5

_SHOWN, _CLICKED = col("position") > 0, col("click") > 0


def sample_of(batch: Batch, log_rows: int) -> pl.DataFrame:
    """This batch's share of the sample. `context` is what the key has beside the item."""
    drawn = np.flatnonzero(uniform(batch.request, 0) < SAMPLE_ROWS / max(log_rows, 1))
    sizes = batch.starts[drawn + 1] - batch.starts[drawn]
    rows = runs_taken(batch.starts, drawn)[1]
    columns = {
        "request": np.repeat(batch.request[drawn], sizes),
        "context": np.repeat(batch.query[drawn], sizes),
        "item": batch.item[rows],
        "position": batch.position[rows],
        "click": batch.click_of(rows),
    }
    columns |= {
        role: batch.numbers[role][rows] for role in (*TESTS, "bid") if role in batch.numbers
    }
    return pl.DataFrame(columns, nan_to_null=True)


def doubts(sample: list[pl.DataFrame], roles: Iterable[str]) -> dict[str, str]:
    """The reason against each of these roles that the log does not bear out."""
    tested = [role for role in roles if role in TESTS]
    rows = pl.concat(sample) if sample else pl.DataFrame()
    reasons = {role: TESTS[role](rows) for role in tested if rows.height}
    return {role: reason for role, reason in reasons.items() if reason}


def _impressions(rows: pl.DataFrame) -> str | None:
    """Rows that stand for many impressions have clicks that are counts."""
    if not _any(rows, col("impressions") > 1):
        return None
    if not _any(rows, col("click") > 1) and (
        rows["request"].is_duplicated().any()
        or rows["click"].sum() >= ENOUGH
        or _describes_item(rows, "impressions")
    ):
        return "no row has more than one click, so the rows do not look aggregated"
    if _varies(rows, "impressions", "request") and _describes_item(rows, "impressions"):
        return "it is the same wherever an item appears, as a count for the item would be"
    return None


def _weight(rows: pl.DataFrame) -> str | None:
    """Requests are sampled whole, or else rows are, by whether they were shown and clicked."""
    rows = rows.with_columns(outcome=_SHOWN.cast(pl.Int8) + _CLICKED.cast(pl.Int8))
    if _varies(rows, "weight", "request", "outcome"):
        return "it differs between rows of one request that were shown and clicked alike"
    # A request's weight may go with its items. Only rows that share a request rule that out.
    alone = not rows.select("request", "outcome").is_duplicated().any()
    if alone and _describes_item(rows, "weight", "outcome"):
        return "it is the same wherever an item appears, as a product's weight would be"
    return None


def _price(rows: pl.DataFrame) -> str | None:
    """Only what is shown pays, and it pays no more than its bid."""
    shown, unshown = rows.filter(_SHOWN), rows.filter(~_SHOWN)
    if shown.is_empty():
        return None
    if _share(unshown, col("price") > 0) > GLITCHES:
        return "rows that were not shown have a price too, as a product's price would"
    if "bid" in rows:
        above = _share(shown.filter(col("price") > 0), col("price") > col("bid") * (1 + ROUNDING))
        return f"{above:.0%} of the prices are above their bids" if above > GLITCHES else None
    if _describes_item(shown.filter(col("price") > 0), "price"):
        return "it is the same wherever an item appears, as a product's price would be"
    return None


def _propensity(rows: pl.DataFrame) -> str | None:
    """What is drawn with probability p turns up that often, and not because p is the highest."""
    p = col("propensity")
    rows = rows.with_columns(
        candidates=pl.len().over("request"), slots=_SHOWN.sum().over("request")
    )
    shown = rows.filter(_SHOWN)

    # E[1 / p] is the number of candidates that could fill the slot, so at most all of them.
    weight = col("weight") if "weight" in rows else pl.repeat(1.0, pl.len())
    shown = shown.with_columns(weight.alias("weight"), inverse=weight / p)
    with_losers = shown.filter(col("candidates") > col("slots"))
    if _any(with_losers, _sum_exceeds(col("inverse") / col("candidates"), col("weight").sum())):
        return "its inverse is on average well above the number of candidates"

    # Over the times that one item filled a slot, 1 / p adds up to the times that it could have.
    slots = shown.with_columns(offered=col("weight").sum().over("context", "position"))
    items = slots.group_by("context", "position", "item").agg(
        too_often=_sum_exceeds(col("inverse"), col("offered").first())
    )
    if rows["item"].n_unique() > 1 and items["too_often"].any():
        return "some items fill a slot far more often than it allows"

    # Probabilities for all of the candidates add up to one slot, or to all of them.
    requests = rows.group_by("request").agg(
        scored=p.filter(~_SHOWN & (p > 0)).n_unique() > 1,
        fits=((p.sum() - 1).abs() < ROUNDING) | ((p.sum() / _SHOWN.sum() - 1).abs() < ROUNDING),
    )
    if _share(requests, col("scored") & ~col("fits")) > 0.5:
        return "every candidate has one, and they do not add up to 1 in a request"

    pages = (
        shown.filter(col("slots") > 1)
        .group_by("request")
        .agg(falls=(p.sort_by("position").diff() < 0).all() & (p.min() < 0.5))
    )
    if pages.height >= ENOUGH**2 and _share(pages, ~col("falls")) < GLITCHES:
        return "it falls down every page, as a ranking score or a position curve does"
    if _varies(shown, "propensity", "request") and _describes_item(shown, "propensity"):
        return "it is the same for an item in every request and at every position"
    return None


def _randomised(rows: pl.DataFrame) -> str | None:
    if _varies(rows, "randomised", "request"):
        return "it differs between the rows of one request"
    return None


# The roles that change the arithmetic.
TESTS: dict[str, Callable[[pl.DataFrame], str | None]] = {
    "impressions": _impressions,
    "weight": _weight,
    "price": _price,
    "propensity": _propensity,
    "randomised": _randomised,
}
MEANINGS = {
    "impressions": "the size of an aggregated row",
    "weight": "a sampling weight",
    "price": "the price of a click",
    "propensity": "the logging policy's probability of the item at its position",
    "randomised": "a mark of requests whose order was random",
}


def _any(rows: pl.DataFrame, condition: pl.Expr) -> bool:
    return bool(rows.select(condition.any()).item())


def _share(rows: pl.DataFrame, condition: pl.Expr) -> float:
    return rows.select(condition.sum()).item() / max(rows.height, 1)


def _sum_exceeds(terms: pl.Expr, bound: pl.Expr) -> pl.Expr:
    """The error comes from the terms themselves, so that a few large ones prove nothing."""
    return terms.sum() - SIGMAS * (terms**2).sum().sqrt() > MARGIN * bound


def _varies(rows: pl.DataFrame, column: str, *within: str) -> bool:
    return bool(rows.group_by(within).agg(col(column).max() > col(column).min())[column].any())


def _describes_item(rows: pl.DataFrame, column: str, *within: str) -> bool:
    """Whether it changes between an item's rows far less often than between any two rows."""
    rows = rows.sort("request", "item")  # These are hashes, so the log's own order is gone.
    value = col(column)
    pairs = rows.select(
        same_item=value != value.shift().over("item", *within),
        any_item=value != (value.shift().over(within) if within else value.shift()),
    ).drop_nulls()
    by_chance = pairs["any_item"].sum()
    return by_chance >= ENOUGH and pairs["same_item"].sum() < by_chance / ENOUGH
