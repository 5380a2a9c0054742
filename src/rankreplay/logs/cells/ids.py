"""Ids are opaque: 007 is not 7. But 7, 7.0 and "7" are one id, in whichever file they stand."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import polars as pl

from rankreplay.base.hashing import combine, mix
from rankreplay.base.jit import frozen, kernel

# Before mixing, a whole number stands for itself. These keep the other ids apart from them.
_EMPTY = np.uint64(0xA0761D6478BD642F)
_NEGATIVE = np.uint64(0x6703B4C1E7A15D39)


def hash_ids(column: pl.Series) -> np.ndarray:
    """A well-mixed uint64 for each id. It is the same on every machine and in every run."""
    if not column.dtype.is_integer() or column.dtype in (pl.Int128, pl.UInt128):
        return _hash_texts(as_text(column))
    signed = column.dtype.is_signed_integer()
    whole = column.cast(pl.Int64 if signed else pl.UInt64).fill_null(0).to_numpy()
    plain = whole.view(np.uint64)
    if signed and whole.min(initial=0) < 0:
        plain = np.where(whole < 0, -plain ^ _NEGATIVE, plain)
    if column.null_count():
        plain = np.where(column.is_null().to_numpy(), _EMPTY, plain)
    return mix(plain, 0)


def hash_together(columns: Iterable[pl.Series]) -> np.ndarray:
    """One hash for the ids on each row."""
    return reduce(combine, map(hash_ids, columns))


def as_text(column: pl.Series) -> pl.Series:
    """Ids as text. A whole number has no decimal point, and NaN is empty."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int128, strict=False)
        is_whole = (whole.cast(column.dtype) == column).fill_null(False)
        return whole.cast(pl.String).zip_with(is_whole, column.cast(pl.String))
    if column.dtype == pl.Binary:
        return _decoded(column)
    return column.cast(pl.String)


def _decoded(column: pl.Series) -> pl.Series:
    """Hive and Impala store text as bytes. Bytes that are no text, such as a UUID's, become hex."""
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        distinct = column.drop_nulls().unique()
        return column.replace_strict(distinct, [*map(text_or_hex, distinct)], default=None)


def text_or_hex(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.hex()


def _changes(column: pl.Series) -> pl.Series:
    return column[1:].ne_missing(column[:-1])


def _hash_texts(column: pl.Series) -> np.ndarray:
    if len(column) > 2000 and _changes(column[:1000]).sum() < 400:  # Hash each run once.
        starts = np.concatenate(([0], _changes(column).arg_true().to_numpy() + 1))
        return np.repeat(_hash_each(column.gather(starts)), np.diff(starts, append=len(column)))
    return _hash_each(column)


def _hash_each(column: pl.Series) -> np.ndarray:
    joined = np.frombuffer(column.str.join("").cast(pl.Binary).item() + bytes(9), np.uint8)
    words = np.ndarray(joined.size - 7, "<u8", joined, strides=(1,))  # Eight bytes from each byte.
    lengths = column.str.len_bytes().fill_null(0).to_numpy()
    plain = np.empty(lengths.size, np.uint64)
    _read_texts(joined, words, frozen(lengths, np.uint32), plain)
    return mix(plain, 0)


@kernel
def _read_texts(
    joined: np.ndarray, words: np.ndarray, lengths: np.ndarray, plain: np.ndarray
) -> None:
    """The number that each text spells in the one usual way, or else a hash of its bytes."""
    end = 0
    for i in range(lengths.size):
        start = end
        end += lengths[i]
        if end == start:
            plain[i] = _EMPTY
            continue
        first = start + (joined[start] == 45)  # A minus sign.
        last = (
            end - 2 if end - first > 2 and joined[end - 2] == 46 and joined[end - 1] == 48 else end
        )
        whole = last > first and (joined[first] != 48 or last - start == 1)
        value = np.uint64(0)
        at = first
        while whole and at < last:
            digit = np.uint64(joined[np.uint64(at)]) - np.uint64(48)
            fits = at - first < 19 or value <= (~np.uint64(0) - digit) // np.uint64(10)
            whole = digit <= np.uint64(9) and fits
            value = value * np.uint64(10) + digit
            at += 1
        if whole:
            plain[i] = (value ^ _NEGATIVE) if first > start else value
            continue
        value = _EMPTY * np.uint64(end - start)
        for at in range(start, end, 8):
            word = words[np.uint64(at)] << np.uint64(8 * max(at + 8 - end, 0))
            value = (value ^ word) * np.uint64(0x9FB21C651E98DF25)
            value = (value ^ (value >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
            value ^= value >> np.uint64(32)
        plain[i] = value
