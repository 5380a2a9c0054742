"""Text files, packed or not and in any encoding, as blocks of UTF-8 that end where rows end."""

import gzip
import io
import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from rankreplay.base.errors import InputError
from rankreplay.base.workers import in_parallel
from rankreplay.logs.files.file import File, Slice, reading
from rankreplay.logs.spool import Spool

SAMPLE_BYTES = 1 << 18
BLOCK_BYTES = 1 << 20
SLICE_BYTES = 28 << 20  # Small enough that the allocator reuses its memory.
MAX_ROW_BYTES = 1 << 26

_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


@dataclass(frozen=True)
class TextSource:
    path: str
    location: Path  # Absolute, for workers that start in another folder.
    packing: bytes  # The magic number of its compression, if any.
    encoding: str | None  # None where the bytes can be used as they are.

    def blocks(self, start: int = 0, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """The file as UTF-8, from this offset."""
        with reading(self.path), self._open() as stream:
            read: Callable[[int], bytes] = stream.read
            if self.encoding:
                decoded = io.TextIOWrapper(stream, self.encoding)
                read = lambda size: decoded.read(size).encode()  # noqa: E731
            elif not self.packing:
                start -= stream.seek(start)
            try:
                while block := read(size):
                    if start < len(block):
                        yield block[start:]
                    start = max(start - len(block), 0)
            except zlib.error as error:
                raise OSError(error) from error

    def read(self, start: int, size: int) -> bytes:
        parts = []
        with closing(self.blocks(start, max(size, 1))) as blocks:  # type: ignore[type-var]
            while size > 0 and (block := next(blocks, b"")):
                parts.append(block[:size])
                size -= len(block)
        return b"".join(parts)

    def _open(self) -> IO[bytes]:
        if self.packing == _GZIP:
            return gzip.open(self.location)  # type: ignore[return-value]
        if self.packing == _ZSTD:
            import pyarrow

            return pyarrow.input_stream(self.location, compression="zstd")
        return self.location.open("rb")


def open_text(path: str, magic: bytes, encoding: str | None) -> TextSource:
    packing = next((known for known in (_GZIP, _ZSTD) if magic.startswith(known)), b"")
    sample = TextSource(path, Path(path).absolute(), packing, None).read(0, SAMPLE_BYTES)
    if len(sample) == SAMPLE_BYTES:  # Do not end within a character.
        ascii_pairs = np.flatnonzero(np.frombuffer(sample, np.uint16) & 0x8080 == 0)
        sample = sample[: 2 * ascii_pairs.max(initial=-1) + 2]
    encoding = encoding or _encoding(path, sample)
    as_it_is = encoding in ("utf_8", "utf-8") and (b"\n" in sample or b"\r" not in sample)
    return TextSource(path, Path(path).absolute(), packing, None if as_it_is else encoding)


def _encoding(path: str, sample: bytes) -> str:
    from charset_normalizer import from_bytes

    wide = b"\0" in sample
    known = ["utf_8", "cp1252", *("utf_16", "utf_16_le", "utf_16_be", "utf_32") * wide]
    matches = from_bytes(sample, cp_isolation=known, threshold=math.inf)
    # Other text is never valid UTF-8 by chance, however much more like a language it reads.
    found = min(matches, key=lambda one: wide or one.encoding != "utf_8", default=None)
    if found is None:
        raise InputError(
            f"{path} is not a table that can be read: it is not text, Parquet or Arrow."
        )
    return found.encoding


@dataclass(frozen=True)
class Lines:
    """What a block holds. Lines are counted from 0 within it."""

    count: int
    blank: np.ndarray
    fault: tuple[int, str] | None = None
    odd_digits: bool = True  # Some cell may be spelled like 007.


@dataclass(kw_only=True, eq=False)
class TextFile(File):
    text: TextSource
    textual: bool = True
    offset: int = 0  # Where the rows start, in bytes of UTF-8.
    line: int = 1  # And on which line.

    def lines(self, block: bytes) -> Lines:
        raise NotImplementedError

    def end_of_rows(self, block: bytes) -> int:
        """Where the last whole row of a block ends."""
        return block.rfind(b"\n") + 1

    def cut(self, rows: int, columns: Sequence[str], spool: Spool | None) -> list[Slice]:
        spool = spool if self.text.packing or self.text.encoding else None
        slices: list[Slice] = []
        offset, line, start = self.offset, self.line, 0
        part = None
        for block, lines in in_parallel(self._with_lines, self._whole_rows(BLOCK_BYTES), ahead=4):
            if lines.fault:
                raise InputError(f"{self.name}, line {line + lines.fault[0]}: {lines.fault[1]}")
            if part is None or part.rows >= rows or part.source.size >= SLICE_BYTES:
                slices.append(part := Slice(self, start, 0, _Bytes(offset, 0, []), line, []))
            before = lines.blank - np.arange(lines.blank.size) + part.rows
            part.blank += before.tolist()
            part.rows += lines.count - lines.blank.size
            part.source.size += len(block)
            part.source.odd_digits |= lines.odd_digits
            if spool:
                part.source.kept.append(partial(spool.get, spool.put(block)))
            offset, line, start = offset + len(block), line + lines.count, part.start + part.rows
        return [part for part in slices if part.rows]

    def bytes_of(self, part: Slice) -> bytes:
        if part.source.kept:
            return b"".join(get() for get in part.source.kept)
        return self.text.read(part.source.offset, part.source.size)

    def sample(self) -> bytes:
        with closing(self._whole_rows(SAMPLE_BYTES)) as blocks:  # type: ignore[type-var]
            return next(blocks, b"")

    def _with_lines(self, block: bytes) -> tuple[bytes, Lines]:
        return block, self.lines(block)

    def _whole_rows(self, size: int) -> Iterator[bytes]:
        rest = b""
        for block in self.text.blocks(self.offset, size):
            block = rest + block
            if end := self.end_of_rows(block):
                yield block[:end]
            rest = block[end:]
            if len(rest) > MAX_ROW_BYTES:
                break  # A quote that never closes; `lines` says where.
        if rest.strip(b"\x1a"):
            yield rest


@dataclass
class _Bytes:
    offset: int
    size: int
    kept: list[Any]  # For a file that is slow to unpack: a function that gives each block.
    odd_digits: bool = False


def as_array(block: bytes) -> np.ndarray:
    return np.frombuffer(block, np.uint8)


def line_starts(breaks: np.ndarray) -> np.ndarray:
    return np.concatenate(([0], np.flatnonzero(breaks[:-1]) + 1))


def blank_lines(block: bytes, starts: np.ndarray, filler: bytes) -> np.ndarray:
    """The lines that hold nothing but white space and these bytes."""
    content = np.ones(256, bool)
    content[list(b" \t\r\n" + filler)] = False
    if content[as_array(block)[starts]].all():
        return starts[:0]
    return np.flatnonzero(~np.logical_or.reduceat(content.take(as_array(block)), starts))
