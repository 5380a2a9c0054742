"""A real scheduler and two worker processes, all on 127.0.0.1."""

import gzip
import logging
import os
import random
import signal
import sys

import polars as pl
import pytest
from log_making import SCORE, as_csv, contents, expected, make_rows

from rankreplay.base.errors import InputError
from rankreplay.logs import Wanted, open_log
from rankreplay.logs.cluster import connect
from rankreplay.logs.joined_scores import read_scores
from rankreplay.scenario.log import LogSettings

distributed = pytest.importorskip("distributed")
pytestmark = [pytest.mark.usefixtures("small_batches"), pytest.mark.xdist_group("cluster")]

ROWS = make_rows(120)
SHUFFLED = random.Random(0).sample(ROWS, len(ROWS))


@pytest.fixture(scope="module")
def cluster():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
        ) as started,
        connect(started.scheduler_address) as executor,
    ):
        yield executor


@pytest.mark.parametrize("rows", [ROWS, SHUFFLED], ids=["in order", "shuffled"])
def test_a_cluster_makes_the_same_batches(cluster, write, tmp_path, rows):
    pl.DataFrame(rows[:200]).write_parquet(tmp_path / "a.parquet")
    write(gzip.compress(as_csv(rows[200:]).encode()), "b.csv.gz")
    assert contents(tmp_path, cluster) == expected(ROWS)

    def batches(executor):
        with open_log(LogSettings(), pl.DataFrame(rows), executor=executor) as log:
            return list(log.map(lambda batch: (os.getpid(), batch.labels.rows())))

    far, near = batches(cluster), batches(None)
    assert [labels for _, labels in far] == [labels for _, labels in near]
    assert os.getpid() not in {pid for pid, _ in far}


def test_scores_and_clicks_are_joined_on_a_cluster(cluster, write, either_budget):
    clicks = [{"request": row["request"], "item": row["item"]} for row in SHUFFLED if row["click"]]
    settings = LogSettings(clicks={"path": write(as_csv(clicks), "clicks.csv")})
    scores = read_scores(write(as_csv(SHUFFLED), "scores.csv"), "", "p", {})
    wanted = SCORE | {"joined": Wanted("", scores.table)}
    frame = pl.DataFrame(ROWS).drop("click")
    with open_log(settings, frame, wanted=wanted, executor=cluster) as log:
        batch = log.whole()
    assert (batch.numbers["joined"] == batch.numbers["score"]).all()
    clicked = batch.labels.filter(batch.click > 0)
    assert sorted(clicked.rows()) == sorted(pl.DataFrame(clicks).rows())


def test_a_query_is_run_here_and_its_rows_are_sent(cluster):
    assert contents(pl.DataFrame(SHUFFLED), cluster, sql="from log") == expected(ROWS)


def test_errors_and_late_types_come_back_from_workers(cluster, write):
    rows = make_rows(700)
    rows[-1]["item"] = "007"
    assert contents(write(as_csv(rows)), cluster) == expected(rows)
    with pytest.raises(InputError, match=r"row 2 .*'bid'"):
        contents(write(as_csv([ROWS[0], ROWS[1] | {"bid": -1}])), cluster)


def test_a_worker_may_die_in_the_middle(cluster, tmp_path):
    pl.DataFrame(SHUFFLED).write_parquet(tmp_path / "log.parquet")
    settings, marker = LogSettings(path=str(tmp_path / "log.parquet")), tmp_path / "died"

    def total(batch):
        return batch.numbers["score"] @ batch.click

    def die_once(batch):
        if 150 in batch.labels["request"] and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return total(batch)

    with open_log(settings, wanted=SCORE) as near:
        right = list(near.map(total))
    with open_log(settings, wanted=SCORE, executor=cluster) as far:
        assert list(far.map(die_once)) == pytest.approx(right, rel=1e-12)
        assert list(far.map(total)) == pytest.approx(right, rel=1e-12)
    assert marker.exists()


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"rankreplay\[dask\]"), connect("local"):
        pass
