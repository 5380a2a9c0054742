import json
import random

import polars as pl
import pytest
from log_making import whole

from rankreplay.logs.files import ga4

MINUTE = 60_000_000
FIRST_INDEX = {"results": 0, "related": 1, None: 0}


def export(seed):
    """Shuffled events, and the rows that they stand for, in order of time."""
    draw, events, rows = random.Random(seed), [], []

    def add(name, minute, user, items):
        time = 1_772_000_000_000_000 + minute * MINUTE
        own = {"event_name": name, "event_timestamp": time, "user_pseudo_id": user, "items": items}
        events.append(own)

    for view in range(80):
        user, listed = f"u{draw.randrange(25)}", draw.choice([*FIRST_INDEX])
        # Most pages start lower down, so only the whole export shows where a list starts.
        top = 4 * (listed in {row[1] for row in rows})
        items = [
            {"item_id": f"{view} {at}", "item_list_name": listed, "price": 2.0}
            | {"item_list_index": str(top + at + FIRST_INDEX[listed])}
            for at in range(3)
        ]
        add("view_item_list", view, user, items)
        for at, item in enumerate(items):
            click = draw.random() < 0.3
            bought = click and draw.random() < 0.5
            if click:
                add("select_item", view + 5, user, [item])
            if bought:
                add("purchase", view + 500, user, [item])
            rows.append((user, listed, item["item_id"], 2.0 * bought, top + at + 1, click))
    for user in ("u1", "u2", "stranger"):
        add("select_item", 3, user, [items[0]])
    return pl.DataFrame(draw.sample(events, len(events))), rows


@pytest.mark.parametrize(("seed", "in_parts"), [(0, False), (1, True), (2, True)])
def test_events_become_the_pages_that_made_them(monkeypatch, seed, in_parts):
    if in_parts:
        sizes = {"_SLICE_ROWS": 60, "PART_ROWS": 50, "_TIME_STRIDE": 4, "MEMORY_BYTES": 5_000}
        for name, size in sizes.items():
            monkeypatch.setattr(ga4, name, size)
    events, rows = export(seed)
    names = ["user", "list", "item", "sales"]
    log, batch = whole(events, {"format": "ga4"}, labels=names, key=["item"])
    found = batch.labels[names].with_columns(position=batch.position, click=batch.click)
    assert found.rows() == rows
    (note,) = log.notes
    assert note.startswith("Left out: 3 select_item events with no view")


def event(name, minute, items, **more):
    time = 1_772_000_000_000_000 + minute * MINUTE
    return dict(event_name=name, event_timestamp=time, user_pseudo_id="u", items=items, **more)


def test_a_shopper_in_json_that_leaves_out_what_is_null(write):
    listed = {"item_id": "a", "item_list_name": "Results"}
    term = [{"key": "search_term", "value": {"int_value": "501"}}]
    bought = [{"item_id": "a", "item_revenue": 10}, {"item_id": "a", "item_revenue": 12}]
    events = [
        *[event("page_view", 0, [{"item_id": "a"}], padding="x" * 1_000)] * 300,
        event("view_item_list", 1, [listed | {"item_list_id": "7"}], event_params=term),
        event("select_item", 2, [listed]),
        *[event("purchase", 3, bought)] * 2,
    ]
    path = write("\n".join(map(json.dumps, events)), "events.json")
    batch = whole(path, {"format": "ga4"}, labels=["query", "sales"])[1]
    assert batch.click.tolist() == [1]
    assert batch.labels.select("query", "sales").rows() == [("501", 22)]
