"""Which candidates could be shown, where production has a filter that the log does not show."""

from dataclasses import dataclass, replace

import numpy as np

from rankreplay.base.hashing import combine, draw
from rankreplay.logs.pages import LoggedPages
from rankreplay.policies.ranker import Ranker


def passed_over(pages: LoggedPages, logger: Ranker, deepest: int) -> tuple[np.ndarray, np.ndarray]:
    """The unshown rows that the logger ranks above a shown one, and those that it ranks below all
    of them on a page that had room."""
    slots = min(int(pages.sizes.max()), 3 * deepest + 5)  # No filter takes so many in a row.
    queue = replace(logger, slots=slots + deepest).place(pages, np.ones(slots + deepest + 1))
    is_shown = pages.batch.position.take(queue.row) > 0
    shown_so_far = np.cumsum(is_shown)
    is_above = shown_so_far < np.append(0, shown_so_far)[queue.starts[1:]].repeat(queue.sizes)
    had_room = (pages.depth < deepest).repeat(queue.sizes)
    return queue.row[~is_shown & is_above], queue.row[~is_shown & ~is_above & had_room]


@dataclass(frozen=True, eq=False)
class Availability:
    """A row that was shown could be, and one that was passed over could not. The logger never
    came to the rest, so each is dropped at the rate of those that it did come to."""

    logger: Ranker
    deepest: int
    rate: float

    def of(self, pages: LoggedPages) -> np.ndarray:
        """For every row."""

        def as_logged() -> np.ndarray:
            batch = pages.batch
            rows = combine(batch.per_row(batch.request), batch.item)
            available = (draw(rows, "availability") >= self.rate) | (batch.position > 0)
            passed = np.concatenate(passed_over(pages.as_logged, self.logger, self.deepest))
            available[pages.own_rows(passed)] = False
            return available

        return pages.once(self, as_logged)
