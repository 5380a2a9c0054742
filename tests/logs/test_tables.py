"""Queries, and tables that come as Arrow streams."""

import sqlite3
from contextlib import closing

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from log_making import as_csv, contents, expected, make_rows, whole
from pyarrow import dataset

from rankreplay.base.errors import InputError

ROWS = make_rows(60)
FRAME = pl.DataFrame(ROWS)
LATER = [row for row in ROWS if row["request"] >= 110]


@pytest.fixture(params=["sqlite", "duckdb", "parquet", "csv"])
def path(request, tmp_path):
    """Something that holds a table named ads."""
    path = tmp_path / f"ads.{request.param}"
    if request.param == "sqlite":
        with closing(sqlite3.connect(path)) as database:
            FRAME.to_pandas().to_sql("ads", database, index=False)
    elif request.param == "duckdb":
        with duckdb.connect(path) as database:
            database.from_arrow(FRAME.to_arrow()).create("ads")
    elif request.param == "csv":
        path.write_text(as_csv(ROWS, ";").replace(".", ","))
    else:
        FRAME.write_parquet(path)
    return path


def test_a_query_gives_the_rows(path, small_batches):
    assert contents(path, sql="select * from ads where request >= 110;") == expected(LATER)
    assert whole(path, {"sql": "select * from ads"})[0].fingerprints()[0].bytes


@pytest.mark.parametrize(
    "sql",
    [
        "delete from ads",
        "select 1; drop table ads",
        "create table more as select * from ads",
        "attach '{out}' as other",
        "copy ads to '{out}'",
        "vacuum into '{out}'",
        "select * from ads, read_csv('{other}')",
        "select * from ads, '{other}'",
        "select * from adz",
        "select click, click from ads",
        "-- nothing",
    ],
)
def test_a_query_can_only_read_its_own_tables(path, write, tmp_path, sql):
    before, out = path.read_bytes(), tmp_path / "out"
    with pytest.raises(InputError, match="`sql`"):
        whole(path, {"sql": sql.format(out=out, other=write("x\n1\n", "other.csv"))})
    assert path.read_bytes() == before and not out.exists()


def test_a_database_needs_a_query(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.execute("create table ads (click)")
    with pytest.raises(InputError, match=r"SQLite database.*sql = "):
        whole(tmp_path / "db")
    with pytest.raises(InputError, match="It has: ads"):
        whole(tmp_path / "db", {"sql": "select * from log"})


def test_a_query_joins_the_entries_of_path(tmp_path):
    FRAME.drop("p").write_parquet(tmp_path / "served", partition_by="query")
    FRAME.select("request", "item", "p").write_ndjson(tmp_path / "scores.json")
    paths = [str(tmp_path / "served"), str(tmp_path / "scores.json")]
    sql = "select * from served join scores using (request, item)"
    assert contents(None, path=paths, sql=sql) == expected(ROWS)


def test_all_that_is_given_is_named_log(write, tmp_path):
    write(as_csv(ROWS[:50]), "a.csv")
    write(as_csv(ROWS[50:]), "b.csv")
    for source in (tmp_path / "*.csv", FRAME):
        assert contents(source, sql="from log where request >= 110") == expected(LATER)


class Streamer:
    def __arrow_c_stream__(self, requested_schema=None):
        return FRAME.to_arrow().__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize(
    "make",
    [
        dataset.dataset,
        duckdb.from_arrow,
        lambda table: table.to_reader(max_chunksize=7),
        lambda table: pa.RecordBatchReader.from_batches(table.schema, iter(table.to_batches(7))),
        lambda _: Streamer(),
    ],
)
def test_arrow_sources_can_be_opened_more_than_once(small_batches, make):
    source = make(FRAME.to_arrow())
    assert contents(source) == contents(source) == expected(ROWS)


def test_an_sqlite_column_may_mix_types(tmp_path):
    items = [2**60 + 1, 0.5, "007", b"bytes"]
    with closing(sqlite3.connect(tmp_path / "db")) as database, database:
        database.execute("create table ads (request, item, unused, bid)")
        database.executemany("insert into ads values (1, ?, 0, 0.1 + 0.2)", zip(items))
    sql = "select *, 0 as click, rowid as position from ads order by rowid desc; -- Last first."
    batch = whole(tmp_path / "db", {"sql": sql})[1]
    assert batch.labels["item"].to_list() == ["bytes", "007", "0.5", str(2**60 + 1)]
    assert batch.numbers["bid"].tolist() == [0.1 + 0.2] * 4


def test_a_late_cell_decides_the_type_under_a_query(write):
    rows = make_rows(700)
    rows[-1]["item"] = "007"
    assert contents(write(as_csv(rows)), sql="from log") == expected(rows)
