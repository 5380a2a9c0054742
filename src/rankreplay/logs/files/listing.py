"""Which tables a path, glob, folder or URL stands for. Each is listed once, or it is an error."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path, PurePath
from urllib.parse import unquote

import polars as pl

from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.logs.files.file import reading
from rankreplay.scenario.log import without_secrets

_TABLE = re.compile(r"(?i)\.(parquet|pq|arrows?|ipc|feather|[ct]sv|jsonl?|ndjson|dsjson|gz|zstd?)$")
_TEXT = re.compile(r"(?i)\.([ct]sv|jsonl?|ndjson|dsjson)(\.\w+)?$")
_NOT_A_TABLE = re.compile(
    r"(?i)\.(md|toml|ya?ml|html|crc|py|ipynb|pdf|png)$|^(readme|licen[sc]e)(\.(txt|rst))?$"
)
_WILDCARD = re.compile(r"[*?\[]")
# What marks the folder of a table that keeps superseded files beside its current ones.
_VERSIONED = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}


@dataclass(frozen=True)
class Found:
    path: str
    is_delta: bool = False

    def partitions(self, shared: int) -> Iterator[tuple[str, str | None]]:
        """The columns and values in folders such as day=3/, below `shared_depth`."""
        for folder in PurePath(self.path).parts[shared:-1]:
            key, _, value = folder.partition("=")
            if key and key != folder:
                yield key, None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)


def shared_depth(paths: list[str]) -> int:
    """How many folders all these paths name outright. Such a one as /home/user=ann is no column."""
    named = (_without_scheme(path) for path in paths)
    outright = (path if os.path.lexists(path) else _folder_of(path + "/") for path in named)
    levels = zip(*(PurePath(path).parts for path in outright), strict=False)
    return len(list(takewhile(lambda folders: len({*folders}) == 1, levels)))


@dataclass
class Listing:
    tables: list[Found] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)  # Hidden names that may hold rows.


def list_tables(paths: Iterable[str]) -> Listing:
    listing = Listing()
    once: dict[str, Found] = {}
    for path in map(_without_scheme, paths):
        for found in _remote(path, listing) if "://" in path else _local(path, listing):
            once.setdefault(found.path if "://" in path else os.path.realpath(found.path), found)
    listing.tables += once.values()
    return listing


def local_files(path: str) -> list[str]:
    """The files on this machine that a path, glob or folder stands for, if any."""
    with suppress(InputError):
        if "://" not in path.removeprefix("file://"):
            return [found.path for found in list_tables([path]).tables]
    return []


def _without_scheme(path: str) -> str:
    return unquote(path.removeprefix("file://")) if path.startswith("file://") else path


def _local(path: str, listing: Listing) -> list[Found]:
    with reading(path):
        if Path(path).is_file():
            return [Found(path)]
        matches = [Path(path)] if os.path.lexists(path) else _matches(path, listing)
        for folder in {folder for match in matches for folder in match.absolute().parents}:
            _refuse_versioned(folder, path)
        tables = [table for match in matches for table in _within(match, listing)]
    if tables:
        return [Found(str(table), table.is_dir()) for table in tables]
    if matches:
        raise InputError(f"{path} holds no table: no Parquet, Arrow, CSV or JSON Lines file.")
    beside = [other.name for other in Path(path).parent.glob("*") if _TABLE.search(other.name)]
    hint = did_you_mean(Path(path).name, beside) if beside else "Check the path."
    raise InputError(f"No file matches {path}. {hint}")


def _matches(pattern: str, listing: Listing) -> list[Path]:
    # glob passes over a folder that it cannot open, and the folder's rows would be lost.
    for searched in (Path(pattern), *Path(pattern).parents):
        if _WILDCARD.search(str(searched)):
            within = searched if searched.name == "**" else searched.parent
            for folder in glob.glob(f"{within}/", recursive=True):  # noqa: PTH207
                if not _is_hidden_from(pattern, folder):
                    _children(Path(folder))
    matches = sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
    return [
        Path(match)
        for match in _visible(pattern, matches, listing)
        if not _NOT_A_TABLE.search(Path(match).name) or Path(match).is_dir()
    ]


def _within(path: Path, listing: Listing) -> Iterator[Path]:
    """A link that leads nowhere is listed too, so that opening it says what is wrong."""
    if not path.is_dir() or (path / _VERSIONED["Delta"]).is_dir():
        yield path
        return
    children = _children(path)
    _refuse_versioned(path, str(path))
    for child in children:
        if _is_hidden(child.name):
            listing.passed_over += [str(child)] * bool(child.is_dir() or _TABLE.search(child.name))
        elif child.is_dir() or not _NOT_A_TABLE.search(child.name):
            yield from _within(child, listing)


def _children(folder: Path) -> list[Path]:
    with reading(str(folder)):
        return sorted(folder.iterdir())


def _refuse_versioned(folder: Path, path: str) -> None:
    for kind, mark in _VERSIONED.items():
        if any(folder.glob(mark)):
            raise _superseded(path, kind, str(folder))


def _superseded(path: str, kind: str, folder: str) -> InputError:
    fix = (
        f"Give {folder} as the path, and choose rows with `filter`."
        if kind == "Delta"
        else "Export its current rows as Parquet."
    )
    return InputError(f"{path} reads the files of a {kind} table, superseded ones too. {fix}")


def _is_hidden(name: str) -> bool:
    """As in Spark, which writes unfinished output to `_temporary`, but reads `_day=3`."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _is_hidden_from(pattern: str, match: str) -> bool:
    """A wildcard stands for no hidden name, unless the pattern spells out its first character."""
    spelled = [part for part in Path(pattern).parts if part.startswith((".", "_"))]
    return any(
        _is_hidden(part) and not any(fnmatch(part, own) for own in spelled)
        for part in Path(match).parts
    )


def _visible(pattern: str, matches: list[str], listing: Listing) -> Iterator[str]:
    for match in matches:
        if not _is_hidden_from(pattern, match):
            yield match
        elif _TABLE.search(match):
            listing.passed_over.append(match)


def _folder_of(pattern: str) -> str:
    return _WILDCARD.split(pattern)[0].rpartition("/")[0]


def _remote(url: str, listing: Listing) -> list[Found]:
    name = without_secrets(url)
    if _TEXT.search(name):
        raise InputError(
            f"Cannot read {name}: from a URL, only Parquet is read. Download it first."
        )
    if url.lower().startswith(("http://", "https://")):  # The web has no folders to list.
        return [Found(url)]
    folder = _folder_of(url)
    if url.endswith("/") or _WILDCARD.search(name):
        root = re.sub(r"(/[^/]*=[^/]*)+$", "", folder)  # Above any partitions.
        if _has_delta_log(root):
            if url != f"{root}/":
                raise _superseded(name, "Delta", without_secrets(f"{root}/"))
            return [Found(url, is_delta=True)]
    with reading(url):
        scan = pl.scan_parquet(
            url if not url.endswith("/") else url + "**/*.parquet",
            include_file_paths="\0file",
            hive_partitioning=False,
            missing_columns="insert",
            extra_columns="ignore",
        )
        matches = sorted(scan.select("\0file").unique().collect().to_series())
    if found := [Found(match) for match in _visible(url, matches, listing)]:
        return found
    raise InputError(f"No file matches {name}. Check the path.")


def _has_delta_log(folder: str) -> bool:
    commits = f"{folder}/{_VERSIONED['Delta']}/*.json"
    with suppress(pl.exceptions.PolarsError, OSError):
        return not pl.scan_ndjson(commits, schema={"add": pl.String}).head(1).collect().is_empty()
    return False
