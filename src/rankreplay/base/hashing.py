"""Ids travel as 64-bit hashes: mixing them, drawing on them, numbering them, finding them."""

from hashlib import blake2b

import numpy as np

from rankreplay.base.jit import frozen, inline, kernel

# The purpose that picks the users whom `tune` holds out.
HOLDOUT = "holdout"
_NONE = np.empty(0, np.uint64)
_AT_ONCE = 1024  # Look-ups whose slots stay in the nearest cache.


@inline
def _mix(value: np.uint64) -> np.uint64:
    # The SplitMix64 step: one to one, so whole-number ids never collide.
    value = value + np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def _mix_pairs(first: np.ndarray, second: np.ndarray, salt: np.uint64, out: np.ndarray) -> None:
    for i in range(np.uint64(out.size)):
        value = first[i] * np.uint64(0xD1342543DE82EF95) + second[i] if second.size else first[i]
        out[i] = _mix(value ^ salt)


def _mixed(first: np.ndarray, second: np.ndarray, salt: int) -> np.ndarray:
    out = np.empty(first.size, np.uint64)
    _mix_pairs(frozen(first, np.uint64), frozen(second, np.uint64), np.uint64(salt), out)
    return out


def mix(values: np.ndarray, seed: int) -> np.ndarray:
    """Well-spread hashes of uint64 values. Each seed gives an unrelated set."""
    (salt,) = _mixed(np.array([seed % 2**64], np.uint64), _NONE, 0)
    return _mixed(values, _NONE, salt)


def combine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One hash for each ordered pair of hashes."""
    return _mixed(first, second, 0)


def uniform(hashes: np.ndarray, seed: int) -> np.ndarray:
    """A repeatable draw from [0, 1) for each hash."""
    return (mix(hashes, seed) >> np.uint64(11)).view(np.int64) * 2.0**-53


def draw(hashes: np.ndarray, purpose: str, seed: int = 0) -> np.ndarray:
    """A repeatable draw from [0, 1) for each hash, independent for each purpose and each seed."""
    if purpose == HOLDOUT:  # Saved scenarios name their held-out users by this very stream.
        return uniform(hashes, seed ^ 0x401D)
    salt = blake2b(f"{seed}:{purpose}".encode(), digest_size=8).digest()
    return uniform(hashes, int.from_bytes(salt) >> 1)


def sample_draw(requests: np.ndarray, seed: int) -> np.ndarray:
    """A sample of a log holds the requests that draw lowest, so a small one lies within a large."""
    return draw(requests, "sample of requests", seed)


@kernel
def _probe(
    hashes: np.ndarray,
    slots: np.ndarray,
    known: np.ndarray,
    count: int,
    insert: bool,
    codes: np.ndarray,
) -> int:
    mask, shift, empty = np.uint64(slots.size - 1), np.uint64(20), -1 - insert
    for start in range(0, hashes.size, _AT_ONCE):
        first, last = np.uint64(start), np.uint64(min(start + _AT_ONCE, hashes.size))
        # Most hashes are in their first slot. With no branch to guess, the cache misses overlap.
        for i in range(first, last):
            codes[i] = slots[hashes[i] >> shift & mask]
        for i in range(first, last):
            code = codes[i]
            is_found = known[np.uint32(code * (code >= 0))] == hashes[i]
            codes[i] = empty if code < 0 else code if is_found else -2
        for i in range(first, last):
            if codes[i] == -2:
                slot = hashes[i] >> shift & mask
                while slots[slot] >= 0 and known[np.uint32(slots[slot])] != hashes[i]:
                    slot = slot + np.uint64(1) & mask
                if insert and slots[slot] < 0:
                    slots[slot], known[np.uint64(count)] = count, hashes[i]
                    count += 1
                codes[i] = slots[slot]
    return count


class HashIndex:
    """Numbers distinct hashes from 0, in the order that they first arrive."""

    _CHUNK = 1 << 16

    def __init__(self) -> None:
        self._count = 0
        self._known = np.empty(1, np.uint64)
        self._slots = np.full(2, -1, np.int32)

    def __len__(self) -> int:
        return self._count

    @property
    def hashes(self) -> np.ndarray:
        return self._known[: self._count]

    def add(self, hashes: np.ndarray) -> np.ndarray:
        """The int32 number of each hash, with new numbers for new ones."""
        hashes, codes = frozen(hashes), np.empty(hashes.size, np.int32)
        for start in range(0, hashes.size, self._CHUNK):
            chunk = slice(start, start + self._CHUNK)
            self._make_room(self._count + hashes[chunk].size)
            self._insert(hashes[chunk], codes[chunk])
        return codes

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """The number of each hash, or -1 where it was never added."""
        codes = np.empty(hashes.size, np.int32)
        _probe(frozen(hashes), self._slots, self._known, self._count, False, codes)
        return codes

    def _insert(self, hashes: np.ndarray, codes: np.ndarray) -> None:
        self._count = _probe(hashes, self._slots, self._known, self._count, True, codes)

    def _make_room(self, needed: int) -> None:
        if needed > self._known.size:
            kept, self._count = frozen(self.hashes), 0
            self._known = np.empty(1 << needed.bit_length(), np.uint64)
            self._slots = np.full(2 * self._known.size, -1, np.int32)
            self._insert(kept, np.empty(kept.size, np.int32))


def factorize(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Codes and distinct hashes, such that `distinct[codes]` is `hashes`."""
    index = HashIndex()
    return index.add(hashes), index.hashes.copy()
