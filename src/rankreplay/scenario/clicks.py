"""The `[clicks]` table."""

from typing import Annotated, Literal

from pydantic import Field

from rankreplay.scenario.section import ColumnNames, SettingsTable


class ClickSettings(SettingsTable):
    """How clicks are learned."""

    key: list[str] | None = None
    """The columns that click history is kept by. Default: query and item."""
    curve: Literal["auto", "raw"] | list[Annotated[float, Field(gt=0)]] = "auto"
    """Examination by position: learned, raw CTR by position, or given."""
    features: ColumnNames = Field(default_factory=list)
    """More columns for the fitted click model."""
    score: str | float | None = None
    """Your own probability of a click at position 1. With it, no click model is fitted."""
    similar: ColumnNames | None = None
    """Columns whose repeats on a page may tire users. Default: advertiser, and those of max_per."""
    unclicked_pages_kept: float | None = Field(default=None, gt=0, le=1)
    """Where the log has every page with a click, the share of the others that it kept."""
