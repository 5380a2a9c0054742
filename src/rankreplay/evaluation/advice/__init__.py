"""What would settle an inconclusive verdict, and at what cost."""

from rankreplay.evaluation.advice.cheapest import advise
from rankreplay.evaluation.advice.plans import LogSize
from rankreplay.evaluation.advice.wording import in_words

__all__ = ["LogSize", "advise", "in_words"]
