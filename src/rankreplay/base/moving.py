"""Reorder arrays by trusted indices. With no checks, this is several times quicker than numpy."""

import numpy as np

from rankreplay.base.jit import frozen, kernel


@kernel
def _gather(values: np.ndarray, at: np.ndarray, out: np.ndarray) -> None:
    for i in range(at.size):
        out[i] = values[np.uint32(at[i])]


@kernel
def _scatter(values: np.ndarray, to: np.ndarray, out: np.ndarray) -> None:
    for i in range(to.size):
        out[np.uint32(to[i])] = values[i]


def gather(values: np.ndarray, at: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`values[at]`. `out` must be contiguous, and of the type of the values."""
    out = np.empty(at.size, values.dtype) if out is None else out
    _gather(_bits(frozen(values)), frozen(at, np.int32), _bits(out))
    return out


def scatter(values: np.ndarray, to: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`out[to] = values`. With no `out`, `to` is a permutation."""
    out = np.empty(to.size, values.dtype) if out is None else out
    _scatter(_bits(frozen(values)), frozen(to, np.int32), _bits(out))
    return out


def _bits(values: np.ndarray) -> np.ndarray:
    return values.view(f"u{values.itemsize}")  # One compiled loop serves all types of a size.
