import numpy as np
import polars as pl
import pytest
from markets import world

from rankreplay import InputError
from rankreplay.simulator import CHANGES, Marketplace, Simulation, users


def test_a_cascade_user_by_hand():
    satisfied = 0.55 + 0.4 * 0.5
    chances = users.click_chances("cascade", np.array([[0.25, 0.1, 0]]))
    assert chances[0] == pytest.approx([0.25, 0.8 * (1 - 0.25 * satisfied) * 0.1, 0])


@pytest.mark.parametrize("kind", ["position", "cascade", "trust"])
def test_drawn_clicks_average_to_the_exact_chances(kind):
    appeal = np.tile([0.3, 0.05, 0.4, 0.0], (200_000, 1))
    drawn = users.draw_clicks(kind, appeal, np.random.default_rng(0)).mean(axis=0)
    assert drawn == pytest.approx(users.click_chances(kind, appeal[:1])[0], abs=0.004)


def test_the_log_and_an_ab_test_match_the_exact_values():
    simulation = world()
    exact = simulation.value(simulation.production)
    assert simulation.log["click"].sum() / 20_000 == pytest.approx(exact["clicks"], rel=0.05)
    worse = CHANGES["low_end_inflated"](simulation)
    arm = simulation.ab_test({"a": simulation.production, "b": worse}).filter(pl.col("arm") == "b")
    clicks = arm["click"].sum() / arm["request"].n_unique()
    assert clicks == pytest.approx(simulation.value(worse)["clicks"], rel=0.08)


def test_an_exploring_logger_reports_true_propensities():
    shown = world(exploration=0.3).log.filter(pl.col("position") == 1)
    assert (1 / shown["propensity"]).mean() == pytest.approx(10, rel=0.05)


def test_a_seed_repeats_and_bad_settings_are_refused():
    assert Simulation(Marketplace(requests=50)).log.equals(Simulation(Marketplace(requests=50)).log)
    with pytest.raises(InputError, match="position, cascade or trust"):
        Marketplace(users="scanning")
