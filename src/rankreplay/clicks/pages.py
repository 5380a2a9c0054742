"""A batch as click models see it: what was shown, in page order, and what was clicked."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.cached import cached
from rankreplay.base.groups import sum_by_group
from rankreplay.base.hashing import uniform
from rankreplay.base.moving import gather
from rankreplay.clicks import kernels
from rankreplay.replay import Candidates, logged_placements


class Reward(NamedTuple):
    """An outcome to model in place of clicks: its number in the batch, and its largest value."""

    name: str
    largest: float


class LoggedPages:
    """Unless it says otherwise, an array here has one entry for each logged placement."""

    def __init__(self, batch: Batch, reward: Reward | None = None) -> None:
        self.batch, self.reward = batch, reward
        self.placements = logged_placements(
            batch.starts, batch.position, batch.numbers.get("price")
        )
        self.row = self.placements.row.astype(np.intp)  # numpy would convert it on each use.
        self.position = self.placements.position
        self._candidates: dict[int, Candidates] = {}
        self._latest: dict[Hashable, np.ndarray] = {}

    def remember(self, name: Hashable, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """`compute()`, unless the last call had this name too."""
        latest = self._latest
        if name not in latest:
            self._latest = latest = {name: compute()}
        return latest[name]

    def candidates(self, seed: int) -> Candidates:
        """The batch as the replay takes it, shared by every policy."""
        batch = self.batch
        fresh = Candidates(batch.starts, batch.request, batch.item, batch.position, seed)
        return self._candidates.setdefault(seed, fresh)

    @cached
    def key(self) -> np.ndarray:
        return gather(self.batch.key, self.row)

    @cached
    def click(self) -> np.ndarray:
        if self.reward:
            return self.batch.numbers[self.reward.name].take(self.row) / self.reward.largest
        return gather(self.batch.click, self.row)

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
        return np.ones(self.row.size) if self.row_weight is None else self.row_weight.take(self.row)

    @cached
    def rate(self) -> np.ndarray:
        """Clicks per impression."""
        return (
            self.click if self.impressions is None else self.click / np.maximum(self.impressions, 1)
        )

    @cached
    def after_click(self) -> np.ndarray:
        """Whether the user clicked something higher on the page."""
        if self.reward:
            return np.zeros(self.row.size, bool)
        return kernels.clicked_above(self.placements.starts, self.rate)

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
    def weights_split_requests(self) -> bool:
        batch, weight = self.batch, self.batch.numbers.get("weight")
        if weight is None:
            return False
        return not np.allclose(weight, batch.per_row(weight[batch.starts[:-1]]), atol=0)

    @cached
    def request_of_row(self) -> np.ndarray:
        return self.batch.per_row(np.arange(self.batch.requests, dtype=np.int32))

    def some_requests(self, share: float) -> np.ndarray:
        """Marks about this share of the requests, the same ones however the log is ordered."""
        return self._draw < share

    def some_rows(self, most: int = 60_000) -> np.ndarray:
        """The rows of enough requests to make about this many."""
        marked = self.some_requests(max(most / self.batch.rows, 50 / self.batch.requests))
        return np.flatnonzero(self.batch.per_row(marked))

    @cached
    def _draw(self) -> np.ndarray:
        return uniform(self.batch.request, 0x50AE)

    def number(self, name: str) -> np.ndarray | None:
        values = self.batch.numbers.get(name)
        return None if values is None else values.take(self.row)

    def by_key(self, values: np.ndarray) -> np.ndarray:
        return sum_by_group(self.key, values, self.batch.keys.size)

    def request_mean(self, per_row: np.ndarray) -> np.ndarray:
        return kernels.run_means(self.batch.starts, per_row)
