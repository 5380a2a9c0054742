import polars as pl
import pytest
from markets import world

from rankreplay import InputError
from rankreplay.simulator import CHANGES, Marketplace, Simulation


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
    with pytest.raises(InputError, match="Choose position, cascade, trust"):
        Marketplace(users="scanning")


@pytest.mark.parametrize(
    ("users", "clicks", "lift"),
    [
        ("position", 271, 0.040470371326),
        ("cascade", 280, 0.035213578645),
        ("trust", 326, 0.034102648665),
    ],
)
def test_a_seed_gives_what_it_gave_in_version_0_1(users, clicks, lift):
    simulation = Simulation(Marketplace(1_000, users, seed=3, exploration=0.1))
    assert simulation.log["click"].sum() == clicks
    assert simulation.lift(CHANGES["better"](simulation))["revenue"] == pytest.approx(lift)


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"seed": 2**64}, "seed"), ({"slots": 1_001}, "1,000 slots"), ({"slots": 1_000}, "million")],
)
def test_a_marketplace_past_its_limits_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        Marketplace(**settings)
