import random

import numpy as np
import polars as pl
import pytest
from log_making import as_csv, make_rows, whole
from model_scores import scores_of

import rankreplay
from rankreplay.base.errors import InputError
from rankreplay.logs import Wanted
from rankreplay.logs.joined_scores import read_scores

pytestmark = pytest.mark.usefixtures("either_budget")

ROWS = make_rows(120)
SCORES = [{"request": row["request"], "item": row["item"], "score": row["p"]} for row in ROWS]


def joined(log, path, settings=None):
    table = read_scores(path, "new", "new", {}).table
    return whole(log, settings, wanted={"new": Wanted("new", table, "any")})[1]


@pytest.mark.parametrize("seed", range(4))
def test_scores_agree_with_a_plain_join(write, tmp_path, seed):
    draw = random.Random(seed)
    log = pl.DataFrame(draw.sample(ROWS, 300) if seed % 2 else ROWS[:300])
    scores = pl.DataFrame(draw.sample(SCORES, 300))
    if seed < 2:
        scores.write_parquet(path := str(tmp_path / "scores.parquet"))
    else:
        log, scores = (one.with_columns(item=pl.format("ad {}", "item")) for one in (log, scores))
        path = write(scores.write_csv(), "scores.csv")
    batch = joined(log, path)
    right = batch.labels.join(scores, on=["request", "item"], how="left", maintain_order="left")
    assert 0 < right["score"].null_count() < 300
    np.testing.assert_array_equal(batch.numbers["new"], right["score"])


def test_scores_may_be_a_row_of_lists_for_each_request(tmp_path):
    pl.DataFrame(SCORES).group_by("request").agg("item", "score").write_parquet(tmp_path / "s")
    batch = joined(pl.DataFrame(ROWS), str(tmp_path / "s"))
    right = {(row["request"], row["item"]): row["p"] for row in ROWS}
    assert dict(zip(batch.labels.rows(), batch.numbers["new"], strict=True)) == right


def test_a_column_of_requests_serves_where_each_row_stands_alone(write):
    log = pl.DataFrame(ROWS).drop("position")
    batch = joined(log, write(as_csv(SCORES[::-1])), {"columns": {"request": ""}})
    assert batch.numbers["new"].tolist() == log["p"].to_list()


def test_each_fault_is_reported_at_its_first_row(write):
    scores = [*SCORES[:300], SCORES[170], *SCORES[300:], SCORES[2], SCORES[2]]
    scores[210], scores[350] = (scores[row] | {"score": "high"} for row in (210, 350))
    scores[260] = scores[260] | {"request": None}
    with pytest.raises(InputError) as caught:
        read_scores(write(as_csv(scores)), "new", "new", {})
    twice, unread, empty = str(caught.value).splitlines()
    assert "log.csv, row 211 (line 212), column 'score': 'high' is not a number (2 rows" in unread
    assert "row 261 (line 262), column 'request': the value is empty." in empty
    assert f"(line 4), column 'item': {SCORES[2]['item']} is in its request twice (5 rows" in twice


@pytest.mark.parametrize("name", ["rank", "New Rank", "position", "new_pos"])
def test_a_rank_is_never_taken_for_a_score(write, name):
    with pytest.raises(InputError, match="would reverse each list"):
        read_scores(write(f"request,item,{name}\n1,a,1\n1,b,2\n"), "new", "new", {})


@pytest.mark.parametrize("setting", ["scores", "ranking"])
def test_unused_columns_do_not_matter(tmp_path, setting):
    scores = pl.DataFrame(SCORES).with_columns(embedding=pl.concat_list("score", "score"))
    (tmp_path / "parts").mkdir()
    scores[:100].with_columns(note=1).write_parquet(tmp_path / "parts" / "a.parquet")
    scores[100:].write_parquet(tmp_path / "parts" / "b.parquet")
    scores.write_parquet(tmp_path / "parts" / "_late.parquet")
    policies = {"new": {setting: str(tmp_path / "parts")}, "same": {"score": "p"}}
    result = rankreplay.run({"policies": policies}, pl.DataFrame(ROWS))
    assert result.policies["new"].offline.auc == result.policies["same"].offline.auc
    assert any("_late.parquet" in note for note in result.notes)


def test_a_row_with_no_score_is_quoted_as_written(write):
    log = pl.DataFrame(ROWS).with_row_index("row").with_columns(item=pl.format("0{}", "item"))
    scores = log.filter(pl.col("row") != 333).select("request", "item", "p")
    request, item = log.select("request", "item").row(333)
    with pytest.raises(InputError, match=f"for 1 of .* such as request {request}, item '{item}';"):
        scores_of(log, {"scores": write(scores.write_csv())})


def test_the_probability_of_an_order_is_a_score(write):
    assert read_scores(write("request,item,p_order\n1,a,0.2\n"), "new", "new", {}).table.rows == 1
