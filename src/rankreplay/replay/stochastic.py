"""Policies that draw a page at random from scores, one slot after another, without replacement.

Request `r` holds rows `starts[r]` to `starts[r + 1]`. A score of minus infinity is never drawn.
"""

import math
from dataclasses import dataclass

import numpy as np

from rankreplay.base.jit import frozen, inline, kernel
from rankreplay.base.sorting import sort_best_first


@dataclass(frozen=True)
class Softmax:
    """Each draw picks in proportion to exp(score / temperature) (Plackett 1975; Luce 1959)."""

    temperature: float = 1.0

    def chances(self, starts: np.ndarray, score: np.ndarray, slots: int) -> np.ndarray:
        """(rows, slots): each candidate's probability of each slot."""
        return _softmax_slots(frozen(starts, np.int64), frozen(score / self.temperature), slots)

    def draws(self, starts: np.ndarray, score: np.ndarray, slot: np.ndarray) -> np.ndarray:
        """Each row's probability of its `slot` (from 1; 0 if unshown), given the rows above it."""
        return _draws(*_arrays(starts, score / self.temperature, slot), -1.0)


@dataclass(frozen=True)
class EpsilonGreedy:
    """Each draw is uniform with probability epsilon, and else the best left. Ties share alike."""

    epsilon: float

    def chances(self, starts: np.ndarray, score: np.ndarray, slots: int) -> np.ndarray:
        """(rows, slots): each candidate's probability of each slot."""
        return _greedy_slots(*_arrays(starts, score)[:2], slots, float(self.epsilon))

    def draws(self, starts: np.ndarray, score: np.ndarray, slot: np.ndarray) -> np.ndarray:
        """Each row's probability of its `slot` (from 1; 0 if unshown), given the rows above it."""
        return _draws(*_arrays(starts, score, slot), float(self.epsilon))


Randomiser = Softmax | EpsilonGreedy


def _arrays(
    starts: np.ndarray, score: np.ndarray, slot: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    slot = np.empty(0) if slot is None else slot
    return frozen(starts, np.int64), frozen(score, np.float64), frozen(slot, np.int32)


@kernel
def _draws(starts: np.ndarray, score: np.ndarray, slot: np.ndarray, epsilon: float) -> np.ndarray:
    """A negative epsilon stands for the softmax."""
    probability = np.zeros(score.size)
    for request in range(starts.size - 1):
        rows = range(starts[request], starts[request + 1])
        for row in rows:
            if slot[row] == 0 or score[row] == -np.inf:
                continue
            best, left, tied, odds = -np.inf, 0, 0, 0.0
            for other in rows:
                if not 0 < slot[other] < slot[row] and score[other] > -np.inf:
                    tied = 1 if score[other] > best else tied + (score[other] == best)
                    best, left = max(best, score[other]), left + 1
                    if epsilon < 0:
                        odds += math.exp(score[other] - score[row])
            greedy = epsilon / left + (1 - epsilon) * (score[row] == best) / tied
            probability[row] = 1 / odds if epsilon < 0 else greedy
    return probability


@inline
def _best_first(order: np.ndarray, score: np.ndarray, first: int, end: int) -> int:
    """Fill `order` with the rows that can be drawn, and count them."""
    count = 0
    for row in range(first, end):
        order[count] = row
        count += score[row] > -np.inf
    sort_best_first(order, score, count)
    return count


@kernel
def _greedy_slots(starts: np.ndarray, score: np.ndarray, slots: int, epsilon: float) -> np.ndarray:
    """Follow, for each candidate, how many better ones have been drawn so far."""
    probabilities = np.zeros((score.size, slots))
    order, gone = np.empty(score.size + 1, np.int64), np.empty(slots + 1)
    for request in range(starts.size - 1):
        count = _best_first(order, score, starts[request], starts[request + 1])
        lead = 0  # The first of a run of ties gathers the run's probabilities, then shares them.
        for rank in range(count):
            gone[:] = 0.0
            gone[0] = 1.0
            for slot in range(min(slots, count)):
                left = count - slot
                for drawn in range(min(slot, rank), -1, -1):
                    better, here = rank - drawn, gone[drawn]
                    taken = epsilon / left + (1 - epsilon) * (better == 0)
                    passed = epsilon * better / left + (1 - epsilon) * (better > 0)
                    probabilities[order[lead], slot] += here * taken
                    gone[drawn + 1] += here * passed
                    gone[drawn] = here * epsilon * (left - 1 - better) / left
            if rank + 1 == count or score[order[rank + 1]] != score[order[lead]]:
                for tied in range(rank, lead - 1, -1):
                    for slot in range(slots):
                        probabilities[order[tied], slot] = probabilities[order[lead], slot] / (
                            rank + 1 - lead
                        )
                lead = rank + 1
    return probabilities


@kernel
def _softmax_slots(starts: np.ndarray, score: np.ndarray, slots: int) -> np.ndarray:
    """The draws are a race of exponential clocks with rates exp(score). A candidate takes slot k
    if it rings when k - 1 others have. The trapezoid rule in log time integrates that to 1e-8."""
    probabilities = np.zeros((score.size, slots))
    widest = 0
    for request in range(starts.size - 1):
        widest = max(widest, starts[request + 1] - starts[request])
    order, level = np.empty(widest + 1, np.int64), np.zeros(widest)
    waiting, ringing = np.empty(widest), np.empty(widest)
    # The probability that k of the better candidates have rung, and that k of the worse have.
    better, worse = np.zeros((widest + 1, slots)), np.empty(slots)
    better[0, 0] = 1.0
    for request in range(starts.size - 1):
        count = _best_first(order, score, starts[request], starts[request + 1])
        depth, whole = min(slots, count), 0.0
        for i in range(count):
            if i:  # A gap beyond 30 moves no probability by more than 1e-13.
                level[i] = level[i - 1] - min(score[order[i - 1]] - score[order[i]], 30.0)
            probabilities[order[i], 0] = math.exp(level[i])
            whole += probabilities[order[i], 0]
        for i in range(count):
            probabilities[order[i], 0] /= whole
        if depth < 2:
            continue
        step = min(0.4, 0.7 / math.sqrt(depth))
        log_time = math.log(1e-4 / whole)
        while log_time + level[depth - 1] < 3.2:
            for i in range(count):
                due = math.exp(min(level[i] + log_time, 5.0))
                wait = waiting[i] = math.exp(-due)
                ringing[i] = step * due * wait
                better[i + 1, 0] = better[i, 0] * wait
                for k in range(1, depth):
                    better[i + 1, k] = better[i, k] * wait + better[i, k - 1] * (1 - wait)
            worse[:] = 0.0
            worse[0] = 1.0
            for i in range(count - 1, -1, -1):
                wait = waiting[i]
                for k in range(depth - 1, 0, -1):
                    others = 0.0
                    for j in range(k + 1):
                        others += better[i, j] * worse[k - j]
                    probabilities[order[i], k] += ringing[i] * others
                    worse[k] = worse[k] * wait + worse[k - 1] * (1 - wait)
                worse[0] *= wait
            log_time += step
    return probabilities
