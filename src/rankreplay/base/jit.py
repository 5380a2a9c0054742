"""How every hot loop is compiled.

Kernels are serial and release the GIL; `workers` spreads them over the cores. Numba's cache does
not notice a change in another file, so a kernel calls only its own file's, and `sorting`'s.

A kernel is plain loops that fill arrays it is given. Each numpy call inside one, even `np.empty`,
is compiled too, and so lengthens the first run after an install.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the machine code for later runs."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, no_rewrites=True)(
        function
    )
    with suppress(RuntimeError):  # No writable cache folder: compile on each run.
        compiled.enable_caching()
    return compiled


def inline(function: Function) -> Function:
    """A piece of a kernel, pasted into its callers."""
    return numba.njit(inline="always", error_model="numpy")(function)


def frozen(values: np.ndarray, dtype: type | None = None) -> np.ndarray:
    """A contiguous read-only view: one array type, so that numba compiles a kernel once."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view
