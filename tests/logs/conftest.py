import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from rankreplay.logs import side_table
from rankreplay.logs.batches import partition, store
from rankreplay.logs.files import text
from rankreplay.logs.rows import events, whole


@pytest.fixture
def write(tmp_path):
    def write(content: str | bytes, name: str = "log.csv") -> str:
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


@pytest.fixture
def small_batches(monkeypatch):
    """A few hundred rows then take the paths of many millions."""
    monkeypatch.setattr(partition, "BATCH_ROWS", 60)
    monkeypatch.setattr(text, "BLOCK_BYTES", 700)


@pytest.fixture(params=["in memory", "on disk"])
def either_budget(request, monkeypatch, small_batches):
    """On disk, a few hundred scores or events come in many pieces and go to many parts."""
    if request.param == "on disk":
        monkeypatch.setattr(whole, "PIECE_ROWS", 50)
        monkeypatch.setattr(side_table, "PART_ROWS", 30)
        monkeypatch.setattr(side_table, "MEMORY_BYTES", 500)
        monkeypatch.setattr(store, "MEMORY_BYTES", 5_000)
        monkeypatch.setattr(events, "HELD_EVENTS", 0)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The URL of a server of `tmp_path`. It also stands in for S3, with a folder for a bucket."""

    class Store(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            path, query = tmp_path / unquote(url.path).strip("/"), parse_qs(url.query)
            if "list-type" in query:
                return self.answer(200, _listing(path, query))
            if not path.is_file():
                return self.answer(404, b"")
            data = path.read_bytes()
            first, _, last = self.headers.get("Range", "bytes=0-")[6:].partition("-")
            start = int(first) if first else max(len(data) - int(last), 0)
            body = data[start : int(last) + 1 if first and last else None]
            span = f"bytes {start}-{start + len(body) - 1}/{len(data)}"
            return self.answer(206 if "Range" in self.headers else 200, body, span)

        do_HEAD = do_GET

        def answer(self, status, body, span=""):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Content-Range", span)
            self.send_header("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
            self.send_header("ETag", '"1"')
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "AWS_ENDPOINT_URL": address,
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, value)
        yield address
        server.shutdown()


def _listing(bucket, query):
    prefix, after = (query.get(name, [""])[0] for name in ("prefix", "start-after"))
    files = {p.relative_to(bucket).as_posix(): p for p in bucket.rglob("*") if p.is_file()}
    entries = (
        f"<Contents><Key>{key}</Key><Size>{path.stat().st_size}</Size>"
        "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
        for key, path in sorted(files.items())
        if key.startswith(prefix) and key > after
    )
    return f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode()
