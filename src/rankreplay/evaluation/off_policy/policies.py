"""Every kind of policy, target or logger, answers one question: what would it do on this batch?"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from rankreplay.base.groups import examples
from rankreplay.base.hashing import HashIndex, combine, factorize
from rankreplay.estimators.rankings import at_last_row, places, running_product
from rankreplay.estimators.views import CATEGORY, EXPOSURE, ITEM, PREFIX, SLATE, ByView
from rankreplay.evaluation.off_policy.actions import LoggedActions
from rankreplay.evaluation.off_policy.tables import ProbabilityTable
from rankreplay.learners import FittedRewards
from rankreplay.logs.pages import LoggedPages
from rankreplay.replay import Placements
from rankreplay.replay.stochastic import Randomiser

_CASES_AT_ONCE = 1 << 20


class Marginals(NamedTuple):
    """Candidates of the batch, each with a position and its probability of it."""

    row: np.ndarray
    position: np.ndarray
    probability: np.ndarray


@dataclass(frozen=True, eq=False)
class Probabilities:
    """What a policy would do on a batch."""

    of_logged: ByView  # Of each logged row. It has `ITEM` at least.
    # For each request: a model's expected outcome, the rows shown, and those never explored.
    expected: Callable[[FittedRewards], np.ndarray] | None = None
    placed: np.ndarray | None = None
    unexplored: np.ndarray | None = None
    marginals: Marginals | None = None
    whole_pages: bool = True  # Whether its pages are as long as the log's.


class ActionPolicy(Protocol):
    def on(self, actions: LoggedActions) -> Probabilities: ...


@dataclass(frozen=True)
class ColumnPolicy:
    """Only its probability of each logged item is known: a name in `Batch.numbers`."""

    number: str

    def on(self, actions: LoggedActions) -> Probabilities:
        return Probabilities({ITEM: actions.batch.numbers[self.number][actions.row]})


@dataclass(frozen=True, eq=False)
class TablePolicy:
    """The same probabilities on every request, at each position that the log filled."""

    table: ProbabilityTable
    unexplored: np.ndarray | None = None  # By position.
    modelled: bool = True  # Whether the model's features hold for any item that it might show.

    def on(self, actions: LoggedActions) -> Probabilities:
        side, table = actions.side, self.table
        found = {ITEM: table.at(actions.item, actions.position)}
        if EXPOSURE in side.views and side.curve is not None:
            exposure = table.values @ side.curve[: table.values.shape[1]]
            found[EXPOSURE] = exposure[table.index.find(actions.item)]
        if CATEGORY in side.views and side.items is not None:
            groups = HashIndex()
            code = groups.add(side.items.category_of(table.index.hashes))
            by_group = np.zeros((len(groups) + 1, table.values.shape[1]))
            np.add.at(by_group, code, table.values[:-1])
            own = side.items.category_of(actions.item)
            found[CATEGORY] = ProbabilityTable(groups, by_group).at(own, actions.position)
        unexplored = self.unexplored
        if unexplored is not None:
            unexplored = actions.total(actions.row, unexplored[actions.position])
        expected = partial(self._expected, actions) if self.modelled else None
        return Probabilities(found, expected, unexplored=unexplored)

    def _expected(self, actions: LoggedActions, model: FittedRewards) -> np.ndarray:
        """Rows alike in context, position and fold are asked about once."""
        logged = actions.logged_cases
        alike = logged.context.with_categories(logged.position, model.fold_of(logged))
        code, distinct = factorize(alike.hashes())
        example = examples(code, distinct.size)
        expected, step = np.zeros(distinct.size), max(1, _CASES_AT_ONCE // len(self.table.index))
        for first in range(0, distinct.size, step):
            shown = example[first : first + step]
            by_item = self.table.values[:, actions.position[shown]].T
            at, item = np.nonzero(by_item)
            cases = actions.cases(
                actions.row[shown[at]], self.table.index.hashes[item], actions.position[shown[at]]
            )
            values = by_item[at, item] * model.predict(cases)
            expected[first : first + step] = np.bincount(at, values, shown.size)
        return actions.total(actions.row, expected[code])


@dataclass(frozen=True, eq=False)
class RandomisedPolicy:
    """Pages drawn at random from the candidates' scores. A gap in the logged positions stays."""

    score: Callable[[LoggedActions], np.ndarray]
    randomiser: Randomiser
    slots: int
    whole_pages: bool  # Whether its pages are as long as the log's.

    def on(self, actions: LoggedActions) -> Probabilities:
        batch, score, place = actions.batch, self.score(actions), places(actions.starts)
        position = _positions_of_draws(actions, self.slots)[actions.request_of_row]
        by_draw = self.randomiser.chances(batch.starts, score, self.slots)
        row, draw = np.nonzero((by_draw > 0) & (position <= self.slots))
        draws = None
        if actions.side.views & {PREFIX, SLATE}:
            slot = np.zeros(batch.rows, np.int32)
            slot[actions.row] = place
            draws = self.randomiser.draws(batch.starts, score, slot)[actions.row]
            draws *= actions.position <= self.slots
        marginals = Marginals(row, position[row, draw], by_draw[row, draw])
        return _from_marginals(actions, marginals, draws, self.whole_pages)


@dataclass(frozen=True, eq=False)
class ReplayedPolicy:
    """A policy that always gives a request the same page."""

    place: Callable[[LoggedPages], Placements]
    whole_pages: bool

    def on(self, actions: LoggedActions) -> Probabilities:
        placed = self.place(actions)
        marginals = Marginals(placed.row, placed.position, np.ones(placed.row.size))
        return _from_marginals(actions, marginals, None, self.whole_pages)


def _positions_of_draws(actions: LoggedActions, slots: int) -> np.ndarray:
    """(requests, slots): draws fill the logged positions, and then those below them."""
    sizes = np.diff(actions.starts)
    gaps = np.zeros(sizes.size, np.int16)
    gaps[sizes > 0] = actions.position[actions.starts[1:][sizes > 0] - 1] - sizes[sizes > 0]
    position = np.arange(1, slots + 1, dtype=np.int16) + gaps[:, None]
    place = places(actions.starts)
    kept = place <= slots
    position[actions.request_of_row[actions.row[kept]], place[kept] - 1] = actions.position[kept]
    return position


def _from_marginals(
    actions: LoggedActions, marginals: Marginals, draws: np.ndarray | None, whole_pages: bool
) -> Probabilities:
    """`draws` is each logged row's probability given those above, where those matter."""
    batch, side, (row, position, probability) = actions.batch, actions.side, marginals

    def of_logged(values: np.ndarray) -> np.ndarray:
        return np.bincount(row, values, batch.rows)[actions.row]

    found = {ITEM: of_logged(probability * (position == batch.position[row]))}
    if side.views & {PREFIX, SLATE}:
        prefix = running_product(found[ITEM] if draws is None else draws, actions.starts)
        found[PREFIX] = prefix
        if whole_pages:
            found[SLATE] = at_last_row(prefix, actions.starts)
    if EXPOSURE in side.views and side.curve is not None:
        found[EXPOSURE] = of_logged(probability * side.curve[position])
    if CATEGORY in side.views and side.items is not None:
        group = combine(batch.per_row(batch.request), side.items.category_of(batch.item))
        cells = HashIndex()
        sums = np.bincount(cells.add(combine(group[row], position.astype(np.uint64))), probability)
        logged = cells.find(combine(group[actions.row], actions.position.astype(np.uint64)))
        found[CATEGORY] = np.append(sums, 0.0)[logged]

    def expected(model: FittedRewards) -> np.ndarray:
        predicted = model.predict(actions.cases(row, batch.item[row], position))
        return actions.total(row, probability * predicted)

    placed = actions.total(row, probability)
    return Probabilities(found, expected, placed, marginals=marginals, whole_pages=whole_pages)
