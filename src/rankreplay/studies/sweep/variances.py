"""The click model's variance at many points, for the price of a few.

Each point gets a sketch: how its lift leans on each key's clicks, folded into a short vector. The
variance is worked out in full at points whose sketches span the rest. Another point's is the
squared length of its sketch, times the larger ratio of its two most similar full ones.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rankreplay.base.hashing import mix
from rankreplay.studies.pipeline.doubts import Doubt, Trial

FEWEST_IN_FULL = 12
ROWS_IN_FULL = 5_000_000  # A smaller sample pays for more points in full.
_FOLDS = 1024


def in_full(trial: Trial) -> int:
    """How many points of one click model get their variance worked out in full."""
    return max(FEWEST_IN_FULL, ROWS_IN_FULL // max(trial.pages.row.size, 1))


class Sketcher:
    def __init__(self, trial: Trial) -> None:
        key, effects = trial.appeal.key, trial.lesson.model.effects
        draw = mix(key.astype(np.uint64), 0).view(np.int64)
        self._fold, self._weight = draw % _FOLDS, np.sign(draw).astype(float)
        if effects is not None:
            self._weight /= np.sqrt(effects.numerator.take(key))
        self._baseline = self._shares(trial, 0)

    def __call__(self, trial: Trial) -> dict[str, np.ndarray]:
        """By outcome."""
        return {
            name: np.nan_to_num(total / self._baseline[name][0] * (own - self._baseline[name][1]))
            for name, (total, own) in self._shares(trial, 1).items()
            if name in self._baseline
        }

    def _shares(self, trial: Trial, index: int) -> dict[str, tuple[float, np.ndarray]]:
        side = trial.sides[index]
        at = trial.appeal.place.take(side.placements.row).astype(np.intp)
        chance, fold, weight = (
            trial.appeal.chances(side.placements),
            self._fold[at],
            self._weight[at],
        )
        expected = {name: side.expected(name, chance) for name in side.outcomes}
        return {
            name: (one.sum(), np.bincount(fold, one * weight, _FOLDS) / one.sum())
            for name, one in expected.items()
        }


def with_variances(
    doubts: list[dict[str, Doubt]],
    sketches: list[dict[str, np.ndarray]],
    count: int,
    work_out: Callable[[list[int]], list[dict[str, Doubt]]],
) -> list[dict[str, Doubt]]:
    """Fill in each point's variances. `work_out` gives the full doubts of `count` of them."""
    names = list(sketches[0])
    if not names:
        return work_out(list(range(len(doubts))))
    vectors = np.array([[sketch[name] for name in names] for sketch in sketches])
    size = (vectors**2).sum(axis=2)
    unit = (vectors / np.sqrt(np.maximum(size, 1e-300))[..., None]).reshape(len(doubts), -1)
    alike = np.abs(unit @ unit.T)
    # A point that changes nothing has no direction, and can speak for no other.
    chosen, nearness = [], np.where(size.min(axis=1) > 0, 0.0, np.inf)
    for _ in range(count):
        chosen.append(int(nearness.argmin()))
        nearness = np.maximum(nearness, alike[chosen[-1]])
        nearness[chosen[-1]] = np.inf
    full = dict(zip(chosen, work_out(chosen), strict=True))

    def borrowed(point: int, name: str) -> Doubt:
        near = sorted(full, key=lambda other: -alike[point, other])[:2]
        levels = [full[other][name].level_variance for other in near]
        level = None if None in levels else max(filter(None, levels), default=0.0)
        if name not in names:
            return replace(doubts[point][name], level_variance=level)
        own = size[:, names.index(name)]
        ratio = max(full[other][name].lift_variance / max(own[other], 1e-300) for other in near)
        return replace(doubts[point][name], lift_variance=ratio * own[point], level_variance=level)

    return [
        full.get(point) or {name: borrowed(point, name) for name in doubts[point]}
        for point in range(len(doubts))
    ]
