import pickle
import tracemalloc

import numpy as np
import pytest

from rankreplay.base.hashing import mix
from rankreplay.base.jit import frozen
from rankreplay.logs import side_table
from rankreplay.logs.side_table import AT, KEY, SideTable


def hashes(numbers):
    return mix(frozen(numbers, np.uint64), 0)


@pytest.mark.parametrize("seed", range(5))
def test_a_join_finds_what_two_loops_find(either_budget, seed):
    rng = np.random.default_rng(seed)
    keys = hashes(rng.integers(0, 150, 300))
    table = SideTable(keys.size, {"row": np.int64})
    for rows in np.split(np.arange(keys.size), [0, *np.sort(rng.integers(0, 300, 4))]):
        table.add({KEY: keys[rows], "row": rows})
    asked = [hashes(rng.integers(0, 200, size)) for size in (80, 0, 1, 40)]
    for own, matches in zip(asked, table.join(asked, ["row"]), strict=True):
        found = pickle.loads(pickle.dumps(matches)).fetch()
        order = np.argsort(found[AT], kind="stable")
        right = [(at, row) for at, key in enumerate(own) for row in range(300) if keys[row] == key]
        assert list(zip(found[AT][order], found["row"][order], strict=True)) == right
    assert sorted(table.repeats("row")) == [row for row in range(300) if keys[row] in keys[:row]]


def test_a_join_holds_a_small_share_of_its_rows(monkeypatch):
    monkeypatch.setattr(side_table, "MEMORY_BYTES", 0)
    monkeypatch.setattr(side_table, "PART_ROWS", 20_000)
    monkeypatch.setattr(side_table, "cores", lambda: 1)

    def peak(pieces):
        def keys():
            return (hashes(np.arange(20_000) + 20_000 * piece) for piece in range(pieces))

        tracemalloc.start()
        try:
            table = SideTable(20_000 * pieces, {})
            for own in keys():
                table.add({KEY: own})
            assert all(one.fetch()[AT].size == 20_000 for one in table.join(keys(), []))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # Loads the kernels.
    assert peak(50) < 50 * 20_000 * 8 / 2  # Half of the keys alone.
