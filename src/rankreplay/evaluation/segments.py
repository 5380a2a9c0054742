"""Forecasts by segment and by advertiser. A placement belongs to its own row's segment."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from rankreplay.base.errors import InputError
from rankreplay.base.hashing import combine, factorize
from rankreplay.base.keyed import KeyedPart, KeyedSums
from rankreplay.estimators import BUCKETS, Estimate, Totals, Uncertainty, dm, estimate
from rankreplay.estimators.uncertainty import NOT_NEGATIVE, UNLIMITED, normal_quantile
from rankreplay.logs import hash_ids
from rankreplay.logs.pages import LoggedPages
from rankreplay.policies.serving import Served
from rankreplay.results.parts import Lift
from rankreplay.results.run import Advertiser, Advertisers, OldAndNew, Segment

MOST_VALUES, MOST_LISTED, _MOST_MOVERS = 1_000_000, 100, 10
_BUCKETS = 64  # Fewer than a whole log's, since there is a set for each value.
Sides = tuple[Hashable, Hashable]  # The baseline's key in the totals, and the candidate's.


@dataclass(frozen=True, eq=False)
class Cells:
    """One batch's rows, sorted by a column's value and by bucket."""

    of_row: np.ndarray
    part: KeyedPart
    names: dict[int, object]

    @classmethod
    def of(cls, pages: LoggedPages, column: str, intervals: bool) -> "Cells":
        labels = pages.batch.labels[column]
        value, bucket = (
            hash_ids(labels),
            pages.batch.per_row(pages.bucket % (_BUCKETS if intervals else 1)),
        )
        cell, hashes = factorize(combine(value, bucket))
        example = np.empty(hashes.size, np.intp)
        example[cell] = np.arange(value.size)
        weight = 1 if pages.request_weight is None else pages.request_weight
        share = pages.batch.per_row(weight / pages.as_logged.sizes)
        requests = np.bincount(cell, share if pages.is_added is None else share * ~pages.is_added)
        distinct = example[np.unique(value[example], return_index=True)[1]]
        names = dict(zip(value[distinct].tolist(), labels[distinct].to_list(), strict=True))
        return cls(
            cell, KeyedPart(hashes, {"requests": requests}, {"value": value[example]}), names
        )

    def add(self, side: Hashable, outcome: str, served: Served, expected: np.ndarray) -> None:
        cell = self.of_row.take(served.placements.row)
        self.part.sums[repr((side, outcome))] = np.bincount(cell, expected, self.part.hashes.size)


@dataclass(frozen=True, eq=False)
class Breakdown:
    """One column's cells, merged over batches."""

    column: str
    ratios: Mapping[str, tuple[str, str]]  # Each one's two outcomes.
    sums: KeyedSums = field(default_factory=KeyedSums)
    names: dict[int, object] = field(default_factory=dict)

    def add(self, part: KeyedPart, names: dict[int, object]) -> None:
        self.sums.add(part)
        self.names.update(names)
        if len(self.names) > MOST_VALUES:
            raise InputError(
                f"{self.column!r} has over {MOST_VALUES:,} values, which is too many to break "
                "the results down by. Choose a coarser column."
            )

    def segments(self, sides: Sides, forecasts: Mapping[str, Estimate]) -> list[Segment]:
        """The largest segments. `forecasts` are those of the whole log."""
        value, hashes = factorize(self.sums["value"])
        requests = np.bincount(value, self.sums["requests"])
        largest = np.argsort(-requests.round(6), kind="stable")[:MOST_LISTED]
        # A ranking's new items may bring a value that no logged row has.
        largest, total = largest[requests[largest] != 0], requests.sum()
        listed = np.flatnonzero(np.isin(value, largest))
        cells = [listed[own] for own in value[listed] == largest[:, None]]
        lifts = {
            outcome: _lifts(*self._parts(sides, outcome), cells, whole)
            for outcome, whole in forecasts.items()
        }
        return [
            Segment(
                value=self._name(hashes[index]),
                share=requests[index] / total,
                outcomes={outcome: own[rank] for outcome, own in lifts.items()},
            )
            for rank, index in enumerate(largest)
        ]

    def movers(self, sides: Sides, outcomes: Sequence[str], requests: float) -> Advertisers:
        """Who gains and who loses most clicks. Values are per thousand of all requests."""
        value, hashes = factorize(self.sums["value"])

        def by_value(outcome: str) -> list[np.ndarray]:
            top, bottom = self._parts(sides, outcome)
            per = [np.bincount(value, one) for one in bottom] or [np.array(requests / 1000)] * 2
            return [np.bincount(value, sums) / own for sums, own in zip(top, per, strict=True)]

        totals = {outcome: by_value(outcome) for outcome in outcomes}
        change = totals["clicks"][1] - totals["clicks"][0]
        order = np.argsort(change)

        def listed(indices: np.ndarray) -> list[Advertiser]:
            return [
                Advertiser(
                    value=self._name(hashes[index]),
                    outcomes={
                        name: OldAndNew(old=old.item(index), new=new.item(index))
                        for name, (old, new) in totals.items()
                    },
                )
                for index in indices[:_MOST_MOVERS]
            ]

        return Advertisers(
            gain=listed(order[change[order] > 0][::-1]), lose=listed(order[change[order] < 0])
        )

    def _parts(self, sides: Sides, outcome: str) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Both sides' sums, and for a ratio those that they are divided by."""
        top, bottom = self.ratios.get(outcome, (outcome, None))
        return self._both(sides, top), self._both(sides, bottom) if bottom else []

    def _both(self, sides: Sides, outcome: str) -> list[np.ndarray]:
        return [self.sums[repr((side, outcome))] for side in sides]

    def _name(self, value: np.uint64) -> str | None:
        name = self.names[int(value)]
        return None if name is None else str(name)


def _lifts(
    sides: list[np.ndarray], per: list[np.ndarray], segments: list[np.ndarray], whole: Estimate
) -> list[Lift]:
    """For each segment's cells. The whole log's margin grows as if it had been a log of its own."""
    if whole.lift_low is None or whole.lift_high is None:
        return [Lift() for _ in segments]
    whole_margin, whole_old = (whole.lift_high - whole.lift_low) / 2, sides[0].sum()
    limits = NOT_NEGATIVE if all(one.min() >= 0 for one in (*sides, *per)) else UNLIMITED

    def totals(side: int, cells: np.ndarray) -> Totals:
        over = per[side][cells] if per else np.ones(cells.size)
        columns = {"direct": sides[side][cells], "requests": over}
        return Totals({name: np.pad(one, (0, BUCKETS - one.size)) for name, one in columns.items()})

    def lift(cells: np.ndarray) -> Lift:
        if not abs(old := sides[0][cells].sum()) > 0:
            return Lift()
        margin = whole_margin * math.sqrt(abs(whole_old / old))
        doubt = Uncertainty(lift_variances={"log": (margin / normal_quantile(0.95)) ** 2})
        found = estimate(dm, totals(1, cells), totals(0, cells), limits=limits, uncertainty=doubt)
        return Lift(lift=found.lift, lift_low=found.lift_low, lift_high=found.lift_high)

    return [lift(cells) for cells in segments]
