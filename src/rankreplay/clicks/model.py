"""A click model, ready to give the chance of a click on any placement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rankreplay.clicks import kernels
from rankreplay.clicks.design import Columns, Design
from rankreplay.clicks.effects import KeyEffects
from rankreplay.clicks.fit import Fit, Rows, Training, base_appeal
from rankreplay.clicks.pages import LoggedPages
from rankreplay.clicks.parameters import Behaviour
from rankreplay.replay import Placements

_SEQUENTIAL = 0.4  # Users who lose this much attention to a click are taken to read in sequence.


class Absence(NamedTuple):
    """A user who passes over a good item, more than a poor one, has likely left.

    That holds where users read in sequence, as in the DBN model. Each array is indexed by position.
    """

    gone: np.ndarray  # The share of users who have stopped reading by then.
    usual: np.ndarray  # The appeal of what the log showed there, which the curve allows for.

    @classmethod
    def of(cls, behaviour: Behaviour, fit: Fit) -> "Absence":
        curve, after_click, trust = behaviour
        position, views = fit.data.rows.position, fit.data.views
        shown = np.bincount(position, views, curve.size)
        usual = np.bincount(position, views * fit.base, curve.size) / np.maximum(shown, 1e-300)
        lost = (1 - after_click[2:]) @ shown[2:] / max(shown[2:].sum(), 1e-300)
        gone = min(lost / _SEQUENTIAL, 1) * np.maximum(1 - curve, 0)
        return cls(gone * (shown > 0), np.minimum(usual + trust, 1))


@dataclass(frozen=True, eq=False)
class Appeal:
    """What a model makes of the rows that some page of a batch holds."""

    behaviour: Behaviour
    absence: Absence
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
        at = self.place.take(placements.row)
        users = (*self.behaviour, *self.absence)
        return kernels.read_down(
            placements.starts, at, placements.position, self.base, self.effect, *users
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
    absence: Absence | None = None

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
            self.absence or Absence(*np.zeros((2, self.behaviour.curve.size))),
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
        top, bottom = self.effects.numerator.take(key), self.effects.denominator.take(key)
        if self.own_weight:  # No row's own click may feed its prediction.
            at = place.take(pages.row).astype(np.intp)
            logged = Rows(columns, pages.position, pages.after_click)
            top[at] -= self.own_weight * pages.clicks
            bottom[at] -= (
                self.own_weight * pages.views * logged.chance(base.take(at), self.behaviour)
            )
        return replace(appeal, effect=top / bottom)

    def base(self, pages: LoggedPages, rows: np.ndarray) -> tuple[np.ndarray, Columns, np.ndarray]:
        """The keys, the design's columns and the base appeal of these rows."""
        key, columns = columns_of(self.design, pages, rows)
        if self.theta is None:
            return key, columns, pages.batch.numbers[str(self.given)].take(rows)
        return key, columns, base_appeal(columns, self.theta)

    def expected_by_key(self, pages: LoggedPages) -> np.ndarray:
        """The clicks that each of the batch's keys would have had with no effect of its own."""
        _, columns, base = self.base(pages, pages.row)
        chance = Rows(columns, pages.position, pages.after_click).chance(base, self.behaviour)
        return pages.by_key(chance * pages.views)


def columns_of(design: Design, pages: LoggedPages, rows: np.ndarray) -> tuple[np.ndarray, Columns]:
    rows = rows.astype(np.intp, copy=False)
    key = design.key_ids(pages).astype(np.intp).take(pages.batch.key.take(rows))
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
