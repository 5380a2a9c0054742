"""Which placements are unlike anything that the log has shown, and what they might bring.

A model can look sharp on all that was shown, and be wild on the rest. So rows are sorted into a
grid, by the first score and by how far the second disagrees. Where a policy gives a cell far more
examination than the log did, the excess is unsupported.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankreplay.logs.pages import LoggedPages
from rankreplay.outcomes.counts import KeyTable
from rankreplay.outcomes.regression.covariates import Columns, Covariates
from rankreplay.outcomes.regression.model import Prediction
from rankreplay.outcomes.sample import Sample
from rankreplay.policies.serving import Served

MOST_STRETCH = 25  # One logged impression speaks for this many new ones of its kind, and no more.
_SCORE_CELLS, _GAP_CELLS = 16, 13
# Any new ranking has a thin edge beyond the log, next to rows that the log vouches for. That may be
# off by half, on top of the model's own error. As the unsupported share grows, the limits move out
# to no clicks and to certain ones.
_THIN_EDGE, _FOREIGN, _OFF_BY = 0.05, 0.25, 0.5
_FAVOURED = 0.2  # In standard deviations. Less may come from a line standing in for a curve.


class Unsupported(NamedTuple):
    """For each placement."""

    share: np.ndarray
    # What would multiply its forecast if that share did as badly, and as well, as it could.
    at_worst: np.ndarray
    at_best: np.ndarray


@dataclass(frozen=True, eq=False)
class Support:
    logged: np.ndarray  # The log's examination per request in each cell.
    deepest: int
    curve: np.ndarray
    shown_keys: KeyTable
    suspect_keys: bool  # Whether the scores of keys never shown cannot be trusted.
    suspect_unshown: bool  # The same, of every row that was not shown.

    @classmethod
    def of(
        cls,
        sample: Sample,
        covariates: Covariates,
        columns: Columns,
        curve: np.ndarray,
        replayed: LoggedPages,
        suspect_unshown: bool,
    ) -> "Support":
        """`columns` is for the placements of the sample that the model was fitted on."""
        pages, shown = sample.pages, KeyTable(sample.counts.keys.index, sample.counts.key_views)
        logged = _per_request(_cells(columns), curve.take(pages.position) * pages.views, pages)
        suspect = not covariates.scores or _favours_never_shown(covariates, shown, replayed)
        deepest = int(pages.position.max(initial=0))
        return cls(logged, deepest, curve, shown, suspect, suspect_unshown)

    def on(
        self, prediction: Prediction, sides: Sequence[Served], clicks: Sequence[np.ndarray]
    ) -> list[Unsupported]:
        """`clicks` is each side's forecast. The logged pages support themselves."""
        pages, of_row = prediction.pages, _cells(prediction.columns)
        cells = [of_row.take(prediction.some.place_of(side.placements)) for side in sides]
        examined = [self.curve.take(side.placements.position) for side in sides]
        wanted = np.zeros(self.logged.size)
        for side, cell, seen in zip(sides, cells, examined, strict=True):
            if side.ranker.score:
                wanted = np.maximum(wanted, _per_request(cell, side.weighted(seen), pages))
        excess = np.maximum(1 - MOST_STRETCH * self.logged / np.maximum(wanted, 1e-300), 0)
        foreign = np.interp(
            wanted @ excess / max(wanted.sum(), 1e-300), (_THIN_EDGE, _FOREIGN), (0, 1)
        )

        found = []
        for side, cell, seen, rate in zip(sides, cells, examined, clicks, strict=True):
            suspect = self._suspect(side)
            beyond = suspect | (side.placements.position > self.deepest)
            share = np.where(beyond, 1, excess.take(cell)) * (side.ranker.score is not None)
            headroom = np.maximum(np.minimum(seen, 1) / np.maximum(rate, 1e-300) - 1, 0)
            loss = _limit(1, np.where(beyond, 1, foreign))
            gain = _limit(headroom, np.where(suspect, 1, foreign))
            found.append(Unsupported(share, 1 - share * loss, 1 + share * gain))
        return found

    def _suspect(self, side: Served) -> np.ndarray:
        suspect = self.suspect_unshown & (side.logged_position == 0)
        pages, rows = side.pages, side.placements.row
        # A ranking's new items have nothing but their keys to vouch for them.
        by_key = self.suspect_keys or (pages.is_added is not None and pages.is_added.take(rows))
        if not np.any(by_key):
            return suspect
        never_shown = self.shown_keys.of_keys(pages).take(pages.batch.key.take(rows)) == 0
        return suspect | (by_key & never_shown)


def _limit(room: np.ndarray | float, foreign: np.ndarray) -> np.ndarray:
    return foreign * room + (1 - foreign) * np.minimum(room, _OFF_BY)


def _cells(columns: Columns) -> np.ndarray:
    cells = np.zeros(columns.size, np.intp)
    if columns.score is not None:  # Cells of 0.4 standard deviations.
        cells += np.clip(2.5 * columns.score + _SCORE_CELLS / 2, 0, _SCORE_CELLS - 1).astype(
            np.intp
        )
    if columns.disagreement is not None:
        gap = np.clip(columns.disagreement + _GAP_CELLS / 2, 0, _GAP_CELLS - 1)
        cells += _SCORE_CELLS * gap.astype(np.intp)
    return cells


def _per_request(cells: np.ndarray, examined: np.ndarray, pages: LoggedPages) -> np.ndarray:
    requests = pages.batch.requests if pages.request_weight is None else pages.request_weight.sum()
    return np.bincount(cells, examined, _SCORE_CELLS * _GAP_CELLS) / requests


def _favours_never_shown(covariates: Covariates, shown_keys: KeyTable, pages: LoggedPages) -> bool:
    """Whether the new score is higher on keys that were never shown than on shown keys like them.

    An honest score cannot know which keys the old one happened to show. The logged clicks vouch
    for it only on the shown ones, so a difference means that they do not vouch for the rest.
    """
    key, shown = pages.batch.key, shown_keys.of_keys(pages).take(pages.batch.key) > 0
    if shown.all():
        return False
    score, *second = (one(pages) for one in covariates.scores)
    gap = covariates.disagreement(score, *second) if covariates.disagreement else None
    if not shown.any():
        return False
    if gap is not None:  # Rivals keep a row off the page too, and go with a keen user.
        rivals = [
            pages.batch.per_row(pages.request_mean(one(pages)))
            for one in (covariates.scores[0], *covariates.others)
        ]
        controls = np.column_stack(
            (np.ones(gap.size), score, *rivals, *(one(pages) for one in covariates.others))
        )
        gap = gap - controls @ np.linalg.lstsq(controls.T @ controls, controls.T @ gap)[0]
    else:  # With one score there is nothing to compare it with but itself.
        gap = (score - score[shown].mean()) / max(score[shown].std(), 1e-6)
    unseen = ~shown & (score >= np.quantile(score[shown], 0.01))
    keys = np.unique(key[unseen], return_counts=True)[1]
    if not keys.size:
        return False
    effective = keys.sum() ** 2 / (keys @ keys)
    higher = np.clip(gap[unseen], -3, 3).mean() - np.clip(gap[shown], -3, 3).mean()
    usual_tail, tail = max((gap[shown] > 2).mean(), 0.02), (gap[unseen] > 2).mean()
    return bool(
        higher > _FAVOURED + 3 / np.sqrt(effective)
        or tail > 2.5 * usual_tail + 4 * np.sqrt(usual_tail / effective)
    )
