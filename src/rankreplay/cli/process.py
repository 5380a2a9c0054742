"""Settings for a whole process. The command line may choose them, and a library may not."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_ARENA_MAX = -8  # From glibc's malloc.h.


@contextmanager
def tuned() -> Iterator[None]:
    # Idle BLAS threads would spin on the cores that the batches need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # With one heap, each step reuses the memory that another thread's step freed.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    # The libraries make many lasting objects. Spare the collector, now and on the way out.
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.freeze()
