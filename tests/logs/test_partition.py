"""Row order, ids, files, memory and cores change nothing."""

import errno
import random
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import polars as pl
import psutil
import pytest
from log_making import as_csv, contents, expected, make_rows

from rankreplay.base.errors import InputError
from rankreplay.logs import Wanted, open_log
from rankreplay.logs.batches import partition, store
from rankreplay.scenario.log import LogSettings

pytestmark = pytest.mark.usefixtures("small_batches")

ORDERS = {
    "as logged": lambda rows, draw: rows,
    "shuffled": lambda rows, draw: draw.sample(rows, len(rows)),
    "by position": lambda rows, draw: sorted(rows, key=lambda row: row["position"] or 9),
    "one stray row": lambda rows, draw: [*rows[:20], *rows[21:-20], rows[20], *rows[-20:]],
    "interleaved": lambda rows, draw: sorted(rows, key=lambda r: r["request"] + 2 * draw.random()),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("order", ORDERS)
def test_any_order_any_ids_any_split(write, tmp_path, monkeypatch, order, seed):
    draw = random.Random(seed)
    rows = ORDERS[order](make_rows(120, seed), draw)
    if seed:
        rows = [
            row | {name: f"{name} number {row[name]}" for name in ("request", "item")}
            for row in rows
        ]
        monkeypatch.setattr(store, "MEMORY_BYTES", 5000 * (seed - 1))
    cuts = [0, *sorted(draw.sample(range(1, len(rows)), 3 * seed)), len(rows)]
    for number, (start, end) in enumerate(pairwise(cuts)):
        if draw.random() < 0.5:
            write(as_csv(rows[start:end]), f"{number}.csv")
        else:
            pl.DataFrame(rows[start:end]).write_parquet(tmp_path / f"{number}.parquet")
    assert contents(tmp_path) == expected(rows)


def test_a_log_in_order_is_not_shuffled_even_with_requests_longer_than_a_batch(monkeypatch):
    monkeypatch.delattr(partition, "_split")
    rows = make_rows(120)
    rows += [rows[0] | {"request": 5, "item": n, "position": None, "click": 0} for n in range(200)]
    assert contents(pl.DataFrame(rows)) == expected(rows)


@pytest.mark.parametrize("order", ["as logged", "shuffled"])
def test_batches_do_not_depend_on_workers_or_memory(monkeypatch, order):
    frame = pl.DataFrame(ORDERS[order](make_rows(120), random.Random(0)))

    def batches(executor):
        with open_log(LogSettings(), frame, executor=executor) as log:
            first, second = (list(log.map(lambda batch: batch.labels.rows())) for _ in range(2))
        assert first == second
        return first

    usual = batches(None)
    assert len(usual) > 4
    monkeypatch.setattr(store, "MEMORY_BYTES", 0)
    for workers in (1, 5):
        with ThreadPoolExecutor(workers) as executor:
            assert batches(executor) == usual


@pytest.mark.parametrize("stop", [None, KeyboardInterrupt])
def test_temporary_files_go_away(tmp_path, monkeypatch, stop):
    class Model:
        columns = ("request",)

        def __call__(self, frame):
            if stop and 200 in frame["request"]:
                raise stop
            return frame["request"]

    def in_use():
        held = [file.path for file in psutil.Process().open_files()]
        return [*tmp_path.iterdir(), *(path for path in held if path.startswith(str(tmp_path)))]

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(store, "MEMORY_BYTES", 0)
    made = []
    make = tempfile.TemporaryFile
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda **how: made.append(make(**how)) or made[-1]
    )
    frame = pl.DataFrame(make_rows(120)).sample(fraction=1, shuffle=True, seed=0)
    try:
        open_log(LogSettings(), frame, wanted={"m": Wanted("m", Model())}).close()
    except KeyboardInterrupt:
        assert stop
    assert made and all(file.closed for file in made)
    assert not in_use()


def test_a_full_disk_is_explained(monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(store, "MEMORY_BYTES", 0)
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(InputError, match=r"No space left.*TMPDIR"):
        contents(pl.DataFrame(make_rows()))
