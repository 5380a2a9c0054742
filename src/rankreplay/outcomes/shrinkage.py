"""Real pages often differ less than their items do, because a user who came to click will click.

So the click model is tested on whole result lists that it has not seen, against a rival that
ignores the ranking: the query's CTR at each position. Where the rival earns a share, the forecast
gives it one (stacking: Wolpert 1992). Those lists vouch only for pages like them, so the share
fades on a page that moves its items farther than they do.
"""

from dataclasses import dataclass

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.groups import examples
from rankreplay.base.hashing import HashIndex, combine, factorize
from rankreplay.logs.pages import LoggedPages
from rankreplay.outcomes.counts import cell_hashes, places
from rankreplay.outcomes.regression.model import Prediction
from rankreplay.outcomes.regression.training import Fit
from rankreplay.replay import Placements

_MODEL_CLICKS = 10.0  # The rival starts from the model, worth this many clicks.
_RECURRING = 20  # A list that was shown this often is more than one user's luck.
_LEAST_SHARE = 0.15  # A smaller share may come from the model's own slight misfit.


@dataclass(frozen=True, eq=False)
class Shrinkage:
    share: float  # The rival's.
    is_blind: bool  # With no score to go on, a key that has no history leaves it all to the rival.
    list_variance: float  # Of a whole list's clicks about their forecast, relative to it.
    slots: HashIndex  # Each query and position.
    clicks: np.ndarray
    views: np.ndarray
    keys: HashIndex
    usual_depth: np.ndarray  # Each key's mean log position.
    farthest: float  # The displacement that the held-out lists reach.

    def lost(self, prediction: Prediction, placements: Placements, rate: np.ndarray) -> np.ndarray:
        """What shrinkage takes from each probability of a click, or gives to it."""
        pages, effects = prediction.pages, prediction.model.key_effects
        key, at = (
            pages.batch.key.take(placements.row),
            self.slots.find(_slots(pages.batch, placements)),
        )
        rival = _rival(self.clicks[at] * (at >= 0), self.views[at] * (at >= 0), rate)
        trusted = effects.settled(pages).take(key) if self.is_blind and effects else 1.0

        known = places(self.keys, pages).take(key)
        moved = np.where(known >= 0, _moved(placements.position, self.usual_depth[known]), 0)
        displacement = pages.by_request(moved, placements)
        alike = np.minimum(self.farthest / np.maximum(displacement, 1e-9), 1) ** 2
        return (
            np.repeat(alike, placements.sizes) * (1 - (1 - self.share) * trusted) * (rate - rival)
        )

    def variance(self, batch: Batch, sides: list[tuple[Placements, np.ndarray]]) -> float:
        """Of the sum over the sides of their placements' stakes."""
        lists = [np.repeat(list_hashes(batch, shown), shown.sizes) for shown, _ in sides]
        stakes = np.concatenate([stake for _, stake in sides])
        by_list = np.bincount(factorize(np.concatenate(lists))[0], stakes)
        return self.list_variance * float(by_list @ by_list)


def learn_shrinkage(fit: Fit, depth: int) -> Shrinkage | None:
    """None where lists do not recur, or the model predicts them well enough. Lists are cut off
    below `depth`."""
    pages, effects = fit.pages, fit.model.key_effects
    batch, top = pages.batch, pages.placements.top(depth)
    page_list = factorize(list_hashes(batch, top))[0]
    times_shown = np.bincount(page_list, top.sizes > 0)
    recurring = times_shown >= _RECURRING
    if effects is None or recurring.sum() < 3 or times_shown @ recurring < times_shown.sum() / 4:
        return None

    # An entry is one position of one list, with the sums of that list's own pages.
    rows, slots = np.flatnonzero(pages.position <= depth), HashIndex()
    of_list, slot = np.repeat(page_list, top.sizes), slots.add(_slots(batch, top))
    entry = factorize(combine(of_list, slot))[0]
    expected = fit.solution.point.expected
    clicks, views, due, foreseen = (
        np.bincount(entry, values[rows])
        for values in (fit.data.amount, fit.data.exposure, expected, _foreseen(fit))
    )
    example = examples(entry, clicks.size)
    key, position = pages.key[rows[example]], top.position[example]
    slot, of_list = slot[example], of_list[example]

    shape, rate = (one[key] for one in effects.posterior(pages))
    rate_left = np.maximum(rate - due, 0.05 * rate)
    model = foreseen * (shape - clicks) / rate_left
    slot_clicks, slot_views = np.bincount(slot, clicks), np.bincount(slot, views)
    per_view = model / np.maximum(views, 1e-300)
    rival = views * _rival(slot_clicks[slot] - clicks, slot_views[slot] - views, per_view)
    is_blind = fit.columns.score is None
    if is_blind:
        known = np.maximum(effects.settled(pages)[key] * rate - due, 0) / rate_left
        model = rival + known * (model - rival)
    # A model with scores has more to go on than the lists do, so it gets the benefit of the doubt.
    seen, said, rivalled = (np.bincount(of_list, one) for one in (clicks, model, rival))
    # A list that is its query's only one strays by its keys' own effects, which are learned.
    alone = slot_views[slot] - views < _RECURRING * fit.model.scale
    tested = np.bincount(of_list, alone) == 0
    if (recurring[: tested.size] & tested).sum() < 3:
        return None
    # With its own pages left out, a list's keys are less well known. That is no fault of the list.
    doubt = np.bincount(of_list, model**2 / (shape - clicks))
    share, variance = _stack(
        seen[tested], said[tested], rivalled[tested], doubt[tested], errors=1 if is_blind else 3
    )
    if not (share or variance):
        return None

    keys, (shown, depths) = HashIndex(), _depth_sums(pages, fit.data.exposure)
    keys.add(batch.keys[shown > 0])
    elsewhere = shown[key] - views
    usual = (depths[key] - views * np.log(position)) / np.maximum(elsewhere, 1e-300)
    moved = np.bincount(
        of_list, np.where(elsewhere > 1e-9, _moved(position, usual), 0), recurring.size
    )
    usual_depth, farthest = depths[shown > 0] / shown[shown > 0], moved[recurring].max()
    return Shrinkage(
        share, is_blind, variance, slots, slot_clicks, slot_views, keys, usual_depth, farthest
    )


def list_hashes(batch: Batch, placements: Placements) -> np.ndarray:
    """A hash of each page's keys and their positions."""
    cells = cell_hashes(batch.keys.take(batch.key.take(placements.row)), placements.position)
    return np.diff(np.concatenate((np.zeros(1, np.uint64), np.cumsum(cells)))[placements.starts])


def _depth_sums(pages: LoggedPages, views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return pages.by_key(views), pages.by_key(views * np.log(pages.position, dtype=float))


def _moved(position: np.ndarray, usual_depth: np.ndarray) -> np.ndarray:
    """A placement's part of its page's displacement: the examination that it gains or loses."""
    return np.abs(1 / position - np.exp(-usual_depth))


def _foreseen(fit: Fit) -> np.ndarray:
    """Each row's expected clicks, without knowing whether there was a click above."""
    pages, model = fit.pages, fit.model
    page = model.logged_page(pages, fit.columns)
    after_click = model.formula.clicks(model.theta, page, page.attractiveness).after_click
    kept = np.where(pages.after_click, after_click, 1.0)
    usually = np.bincount(page.position, kept) / np.maximum(np.bincount(page.position), 1)
    return fit.solution.point.expected / kept * usually[page.position]


def _slots(batch: Batch, placements: Placements) -> np.ndarray:
    return cell_hashes(batch.query.repeat(placements.sizes), placements.position)


def _rival(clicks: np.ndarray, views: np.ndarray, rate: np.ndarray) -> np.ndarray:
    return rate * (clicks + _MODEL_CLICKS) / (rate * views + _MODEL_CLICKS)


def _stack(
    clicks: np.ndarray, model: np.ndarray, rival: np.ndarray, doubt: np.ndarray, errors: float
) -> tuple[float, float]:
    """The rival's best share and the lists' own variance, each 0 within so many standard errors.
    `doubt` is the variance of the model's own word."""
    size = np.maximum((model + rival) / 2, 1e-300)
    miss, offer = (clicks - model) / size, (rival - model) / size
    share, variance, error = 0.0, 0.01, np.inf
    for _ in range(8):
        luck = 1 / size + (1 - share) ** 2 * doubt / size**2
        weight = 1 / (luck + variance)
        spread = max(weight @ offer**2, 1e-300)
        share = float(np.clip(weight @ (miss * offer) / spread, 0, 1))
        left = miss - share * offer
        error = np.linalg.norm(weight * left * offer) / spread
        recurring = weight**2 * (size >= 5)
        variance = max(recurring @ (left**2 - luck) / max(recurring.sum(), 1e-300), 0)
    is_real = variance > errors * np.sqrt(2 / max(recurring.sum(), 1e-300))
    return float(share * (share > max(_LEAST_SHARE, errors * error))), float(variance * is_real)
