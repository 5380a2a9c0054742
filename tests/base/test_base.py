import numpy as np
import pytest

from rankreplay.base.errors import InputError
from rankreplay.base.hashing import HashIndex, mix
from rankreplay.base.keyed import KeyedPart, KeyedSums
from rankreplay.base.moving import gather, scatter
from rankreplay.base.outputs import write_text, writing
from rankreplay.base.workers import in_parallel


def hashed(ids):
    return mix(np.asarray(ids, np.uint64), 0)


def test_the_index_numbers_hashes_as_a_dictionary_does():
    ids = np.random.default_rng(0).integers(0, 150_000, 400_000)
    index, numbers = HashIndex(), {}
    codes = np.concatenate([index.add(hashed(part)) for part in np.array_split(ids, 3)])
    assert codes.tolist() == [numbers.setdefault(one, len(numbers)) for one in ids.tolist()]
    assert index.find(hashed([ids[0], 10**9])).tolist() == [0, -1]


def test_keyed_sums_add_sums_and_keep_facts():
    sums = KeyedSums()
    sums.add(KeyedPart(hashed([1, 2]), {"n": np.array([1, 2])}, {"id": np.array([1, 2])}))
    sums.add(KeyedPart(hashed([3, 2]), {"n": np.array([5, 7])}, {"id": np.array([3, 2])}))
    assert dict(zip(sums["id"], sums["n"], strict=True)) == {1: 1, 2: 9, 3: 5}


def test_parallel_answers_come_in_order():
    assert list(in_parallel(lambda n: n * n, range(50))) == [n * n for n in range(50)]


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), writing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [("out.txt", "old")]


def test_an_input_is_never_overwritten_even_through_a_link(tmp_path):
    log, link = tmp_path / "log.csv", tmp_path / "link.csv"
    log.write_text("rows")
    link.symlink_to(log)
    with pytest.raises(InputError, match="is an input"):
        write_text(link, "report", [log])
    assert log.read_text() == "rows"


def test_writing_through_a_link_keeps_the_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    write_text(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"


@pytest.mark.parametrize("dtype", [bool, np.int16, np.float32, np.float64, np.uint64])
def test_gather_and_scatter_agree_with_numpy(dtype):
    random = np.random.default_rng(0)
    values, order = (
        random.integers(0, 2 if dtype is bool else 999, 50).astype(dtype),
        random.permutation(50),
    )
    assert np.array_equal(gather(values, order[:20].astype(np.int32)), values[order[:20]])
    assert np.array_equal(scatter(values, order)[order], values)
