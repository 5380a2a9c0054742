"""Good items take attention from those below, and by more than their clicks show.

They satisfy more of those who click, and whoever passes over one has likely left. Keen users hide
the loss by clicking on. So the appeal above a placement is a term of the model too.
"""

from dataclasses import dataclass

import numpy as np

from rankreplay.base.jit import frozen
from rankreplay.clicks import kernels
from rankreplay.replay import Placements


@dataclass(frozen=True, eq=False)
class Crowding:
    usual: np.ndarray  # The appeal above each position in the log, which the curve allows for.
    slope: float = 0.0

    @classmethod
    def of(cls, logged: Placements, base: np.ndarray, depth: int) -> "Crowding":
        above = cls(np.zeros(depth + 1)).term(logged, base)
        shown = np.bincount(logged.position)
        seen = np.flatnonzero(shown)
        means = np.bincount(logged.position, above)[seen] / shown[seen]
        return cls(np.interp(np.arange(depth + 1), seen, means))

    def term(self, placements: Placements, base: np.ndarray) -> np.ndarray:
        """`base` is each placement's appeal."""
        return kernels.appeal_above(
            placements.starts, placements.position, frozen(base), self.usual
        )

    def lowered(self, placements: Placements, base: np.ndarray) -> np.ndarray:
        return base * np.exp(self.slope * self.term(placements, base)) if self.slope else base


NO_CROWDING = Crowding(np.empty(0))
