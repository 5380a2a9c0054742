"""Judgments as a file. Its ending decides the format."""

import io
from collections.abc import Callable
from pathlib import Path

import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.logs.cells.ids import as_text
from rankreplay.workflows.judgments.estimates import FIGURES

_TOP_GRADE = 4
_TOP_SHARE = 0.05  # So many keys have the top grade for sure, so that no outlier sets the scale.
_FORMULA = r"^(?:\s*[=+\-@]|[\t\r\n])"
_NUMBER = r"^-\d+(?:\.\d+)?$"


def format_of(path: Path) -> Callable[[pl.DataFrame], bytes]:
    formats = {".csv": _csv, ".parquet": _parquet, ".qrels": _qrels, ".txt": _qrels}
    if (found := formats.get(path.suffix.lower())) is None:
        raise InputError(f"Cannot tell what to write to {path}. End it in {', '.join(formats)}.")
    return found


def _parquet(table: pl.DataFrame) -> bytes:
    content = io.BytesIO()
    table.write_parquet(content)
    return content.getvalue()


def _csv(table: pl.DataFrame) -> bytes:
    names = _inert(pl.Series(table.columns))
    columns = (own if own.dtype.is_numeric() else _inert(as_text(own)) for own in table)
    safe = pl.DataFrame([own.alias(name) for own, name in zip(columns, names, strict=True)])
    return safe.write_csv(quote_style="non_numeric").encode()


def _inert(text: pl.Series) -> pl.Series:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text)


def _qrels(table: pl.DataFrame) -> bytes:
    """`query 0 item grade`. Grades are whole numbers, in equal steps of the judgment."""
    key = [name for name in table.columns if name not in FIGURES]
    if len(key) != 2:
        raise InputError(f"Qrels need a key of query and item, and it is {key}. Write CSV instead.")
    query, item = (as_text(table[name]) for name in key)
    for ids in (query, item):
        if len(unfit := ids.filter(~ids.str.contains(r"^\S+$").fill_null(False))):
            raise InputError(
                f"Qrels cannot hold the {ids.name} {unfit[0]!r}, which is empty or has a space. "
                "Write CSV or Parquet, or give that role a column of ids."
            )
    judgment = table["judgment"]
    scaled = (judgment / judgment.quantile(1 - _TOP_SHARE)).clip(upper_bound=1) * _TOP_GRADE
    lines = query + " 0 " + item + " " + scaled.round().cast(pl.Int8).cast(pl.String) + "\n"
    return lines.str.join("").item().encode()
