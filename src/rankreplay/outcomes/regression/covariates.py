"""What the regression knows of a row, apart from its clicks: scores, bids and features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rankreplay.base.groups import sum_by_group
from rankreplay.base.jit import frozen
from rankreplay.base.moving import gather
from rankreplay.logs.pages import LoggedPages, SomeRows
from rankreplay.outcomes.counts import KeyTable
from rankreplay.outcomes.curve import USUAL_STEEPNESS
from rankreplay.outcomes.regression.means import KeyMeans, ShownMeans, query_of, user_of
from rankreplay.outcomes.regression.scores import FARTHEST, Disagreement, NormalScores
from rankreplay.outcomes.sample import Membership, Sample

RowTerms = Callable[[LoggedPages, np.ndarray], Sequence[np.ndarray]]
"""More linear terms, for some rows of a batch."""
KeyTerm = Callable[[LoggedPages], np.ndarray]
"""One more, for each of a batch's keys."""


class Columns(NamedTuple):
    """A line for each covariate, and an entry in it for each row. All are in standard units."""

    size: int
    curved: list[np.ndarray]  # The first score; then the disagreement and the second score, if any.
    linear: list[np.ndarray]

    def take(self, at: np.ndarray) -> "Columns":
        at = frozen(at, np.int32)
        lines = ([frozen(gather(line, at)) for line in one] for one in (self.curved, self.linear))
        return Columns(at.size, *lines)

    def stacked(self) -> tuple[np.ndarray, np.ndarray]:
        curved, linear = (
            np.array(one, np.float32).reshape(len(one), self.size)
            for one in (self.curved, self.linear)
        )
        return curved, linear

    @property
    def score(self) -> np.ndarray | None:
        return self.curved[0] if len(self.curved) else None

    @property
    def disagreement(self) -> np.ndarray | None:
        return self.curved[1] if len(self.curved) > 1 else None


@dataclass(frozen=True, eq=False)
class Covariates:
    scores: list[NormalScores]  # The baseline's, the candidate's, or both in that order.
    others: list[NormalScores]  # Whatever else the two rank by, such as a bid or a boost.
    disagreement: Disagreement | None
    membership: Membership  # Which of the replayed requests are in the sample.
    key_means: KeyMeans
    shown_means: list[ShownMeans]  # The user's first.
    key_terms: Sequence[KeyTerm] = ()
    row_terms: Sequence[RowTerms] = ()

    def without_key_mean(self, score: NormalScores) -> "Covariates":
        """For a score that learns from earlier clicks, whose mean for a key would hold them."""
        sums = {one: own for one, own in self.key_means.sums.items() if one is not score}
        return replace(self, key_means=replace(self.key_means, sums=sums))

    def signals(self, some: SomeRows) -> list[np.ndarray]:
        """All that might explain the logged order."""
        own = [one.at(some) for one in (*self.scores, *self.others)]
        return [*self.key_means(some, self.membership), *own]

    def columns(self, some: SomeRows) -> Columns:
        pages, curved = some.pages, [one.at(some) for one in self.scores]
        means = [mean for one in self.shown_means for mean in one(some, self.membership)]
        of_user = means[: len(curved)]
        linear = [*self.key_means(some, self.membership), *means]
        if of_user:  # A keen user clicks most things, so that scores tell less.
            keenness = np.float32(0.3) * of_user[0]
            linear.append(keenness * of_user[0])
            linear += [keenness * (own - mean) for own, mean in zip(curved, of_user, strict=True)]
        linear += [one.at(some) for one in self.others]
        if self.disagreement:
            curved.insert(1, self.disagreement(*curved))
            linear.append(np.float32(0.1) * curved[0] * np.clip(curved[1], -FARTHEST, FARTHEST))
        linear += [gather(term(pages), some.key) for term in self.key_terms]
        for terms in self.row_terms:
            linear += terms(pages, some.rows)
        return Columns(
            some.rows.size,
            *([frozen(line, np.float32) for line in one] for one in (curved, linear)),
        )


def covariates_of(
    sample: Sample, scores: Sequence[str], others: Sequence[str], membership: Membership
) -> Covariates:
    """Names are those of `Batch.numbers`. `membership` says which replayed requests are in the
    sample."""
    probe = sample.probe

    def scaled(name: str) -> NormalScores | None:
        if name not in probe.batch.numbers or is_position(probe, name):
            return None
        return probe.once(("scale", name), lambda: NormalScores.of(name, probe.batch.numbers[name]))

    ranked_by, rest = (list(filter(None, map(scaled, names))) for names in (scores, others))
    disagreement = None
    if len(ranked_by) == 2:
        # Keys that were never shown only fill in where no shown key says what to expect.
        views = KeyTable(sample.counts.keys.index, sample.counts.key_views).of_keys(probe)
        weight = np.where(views > 0, 1, 0.01).take(probe.batch.key)
        disagreement = Disagreement.of(ranked_by[0](probe), ranked_by[1](probe), weight)
    pages = sample.pages
    groups = [user_of, query_of][: 1 + (len(pages.batch.key_parts) > 1)]
    if pages.sizes.max() == 1:  # A lone row's mean would be its own score.
        groups = []
    shown = [ShownMeans.of(pages, ranked_by, group) for group in groups]
    return Covariates(
        ranked_by, rest, disagreement, membership, KeyMeans.of(pages, [*ranked_by, *rest]), shown
    )


def exposure_by_key(sample: Sample, with_losers: bool) -> KeyTable:
    """The log of the examination that the logger gave each key, against the usual.

    It knew things that our scores may not. A key that came once says only where that one row
    was, so the term is shrunk by (n - 1) / (n + 1), and is 0 for a key that never came.
    """
    counts, cells = sample.counts, sample.counts.cells
    keys = sample.offered if with_losers else KeyTable(counts.keys.index, counts.key_views)
    key = gather(keys.index.find(counts.keys.index.hashes), cells["key"])
    views, examined = (
        sum_by_group(key, cells["views"] * one, keys.values.size)
        for one in (1, cells["position"] ** -USUAL_STEEPNESS)
    )
    shown, offered = views > 0, np.maximum(keys.values, views)
    if not shown.any():
        return KeyTable(keys.index, views)
    given = np.log(examined[shown] / offered[shown])
    term = np.full(views.size, np.quantile(given, 0.1))
    term[shown] = given
    once = offered[offered > 0].min()
    reliable = np.maximum(offered - once, 0) / (offered + once)
    return KeyTable(keys.index, (term - given.mean()) * reliable)


def is_position(pages: LoggedPages, name: str) -> bool:
    """A score such as `-position` says nothing of the item, and would hide the curve."""
    score, position = np.asarray(pages.number(name)), pages.position
    example = np.zeros(position.max(initial=0) + 1)
    example[position] = score
    return bool((example[position] == score).all())
