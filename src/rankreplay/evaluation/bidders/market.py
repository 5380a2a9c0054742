"""Each policy's fixed point, with targets that make the models' errors cancel.

A target is set against modelled totals, and each candidate has models of its own. So it moves by
as much as those models move the advertiser's level under the baseline. With no target given, it is
that level.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rankreplay.base.cached import cached
from rankreplay.base.errors import InputError
from rankreplay.base.hashing import HashIndex
from rankreplay.evaluation.basis import Basis
from rankreplay.evaluation.bidders.budgets import CONDITIONAL, StopTimeSearch
from rankreplay.evaluation.bidders.replays import Replays
from rankreplay.evaluation.bidders.roster import Roster, all_using, read_roster
from rankreplay.evaluation.bidders.settling import Bidding, Settled, settle
from rankreplay.outcomes.forecaster import Forecaster
from rankreplay.outcomes.worth import Outcome
from rankreplay.policies.ranker import Ranker
from rankreplay.replay.bidders.interface import AdvertiserTotals
from rankreplay.replay.bidders.multipliers import MultiplierSearch
from rankreplay.scenario.bidders import BidderSettings

# The gross and the net gap at which a search ends. Gaps that net to nothing move a total by about
# their square. The search ends sooner where each pass reads the whole log.
_IN_MEMORY, _STREAMED = (0.003, 0.0005), (0.02, 0.001)
_FEW_IMPRESSIONS = 30  # With so few in a sample, an advertiser's own move is half luck.


@dataclass(eq=False)
class Market:
    basis: Basis
    outcomes: Sequence[Outcome]
    notes: list[str]
    baseline: Ranker
    found: dict[Ranker, tuple[AdvertiserTotals, Settled]] = field(default_factory=dict)
    """For each ranker that bidders have answered: the baseline's totals, and its own."""
    _target_per_level: np.ndarray | None = None
    _latest: tuple[Forecaster, Replays] | None = None  # Only one is kept, since it holds rates.
    _before: dict[Replays, AdvertiserTotals] = field(default_factory=dict)

    @cached
    def roster(self) -> Roster:
        return read_roster(self.basis.inputs)

    def moves(self, ranker: Ranker) -> bool:
        """Whether there is anything to settle. Default targets are met under the baseline."""
        has_targets = ranker is not self.baseline or self.basis.inputs.bid_target is not None
        return ranker.budget is not None or (ranker.is_answered and has_targets)

    def settle_baseline(self, forecaster: Forecaster) -> Ranker:
        replays, ranker, bidding = self._replays(forecaster), self.baseline, None
        if ranker.is_answered and self.basis.inputs.bid_target is not None:
            bidding = self._bidding(replays, ranker, self.roster, self.roster.target)
        found = self._settled(replays, ranker, bidding, quietly=False)
        self.baseline = found.ranker
        if bidding:
            self._target_per_level = self.roster.target / self.roster.levels(found.totals)
            self.found[found.ranker] = found.totals, found
        return self.baseline

    def keep_targets_of(self, other: "Market") -> None:
        """The other has settled the same baseline, on the same requests."""
        self._target_per_level = other._target_per_level

    def settle(self, ranker: Ranker, forecaster: Forecaster, quietly: bool) -> Ranker:
        replays = self._replays(forecaster)
        if not ranker.is_answered:
            is_first_day = self.basis.inputs.scenario.bidders is not None
            return self._settled(replays, ranker, None, quietly or is_first_day).ranker
        before, roster = self._under_baseline(replays), self.roster
        level = roster.levels(before)
        target = np.where(np.isnan(roster.target), level, roster.target)
        if self._target_per_level is not None:
            moved = level * self._target_per_level
            target = np.where(np.isfinite(moved), moved, target)
        start = self.on_the_first_day(ranker)
        found = self._settled(
            replays, start, self._bidding(replays, start, roster, target), quietly
        )
        assert found.ranker.multipliers is not None and found.bids is not None
        follows = {
            replays.work.outcomes[strategy.reads].name: uses
            for _, strategy, uses in roster.strategies()
            if strategy.reads
        }
        multipliers = replace(found.ranker.multipliers, follows=follows, miss=found.bids.gaps.miss)
        ranker = replace(found.ranker, name=ranker.name, is_answered=True, multipliers=multipliers)
        self.found[ranker] = before, found
        return ranker

    def on_the_first_day(self, ranker: Ranker) -> Ranker:
        """The policy, before anyone has moved from the baseline's bids."""
        return replace(ranker, is_answered=False, multipliers=self.baseline.multipliers)

    def at_equal_spend(self, ranker: Ranker, forecaster: Forecaster) -> Ranker | None:
        """With the bids at which each advertiser spends, on the sample, what it did before. None
        where the log does not say what that was, or where budgets already decide it."""
        if ranker.budget or self.baseline.budget:
            return None
        roster = all_using("budget", self.basis.sample.pages.batch)
        revenue = {"spend": self._named("revenue")}
        replays = Replays.of(self.basis, forecaster, revenue, roster.index).on_the_sample
        if not np.isfinite(spend := replays.totals(self.baseline).spend).all():
            return None
        return settle(replays, ranker, None, self._bidding(replays, ranker, roster, spend)).ranker

    def _settled(
        self, replays: Replays, ranker: Ranker, bidding: Bidding | None, quietly: bool
    ) -> Settled:
        budgets = StopTimeSearch.of(self.basis.sample.log, ranker)
        found = settle(replays, ranker, budgets, bidding)
        self.notes += [CONDITIONAL] * (ranker.budget is not None)
        self.notes += budgets.notes(ranker.name, quietly) if budgets else []
        return found

    def _bidding(
        self, replays: Replays, ranker: Ranker, roster: Roster, target: np.ndarray
    ) -> Bidding:
        limits = self.basis.inputs.scenario.bidders or BidderSettings(strategy="budget")
        start = ranker.multipliers.values if ranker.multipliers else np.ones(target.size)
        if not replays.held:
            start = self._from_the_sample(replays, ranker, target, start)
        tolerance = _IN_MEMORY if replays.held else _STREAMED
        search = MultiplierSearch(start, limits.min_multiplier, limits.max_multiplier, *tolerance)
        return Bidding(roster, target, search)

    def _from_the_sample(
        self, replays: Replays, ranker: Ranker, target: np.ndarray, start: np.ndarray
    ) -> np.ndarray:
        """Multipliers near the whole log's, which leave it only a few passes to make."""
        roster, sample = self.roster, replays.on_the_sample
        whole, part = self._under_baseline(replays), self._under_baseline(sample)
        target = target * roster.levels(part) / roster.levels(whole)
        bidding = self._bidding(sample, ranker, roster, np.where(part.spend > 0, target, np.nan))
        settle(sample, replace(ranker, limits=None), None, bidding)
        move = np.log(bidding.search.values / start)
        answers = np.isfinite(roster.allowed_spend(whole, roster.levels(whole)))
        common = move @ (part.spend * answers) / (part.spend @ answers or 1)
        trust = part.impressions / (part.impressions + _FEW_IMPRESSIONS)
        moved = start * np.exp((common + trust * (move - common)) * answers)
        return moved.clip(bidding.search.least, bidding.search.most)

    def _under_baseline(self, replays: Replays) -> AdvertiserTotals:
        if replays not in self._before:
            self._before[replays] = totals = replays.totals(self.baseline)
            if not np.isfinite(totals.spend).all():
                raise InputError(
                    "[bidders] need each advertiser's spend under the baseline, and the log lacks "
                    "the price of some shown rows. Make the production policy the baseline."
                )
        return self._before[replays]

    def _replays(self, forecaster: Forecaster) -> Replays:
        if self._latest is None or self._latest[0] is not forecaster:
            has_bidders = self.basis.inputs.scenario.bidders is not None
            advertisers = self.roster.index if has_bidders else HashIndex()
            outcomes = self._read_by_bidders(forecaster) if has_bidders else {}
            outcomes["spend"] = self._named("revenue")
            self._latest = forecaster, Replays.of(self.basis, forecaster, outcomes, advertisers)
            self._before.clear()
        return self._latest[1]

    def _read_by_bidders(self, forecaster: Forecaster) -> dict[str, Outcome]:
        """Conversions are always read, since the movers show their cost."""
        scenario = self.basis.inputs.scenario
        rewards = {"conversions": scenario.conversions, "value": scenario.conversion_value}
        known = {
            key: outcome
            for key, name in rewards.items()
            if name and forecaster.terms((outcome := self._named(name)).event)
        }
        read = {"conversions"}
        for name, strategy, _ in self.roster.strategies():
            if (key := strategy.reads) is None:
                continue
            if key not in known:
                fix = f'Add a reward under [rewards], and name it: [bidders] {key} = "...".'
                fix = f"The reward {rewards[key]!r} is 0 on every row." if rewards[key] else fix
                raise InputError(f"The strategy {name} needs {key}, and there are none. {fix}")
            read.add(key)
        return {key: outcome for key, outcome in known.items() if key in read}

    def _named(self, name: str) -> Outcome:
        return next(one for one in self.outcomes if one.name == name)
