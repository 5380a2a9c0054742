"""Settings for a whole process. The command line may choose them, and a library may not."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # From glibc's malloc.h.


@contextmanager
def tuned() -> Iterator[None]:
    # Idle BLAS threads would spin on the cores that the batches need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # With one heap that is not given back, each step reuses what another freed.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
    # A thread that is back from a kernel waits this long, at most, for one that runs Python.
    sys.setswitchinterval(2e-4)
    # The libraries make many lasting objects. Spare the collector, now and on the way out.
    gc.set_threshold(2_000_000)
    try:
        yield
    finally:
        gc.freeze()
