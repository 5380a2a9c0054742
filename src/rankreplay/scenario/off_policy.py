"""The `[off_policy]` and `[propensities]` tables, for logs whose logger chose at random."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_serializer, model_validator

from rankreplay.scenario.log import anchored_path, without_secrets
from rankreplay.scenario.section import ColumnNames, SettingsTable


class OffPolicySettings(SettingsTable):
    """More estimators, and the reward model behind them."""

    estimators: list[str] = Field(default_factory=list)
    """Estimators to add to dm, iw, sniw, dr and forecast, such as "switch_dr"."""
    thresholds: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """Thresholds by estimator. One that is left out is tuned."""
    model: Any = "auto"
    """linear, logistic, forest, boosting or lambdamart. In Python, any scikit-learn estimator."""
    per_action: bool = False
    """Fit one model for each item, and not one for all."""
    folds: int = Field(default=3, ge=1, le=100)
    """Folds for cross-fitting. With 1, the model is fitted on the rows that it predicts."""
    features: ColumnNames = Field(default_factory=list)
    """Columns of the log that the model reads. Text is taken as categories."""
    items: str | None = None
    """A file with a row for each item. The model reads its other columns."""
    category: str | None = None
    """The column of `items` that marginal_iw groups items by."""

    @model_validator(mode="after")
    def _category_has_a_table(self) -> Self:
        if self.category is not None and self.items is None:
            raise ValueError("category names a column of the item table. Give items, its file")
        return self

    @field_serializer("items", when_used="json-unless-none")
    def _public_path(self, path: str) -> str:
        return without_secrets(path)

    def anchored(self, folder: Path) -> Self:
        if self.items is None:
            return self
        return self.model_copy(update={"items": anchored_path(self.items, folder)})


class PropensitySettings(SettingsTable):
    """Where propensities come from, in place of the log's own column. Give logger or estimate."""

    logger: str | list[str] | None = None
    """The policy of this scenario that wrote the log, or each of several."""
    logged_by: str = "arm"
    """With several loggers, the column that names the one behind each request."""
    estimate: Any = None
    """logistic, forest or boosting. In Python, also any scikit-learn classifier."""
    features: ColumnNames = Field(default_factory=list)
    """The columns that the logger saw, to estimate from."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.logger) == (self.estimate is not None):
            raise ValueError("give exactly one of logger and estimate")
        if self.features and self.estimate is None:
            raise ValueError("features are read only with estimate")
        return self

    @property
    def loggers(self) -> list[str]:
        names = [self.logger] if isinstance(self.logger, str) else self.logger or []
        return list(dict.fromkeys(names))

    @property
    def columns(self) -> list[str]:
        return [self.logged_by] if len(self.loggers) > 1 else self.features
