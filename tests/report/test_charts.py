import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankreplay.report.charts import LIFT, Axis, Plot, Point, Row, RowChart, Series
from rankreplay.report.charts.canvas import TONES, fitted, width_of
from rankreplay.report.charts.scales import Scale

numbers = st.none() | st.floats(-1e15, 1e15)


def place_of(chart, words):
    texts = ElementTree.fromstring(chart.svg()).findall("{*}text")
    return next(float(text.get("x")) for text in texts if text.text == words)


def test_a_dot_and_its_interval_lie_at_their_ticks():
    chart = RowChart("t", [Row("a", 0.02, 0.01, 0.04, "good")])
    line, dot = (
        [float(x) for x in re.findall(r"[ML]([\d.]+) ", path.get("d"))]
        for path in ElementTree.fromstring(chart.svg()).findall("{*}path")
        if TONES["good"] in path.attrib.values()
    )
    assert line == [place_of(chart, "+1%"), place_of(chart, "+4%")]
    assert dot == [place_of(chart, "+2%")]


def test_one_wild_interval_does_not_set_the_scale():
    rows = [Row("a", 0.01, 0, 0.02), Row("b", 0.03, 0.02, 0.04), Row("wild", 0.02, -0.9, 5)]
    chart = RowChart("t", rows)
    assert place_of(chart, "+3%") - place_of(chart, "+1%") > 100
    assert "-90.0% to +500.0%" in chart.svg()


def test_a_log_scale_gives_each_decade_the_same_room():
    scale = Scale(Axis(log=True), [1e-4, 0, 0.1], 0, 300)
    assert scale(1e-3) - scale(1e-4) == pytest.approx(scale(0.1) - scale(0.01))
    assert scale(0) == 0
    assert scale.ticks(80) == pytest.approx([1e-4, 1e-3, 1e-2, 1e-1])


def test_a_long_name_keeps_both_ends():
    short = fitted("ranker_" + "x" * 80 + "_v12", 120)
    assert short.startswith("ranker") and short.endswith("_v12")
    assert width_of(short) <= 120


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(numbers, numbers, numbers, st.text(max_size=5)), max_size=4), st.booleans()
)
def test_any_numbers_and_words_give_well_formed_svg(cases, log):
    points = [Point(a, b, b, c, words) for a, b, c, words in cases]
    charts = (
        RowChart("t", [Row(words, a, b, c, group=words) for a, b, c, words in cases]),
        Plot("t", Axis(log=log), LIFT, [Series("s", points, line=True)]),
    )
    for chart in charts:
        if not chart.is_empty:
            for path in ElementTree.fromstring(chart.svg(narrow=log)).findall("{*}path"):
                assert not re.search("nan|inf", path.get("d"))
