"""The forecast's click chances: the model's where the log supports them, and bounds elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rankreplay.clicks.model import Appeal, ClickModel
from rankreplay.clicks.pages import LoggedPages
from rankreplay.clicks.support import Support
from rankreplay.replay import Placements


@dataclass(frozen=True, eq=False)
class Chances:
    """For one policy's placements. The last three are for those listed in `doubtful` alone."""

    model: np.ndarray  # With every placement taken at the model's word.
    doubtful: np.ndarray
    unsupported: np.ndarray  # From 0 to 1.
    lost_at_worst: np.ndarray  # If no unsupported placement is ever clicked.
    lost_likely: np.ndarray  # If they do only as well as the baseline's score says.

    @property
    def forecast(self) -> np.ndarray:
        chance = self.model.copy()
        chance[self.doubtful] -= self.lost_likely
        return chance


@dataclass(frozen=True, eq=False)
class Forecaster:
    model: ClickModel
    support: Support
    fallback: ClickModel | None  # Blind to the candidate's score.

    def chances(
        self, pages: LoggedPages, shown: Sequence[Placements]
    ) -> tuple[np.ndarray, list[Chances]]:
        """The model's chances for the logged placements, and those of each policy."""
        return self.of_appeal(pages, self.model.appeal(pages, shown), shown)

    def of_appeal(
        self, pages: LoggedPages, appeal: Appeal, shown: Sequence[Placements]
    ) -> tuple[np.ndarray, list[Chances]]:
        unsupported = self.support.of_rows(appeal)
        logged = appeal.chances(pages.placements)
        found = []
        for placements in shown:
            if placements is pages.placements:
                none = np.empty(0)
                found.append(Chances(logged, np.empty(0, np.intp), none, none, none))
                continue
            chance, at = appeal.chances(placements), appeal.place.take(placements.row)
            share = unsupported.take(at)
            share[placements.position > self.support.deepest] = 1
            doubtful = np.flatnonzero(share > 0)
            share, at = share[doubtful], at[doubtful]
            at_worst = share * chance[doubtful]
            kept = np.ones(doubtful.size)
            if self.fallback is not None and doubtful.size:
                sober = (
                    self.fallback.base(pages, appeal.rows[at])[2] + self.fallback.behaviour.trust[1]
                )
                kept = np.minimum(sober / (appeal.base[at] + appeal.behaviour.trust[1]), 1)
            found.append(Chances(chance, doubtful, share, at_worst, at_worst * (1 - kept)))
        return logged, found
