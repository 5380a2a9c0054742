"""The same inputs give the answers that obp and vw-estimators gave."""

import json
from pathlib import Path

import numpy as np
import pytest
from generated_logs import decisions, rankings

from rankreplay import ope

ANSWERS = json.loads(Path(__file__).with_name("answers.json").read_text())


def values(found, names):
    return {name: found[name].value for name in names}


def evaluate(log, **more):
    given = {name: log[name] for name in ("reward", "action", "position", "target", "predicted")}
    return ope.evaluate(**given, **more)


def test_decisions():
    log, expected = decisions(), ANSWERS["decisions"]
    thresholds = dict.fromkeys(("clipped_iw", "clipped_dr", "switch_dr", "shrunk_dr"), 3.0)
    found = evaluate(
        log,
        propensity=log["logger"],
        category=log["category"],
        estimators=expected,
        thresholds=thresholds,
    )
    assert values(found, expected) == pytest.approx(expected, abs=1e-9, rel=0)


def test_mixed_loggers():
    log, expected = decisions(), ANSWERS["mixed"]
    found = evaluate(log, propensity=ope.mix_loggers(log["each_logger"], log["writer"]))
    assert values(found, expected) == pytest.approx(expected, abs=1e-9, rel=0)


@pytest.mark.parametrize("views", [("item", "prefix"), ("item", "prefix", "slate")])
def test_rankings_in_any_row_order(views):
    order = np.random.default_rng(0).permutation(300)
    log, expected = {name: rows[order] for name, rows in rankings().items()}, ANSWERS["rankings"]
    found = ope.evaluate_rankings(
        request=log["request"],
        position=log["position"],
        reward=log["reward"],
        logger=ope.PageChances(*(log[f"logger_{view}"] for view in views)),
        target=ope.PageChances(*(log[f"target_{view}"] for view in views)),
        estimators=expected,
    )
    assert values(found, expected) == pytest.approx(expected, abs=1e-9, rel=0)
