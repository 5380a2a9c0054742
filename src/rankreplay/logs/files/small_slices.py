"""Small files are checked together: checking a slice takes milliseconds, however few its rows."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from rankreplay.logs.files.file import File, Hints, Slice


@dataclass
class _Joined(Slice):
    """Its `source` is its slices. The first one's file speaks for all, since they are alike."""

    def read(self, columns: Sequence[str], hints: Hints) -> pl.DataFrame:
        frames = [part.read(columns, hints) for part in self.source]
        if any(frame.schema != frames[0].schema for frame in frames):  # Some refused a hint.
            frames = [part.read(columns, {}) for part in self.source]
        return pl.concat(frames, how="diagonal", rechunk=True)

    def place(self, row: int) -> str:
        firsts = [part.first for part in self.source]
        return self.source[bisect_right(firsts, row) - 1].place(row)


def with_small_joined(slices: list[Slice], most: int) -> list[Slice]:
    """Neighbours that are written alike become one slice, of up to `most` rows."""
    runs: list[list[Slice]] = []
    for part in slices:
        head = runs[-1][0] if runs else None
        if head and part.first + part.rows - head.first <= most and _alike(head.file, part.file):
            runs[-1].append(part)
        else:
            runs.append([part])
    return [
        _Joined(run[0].file, 0, sum(part.rows for part in run), run, first=run[0].first)
        if run[1:]
        else run[0]
        for run in runs
    ]


def _alike(*files: File) -> bool:
    one, other = ((type(f), f.schema, f.textual, f.decimal, f.folders.keys()) for f in files)
    return one == other
