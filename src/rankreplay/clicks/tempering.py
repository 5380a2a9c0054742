"""Real pages often differ less than their items do, because a user who came to click will click.

So the model is tested on whole result lists that it has not seen, against a rival that ignores the
ranking: the query's CTR at each position. Where the rival earns a share, the forecast gives it one.
"""

from dataclasses import dataclass

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.hashing import HashIndex, combine, factorize
from rankreplay.base.jit import frozen
from rankreplay.clicks.counts import cell_hashes
from rankreplay.clicks.effects import KeyEffects
from rankreplay.clicks.fit import Fit
from rankreplay.clicks.pages import LoggedPages
from rankreplay.replay import Placements

_MODEL_CLICKS = 10.0  # The rival starts from the model, worth this many clicks.
_RECURRING = 20  # A list that was shown this often is more than one user's luck.


@dataclass(frozen=True, eq=False)
class Tempering:
    # For each key. With no score to go on, a key that has no history leaves it all to the rival.
    rival_share: np.ndarray
    list_variance: float  # Of a whole list's clicks about their forecast, relative to it.
    slots: HashIndex  # Each query and position.
    clicks: np.ndarray
    views: np.ndarray

    @classmethod
    def learn(
        cls, pages: LoggedPages, fit: Fit, effects: KeyEffects, key: np.ndarray, depth: int
    ) -> "Tempering | None":
        """None where lists do not recur, or the model predicts them well enough.

        `key` is each logged row's place in `effects`, and lists are cut off below `depth`.
        """
        batch, top = pages.batch, pages.placements.top(depth)
        page_list = factorize(list_hashes(batch, top))[0]
        times_shown = np.bincount(page_list, top.sizes > 0)
        recurring = times_shown[times_shown >= _RECURRING]
        if recurring.size < 3 or recurring.sum() < times_shown.sum() / 4:
            return None
        rows = np.flatnonzero(pages.position <= depth)
        of_list = np.repeat(page_list, top.sizes)
        slots = HashIndex()
        slot = slots.add(_slot_hashes(batch, top))
        # Each of a list's positions, with what the list's own pages showed there.
        entry = factorize(combine(frozen(of_list, np.uint64), frozen(slot, np.uint64)))[0]
        clicks, views, expected, foreseen = (
            np.bincount(entry, values[rows])
            for values in (fit.data.clicks, fit.data.views, fit.expected, _foreseen(fit))
        )
        example = np.empty(clicks.size, np.intp)
        example[entry] = np.arange(entry.size)
        key, slot, of_list = key[rows[example]], slot[example], of_list[example]

        model = foreseen * (effects.numerator[key] - clicks) / (effects.denominator[key] - expected)
        slot_clicks, slot_views = np.bincount(slot, clicks), np.bincount(slot, views)
        chance = model / np.maximum(views, 1e-300)
        rival = views * _rival(slot_clicks[slot] - clicks, slot_views[slot] - views, chance)
        known = (effects.expected[key] - expected) / (effects.denominator[key] - expected)
        blind = not fit.data.rows.columns.splines.size
        if blind:
            model = rival + known * (model - rival)
        # A model with scores has more to go on than the lists do, so it gets the benefit of doubt.
        seen, said, rivalled = (np.bincount(of_list, one) for one in (clicks, model, rival))
        share, variance = _stack(seen, said, rivalled, errors=1 if blind else 3)
        if not (share or variance):
            return None
        settled = effects.settled if blind else np.ones(effects.expected.size)
        return cls(1 - (1 - share) * settled, variance, slots, slot_clicks, slot_views)

    def lost(
        self, batch: Batch, placements: Placements, key: np.ndarray, chance: np.ndarray
    ) -> np.ndarray:
        """What tempering takes from each chance, or gives to it."""
        at = self.slots.find(_slot_hashes(batch, placements))
        rival = _rival(self.clicks[at] * (at >= 0), self.views[at] * (at >= 0), chance)
        return self.rival_share[key] * (chance - rival)

    def variance(self, batch: Batch, sides: list[tuple[Placements, np.ndarray]]) -> float:
        """Of the sum over the sides of what their placements are expected to bring."""
        lists = factorize(
            np.concatenate([np.repeat(list_hashes(batch, p), p.sizes) for p, _ in sides])
        )
        stake = np.bincount(lists[0], np.concatenate([expected for _, expected in sides]))
        return self.list_variance * float(stake @ stake)


def list_hashes(batch: Batch, placements: Placements) -> np.ndarray:
    """A hash of each page's keys and their positions."""
    cells = cell_hashes(batch.keys.take(batch.key.take(placements.row)), placements.position)
    return np.diff(np.concatenate((np.zeros(1, np.uint64), np.cumsum(cells)))[placements.starts])


def _foreseen(fit: Fit) -> np.ndarray:
    """Each row's expected clicks, without knowing whether there was a click above."""
    rows = fit.data.rows
    kept = fit.parameters.behaviour(fit.theta).after_click[rows.position] ** rows.after_click
    usually = np.bincount(rows.position, kept) / np.maximum(np.bincount(rows.position), 1)
    return fit.expected / kept * usually[rows.position]


def _slot_hashes(batch: Batch, placements: Placements) -> np.ndarray:
    query = batch.key_parts[0] if len(batch.key_parts) > 1 else np.zeros(batch.keys.size, np.uint64)
    return cell_hashes(query.take(batch.key.take(placements.row)), placements.position)


def _rival(clicks: np.ndarray, views: np.ndarray, chance: np.ndarray) -> np.ndarray:
    return chance * (clicks + _MODEL_CLICKS) / (chance * views + _MODEL_CLICKS)


def _stack(
    clicks: np.ndarray, model: np.ndarray, rival: np.ndarray, errors: float
) -> tuple[float, float]:
    """The rival's best share and the lists' own variance, each 0 within so many standard errors."""
    size = np.maximum((model + rival) / 2, 1e-300)
    miss, offer = (clicks - model) / size, (rival - model) / size
    share, variance, error = 0.0, 0.01, np.inf
    for _ in range(8):
        weight = 1 / (1 / size + variance)
        spread = max(weight @ offer**2, 1e-300)
        share = float(np.clip(weight @ (miss * offer) / spread, 0, 1))
        left = miss - share * offer
        error = np.linalg.norm(weight * left * offer) / spread
        recurring = weight**2 * (size >= 5)
        variance = max(recurring @ (left**2 - 1 / size) / max(recurring.sum(), 1e-300), 0)
    is_real = variance > errors * np.sqrt(2 / max(recurring.sum(), 1e-300))
    return float(share * (share > max(0.15, errors * error))), float(variance * is_real)
