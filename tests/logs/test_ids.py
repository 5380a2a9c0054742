import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_making import whole

from rankreplay.logs import hash_ids, read_table


def one(value, dtype=None):
    return hash_ids(pl.Series([value], dtype=dtype))[0]


def test_a_number_is_one_id_in_every_type():
    types = pl.Int8, pl.UInt64, pl.Int128, pl.Float32, pl.Float64
    assert {one(7, dtype) for dtype in types} | {
        one("7"),
        one("7.0"),
        one("7", pl.Categorical),
    } == {one(7)}
    assert one(None, pl.Int64) == one(None, pl.String) == one(float("nan"))


@settings(derandomize=True, deadline=None)
@given(st.integers(-(2**63), 2**64 - 1))
def test_every_64_bit_number_agrees_with_its_text(number):
    assert one(number, pl.Int64 if number < 0 else pl.UInt64) == one(str(number))


def test_ids_that_differ_get_different_hashes():
    ids = ["7", "007", "+7", "-7", "7.5", " 7", "0", "-0", "00", "-", "-1", ".0", "a", "a\0", "\0a"]
    ids += [str(2**64 + step) for step in (-2, -1, 0, 7)] + ["9" * 20, "9" * 21]
    ids += ["x" * size + end for size in range(1, 20) for end in ("", "y")]
    assert np.unique(hash_ids(pl.Series(ids))).size == len(ids)


@pytest.mark.parametrize("spell", ["{}", "user-{}", "a-rather-long-prefix-{}"])
def test_hashes_are_spread_evenly_and_do_not_depend_on_neighbours(spell):
    ids = pl.Series([spell.format(number) for number in range(40_000)])
    hashes = hash_ids(ids)
    assert np.unique(hashes).size == len(ids)
    for bits in (hashes >> np.uint64(60), hashes & np.uint64(15)):
        assert np.bincount(bits.astype(int)) == pytest.approx(2500, abs=250)
    runs = np.repeat(np.arange(999, -1, -1), 5)
    assert (hash_ids(ids.gather(runs)) == hashes[runs]).all()


@pytest.mark.parametrize("before", [200, 3000])
@pytest.mark.parametrize("odd", ["007", "18446744073709551615", "+7"])
def test_an_odd_id_after_many_small_ones_stays_exact(write, before, odd):
    items = [*map(str, range(before)), odd]
    path = write("request,item,position,click\n" + "".join(f"1,{item},,0\n" for item in items))
    _, batch = whole(path)
    assert batch.labels["item"].to_list() == items
    assert np.unique(batch.item).size == len(items)
    assert read_table(path, ["item"])["item"].to_list() == items
    assert read_table(path)["item"].to_list() == items


def test_a_late_leading_zero_is_seen_in_a_large_file(write):
    lines = [f"{row},7,1,0.25\n" for row in range(150_000)]
    lines[90_000] = "90000,007,1,0.25\n"
    _, batch = whole(write("request,item,click,p\n" + "".join(lines)))
    assert batch.labels["item"].value_counts(sort=True).rows() == [("7", 149_999), ("007", 1)]
