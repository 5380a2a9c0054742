"""The published history rule (Yi et al., "Predictive Model Performance", KDD 2013)."""

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.moving import gather
from rankreplay.clicks.counts import Counts, cell_hashes
from rankreplay.replay import Placements

BRANCHES = ("same_position", "other_position", "unseen")


class HistoryRule:
    """A key seen at this position gets its CTR there. One seen only elsewhere gets
    `curve[k] * clicks / sum(impressions * curve[position])`. Any other gets the position's CTR.

    `curve` is indexed by position.
    """

    def __init__(self, counts: Counts, curve: np.ndarray) -> None:
        cells = counts.cells
        self._cells, self._keys, self._curve = cells.index, counts.keys.index, curve
        attention = counts.by_key(cells["views"] * curve[cells["position"]])
        views, clicks = (np.zeros(curve.size) for _ in range(2))
        np.add.at(views, cells["position"], cells["views"])
        np.add.at(clicks, cells["position"], cells["clicks"])
        with np.errstate(invalid="ignore", divide="ignore"):
            # NaN means not seen. The last entry serves lookups that find nothing, which give -1.
            self._cell_rate = np.append(cells["clicks"] / cells["views"], np.nan)
            self._key_rate = np.append(counts.by_key(cells["clicks"]) / attention, np.nan)
            by_curve = np.minimum(curve * clicks.sum() / attention.sum(), 1)
            self._position_rate = np.where(views > 0, clicks / views, by_curve)

    def chances(self, batch: Batch, placements: Placements) -> tuple[np.ndarray, np.ndarray]:
        """Each placement's chance of a click, and the index in `BRANCHES` of its source."""
        keys = gather(batch.keys, gather(batch.key, placements.row))
        chance = self._cell_rate.take(self._cells.find(cell_hashes(keys, placements.position)))
        branch = np.zeros(chance.size, np.int8)
        moved = np.flatnonzero(np.isnan(chance))
        position = placements.position[moved]
        scaled = np.minimum(self._curve[position] * self._key_rate[self._keys.find(keys[moved])], 1)
        unseen = np.isnan(scaled)
        chance[moved] = np.where(unseen, self._position_rate[position], scaled)
        branch[moved] = 1 + unseen
        return chance, branch
