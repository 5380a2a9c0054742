"""Scenarios on logs with propensities, against sums by hand and against known truth."""

import pickle
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from places import DATA, needs_data

import rankreplay
from rankreplay.base.errors import InputError
from rankreplay.evaluation import off_policy
from rankreplay.evaluation.off_policy import weighting
from rankreplay.evaluation.opening import open_inputs
from rankreplay.logs.batches import partition
from rankreplay.scenario.load import load_scenario

ITEMS = ["007", "7", "b", "c"]
RATES = np.array([[0.05, 0.1, 0.2, 0.4], [0.3, 0.1, 0.2, 0.1]])  # By device and item.
TARGET = np.array([0.1, 0.1, 0.2, 0.6])
CURVE = np.array([1.0, 0.5])


def decisions(rows=6000, loggers=((0.4, 0.3, 0.2, 0.1), (0.4, 0.3, 0.2, 0.1))):
    """One decision a row. The logger's probabilities may depend on the device."""
    random = np.random.default_rng(0)
    device = (random.random(rows) < 0.25).astype(int)
    probabilities = np.array(loggers)[device]
    item = (probabilities.cumsum(axis=1)[:, :-1] < random.random((rows, 1))).sum(axis=1)
    click = random.random(rows) < RATES[device, item]
    return pl.DataFrame(
        {
            "item": np.array(ITEMS)[item],
            "click": click.astype(int),
            "propensity": probabilities[np.arange(rows), item],
            "device": np.array(["phone", "desk"])[device],
            "p_new": TARGET[item],
            "profit": click * 10.0 - 1,
        }
    )


TRUTH = np.array([0.75, 0.25]) @ RATES @ TARGET


@pytest.fixture
def table(tmp_path):
    pl.DataFrame({"item": ITEMS, "probability": TARGET}).write_csv(tmp_path / "table.csv")
    return {"policies": {"new": {"table": str(tmp_path / "table.csv"), "held_out": True}}}


def new(scenario, log):
    return rankreplay.run(scenario, log)["policies"]["new"]


def covers(found, truth):
    return found["low"] <= truth <= found["high"]


def test_a_table_and_its_probability_column_agree_with_the_sums(table):
    log = decisions()
    weight = (log["p_new"] / log["propensity"]).to_numpy()
    by_table = new(table | {"off_policy": {"features": ["device"], "model": "linear"}}, log)
    by_column = new({"policies": {"new": {"probability": "p_new", "held_out": True}}}, log)
    for found in (by_table, by_column):
        clicks = found["outcomes"]["clicks"]
        assert clicks["iw"]["value"] == pytest.approx(np.mean(weight * log["click"].to_numpy()))
        assert clicks["sniw"]["value"] == pytest.approx(np.average(log["click"], weights=weight))
        assert covers(clicks["forecast"], TRUTH)
        assert found["verdict"] == "promising"
    assert covers(by_table["outcomes"]["clicks"]["dr"], TRUTH)
    assert by_column["outcomes"]["clicks"]["dr"]["value"] is None


def test_batches_and_row_order_change_nothing(table, monkeypatch):
    scenario = table | {"off_policy": {"estimators": ["switch_dr", "weighted_dm"]}}
    log = decisions(2000).with_row_index("user")
    whole = new(scenario, log)["outcomes"]["clicks"]
    monkeypatch.setattr(partition, "BATCH_ROWS", 300)
    batched = new(scenario, log.reverse())["outcomes"]["clicks"]
    for name in whole.keys() - {"history"}:
        assert batched[name] == pytest.approx(whole[name], rel=1e-4)


def test_aggregated_rows_give_the_same_values(table):
    log = decisions()
    counted = log.group_by("item", "propensity", "device").agg(
        pl.sum("click"), impressions=pl.len()
    )
    rows, groups = (new(table, one)["outcomes"]["clicks"] for one in (log, counted))
    for name in ("iw", "sniw"):
        assert groups[name]["value"] == pytest.approx(rows[name]["value"])


def test_segments_and_a_reward_that_can_be_negative(table):
    scenario = table | {"segments": ["device"], "rewards": {"profit": "profit"}}
    found = new(scenario | {"decision": {"metric": "profit"}}, decisions(20_000))
    assert covers(found["outcomes"]["profit"]["forecast"], 10 * TRUTH - 1)
    assert found["verdict"] == "promising"
    lifts = RATES @ TARGET / (RATES @ [0.4, 0.3, 0.2, 0.1]) - 1
    for segment, lift, name in zip(
        found["segments"]["device"], lifts, ("phone", "desk"), strict=True
    ):
        assert segment["value"] == name
        assert segment["clicks"]["lift_low"] < lift < segment["clicks"]["lift_high"]


@pytest.mark.parametrize("as_table", [True, False])
def test_what_the_logger_never_explores_is_bounded(table, as_table):
    log = decisions(loggers=[(0.5, 0.3, 0.2, 0.0)] * 2)
    found = new(table if as_table else {"policies": {"new": {"probability": "p_new"}}}, log)
    clicks = found["outcomes"]["clicks"]
    assert found["unsupported_share"] == pytest.approx(0.6, abs=0.02)
    assert clicks["iw"]["value"] < TRUTH
    assert clicks["iw"]["high"] is clicks["iw"]["lift_high"] is None
    for name in ("forecast", "sniw", "dm", "dr")[: 4 if as_table else 2]:
        assert covers(clicks[name], TRUTH)
    assert found["verdict"] == "inconclusive"


def test_wrong_propensities_earn_no_verdict(table):
    found = new(table | {"log": {"columns": {"propensity": "propensity / 3"}}}, decisions())
    assert found["verdict"] == "inconclusive"
    assert "propensities do not fit" in found["reason"]


def test_estimated_propensities_are_labelled(table):
    log = decisions(20_000, [(0.1, 0.1, 0.1, 0.7), (0.6, 0.2, 0.1, 0.1)]).drop("propensity")
    source = {"propensities": {"estimate": "logistic", "features": ["device"]}}
    found = new(table | source, log)
    assert covers(found["outcomes"]["clicks"]["iw"], TRUTH)
    assert found["off_policy"]["propensities"] == "estimated"
    assert found["verdict"] != "promising"


def test_loggers_that_each_miss_items_cover_them_together(table):
    loggers = np.array([(0.5, 0.5, 0, 0), (0, 0, 0.5, 0.5)])
    parts = [decisions(rows, [own] * 2) for rows, own in zip((2000, 6000), loggers, strict=True)]
    log = pl.concat(p.with_columns(arm=pl.lit(n)) for p, n in zip(parts, "ab", strict=True))
    policies = {"a": {"probability": "0.5 * (item in ['007', '7'])"}}
    policies["b"] = {"probability": "0.5 * (item in ['b', 'c'])"}
    scenario = {"policies": policies | table["policies"], "propensities": {"logger": ["a", "b"]}}
    mixture = np.where(log["arm"] == "a", 0.125, 0.375)
    found = new(scenario, log)["outcomes"]["clicks"]["iw"]
    assert found["value"] == pytest.approx((log["p_new"] / mixture * log["click"]).mean())
    with pytest.raises(InputError, match="names the logger 'z'"):
        new(scenario, log.with_columns(pl.col("arm").replace("a", "z")))


def test_marginal_weights_over_categories(table, tmp_path):
    pl.DataFrame({"item": ITEMS, "kind": list("xxyy")}).write_csv(tmp_path / "items.csv")
    asked = {
        "estimators": ["marginal_iw"],
        "items": str(tmp_path / "items.csv"),
        "category": "kind",
    }
    log = decisions()
    weight = np.where(log["item"].is_in(ITEMS[:2]), 0.2 / 0.7, 0.8 / 0.3)
    found = new(table | {"off_policy": asked}, log)["outcomes"]["clicks"]["marginal_iw"]
    assert found["value"] == pytest.approx((log["click"] * weight).mean())


def page_probabilities(score):
    """Each two-slot page of four candidates, and its softmax chance on each request."""
    odds, pages = np.exp(score), np.array(list(permutations(range(4), 2)))
    first, second, whole = odds[:, pages[:, 0]], odds[:, pages[:, 1]], odds.sum(1, keepdims=True)
    return pages, first / whole * second / (whole - first)


def ranked(requests=8000, positions=(1, 2)):
    """A softmax logger, and the true clicks of a softmax and of a greedy policy on `s_new`."""
    random = np.random.default_rng(1)
    rate, old = random.uniform(0, 0.6, (requests, 4)), random.normal(0, 0.7, (requests, 4))
    score = 4 * rate + random.normal(0, 0.3, rate.shape)
    shown = np.argsort(-old - random.gumbel(size=old.shape), axis=1)[:, :2]
    position, attention = np.full(rate.shape, np.nan), np.zeros(rate.shape)
    np.put_along_axis(position, shown, np.array(positions), axis=1)
    np.put_along_axis(attention, shown, CURVE, axis=1)
    log = pl.DataFrame(
        {
            "request": np.repeat(np.arange(requests), 4),
            "item": ITEMS * requests,
            "position": pl.Series(position.ravel(), nan_to_null=True),
            "click": (random.random(rate.shape) < rate * attention).astype(int).ravel(),
            "s_old": old.ravel(),
            "s_new": score.ravel(),
        }
    )
    pages, probabilities = page_probabilities(score)
    greedy = np.take_along_axis(rate, np.argsort(-score, axis=1)[:, :2], axis=1) @ CURVE
    return log, (probabilities * (rate[:, pages] @ CURVE)).sum(1).mean(), greedy.mean()


RANKED = {
    "baseline": "old",
    "clicks": {"curve": [1, 0.5]},
    "propensities": {"logger": "old"},
    "policies": {
        "old": {"score": "s_old", "softmax": 1},
        "new": {"score": "s_new", "softmax": 1, "held_out": True},
    },
}
FOR_PAGES = ["slate_iw", "slate_sniw", "prefix_iw", "exposure_iw", "pseudo_inverse"]


def test_every_ranking_estimator_finds_the_truth():
    log, softmax, greedy = ranked()
    asked = {"estimators": FOR_PAGES, "features": ["s_new"], "model": "logistic"}
    policies = RANKED["policies"] | {"greedy": {"score": "s_new", "epsilon": 0}}
    result = rankreplay.run(RANKED | {"off_policy": asked, "policies": policies}, log)["policies"]
    for name in ("forecast", "iw", "sniw", "dr", *FOR_PAGES):
        for policy, truth in (("new", softmax), ("greedy", greedy)):
            found = result[policy]["outcomes"]["clicks"][name]
            assert abs(found["value"] - truth) < 3 * found["se"] < 0.25 * truth, (name, policy)
        own = result["old"]["outcomes"]["clicks"][name]["value"]
        assert own == pytest.approx(log["click"].sum() / 8000, rel=0.02 if "r" in name else 1e-6)
    assert result["new"]["verdict"] == "promising"
    assert result["new"]["offline"]["auc"] > result["old"]["offline"]["auc"]


def test_a_replayed_policy_gains_the_estimators_that_are_asked_for():
    log, _, _ = ranked(500)
    policies = RANKED["policies"] | {"new": {"score": "s_new"}}
    policies["greedy"] = {"score": "s_new", "epsilon": 0}
    asked = {"policies": policies, "baseline": "logged", "off_policy": {"estimators": FOR_PAGES}}
    result = rankreplay.run(RANKED | asked, log)["policies"]
    replayed, drawn = (result[name]["outcomes"]["clicks"] for name in ("new", "greedy"))
    assert replayed["history"]["value"] > 0
    for name in ("iw", "dr", *FOR_PAGES):
        assert replayed[name] == pytest.approx(drawn[name], rel=1e-6)


def test_a_table_is_not_modelled_on_features_of_the_logged_item(table):
    scenario = RANKED | {"policies": RANKED["policies"] | table["policies"]}
    log = ranked(300)[0]
    assert new(scenario, log)["outcomes"]["clicks"]["dr"]["value"] > 0
    clicks = new(scenario | {"off_policy": {"features": ["s_new"]}}, log)["outcomes"]["clicks"]
    assert clicks["dr"]["value"] is None
    assert clicks["forecast"]["value"] > 0


def test_deep_pages_in_pieces_give_the_same_values(monkeypatch):
    log = ranked(300)[0]
    whole = new(RANKED, log)["outcomes"]["clicks"]["dr"]
    monkeypatch.setattr(weighting, "_PROBABILITIES_AT_ONCE", 500)
    assert new(RANKED, log)["outcomes"]["clicks"]["dr"] == pytest.approx(whole)


def test_a_gap_in_the_positions_stays():
    plain, gapped = (ranked(500, positions)[0] for positions in ((1, 2), (1, 3)))
    values = [new(RANKED, log)["outcomes"]["clicks"]["iw"]["value"] for log in (plain, gapped)]
    assert values[0] == pytest.approx(values[1])


def test_a_ranking_logger_is_estimated_from_its_features():
    log, softmax, _ = ranked()
    source = {"propensities": {"estimate": "logistic", "features": ["s_old"]}}
    known, estimated = (new(RANKED | more, log)["outcomes"]["clicks"] for more in ({}, source))
    assert estimated["iw"]["value"] == pytest.approx(known["iw"]["value"], rel=0.02)
    assert covers(estimated["forecast"], softmax)


def test_a_logger_that_could_not_have_written_the_log_is_refused():
    policies = RANKED["policies"] | {"old": {"score": "s_old", "epsilon": 0}}
    with pytest.raises(InputError, match=r"request \d+, item .* which its logger could never do"):
        new(RANKED | {"policies": policies}, ranked(50)[0])


@pytest.mark.parametrize("bad", [0.0, 1.25, -2.3, None])
def test_a_bad_propensity_is_refused(table, bad):
    log = decisions(20)
    log[3, "propensity"] = bad
    with pytest.raises(InputError, match=r"(?s)(?=.*propensity)(?=.*[Rr]ow)"):
        new(table, log)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"log": {"columns": {"propensity": "pscore"}}}, "pscore"),
        ({"log": {"columns": {"propensity": ""}}}, "needs propensities"),
        ({"off_policy": {"estimators": ["swich_dr"]}}, "Did you mean 'switch_dr'"),
        ({"off_policy": {"model": "forrest"}}, "Did you mean 'forest'"),
        ({"off_policy": {"model": "lambdamart"}}, "more than one shown row"),
        ({"propensities": {"logger": "old"}}, "is not a policy"),
        ({"policies": {"new": {"score": "p_new", "softmax": 1}}}, "no request column"),
        ({"policies": {"new": {"probability": "p_new", "epsilon": 0.1}}}, "a score to draw"),
        ({"policies": {"new": {"probability": "3 * p_new"}}}, "policies.new.probability"),
    ],
)
def test_bad_scenarios_are_refused(table, change, message):
    with pytest.raises(InputError, match=message):
        new(table | change, decisions(200))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,probability\nb,0.5\nc,0.4\n", "add up to 0.9"),
        ("item,probability\nb,0.5\nb,0.5\n", "row 2 .* earlier row"),
        ("item,probability\nb,1.5\nc,-0.5\n", "row 1 .* not from 0 to 1"),
        ("item,probability\nb,1\nc,\n", "row 2 .* not a number"),
        ("item,position,probability\nb,0,1\n", "row 1 .* whole number from 1"),
        ("item,prob\nb,1\n", "no column 'probability'"),
    ],
)
def test_bad_tables_are_refused(table, tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        new(table, decisions(200))


def test_a_table_of_other_ids_is_refused(table, tmp_path):
    (tmp_path / "table.csv").write_text("item,probability\nitem-b,0.5\nitem-c,0.5\n")
    with pytest.raises(InputError, match="lists no item that the log has shown"):
        new(table, decisions(200))


@needs_data
def test_the_open_bandit_sample_is_too_small_to_tell():
    columns = {"item": "item_id", "propensity": "propensity_score"}
    scenario = {
        "log": {"path": str(DATA / "obd/random_all.csv.gz"), "columns": columns},
        "policies": {"new": {"table": str(DATA / "obd/bts_target_all.csv")}},
    }
    found = new(scenario, None)
    clicks = found["outcomes"]["clicks"]
    assert clicks["iw"]["value"] == pytest.approx(0.00455288)
    assert all(covers(clicks[name], 0.0042) for name in ("forecast", "dm", "iw", "sniw", "dr"))
    assert found["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("change", "judged", "supplemented"),
    [
        ({}, ("old", "new"), ()),
        ({"baseline": "logged"}, ("old",), ("logged", "new")),
    ],
)
def test_a_replayed_policy_is_judged_by_weights_only_against_a_drawn_one(
    change, judged, supplemented
):
    policies = RANKED["policies"] | {"new": {"score": "s_new"}}
    with open_inputs(
        load_scenario(RANKED | {"policies": policies} | change), ranked(50)[0]
    ) as inputs:
        assert off_policy.select(inputs) == off_policy.Selection(judged, supplemented)


def test_the_three_steps_survive_pickling():
    log, softmax, _ = ranked(2000)
    with open_inputs(load_scenario(RANKED), log) as inputs:
        prepared = pickle.loads(pickle.dumps(off_policy.prepare(inputs, ["new"], None)))
        parts = pickle.loads(pickle.dumps(list(inputs.log.map(prepared.totals))))
    found = off_policy.conclude(prepared, sum(parts, off_policy.WeightedTotals()), "new")
    clicks = found.estimates["clicks"]["forecast"]
    assert abs(clicks.value - softmax) < 4 * clicks.se
    assert found.off_policy.propensities == "derived"


def test_pseudo_inverse_gives_no_figure_for_a_shorter_page():
    policies = RANKED["policies"] | {"new": {"score": "s_new", "softmax": 1, "slots": 1}}
    asked = {"off_policy": {"estimators": ["pseudo_inverse"]}, "policies": policies}
    found = rankreplay.run(RANKED | asked, ranked()[0])["policies"]["new"]["outcomes"]["clicks"]
    assert found["iw"]["value"] > 0
    assert found.get("pseudo_inverse", {}).get("value") is None


@pytest.mark.parametrize("more", [{"slots": 1}, {"rules": {"filter": "profit"}}])
def test_stated_probabilities_take_no_rules(more):
    policy = {"probability": "p_new"}
    with pytest.raises(InputError, match="states its probabilities"):
        rankreplay.run({"policies": {"new": policy | more}}, decisions(300))
    notes = rankreplay.run({"policies": {"new": policy}} | more, decisions(300)).notes
    assert any("has no effect on new" in note for note in notes)
