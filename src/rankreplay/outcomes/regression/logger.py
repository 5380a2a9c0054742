"""What a logger whose score is not in the log thought of each row, as far as its order shows.

It put a row high because it knew something. Left out of the model, that knowledge passes for a
steeper curve, and the rows that it passed over look as good as those that it showed.

The order is taken for a race (Plackett-Luce). Each row arrives after an exponential wait, whose
speed comes from its key, scores and bid. Arriving sooner than that shows what else the logger knew.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy import uint64 as u64

from rankreplay.base.batch import Batch
from rankreplay.base.groups import sum_by_group
from rankreplay.base.jit import frozen, kernel
from rankreplay.logs.pages import LoggedPages
from rankreplay.outcomes.counts import KeyTable, places
from rankreplay.outcomes.regression.covariates import Covariates
from rankreplay.outcomes.sample import Sample

_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class InferredLogger:
    """Called on some rows, it gives two more terms of the click model."""

    covariates: Covariates
    weights: np.ndarray  # Of the covariates' signals.
    of_key: KeyTable  # Each key's log speed.
    purpose: float  # 0 if the order is as good as random, which says nothing of a row.

    def __call__(self, pages: LoggedPages, rows: np.ndarray) -> list[np.ndarray]:
        """A row's surprise is taken to foretell clicks as its key's speed does, give or take."""
        _, wait, variance = (one.take(rows) for one in self._race(pages))
        surprise = self.purpose * (variance / wait**2 / 2 - np.log(wait) - 0.5)
        surprise *= ~_at_random(pages).take(pages.request_of_row.take(rows))
        of_key = self.of_key.of_keys(pages).take(pages.batch.key.take(rows))
        return [0.5 * (of_key + surprise), 0.15 * surprise]

    def wins(self, batch: Batch) -> tuple[np.ndarray, list[np.ndarray]]:
        """How often each of a batch's keys was shown, and how often the race says it should be."""
        counted = batch.position > 0, self._race(LoggedPages(batch))[0]
        return batch.keys, [sum_by_group(batch.key, one, batch.keys.size) for one in counted]

    def _race(self, pages: LoggedPages) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        of_key = self.of_key.of_keys(pages).take(pages.batch.key)
        return _run(pages, self.weights @ _signals(self.covariates, pages) + of_key)


def infer_logger(sample: Sample, covariates: Covariates) -> InferredLogger:
    """By Cox's partial likelihood, for keys and weights in turn."""
    pages, index = sample.pages, sample.offered.index
    signals, shown = _signals(covariates, pages), pages.batch.position > 0
    key = places(index, pages).astype(np.intp).take(pages.batch.key)
    wins = np.bincount(key, shown, len(index))
    weights, of_key = before = np.zeros(len(signals)), np.zeros(len(index))
    for done in range(_ROUNDS):  # Each step alone is safe but short, so it keeps its momentum.
        now, momentum = (weights, of_key), done / (done + 3)
        weights, of_key = (
            one + momentum * (one - was) for one, was in zip(now, before, strict=True)
        )
        before = now
        due = _run(pages, weights @ signals + of_key.take(key))[0]
        of_key = _key_speeds(of_key, wins, np.bincount(key, due, len(index)))
        due = _run(pages, weights @ signals + of_key.take(key))[0]
        curvature = (signals * due) @ signals.T + np.eye(len(signals))
        weights = weights + np.linalg.solve(curvature, signals @ (shown - due) - weights)

    luck = (wins / (wins + 1) ** 2).take(key).mean()
    spread = _about_the_request(pages, (weights @ signals + of_key.take(key))[None]).var() - luck
    logger = InferredLogger(covariates, weights, KeyTable(index, of_key), np.clip(2 * spread, 0, 1))
    if sample.is_partial:  # Keys that the sample lacks need the rest of the log.
        of_key = _key_speeds(of_key, *sample.sum_by_key(index, logger.wins, 2))
    return replace(logger, of_key=KeyTable(index, of_key))


def _key_speeds(of_key: np.ndarray, wins: np.ndarray, due: np.ndarray) -> np.ndarray:
    """`due` is the number of wins that the present speeds expect of each key."""
    return np.log((wins + 1) / (due * np.exp(-of_key) + 1))


def _signals(covariates: Covariates, pages: LoggedPages) -> np.ndarray:
    return _about_the_request(pages, np.array(covariates.signals(pages.every_row)))


def _run(pages: LoggedPages, log_speed: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    speed, page = np.exp(np.clip(log_speed, -10, 10)), pages.placements
    if pages.is_added is not None:  # A ranking's new items never ran, and so bring no surprise.
        speed[pages.is_added] = 0
    return _race(frozen(pages.batch.starts), page.starts, page.row, speed)


def _about_the_request(pages: LoggedPages, known: np.ndarray) -> np.ndarray:
    return known - [pages.batch.per_row(pages.request_mean(line)) for line in known]


def _at_random(pages: LoggedPages) -> np.ndarray:
    """The requests whose order is marked as a draw."""
    batch = pages.batch
    if "propensity" not in batch.numbers:
        return pages.randomised
    unlikely_top = (batch.numbers["propensity"] < 0.5) & (batch.position == 1)
    return pages.randomised | np.logical_or.reduceat(unlikely_top, batch.starts[:-1])


@kernel
def _race(
    starts: np.ndarray, page_starts: np.ndarray, page_row: np.ndarray, speed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row: its wins due while it ran, and the mean and variance of its wait.

    Waits are in units of the row's usual one. An unshown row arrived after the page was full.
    """
    due, wait, variance = np.full(speed.size, -1.0), np.empty(speed.size), np.empty(speed.size)
    for request in range(starts.size - 1):
        field = speed[starts[request] : starts[request + 1]].sum()
        time = unsure = 0.0
        for i in range(u64(page_starts[request]), u64(page_starts[request + 1])):
            row = u64(page_row[i])
            step = 1 / max(field, speed[row])
            time, unsure, field = time + step, unsure + step**2, field - speed[row]
            due[row] = wait[row] = speed[row] * time
            variance[row] = speed[row] ** 2 * unsure
        for i in range(u64(starts[request]), u64(starts[request + 1])):
            if due[i] < 0:
                due[i] = speed[i] * time
                wait[i], variance[i] = due[i] + 1, speed[i] ** 2 * unsure + 1
    return due, wait, variance
