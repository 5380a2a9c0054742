import gzip
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from log_making import as_csv, contents, expected, make_rows, whole
from pyarrow import feather, parquet

from rankreplay.base.errors import InputError
from rankreplay.logs.files import columnar
from rankreplay.scenario.log import LogSettings

ROWS = make_rows(60)
FRAME = pl.DataFrame(ROWS)
JSON_LINES = "".join(json.dumps(row) + "\n" for row in ROWS)

WRITERS = {
    "parquet": FRAME.write_parquet,
    "arrow": FRAME.write_ipc,
    "arrow stream": FRAME.write_ipc_stream,
    "json lines": FRAME.write_ndjson,
    "json list": FRAME.write_json,
    "gzip json lines": lambda path: path.write_bytes(gzip.compress(JSON_LINES.encode())),
    "json with NaN": lambda path: path.write_text(JSON_LINES.replace("null", "NaN") + "\n\n"),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_the_content_tells_the_kind_of_file(tmp_path, small_batches, kind):
    WRITERS[kind](tmp_path / "export")
    assert contents(tmp_path / "export") == expected(ROWS)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.lazy(),
        FRAME.to_arrow(),
        FRAME.cast({"query": pl.Categorical, "click": pl.Boolean, "bid": pl.Decimal(5, 2)}),
        FRAME.cast({"request": pl.Float64, "item": pl.UInt64, "position": pl.String}),
        pd.DataFrame(ROWS),
        pd.DataFrame(ROWS, dtype=object).assign(junk=[{1}] * len(ROWS)),
        pd.DataFrame(ROWS).convert_dtypes().astype({"query": "category", "item": "category"}),
        pd.DataFrame(ROWS).set_index(["request", "item"]),
    ],
    ids=lambda frame: type(frame).__name__,
)
def test_frames(small_batches, frame):
    assert contents(frame) == expected(ROWS)


def test_a_long_file_may_have_a_type_that_only_polars_knows(tmp_path, monkeypatch):
    monkeypatch.setattr(columnar, "_LARGE", 0)
    FRAME.with_columns(spare=pl.lit(7, pl.Int128)).write_parquet(tmp_path / "log.parquet")
    assert contents(tmp_path / "log.parquet") == expected(ROWS)


def test_row_groups_guide_the_slices(tmp_path, small_batches, monkeypatch):
    monkeypatch.setattr(columnar, "_LARGE", 0)
    for size in (25, 200):
        FRAME.to_pandas().to_parquet(tmp_path / "log", row_group_size=size)
        assert contents(tmp_path / "log") == expected(ROWS)


def test_an_id_may_be_a_number_in_one_file_and_text_in_another(tmp_path, write):
    FRAME[:70].write_parquet(tmp_path / "a.parquet")
    FRAME[70:140].cast({"request": pl.String, "item": pl.Float64}).reverse().select(
        pl.all()
    ).write_parquet(tmp_path / "b.parquet")
    write(
        as_csv([dict(reversed(row.items())) for row in ROWS[140:]]).replace("item", "Item"), "c.csv"
    )
    write("", "_SUCCESS")
    write("notes", "README.md")
    assert contents(tmp_path) == expected(ROWS)
    assert contents(None, path=[f"{tmp_path}/*.parquet", f"file://{tmp_path}/c.csv"]) == expected(
        ROWS
    )


def test_folders_give_their_columns(tmp_path):
    FRAME.write_parquet(tmp_path / "x=1", partition_by="query")
    for path in (tmp_path / "x=1").rglob("*.parquet"):
        pl.read_parquet(path, hive_partitioning=False).drop("query").write_parquet(path)
    assert contents(tmp_path / "x=1") == expected(ROWS)
    assert contents(f"{tmp_path}/x=1/*/*.parquet") == expected(ROWS)


def test_paths_start_at_the_scenario(write, tmp_path):
    write(as_csv(ROWS), "week [3]/log.csv")
    for path in ("log.csv", "*.csv", ["."]):
        settings = LogSettings(path=path).anchored(tmp_path / "week [3]")
        assert contents(None, path=settings.path) == expected(ROWS)
    settings = LogSettings(path="s3://a/b", clicks={"path": "c"}).anchored(Path("d"))
    assert (settings.path, settings.clicks.path) == ("s3://a/b", "d/c")


def test_fingerprints_follow_the_content(write):
    def fingerprint(rows):
        return whole(write(as_csv(rows)))[0].fingerprints()[0]

    assert fingerprint(ROWS) == fingerprint(ROWS)
    assert fingerprint(ROWS)["bytes"] == len(as_csv(ROWS).encode())
    assert fingerprint(ROWS)["hash"] != fingerprint(ROWS[::-1])["hash"]
    assert whole(FRAME)[0].fingerprints() != whole(FRAME[1:])[0].fingerprints()


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_parts_as_spark_writes_them(write, tmp_path, kind):
    """Some are empty, and JSON leaves out a null field."""
    for number, shown in enumerate((False, True)):
        rows = [row for row in ROWS if bool(row["position"]) == shown]
        filled = ({key: cell for key, cell in row.items() if cell is not None} for row in rows)
        text = as_csv(rows) if kind == "csv" else "\n".join(map(json.dumps, filled))
        write(text, f"part-1{number}.{kind}")
    write("", f"part-00.{kind}")
    write(gzip.compress(b""), f"part-20.{kind}.gz")
    assert contents(tmp_path) == expected(ROWS)
    write("", "part-30.parquet")
    with pytest.raises(InputError, match=r"part-30\.parquet is empty"):
        contents(tmp_path)


@pytest.mark.parametrize("kind", [pa.timestamp("s", "+05:30"), pa.list_view(pa.int8())], ids=str)
@pytest.mark.parametrize("save", [parquet.write_table, feather.write_feather])
def test_an_odd_type_in_a_column_that_is_not_used(tmp_path, small_batches, kind, save):
    save(FRAME.to_arrow().append_column("odd", pa.nulls(len(ROWS), kind)), tmp_path / "log")
    assert contents(tmp_path / "log") == expected(ROWS)


def test_times_with_a_zone_offset(tmp_path, capfd):
    noon = pd.Timestamp("2026-01-01T12:00+05:30")
    pd.DataFrame({"click": [1], "time": [noon]}).to_parquet(tmp_path / "log")
    assert whole(tmp_path / "log")[1].numbers["time"].tolist() == [noon.timestamp()]
    assert not capfd.readouterr().err


def test_a_small_log_loads_no_slow_library(write):
    script = f"""
import sys
from rankreplay.logs import open_log
from rankreplay.scenario.log import LogSettings
open_log(LogSettings(path={write(as_csv(ROWS))!r}))
assert not {{"pandas", "pyarrow", "dask", "sklearn"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_parts_that_share_a_header_may_spell_their_cells_differently(write, tmp_path):
    rows = make_rows(80)
    write(as_csv(rows[:50], ";").replace(".", ","), "a.csv")
    write(as_csv(rows[50:100], ";"), "b.csv")
    write(as_csv(rows[100:150], ";").replace(";shoes;", "; shoes ;"), "c.csv")
    write(as_csv(rows[150:], ","), "d.csv")
    assert contents(tmp_path) == expected(rows)


def test_a_bad_cell_among_small_files_is_found_in_its_own_file(write, tmp_path):
    rows = make_rows(30)
    rows[25]["bid"] = "free"
    for start in range(0, len(rows), 10):
        write(as_csv(rows[start : start + 10]), f"{start:03}.csv")
    with pytest.raises(InputError, match=r"020\.csv, row 6 \(line 7\), column 'bid'"):
        contents(tmp_path)
