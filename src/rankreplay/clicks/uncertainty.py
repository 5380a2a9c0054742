"""How far a lift could be off because the click model is only an estimate: the delta method."""

from dataclasses import dataclass

import numpy as np

from rankreplay.base.hashing import factorize
from rankreplay.clicks import kernels
from rankreplay.clicks.design import Columns
from rankreplay.clicks.effects import KeyEffects
from rankreplay.clicks.fit import Fit, Rows
from rankreplay.clicks.model import Appeal
from rankreplay.clicks.pages import LoggedPages
from rankreplay.replay import Placements

# One factor stands for what a click takes from the items below. However long the log, that loss is
# known only to about this share.
_CROWDING_ERROR = 0.15
_LOGGER_ERROR = 0.25  # The same, of what is inferred of a logger from its order alone.


@dataclass(frozen=True, eq=False)
class Posterior:
    """A fit on its training pages, with the key effects of the whole log."""

    fit: Fit
    covariance: np.ndarray
    pages: LoggedPages
    key: np.ndarray  # Each training row's place in the counts.
    effects: KeyEffects
    clustered: bool  # Whether several requests share a user.
    infers_logger: bool

    def variance(self, appeal: Appeal, sides: list[tuple[Placements, np.ndarray]]) -> float:
        """The variance of the sum, over the sides, of each placement's worth times its chance."""
        stake, gradient = np.zeros(self.effects.expected.size), np.zeros(self.fit.theta.size)
        for placements, worth in sides:
            key, slope, by_theta = self._derivatives(appeal, placements, worth)
            stake += np.bincount(key, slope, stake.size)
            gradient += by_theta
        # Where a key has history, its effect undoes a change in the parameters.
        trained = np.bincount(self.key, self.fit.expected, stake.size)
        undone = (stake * self.effects.settled / np.maximum(trained, 1e-300)).take(self.key)
        gradient -= self._gradient(self.fit.data.rows, self.fit.base, undone * self.fit.expected)

        direction = self.covariance @ gradient
        variance = gradient @ direction + self.effects.variance_of(stake)
        if self.clustered:
            variance *= self._clustering(direction, stake)
        rivals = [gradient @ shift for shift in self.rival_models().values()]
        habits = self.fit.parameters.after_click
        crowding = _CROWDING_ERROR * gradient[habits] @ np.expm1(-self.fit.theta[habits])
        if self.infers_logger:  # Its two terms come just before crowding.
            terms = self.fit.parameters.crowding - np.array([1, 2])
            variance += (_LOGGER_ERROR * gradient[terms] @ self.fit.theta[terms]) ** 2
        return float(variance + max(np.square(rivals), default=0) + crowding**2)

    def rival_models(self) -> dict[str, np.ndarray]:
        """The simpler accounts of users that the log cannot reject, as shifts of the parameters."""
        theta, rivals = self.fit.theta, {}
        for name, held in self.fit.parameters.simpler_models().items():
            if self.fit.parameters.free[held].all():
                pull = np.linalg.solve(self.covariance[np.ix_(held, held)], theta[held])
                if theta[held] @ pull < held.size + 3 * np.sqrt(2 * held.size):
                    rivals[name] = -self.covariance[:, held] @ pull
        return rivals

    def _derivatives(
        self, appeal: Appeal, placements: Placements, worth: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        at, position = appeal.place.take(placements.row).astype(np.intp), placements.position
        chance, untouched = appeal.read(placements)
        kept = appeal.behaviour.after_click.take(position)
        fresh = chance / (untouched + (1 - untouched) * kept)
        slope = kernels.read_up(placements.starts, worth, fresh, untouched, kept)
        splines, linear = (terms.take(at, axis=1) for terms in appeal.columns[:2])
        base = appeal.base.take(at)
        linear = np.vstack((linear, appeal.crowding.term(placements, base)))
        rows = Rows(Columns(splines, linear, None, None), position, np.zeros(at.size, bool))
        gradient = self._gradient(rows, base, slope)
        after_click = self.fit.parameters.columns[:, 1].take(position)
        gradient += np.bincount(after_click, worth * fresh * (1 - untouched) * kept, gradient.size)
        return appeal.key.take(at), slope, gradient

    def _gradient(self, rows: Rows, base: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return rows.gradient(self.fit.parameters, self.fit.theta, base, weight)

    def _clustering(self, direction: np.ndarray, stake: np.ndarray) -> float:
        """How much the variance grows because one user's clicks err together."""
        fit, data = self.fit, self.fit.data
        small = 1e-4 / max(np.abs(direction).max(), 1e-300)
        moved = Fit(data, fit.parameters, fit.theta + small * direction, fit.variance)
        pull = (moved.chance / fit.chance - 1) / small
        absorbed = (
            (moved.key_expected - fit.key_expected) / small / (1 / fit.variance + fit.key_expected)
        )
        pull += (stake / self.effects.numerator).take(self.key) - absorbed.take(data.key)
        influence = pull * (data.clicks - fit.expected * fit.key_effect.take(data.key))
        user = np.repeat(factorize(self.pages.batch.unit)[0], self.pages.placements.sizes)
        by_user = np.bincount(user, influence)
        return max(float(by_user @ by_user / max(influence @ influence, 1e-300)), 1.0)
