"""What several kinds of result share: estimates, self-checks and provenance."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Annotated, Any, Final, Literal

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue

from rankreplay.results.model import Model, Number, plain

FORMAT: Final = 1
Verdict = Literal["promising", "inconclusive", "harmful"]


class Lift(Model):
    """A change from the baseline, as a fraction of it, with a 95% interval.

    One end alone is null where the log cannot bound that side. With both null there is no interval.
    """

    model_config = ConfigDict(from_attributes=True)

    lift: Number = None
    """It may be null while its ends are not: the log then gives only a range."""
    lift_low: Number = None
    lift_high: Number = None

    def model_post_init(self, context: Any) -> None:
        self.model_fields_set.update(type(self).model_fields)  # An unknown figure is a null.


class AllowedLifts(Model):
    """The lowest and the highest lift allowed."""

    min: Number = None
    max: Number = None


class Predicted(Lift):
    """An outcome per request and its lift, each with a 95% interval."""

    value: Number = None
    low: Number = None
    high: Number = None


class Estimate(Predicted):
    """One estimator's answer for one outcome of one policy."""

    se: Number = None
    """The standard error of the value. The interval may be wider than it implies."""
    lift_se: Number = None


class Estimates(Model):
    """One outcome, by estimator. Any other estimator is a further key."""

    __pydantic_extra__: dict[str, Estimate] = Field(init=False)

    forecast: Estimate
    """The estimate behind the verdict."""
    history: Estimate = Field(default_factory=Estimate)
    """From each item's past click-through rate."""
    dm: Estimate = Field(default_factory=Estimate)
    """The direct method."""
    iw: Estimate = Field(default_factory=Estimate)
    """Importance weighting."""
    sniw: Estimate = Field(default_factory=Estimate)
    """Self-normalised importance weighting."""
    dr: Estimate = Field(default_factory=Estimate)
    """Doubly robust."""

    def by_estimator(self) -> dict[str, Estimate]:
        """Every estimator that the result holds, the further ones included."""
        usual = (name for name in type(self).model_fields if name in self.model_fields_set)
        return {name: getattr(self, name) for name in usual} | self.__pydantic_extra__


class Check(Model):
    """One test of an assumption, on this log."""

    model_config = ConfigDict(from_attributes=True)

    name: str
    passed: bool | None
    """Null where the check does not apply."""
    value: Number
    """The figure that was tested, if there is one."""
    detail: str
    """What was found, as a sentence."""


class Fingerprint(Model):
    """Enough to tell whether an input has changed."""

    file: str
    bytes: int | None
    hash: str | None


class Provenance(Model):
    """What it takes to repeat the work."""

    version: str
    seed: int
    scenario: Annotated[dict[str, JsonValue], BeforeValidator(plain)]
    """The keys that its author set."""
    inputs: list[Fingerprint]
    rows: int
    shown: int
    """Rows that have a position."""
    clicks: Number
    left_out: dict[str, int]
    """Rows that were not used, by the reason."""


def paths_in(scenario: Mapping[str, Any]) -> Iterator[str]:
    """Every path in a scenario's tables. No output may replace one."""
    for key, value in scenario.items():
        if isinstance(value, Mapping):
            yield from paths_in(value)
        elif key in ("path", "model", "scores", "ranking", "table", "items"):
            values = value if isinstance(value, list) else [value]
            yield from (str(path) for path in values if isinstance(path, str | PurePath))


class Document(Model):
    """What every result holds."""

    format: Literal[1] = FORMAT
    kind: str
    """The command that gave it."""
    notes: list[str]
    """What to keep in mind, and why any figure is null."""

    def model_post_init(self, context: Any) -> None:
        self.model_fields_set.update(("format", "kind"))


class LogDocument(Document):
    """A result that comes from a log."""

    columns: dict[str, str] = Field(default_factory=dict)
    """Each role that was read, with its column or expression."""
