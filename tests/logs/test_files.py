import gzip
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from log_making import as_csv, contents, expected, make_rows, whole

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


def test_parquet_in_an_object_store(tmp_path, monkeypatch, small_batches):
    FRAME.write_parquet(tmp_path / "log")
    data = (tmp_path / "log").read_bytes()

    class Bucket(BaseHTTPRequestHandler):
        def do_GET(self):
            first, _, last = self.headers.get("Range", "bytes=0-")[6:].partition("-")
            start = int(first) if first else max(len(data) - int(last), 0)
            body = data[start : int(last) + 1 if first and last else None]
            self.send_response(
                404 if "log.parquet" not in self.path else 206 if "Range" in self.headers else 200
            )
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(data)}")
            self.send_header("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
            self.send_header("ETag", '"1"')
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, value)
        try:
            assert contents("s3://bucket/log.parquet") == expected(ROWS)
            with pytest.raises(InputError, match=r"Cannot read s3://bucket/absent\.parquet"):
                contents("s3://bucket/absent.parquet")
        finally:
            server.shutdown()


def test_a_small_log_loads_no_slow_library(write):
    script = f"""
import sys
from rankreplay.logs import open_log
from rankreplay.scenario.log import LogSettings
open_log(LogSettings(path={write(as_csv(ROWS))!r}))
assert not {{"pandas", "pyarrow", "dask", "sklearn"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
