"""Train the trials' models, and value them all under one click model.

A click model for each trial would give each its own noise, which swamps their differences. This
one sees the baseline's score, the features and each key's history, and never a trial's score. What
a trial has memorised thus earns it nothing, so both can learn from every user of the search.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from rankreplay.base.batch import Batch
from rankreplay.base.cached import cached
from rankreplay.evaluation.comparison import Comparison
from rankreplay.evaluation.evaluator import Evaluator
from rankreplay.evaluation.inputs import Inputs
from rankreplay.evaluation.rescored import rescored
from rankreplay.logs.pages import LoggedPages
from rankreplay.logs.parts import Requests, changed, in_memory
from rankreplay.policies.ranker import Ranker
from rankreplay.scenario.schema import Scenario
from rankreplay.scenario.search import OPERATING_KEYS
from rankreplay.workflows.tune.boosting import ModelTrainer, Trained

SCORE = "tuned score"


@dataclass(eq=False)
class ModelTrials:
    scenario: Scenario
    features: Sequence[str]
    whole: Requests  # All that the search may see. Offline metrics split it in two:
    training: Requests
    selection: Requests
    _models: dict[tuple[Any, ...], Trained] = field(default_factory=dict)

    def model(self, settings: Mapping[str, Any]) -> Trained:
        """The one that would be shipped, trained on the whole."""
        own = _of_the_model(settings)
        if (key := tuple(own.values())) not in self._models:
            self._models[key] = self._on_the_whole(own)
        return self._models[key]

    def held_out(self, settings: Mapping[str, Any]) -> Requests:
        """The selection part, scored by a model that has seen only the training part."""
        model = self._on_training(_of_the_model(settings))
        return changed(self.selection, lambda batch: self._scored(model, batch))

    def compare(
        self, evaluator: Evaluator, settings: Mapping[str, Any], start: Ranker
    ) -> Comparison:
        """`start` with the trial's score, beside the baseline under the baseline's own models."""
        basis, ((baseline, models),) = evaluator.replay, evaluator.prepared([])
        batch = self._scored(self.model(settings), basis.compared.batch)
        pages = LoggedPages(batch, logged=basis.compared.logged, is_added=basis.compared.is_added)
        basis = replace(basis, probe=pages, compared=pages)
        alone = Comparison.of_baseline(basis, models, evaluator.outcomes, baseline)
        ranker = replace(start, name=SCORE, score=SCORE)
        if ranker.is_answered:  # Bidders answer to all of the search's requests.
            log = in_memory(evaluator.inputs.log, partial(self._scored, self.model(settings)))
            market = rescored(evaluator, replace(evaluator.inputs, log=log)).market
            ranker = market.settle(ranker, models.forecaster, quietly=True)
        return alone.against(ranker)

    def seeing_features(self, inputs: Inputs) -> Inputs:
        """The same, for a click model that reads all that the trials do."""
        clicks = inputs.scenario.clicks
        features = list(dict.fromkeys([*clicks.features, *self.features]))
        changes = {"clicks": clicks.model_copy(update={"features": features})}
        return replace(inputs, scenario=inputs.scenario.model_copy(update=changes))

    @cached
    def _on_the_whole(self) -> ModelTrainer:
        return ModelTrainer.on(self.scenario, self.whole, self.features)

    @cached
    def _on_training(self) -> ModelTrainer:
        return ModelTrainer.on(self.scenario, self.training, self.features)

    def _scored(self, model: Trained, batch: Batch) -> Batch:
        scores = model(batch.labels.select(self.features))
        return replace(batch, numbers=batch.numbers | {SCORE: scores})


def _of_the_model(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in OPERATING_KEYS}
