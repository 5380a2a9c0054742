"""The amounts that a log records of a shown row, and that models learn to predict."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rankreplay.logs.pages import LoggedPages


@dataclass(frozen=True)
class Event:
    """A click, or a reward."""

    name: str
    amount: Callable[[LoggedPages], np.ndarray | None]
    """For each logged placement. None in a log that lacks it, as a history may."""
    parts: tuple["Event", ...] = ()
    """Amounts of both signs have no rate, so their gains and their losses are learned apart."""

    @classmethod
    def of_number(cls, number: str) -> "Event":
        """The event whose amounts are this entry of `Batch.numbers`."""
        return cls(number, partial(LoggedPages.number, name=number))

    def signed(self) -> "Event":
        """The same event, where some amounts are negative."""
        gains, losses = (
            Event(f"{self.name} {word}", partial(_one_sign, self.amount, sign))
            for word, sign in (("gains", 1), ("losses", -1))
        )
        return Event(self.name, self.amount, (gains, losses))

    @property
    def terms(self) -> list[tuple[int, "Event"]]:
        """Events that are never negative and add up to this one, each with its sign."""
        return list(zip((1, -1), self.parts or [self], strict=False))

    def total(self, pages: LoggedPages) -> np.ndarray:
        """The amount that each logged placement stands for, once sampling is undone."""
        amount = np.asarray(self.amount(pages))
        return amount if pages.weight is None else amount * pages.weight

    def on_every_row(self, pages: LoggedPages) -> np.ndarray:
        """The amount for each impression, and 0 where a row was not shown."""
        return pages.once(
            ("amount", self.name),
            lambda: pages.on_every_row(pages.per_impression(np.asarray(self.amount(pages)))),
        )


def _one_sign(
    amount: Callable[[LoggedPages], np.ndarray | None], sign: int, pages: LoggedPages
) -> np.ndarray | None:
    amounts = amount(pages)
    return None if amounts is None else np.maximum(sign * amounts, 0)


def _click(pages: LoggedPages) -> np.ndarray:
    return pages.click


CLICK = Event("click", _click)
