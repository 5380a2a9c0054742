"""The first pass: what the logger explored, the range of each reward, and a sample to fit on."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from rankreplay.base.batch import Batch, concat
from rankreplay.base.groups import examples
from rankreplay.base.hashing import combine, factorize, sample_draw
from rankreplay.base.keyed import KeyedPart, KeyedSums
from rankreplay.estimators.diagnostics import NEGLIGIBLE_SHARE
from rankreplay.evaluation.off_policy.actions import LoggedActions, SideInformation
from rankreplay.evaluation.off_policy.tables import ProbabilityTable
from rankreplay.learners import MOST_FITTED_ROWS
from rankreplay.logs.cells.ids import as_text
from rankreplay.logs.parts import Requests

_MOST_SAMPLED_ROWS = 1_000_000  # Unshown candidates included, which are held in memory too.

Rewards = dict[str, str | None]  # Each outcome's name in `Batch.numbers`; None for clicks.


@dataclass(frozen=True)
class SeenRewards:
    least: float
    most: float
    rewarded: int  # The rows whose reward is not zero.


@dataclass(frozen=True, eq=False)
class LogSummary:
    sample: LoggedActions
    rewards: dict[str, SeenRewards]
    writers: Counter[str | None]  # The requests that each logger wrote.
    cells: KeyedSums  # By item and position.

    @property
    def positions(self) -> np.ndarray:
        return np.unique(self.cells["position"])

    def row_counts(self) -> ProbabilityTable:
        """How often each item was shown at each position."""
        return self._table(self.cells["rows"])

    def _table(self, values: np.ndarray) -> ProbabilityTable:
        item, position = self.cells["item"], self.cells["position"]
        return ProbabilityTable.of(item, position, values, int(position.max()))

    def logger_table(self) -> ProbabilityTable | None:
        """The logger as a table, if its logged propensities depend on item and position alone."""
        if "propensity" not in self.cells:
            return None
        mean = self.cells["propensity"] / self.cells["rows"]
        if not np.allclose(self.cells["squares"] / self.cells["rows"], mean**2, rtol=1e-9, atol=0):
            return None
        table = self._table(mean)
        totals = table.values.sum(axis=0)[self.positions]
        return table if np.allclose(totals, 1, atol=NEGLIGIBLE_SHARE) else None


def summarise(
    log: Requests, side: SideInformation, rewards: Rewards, logged_by: str | None, seed: int
) -> LogSummary:
    share = min(MOST_FITTED_ROWS / log.shown, _MOST_SAMPLED_ROWS / log.rows)
    work = partial(_of_batch, side, rewards, logged_by, share, seed)
    cells, samples, facts = KeyedSums(), [], []
    writers: Counter[str | None] = Counter()
    for part, sample, own_facts, own_writers in log.map(work):
        cells.add(part)
        samples.append(sample)
        facts.append(own_facts)
        writers.update(own_writers)
    seen = {}
    for name, (least, most, count) in zip(rewards, np.transpose(facts, (1, 2, 0)), strict=True):
        seen[name] = SeenRewards(least.min(), most.max(), int(count.sum()))
    return LogSummary(LoggedActions(concat(samples), side), seen, writers, cells)


def _of_batch(
    side: SideInformation,
    rewards: Rewards,
    logged_by: str | None,
    share: float,
    seed: int,
    batch: Batch,
) -> tuple[KeyedPart, Batch, list[tuple[float, float, int]], Counter[str | None]]:
    actions = LoggedActions(batch, side)
    code, hashes = factorize(combine(actions.item, actions.position.astype(np.uint64)))
    example = examples(code, hashes.size)
    sums = {"rows": np.bincount(code, minlength=hashes.size).astype(float)}
    if (propensity := actions.number("propensity")) is not None:
        sums["propensity"] = np.bincount(code, propensity, hashes.size)
        sums["squares"] = np.bincount(code, propensity**2, hashes.size)
    facts = {"item": actions.item[example], "position": actions.position[example]}
    rates = map(actions.rate_of, rewards.values())
    spans = [
        (rate.min(initial=0), rate.max(initial=0), int(np.count_nonzero(rate))) for rate in rates
    ]
    writers: Counter[str | None] = Counter()
    if logged_by is not None:
        names = as_text(batch.labels[logged_by].gather(batch.starts[:-1]))
        counts = actions.total(batch.starts[:-1], np.ones(batch.requests))
        frame = names.to_frame("name").with_columns(requests=counts)
        writers.update(dict(frame.group_by("name").sum().iter_rows()))
    sample = batch.take(np.flatnonzero(sample_draw(batch.request, seed) < share))
    return KeyedPart(hashes, sums, facts), sample, spans, writers
