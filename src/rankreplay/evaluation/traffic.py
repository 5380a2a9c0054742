"""From figures per request to the reader's units: outcomes a day, and days of A/B test."""

from functools import reduce

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.estimators import Estimate
from rankreplay.evaluation.inputs import Inputs
from rankreplay.logs.pages import LoggedPages
from rankreplay.logs.parts import Requests
from rankreplay.results.run import DailyTraffic, PerDay

_MINUTES_A_DAY = 1440
# Traffic varies with the hour, so a part of a day does not give a day's rate. A whole day's first
# and last requests still lie a little within it.
_FEWEST_DAYS = 0.95
UNDER_A_DAY = (
    "The log's times span less than a day, so there are no figures by the day. For those, give "
    "[traffic] requests_per_day."
)


def traffic_of(inputs: Inputs) -> DailyTraffic | None:
    """None where the scenario does not say, and the log's times cannot."""
    if given := inputs.scenario.traffic.requests_per_day:
        return DailyTraffic(requests_per_day=given, source="given", days=None)
    log = inputs.before_holdout or inputs.log
    if "time" not in log.roles:
        return None
    if (days := days_covered(reduce(np.union1d, log.map(_minutes)))) < _FEWEST_DAYS:
        return None
    return DailyTraffic(requests_per_day=weighted_requests(log) / days, source="time", days=days)


def weighted_requests(log: Requests) -> float:
    """Those that the log stands for, once sampling is undone."""
    return sum(log.map(_weight)) if log.roles & {"weight", "impressions"} else log.requests


def days_covered(minutes: np.ndarray) -> float:
    """From the distinct minutes that have a request, in order.

    Each lasts until the next. The last, and any before a break of a day or more, lasts the usual
    gap. So dates count as whole days, and missing days or a stray time stretch nothing. Hours
    that are quiet in every night are left out, both of the log and of a day.
    """
    gaps = np.diff(minutes)
    if not gaps.size:
        return 0.0
    usual = min(float(np.median(gaps)), _MINUTES_A_DAY)
    is_counted, clock = gaps < _MINUTES_A_DAY, np.unique(minutes % _MINUTES_A_DAY)
    quiet = np.diff(clock, prepend=clock[-1] - _MINUTES_A_DAY)
    day = (minutes - clock[quiet.argmax()]) // _MINUTES_A_DAY  # Each starts as the night ends.
    nights = np.count_nonzero(np.diff(day)[is_counted])
    night = max(quiet.max() - usual, 0) * bool(nights)
    total = np.where(is_counted, gaps, usual).sum() + usual
    return float((total - nights * night) / (_MINUTES_A_DAY - night))


def per_day(forecast: Estimate, baseline: Estimate, traffic: DailyTraffic) -> PerDay:
    def daily(value: float | None) -> float | None:
        return None if value is None else traffic.requests_per_day * value

    def change(lift: float | None) -> float | None:
        """A lift is a share of the baseline's size, whatever its sign."""
        return None if lift is None or baseline.value is None else daily(abs(baseline.value) * lift)

    return PerDay(
        value=daily(forecast.value),
        change=change(forecast.lift),
        change_low=change(forecast.lift_low),
        change_high=change(forecast.lift_high),
    )


def ab_days(requests_per_arm: int | None, traffic: DailyTraffic | None) -> float | None:
    """With all of the traffic split evenly between the two arms."""
    return 2 * requests_per_arm / traffic.requests_per_day if requests_per_arm and traffic else None


def _weight(batch: Batch) -> float:
    weight = LoggedPages(batch).request_weight
    return batch.requests if weight is None else float(weight.sum())


def _minutes(batch: Batch) -> np.ndarray:
    return np.unique(np.floor(batch.numbers["time"].take(batch.starts[:-1]) / 60))
