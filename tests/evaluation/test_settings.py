import polars as pl
import pytest
from log_making import make_rows

import rankreplay
from rankreplay.base.errors import InputError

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
