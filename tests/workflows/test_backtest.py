"""Held-out result lists, against sums over the log."""

import numpy as np
import polars as pl
from markets import scenario, world
from pytest import approx

import rankreplay
from rankreplay.logs.batches import partition
from rankreplay.simulator import CHANGES
from rankreplay.workflows.backtest import lists


def test_each_list_is_set_against_the_other_pages_of_its_query(monkeypatch):
    random = np.random.default_rng(0)
    query = np.sort(random.integers(0, 2, 1_500)).repeat(3)
    first = random.integers(0, 3, 1_500).repeat(3)
    position = np.tile([1, 2, 3], 1_500)
    item = (first + position - 1) % 3
    log = pl.DataFrame({"query": query, "item": item, "position": position, "first": first})
    log = log.with_columns(
        request=pl.row_index() // 3, click=random.random(item.size) < (item + 1) / 5 / position
    )
    monkeypatch.setattr(partition, "BATCH_ROWS", 1_000)
    cases = rankreplay.backtest({}, log).cases

    assert len(cases) == 6
    for case in cases:
        pages = log.filter(query=int(case.name[0]))
        is_held = pl.col("first") == int(case.name[3])
        own, others = (pages.filter(side)["click"] for side in (is_held, ~is_held))
        assert case.requests == len(own) // 3
        assert case.actual.value == approx(3 * own.mean())
        assert case.actual.lift == approx(own.mean() / others.mean() - 1)

    monkeypatch.setattr(lists, "_MOST_KEPT_ROWS", 0)
    assert rankreplay.backtest({}, log).cases == cases


def backtest_of_arms(prod="p_prod", **more):
    market = world(requests=12_000, queries=100)
    log = market.ab_test({"prod": market.production, "new": CHANGES["low_end_inflated"](market)})
    table = scenario(market, **more)
    table["policies"]["prod"]["score"] = prod
    return rankreplay.backtest(table, log)


def test_a_score_that_did_not_write_its_arm_fails_a_check():
    details = [check.detail for check in backtest_of_arms("1 - p_prod").checks]
    assert any(detail.startswith("In arm 'prod': ") for detail in details)


def test_offline_metrics_call_the_same_sign_for_a_cost():
    cost = {"rewards": {"cost": "-click"}, "decision": {"metric": "cost", "goal": "lower"}}
    plain, turned = backtest_of_arms(), backtest_of_arms(**cost)
    assert plain.offline["auc"].sign_right is not None
    assert plain.offline == turned.offline
