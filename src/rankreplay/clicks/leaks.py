"""Signs that a score has seen the very log that judges it."""

from typing import NamedTuple

import numpy as np

from rankreplay.clicks.design import Design
from rankreplay.clicks.fit import Fit
from rankreplay.clicks.model import columns_of
from rankreplay.clicks.pages import LoggedPages

_SURELY = 4.5  # Standard errors.
_KEY_SIZES = (0.3, 1.0, 3.0, 10.0)  # Keys are grouped at these numbers of expected clicks.
_FAINT = 0.01  # A smaller effect may come from a straight line standing in for a curved one.
_UNCANNY = 1.2  # No honest signal makes each click so much likelier than its history does, in logs.
_RARE_GAIN, _INFORMED = 0.09, 0.15
_GLANCE_ROWS, _MOST_ROWS = 250_000, 1_500_000


class Hindsight(NamedTuple):
    """How a new score differs between one key's rows, by what then happened to them.

    Both effects are in standard deviations of its disagreement with the baseline's score.
    """

    shown: float  # Of being shown.
    shown_error: float
    clicked: float  # Of a click, times the CTR: what `shown` would be if it came from clicks alone.
    clicked_error: float

    @classmethod
    def of(cls, design: Design, pages: LoggedPages) -> "Hindsight | None":
        """None unless there are two scores, and unshown rows to compare with."""
        glance = cls._of_some(_GLANCE_ROWS, design, pages)
        if glance is None or pages.batch.rows <= _GLANCE_ROWS or glance.clicked <= _FAINT:
            return glance
        hinted = glance.shown > max(1.5 * glance.shown_error, 0.5 * glance.clicked, _FAINT)
        return cls._of_some(_MOST_ROWS, design, pages) if hinted else glance

    @classmethod
    def _of_some(cls, most: int, design: Design, pages: LoggedPages) -> "Hindsight | None":
        batch = pages.batch
        if len(design.scores) < 2 or pages.row.size == batch.rows or pages.row_weight is not None:
            return None
        rows = pages.some_rows(most)
        position, click = batch.position[rows].astype(np.intp), batch.click[rows]
        if not click.any():
            return None
        columns = columns_of(design, pages, rows)[1]
        score, gap = np.asarray(columns.first_score), np.asarray(columns.disagreement)
        ctr, rivals = (
            _means(position, click),
            _means(pages.request_of_row[rows].astype(np.intp), score),
        )
        bids = [np.log(batch.numbers["bid"][rows] + 1e-9)] if "bid" in batch.numbers else []
        # What the first score led one to expect of the second has wiggles that powers would miss.
        trend = design.standard(pages, rows, 1) - design.gap_spread * gap
        controls = [score, score**2, score**2 * score, trend, rivals, *bids]
        table = np.array([gap, ctr, click - ctr, *controls])
        key = batch.key[rows].astype(np.intp)
        per_key = np.maximum(np.bincount(key), 1)
        for line in table:
            line -= (np.bincount(key, line) / per_key).take(key)
        products = table @ table.T
        inverse = np.linalg.inv(products[1:, 1:] + 1e-6 * np.eye(len(table) - 1))
        slopes = inverse @ products[1:, 0]
        pulls = (inverse[:2] @ table[1:]) * (table[0] - slopes @ table[1:])
        errors = [np.linalg.norm(np.bincount(key, pull)) for pull in pulls]  # Keys err as one.
        typical = click.sum() / np.count_nonzero(position)
        return cls(*(typical * np.array([slopes[0], errors[0], slopes[1], errors[1]])))

    @property
    def favours_unshown(self) -> bool:
        return self.shown < -0.15 - _SURELY * self.shown_error

    @property
    def learns_as_it_goes(self) -> bool:
        """A click raises a running CTR on the key's later rows, and so above the clicked one."""
        return self.clicked < -_SURELY * self.clicked_error

    @property
    def follows_clicks(self) -> bool:
        """An honest score finds likely clicks, but cannot know which rows will get the chance."""
        sure = self.shown > max(_SURELY * self.shown_error, _FAINT)
        return sure and 0.6 * self.clicked < self.shown < 2 * self.clicked


def _means(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean of each row's group."""
    return (np.bincount(group, values) / np.maximum(np.bincount(group), 1)).take(group)


def leak_sign(
    with_score: Fit, without: Fit, time: np.ndarray | None, hindsight: Hindsight | None
) -> str | None:
    """Why the score that only the first fit sees looks leaked, or None. `time` is by row."""
    tidiness = _tidiness(with_score)
    if ((tidiness > _SURELY) & (tidiness > _tidiness(without) + _SURELY / 2)).any():
        return "it fits each item's logged clicks more closely than chance allows"
    has_baseline_score = without.data.rows.columns.first_score is not None
    if gives_clicks_away(with_score, without, 0.3 if has_baseline_score else _UNCANNY):
        return "it tells clicked rows from unclicked ones far better than any forecast could"
    if hindsight and hindsight.follows_clicks:
        return "it rises on clicked rows with no matching fall on those that were passed over"
    if time is not None and _fades(with_score, without, time):
        return "it predicts the log's earlier clicks far better than its latest ones"
    return None


def is_too_good(with_score: Fit, without: Fit) -> bool:
    """Overfitting to a row's own features leaves no trace but a gain that few real models have."""
    gain, error = _gain_per_click(with_score, without)
    gain -= 2 * error
    if gain <= _RARE_GAIN:
        return False
    if without.data.rows.columns.first_score is not None and np.log(without.base).var() > _INFORMED:
        return True
    # Any model may beat a baseline that knows nothing. It is then compared with itself.
    return gain * (_within_over_between(with_score) - 1) > _RARE_GAIN


def _within_over_between(fit: Fit) -> float:
    """How much more a step in the score foretells within a key than from one key to another.

    An honest score means the same either way. This is 1 where keys differ too little to tell.
    """
    data, columns = fit.data, fit.data.rows.columns
    score = columns.first_score if columns.disagreement is None else columns.disagreement
    if score is None:
        return 1.0
    rows = np.bincount(data.key)
    of_key = (data.by_key(score) / np.maximum(rows, 1)).take(data.key)
    if of_key.var() < score.var() / 4 or data.key.size**2 < 50 * (rows @ rows):
        return 1.0
    terms = np.column_stack((score - of_key, of_key - of_key.mean()))
    within, between = np.linalg.lstsq(terms, np.log(fit.base))[0]
    return float(within / between) if between > 0 else 1.0


def gives_clicks_away(informed: Fit, without: Fit, most_gain: float = _UNCANNY) -> bool:
    gain, error = _gain_per_click(informed, without)
    return gain - _SURELY * error > most_gain


def _fades(with_score: Fit, without: Fit, time: np.ndarray) -> bool:
    """A model that was trained on the start of the log loses its edge where its training ended."""
    claim = np.log(with_score.chance / without.chance)
    late = (time > np.quantile(time, 0.8)).astype(np.intp)
    borne_out = np.bincount(late, claim * (without.data.clicks - without.expected), 2)
    claimed = np.bincount(late, claim * (with_score.expected - without.expected), 2)
    if claimed.min() <= 0:
        return False
    before, after = borne_out / claimed
    error = np.sqrt((np.bincount(late, claim**2 * with_score.expected) / claimed**2).sum())
    return bool(before - after > _SURELY * error and after < 0.7 * before)


def _tidiness(fit: Fit) -> np.ndarray:
    """How far the residuals of a key's rows cancel, in standard errors, by range of key sizes.

    Under an honest score they are independent, or go together through appeal that it missed, in
    rare keys at least half as much as in common ones. Only a score that knows the key's total can
    make one row's click imply that another had none.
    """
    data = fit.data
    single = True if data.impressions is None else data.impressions <= 1
    residual, expected = single * (data.clicks - fit.expected), single * fit.expected
    noise = expected * (1 - np.minimum(fit.chance, 1))
    weight = 1 / np.square(0.3 + fit.key_expected)
    size = np.searchsorted(_KEY_SIZES, fit.key_expected)

    def over_pairs(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Sums over each key's pairs of rows, running from the rarest keys to the commonest."""
        pairs = data.by_key(values) ** 2 - data.by_key(values**2)
        return np.r_[0, np.cumsum(np.bincount(size, weight * pairs, len(_KEY_SIZES) + 1))]

    together, possible = over_pairs(residual, weight), over_pairs(expected, weight)
    variance = 2 * over_pairs(noise, weight**2)
    first, end = np.triu_indices(together.size, 1)
    in_commoner = (together[-1] - together[end]) / (possible[-1] - possible[end] + 50)
    due = np.maximum(in_commoner, 0) / 2 * (possible[end] - possible[first])
    return (due - together[end] + together[first]) / np.sqrt(variance[end] - variance[first] + 0.1)


def _gain_per_click(with_score: Fit, without: Fit) -> tuple[float, float]:
    """The log of how much likelier the score makes each click, beyond its key's history."""
    data = with_score.data
    clicked = np.flatnonzero(data.clicks > 0)
    if clicked.size < 20:
        return 0.0, 0.0

    def likelihood(fit: Fit) -> np.ndarray:
        key, strength = data.key[clicked], 1 / fit.variance
        others = strength + data.key_clicks[key] - data.clicks[clicked]
        effect = others / (strength + fit.key_expected[key] - fit.expected[clicked])
        return np.log(np.minimum(fit.chance[clicked] * effect, 1))

    gain = likelihood(with_score) - likelihood(without)
    return float(gain.mean()), float(gain.std() / np.sqrt(gain.size))
