"""Lists in a cell of text, as JSON, Python, numpy and Spark write them."""

import polars as pl

from rankreplay.logs.cells.numbers import is_empty

LIST = r"(?s)^\[.*\]$"
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NUMBER = r"(?:[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?|nan|inf)|True|False)"
_ENTRY = rf"(?:{_QUOTED}|null|None|{_NUMBER})"
_ENTRIES = rf"^{_ENTRY}(?:[,\s]+{_ENTRY})*,?$"  # Spark quotes nothing, so its quotes are text.
_SPACED = rf"^{_NUMBER}(?:\s+{_NUMBER})+$"  # Numpy writes no commas. Other text may have spaces.


def are_lists(cells: pl.Series) -> bool:
    filled = cells.filter(~is_empty(cells)).str.strip_chars()
    return bool(len(filled) and filled.str.contains(LIST).all())


def as_lists(cells: pl.Series) -> pl.Series:
    """A cell that is empty, however that is spelled, has no list."""
    inner = cells.str.strip_chars("[] \n")
    bare = cells.set(cells.str.starts_with("[").fill_null(True), None)
    inner = inner.set((inner == "").fill_null(True) | bare.is_not_null() & is_empty(bare), None)
    if (spaced := inner.str.contains(_SPACED).fill_null(False)).any():
        inner = inner.str.replace_all(r"\s+", ",").zip_with(spaced, inner)
    plain = inner.str.split(",").list.eval(pl.element().str.strip_chars())
    quoted = inner.str.contains("[\"']").fill_null(False)
    if not quoted.any():
        return plain
    entries = inner.str.extract_all(_ENTRY).list.eval(_unquoted(pl.element()))
    return entries.zip_with(quoted & inner.str.contains(_ENTRIES).fill_null(False), plain)


def _unquoted(entry: pl.Expr) -> pl.Expr:
    is_quoted = entry.str.contains(f"^(?:{_QUOTED})$")
    plain = entry.str.slice(1).str.head(-1).str.replace_all(r"\\(.)", "${1}")
    escaped = pl.when(entry.str.contains(r'^".*\\')).then(entry).str.json_path_match("$")
    return pl.when(is_quoted).then(escaped.fill_null(plain)).otherwise(entry)
