"""Users' words, made safe to show anywhere."""


def printable(words: str) -> str:
    """Control characters become spaces: they could steer a terminal or reverse a line."""
    if words.isprintable():
        return words
    return "".join(letter if letter.isprintable() else " " for letter in words)
