"""The scenario: which log to read, which policies to compare, and what counts as a win."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from rankreplay.base.errors import did_you_mean
from rankreplay.scenario.bidders import BidderSettings
from rankreplay.scenario.budgets import BudgetSettings
from rankreplay.scenario.clicks import ClickSettings
from rankreplay.scenario.decision import Decision, limits_of
from rankreplay.scenario.log import LogSettings, anchored_path
from rankreplay.scenario.market import AuctionSettings, Rules, Slots
from rankreplay.scenario.off_policy import OffPolicySettings, PropensitySettings
from rankreplay.scenario.policy import Policy
from rankreplay.scenario.ratios import COST_PER_CONVERSION, conversions_among, parts_of, value_among
from rankreplay.scenario.search import SweepSettings, TuneSettings
from rankreplay.scenario.section import ColumnNames, SettingsTable
from rankreplay.scenario.simulation import SimulationSettings
from rankreplay.scenario.traffic import TrafficSettings

LOGGED = "logged"


class Scenario(SettingsTable):
    """A question for rankreplay."""

    format: Literal[1] = 1
    """The version of this file's format."""
    baseline: str = LOGGED
    """The policy to beat. "logged" is what the log itself shows."""
    slots: Slots | None = None
    """Positions on a page. Default: the deepest logged position."""
    segments: ColumnNames = Field(default_factory=list)
    """Columns to break the results down by."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Seeds tie-breaks and samples."""
    holdout: float | None = Field(default=None, gt=0, lt=1)
    """Replay only this share of users: those that `rankreplay tune` kept for its report."""
    constants: dict[str, float] = Field(default_factory=dict)
    """Named numbers that expressions may use."""
    log: LogSettings = Field(default_factory=LogSettings)
    """The requests to replay."""
    simulation: SimulationSettings | None = None
    """Generates a log, if no other is given."""
    history: LogSettings | None = None
    """An earlier log, used only to learn clicks."""
    auction: AuctionSettings | None = None
    """Leave out for organic ranking."""
    rules: Rules = Field(default_factory=Rules)
    """Thresholds, filters, boosts and caps."""
    budgets: BudgetSettings = Field(default_factory=BudgetSettings)
    """What each advertiser may spend."""
    bidders: BidderSettings | None = None
    """How advertisers answer a change. Without it, bids are held fixed."""
    clicks: ClickSettings = Field(default_factory=ClickSettings)
    """How clicks are learned."""
    propensities: PropensitySettings | None = None
    """Where propensities come from, in place of the log's own column."""
    off_policy: OffPolicySettings = Field(default_factory=OffPolicySettings)
    """More estimators and the reward model, for a log with propensities."""
    rewards: dict[str, str] = Field(default_factory=dict)
    """Outcomes other than clicks and revenue: a name, and a column or expression."""
    ratios: dict[str, str] = Field(default_factory=dict)
    """Outcomes that are one over another: cpa = "revenue / orders"."""
    policies: dict[str, Policy] = Field(default_factory=dict, max_length=100)
    """The policies to compare, by name."""
    decision: Decision = Field(default_factory=Decision)
    """What counts as a win."""
    traffic: TrafficSettings = Field(default_factory=TrafficSettings)
    """How busy the product is, for figures by the day."""
    sweep: SweepSettings | None = None
    """Read by `rankreplay sweep`."""
    tune: TuneSettings | None = None
    """Read by `rankreplay tune` and `rankreplay study`."""

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if LOGGED in self.policies:
            raise ValueError(f"{LOGGED!r} means what the log shows. Rename [policies.{LOGGED}]")
        if self.baseline not in (LOGGED, *self.policies):
            hint = did_you_mean(self.baseline, [*self.policies, LOGGED])
            raise ValueError(f"baseline {self.baseline!r} is not a policy. {hint}")
        for name in self.propensities.loggers if self.propensities else ():
            if name not in self.policies:
                hint = did_you_mean(name, self.policies)
                raise ValueError(f"[propensities] logger {name!r} is not a policy. {hint}")
        if taken := {"clicks", "revenue"} & set(self.rewards):
            raise ValueError(f"[rewards] cannot redefine {taken.pop()}. Choose another name")
        if taken := {"clicks", "revenue", "impressions", *self.rewards} & set(self.ratios):
            raise ValueError(f"[ratios] cannot redefine {taken.pop()}. Choose another name")
        self.ratio_parts()
        if not self.conversions and any(p.conversion_score for p in self.policies.values()):
            raise ValueError(
                'conversion_score needs conversions. Add them, as [rewards] conversions = "..."'
            )
        return self

    @model_validator(mode="after")
    def _bids_have_one_unit(self) -> Self:
        for auction in filter(None, map(self.auction_of, self.policies)):
            stated = "charge" in auction.model_fields_set
            if auction.bid_per == "mille" and stated and auction.charge == "click":
                raise ValueError('bid_per = "mille" charges by the impression. Leave charge out')
        return self

    @model_validator(mode="after")
    def _bidders_can_answer(self) -> Self:
        if self.bidders is None:
            return self
        for name, policy in self.policies.items():
            if not (self.auction_of(name) and policy.ranks) or policy.draws:
                raise ValueError(f"[bidders] need policy {name!r} to have a score and an [auction]")
        if self.bidders.target is not None and self.baseline == LOGGED:
            raise ValueError(
                "[bidders] target needs a baseline whose bids can settle too. Make the production "
                "policy the baseline, or leave target out"
            )
        for key in ("conversions", "value"):
            if (name := getattr(self.bidders, key)) not in (None, *self.rewards):
                hint = did_you_mean(name, self.rewards)
                raise ValueError(f"[bidders] {key} is {name!r}, which is not in [rewards]. {hint}")
        return self

    @model_validator(mode="after")
    def _budgets_can_be_spent(self) -> Self:
        for name, policy in self.policies.items():
            if self.budgets_of(name) is None:
                if policy.budgets or self.budgets.model_fields_set:
                    raise ValueError(f"policy {name!r} has budgets with no amount. Give one")
            elif not (self.auction_of(name) and policy.ranks) or policy.draws:
                raise ValueError(
                    f"policy {name!r} has budgets, which need a score and an [auction]"
                )
            elif self.holdout:
                raise ValueError("budgets need the whole log. Leave holdout out")
        return self

    @model_validator(mode="after")
    def _rankings_are_final(self) -> Self:
        for name, policy in self.policies.items():
            if policy.ranking is None:
                continue
            if name == self.baseline:
                raise ValueError(f"the baseline {name!r} is a ranking. Use {LOGGED!r}, or a score")
            rules = self.rules_of(name)
            given: dict[str, Any] = {"an auction": self.auction_of(name), "max_per": rules.max_per}
            given |= {"a filter": rules.filter, "a boost": rules.boost, "draws": policy.draws}
            given |= {key: getattr(policy, key) for key in ("recalibrate", "negative_rate")}
            if clash := next((what for what, own in given.items() if own), None):
                raise ValueError(
                    f"policy {name!r} has {clash} and a ranking, whose lists are final. Apply that "
                    "in the file and set it on the other policies alone, or give scores"
                )
        return self

    @property
    def has_auction(self) -> bool:
        return any(self.auction_of(name) for name in self.policies)

    @property
    def replays(self) -> bool:
        """Whether any policy is replayed, and not only weighted by its chances."""
        return any(policy.ranks and not policy.draws for policy in self.policies.values())

    @property
    def candidates(self) -> list[str]:
        return [name for name in self.policies if name != self.baseline]

    @property
    def conversions(self) -> str | None:
        """The reward that counts them."""
        return (self.bidders and self.bidders.conversions) or conversions_among(self.rewards)

    @property
    def conversion_value(self) -> str | None:
        """The reward that is their value."""
        return (self.bidders and self.bidders.value) or value_among(self.rewards)

    @property
    def decides_with_bids_held(self) -> bool:
        """Whether the verdict is on revenue, or a ratio of it, and no bidder answers."""
        metric = self.decision.metric
        return self.bidders is None and "revenue" in self.ratio_parts().get(metric, (metric,))

    def ratio_parts(self) -> dict[str, tuple[str, str]]:
        """Each ratio's two outcomes. An auction with conversions always has their cost."""
        outcomes = ["clicks", *["revenue"] * self.has_auction, "impressions", *self.rewards]
        parts = {name: parts_of(name, text, outcomes) for name, text in self.ratios.items()}
        if self.has_auction and self.conversions and COST_PER_CONVERSION not in self.rewards:
            cost = "revenue", self.conversions
            return parts if cost in parts.values() else {COST_PER_CONVERSION: cost} | parts
        return parts

    def sign_of(self, outcome: str) -> int:
        """-1 where less is better: the goal says so, a guardrail only caps it, or it is a cost."""
        if outcome == self.decision.metric:
            return self.decision.sign
        limits = limits_of(self.decision.guardrails).get(outcome)
        if limits and None in (limits.min, limits.max):
            return -1 if limits.min is None else 1
        return -1 if self.ratio_parts().get(outcome) == ("revenue", self.conversions) else 1

    def sign_in_search(self, objective: str) -> int:
        """As `sign_of`, unless `[tune]` has a goal of its own for this objective."""
        if self.tune and self.tune.goal and objective == self.tune.objective:
            return 1 if self.tune.goal == "higher" else -1
        return self.sign_of(objective)

    def auction_of(self, name: str) -> AuctionSettings | None:
        own = self.policies[name].auction if name in self.policies else None
        auction = own if self.auction is None else self.auction.overridden(own)
        return auction and auction.completed()

    def rules_of(self, name: str) -> Rules:
        return self.rules.overridden(self.policies[name].rules)

    def budgets_of(self, name: str) -> BudgetSettings | None:
        budgets = self.budgets.overridden(self.policies[name].budgets)
        return None if budgets.amount is None else budgets

    def constants_of(self, name: str) -> dict[str, float]:
        return self.constants | self.policies[name].constants

    def anchored(self, folder: Path) -> Self:
        """The same scenario, with its relative paths starting at `folder`."""

        def anchor(policy: Policy) -> Policy:
            return policy.model_copy(
                update={
                    name: anchored_path(str(path), folder)
                    for name, path in policy.files.items()
                    if isinstance(path, str | Path)
                }
            )

        return self.model_copy(
            update={
                "log": self.log.anchored(folder),
                "history": self.history and self.history.anchored(folder),
                "off_policy": self.off_policy.anchored(folder),
                "policies": {name: anchor(policy) for name, policy in self.policies.items()},
            }
        )
