"""Shows the steps that long work logs, on standard error."""

import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from rankreplay.base.progress import LOGGER
from rankreplay.report.text import printable

QUIET_SECONDS = 1.0  # Work that ends sooner shows nothing.
PIPED_SECONDS = 5.0  # Between lines, where they cannot be rewritten.
_REDRAW_SECONDS = 0.2


class _LatestStep(logging.Handler):
    step = "Starting"

    def emit(self, record: logging.LogRecord) -> None:
        self.step = printable(record.getMessage())


@contextmanager
def showing_progress() -> Iterator[None]:
    """A thread does the drawing, so that a step which began in the quiet time still appears."""
    latest, finished, level = _LatestStep(), threading.Event(), LOGGER.level
    drawer = threading.Thread(target=_draw, args=(sys.stderr, latest, finished), daemon=True)
    LOGGER.addHandler(latest)
    LOGGER.setLevel(logging.INFO)
    drawer.start()
    try:
        yield
    finally:
        finished.set()
        drawer.join()
        LOGGER.removeHandler(latest)
        LOGGER.setLevel(level)


def _draw(stream: TextIO | None, latest: _LatestStep, finished: threading.Event) -> None:
    started, shown = time.monotonic(), ""
    if stream is None or finished.wait(QUIET_SECONDS):
        return
    with suppress(OSError):  # Nobody is reading. That is no reason to stop the work.
        rewrites = stream.isatty() and os.environ.get("TERM") != "dumb"
        while not finished.is_set():
            line = f"[{time.monotonic() - started:.0f} s] {latest.step}"
            if rewrites:
                line = line[: (os.get_terminal_size(stream.fileno()).columns or 80) - 1]
                print(f"\r{line:{len(shown)}}", end="", file=stream, flush=True)
                shown = line
            elif latest.step != shown:
                print(line, file=stream, flush=True)
                shown = latest.step
            finished.wait(_REDRAW_SECONDS if rewrites else PIPED_SECONDS)
        if rewrites:
            print(f"\r{'':{len(shown)}}\r", end="", file=stream, flush=True)
