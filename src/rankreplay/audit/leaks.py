"""Proof that a score has seen the very clicks that judge it.

A score that was fitted to these rows and an honest one that knows more can look exactly alike, so
no gain counts as a leak for being large. Each test here finds what no honest score can do.
"""

from typing import NamedTuple

import numpy as np

from rankreplay.logs.pages import LoggedPages
from rankreplay.outcomes.regression.covariates import Covariates
from rankreplay.outcomes.regression.training import Fit

_SURELY = 4.5  # Standard errors. Several tests look at each score.
_KEY_SIZES = (0.3, 1.0, 3.0, 10.0)  # Keys are grouped at these numbers of expected clicks.
_FAINT = 0.01  # A smaller effect may come from a straight line standing in for a curved one.
_CERTAIN, _FEWEST_CLICKS = 0.98, 20
_HIGHEST, _MOSTLY = 0.1, 0.6  # A share of the clicks, and a CTR that no curve's error explains.
# How many times rarer high values must be on unshown rows than on shown ones: beside other
# evidence, and in the top slot, where there is none.
_RARER_UNSHOWN, _FAR_RARER_UNSHOWN = 3, 50
_GLANCE_SHOWN, _MOST_SHOWN = 60_000, 600_000


class Leak(NamedTuple):
    reason: str
    is_gross: bool = True  # Any leak withholds the lifts. A gross one withholds the levels too.


class WithinKeys(NamedTuple):
    """How a new score differs between one key's rows, by what then happened to them.

    Both effects are in standard deviations of its disagreement with the baseline's score.
    """

    shown: float  # Of being shown.
    shown_error: float
    clicked: float  # Of a click, times the CTR: what `shown` would be if it came from clicks alone.
    clicked_error: float

    @classmethod
    def of(cls, covariates: Covariates, pages: LoggedPages) -> "WithinKeys | None":
        """None unless there are two scores, and unshown rows to compare with."""
        glance = cls._of_some(_GLANCE_SHOWN, covariates, pages)
        if glance is None or pages.row.size <= _GLANCE_SHOWN or glance.clicked <= _FAINT:
            return glance
        hinted = glance.shown > max(1.5 * glance.shown_error, 0.5 * glance.clicked, _FAINT)
        return cls._of_some(_MOST_SHOWN, covariates, pages) if hinted else glance

    @classmethod
    def _of_some(
        cls, shown: int, covariates: Covariates, pages: LoggedPages
    ) -> "WithinKeys | None":
        batch, disagreement = pages.batch, covariates.disagreement
        if disagreement is None or pages.row.size == batch.rows or pages.row_weight is not None:
            return None
        rows = np.flatnonzero(batch.per_row(pages.some_requests(shown)))
        position, click = batch.position[rows].astype(np.intp), batch.click_of(rows)
        if not click.any():
            return None
        score, second = (one(pages).take(rows) for one in covariates.scores)
        gap = disagreement(score, second)
        ctr, rivals = _means(position, click), _means(pages.request_of_row[rows], score)
        # What the first score led one to expect of the second has wiggles that powers would miss.
        trend = second - disagreement.spread * gap
        bids = (one(pages).take(rows) for one in covariates.others)
        table = np.array(
            [gap, ctr, click - ctr, score, score**2, score**2 * score, trend, rivals, *bids]
        )
        key = batch.key[rows].astype(np.intp)
        for line in table:
            line -= _means(key, line)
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
        """An honest score finds likely clicks, but cannot know which rows will be shown."""
        sure = self.shown > max(_SURELY * self.shown_error, _FAINT)
        return sure and 0.6 * self.clicked < self.shown < 2 * self.clicked


def _means(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean of each row's group."""
    return (np.bincount(group, values) / np.maximum(np.bincount(group), 1)).take(group)


def leak_sign(with_score: Fit, without: Fit, within_keys: WithinKeys | None) -> Leak | None:
    """Why the score that only the first fit sees has leaked, or None."""
    tidiness = _tidiness(with_score)
    is_tidy = (tidiness > _SURELY) & (tidiness > _tidiness(without) + _SURELY / 2)
    # Uneven weights make residuals noisier than the test allows for.
    if is_tidy.any() and with_score.pages.is_evenly_weighted:
        is_gross = bool(tidiness.max() > 2 * _SURELY)
        how = "far more" if is_gross else "more"
        return Leak(f"it fits each item's logged clicks {how} closely than chance allows", is_gross)
    if within_keys and within_keys.follows_clicks:
        return Leak("it rises on clicked rows with no matching fall on those that were passed over")
    if _knows_who_looked(with_score):
        return Leak(
            "low on the page, its highest values are clicked more often than users look there"
        )
    return None


def _knows_who_looked(fit: Fit) -> bool:
    """The proof that needs no second score. A click takes a look, which no forecast can foresee.

    Cascade users do reach a lone good item, but an honest score then finds unshown ones too.
    """
    pages, model = fit.pages, fit.model
    low, clicked = 2 * pages.position > pages.position.max(initial=0) + 1, pages.click > 0
    is_plain = pages.impressions is None and pages.is_evenly_weighted
    if not is_plain or (low & clicked).sum() < _FEWEST_CLICKS:
        return False
    own = model.formula.attractiveness(model.theta, fit.columns)
    bar = _least_of_highest(own[low & clicked], _HIGHEST)
    top = low & (own >= bar)
    ctr, examined = clicked[top].mean(), fit.curve.take(pages.position[top]).mean()
    if ctr < _MOSTLY or ctr - examined < 3 * np.sqrt(0.25 / top.sum()):
        return False
    unshown = model.predict(pages, None).attractiveness[pages.batch.position == 0]
    return _seldom_reach(unshown, bar, top.sum() / low.sum() / _RARER_UNSHOWN)


def foretells_clicks(pages: LoggedPages, values: np.ndarray) -> bool:
    """Whether the highest values are the clicks, though no forecast can know who will be shown a
    row or look at it. `values` covers every row, and ties count against it."""
    clicked, own = pages.rate >= 1, values.take(pages.row)
    if clicked.sum() < _FEWEST_CLICKS or clicked.mean() > 0.8:
        return False
    bar = _least_of_highest(own[clicked], 0.5)
    above = own >= bar
    lower_down = above & (pages.position > pages.position.min())
    if lower_down.sum() >= _FEWEST_CLICKS:
        return bool(clicked[lower_down].mean() >= _CERTAIN)
    # In the top slot, a good classifier can be right every time. But it also likes unshown rows.
    unshown = values[pages.batch.position == 0]
    if unshown.size <= clicked.size / 2 or clicked[above].mean() < _CERTAIN:
        return False
    return _seldom_reach(unshown, bar, above.mean() / _FAR_RARER_UNSHOWN)


def _least_of_highest(values: np.ndarray, share: float) -> float:
    return np.quantile(values, 1 - share, method="lower")


def _seldom_reach(unshown: np.ndarray, bar: float, share: float) -> bool:
    """An honest score cannot know which rows were shown, so unshown ones get high values too."""
    return bool((unshown >= bar).sum() <= share * unshown.size)


def _tidiness(fit: Fit) -> np.ndarray:
    """How far the residuals of a key's rows cancel, in standard errors, by range of key sizes.

    Under an honest score they are independent, or go together through what it missed, in
    rare keys at least half as much as in common ones. Only a score that knows the key's total can
    make one row's click imply that another had none.
    """
    data, due = fit.data, fit.solution.point.expected
    key_expected = data.by_group(0, due)
    single = True if data.impressions is None else data.impressions <= 1
    residual, expected = single * (data.amount - due), single * due
    noise = expected * (1 - np.minimum(due / np.maximum(data.exposure, 1e-300), 1))
    weight = 1 / np.square(0.3 + key_expected)
    size = np.searchsorted(_KEY_SIZES, key_expected)

    def over_pairs(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Sums over each key's pairs of rows, running from the rarest keys to the commonest."""
        pairs = data.by_group(0, values) ** 2 - data.by_group(0, values**2)
        return np.r_[0, np.cumsum(np.bincount(size, weight * pairs, len(_KEY_SIZES) + 1))]

    together, possible = over_pairs(residual, weight), over_pairs(expected, weight)
    variance = 2 * over_pairs(noise, weight**2)
    first, end = np.triu_indices(together.size, 1)
    here, in_commoner = possible[end] - possible[first], possible[-1] - possible[end] + 50
    owed = np.maximum(together[-1] - together[end], 0) / in_commoner / 2 * here
    doubt = 4 * owed**2 / in_commoner  # A few common keys can set what is owed.
    error = np.sqrt(variance[end] - variance[first] + doubt + 0.1)
    return (owed - together[end] + together[first]) / error
