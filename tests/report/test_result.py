import json
import pickle
import re
from xml.etree import ElementTree

import polars as pl
import pytest
from reports import FORMAT_1, SAVED, SCENARIO

import rankreplay
from rankreplay import InputError, RunResult


def test_keys_are_attributes(result):
    assert result.policies["inflated"].verdict == result.policies["inflated"]["verdict"]
    assert result["policies"]["inflated"]["verdict"] == "harmful"
    assert "baseline" in dir(result)
    with pytest.raises(AttributeError, match="polices"):
        _ = result.polices


def test_a_saved_result_renders_the_same_without_the_log(result, tmp_path):
    for name in ("r.json", "r.html", "r.md"):
        result.save(tmp_path / name)
    loaded = rankreplay.load(tmp_path / "r.json")
    assert loaded == result == pickle.loads(pickle.dumps(result))
    assert loaded.to_html() == (tmp_path / "r.html").read_text("utf-8")
    assert loaded.to_markdown() == (tmp_path / "r.md").read_text("utf-8")
    assert loaded.estimates().equals(result.estimates())
    with pytest.raises(InputError, match="Placements need the log"):
        loaded.placements()


def test_format_1_still_loads():
    assert repr(rankreplay.load(SAVED)) == "<Result of run: new is promising; inflated is harmful>"


@pytest.mark.parametrize("name", sorted(FORMAT_1))
def test_each_kind_of_format_1_opens_and_is_shown_in_every_medium(name):
    result = rankreplay.load(FORMAT_1[name])
    assert isinstance(result, rankreplay.Result)
    assert type(result) is getattr(rankreplay, f"{result.kind.capitalize()}Result")
    assert pickle.loads(pickle.dumps(result)) == result
    page = result.to_html()
    assert ("<svg" in page) == (result.kind != "metrics")
    for text in (str(result), result.to_markdown(), page):
        assert re.search(r"\d\.\d%", text)
        assert not re.search(r"\b(None|nan)\b(?! of)", text)


def test_json_that_powershell_redirected_loads(tmp_path):
    (tmp_path / "r.json").write_text(SAVED.read_text(), encoding="utf-16")
    assert rankreplay.load(tmp_path / "r.json") == rankreplay.load(SAVED)


@pytest.mark.parametrize("key", ["model", "scores", "ranking", "table"])
def test_saving_spares_a_policys_file(key, saved, tmp_path):
    (file := tmp_path / "new.json").write_text("precious")
    saved["provenance"]["scenario"]["policies"]["new"] = {key: str(file)}
    with pytest.raises(InputError, match="is an input"):
        RunResult(**saved).save(file)
    assert file.read_text() == "precious"


def test_saving_refuses_an_input_and_an_unknown_ending(saved, tmp_path):
    (log := tmp_path / "log.json").write_text("precious")
    saved["provenance"]["inputs"][0]["file"] = str(log)
    with pytest.raises(InputError, match="is an input"):
        RunResult(**saved).save(log)
    with pytest.raises(InputError, match=r"\.json, \.html, \.md"):
        RunResult(**saved).save(tmp_path / "r.pdf")
    assert log.read_text() == "precious"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "Cannot read the result"),
        ("[log]\npath = 1", "is not JSON"),
        ("[1]", "is not a result"),
        ('{"format": 2, "kind": "run"}', "format 2, and this version reads format 1. Upgrade"),
        ('{"format": 1, "kind": "dance"}', "kind 'dance'"),
        ('{"format": 1, "kind": "run"}', r"not a whole result \(notes: field required"),
        (json.dumps(json.loads(SAVED.read_text()) | {"curve": {"values": "ab"}}), "not a whole"),
        (SAVED.read_text().replace('"requests":20000', '"requests":NaN'), "is not JSON"),
    ],
    ids=["absent", "toml", "list", "newer", "kind", "cut", "mangled", "nan"],
)
def test_loading_names_what_is_wrong(tmp_path, text, message):
    if text is not None:
        (tmp_path / "r.json").write_text(text)
    with pytest.raises(InputError, match=message):
        rankreplay.load(tmp_path / "r.json")


def test_frames_are_tidy_copies_of_the_json(result):
    new = result.policies["new"]
    row = (
        result.estimates()
        .filter(policy="new", outcome="revenue", estimator="dr")
        .row(0, named=True)
    )
    assert row["lift_low"] == new["outcomes"]["revenue"]["dr"]["lift_low"]
    auc = result.metrics().filter(policy="new", metric="auc")
    assert auc["value"].item() == new["offline"]["auc"]
    assert auc["change"].item() == new["offline"]["intervals"]["auc"]["change"]
    segments = result.segments().filter(policy="new", outcome="clicks").to_pandas()
    assert list(segments["lift"]) == [one["clicks"]["lift"] for one in new["segments"]["device"]]
    assert segments["share"].sum() == pytest.approx(1)


def test_an_empty_frame_keeps_its_columns(saved):
    full = RunResult(**saved).segments()
    saved["policies"] = {"prod": saved["policies"]["prod"]}
    assert RunResult(**saved).segments().equals(full.clear())


def test_placements_add_up_to_the_forecast_and_reproduce_the_log(result, log):
    placements = result.placements()
    for (policy,), own in placements.group_by("policy"):
        forecast = {
            k: v["forecast"]["value"] for k, v in result.policies[policy]["outcomes"].items()
        }
        chance = own["click_chance"] / result.requests
        assert chance.sum() == pytest.approx(forecast["clicks"], rel=1e-6)
        assert (chance * own["price"]).sum() == pytest.approx(forecast["revenue"], rel=1e-6)
    keys = [pl.col("request", "item").cast(pl.String), pl.col("position").cast(pl.Int64)]
    replayed, logged = placements.filter(policy="prod"), log.drop_nulls("position")
    assert set(replayed.select(keys).rows()) == set(logged.select(keys).rows())


def test_placements_of_an_organic_log_have_no_price_and_notice_a_changed_log(log, tmp_path):
    file = tmp_path / "log.parquet"
    log.head(500).write_parquet(file)
    result = rankreplay.run({"policies": {"new": SCENARIO["policies"]["new"]}}, file)
    new = result.placements().filter(policy="new")
    assert new["price"].null_count() == new.height == log.head(500)["position"].count()
    log.head(400).write_parquet(file)
    with pytest.raises(InputError, match="has changed"):
        result.placements()


def test_plots_are_the_charts_of_the_page(result, tmp_path):
    plots, page = result.plots(), result.to_html()
    assert len(plots) == page.count("<figure")
    assert all(f"<figcaption>{title}</figcaption>" in page for title in plots)
    chart = plots["Calibration of inflated"]
    chart.axes[0].set_xlabel("My own words")
    chart.save(tmp_path / "c.svg")
    assert (tmp_path / "c.svg").read_text("utf-8") == chart._repr_svg_()
    words = set(ElementTree.parse(tmp_path / "c.svg").getroot().itertext())
    assert {"Calibration of inflated", "My own words"} <= words
    chart.savefig(tmp_path / "c.png")
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match=r"\.svg"):
        chart.save(tmp_path / "c.png")


def test_a_notebook_shows_the_summary_with_styles_that_stay_inside_it(saved):
    styles, _, summary = RunResult(**saved)._repr_html_().partition("</style>")
    assert summary.count('class="verdict') == 2
    assert "Do the estimators agree?" not in summary
    rules = [line.strip() for line in styles.partition("<style>")[2].splitlines() if "{" in line]
    assert all(rule.startswith((".rankreplay", "@media")) for rule in rules)
