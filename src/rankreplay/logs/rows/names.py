"""Ids travel as hashes. A sample of requests keeps them as written, for reports to quote."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rankreplay.base.cached import cached
from rankreplay.base.hashing import HashIndex, sample_draw
from rankreplay.logs.cells.ids import as_text

NAMED_ROWS = 500_000
ROLES = ("request", "item")


def sample_names(
    ids: Mapping[str, pl.Series], hashes: Mapping[str, np.ndarray], log_rows: int, seed: int
) -> pl.DataFrame:
    """Each role's id, and its hash, on the rows of a sample of the requests."""
    drawn = sample_draw(hashes["request"], seed) < NAMED_ROWS / max(log_rows, 1)
    marked, rows = pl.Series(drawn), np.flatnonzero(drawn)
    names = {role: own.filter(marked).rechunk() for role, own in ids.items()}
    # Text is copied, because a view of it would keep all of its slice in memory.
    names |= {role: own + "" for role, own in names.items() if own.dtype == pl.String}
    return pl.DataFrame(names | {f"{role} hash": hashes[role][rows] for role in ids})


class Names:
    def __init__(self, parts: list[pl.DataFrame]) -> None:
        self._table = pl.concat(parts, how="vertical_relaxed") if parts else None

    def has(self, requests: np.ndarray) -> np.ndarray:
        """Which of these request hashes are in the sample."""
        if self._table is None:
            return np.zeros(requests.size, bool)
        return self._requests.find(requests) >= 0

    @cached
    def _requests(self) -> HashIndex:
        assert self._table is not None
        sampled = HashIndex()
        sampled.add(self._table["request hash"].to_numpy())
        return sampled

    @cached
    def queries(self) -> pl.DataFrame | None:
        """Each sampled `query` as text, with its `query hash`. None unless the key has it."""
        if self._table is None or "query" not in self._table:
            return None
        once = self._table.select("query", "query hash").unique("query hash").sort("query hash")
        return once.with_columns(as_text(once["query"]))

    def of(self, request: np.uint64) -> tuple[str, dict[int, str]]:
        """A sampled request's id, and the id of each of its items by hash."""
        assert self._table is not None
        rows = self._table.filter(pl.col("request hash") == int(request))
        items = zip(rows["item hash"], map(str, rows["item"]), strict=True)
        return str(rows["request"][0]), dict(items)
