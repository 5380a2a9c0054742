"""Fit the models that compare one candidate with the baseline.

They see both policies' scores, so the logged clicks decide how far to trust the new one. They see
no other candidate's, so that one cannot spoil another.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from rankreplay.audit import Audit, audit
from rankreplay.audit.leaks import Leak, WithinKeys, foretells_clicks, leak_sign
from rankreplay.audit.support import Support
from rankreplay.evaluation.basis import Basis, signals_of, similar_columns
from rankreplay.outcomes.events import CLICK, Event
from rankreplay.outcomes.forecaster import Forecaster
from rankreplay.outcomes.regression.logger import InferredLogger
from rankreplay.outcomes.regression.model import RateModel, Target
from rankreplay.outcomes.regression.training import Fit, Trainer
from rankreplay.outcomes.regression.variance import Posterior
from rankreplay.outcomes.shrinkage import learn_shrinkage
from rankreplay.policies.ranker import Ranker

_FOLLOWS_CLICKS = (
    0.99  # The share of a reward that must be on clicked rows. Logs lose a few clicks.
)


@dataclass(frozen=True, eq=False)
class Models:
    forecaster: Forecaster
    posteriors: dict[str, Posterior]  # By event. The user's own click score has none.
    support: Support
    other_curves: list[RateModel]  # The click model under each plausible curve.
    audit: Audit
    infers_logger: bool
    leak: Leak | None = None


def family_of(basis: Basis, ranker: Ranker) -> Hashable:
    """Policies that agree in this share their models."""
    inputs, pair = basis.inputs, (basis.inputs.baseline, ranker)
    audited = None if inputs.baseline.score else ranker.auction and ranker.auction.pricing
    return (
        ranker.score,
        *signals_of(basis.sample.probe, *pair),
        "",
        *similar_columns(inputs, basis.trainer, *pair),
        audited,
    )


def fit_models(basis: Basis, ranker: Ranker, events: Sequence[Event]) -> Models:
    """Key effects are those of the sample, until `on_the_whole_log`."""
    baseline, trainer, found = basis.inputs.baseline, basis.trainer, basis.audit
    if baseline.score is None and ranker.score and not ranker.ranking:
        found = found.updated(audit(replace(basis.subject, candidate=ranker)))
        trainer = replace(
            trainer, infers_logger=trainer.infers_logger and not found.allowance.logger_known
        )

    fit, within_keys, leak = basis.plain, None, None
    if family_of(basis, ranker) != family_of(basis, baseline):
        fit, within_keys, leak = _vetted(basis, trainer, ranker, found)
    models = {CLICK.name: fit}
    for event in events:
        if event != CLICK and (own := _fit_reward(basis, trainer, fit, event)):
            models[event.name] = own

    suspect = bool(within_keys and within_keys.favours_unshown)
    support = Support.of(
        trainer.sample,
        fit.model.covariates,
        fit.columns,
        basis.curve.values,
        basis.probe.as_logged,
        suspect,
    )
    posteriors = {name: Posterior.of(one) for name, one in models.items()}
    rates = {name: one.model for name, one in models.items()}
    if given := basis.inputs.click_score:
        del posteriors[CLICK.name]
        rates[CLICK.name] = fit.model.as_given(given, basis.curve.values)
        others = [fit.model.as_given(given, curve) for curve in basis.curve.plausible]
        return Models(Forecaster(rates), posteriors, support, others, found, False, leak)
    others = [
        replace(trainer, fixed_curve=curve).fit(fit.model.covariates).model
        for curve in basis.curve.plausible
    ]
    forecaster = Forecaster(rates, learn_shrinkage(fit, baseline.slots))
    infers = any(isinstance(terms, InferredLogger) for terms in fit.model.covariates.row_terms)
    return Models(forecaster, posteriors, support, others, found, infers, leak)


def on_the_whole_log(basis: Basis, several: Sequence[Models]) -> list[Models]:
    """With key effects from every request. One pass serves them all."""
    every = {
        model: None
        for one in several
        for model in one.forecaster.models.values()
        if not model.given
    }
    finished: dict[RateModel, RateModel] = {}
    for trainer in {
        basis.trainer.sample: basis.trainer,
        basis.sample: _own_trainer(basis),
    }.values():
        own = [one for one in every if one.covariates.membership == trainer.membership]
        finished |= zip(own, trainer.on_the_whole_log(own), strict=True)

    def finish(models: Models) -> Models:
        rates = {name: finished.get(one, one) for name, one in models.forecaster.models.items()}
        return replace(models, forecaster=replace(models.forecaster, models=rates))

    return list(map(finish, several))


def _vetted(
    basis: Basis, trainer: Trainer, ranker: Ranker, found: Audit
) -> tuple[Fit, WithinKeys | None, Leak | None]:
    """The click model that also sees the candidate's score, unless that has leaked."""
    inputs, pages = basis.inputs, basis.sample.pages
    baseline = inputs.baseline
    signals = signals_of(basis.sample.probe, baseline, ranker)
    new = {ranker.score, *signals} - {
        baseline.score,
        *signals_of(basis.sample.probe, baseline),
        None,
    }
    if any(foretells_clicks(pages, pages.batch.numbers[str(name)]) for name in new):
        return basis.plain, None, Leak("its highest values are the clicks themselves")

    scores = [
        name for name in dict.fromkeys((baseline.score, ranker.score)) if name and basis.sees_scores
    ]
    covariates = trainer.covariates(scores, signals)
    within_keys = WithinKeys.of(covariates, trainer.sample.pages)
    if within_keys and within_keys.learns_as_it_goes:
        covariates = covariates.without_key_mean(covariates.scores[-1])
    fit = trainer.fit(covariates, similar_columns(inputs, trainer, baseline, ranker))
    # What else a logger knew would also part shown rows from unshown ones.
    leak = leak_sign(fit, basis.plain, within_keys if found.allowance.logger_known else None)
    return (basis.plain, None, leak) if leak and new else (fit, within_keys, None)


def _fit_reward(basis: Basis, trainer: Trainer, clicks: Fit, event: Event) -> Fit | None:
    """None where no log has any of it."""
    covariates = clicks.model.covariates
    if event.amount(trainer.sample.pages) is None:  # The history lacks it.
        trainer = _own_trainer(basis)
        covariates = trainer.covariates([one.name for one in covariates.scores])
    pages = trainer.sample.pages
    total = event.total(pages)
    if not total.any():
        return None
    per_click = total @ (pages.click > 0) >= _FOLLOWS_CLICKS * total.sum()
    return trainer.fit(covariates, target=Target(event, bool(per_click)))


def _own_trainer(basis: Basis) -> Trainer:
    trainer = basis.trainer
    return (
        trainer
        if trainer.is_replayed
        else Trainer(basis.sample, trainer.depth, fixed_curve=trainer.fixed_curve)
    )
