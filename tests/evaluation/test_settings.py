import polars as pl
import pytest
from log_making import make_rows
from markets import vet, world

import rankreplay
from rankreplay.base.errors import InputError
from rankreplay.scenario.load import load_scenario

LOG = pl.DataFrame(make_rows(150))
NEW = {"policies": {"new": {"score": "p"}}}


@pytest.mark.parametrize("feature", ["Position", "position + 0", "2 * CLICK"])
def test_what_the_ranking_decided_is_no_feature(feature):
    with pytest.raises(InputError, match="the logged ranking decided"):
        rankreplay.run(NEW | {"clicks": {"features": [feature]}}, LOG)


def test_a_column_that_is_named_twice_counts_once():
    log = LOG.with_columns(device=pl.col("request") % 2)
    once, twice = (
        rankreplay.run(NEW | {"clicks": {"features": names}, "segments": names}, log).policies
        for names in (["device"], ["device", "device"])
    )
    assert once == twice


def test_a_setting_with_no_effect_is_noted():
    scenario = {"policies": {"new": {"score": "p", "hold": {"p": 0.1}}}}
    result = rankreplay.run(scenario | {"history": {"evaluate_from": 5}}, LOG, history=LOG)
    assert sum("has no effect" in note for note in result.notes) == 2


@pytest.mark.parametrize("click", ["label > 0", "Label"])
def test_a_history_takes_the_roles_of_the_log(click):
    misleading = LOG.with_columns(label="click", click=0)
    found = rankreplay.run(
        NEW | {"log": {"columns": {"click": click}}}, misleading, history=misleading
    )
    assert found.policies == rankreplay.run(NEW, LOG, history=LOG).policies


@pytest.mark.parametrize("name", ["new", "rank", "item"])
def test_a_ranking_has_its_scores_under_its_name(tmp_path, name):
    rank = pl.col("p").rank("ordinal", descending=True).over("request")
    scores = {"score": -pl.col("p"), "new": "p"} if name == "new" else {"score": "p", "rank": rank}
    LOG.select("request", "item", **scores).write_csv(tmp_path / "r.csv")
    policies = {name: {"ranking": str(tmp_path / "r.csv")}, "same": {"score": "p"}}
    found = rankreplay.run({"policies": policies}, LOG).policies
    assert found[name].offline.auc == found["same"].offline.auc


def test_a_constant_that_nothing_reads_is_noted():
    policies = {"new": {"score": "p ** power", "constants": {"powr": 2}}}
    notes = rankreplay.run({"constants": {"power": 1}, "policies": policies}, LOG).notes
    assert any("powr has no effect" in note and "'power'" in note for note in notes)


def test_a_negative_boost_is_refused():
    with pytest.raises(InputError, match="boost of -1"):
        rankreplay.run(NEW | {"rules": {"boost": -1}}, LOG)


def test_the_remainder_of_a_long_id_is_never_rounded():
    log = LOG.with_columns(user_hash=pl.col("request") + 2**60)
    with pytest.raises(InputError, match="remainder cannot be taken exactly"):
        rankreplay.run(NEW | {"log": {"filter": "abs(user_hash) % 2 == 0"}}, log)


def test_a_reward_need_not_fall_as_the_given_curve_of_clicks_does():
    market = world(requests=4_000, queries=100)
    more = {"clicks": {"curve": [1, 0.5, 0.33, 0.25]}, "rewards": {"shown": "1 + 0 * bid"}}
    policies = vet(market, "better", **more)[0].policies
    old, new = (policies[name].page.impressions_per_request for name in ("prod", "new"))
    assert policies["new"].outcomes["shown"].forecast.lift == pytest.approx(new / old - 1, abs=0.02)


def test_segments_have_their_weighted_shares():
    log = LOG.with_columns(odd=pl.col("request") % 2).with_columns(w=1 + 2 * pl.col("odd"))
    result = rankreplay.run(NEW | {"segments": ["odd"], "log": {"columns": {"weight": "w"}}}, log)
    weights = log.unique("request").group_by("odd").agg(pl.col("w").sum()).sort("w")["w"]
    shares = [one.share for one in result.policies["new"].segments["odd"]]
    assert shares[::-1] == pytest.approx((weights / weights.sum()).to_list())


def test_a_guardrail_that_cannot_be_judged_leaves_harm_open():
    policies = {
        "prod": {"score": "p_prod"},
        "new": {"score": "p_prod", "auction": {"pricing": "vcg"}},
    }
    for guardrails, judged in (({}, True), ({"revenue": -0.01}, False)):
        more = {"policies": policies, "decision": {"guardrails": guardrails}}
        result = vet(world(requests=4_000, queries=100), "better", **more)[0]
        assert result.policies["new"].judged is judged


def test_a_guardrail_on_both_sides_leaves_a_cost_a_cost():
    table = NEW | {"auction": {}, "rewards": {"orders": "conversion"}}
    rails = {"cost_per_conversion": {"min": -0.5, "max": 0.02}}
    scenario = load_scenario(table | {"decision": {"guardrails": rails}})
    assert scenario.sign_of("cost_per_conversion") == -1


def test_an_aggregated_history_keeps_its_counts():
    history = LOG.drop_nulls("position").select(
        "query", "item", "position", impressions=100, click=8
    )
    plain, coded = (
        rankreplay.run(NEW | {"log": {"columns": columns}}, LOG, history=history).policies
        for columns in ({}, {"click": "click > 0"})
    )
    assert plain == coded


def test_a_price_that_is_no_role_may_be_a_feature():
    more = {"log": {"columns": {"price": ""}}, "clicks": {"features": ["log(price)"]}}
    assert rankreplay.run(NEW | more, LOG.with_columns(price=pl.col("item") + 1)).click_model.fitted
