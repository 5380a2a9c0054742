"""What is learned of a log before any candidate is looked at, so that none bears on another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rankreplay.audit import Audit, Subject, audit
from rankreplay.audit.leaks import foretells_clicks
from rankreplay.base.errors import InputError
from rankreplay.base.progress import progress
from rankreplay.evaluation.curves import PositionCurve, given_curve, learn_curve, reported_curve
from rankreplay.evaluation.inputs import Inputs
from rankreplay.logs.pages import LoggedPages
from rankreplay.logs.parts import changed, counted
from rankreplay.outcomes.curve import extended, movement_identifies
from rankreplay.outcomes.events import Event
from rankreplay.outcomes.regression.covariates import exposure_by_key
from rankreplay.outcomes.regression.effects import KeyEffects
from rankreplay.outcomes.regression.features import FeatureTerms
from rankreplay.outcomes.regression.model import Target
from rankreplay.outcomes.regression.training import Fit, Trainer, variance_scale
from rankreplay.outcomes.sample import PROBE_SHOWN, Sample, draw_sample
from rankreplay.policies.ranker import Ranker
from rankreplay.policies.serving import Server

_ROWS_COMPARED = 20_000
_FEW_CLICKS = 200  # With fewer than this, a log leaves the teaching to its history.


@dataclass(frozen=True, eq=False)
class Basis:
    inputs: Inputs
    sample: Sample  # Of the replayed log, with any repair that the audit asked for.
    history: Sample | None
    subject: Subject
    audit: Audit
    compared: LoggedPages  # The sample's requests that policies are compared on,
    probe: LoggedPages  # and a small part of those.
    trainer: Trainer
    sees_scores: bool  # A history that teaches may lack them.
    curve: PositionCurve
    plain: Fit  # The click model that knows the baseline alone.
    notes: list[str]

    @property
    def server(self) -> Server:
        return self.subject.server

    @property
    def probe_share(self) -> float:
        """Of all the requests that policies are compared on."""
        in_sample = self.sample.pages.batch.requests / self.sample.log.requests
        return in_sample * self.probe.batch.requests / self.compared.batch.requests

    @property
    def has_propensities(self) -> bool:
        """They are over all of a log's requests, and so do not hold for a part of them."""
        return "propensity" in self.inputs.log.roles and self.audit.allowance.compared is None

    @property
    def lacks_clicks(self) -> bool:
        """Whether pages are replayed with no click to learn from."""
        return "request" in self.inputs.log.roles and not self.trainer.sample.log.clicks

    @property
    def values_as_logged(self) -> bool:
        """Rows that are valued where they were logged need no model, and no clicks allow none."""
        return "request" not in self.inputs.log.roles or self.lacks_clicks


def learn_basis(inputs: Inputs, events: Sequence[Event]) -> Basis:
    progress("Auditing the log")
    sample, subject, found = _audited(inputs, events)
    history = draw_sample(inputs.history, events, inputs.scenario.seed) if inputs.history else None

    progress("Fitting the click model")
    notes: list[str] = []
    trainer, sees_scores, from_history = _choose_trainer(inputs, sample, history, found, notes)
    baseline = inputs.baseline
    scores = [baseline.score] if baseline.score and sees_scores else []

    def fit_plain(trainer: Trainer, pages: LoggedPages | None = None) -> Fit:
        covariates = trainer.covariates(scores, signals_of(sample.probe, baseline))
        return trainer.fit(covariates, similar_columns(inputs, trainer, baseline), pages=pages)

    logger_known = found.allowance.logger_known and trainer.is_replayed
    curve, plain = learn_curve(inputs, trainer, fit_plain, from_history, logger_known)
    trainer = replace(trainer, fixed_curve=curve.fixed)
    if inputs.scenario.clicks.features and inputs.click_score is None:
        if trainer.is_replayed:
            terms = FeatureTerms.linear(sample.probe, inputs.scenario.clicks.features)
            plain = fit_plain(trainer := replace(trainer, features=terms))
            if boosted := terms.boosted(plain):
                plain = fit_plain(trainer := replace(trainer, features=boosted))
            notes.append(_on_features(inputs, plain, bool(boosted)))
        else:
            notes.append("[clicks] features are unused: they are learned on the log alone.")
    curve = reported_curve(inputs, curve, plain, history or sample, notes)

    server = replace(subject.server, curve=curve.values, new_items=inputs.new_items)
    subject = replace(subject, server=server)
    compared, probe = map(server.with_new_items, compared_pages(sample, found))
    return Basis(
        inputs,
        sample,
        history,
        subject,
        found,
        compared,
        probe,
        trainer,
        sees_scores,
        curve,
        plain,
        notes,
    )


def signals_of(pages: LoggedPages, *rankers: Ranker) -> list[str]:
    """All that the log and these policies rank by, apart from their scores. One that only rescales
    another, as `1.1 * bid` does, adds nothing."""
    own = (name for ranker in rankers if ranker.score for name in ranker.signals)
    numbers, by_order = pages.batch.numbers, dict[bytes, str]()

    def order_of(name: str) -> bytes:
        return pages.once(("order", name), partial(_dense_ranks, numbers[name][:_ROWS_COMPARED]))

    for name in dict.fromkeys([*({"bid"} & numbers.keys()), *own]):
        by_order.setdefault(order_of(name), name)
    for name in (head for ranker in rankers for head in ranker.heads if head in numbers):
        if order_of(name) not in (order_of(one.score) for one in rankers if one.score):
            by_order.setdefault(order_of(name), name)
    return list(by_order.values())


def _dense_ranks(values: np.ndarray) -> bytes:
    return np.unique(values, return_inverse=True)[1].tobytes()


def similar_columns(inputs: Inputs, trainer: Trainer, *rankers: Ranker) -> list[str]:
    """The columns whose repeats on a page may tire users."""
    named = inputs.scenario.clicks.similar
    if named is None:
        named = ["advertiser", *(column for ranker in rankers for column in ranker.rules.max_per)]
    return [name for name in dict.fromkeys(named) if name in trainer.sample.pages.batch.labels]


def _audited(inputs: Inputs, events: Sequence[Event]) -> tuple[Sample, Subject, Audit]:
    scenario, log = inputs.scenario, inputs.log
    curve = given_curve(inputs)
    server = Server.of(
        log, inputs.baseline, extended([1.0], inputs.depth) if curve is None else curve
    )
    sample = draw_sample(log, events, scenario.seed)
    subject = Subject(scenario, log, sample.probe, server)
    found = audit(subject)
    if repair := found.allowance.repair:
        sample = draw_sample(counted(log, changed(log, repair).map), events, scenario.seed)
        subject = Subject(scenario, sample.log, sample.probe, server)
        found = found.updated(audit(subject))
    return sample, subject.allowing(found.allowance), found


def compared_pages(sample: Sample, found: Audit) -> tuple[LoggedPages, LoggedPages]:
    pages, probe = sample.pages, sample.probe
    if compared := found.allowance.compared:
        pages = pages.take(compared(pages))
        probe = pages.take(pages.some_requests(PROBE_SHOWN))
    return pages, probe


def _choose_trainer(
    inputs: Inputs, sample: Sample, history: Sample | None, found: Audit, notes: list[str]
) -> tuple[Trainer, bool, Fit | None]:
    """The log teaches, with its history as one more signal, unless it has too few clicks. Also
    gives whether the scores can be used, and the history's own fit if that shows the curve."""
    allowance = found.allowance
    trainer = Trainer(
        sample,
        inputs.depth,
        infers_logger=not allowance.logger_known,
        position_based=allowance.position_based,
    )
    if history is None:
        return trainer, True, None

    # A time split exists because the scores may have seen the earlier clicks.
    baseline, numbers = inputs.baseline.score, history.pages.batch.numbers
    scored = [one.score in numbers for one in inputs.rankers.values() if one.score]
    has_scores = inputs.scenario.log.evaluate_from is None and (
        baseline in numbers if baseline else any(scored)
    )
    exposure = exposure_by_key(history, with_losers=True).of_keys
    past = Trainer(history, inputs.depth, is_replayed=False, key_terms=[exposure])
    enough = max(min(_FEW_CLICKS, history.log.clicks), history.log.clicks / 10 * has_scores)
    if sample.log.clicks < enough or not sample.log.shown:
        notes.append(
            "The log has too few clicks of its own, so the click model is fitted on the history"
            + ("." if has_scores else ", without the policies' scores.")
        )
        return past, has_scores, None

    shows_curve = movement_identifies(history.counts, variance_scale(Target(), history.pages))
    past = past if shows_curve else replace(past, fixed_curve=extended([1.0], inputs.depth))
    fit = past.fit(past.covariates([]))
    (model,) = past.on_the_whole_log([fit.model])
    assert model.key_effects is not None
    liked = partial(_liked, model.key_effects)
    return replace(trainer, key_terms=[liked, exposure]), True, fit if shows_curve else None


def _liked(effects: KeyEffects, pages: LoggedPages) -> np.ndarray:
    """Each key's log effect, scaled so that the prior on slopes allows a slope of one."""
    return 2 * np.log(np.divide(*effects.posterior(pages)))


def _on_features(inputs: Inputs, fit: Fit, is_boosted: bool) -> str:
    """The note on them, unless they are refused."""
    told = np.full(fit.pages.batch.rows, -np.inf)
    told[fit.pages.row] = fit.model.formula.attractiveness(fit.model.theta, fit.columns)
    if foretells_clicks(fit.pages, told):
        raise InputError(
            f"[clicks] features {inputs.scenario.clicks.features} tell clicked rows from unclicked "
            "ones better than any forecast could. Leave out those that are known only after the "
            "click."
        )
    if is_boosted:
        return "LightGBM reads [clicks] features: it predicts held-out clicks better."
    return "[clicks] features enter linearly: LightGBM did no better on held-out clicks."
