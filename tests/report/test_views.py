"""What every medium must say."""

import json
import re
from html import unescape

import pytest
from reports import FORMAT_1, SCENARIO, with_candidates

import rankreplay
from rankreplay import RunResult
from rankreplay.report.views.search import path_chart
from rankreplay.results.tune import Trial

FAILED = {"name": "sampling", "passed": False, "value": None, "detail": "Pages were cut short."}


def edited(kind, /, **changes):
    saved = json.loads(FORMAT_1[kind].read_text())
    return type(rankreplay.load(FORMAT_1[kind])).model_validate(saved | changes)


def media(result):
    """The words of the terminal, the Markdown and the page, each on one line."""
    page = unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", result.to_html(), flags=re.S))
    markdown = re.sub(r"[|\\]", "", result.to_markdown())
    return [" ".join(text.split()) for text in (str(result), markdown, page)]


def with_lifts(tree, ends):
    """The same ends on every lift that has an interval."""
    if isinstance(tree, list):
        return [with_lifts(inner, ends) for inner in tree]
    if not isinstance(tree, dict):
        return tree
    own = (
        dict(zip(("lift", "lift_low", "lift_high"), ends, strict=True))
        if "lift_low" in tree
        else {}
    )
    return {key: with_lifts(inner, ends) for key, inner in tree.items()} | own


@pytest.mark.parametrize("kind", ["run", "sweep", "tune", "backtest"])
def test_a_failed_check_comes_first_and_the_columns_are_shown(kind):
    result = edited(kind, checks=[FAILED], columns={"click": "is_click", "item": "item"})
    for text in media(result):
        assert text.index("Check FAILED (sampling). Pages were cut short.") < 300
        assert "click is_click" in text
        assert "Read from the column of the same name: item." in text


@pytest.mark.parametrize("kind", ["study", "metrics"])
def test_the_other_kinds_show_their_columns_too(kind):
    assert "is_click" in str(edited(kind, columns={"click": "is_click"}))


def test_an_unjudged_policy_and_the_sources_of_its_interval_are_shown(saved):
    sources = {"clicks": {"sampling": 0.021, "position_curve": 0.01}, "revenue": {"sampling": 0.04}}
    saved["policies"]["new"] |= {"judged": False, "interval_sources": sources}
    for text in media(RunResult(**saved)):
        assert text.count("This log could not judge it") == 1
        trust = text.partition("How far can it be trusted?")[2]
        assert "Sampling Position curve" in trust
        assert "new clicks 2.1% 1.0% revenue 4.0%" in trust


@pytest.mark.parametrize("kind", ["run", "sweep", "study", "backtest"])
@pytest.mark.parametrize(
    ("ends", "expected"),
    [
        ((0.777, 0.666, None), "at least +66.6%"),
        ((0.777, None, 0.888), "at most +88.8%"),
        ((None, 0.666, 0.888), "between +66.6% and +88.8%"),
        ((None, 0.666, None), "at least +66.6%"),
        ((0.777, None, None), "+77.7%"),
    ],
)
def test_only_a_whole_interval_is_shown_as_one(kind, ends, expected):
    saved = json.loads(FORMAT_1[kind].read_text())
    saved = with_candidates(saved, 1) if kind == "run" else saved
    for text in media(edited(kind, **with_lifts(saved, ends))):
        assert expected in text
        assert not re.search(r"66\.6% to|to \+88\.8|\bNone\b(?! of)", text)


def test_rewards_that_are_named_like_our_keys_change_nothing_else(log, result):
    names = {"outcomes": "click", "share": "2 * click", "value": "3 * click"}
    named = rankreplay.run(SCENARIO | {"rewards": names}, log)
    usual = result.segments().select("policy", "segment", "share").unique(maintain_order=True)
    for name in (*names, "clicks"):
        assert named.segments().filter(outcome=name).select(usual.columns).equals(usual)
    assert RunResult(**json.loads(named.to_json())).segments().equals(named.segments())


def test_a_run_says_which_column_filled_each_role(log):
    scenario = SCENARIO | {"log": {"columns": {"click": "tapped"}}}
    found = rankreplay.run(scenario, log.head(1000).rename({"click": "tapped"}))
    assert (found.columns["click"], found.columns["item"]) == ("tapped", "item")


def test_a_fall_in_a_cost_is_a_gain_in_every_chart(saved):
    saved = with_lifts(saved, (-0.02, -0.03, -0.01)) | {"lower_is_better": ["clicks"]}
    saved["decision"]["goal"] = "lower"
    charts = {chart.title: chart for chart in RunResult(**saved)._report().charts()}
    for title in ("Forecast lift in clicks", "Lift in clicks, by estimator"):
        assert {row.tone for row in charts[title].rows} == {"good"}
    assert not charts["Change in AUC against the forecast"].opposed


def test_the_search_for_a_lower_cost_is_drawn_falling():
    trials = [
        Trial(settings={}, value=-lift, feasible=True, lifts={"cpa": lift})
        for lift in (0.01, -0.02, 0.03)
    ]
    _, tried, best = path_chart("", "cpa", trials).series
    assert [point.y for point in tried.points] == [0.01, -0.02, 0.03]
    assert [(point.x, point.y) for point in best.points[-2:]] == [(1, -0.02), (2, -0.02)]
