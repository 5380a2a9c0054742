"""Figures by the day."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from markets import vet, world

from rankreplay.evaluation.traffic import days_covered

SMALL = {"requests": 2_800, "queries": 50}  # Over 14 days, so 200 a day.
DAY = 1440


@pytest.mark.parametrize(
    ("minutes", "days"),
    [
        (np.arange(DAY), 1),
        (np.arange(0, 2 * DAY, 60), 2),  # Hours alone.
        (np.arange(3) * DAY, 3),  # Dates alone.
        (np.arange(4) * 7 * DAY, 4),  # Mondays.
        (np.r_[np.arange(DAY), 9 * DAY + np.arange(DAY)], 2),
        (np.r_[-9e6, np.arange(DAY)], 1),
        (np.array([5]), 0),
        (np.r_[540:1020, DAY + 540 : DAY + 1020], 2),  # Office hours.
        (np.r_[540:1020, DAY + 540 : DAY + 780], 1.5),
        (np.arange(540, 1020), 1 / 3),
    ],
)
def test_the_days_that_times_cover(minutes, days):
    assert days_covered(minutes) == pytest.approx(days, rel=1e-3)


def test_a_stated_rate_scales_the_forecast_and_the_test():
    result, _ = vet(world(**SMALL), "better", traffic={"requests_per_day": 1e6})
    old, new = result.policies["prod"], result.policies["new"]
    for name, daily in new.per_day.items():
        before, found = old.outcomes[name].forecast.value * 1e6, new.outcomes[name].forecast
        assert old.per_day[name].value == pytest.approx(before)
        assert daily.change == pytest.approx(before * found.lift)
        assert daily.change_low == pytest.approx(before * found.lift_low)
    assert new.ab_days == 2 * new.ab_requests_per_arm / 1e6
    assert "By the day, at 1M requests." in str(result)


@pytest.mark.parametrize(
    ("edit", "more", "rate"),
    [
        (lambda log: log, {"holdout": 0.2}, 200),
        (lambda log: log, {"log": {"evaluate_from": date(2026, 1, 8)}, "holdout": 0.5}, 200),
        (
            lambda log: log.with_columns(weight=10.0),
            {"log": {"columns": {"weight": "weight"}}},
            2e3,
        ),
        (lambda log: log.with_columns(pl.col("time").dt.date()), {}, 200),
    ],
)
def test_the_logs_own_rate_is_that_of_all_its_traffic(edit, more, rate):
    result, _ = vet(world(**SMALL), "better", edit, **more)
    assert result.traffic.requests_per_day == pytest.approx(rate, rel=0.07)


def test_a_part_of_a_day_gives_no_daily_figures():
    morning = pl.col("time") < datetime(2026, 1, 1, 12)
    result, _ = vet(world(**SMALL, days=1), "better", lambda log: log.filter(morning))
    assert result.traffic is None
    assert (result.policies["new"].per_day, result.policies["new"].ab_days) == ({}, None)
    assert any("requests_per_day" in note for note in result.notes)


def test_a_negative_total_changes_by_the_difference_of_its_days():
    result, _ = vet(world(**SMALL), "better", rewards={"cost": "-2 * click"})
    old, new = (result.policies[name].per_day["cost"] for name in ("prod", "new"))
    assert old.value < 0
    assert new.change_low < new.change < new.change_high
    assert new.change == pytest.approx(new.value - old.value, rel=0.05)
