"""A quick count of the rows in a block of CSV, for the usual case that nothing in it is odd."""

import numpy as np

from rankreplay.base.jit import kernel

_LOW_BITS = np.uint64(0x0101010101010101)
_HIGH_BITS = np.uint64(0x8080808080808080)


def regular_rows(block: bytes, separator: str, cells: int) -> tuple[int, bool]:
    """The number of rows, and whether some cell starts like 007 or +7, which no integer keeps.

    The number is 0 unless every row has just so many cells, none is blank and nothing is quoted.
    """
    if b'"' in block or not block.endswith(b"\n") or cells < 2:
        return 0, True
    data = np.frombuffer(b"".join((b"\n", block, b"..")), np.uint8)
    marks = np.zeros(-(-len(block) // 8), np.uint64)
    return _count(data, marks.view(np.uint8), marks, np.uint8(ord(separator)), cells - 1)


@kernel
def _count(
    data: np.ndarray, marks: np.ndarray, words: np.ndarray, separator: np.uint8, gaps: int
) -> tuple[int, bool]:
    # No branches, so this runs on many bytes at once. Marks are 1 at a gap, and 128 at a row's end.
    odd, blank = False, False
    for i in range(data.size - 3):
        before, here, after, later = data[i], data[i + 1], data[i + 2], data[i + 3]
        marks[i] = (here == separator) | (here == 10) << 7
        space = ((here == 32) | (here == 9)) & (here != separator)
        zeros = (here == 48) & (after >= 48) & (after <= 57)
        signed = (here == 43) | (here == 45) & (after == 48) & (later != 46)
        odd |= ((before == separator) | (before == 10)) & (space | zeros | signed)
        blank |= (before == 10) & ((here == separator) | space)
    if blank:
        return 0, True
    # Multiplying eight marks by _LOW_BITS sums them in the top byte.
    rows, seen = 0, np.uint64(0)
    for i in range(words.size):
        word = words[i]
        ends = word & _HIGH_BITS
        while ends != 0:
            upto = ends ^ (ends - np.uint64(1))
            if seen + ((word & upto & _LOW_BITS) * _LOW_BITS >> np.uint64(56)) != np.uint64(gaps):
                return 0, True
            rows, seen = rows + 1, np.uint64(0)
            word &= ~upto
            ends &= ~upto
        seen += word * _LOW_BITS >> np.uint64(56)
    return rows, odd
