"""What a logger whose score is not in the log thought of each row, as far as its order shows.

It put a row high because it knew something. Left out of the model, that knowledge passes for a
steeper curve, and the rows that it passed over look as good as those that it showed.

The order is taken for a race (Plackett-Luce). Each row arrives after an exponential wait, whose
speed comes from its key, scores and bid. Arriving sooner than that shows what else the logger knew.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy import uint64 as u64

from rankreplay.base.jit import frozen, kernel
from rankreplay.clicks.pages import LoggedPages

_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class Logger:
    """Throughout, `known` has a line for each signal, and it and `key` cover a whole batch."""

    weights: np.ndarray  # Of the signals.
    of_key: np.ndarray  # Each key's log speed.
    purpose: float = 1.0  # 0 if the order is as good as random, which says nothing of a row.

    @classmethod
    def fit(cls, pages: LoggedPages, known: np.ndarray, key: np.ndarray, keys: int) -> "Logger":
        """By Cox's partial likelihood, for keys and weights in turn."""
        known = _about_the_request(pages, known)
        logger, shown = cls(np.zeros(len(known)), np.zeros(keys)), pages.batch.position > 0
        wins = np.bincount(key, shown, keys)
        before = logger
        for done in range(_ROUNDS):  # Each step alone is safe but short, so it keeps its momentum.
            before, logger = logger, logger._beyond(before, done / (done + 3))
            due = logger._race(pages, known, key)[0]
            logger = logger.with_keys(wins, np.bincount(key, due, keys))
            due = logger._race(pages, known, key)[0]
            curvature = (known * due) @ known.T + np.eye(len(known))
            step = np.linalg.solve(curvature, known @ (shown - due) - logger.weights)
            logger = replace(logger, weights=logger.weights + step)
        luck = (wins / (wins + 1) ** 2).take(key).mean()
        spread = _about_the_request(pages, logger._log_speed(known, key)[None]).var() - luck
        return replace(logger, purpose=float(np.clip(2 * spread, 0, 1)))

    def with_keys(self, wins: np.ndarray, due: np.ndarray) -> "Logger":
        """`due` is the number of wins that this model expects of each key."""
        return replace(self, of_key=np.log((wins + 1) / (due * np.exp(-self.of_key) + 1)))

    def due(self, pages: LoggedPages, known: np.ndarray, key: np.ndarray) -> np.ndarray:
        return self._race(pages, _about_the_request(pages, known), key)[0]

    def terms(
        self, pages: LoggedPages, known: np.ndarray, key: np.ndarray, rows: np.ndarray
    ) -> list[np.ndarray]:
        """A row's surprise is taken to foretell clicks as its key's speed does, give or take."""
        _, wait, variance = self._race(pages, _about_the_request(pages, known), key)
        wait, variance = wait.take(rows), variance.take(rows)
        surprise = self.purpose * (variance / wait**2 / 2 - np.log(wait) - 0.5)
        surprise *= ~_at_random(pages).take(pages.request_of_row.take(rows))
        return [0.5 * (self.of_key.take(key.take(rows)) + surprise), 0.15 * surprise]

    def _beyond(self, before: "Logger", share: float) -> "Logger":
        weights = self.weights + share * (self.weights - before.weights)
        return Logger(weights, self.of_key + share * (self.of_key - before.of_key))

    def _log_speed(self, known: np.ndarray, key: np.ndarray) -> np.ndarray:
        return np.clip(self.weights @ known + self.of_key.take(key), -10, 10)

    def _race(
        self, pages: LoggedPages, known: np.ndarray, key: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        speed, page = np.exp(self._log_speed(known, key)), pages.placements
        return _race(frozen(pages.batch.starts), page.starts, page.row, speed)


def _about_the_request(pages: LoggedPages, known: np.ndarray) -> np.ndarray:
    return known - [pages.batch.per_row(pages.request_mean(line)) for line in known]


def _at_random(pages: LoggedPages) -> np.ndarray:
    """The requests whose order is marked as a draw."""
    batch = pages.batch
    marked = np.broadcast_to(batch.numbers.get("randomised", 0) > 0, batch.rows)
    if "propensity" in batch.numbers:
        marked = marked | (batch.numbers["propensity"] < 0.5) & (batch.position == 1)
    return np.logical_or.reduceat(marked, batch.starts[:-1])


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
        time = doubt = 0.0
        for i in range(u64(page_starts[request]), u64(page_starts[request + 1])):
            row = u64(page_row[i])
            step = 1 / max(field, speed[row])
            time, doubt, field = time + step, doubt + step**2, field - speed[row]
            due[row] = wait[row] = speed[row] * time
            variance[row] = speed[row] ** 2 * doubt
        for i in range(u64(starts[request]), u64(starts[request + 1])):
            if due[i] < 0:
                due[i] = speed[i] * time
                wait[i], variance[i] = due[i] + 1, speed[i] ** 2 * doubt + 1
    return due, wait, variance
