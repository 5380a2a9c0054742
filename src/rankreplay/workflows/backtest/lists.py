"""Hold out every page that shares one result list, and predict it from the pages that do not."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.errors import InputError
from rankreplay.base.hashing import HashIndex, factorize
from rankreplay.base.keyed import KeyedPart, KeyedSums
from rankreplay.base.progress import progress
from rankreplay.estimators import Totals
from rankreplay.evaluation.inputs import Inputs
from rankreplay.logs import hash_ids
from rankreplay.logs.pages import LoggedPages
from rankreplay.logs.parts import in_memory, part_of
from rankreplay.outcomes.shrinkage import list_hashes
from rankreplay.results.backtest import Case
from rankreplay.workflows.backtest.cases import (
    case,
    logged_outcome,
    observed,
    over,
    per_request,
    predict_pages,
)

MOST_LISTS = 100
_MOST_KEPT_ROWS = 4_000_000  # A larger part is cut from the log again on each pass, to save memory.


@dataclass(frozen=True)
class _List:
    """The pages of one result list, and what they and the other pages of its query brought."""

    name: str = ""
    requests: tuple[np.ndarray, ...] = ()
    own: Totals = field(default_factory=Totals)
    peers: Totals = field(default_factory=Totals)

    def __add__(self, other: "_List") -> "_List":
        name, requests = self.name or other.name, self.requests + other.requests
        return _List(name, requests, self.own + other.own, self.peers + other.peers)


def predict_lists(inputs: Inputs, depth: int, min_pages: int) -> tuple[list[Case], list[str]]:
    log, lists = inputs.log, KeyedSums()
    for part in log.map(partial(_count, depth)):
        lists.add(part)
    query = factorize(lists["query"])[0]
    others = np.bincount(query, lists["pages"])[query] - lists["pages"]
    usable = np.flatnonzero(
        (lists["pages"] >= min_pages) & (others >= 2 * min_pages) & (lists.index.hashes != 0)
    )
    if not usable.size:
        raise InputError(
            f"No list of {depth} results has {min_pages} pages while its query keeps "
            f"{2 * min_pages} others. Lower --min-pages or --depth, or name an A/B column: "
            'columns = { arm = "variant" }.'
        )
    chosen = usable[np.lexsort((lists.index.hashes[usable], -lists["pages"][usable]))][:MOST_LISTS]
    tested = _gathered(inputs, depth, lists.index.hashes[chosen], lists["query"][chosen])
    cases = []
    for done, one in enumerate(tested):
        progress("Holding out lists", done, chosen.size)
        cases.append(_case(inputs, depth, one))
    notes = [
        "A list's lift is over the other pages of its query. Lists that occurred naturally may "
        "have met different users, so this is a harder test than an A/B log."
    ]
    return cases, notes + [f"The {MOST_LISTS} largest of {usable.size:,} lists were tested."] * (
        usable.size > MOST_LISTS
    )


def _lists_and_queries(depth: int, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    query = np.zeros(batch.requests, np.uint64)
    if "query" in batch.labels.columns:
        query = hash_ids(batch.labels["query"].gather(batch.starts[:-1]))
    return list_hashes(batch, LoggedPages(batch).placements.top(depth)), query


def _count(depth: int, batch: Batch) -> KeyedPart:
    lists, query = _lists_and_queries(depth, batch)
    hashes, first, pages = np.unique(lists, return_index=True, return_counts=True)
    return KeyedPart(hashes, {"pages": pages}, {"query": query[first]})


def _gathered(inputs: Inputs, depth: int, lists: np.ndarray, queries: np.ndarray) -> list[_List]:
    """One pass serves all the lists."""
    found = [_List() for _ in lists]
    for parts in inputs.log.map(partial(_in_batch, logged_outcome(inputs), depth, lists, queries)):
        found = [whole + part for whole, part in zip(found, parts, strict=True)]
    return found


def _in_batch(
    outcome: partial[np.ndarray], depth: int, lists: np.ndarray, queries: np.ndarray, batch: Batch
) -> list[_List]:
    of_request, query = _lists_and_queries(depth, batch)

    def totals_of(requests: np.ndarray) -> Totals:
        return observed(outcome, depth, batch.take(requests)) if requests.size else Totals()

    found = []
    for held, its_query in zip(lists, queries, strict=True):
        own = np.flatnonzero(of_request == held)
        peers = np.flatnonzero((query == its_query) & (of_request != held))
        name = _name(depth, batch.take(own[:1])) if own.size else ""
        found.append(_List(name, (batch.request[own],), totals_of(own), totals_of(peers)))
    return found


def _case(inputs: Inputs, depth: int, tested: _List) -> Case:
    requests = HashIndex()
    requests.add(np.concatenate(tested.requests))
    held, rest = (part_of(inputs.log, partial(_is_in, requests, side)) for side in (True, False))
    held, rest = (in_memory(one) if one.rows <= _MOST_KEPT_ROWS else one for one in (held, rest))
    reference = per_request(tested.peers)
    predicted = {
        name: over(reference, one) for name, one in predict_pages(inputs, held, rest, depth).items()
    }
    predicted["query_mean"] = over(reference, reference)
    return case(tested.name, held.requests, per_request(tested.own), reference, predicted)


def _is_in(requests: HashIndex, wanted: bool, batch: Batch) -> np.ndarray:
    return (requests.find(batch.request) >= 0) == wanted


def _name(depth: int, batch: Batch) -> str:
    top = LoggedPages(batch).placements.top(depth)
    rows = batch.labels[top.row[: top.starts[1]]]
    items = ", ".join(map(str, rows["item"])) if "item" in rows.columns else "rows"
    return f"{rows['query'][0]}: {items}" if "query" in rows.columns else items
