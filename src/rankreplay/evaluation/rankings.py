"""Policies that are given as result lists: whether they fit the log, and what they leave open."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from rankreplay.base.batch import Batch
from rankreplay.base.errors import InputError
from rankreplay.base.groups import sum_by_group
from rankreplay.base.hashing import HashIndex
from rankreplay.base.keyed import KeyedPart, KeyedSums
from rankreplay.evaluation.inputs import Inputs
from rankreplay.logs.ranking import Ranking
from rankreplay.policies.new_items import NewItems

_UNRANKED = {"baseline": "keep the baseline's page", "empty": "get an empty page"}


def settle_rankings(inputs: Inputs, rankings: Mapping[str, Ranking]) -> None:
    """Give each of these policies its ranking, and learn what its new items need from the log."""
    if "request" not in inputs.log.roles:
        raise InputError(
            f"{next(iter(rankings.values())).name} gives whole pages, and the log has no request "
            'column. Name it, as in [log] columns = { request = "search_id" }.'
        )
    for name, ranking in rankings.items():
        policy = inputs.scenario.policies[name]
        inputs.notes += [*ranking.notes, *_mismatch(inputs, name, ranking)]
        inputs.rankers[name] = replace(
            inputs.rankers[name], ranking=ranking, falls_back=policy.unranked == "baseline"
        )
    inputs.new_items = _survey(
        inputs, {str(inputs.rankers[name].score): one for name, one in rankings.items()}
    )


@dataclass(frozen=True)
class _Match:
    """Of one batch with a ranking."""

    unranked: int
    example: object  # The id of a request that has no list.
    listed_rows: int
    item: object  # Any of the log's items.

    @classmethod
    def of(cls, ranking: Ranking, batch: Batch) -> "_Match":
        lacking = batch.starts[:-1][~ranking.covers(batch)]
        example = batch.labels[ranking.by][int(lacking[0])] if lacking.size else None
        listed = int(np.count_nonzero(ranking.entry_of_rows(batch) >= 0))
        return cls(lacking.size, example, listed, batch.labels["item"][0])


def _mismatch(inputs: Inputs, name: str, ranking: Ranking) -> Iterator[str]:
    """Errors, and a note where the scenario has said what such requests get."""
    found, requests = list(inputs.log.map(partial(_Match.of, ranking))), inputs.log.requests
    unranked, choice = sum(one.unranked for one in found), inputs.scenario.policies[name].unranked
    example = next((one.example for one in found if one.unranked), None)
    lacks = (
        f"{ranking.name} has no list for {unranked:,} of the log's {requests:,} requests, such as "
        f"those of {ranking.by} {example!r}."
    )
    if unranked == requests:
        raise InputError(f"{lacks} Write each {ranking.by} in the file as the log does.")
    if not any(one.listed_rows for one in found):
        raise InputError(
            f"{ranking.name} lists no item that the log has for the same {ranking.by}. It has "
            f"items such as {ranking.item_names[0]!r}, and the log such as {found[0].item!r}. "
            "Write them as the log does."
        )
    if unranked and choice is None:
        raise InputError(
            f"{lacks} Add them, or say what they get under [policies.{name}]: unranked = "
            '"baseline" if they stay as they are, or unranked = "empty" if it found nothing.'
        )
    if unranked and choice:
        yield f"{lacks} They {_UNRANKED[choice]}, and lifts are over all requests."


def _survey(inputs: Inputs, rankings: Mapping[str, Ranking]) -> NewItems:
    baseline, log = inputs.baseline, inputs.opened[0]
    read = [
        baseline.score,
        *baseline.signals,
        *baseline.heads,
        inputs.click_score,
        "bid" * ("bid" in log.roles),
    ]
    signals = list(dict.fromkeys(filter(None, read)))
    by_key, items, tables = KeyedSums(), HashIndex(), []
    varying: set[str | int] = set()
    for keys, item, labels, own in inputs.log.map(partial(_surveyed, signals)):
        by_key.add(keys)
        known = len(items)
        tables.append(labels.filter(items.add(item) >= known))
        varying |= own

    item_parts = [name == "item" for name in log.key]
    loose = [name for n, name in enumerate(log.key) if n in varying and not item_parts[n]]
    if loose or not any(item_parts):
        raise InputError(
            f"A ranking's new items are valued by their key, and {list(log.key)} cannot be told "
            "from a request and an item. Give [clicks] key the item, and otherwise only columns "
            "that are the same throughout a request."
        )
    if "query" in varying and any(one.by == "query" for one in rankings.values()):
        raise InputError(
            "The query differs between the rows of one request, so a ranking cannot be found by "
            "it. Check that request ids are unique."
        )
    table = pl.concat(tables, how="vertical_relaxed")
    of_items = pl.DataFrame([column for column in table if column.name in varying])
    return NewItems(rankings, item_parts, signals, by_key, items, of_items)


def _surveyed(
    signals: Sequence[str], batch: Batch
) -> tuple[KeyedPart, np.ndarray, pl.DataFrame, set[str | int]]:
    """Sums by key; each item, with its labels; and what differs within a request: labels by name,
    and the key's parts by number."""
    numbers = {name: batch.numbers[name] for name in signals} | {"rows": np.ones(batch.rows)}
    sums = {name: sum_by_group(batch.key, own, batch.keys.size) for name, own in numbers.items()}
    item, example = np.unique(batch.item, return_index=True)
    first = batch.per_row(batch.starts[:-1])
    varying: set[str | int] = {
        one.name for one in batch.labels if one.ne_missing(one.gather(first)).any()
    }
    varying |= {
        number
        for number, part in enumerate(batch.key_parts)
        if (part[batch.key] != part[batch.key[first]]).any()
    }
    return KeyedPart(batch.keys, sums, {}), item, batch.labels[example], varying
