"""Properties, and other work, computed once."""

from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached(Generic[Value]):
    """`functools.cached_property`, without the lock that makes threads queue on Python 3.11."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value


class Memo:
    """Work that is shared by all who hold this."""

    def __init__(self) -> None:
        self._held: dict[Hashable, tuple[object, Any]] = {}

    def __call__(self, slot: Hashable, compute: Callable[[], Value], of: object = None) -> Value:
        """`compute()`, or what it gave before. A slot keeps only its latest `of`."""
        held = self._held.get(slot)
        if held is None or held[0] != of:
            held = self._held[slot] = of, compute()
        return held[1]
