"""From the paths in a scenario, or from a frame, to open tables."""

import glob
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.logs.files import open_bandit
from rankreplay.logs.files.columnar import open_columnar, open_frame
from rankreplay.logs.files.delimited import open_delimited
from rankreplay.logs.files.dsjson import is_dsjson, open_dsjson
from rankreplay.logs.files.file import File, reading
from rankreplay.logs.files.json_lines import open_json_array, open_json_lines
from rankreplay.logs.files.text import open_text
from rankreplay.scenario.log import FileSettings

_TABLE = re.compile(r"(?i)\.(parquet|pq|arrows?|ipc|feather|[ct]sv|jsonl?|ndjson|dsjson|gz|zstd?)$")
_NOT_A_TABLE = re.compile(r"(?i)\.(md|toml|ya?ml|html|crc|py|ipynb|pdf|png)$|^(readme|licen[sc]e)")
_MAGIC = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow"}
_OTHER_KINDS = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"BZh9": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
}


def open_files(settings: FileSettings, frame: Any = None, header: bool = True) -> list[File]:
    """The tables of a log. A frame, or a path in its place, stands in for the settings' path."""
    source = settings.path if frame is None else frame
    paths = [source] if isinstance(source, str | os.PathLike) else source
    if isinstance(paths, Mapping) and open_bandit.is_feedback(paths):
        return [open_bandit.open_feedback(paths)]
    if not isinstance(paths, list | None):
        return [open_frame(paths)]
    if not paths or not all(isinstance(path, str | os.PathLike) and path for path in paths):
        raise InputError('There is no log. Give its path, as in [log] path = "log.parquet".')
    found = {name: root for path in paths for name, root in _expand(os.fspath(path))}
    files = []
    for name in found:
        file = _open(name, settings, header)
        file.folders = {
            key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, value in re.findall(r"([^/\\=]+)=([^/\\]*)[/\\]", name[found[name] :])
            if not file.find(key)
        }
        files.append(file)
    return open_bandit.recognised(files)


def local_files(path: str) -> list[str]:
    """The files on this machine that a path, glob or folder stands for, if any."""
    with suppress(InputError):
        if "://" not in path.removeprefix("file://"):
            return [name for name, _ in _expand(path)]
    return []


def _expand(path: str) -> list[tuple[str, int]]:
    """Each file, and the length of the part of its name that was given outright."""
    if path.startswith("file://"):
        path = unquote(path.removeprefix("file://"))
    root = len(re.split(r"[*?\[]", path)[0].rpartition("/")[0])
    if "://" in path:
        return [(name, root) for name in _remote(path)]
    with reading(path):
        if Path(path).is_file():
            return [(path, len(path))]
        matches = [path] if Path(path).exists() else sorted(glob.glob(path, recursive=True))  # noqa: PTH207
        names = [name for match in matches for name in _within(Path(match))]
    if names:
        return [(name, len(str(Path(path))) if matches == [path] else root) for name in names]
    if matches:
        raise InputError(f"{path} holds no table: no Parquet, Arrow, CSV or JSON Lines file.")
    beside = [other.name for other in Path(path).parent.glob("*") if _TABLE.search(other.name)]
    hint = did_you_mean(Path(path).name, beside) if beside else "Check the path."
    raise InputError(f"No file matches {path}. {hint}")


def _within(path: Path) -> list[str]:
    if path.is_file():
        return [] if path.name.startswith("_") and not _TABLE.search(path.name) else [str(path)]
    return [
        name
        for child in sorted(path.glob("[!._]*"))
        if child.is_dir() or not _NOT_A_TABLE.search(child.name)
        for name in _within(child)
    ]


def _remote(url: str) -> list[str]:
    if re.search(r"(?i)\.([ct]sv|jsonl?|ndjson|dsjson)(\.\w+)?$", url):
        raise InputError(f"Cannot read {url}: from a URL, only Parquet is read. Download it first.")
    with reading(url):
        scan = pl.scan_parquet(
            url if not url.endswith("/") else url + "**/*.parquet",
            include_file_paths="\0file",
            hive_partitioning=False,
            missing_columns="insert",
            extra_columns="ignore",
        )
        return sorted(scan.select("\0file").unique().collect().to_series())


def _open(name: str, settings: FileSettings, header: bool) -> File:
    if "://" in name:
        return open_columnar(name, pl.scan_parquet)
    with reading(name), Path(name).open("rb") as stream:
        magic = stream.read(8)
    for start, other in _OTHER_KINDS.items():
        if magic.startswith(start):
            raise InputError(f"{name} is {other}. Give it as Parquet or CSV, plain, gzip or zstd.")
    kind: str = settings.format or next(
        (k for start, k in _MAGIC.items() if magic.startswith(start)), ""
    )
    if kind == "arrow" and not magic.startswith(b"ARROW1"):
        with reading(name):
            return open_frame(pl.read_ipc_stream(name), name)
    if kind in ("parquet", "arrow"):
        return open_columnar(name, pl.scan_parquet if kind == "parquet" else pl.scan_ipc)
    text = open_text(name, magic, settings.encoding)
    start = text.read(0, 4096)
    offset = 3 if start.startswith("\ufeff".encode()) else 0
    if kind != "csv" and re.match(rb"\s*\[\s*\{", start[offset:]):
        return open_json_array(text, offset)
    if kind == "csv" or not (kind or re.match(rb'\s*\{\s*"', start[offset:])):
        return open_delimited(text, settings, header)
    file = open_json_lines(text, offset)
    return open_dsjson(text, offset) if kind == "dsjson" or (not kind and is_dsjson(file)) else file
