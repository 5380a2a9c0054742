"""Offline metrics of conversion models: each click is a trial, and a conversion its success."""

from dataclasses import replace
from functools import partial

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.evaluation.inputs import Inputs
from rankreplay.evaluation.offline import Offline
from rankreplay.logs.parts import changed
from rankreplay.results.offline import OfflineMetrics


def conversion_metrics(inputs: Inputs) -> dict[str, OfflineMetrics]:
    """For each policy that has a `conversion_score`."""
    rankers, reward = inputs.rankers | inputs.drawn, inputs.scenario.conversions
    scores = {name: one.conversion_score for name, one in rankers.items() if one.conversion_score}
    if reward is None or not inputs.log.clicks:
        return {}
    clicks = changed(inputs.log, partial(_as_trials, inputs.rewards[reward]))
    return Offline(scores).run(clicks.map, inputs.scenario.baseline)


def _as_trials(conversions: str, batch: Batch) -> Batch:
    converted, numbers = np.nan_to_num(batch.numbers[conversions]), batch.numbers
    if "impressions" in numbers:
        numbers = numbers | {"impressions": batch.click.astype(float)}
        converted = converted.clip(0, batch.click)
    else:
        converted = (converted > 0) & (batch.click > 0)
    position, click = batch.position * (batch.click > 0), converted.astype(batch.click.dtype)
    return replace(batch, position=position, stored_click=click, numbers=numbers)
