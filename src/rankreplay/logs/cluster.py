"""A Dask cluster: workers read their own files, keep their batches, and shuffle with Dask."""

import logging
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from operator import itemgetter
from typing import Any

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.errors import InputError
from rankreplay.base.workers import cores, in_parallel
from rankreplay.logs.batches.store import Answer, Report, Split, on_batch
from rankreplay.logs.rows.rows import CheckedRows
from rankreplay.logs.rows.summary import ReadSummary

CONNECT_SECONDS = 15


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    """An executor on the scheduler at this address. "local" starts a cluster on this machine."""
    try:
        import distributed
    except ImportError as error:
        raise InputError(
            'A cluster needs Dask. Install it: pip install "rankreplay[dask]"'
        ) from error
    with ExitStack() as stack:
        if address == "local":
            address = stack.enter_context(
                distributed.LocalCluster(
                    n_workers=cores(),
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address="127.0.0.1:0",
                    silence_logs=logging.CRITICAL,
                )
            )
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address!r}: {error}. Give an address such as "
                'tcp://host:8786, or "local".'
            ) from error
        stack.enter_context(client)
        yield Cluster(client)


class Cluster(Executor):
    """A standard executor. A log that is opened on it stays on the workers."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self._executor = client.get_executor(pure=False)

    def submit(self, fn: Callable[..., Answer], /, *args: Any, **kwargs: Any) -> Future[Answer]:
        return self._executor.submit(fn, *args, **kwargs)


class ClusterStore:
    """Every step is a Dask task, so Dask makes again whatever a lost worker held."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._client = cluster, cluster.client
        self._batches: list[Any] = []

    def make(
        self, work: Callable[[Any], tuple[Batch | None, Report]], pieces: Iterable[Any]
    ) -> Iterator[Report]:
        made = self._start(work, pieces)
        for future, (kept, report) in zip(made, self._gather(_report, made), strict=True):
            if kept:
                self._batches.append(future)
            yield report

    def shuffle(
        self, split: Split, pieces: Sequence[Any], parts: int, summary: ReadSummary
    ) -> Iterable[Any]:
        import dask.dataframe

        splits = self._start(split, pieces)
        for found in self._gather(itemgetter(1), splits):
            summary.add(found)
        tables = [self._client.submit(_shuffle_table, done, n) for n, done in enumerate(splits)]
        with dask.config.set({"dataframe.convert-string": False}), self._client.as_current():
            table = dask.dataframe.from_delayed(tables, meta=_shuffle_table(([], summary), 0))
            dealt = table.set_index("part", divisions=[*range(parts), parts - 1])
            return self._client.compute(
                [dask.delayed(_unpacked)(own) for own in dealt.to_delayed()]
            )

    def add_number(self, name: str, values: Iterable[np.ndarray]) -> None:
        self._batches = [
            self._client.submit(_with_number, batch, name, self._send(own), pure=False)
            for batch, own in zip(self._batches, values, strict=True)
        ]

    def map(self, work: Callable[[Batch], Answer]) -> Iterator[Answer]:
        sent = self._send(work)
        return self._gather(_apply, [(sent, batch) for batch in self._batches])

    def clear(self) -> None:
        self._batches = []

    def __len__(self) -> int:
        return len(self._batches)

    def _start(self, work: Callable[[Any], Any], pieces: Iterable[Any]) -> list[Any]:
        from distributed import Future

        sent = self._send(work)
        held = (piece if isinstance(piece, Future) else self._send(piece) for piece in pieces)
        return [self._client.submit(_call, sent, piece, pure=False) for piece in held]

    def _send(self, thing: Any) -> Any:
        """Send it once, as a task: scattered data would be lost with its worker."""
        from distributed.protocol.pickle import dumps

        with warnings.catch_warnings(action="ignore"):  # About the size of the graph.
            return self._client.submit(pickle.loads, dumps(thing), pure=False)

    def _gather(self, work: Callable[[Any], Answer], pieces: list[Any]) -> Iterator[Answer]:
        threads = sum(self._client.nthreads().values())
        return in_parallel(work, pieces, self._cluster, 4 * max(threads, 1))


def _call(work: Callable[[Any], Answer], piece: Any) -> Answer:
    return work(piece)


def _report(made: tuple[Batch | None, Report]) -> tuple[bool, Report]:
    return made[0] is not None, made[1]


def _with_number(made: tuple[Batch, Any], name: str, values: np.ndarray) -> tuple[Batch, None]:
    return made[0].with_number(name, values), None


def _apply(task: tuple[Callable[[Batch], Answer], tuple[Batch, Any]]) -> Answer:
    work, (batch, _) = task
    return on_batch(work, batch)


def _shuffle_table(split: tuple[list[CheckedRows], ReadSummary], piece: int) -> Any:
    """Rows cross the shuffle as bytes, which keeps their types exact."""
    import pandas

    rows = pandas.Series([pickle.dumps(own) for own in split[0]], dtype=object)
    return pandas.DataFrame({"part": pandas.RangeIndex(len(rows)), "piece": piece, "rows": rows})


def _unpacked(tables: Any) -> list[CheckedRows]:
    return [pickle.loads(rows) for rows in tables.sort_values("piece")["rows"]]
