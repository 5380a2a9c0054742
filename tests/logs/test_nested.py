"""Objects, lists of objects, lists of ids, and lists that are written as text."""

import json

import polars as pl
import pytest
from log_making import contents, expected, make_rows, whole

from rankreplay.base.errors import InputError
from rankreplay.logs import Wanted
from rankreplay.logs.files import text
from rankreplay.logs.files.find import open_files
from rankreplay.scenario.log import FileSettings

ROWS = make_rows(60)
FRAME = pl.DataFrame(ROWS)
PAGES = FRAME.group_by("request", "query", maintain_order=True)
PER_ITEM = ["item", "position", "click", "bid", "p"]


def saved(frame, kind, path):
    if kind == "pandas":
        return frame.to_pandas()
    if kind == "arrow":
        return frame.to_arrow()
    if kind == "python's json":  # Polars refuses the NaN, so this takes the slower parser.
        path.write_text(
            "\n".join(json.dumps(row | {"x": float("nan")}) for row in frame.to_dicts())
        )
    else:
        getattr(frame, f"write_{kind}")(path)
    return path


KINDS = ["parquet", "ndjson", "json", "python's json", "pandas", "arrow"]


@pytest.mark.parametrize("kind", KINDS)
def test_fields_of_objects(tmp_path, small_batches, kind):
    event = pl.struct(ad=pl.struct(id="item", cents=(pl.col("bid") * 100).round()), at="position")
    frame = FRAME.with_columns(event=event).drop("item", "bid", "position")
    columns = {"item": "event.ad.id", "position": "Event.At", "bid": "event.ad.cents"}
    rows = [row | {"bid": round(row["bid"] * 100)} for row in ROWS if row["item"] > 5]
    source = saved(frame, kind, tmp_path / "log")
    assert contents(source, columns=columns, filter="event.ad.id > 5") == expected(rows)


@pytest.mark.parametrize("kind", KINDS)
def test_fields_of_a_list_of_objects(tmp_path, small_batches, kind):
    frame = PAGES.agg("p", results=pl.struct("position", "click", ad=pl.struct("item", "bid")))
    columns = {role: f"results.{role}" for role in ("position", "click")}
    columns |= {role: f"results.ad.{role}" for role in ("item", "bid")}
    assert contents(saved(frame, kind, tmp_path / "log"), columns=columns) == expected(ROWS)


def test_a_field_that_one_part_leaves_out(write, tmp_path):
    write('{"click": 0, "ad": {"id": 1}}', "a.json")
    write('{"click": 1, "ad": {"id": 2, "at": 3}}', "b.json")
    assert whole(tmp_path, {"columns": {"position": "ad.at"}})[1].position.tolist() == [0, 3]


@pytest.mark.parametrize(("item", "said"), [("ad.idd", "Did you mean 'ad.id'"), ("ad", "ad.id")])
def test_a_missing_field_names_those_that_exist(write, item, said):
    with pytest.raises(InputError, match=said):
        whole(write('{"click": 0, "ad": {"id": 1}}'), {"columns": {"item": item}})


@pytest.mark.parametrize("kind", KINDS)
def test_a_list_of_the_items_that_were_clicked(tmp_path, small_batches, kind):
    liked = pl.col("item").filter(pl.col("click") == 1).cast(pl.Float64)
    source = saved(PAGES.agg("item", "position", "bid", "p", liked=liked), kind, tmp_path / "log")
    assert contents(source, columns={"click": "item in liked"}) == expected(ROWS)


def test_in_on_a_row_for_each_candidate():
    frame = pl.DataFrame({"item": ["007", "7", "a"], "liked": [["7"], ["7"], None], "click": 0})
    wanted = {"in": Wanted("", "item in liked"), "out": Wanted("", "'7' not in liked")}
    numbers = whole(frame, wanted=wanted)[1].numbers
    assert (numbers["in"].tolist(), numbers["out"].tolist()) == ([0, 1, 0], [0, 0, 1])
    with pytest.raises(InputError, match="list_separator"):
        whole(frame, {"filter": "'7' in item"})


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("separator", ["|", ",", ";"])
def test_lists_that_are_written_as_text(tmp_path, small_batches, kind, separator):
    rows = [row | {"query": row["query"].replace(" ", separator)} for row in ROWS]
    text = pl.col(PER_ITEM).cast(pl.String).fill_null("").str.join(separator)
    liked = pl.col("item").filter(pl.col("click") == 1).cast(pl.String).str.join(separator)
    pages = pl.DataFrame(rows).group_by("request", "query").agg(text, liked=liked)
    path = saved(pages.sort("request"), kind, tmp_path / "log")
    for click in ("click", "item in liked"):
        assert contents(path, list_separator=separator, columns={"click": click}) == expected(rows)


@pytest.mark.parametrize("odd", [{"item": "007"}, {"item": 7.5}, {"bid": "0.25"}, {"click": False}])
def test_a_late_value_in_json_need_not_be_a_number(tmp_path, small_batches, monkeypatch, odd):
    monkeypatch.setattr(text, "SAMPLE_BYTES", 700)
    rows = [*ROWS[:-1], ROWS[-1] | odd]
    lines = (json.dumps(row | {"ad": {"unused": [1]} | row}) for row in rows)
    (tmp_path / "log").write_text("\n".join(lines))
    columns = {role: f"ad.{role}" for role in ("item", "bid")}
    rows[-1]["bid"] = float(rows[-1]["bid"])
    assert contents(tmp_path / "log", columns=columns) == expected(rows)


@pytest.mark.parametrize("kind", ["parquet", "ndjson"])
def test_a_field_is_read_alone_or_beside_its_whole_object(tmp_path, kind):
    frame = pl.DataFrame({"*": [[{"a": "1", "b": "2"}]], "c": ["3"]})
    (file,) = open_files(FileSettings(), saved(frame, kind, tmp_path / "log"))
    assert file.head(["*.b"]).rows() == [(["2"],)]
    assert file.head(["*.a", "c", "*"]).rows() == [(["1"], "3", [{"a": "1", "b": "2"}])]
