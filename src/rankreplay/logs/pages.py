"""A batch as pages: what was shown, in page order, and what was clicked."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.cached import Memo, cached
from rankreplay.base.groups import examples, renumbered, sum_above, sum_by_group, sum_of_runs
from rankreplay.base.hashing import draw
from rankreplay.base.jit import frozen
from rankreplay.base.moving import gather, scatter
from rankreplay.estimators import buckets_of
from rankreplay.logs.cells.ids import hash_ids
from rankreplay.replay import Candidates, Placements, logged_placements


@dataclass(frozen=True, eq=False)
class LoggedPages:
    """Unless it says otherwise, an array here has one entry for each logged placement."""

    batch: Batch
    # Where a ranking's new items were added: the pages without them, and which rows they are.
    logged: "LoggedPages | None" = field(default=None, kw_only=True)
    is_added: np.ndarray | None = field(default=None, kw_only=True)
    once: Memo = field(default_factory=Memo, repr=False, kw_only=True)

    @property
    def as_logged(self) -> "LoggedPages":
        return self.logged or self

    def own_rows(self, rows: np.ndarray) -> np.ndarray:
        """Where these rows of `as_logged` are here."""
        return rows if self.is_added is None else np.flatnonzero(~self.is_added)[rows]

    def own_placements(self, placed: Placements) -> Placements:
        """Likewise."""
        return replace(placed, row=frozen(self.own_rows(placed.row), np.int32))

    def candidates(self, seed: int) -> Candidates:
        """The batch as the replay takes it."""
        batch = self.batch
        fresh = partial(Candidates, batch.starts, batch.request, batch.item, batch.position, seed)
        return self.once("candidates", fresh, of=seed)

    def take(self, marked: np.ndarray) -> "LoggedPages":
        """The requests that are marked."""
        return self if marked.all() else LoggedPages(self.batch.take(np.flatnonzero(marked)))

    @cached
    def placements(self) -> Placements:
        batch = self.batch
        return logged_placements(batch.starts, batch.position, batch.numbers.get("price"))

    @property
    def row(self) -> np.ndarray:
        return self.placements.row

    # These are made anew each time: a circle of references would keep the batch from being freed.
    @property
    def shown(self) -> "SomeRows":
        return SomeRows(self, self.row, self.once("shown", Memo))

    @property
    def every_row(self) -> "SomeRows":
        rows = self.once("rows", lambda: frozen(np.arange(self.batch.rows, dtype=np.int32)))
        return SomeRows(self, rows, self.once("every row", Memo), is_every_row=True)

    def rows_in(self, others: Sequence[Placements] | None) -> "SomeRows":
        """Those on the logged pages or on these, or with None on any pages at all."""
        if not others:
            return self.every_row if others is None else self.shown

        def union() -> tuple[np.ndarray, Memo]:
            used = self.batch.position > 0
            for placements in others:
                scatter(np.ones(placements.row.size, bool), placements.row, used)
            return frozen(np.flatnonzero(used), np.int32), Memo()

        return SomeRows(self, *self.once("rows in", union, of=tuple(others)))

    @property
    def position(self) -> np.ndarray:
        return self.placements.position

    @cached
    def key(self) -> np.ndarray:
        return self.shown.key

    @cached
    def shown_keys(self) -> tuple[np.ndarray, np.ndarray]:
        """Which of the batch's keys were shown, and each placement's number among those."""
        return renumbered(self.key, self.batch.keys.size)

    @cached
    def click(self) -> np.ndarray:
        return self.batch.click_of(self.row)

    @cached
    def weight(self) -> np.ndarray | None:
        return self.number("weight")

    @cached
    def impressions(self) -> np.ndarray | None:
        return self.number("impressions")

    @cached
    def clicks(self) -> np.ndarray:
        """The clicks that each row stands for, once sampling is undone."""
        return self.click if self.weight is None else self.click * self.weight

    @cached
    def views(self) -> np.ndarray:
        """The impressions that each row stands for."""
        return (
            np.ones(self.row.size) if self.row_weight is None else gather(self.row_weight, self.row)
        )

    @cached
    def rate(self) -> np.ndarray:
        """Clicks per impression."""
        return self.per_impression(self.click)

    def per_impression(self, amount: np.ndarray) -> np.ndarray:
        return amount if self.impressions is None else amount / np.maximum(self.impressions, 1)

    @cached
    def after_click(self) -> np.ndarray:
        """Whether the user clicked something higher on the page."""
        return sum_above(self.placements.starts, self.rate >= 1) > 0

    @cached
    def row_weight(self) -> np.ndarray | None:
        """For every row, shown or not, how many it stands for. None when each stands for itself."""
        weight, impressions = (self.batch.numbers.get(name) for name in ("weight", "impressions"))
        if impressions is None:
            return weight
        if self.row.size < self.batch.rows:  # An unshown candidate was there as often as its page.
            most = np.fmax.reduceat(impressions, self.batch.starts[:-1])
            impressions = np.where(
                self.batch.position > 0, impressions, self.batch.per_row(np.fmax(most, 1))
            )
        return impressions if weight is None else weight * impressions

    @cached
    def request_weight(self) -> np.ndarray | None:
        return None if self.row_weight is None else self.request_mean(self.row_weight)

    @cached
    def is_evenly_weighted(self) -> bool:
        """Whether no sampling weight is twice another."""
        return self.weight is None or self.weight.max(initial=0) < 2 * self.weight.min(
            initial=np.inf
        )

    @cached
    def request_of_row(self) -> np.ndarray:
        return self.batch.per_row(np.arange(self.batch.requests, dtype=np.int32))

    @cached
    def bucket(self) -> np.ndarray:
        """For each request."""
        return buckets_of(self.batch.unit)

    @cached
    def sizes(self) -> np.ndarray:
        """Each request's number of candidates."""
        return np.diff(self.batch.starts)

    @cached
    def depth(self) -> np.ndarray:
        """Each request's deepest logged position."""
        return np.maximum.reduceat(self.batch.position, self.batch.starts[:-1])

    @cached
    def losers(self) -> np.ndarray:
        """Each request's number of candidates that were not shown."""
        return self.sizes - self.placements.sizes

    @cached
    def randomised(self) -> np.ndarray:
        """The requests that the log marks as ordered at random."""
        marked = self.batch.numbers.get("randomised")
        return (
            np.zeros(self.batch.requests, bool)
            if marked is None
            else self.request_mean(marked) > 0.5
        )

    def some_requests(self, rows: int) -> np.ndarray:
        """Marks enough requests for about this many shown rows, however the log is ordered."""
        return self._draw < max(
            rows / max(self.row.size, self.batch.rows / 10), 50 / self._draw.size
        )

    @cached
    def _draw(self) -> np.ndarray:
        return draw(self.batch.request, "part of a sample")

    def number(self, name: str) -> np.ndarray | None:
        values = self.batch.numbers.get(name)
        return None if values is None else gather(values, self.row)

    def groups(self, column: str) -> np.ndarray:
        """A hash of every row's cell. An item with an empty cell is in a group of its own."""

        def hashed() -> np.ndarray:
            cells = self.batch.labels[column]
            hashes = hash_ids(cells)
            return (
                np.where(cells.is_null(), ~self.batch.item, hashes) if cells.has_nulls() else hashes
            )

        return self.once(("groups", column), hashed)

    def on_every_row(self, values: np.ndarray) -> np.ndarray:
        """With 0 for the rows that were not shown."""
        return sum_by_group(self.row, values, self.batch.rows)

    def by_key(self, values: np.ndarray) -> np.ndarray:
        return sum_by_group(self.key, values, self.batch.keys.size)

    def by_request(self, values: np.ndarray, placements: Placements | None = None) -> np.ndarray:
        """The sum over each page of a value for each placement. By default they are as logged."""
        return sum_of_runs((placements or self.placements).starts, values)

    def request_mean(self, per_row: np.ndarray) -> np.ndarray:
        """Over the rows that the log had."""
        logged, own = self.as_logged, per_row if self.is_added is None else per_row[~self.is_added]
        return sum_of_runs(logged.batch.starts, own) / logged.sizes


@dataclass(frozen=True, eq=False)
class SomeRows:
    """Rows that models are read on, the shown among them. What the models work out, they share."""

    pages: LoggedPages
    rows: np.ndarray
    once: Memo
    is_every_row: bool = False

    @property
    def key(self) -> np.ndarray:
        return self.once("key", partial(gather, self.pages.batch.key, self.rows))

    @property
    def request(self) -> np.ndarray:
        return self.once("request", partial(gather, self.pages.request_of_row, self.rows))

    def of_shown(self, values: np.ndarray) -> np.ndarray:
        """From a value for each of these rows, those of the logged placements."""
        return values if self.rows is self.pages.row else gather(values, self.place_of_shown)

    @property
    def place_of_shown(self) -> np.ndarray:
        return self.once("shown", partial(self.place_of, self.pages.placements))

    def place_of(self, placements: Placements) -> np.ndarray:
        """Where each placement's row is among these."""
        if self.is_every_row:
            return placements.row
        places = partial(examples, self.rows, self.pages.batch.rows)
        return gather(self.once("place", places), placements.row)
