"""Keep things in memory up to a budget, and in a temporary file past it."""

import mmap
import os
import pickle
import sys
import tempfile
import threading
import weakref
from dataclasses import dataclass
from io import BufferedRandom
from typing import Any

import numpy as np

from rankreplay.base.errors import InputError


@dataclass(eq=False)
class Handle:
    """A thing in memory, or else the spans of the file that hold it."""

    thing: Any = None
    spans: tuple[tuple[int, int], ...] = ()


class Spool:
    """The file has no name, so the system removes it however the process ends."""

    def __init__(self, budget: int) -> None:
        self._room = budget
        self._file: BufferedRandom | None = None
        self._lock = threading.Lock()

    def put(self, thing: Any) -> Handle:
        if self._makes_room(sys.getsizeof(thing)):
            return Handle(thing)
        arrays: list[pickle.PickleBuffer] = []
        head = pickle.dumps(thing, protocol=5, buffer_callback=arrays.append)
        return self._write([head, *(array.raw() for array in arrays)])

    def put_array(self, array: np.ndarray) -> Handle:
        """An array that `read_into` will fetch a little at a time."""
        return Handle(array) if self._makes_room(array.nbytes) else self._write([array.data])

    def read_into(self, out: np.ndarray, handle: Handle, start: int) -> None:
        """Fill `out` with an array's entries from `start` on."""
        if not handle.spans:
            out[:] = handle.thing[start : start + out.size]
            return
        assert self._file
        with self._lock:
            self._file.seek(handle.spans[0][0] + start * out.itemsize)
            self._file.readinto(out.data)

    def get(self, handle: Handle, copy: bool = False) -> Any:
        if not handle.spans:
            return handle.thing
        assert self._file
        first, last = handle.spans[0][0], handle.spans[-1][1]
        first -= first % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(self._file.fileno(), last - first, access=mmap.ACCESS_READ, offset=first)
        head, *arrays = (memoryview(mapped)[a - first : b - first] for a, b in handle.spans)
        # Each map holds a file open, and many small things may be needed at once.
        return pickle.loads(head, buffers=map(bytes, arrays) if copy else arrays)

    def take(self, handle: Handle) -> Any:
        """Get a thing for the last time, so that its memory can be freed."""
        thing, handle.thing = self.get(handle, copy=True), None
        return thing

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _makes_room(self, size: int) -> bool:
        with self._lock:
            fits = size <= self._room
            self._room -= size * fits
        return fits

    def _write(self, parts: list[Any]) -> Handle:
        try:
            with self._lock:
                return Handle(spans=self._append(parts))
        except OSError as error:
            raise InputError(
                f"The log does not fit in memory, and writing to {tempfile.gettempdir()} failed: "
                f"{error.strerror}. Free some space, or set TMPDIR to a larger disk."
            ) from error

    def _append(self, parts: list[Any]) -> tuple[tuple[int, int], ...]:
        if not self._file:
            self._file = tempfile.TemporaryFile(prefix="rankreplay-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._file.seek(0, os.SEEK_END)
        spans = []
        for part in parts:
            self._file.write(bytes(-self._file.tell() % 64))  # Kernels need aligned arrays.
            start = self._file.tell()
            spans.append((start, start + self._file.write(part)))
        self._file.flush()
        return tuple(spans)
