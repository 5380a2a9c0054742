"""Fit a regression to one log: its parameters on the sample, and its key effects on all of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.cached import cached
from rankreplay.base.groups import sum_by_group
from rankreplay.base.hashing import HashIndex
from rankreplay.base.moving import gather
from rankreplay.base.workers import in_parallel
from rankreplay.logs.pages import LoggedPages
from rankreplay.outcomes.click_models import CLICK_MODELS, Page
from rankreplay.outcomes.click_models.interface import marginal
from rankreplay.outcomes.counts import Counts, Families
from rankreplay.outcomes.curve import USUAL_STEEPNESS, power_curve
from rankreplay.outcomes.events import CLICK
from rankreplay.outcomes.regression.covariates import (
    Columns,
    Covariates,
    KeyTerm,
    RowTerms,
    covariates_of,
    exposure_by_key,
)
from rankreplay.outcomes.regression.effects import Effects, learn_key_effects
from rankreplay.outcomes.regression.formula import formula_for
from rankreplay.outcomes.regression.logger import infer_logger
from rankreplay.outcomes.regression.model import RateModel, Target, given_clicks_above
from rankreplay.outcomes.regression.newton import Observations, Prior, Rate, Solution, solve
from rankreplay.outcomes.sample import ANOTHER_LOG, Membership, Sample

_FIRST_ROWS = 30_000  # So few find the neighbourhood of the answer, at a tenth of the cost.
_CLEAR_GAIN = 3.0  # In held-out log-likelihood: odds of 20 to 1.
_CLICKS = Target()


@dataclass(frozen=True, eq=False)
class Fit:
    """A model with what it was fitted on. Its effects are those of these pages alone."""

    model: RateModel
    pages: LoggedPages
    columns: Columns
    data: Observations
    solution: Solution

    @cached
    def curve(self) -> np.ndarray:
        """The clicks that a typical item gets at each position, relative to the first."""
        model, pages, formula = self.model, self.pages, self.model.formula
        page = model.logged_page(pages, self.columns)
        own = page.attractiveness
        views = np.bincount(page.position, pages.views)
        seen = np.flatnonzero(views)
        if not (formula.click_models and seen.size):
            return page.curve / page.curve[1]
        typical = np.full(own.size, np.average(own, weights=pages.views))
        clicks = formula.clicks(model.theta, page, typical)
        rate = np.bincount(page.position, pages.views * marginal(page, clicks, np.ones(own.size)))
        habits = rate[seen] / views[seen] / page.curve[seen]
        curve = page.curve * np.interp(np.arange(page.curve.size), seen, habits)
        return np.maximum(curve / curve[1], 1e-12)

    @property
    def users(self) -> str | None:
        """The click models that held-out pages clearly favour. None where none was tried."""
        gains = self.solution.held_out_gain
        clear = [
            name for name in sorted(gains, key=gains.__getitem__)[::-1] if gains[name] > _CLEAR_GAIN
        ]
        return (" and ".join(clear) or "position") if self.model.formula.click_models else None

    @property
    def steepness_error(self) -> float:
        """The standard error of the curve's power, from the first position to the last."""
        deepest = max(int(self.pages.position.max(initial=0)), 2)
        at = self.model.formula.curve_at[deepest]
        return float(np.sqrt(self.solution.covariance[at, at]) / np.log(deepest))


@dataclass(frozen=True, eq=False)
class Trainer:
    """How to fit on one log."""

    sample: Sample
    depth: int  # The deepest position that any page may have.
    is_replayed: bool = True  # Whether this is also the log whose requests are replayed.
    key_terms: Sequence[KeyTerm] = ()
    features: RowTerms | None = None
    infers_logger: bool = False
    fixed_curve: np.ndarray | None = None
    position_based: bool = False  # No other click model is tried. A fixed curve implies it.

    @property
    def membership(self) -> Membership:
        """Which of the replayed requests its models have seen."""
        return self.sample.membership if self.is_replayed else ANOTHER_LOG

    @property
    def _has_users(self) -> bool:
        """Under uneven weights, one page would pass for many of its user's."""
        return "user" in self.sample.log.roles and self.sample.pages.is_evenly_weighted

    def covariates(self, scores: Sequence[str], others: Sequence[str] = ()) -> Covariates:
        sample = self.sample
        covariates = covariates_of(sample, scores, others, self.membership)
        terms = [self.features] if self.features else []
        if self.infers_logger and covariates.scores and sample.pages.sizes.max() > 1:
            terms.append(infer_logger(sample, covariates))
        # A fit with no score gives the curve, which must not depend on what losers are listed.
        with_losers = bool(covariates.scores)
        exposure = [exposure_by_key(sample, with_losers).of_keys] if self.infers_logger else []
        return replace(covariates, key_terms=[*self.key_terms, *exposure], row_terms=terms)

    def fit(
        self,
        covariates: Covariates,
        similar: Sequence[str] = (),
        target: Target = _CLICKS,
        pages: LoggedPages | None = None,
    ) -> Fit:
        """On the sample, or on a part of it."""
        pages = pages or self.sample.pages
        columns = covariates.columns(pages.shown)
        if target.per_click:  # Only these rows say anything.
            pages, columns = _clicked_only(pages), columns.take(np.flatnonzero(pages.click > 0))
        data, scale, users = _observations(target, pages, self._has_users)
        model, prior = self._unfitted(target, covariates, similar, pages, columns, data, scale)
        formula = model.formula

        theta = prior.mean
        if pages.row.size > 3 * _FIRST_ROWS:
            marked = pages.some_requests(_FIRST_ROWS)
            at, few = np.flatnonzero(np.repeat(marked, pages.placements.sizes)), pages.take(marked)
            on_few = partial(_linearise, model, few, columns.take(at))
            theta = solve(on_few, prior, _observations(target, few, False)[0], theta).point.theta
        optional = {one.name: at for one, at in formula.click_models}
        solution = solve(partial(_linearise, model, pages, columns), prior, data, theta, optional)
        model = replace(model, theta=solution.point.theta, rivals_theta=solution.linearised_at)
        model = self._with_effects(model, pages, data, solution, users)
        return Fit(model, pages, columns, data, solution)

    def on_the_whole_log(self, models: Sequence[RateModel]) -> list[RateModel]:
        """With key effects from every request. That takes a pass, unless the sample is all."""
        if not (self.sample.is_partial and models):
            return list(models)
        counts = self.sample.counts
        expected = self.sample.sum_by_key(
            counts.keys.index, partial(_expected_by_key, models), len(models)
        )

        def finish(which: int) -> RateModel:
            model = models[which]
            amount = model.scale * counts.by_key(counts.cells[model.target.event.name])
            effects = learn_key_effects(
                counts.keys.index, counts.families, amount, expected[which], model.key_variance
            )
            return replace(model, key_effects=effects, keys_saw_the_log=self.is_replayed)

        return list(in_parallel(finish, range(len(models))))

    def _unfitted(
        self,
        target: Target,
        covariates: Covariates,
        similar: Sequence[str],
        pages: LoggedPages,
        columns: Columns,
        data: Observations,
        scale: float,
    ) -> tuple[RateModel, Prior]:
        is_click = target.event == CLICK
        # A reward that needs no click only starts from the curve of clicks. It may not fall at all.
        is_fixed = self.fixed_curve is not None and (is_click or target.per_click)
        curve = power_curve(0 if target.per_click else USUAL_STEEPNESS, self.depth)
        if self.fixed_curve is not None and not target.per_click:
            curve = self.fixed_curve
        typical = (data.amount.sum() or 0.5) / (data.exposure.sum() or 1)
        groups = [partial(pages.groups, column) for column in similar]
        page = Page(
            pages.placements.starts,
            pages.position,
            curve,
            np.empty(0),
            partial(np.empty, 0),
            typical,
            groups,
        )
        interact = is_click and not (is_fixed or self.position_based) and pages.depth.max() > 1
        click_models = CLICK_MODELS if interact else []
        formula, prior = formula_for(
            columns, page, click_models, fixed_curve=is_fixed, is_probability=is_click
        )
        return RateModel(
            target, covariates, formula, prior.mean, prior.mean, similar, scale=scale
        ), prior

    def _with_effects(
        self,
        model: RateModel,
        pages: LoggedPages,
        data: Observations,
        solution: Solution,
        users: HashIndex | None,
    ) -> RateModel:
        counts, point = self.sample.counts, solution.point
        expected, of_users = point.expected, None
        if users is not None:
            due = data.by_group(1, expected * point.effects[0].take(data.groups[0]))
            of_users = Effects.of(users, data.totals[1], due, point.variances[1])
            expected = expected * point.effects[1].take(data.groups[1])
        keys = pages.once("shown keys", partial(_shown_keys, counts, pages), of=counts)
        seen = (sum_by_group(data.groups[0], one, len(keys[0])) for one in (data.amount, expected))
        of_keys = learn_key_effects(*keys, next(seen), next(seen), point.variances[0])
        return replace(
            model, key_effects=of_keys, user_effects=of_users, key_variance=point.variances[0]
        )


def _shown_keys(counts: Counts, pages: LoggedPages) -> tuple[HashIndex, Families]:
    keys = HashIndex()
    keys.add(gather(pages.batch.keys, pages.shown_keys[0]))
    at = counts.keys.index.find(keys.hashes)
    return keys, [(index, gather(member, at)) for index, member in counts.families]


def variance_scale(target: Target, pages: LoggedPages) -> float:
    """Scales sampling weights and rewards so that their variance is their mean, as for clicks.

    A row's residual is w * (y - mean), so heavy weights on rows with no click add noise too.
    """
    total, exposure = target.event.total(pages), target.exposure(pages)
    if not (total.any() and exposure.any()):
        return 1.0
    weight = np.ones(total.size) if pages.weight is None else pages.weight
    if target.event != CLICK:
        return float(total.sum() / (total @ pages.per_impression(total)))
    ctr = min(total.sum() / exposure.sum(), 0.5)
    return float(
        total.sum() / (weight @ ((1 - ctr) * total + ctr**2 / (1 - ctr) * (exposure - total)))
    )


def _observations(
    target: Target, pages: LoggedPages, has_users: bool
) -> tuple[Observations, float, HashIndex | None]:
    scale, sizes = variance_scale(target, pages), pages.placements.sizes
    groups, users = [pages.shown_keys[1]], None
    if has_users and pages.row.size:
        users = HashIndex()
        groups.append(np.repeat(users.add(pages.batch.unit[sizes > 0]), sizes[sizes > 0]))
    amount, exposure = scale * target.event.total(pages), scale * target.exposure(pages)
    bucket = np.repeat(pages.bucket, sizes)
    return Observations(amount, exposure, groups, bucket, pages.impressions), scale, users


def _linearise(
    model: RateModel, pages: LoggedPages, columns: Columns, theta: np.ndarray
) -> tuple[Rate, np.ndarray]:
    formula, model = model.formula, replace(model, theta=theta, rivals_theta=theta)
    page, read = model.logged_page(pages, columns), partial(given_clicks_above, pages)

    def rate(near: np.ndarray) -> np.ndarray:
        own = page.attractiveness if near is theta else formula.attractiveness(near, columns)
        return formula.curve(near).take(page.position) * read(formula.clicks(near, page, own))

    return rate, formula.jacobian(theta, columns, page, read)


def _clicked_only(pages: LoggedPages) -> LoggedPages:
    batch = pages.batch
    return LoggedPages(replace(batch, position=batch.position * (batch.click > 0)))


def _expected_by_key(
    models: Sequence[RateModel], batch: Batch
) -> tuple[np.ndarray, list[np.ndarray]]:
    pages = LoggedPages(batch)
    shown = pages.shown_keys[0]
    return gather(batch.keys, shown), [gather(one.expected_by_key(pages), shown) for one in models]
