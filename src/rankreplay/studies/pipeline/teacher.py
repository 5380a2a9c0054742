"""One log's clicks, as the source of fitted click models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rankreplay.clicks.design import Design, RowFeatures
from rankreplay.clicks.effects import KeyEffects
from rankreplay.clicks.fit import Fit, Training, fit
from rankreplay.clicks.model import ClickModel, click_weight, overall_curve, training_set
from rankreplay.clicks.pages import LoggedPages
from rankreplay.clicks.parameters import Parameters
from rankreplay.clicks.tempering import Tempering
from rankreplay.clicks.uncertainty import Posterior
from rankreplay.studies.pipeline.survey import Survey


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model whose parameters come from a sample. Its key effects come from any set of counts."""

    model: ClickModel
    fit: Fit
    covariance: np.ndarray
    pages: LoggedPages

    @property
    def curve(self) -> np.ndarray:
        return overall_curve(self.model.behaviour, self.fit.data, self.fit.base)


@dataclass(frozen=True, eq=False)
class Teacher:
    survey: Survey
    depth: int
    is_replayed: bool  # Whether this is also the log whose requests are replayed.
    bid: str | None = None
    key_terms: Sequence[np.ndarray] = ()
    features: RowFeatures | None = None
    fixed_curve: np.ndarray | None = None

    def design(self, scores: Sequence[str]) -> Design:
        survey = self.survey
        return Design(survey.sample, survey.counts, scores, self.bid, self.key_terms, self.features)

    def fit(self, design: Design, pages: LoggedPages | None = None) -> Fitted:
        """Fit on the sample or on `pages`. Until `with_effects`, the model has no key effects."""
        pages = pages or self.survey.sample
        data = training_set(design, pages)
        parameters = Parameters(
            design.knot_gaps,
            len(data.rows.columns.linear),
            (data.clicks.sum() + 0.5) / (data.views.sum() + 1),
            self.survey.log.deepest,
            self.depth,
            self.fixed_curve,
        )
        return _fitted(design, data, parameters, pages, None)

    def with_effects(self, fitted: Fitted, expected: np.ndarray | None = None) -> Fitted:
        """`expected` is by key, over the whole log. Without it, only the fit's own pages count."""
        counts, scale = self.survey.counts, click_weight(fitted.pages)
        if expected is None:
            key, size = self._key(fitted), len(counts.keys)
            clicks = np.bincount(key, fitted.fit.data.clicks, size)
            expected = np.bincount(key, fitted.fit.expected, size)
        else:
            clicks, expected = scale * counts.by_key(counts.cells["clicks"]), scale * expected
        effects = KeyEffects.learn(clicks, expected, fitted.fit.variance, counts.key_parts)
        model = replace(fitted.model, effects=effects, own_weight=scale * self.is_replayed)
        return replace(fitted, model=model)

    def without(self, fitted: Fitted, requests: np.ndarray) -> Fitted:
        """The model as it would be if the marked requests of its pages had never been seen."""
        data = fitted.fit.data
        kept = np.repeat(~requests, fitted.pages.placements.sizes)
        data = replace(data, clicks=data.clicks * kept, views=data.views * kept)
        return self.with_effects(
            _fitted(
                fitted.model.design, data, fitted.fit.parameters, fitted.pages, fitted.fit.theta
            )
        )

    def posterior(self, fitted: Fitted) -> Posterior:
        assert fitted.model.effects is not None
        return Posterior(
            fitted.fit,
            fitted.covariance,
            fitted.pages,
            self._key(fitted),
            fitted.model.effects,
            clustered="user" in self.survey.log.roles,
        )

    def tempering(self, fitted: Fitted, slots: int) -> Tempering | None:
        assert fitted.model.effects is not None
        key = self._key(fitted)
        return Tempering.learn(fitted.pages, fitted.fit, fitted.model.effects, key, slots)

    @staticmethod
    def _key(fitted: Fitted) -> np.ndarray:
        return fitted.model.design.key_ids(fitted.pages).astype(np.intp).take(fitted.fit.data.key)


def _fitted(
    design: Design,
    data: Training,
    parameters: Parameters,
    pages: LoggedPages,
    start: np.ndarray | None,
) -> Fitted:
    found, covariance = fit(data, parameters, start)
    model = ClickModel(design, parameters.behaviour(found.theta), found.theta)
    return Fitted(model, found, covariance, pages)
