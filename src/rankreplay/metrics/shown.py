"""The rows that metrics are computed on, with whatever does not depend on the score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rankreplay.base.cached import cached


@dataclass(frozen=True, eq=False)
class ClickCounts:
    """What became of each row. Weights and aggregated rows both turn into hits and misses."""

    clicks: np.ndarray
    weights: np.ndarray | None = None
    impressions: np.ndarray | None = None

    @property
    def plain(self) -> bool:
        """Whether each row is one impression of weight 1."""
        return self.weights is None and self.impressions is None

    @cached
    def hits(self) -> np.ndarray:
        """Weighted clicks."""
        return self._weighted(self.clicks)

    @cached
    def misses(self) -> np.ndarray:
        """Weighted impressions without a click."""
        return (1.0 if self.plain else self.mass) - self.hits

    @cached
    def mass(self) -> np.ndarray:
        """Weighted impressions."""
        return self._weighted(
            np.ones(self.clicks.size) if self.impressions is None else self.impressions
        )

    @cached
    def gains(self) -> np.ndarray:
        """Clicks for each impression."""
        if self.impressions is None:
            return self.hits if self.plain else self.clicks
        return self.clicks / np.where(self.impressions > 0, self.impressions, 1.0)

    @cached
    def clicked(self) -> np.ndarray:
        return np.flatnonzero((self.clicks if self.weights is None else self.hits) != 0)

    @cached
    def missed(self) -> np.ndarray:
        return np.flatnonzero(self.hits == 0).astype(np.int32)

    def take(self, rows: np.ndarray | slice) -> "ClickCounts":
        return ClickCounts(
            clicks=self.clicks[rows],
            weights=None if self.weights is None else self.weights[rows],
            impressions=None if self.impressions is None else self.impressions[rows],
        )

    def _weighted(self, counts: Any) -> np.ndarray:
        counts = np.asarray(counts, np.float64)  # First, or narrow types would overflow.
        return counts if self.weights is None else counts * self.weights


@dataclass(frozen=True, eq=False)
class Shown:
    """The shown rows of a batch of whole requests. One of these serves every score."""

    starts: np.ndarray  # Request `r` holds rows `starts[r]` to `starts[r + 1]`, which may be none.
    bucket: np.ndarray  # Per request, below BUCKETS: the unit of resampling.
    clicks: np.ndarray
    position: np.ndarray  # From 1.
    weights: np.ndarray | None = None
    impressions: np.ndarray | None = None

    @cached
    def outcomes(self) -> ClickCounts:
        return ClickCounts(clicks=self.clicks, weights=self.weights, impressions=self.impressions)

    @cached
    def top_rows(self) -> np.ndarray:
        return np.flatnonzero(self.position == 1)

    @cached
    def top(self) -> ClickCounts:
        return self.outcomes.take(self.top_rows)
