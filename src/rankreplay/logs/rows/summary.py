"""What reading found. Summaries add up across slices and batches."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from rankreplay.logs.cells.problems import RowProblem, RowProblems, merged


@dataclass
class ReadSummary:
    counts: Counter[str] = field(default_factory=Counter)  # Rows, requests, clicks and the like.
    left_out: Counter[str] = field(default_factory=Counter)
    deepest: int = 0
    problems: list[RowProblem] = field(default_factory=list)
    matched: dict[str, list[np.ndarray]] = field(default_factory=dict)  # Sorted keys of events.
    names: list[pl.DataFrame] = field(default_factory=list)
    sample: list[pl.DataFrame] = field(default_factory=list)  # See `role_fit`.

    def drop(self, requests: RowProblems) -> None:
        """Record problems that were found while each request was still one row."""
        self.problems += requests.found
        self.left_out["bad requests"] += int(requests.bad.sum())

    def add(self, other: "ReadSummary") -> None:
        self.counts.update(other.counts)
        self.left_out.update(other.left_out)
        self.deepest = max(self.deepest, other.deepest)
        self.problems = merged([*self.problems, *other.problems])
        self.names += other.names
        self.sample += other.sample
        for name, matched in other.matched.items():
            self.matched.setdefault(name, []).extend(matched)
