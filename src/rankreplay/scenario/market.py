"""The scenario's marketplace: its auction, and the rules on what may be shown."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator

from rankreplay.replay.pricing import PricingRule
from rankreplay.scenario.section import SettingsTable

MOST_SLOTS = 1_000
Slots = Annotated[int, Field(ge=1, le=MOST_SLOTS)]


class AuctionSettings(SettingsTable):
    """Candidates are ranked by bid * score ** squash."""

    pricing: PricingRule = "gsp"
    """The rule that sets the price of a click. The default is generalised second price."""
    reserve: float | str = 0.0
    """The least rank score that is shown: a number or an expression."""
    squash: float = Field(default=1.0, ge=0, le=10)
    """The power of the score in the rank score. 0 ranks by bid alone."""
    min_price: float = Field(default=0.0, ge=0)
    """The least price of a click. Lower bids are not shown."""
    bid: float | str | None = None
    """A number or an expression. Default: the bid column."""
    bid_per: Literal["click", "mille"] = "click"
    """With "mille", bids, prices and reserves are per thousand impressions, and squash is 0."""
    charge: Literal["click", "impression"] = "click"
    """Per impression, a winner pays its price times its quality, clicked or not."""
    mainline_slots: int = Field(default=0, ge=0)
    """The first positions form a mainline block, and the rest a sidebar."""
    mainline_reserve: float = Field(default=0.0, ge=0)
    """The least rank score in the mainline. Ads below it start at the top of the sidebar."""

    @field_validator("reserve", "bid")
    @classmethod
    def _not_negative(cls, value: float | str | None) -> float | str | None:
        if isinstance(value, float) and value < 0:
            raise ValueError("it cannot be negative")
        return value

    def completed(self) -> Self:
        """A bid for an impression needs no probability of a click, so by default it ranks alone."""
        if self.bid_per == "click" or "squash" in self.model_fields_set:
            return self
        return self.model_copy(update={"squash": 0.0})


class Rules(SettingsTable):
    """What may be shown, with or without an auction."""

    min_score: float | None = None
    """A quality threshold: lower scores are not shown, whatever their bid."""
    filter: str | None = None
    """An expression. Rows where it is false are not shown."""
    boost: float | str | None = None
    """An expression that multiplies the rank score."""
    max_per: dict[str, Annotated[int, Field(ge=1, le=1_000)]] = Field(default_factory=dict)
    """The most on a page for each value of a column: { advertiser = 1 }."""
