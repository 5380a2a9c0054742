"""How a study asks for a number on each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
import polars as pl

from rankreplay.logs.side_table import SideTable

VALUE = "value"  # The column that is wanted of a `SideTable`.


class Computed(Protocol):
    """A model, or a join on ids. It may name position, and its `Wanted.ids`, by their roles."""

    @property
    def columns(self) -> Sequence[str]: ...

    def __call__(self, frame: pl.DataFrame, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Wanted:
    where: str  # For messages: "policies.new.score".
    # A table is keyed by request and item. It gives NaN where it has no row, whatever the rule.
    source: str | float | Computed | SideTable
    rule: Literal["finite", "non_negative", "probability", "any"] = "finite"
    shown_only: bool = False  # It may be empty on rows that were not shown.
    optional: bool = False  # It is left out if the log lacks its columns.
    constants: Mapping[str, float] = field(default_factory=dict)
    keeps_inputs: bool = False  # As labels, for other values of its constants. See `Log.formulas`.
    empty_means_none: bool = False  # So an error may advise filling empty cells with 0.
    ids: tuple[str, ...] = ("request", "item")  # The roles that a `Computed` names as such.
    # Roles that a replay changes. If the expression reads one, see `Log.recompute`.
    replayed: tuple[Literal["price", "position"], ...] = ()
