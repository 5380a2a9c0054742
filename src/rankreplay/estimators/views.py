"""Views: ways to weight a logged row, each by the two policies' probabilities of something."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from rankreplay.estimators.evidence import Evidence
from rankreplay.estimators.rankings import independent_pseudo_inverse


@dataclass(frozen=True)
class View:
    name: str
    needs: str  # Ends the sentence "That takes ...".
    # Whether its weights average 1 wherever the logger explores all that the policy shows.
    averages_one: bool = True
    # Whether each item must be explored at each position, or a group may stand in for its items.
    needs_each_item: bool = True


AS_LOGGED = View("logged", "nothing", needs_each_item=False)
ITEM = View("item", "a reward model, and the policy's probability of every item")
WEIGHTED_MODEL = View(
    "weighted_model", "a reward model to fit, and the policy's probability of every item"
)
CATEGORY = View(
    "category",
    "item categories, and both policies' probabilities of every item",
    needs_each_item=False,
)
SLATE = View("slate", "requests, and both policies' probabilities of the whole logged page")
PREFIX = View(
    "prefix", "requests, and both policies' probabilities of the logged page down to each position"
)
EXPOSURE = View(
    "exposure",
    "a position curve, and both policies' probabilities of the item at each slot",
    averages_one=False,
)
PSEUDO_INVERSE = View("pseudo_inverse", "requests, and pages as long as the log's")

ByView = Mapping[View, np.ndarray]


def importance_weights(
    target: ByView, logger: ByView, wanted: Collection[View], starts: np.ndarray | None
) -> dict[View, np.ndarray]:
    """For each logged row, the target's probability over the logger's, in each wanted view that
    both know. `ITEM` is always among them. `starts` groups the rows into pages."""
    shared = [view for view in target if view in logger and (view in wanted or view == ITEM)]
    weights = {view: target[view] / logger[view] for view in shared}
    if PSEUDO_INVERSE in wanted and starts is not None:
        weights[PSEUDO_INVERSE] = independent_pseudo_inverse(weights[ITEM], starts)
    return weights


def evidence_by_view(evidence: Evidence, weights: ByView, direct: ByView) -> dict[View, Evidence]:
    """One policy's evidence under each of its weights. `direct` holds a reward model's outcome of
    each request under `ITEM`, and under `WEIGHTED_MODEL` that of a model fitted with weights."""
    views = {
        view: replace(
            evidence,
            weight=weight,
            unexplored=evidence.unexplored if view.needs_each_item else None,
        )
        for view, weight in weights.items()
    }
    return views | {view: replace(views[ITEM], direct=own) for view, own in direct.items()}


def logged_evidence(evidence: Evidence, wanted: Collection[View]) -> dict[View, Evidence]:
    """The logged policy as a baseline. Its weights are 1 in every view."""
    return dict.fromkeys((ITEM, *wanted), evidence.as_logged())
