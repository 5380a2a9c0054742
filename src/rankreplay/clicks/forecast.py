"""The forecast's click chances: the model's where the log supports them, and bounds elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rankreplay.base.moving import gather
from rankreplay.clicks.model import Appeal, ClickModel
from rankreplay.clicks.pages import LoggedPages
from rankreplay.clicks.support import Support
from rankreplay.clicks.tempering import Tempering
from rankreplay.replay import Placements


@dataclass(frozen=True, eq=False)
class Chances:
    """For one policy's placements. The last three are for those listed in `doubtful` alone."""

    model: np.ndarray  # With every placement taken at the model's word.
    doubtful: np.ndarray
    unsupported: np.ndarray  # From 0 to 1.
    lost_at_worst: np.ndarray  # If no unsupported placement is ever clicked.
    lost_likely: np.ndarray  # If they do as the baseline's score says, and with any tempering.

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
    tempering: Tempering | None = None

    def chances(
        self, pages: LoggedPages, shown: Sequence[Placements]
    ) -> tuple[np.ndarray, list[Chances]]:
        """The model's chances for the logged placements, and those of each policy."""
        return self.of_appeal(pages, self.model.appeal(pages, shown), shown)

    def of_appeal(
        self, pages: LoggedPages, appeal: Appeal, shown: Sequence[Placements]
    ) -> tuple[np.ndarray, list[Chances]]:
        unsupported = self.support.of_rows(appeal)
        found = []
        for placements in shown:
            share = gather(unsupported, gather(appeal.place, placements.row))
            logged = placements is pages.placements
            chance = appeal.chances(placements)
            found.append(self.bounded(pages, appeal, placements, chance, share, logged))
        return appeal.chances(pages.placements), found

    def bounded(
        self,
        pages: LoggedPages,
        appeal: Appeal,
        placements: Placements,
        chance: np.ndarray,
        share: np.ndarray,
        logged: bool,
    ) -> Chances:
        """`share` is the support's for each placement, and these need not make up whole pages."""
        share[placements.position > self.support.deepest] = 1
        share *= not logged
        doubtful = np.arange(share.size) if self.tempering else np.flatnonzero(share > 0)
        share, at = share[doubtful], appeal.place.take(placements.row[doubtful])
        at_worst, likely = share * chance[doubtful], np.zeros(doubtful.size)
        if self.fallback is not None and self.support.distrust and share.any():
            sober = self.fallback.base(pages, appeal.rows[at])[2] + self.fallback.behaviour.trust[1]
            hoped = appeal.base[at] + appeal.behaviour.trust[1]
            likely = self.support.distrust * at_worst * np.maximum(1 - sober / hoped, 0)
        if self.tempering:
            likely += self.tempering.lost(pages.batch, placements, appeal.key[at], chance - likely)
        return Chances(chance, doubtful, share, at_worst, likely)
