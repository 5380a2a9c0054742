"""The models of one comparison, and the rate of each event that they give any placement."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from rankreplay.logs.pages import LoggedPages
from rankreplay.outcomes.events import CLICK, Event
from rankreplay.outcomes.regression.model import Prediction, RateModel
from rankreplay.outcomes.shrinkage import Shrinkage
from rankreplay.replay import Placements


@dataclass(frozen=True, eq=False)
class Forecaster:
    """A reward that follows clicks is P(click) * E[reward | click], so that rare orders borrow
    strength from plentiful clicks. Any other has a rate of its own."""

    models: Mapping[str, RateModel]  # By the name of the event.
    shrinkage: Shrinkage | None = None

    @property
    def clicks(self) -> RateModel:
        return self.models[CLICK.name]

    def terms(self, event: Event) -> list[tuple[int, Event]]:
        """Those of the event's terms that the log has any of."""
        return [(sign, part) for sign, part in event.terms if part.name in self.models]

    def stages(self, event: Event) -> list[str]:
        """The models whose rates multiply to give that of one term."""
        return [CLICK.name] * self.models[event.name].target.per_click + [event.name]

    def predict(self, pages: LoggedPages, shown: Sequence[Placements] | None) -> "Predictions":
        """Covers the logged pages and those in `shown`, or with None any pages at all."""
        return Predictions(
            self, {name: one.predict(pages, shown) for name, one in self.models.items()}
        )


@dataclass(frozen=True, eq=False)
class Predictions:
    forecaster: Forecaster
    by_model: Mapping[str, Prediction]

    @property
    def clicks(self) -> Prediction:
        return self.by_model[CLICK.name]

    def on(self, placements: Placements) -> "Rates":
        return Rates(self, placements)


@dataclass(frozen=True, eq=False)
class Rates:
    """For one policy's placements. Each model is read once."""

    predictions: Predictions
    placements: Placements
    known: dict[str, np.ndarray] = field(default_factory=dict)  # By model.

    def modelled(self, event: Event) -> np.ndarray:
        """At the models' word."""
        if event.parts:
            return self._net(self.modelled, event)
        first, *rest = map(self.of, self.predictions.forecaster.stages(event))
        return first * rest[0] if rest else first

    def forecast(self, event: Event) -> np.ndarray:
        """After any shrinkage."""
        if event.parts:
            return self._net(self.forecast, event)
        forecaster, rate = self.predictions.forecaster, self.modelled(event)
        if forecaster.shrinkage is None or CLICK.name not in forecaster.stages(event):
            return rate
        clicks = self.of(CLICK.name)
        lost = forecaster.shrinkage.lost(self.predictions.clicks, self.placements, clicks)
        return rate * (1 - lost / np.maximum(clicks, 1e-300))

    def _net(self, rate: Callable[[Event], np.ndarray], event: Event) -> np.ndarray:
        terms = self.predictions.forecaster.terms(event)
        return np.sum([sign * rate(part) for sign, part in terms], axis=0)

    def of(self, model: str) -> np.ndarray:
        if model not in self.known:
            self.known[model] = self.predictions.by_model[model].rates(self.placements)
        return self.known[model]
