"""Which placements are unlike anything that the log has shown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rankreplay.clicks.design import Columns, Design
from rankreplay.clicks.model import Appeal, columns_of
from rankreplay.clicks.pages import LoggedPages
from rankreplay.replay import Placements

MOST_STRETCH = 25  # One logged impression speaks for this many new ones of its kind, and no more.
_SCORE_CELLS, _GAP_CELLS = 16, 13
_THIN_EDGE, _FOREIGN = 0.02, 0.08  # Unsupported shares, between which distrust grows to the full.
_ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Support:
    """Rows are sorted into a grid by the first score, and by how far the second disagrees."""

    logged: np.ndarray  # The log's attention per request in each cell.
    unsupported: np.ndarray  # The share of each cell.
    deepest: int
    suspect_keys: np.ndarray | None  # Never shown, and with scores that cannot be trusted.
    suspect_unshown: bool  # The same, of every row that was not shown.
    # How far the forecast falls back on the baseline's score. Any new ranking has a thin edge
    # beyond the log, where the model is still the best guess. The interval bounds it all the same.
    distrust: float = 1.0

    @classmethod
    def judge(
        cls,
        design: Design,
        training: LoggedPages,
        trained_on: Columns,
        sample: LoggedPages,
        appeal: Appeal,
        shown: Sequence[Placements],
        curve: np.ndarray,
        suspect_unshown: bool,
    ) -> "Support":
        """`trained_on` is for the training pages' placements, and `shown` is on the sample."""
        logged = _exposure(_cells(trained_on), training, training.placements, curve)
        suspect = not design.scores or _favours_never_shown(design, sample)
        deepest = int(training.position.max(initial=0))
        suspect_keys = ~design.was_shown if suspect else None
        blank = cls(logged, np.empty(0), deepest, suspect_keys, suspect_unshown)
        return blank.facing(sample, appeal, shown, curve)

    def facing(
        self, sample: LoggedPages, appeal: Appeal, shown: Sequence[Placements], curve: np.ndarray
    ) -> "Support":
        """What the same log says of other placements."""
        logged, cells = self.logged, _cells(appeal.columns)
        wanted = np.max(
            [_exposure(cells[appeal.place[one.row]], sample, one, curve) for one in shown], axis=0
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            unsupported = np.where(logged > 0, np.maximum(1 - MOST_STRETCH * logged / wanted, 0), 1)
        share = wanted @ unsupported / max(wanted.sum(), 1e-300)
        is_suspect = self.suspect_unshown or self.suspect_keys is not None
        distrust = 1.0 if is_suspect else float(np.interp(share, (_THIN_EDGE, _FOREIGN), (0, 1)))
        return replace(self, unsupported=unsupported, distrust=distrust)

    def of_rows(self, appeal: Appeal, at: np.ndarray | slice = _ALL) -> np.ndarray:
        """The unsupported share of the appeal's rows, at any logged depth."""
        columns = Columns._make(None if one is None else one[..., at] for one in appeal.columns)
        share = self.unsupported.take(_cells(columns))
        if self.suspect_keys is not None:
            share[self.suspect_keys.take(appeal.key[at])] = 1
        if self.suspect_unshown:
            share[appeal.logged_position.take(appeal.rows[at]) == 0] = 1
        return share


def _cells(columns: Columns) -> np.ndarray:
    cells = np.zeros(columns.splines.shape[1], np.intp)
    if columns.first_score is not None:  # Cells of 0.4 standard deviations.
        cells += np.clip(2.5 * columns.first_score + _SCORE_CELLS / 2, 0, _SCORE_CELLS - 1).astype(
            np.intp
        )
    if columns.disagreement is not None:
        gap = np.clip(columns.disagreement + _GAP_CELLS / 2, 0, _GAP_CELLS - 1)
        cells += _SCORE_CELLS * gap.astype(np.intp)
    return cells


def _exposure(
    cells: np.ndarray, pages: LoggedPages, placements: Placements, curve: np.ndarray
) -> np.ndarray:
    """Attention per request in each cell."""
    attention, requests = curve.take(placements.position), float(pages.batch.requests)
    if pages.row_weight is not None and pages.request_weight is not None:
        attention, requests = (
            attention * pages.row_weight[placements.row],
            pages.request_weight.sum(),
        )
    return np.bincount(cells, attention, _SCORE_CELLS * _GAP_CELLS) / requests


def _favours_never_shown(design: Design, sample: LoggedPages) -> bool:
    """Whether the new score is higher on keys that were never shown than on shown keys like them.

    An honest score cannot know which keys the old one happened to show. The logged clicks vouch
    for it only on the shown ones, so a difference means that they do not vouch for the rest.
    """
    if design.was_shown.all():
        return False
    rows = sample.some_rows(200_000)
    key, columns = columns_of(design, sample, rows)
    score, gap = columns.first_score, columns.disagreement
    shown = design.was_shown[key]
    if score is None or not shown.any():
        return False
    if gap is None:  # With one score there is nothing to compare it with but itself.
        gap = (score - score[shown].mean()) / max(score[shown].std(), 1e-6)
    unseen = ~shown & (score >= np.quantile(score[shown], 0.01))
    keys = np.unique(key[unseen], return_counts=True)[1]
    if not keys.size:
        return False
    effective = keys.sum() ** 2 / (keys @ keys)
    higher = np.clip(gap[unseen], -3, 3).mean() - np.clip(gap[shown], -3, 3).mean()
    usual_tail, tail = max((gap[shown] > 2).mean(), 0.02), (gap[unseen] > 2).mean()
    return bool(
        higher > 0.1 + 3 / np.sqrt(effective)
        or tail > 2.5 * usual_tail + 4 * np.sqrt(usual_tail / effective)
    )
