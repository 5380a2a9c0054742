"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the fix; the command line exits with 2."""

    def __str__(self) -> str:
        return escaped(super().__str__())


def escaped(text: str) -> str:
    """Control characters, which could steer a terminal, are spelled out. Line breaks stay."""
    return "".join(
        letter if letter.isprintable() or letter in "\n\t" else repr(letter)[1:-1]
        for letter in text
    )


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists some when none is near."""
    names = list(known)
    nearest = get_close_matches(name, names, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
    return f"Choose from: {', '.join(names[:20])}{more}."
