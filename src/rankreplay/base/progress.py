"""Long work says what it is doing through `logging`; the command line shows it."""

import logging

LOGGER = logging.getLogger("rankreplay")


def progress(step: str, done: int | None = None, total: int | None = None) -> None:
    LOGGER.info(step if done is None else f"{step} ({done} of {total})")
