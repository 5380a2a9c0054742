"""A run's JSON, as the sections read it."""

from collections.abc import Callable, Sequence

from rankreplay.report.blocks import Block, OnPage
from rankreplay.report.views.common import VERDICT_TONES, Json, dig

_MOST_UNFOLDED = 2


class Run:
    def __init__(self, result: Json) -> None:
        self.result = result
        self.baseline: str = result["baseline"]
        # The baseline comes first, and then the candidates from promising to harmful.
        order = [None, *VERDICT_TONES]
        self.policies: dict[str, Json] = dict(
            sorted(result["policies"].items(), key=lambda one: order.index(one[1]["verdict"]))
        )
        self.candidates = {n: entry for n, entry in self.policies.items() if n != self.baseline}
        self.metric: str = dig(result, "decision", "metric") or "clicks"
        named = (outcome for entry in self.policies.values() for outcome in entry["outcomes"])
        self.outcomes = list(dict.fromkeys([self.metric, *named]))  # The one that decides is first.

    def forecast(self, name: str, outcome: str | None = None) -> Json:
        return dig(self.policies, name, "outcomes", outcome or self.metric, "forecast") or {}

    def for_each(self, detail: Callable[[str, Json], Sequence[Block]]) -> list[Block]:
        """Each candidate's detail, for the page. It is folded when there are many."""
        folded = len(self.candidates) > _MOST_UNFOLDED
        return [OnPage(detail(n, entry), n, folded) for n, entry in self.candidates.items()]
