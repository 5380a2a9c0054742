"""Each policy's chances, against a list of every page that it could draw."""

from itertools import permutations

import numpy as np
import pytest

from rankreplay.replay.stochastic import EpsilonGreedy, Softmax

POLICIES = [Softmax(1.0), Softmax(0.02), EpsilonGreedy(0.3), EpsilonGreedy(0), EpsilonGreedy(1)]
SCORES = [
    [0.3, -1.2, 2.0, 0.9, 0.1, 1.4],
    [1.0, 1.0, 0.0, 1.0, 0.0],
    [5.0],
    [40.0, -np.inf, 0.0, -30.0],
    [2.0, 2.0],
]


def draw_by_draw(policy, score, page):
    left, chances = [i for i in range(len(score)) if score[i] > -np.inf], []
    for item in page:
        behind = np.array([score[i] for i in left]) - max(score[i] for i in left)
        if isinstance(policy, Softmax):
            odds = np.exp(behind / policy.temperature)
        else:
            best = behind == 0
            odds = policy.epsilon / len(left) + (1 - policy.epsilon) * best / best.sum()
        chances.append(odds[left.index(item)] / odds.sum())
        left.remove(item)
    return chances


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("slots", [1, 3, 6])
def test_chance_of_each_slot(policy, slots):
    expected = []
    for score in SCORES:
        chances = np.zeros((len(score), slots))
        drawable = np.flatnonzero(np.isfinite(score))
        for page in permutations(drawable, min(slots, drawable.size)):
            chances[page, range(len(page))] += np.prod(draw_by_draw(policy, score, page))
        expected.append(chances)
    starts = np.cumsum([0, *map(len, SCORES)])
    found = policy.chances(starts, np.concatenate(SCORES), slots)
    np.testing.assert_allclose(found, np.vstack(expected), atol=1e-7)


@pytest.mark.parametrize("policy", POLICIES)
def test_chance_of_each_draw(policy):
    for score, page in ((SCORES[0], [3, 2, 1]), (SCORES[1], [3, 2, 0, 1]), (SCORES[3], [0, 3])):
        slot = np.zeros(len(score), int)
        slot[page] = np.arange(1, len(page) + 1)
        found = policy.draws(np.array([0, len(score)]), np.array(score), slot)
        np.testing.assert_allclose(found[page], draw_by_draw(policy, score, page), rtol=1e-9)


def test_a_cold_softmax_sorts():
    found = Softmax(1e-6).chances(np.array([0, 40]), -np.arange(40.0), 30)
    np.testing.assert_allclose(found, np.eye(40, 30), atol=1e-7)


def test_a_long_page_fills_every_slot():
    score = np.random.default_rng(0).normal(0, 3, 200)
    for policy in (Softmax(), EpsilonGreedy(0.1)):
        found = policy.chances(np.array([0, 200]), score, 20)
        np.testing.assert_allclose(found.sum(axis=0), 1, atol=1e-6)
