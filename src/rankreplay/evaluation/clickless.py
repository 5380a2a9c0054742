"""Logs that record no clicks: a publisher's auctions, or a feed that has only watch time."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from rankreplay.base.batch import Batch
from rankreplay.evaluation.inputs import Inputs
from rankreplay.logs import columns_of
from rankreplay.logs.parts import changed, counted
from rankreplay.scenario.log import LogSettings
from rankreplay.scenario.schema import Scenario


class LogToRead(NamedTuple):
    settings: LogSettings
    is_clickless: bool = False
    reward: str | None = None  # The one that stands in for clicks.


def with_clicks(scenario: Scenario, frame: Any) -> LogToRead:
    """The scenario's `[log]`, with a stand-in for a click column that it can do without."""
    log, metric = scenario.log, scenario.decision.metric
    deciding = scenario.ratio_parts().get(metric, (metric,))
    auctions = list(filter(None, map(scenario.auction_of, scenario.policies)))
    if reward := next((name for name in deciding if name in scenario.rewards), None):
        text = scenario.rewards[reward]
    elif auctions and all(one.bid_per == "mille" for one in auctions):
        text = None
    else:
        return LogToRead(log)
    if log.clicks or log.columns.get("click") or not scenario.replays:
        return LogToRead(log)
    columns = columns_of(log, frame)
    if "click" not in log.columns and "click" in (name.strip().lower() for name in columns):
        return LogToRead(log)
    text = f"col({text!r})" if text in columns else text
    click = f"coalesce({text}, 0) != 0" if text else "0"
    return LogToRead(
        log.model_copy(update={"columns": log.columns | {"click": click}}), True, reward
    )


def settle_clicks(inputs: Inputs, reward: str | None) -> None:
    """Clicks teach the position curve, which they cannot where nearly every row has one."""
    log, counts = inputs.log, f"any {reward}"
    if reward is None:
        inputs.notes.append("The log has no clicks, so only revenue and impressions are forecast.")
        return
    if log.clicks > log.shown / 2 and "impressions" not in log.roles:
        number = inputs.rewards[reward]
        mean = sum(log.map(partial(_total, number))) / log.shown
        inputs.log = counted(log, changed(log, partial(_clicked_above, number, mean)).map)
        counts = f"more {reward} than the mean"
    inputs.notes.append(f"The log has no clicks, so a shown row with {counts} counts as one.")


def _total(number: str, batch: Batch) -> float:
    return float(batch.numbers[number][batch.shown].sum())


def _clicked_above(number: str, mean: float, batch: Batch) -> Batch:
    above = (batch.numbers[number] > mean) & (batch.position > 0)
    return replace(batch, stored_click=above.astype(float))
