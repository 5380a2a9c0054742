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


def gather(values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """`values[at]`."""
    out = np.empty(at.size, values.dtype)
    _gather(_bits(frozen(values)), frozen(at), _bits(out))
    return out


def scatter(values: np.ndarray, to: np.ndarray) -> np.ndarray:
    """Each value at its new place. `to` is a permutation."""
    out = np.empty(to.size, values.dtype)
    _scatter(_bits(frozen(values)), frozen(to), _bits(out))
    return out


def _bits(values: np.ndarray) -> np.ndarray:
    return values.view(f"u{values.itemsize}")  # One compiled loop serves all types of a size.
