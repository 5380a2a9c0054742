"""The fit's derivatives against finite differences, and its answers against known parameters."""

from dataclasses import replace

import numpy as np
import pytest

from rankreplay.clicks import kernels
from rankreplay.clicks.crowding import Crowding
from rankreplay.clicks.design import Columns
from rankreplay.clicks.effects import KeyEffects
from rankreplay.clicks.fit import Fit, Rows, Training, fit
from rankreplay.clicks.parameters import Parameters
from rankreplay.replay import Placements

CURVE = np.array([1, 1, 0.5, 0.3])


def problem(size, after_click=1.0):
    random = np.random.default_rng(0)
    spline = random.uniform(0, kernels.KNOTS - 1, (1, size)).astype(np.float32)
    linear = random.normal(size=(2, size)).astype(np.float32)
    position = random.integers(1, 4, size).astype(np.int16)
    above = (position > 1) & (random.random(size) < 0.2)
    key = np.r_[np.arange(size // 50), random.integers(0, size // 100, size - size // 50)]
    chance = np.exp(-3.4 + 0.2 * spline[0] + 0.3 * linear[0]) * CURVE[position]
    chance *= after_click**above * random.gamma(8, 1 / 8, key.max() + 1)[key]
    rows = Rows(Columns(spline, linear, None, None), position, above)
    data = Training(rows, key, (random.random(size) < chance).astype(float), np.ones(size), None)
    return data, Parameters([1.0], 2, 0.05, 3, 3, None)


def test_slope_and_curvature_match_finite_differences():
    data, parameters = problem(3_000)
    random = np.random.default_rng(1)
    theta = parameters.centre + 0.1 * random.normal(size=parameters.size)
    theta[-3:] = 0
    slope, curvature = Fit(data, parameters, theta, 0.2).slope_and_curvature()
    step = 1e-6 * random.normal(size=parameters.size)
    ahead, behind = (Fit(data, parameters, theta + side * step, 0.2) for side in (1, -1))
    assert ahead.log_posterior - behind.log_posterior == pytest.approx(2 * slope @ step, rel=1e-5)
    step[-3:] = 0  # With trust held at zero the model is log-linear, and the curvature exact.
    ahead, behind = (Fit(data, parameters, theta + side * step, 0.2) for side in (1, -1))
    bend = (behind.slope() - ahead.slope())[:-3]
    assert bend == pytest.approx(2 * (curvature @ step)[:-3], rel=1e-4, abs=1e-9)


def test_the_fit_finds_known_parameters():
    found, _ = fit(*problem(300_000, after_click=0.4))
    behaviour = found.parameters.behaviour(found.theta)
    assert behaviour.curve[1:] == pytest.approx(CURVE[1:], abs=0.05)
    assert behaviour.after_click[2:] == pytest.approx([0.4, 0.4], abs=0.07)
    assert found.variance == pytest.approx(1 / 8, abs=0.025)


def test_reading_down_a_page_by_hand_and_back_up():
    starts, at, position = (
        np.array([0, 3]),
        np.arange(3, dtype=np.int32),
        np.array([1, 2, 3], np.int16),
    )
    kept, trust, worth = np.full(4, 0.25), np.full(4, 0.1), np.array([1.0, 2, 5])

    def read(effect):
        base = np.array([0.3, 0.1, 0.4])
        return kernels.read_down(starts, at, position, base, effect, CURVE, kept, trust)

    chance, untouched = read(np.ones(3))
    assert chance == pytest.approx([0.4, 0.1 * (0.6 + 0.4 / 4), 0.15 * (0.54 + 0.46 / 4)])
    slope = kernels.read_up(starts, worth, np.array([0.4, 0.1, 0.15]), untouched, kept[1:])
    nudged = [worth @ (read(np.exp(1e-7 * one))[0] - chance) / 1e-7 for one in np.eye(3)]
    assert slope == pytest.approx(nudged, rel=1e-5)


def test_crowding_lowers_what_lies_below_more_appeal_than_usual():
    pages = Placements(np.array([0, 3, 5]), np.arange(5), np.array([1, 2, 3, 1, 2], np.int16))
    base = np.array([0.3, 0.1, 0.4, 0.1, 0.2])
    crowding = replace(Crowding.of(pages, base, 4), slope=-1.0)
    assert crowding.usual[1:] == pytest.approx([0, 0.2, 0.4, 0.4])
    assert crowding.lowered(pages, base) == pytest.approx(base * np.exp([0, -0.1, 0, 0, 0.1]))


def test_history_is_shrunk_and_an_unseen_key_learns_from_its_item():
    alone = KeyEffects.learn(np.array([30.0, 10]), np.array([20.0, 20]), 0.1, [])
    assert alone.mean == pytest.approx([(10 + 30) / (10 + 20), (10 + 10) / (10 + 20)])
    query, item = np.divmod(np.arange(400), 20)
    expected = np.r_[0, np.full(399, 30.0)]
    clicks = expected * np.where(item % 2 == 0, 1.5, 0.5)
    parts = [query, item]
    assert KeyEffects.learn(clicks, expected, 0.25, parts).mean[0] == pytest.approx(1.5, abs=0.08)
