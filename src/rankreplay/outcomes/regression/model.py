"""A fitted regression, ready to give an event's rate on any placement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rankreplay.base.cached import Memo, cached
from rankreplay.base.moving import gather, scatter
from rankreplay.logs.pages import LoggedPages, SomeRows
from rankreplay.outcomes.click_models.interface import Clicks, Page, marginal
from rankreplay.outcomes.events import CLICK, Event
from rankreplay.outcomes.regression.covariates import Columns, Covariates
from rankreplay.outcomes.regression.effects import Effects, KeyEffects
from rankreplay.outcomes.regression.formula import Formula
from rankreplay.outcomes.regression.means import outside
from rankreplay.replay import Placements


@dataclass(frozen=True)
class Target:
    """What a regression predicts: an event's amount for each impression, or for each click."""

    event: Event = CLICK
    per_click: bool = False

    def exposure(self, pages: LoggedPages) -> np.ndarray:
        return pages.clicks if self.per_click else pages.views


@dataclass(frozen=True, eq=False)
class RateModel:
    target: Target
    covariates: Covariates
    formula: Formula
    theta: np.ndarray
    rivals_theta: np.ndarray  # Where the fit held the attractiveness of each item's rivals.
    similar: Sequence[str] = ()  # Columns of `Batch.labels`.
    given: str | None = None  # The user's own click score, which then stands for attractiveness.
    key_effects: KeyEffects | None = None
    user_effects: Effects | None = None
    scale: float = 1.0  # What one unit of the event counts for in the effects.
    key_variance: float = 0.0
    keys_saw_the_log: bool = False  # Whether their effects hold every replayed request.

    def as_given(self, score: str, curve: np.ndarray) -> "RateModel":
        """The position-based model of the user's own click score, with nothing fitted."""
        formula = replace(self.formula, usual_curve=curve, click_models=())
        return RateModel(
            self.target, self.covariates, formula, 0 * self.theta, self.theta, given=score
        )

    def predict(self, pages: LoggedPages, shown: Sequence[Placements] | None) -> "Prediction":
        """Covers the logged pages and those in `shown`, or with None any pages at all."""
        some = pages.rows_in(shown)
        columns = self.covariates.columns(some)
        if self.given:
            return Prediction(
                self, some, columns, gather(pages.batch.numbers[self.given], some.rows)
            )
        return Prediction(self, some, columns, self.formula.attractiveness(self.theta, columns))

    def expected_by_key(self, pages: LoggedPages) -> np.ndarray:
        """What each of the batch's keys would have had with no effect of its own."""
        expected = self.predict(pages, []).logged_expectation()
        if self.user_effects:
            user = self.user_effects.index.find(pages.batch.unit)
            effect = self.user_effects.shape.take(user) / self.user_effects.rate.take(user)
            expected *= np.repeat(effect, pages.placements.sizes)
        return pages.by_key(expected)

    def rivals(self, columns: Columns) -> np.ndarray:
        """With no score, all that is known of an item is its position, which the curve has."""
        if columns.score is None:
            return np.zeros(columns.size)
        return self.formula.attractiveness(self.rivals_theta, columns)

    def page(
        self,
        pages: LoggedPages,
        placements: Placements,
        own: np.ndarray,
        rivals: Callable[[], np.ndarray],
    ) -> Page:
        similar = [partial(_groups, pages, column, placements) for column in self.similar]
        curve, typical = self.formula.curve(self.theta), self.formula.typical
        return Page(placements.starts, placements.position, curve, own, rivals, typical, similar)

    def logged_page(self, pages: LoggedPages, columns: Columns) -> Page:
        """`columns` is for the logged placements."""
        own = self.formula.attractiveness(self.theta, columns)
        return self.page(pages, pages.placements, own, partial(self.rivals, columns))


def given_clicks_above(pages: LoggedPages, clicks: Clicks) -> np.ndarray:
    if np.ndim(clicks.after_click) == 0 and clicks.after_click == 1:
        return clicks.first
    return np.where(pages.after_click, clicks.first * clicks.after_click, clicks.first)


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a model makes of some rows of one batch. Arrays have an entry for each of those."""

    model: RateModel
    some: SomeRows
    columns: Columns
    attractiveness: np.ndarray

    @property
    def pages(self) -> LoggedPages:
        return self.some.pages

    def rates(self, placements: Placements) -> np.ndarray:
        is_logged = placements is self.pages.placements
        at = self.some.place_of_shown if is_logged else self.some.place_of(placements)
        page, clicks = self._logged if is_logged else self._clicks(placements, at)
        return self._read(page, gather(self.effect, at), clicks)

    def jacobian(self, placements: Placements) -> np.ndarray:
        """Of the log of `rates`, by the model's parameters."""
        model, at = self.model, self.some.place_of(placements)
        page = self._page(placements, at)
        read = partial(self._read, page, gather(self.effect, at))
        return model.formula.jacobian(model.theta, self.columns.take(at), page, read)

    @cached
    def effect(self) -> np.ndarray:
        """The product of each row's random effects. No row's own amount feeds its prediction."""
        model, pages, keys = self.model, self.pages, self.model.key_effects
        if keys is None:
            return np.ones(self.some.rows.size)
        shape, rate = keys.posterior(pages)
        effect, users = gather(shape / rate, self.some.key), model.user_effects
        if users:
            user = users.index.find(pages.batch.unit)
            user_shape, user_rate = users.shape.take(user), users.rate.take(user)
            effect *= gather(user_shape / user_rate, self.some.request)
        in_sample = ~outside(pages, model.covariates.membership)
        if not (model.keys_saw_the_log or in_sample.any()):
            return effect
        amount, expected = model.scale * model.target.event.total(pages), self.logged_expectation()
        shape, rate, request = (
            gather(shape, pages.key),
            gather(rate, pages.key),
            pages.shown.request,
        )
        sampled = gather(in_sample, request)
        of_user: np.ndarray | float = 1.0
        if users:
            user_shape, user_rate = gather(user_shape, request), gather(user_rate, request)
            own, expected = expected * shape / rate, expected * user_shape / user_rate
            of_user = _without(user_shape, user_rate, sampled * amount, sampled * own)
        if not model.keys_saw_the_log:
            amount, expected = sampled * amount, sampled * expected
        of_logged = _without(shape, rate, amount, expected) * of_user
        return scatter(of_logged, self.some.place_of_shown, effect)

    def logged_expectation(self) -> np.ndarray:
        """Of each logged placement, before effects, knowing whether there was a click above."""
        model, pages, (page, clicks) = self.model, self.pages, self._logged
        rate = page.examination * given_clicks_above(pages, clicks)
        return model.scale * model.target.exposure(pages) * rate

    @cached
    def _logged(self) -> tuple[Page, Clicks]:
        return self._clicks(self.pages.placements, self.some.place_of_shown)

    def _clicks(self, placements: Placements, at: np.ndarray) -> tuple[Page, Clicks]:
        page = self._page(placements, at)
        return page, self.model.formula.clicks(self.model.theta, page, page.attractiveness)

    @cached
    def _rivals(self) -> Callable[[], np.ndarray]:
        """It must not refer to this, which keeps a page: such a circle would keep the batch."""
        return partial(Memo(), "rivals", partial(self.model.rivals, self.columns))

    def _page(self, placements: Placements, at: np.ndarray) -> Page:
        own, rivals = gather(self.attractiveness, at), self._rivals
        return self.model.page(self.pages, placements, own, lambda: gather(rivals(), at))

    def _read(self, page: Page, effect: np.ndarray, clicks: Clicks) -> np.ndarray:
        if self.model.target.event == CLICK:
            return marginal(page, clicks, effect)
        return page.examination * clicks.first * effect


def _without(
    shape: np.ndarray, rate: np.ndarray, amount: np.ndarray, expected: np.ndarray
) -> np.ndarray:
    """A gamma posterior's mean, with what each row added to it taken out again."""
    # The other effect has moved a little since this one was summed, so the floor keeps it positive.
    return (shape - amount) / np.maximum(rate - expected, 0.05 * rate)


def _groups(pages: LoggedPages, column: str, placements: Placements) -> np.ndarray:
    return gather(pages.groups(column), placements.row)
