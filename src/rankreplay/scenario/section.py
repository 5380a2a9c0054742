"""What every table of a scenario file has in common."""

from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict

ColumnNames = Annotated[list[str], AfterValidator(lambda names: list(dict.fromkeys(names)))]
"""A name that stands twice counts once."""


class SettingsTable(BaseModel):
    """Frozen, and an unknown key is an error. Attribute docstrings feed the JSON Schema."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def overridden(self, other: Self | None) -> Self:
        """This section, with the keys that `other` states in place of its own."""
        if other is None:
            return self
        return self.model_copy(update={key: getattr(other, key) for key in other.model_fields_set})
