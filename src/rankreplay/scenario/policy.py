"""A `[policies.NAME]` table."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_serializer, model_validator

from rankreplay.scenario.budgets import BudgetSettings
from rankreplay.scenario.log import without_secrets
from rankreplay.scenario.market import AuctionSettings, Rules, Slots
from rankreplay.scenario.section import SettingsTable

POLICY_FILES = ("model", "scores", "ranking", "table")  # The keys of a policy that name a file.


class Policy(SettingsTable):
    """One way to rank. Give one of score, model, scores, ranking, table and probability."""

    model_config = ConfigDict(protected_namespaces=())

    score: str | float | None = None
    """A column or an expression."""
    model: Any = None
    """A LightGBM model file. In Python, also a fitted estimator or a callable."""
    scores: str | None = None
    """A file of scores, joined on request and item."""
    ranking: str | None = None
    """A file of result lists: query (or request), item, and score or rank. Or a TREC run file."""
    unranked: Literal["baseline", "empty"] | None = None
    """The page of a request that the ranking has no list for. By default, that is an error."""
    table: str | None = None
    """A file with item, position and probability, for a log with propensities."""
    probability: str | float | None = None
    """This policy's chance of the logged item at its position, for a log with propensities."""
    softmax: float | None = Field(default=None, gt=0)
    """Draw each slot in proportion to exp(score / softmax), for a log with propensities."""
    epsilon: float | None = Field(default=None, ge=0, le=1)
    """Fill each slot at random with this chance, and else by score, for a log with propensities."""
    conversion_score: str | None = None
    """Its probability of a conversion after a click, for offline metrics. It does not rank."""
    held_out: bool = False
    """States that it was not trained on the replayed requests. A new model needs that to win."""
    model_features: list[str] | None = None
    """The columns that the model reads, if it does not name them itself."""
    positive_class: str | bool | int | float | None = None
    """The classifier's label for a click, where its classes leave that open."""
    hold: dict[str, float | str] = Field(default_factory=dict)
    """Features to hold fixed while scoring. Position is held at 1 unless it is named here."""
    negative_rate: float | None = Field(default=None, gt=0, le=1)
    """The share of non-clicks that the model was trained on. Its effect is undone."""
    recalibrate: Literal["platt", "isotonic"] | None = None
    """Recalibrate the score on held-out rows of the log."""
    slots: Slots | None = None
    """Overrides the scenario's slots."""
    auction: AuctionSettings | None = None
    """Overrides keys of [auction]."""
    rules: Rules | None = None
    """Overrides keys of [rules]."""
    budgets: BudgetSettings | None = None
    """Overrides keys of [budgets]."""
    constants: dict[str, float] = Field(default_factory=dict)
    """Overrides keys of [constants]."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = ("score", *POLICY_FILES, "probability")
        given = [name for name in sources if getattr(self, name) is not None]
        if len(given) != 1:
            found = f"It has {' and '.join(given)}" if given else "It has none"
            raise ValueError(f"a policy needs exactly one of {', '.join(sources)}. {found}")
        if self.draws and (not self.ranks or None not in (self.softmax, self.epsilon)):
            raise ValueError("give one of softmax and epsilon, and a score to draw from")
        if self.unranked and self.ranking is None:
            raise ValueError("unranked is read only with ranking")
        return self

    @field_serializer("scores", "ranking", "table", when_used="json-unless-none")
    def _public_path(self, path: str) -> str:
        return without_secrets(path)

    @property
    def files(self) -> dict[str, Any]:
        """By key. In Python, a model may be no file but the model itself."""
        return {key: own for key in POLICY_FILES if (own := getattr(self, key)) is not None}

    @property
    def ranks(self) -> bool:
        """Whether it has a score to replay, and not only probabilities."""
        return self.table is None and self.probability is None

    @property
    def draws(self) -> bool:
        """Whether it draws its page at random from its scores."""
        return self.softmax is not None or self.epsilon is not None
