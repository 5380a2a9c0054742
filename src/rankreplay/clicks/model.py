"""A click model, ready to give the chance of a click on any placement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rankreplay.base.moving import gather
from rankreplay.clicks import kernels
from rankreplay.clicks.crowding import NO_CROWDING, Crowding
from rankreplay.clicks.design import Columns, Design
from rankreplay.clicks.effects import KeyEffects
from rankreplay.clicks.fit import Rows, Training, base_appeal
from rankreplay.clicks.pages import LoggedPages
from rankreplay.clicks.parameters import Behaviour
from rankreplay.replay import Placements


@dataclass(frozen=True, eq=False)
class Appeal:
    """What a model makes of the rows that some page of a batch holds."""

    behaviour: Behaviour
    crowding: Crowding
    rows: np.ndarray
    place: np.ndarray  # For each row of the batch, where it is in `rows`.
    key: np.ndarray  # Each row's place in the counts.
    columns: Columns
    logged_position: np.ndarray  # For each row of the batch.
    base: np.ndarray
    effect: np.ndarray

    def chances(self, placements: Placements) -> np.ndarray:
        return self.read(placements)[0]

    def read(self, placements: Placements) -> tuple[np.ndarray, np.ndarray]:
        """The chances of a click, and of no click above."""
        at = gather(self.place, placements.row)
        base = self.crowding.lowered(placements, gather(self.base, at))
        return kernels.read_down(
            placements.starts, at, placements.position, base, self.effect, *self.behaviour
        )


@dataclass(frozen=True, eq=False)
class ClickModel:
    """Either `theta` is fitted, or `given` names the user's own click chance at position 1."""

    design: Design
    behaviour: Behaviour
    theta: np.ndarray | None = None
    given: str | None = None
    effects: KeyEffects | None = None
    # What one of the log's clicks counts for in the effects. 0 if they come from another log.
    own_weight: float = 0.0
    crowding: Crowding = NO_CROWDING

    def appeal(self, pages: LoggedPages, shown: Sequence[Placements]) -> Appeal:
        """Covers the logged pages and those in `shown`."""
        used = np.zeros(pages.batch.rows, bool)
        for placements in (pages.placements, *shown):
            used[placements.row] = True
        rows = np.flatnonzero(used)
        place = np.empty(used.size, np.int32)
        place[rows] = np.arange(rows.size, dtype=np.int32)
        key, columns, base = self.base(pages, rows)
        appeal = Appeal(
            self.behaviour,
            self.crowding,
            rows,
            place,
            key,
            columns,
            pages.batch.position,
            base,
            np.ones(rows.size),
        )
        if self.effects is None:
            return appeal
        top, bottom = gather(self.effects.numerator, key), gather(self.effects.denominator, key)
        if self.own_weight:  # No row's own click may feed its prediction.
            at = gather(place, pages.row).astype(np.intp)
            top[at] -= self.own_weight * pages.clicks
            bottom[at] -= self.own_weight * self._expected(pages, columns, gather(base, at))
        return replace(appeal, effect=top / bottom)

    def base(self, pages: LoggedPages, rows: np.ndarray) -> tuple[np.ndarray, Columns, np.ndarray]:
        """The keys, the design's columns and the base appeal of these rows."""
        key, columns = columns_of(self.design, pages, rows)
        if self.theta is None:
            return key, columns, pages.batch.numbers[str(self.given)].take(rows)
        return key, columns, base_appeal(columns, self.theta)

    def expected_by_key(self, pages: LoggedPages) -> np.ndarray:
        """The clicks that each of the batch's keys would have had with no effect of its own."""
        return pages.by_key(self._expected(pages, *self.base(pages, pages.row)[1:]))

    def _expected(self, pages: LoggedPages, columns: Columns, base: np.ndarray) -> np.ndarray:
        logged = Rows(columns, pages.position, pages.after_click)
        return pages.views * logged.chance(
            self.crowding.lowered(pages.placements, base), self.behaviour
        )


def columns_of(design: Design, pages: LoggedPages, rows: np.ndarray) -> tuple[np.ndarray, Columns]:
    rows = rows.astype(np.intp, copy=False)
    key = design.places(pages, gather(pages.batch.key, rows))
    return key, design.columns(pages, rows, key)


def click_weight(pages: LoggedPages) -> float:
    """Scales sampling weights and rewards, so that their variance is their mean, as for clicks."""
    size = pages.rate if pages.reward else np.ones(pages.row.size)
    squares = pages.clicks @ (size if pages.weight is None else size * pages.weight)
    return float(pages.clicks.sum() / squares) if squares else 1.0


def training_set(design: Design, pages: LoggedPages) -> Training:
    rows = Rows(columns_of(design, pages, pages.row)[1], pages.position, pages.after_click)
    scale = click_weight(pages)
    key = pages.key.astype(np.intp)
    return Training(rows, key, scale * pages.clicks, scale * pages.views, pages.impressions)


def overall_curve(behaviour: Behaviour, data: Training, base: np.ndarray) -> np.ndarray:
    """The attention that a typical shown item gets at each position, all habits included."""
    curve, after_click, trust = behaviour
    position = data.rows.position
    views = np.bincount(position, data.views, curve.size)
    seen = np.flatnonzero(views)
    clicked = np.bincount(position, data.views * data.rows.after_click, curve.size)
    below_click = np.interp(np.arange(curve.size), seen, clicked[seen] / views[seen])
    appeal = np.average(base, weights=data.views) + trust
    overall = curve * appeal * (1 - below_click * (1 - after_click))
    return overall / overall[1]
