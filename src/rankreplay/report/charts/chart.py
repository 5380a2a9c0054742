"""What every chart can do."""

from abc import ABC, abstractmethod


class Chart(ABC):
    @property
    @abstractmethod
    def is_empty(self) -> bool: ...
