"""Google Analytics 4's export to BigQuery, as a log of shown items.

A `view_item_list` event is a request. The export gives it no id, so a `select_item` goes to the
user's latest view of that item, and a `purchase` to their latest click on it.

Events are tied within a user, so they are dealt into parts by user. The rows that come of them are
dealt again, by time, to put them in order. Only a part or two is in memory at once.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import parse_qs

import numpy as np
import polars as pl
from polars import col

from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.logs.cells.ids import as_text
from rankreplay.logs.files.file import File, notes_on
from rankreplay.logs.files.json_lines import expect_keys
from rankreplay.logs.files.streams import StreamFile
from rankreplay.logs.side_table import MOST_PARTS
from rankreplay.logs.spool import Handle, Spool

NEEDED = ("event_name", "event_timestamp", "user_pseudo_id", "items")
ROLES = ("request", "user", "time", "query", "item", "position", "click")
_VIEW, _CLICK, _PURCHASE = "view_item_list", "select_item", "purchase"
_MINUTE = 60_000_000  # Timestamps are in microseconds.
_CLICK_WINDOW, _PURCHASE_WINDOW = 30 * _MINUTE, 7 * 24 * 60 * _MINUTE
_SEARCH_PARAMETERS = ("q", "s", "search", "query", "keyword")  # Those that GA4 itself looks for.
_ITEM_FIELDS = ("item_id", "item_name", "item_list_id", "item_list_name", "item_list_index")
_MONEY_FIELDS = ("item_revenue", "price", "quantity")
_PARAMETERS = ("search_term", "page_location", "item_list_id", "item_list_name")
_KEYS, _VALUE_FIELDS = "event_params.key", ("string_value", "int_value", "double_value")
_VALUES = [f"event_params.value.{name}" for name in _VALUE_FIELDS]
_OPTIONAL = {  # JSON leaves out what is null, and purchases are rare.
    "device": {"category": ""},
    "event_params": [{"key": "", "value": dict.fromkeys(_VALUE_FIELDS, "")}],
    "items": [dict.fromkeys((*_ITEM_FIELDS, *_MONEY_FIELDS), "")],
}
_SLICE_ROWS = 100_000
PART_ROWS = 1 << 18  # Tying so many items of events takes about 150 MB.
MEMORY_BYTES = 1 << 25  # For each dealing. The rest goes to a temporary file.
_TIME_STRIDE = 64  # One view in so many helps to choose the ranges of time.
_SCHEMA: dict[str, pl.DataType] = {
    **dict.fromkeys(("request", "user", "query", "list", "device", "item"), pl.String()),
    "position": pl.Float64(),
    "time": pl.Datetime("us"),
    "click": pl.Int8(),
    "purchase": pl.Int8(),
    "sales": pl.Float64(),
}


def open_ga4(files: list[File]) -> File:
    """The events are read when rows are first asked for. That adds to the file's notes."""
    for file in files:
        if missing := [name for name in NEEDED if name not in file.schema]:
            hint = did_you_mean(missing[0], file.columns)
            raise InputError(
                f"{file.name} has no column {missing[0]!r}, as a GA4 export does. {hint}"
            )
        if not file.is_list("items"):
            raise InputError(f"{file.name}: 'items' holds no lists. Export GA4 as Parquet or JSON.")
        expect_keys(file, _OPTIONAL)
    notes = notes_on(files)
    tables = _Export(files, notes).tables
    return StreamFile(
        name=files[0].name, schema=dict(_SCHEMA), tables=tables, sources=files, notes=notes
    )


class _FrameParts:
    """Rows wait here, each in a numbered part, in the order that they came."""

    def __init__(self) -> None:
        self._spool = Spool(MEMORY_BYTES)
        self._parts: dict[int, list[Handle]] = {}

    def add(self, rows: pl.DataFrame, part: pl.Expr | pl.Series) -> None:
        shares = rows.with_columns(part=part).partition_by("part", as_dict=True, include_key=False)
        for (number,), share in shares.items():
            handle = self._spool.put(share.write_ipc(None, compression="lz4").getvalue())
            self._parts.setdefault(number, []).append(handle)

    def read(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        for _, handles in sorted(self._parts.items()):
            yield pl.concat([pl.read_ipc(self._spool.get(one), columns=columns) for one in handles])


@dataclass
class _Export:
    files: list[File]
    notes: list[str]

    def tables(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        by_time, from_zero = self._rows
        # Sites count from 0 or 1. Without indices that tell its items apart, a list is in order.
        is_from_zero = col("list").is_in(from_zero.implode(), nulls_equal=True)
        position = pl.coalesce(col("index") + is_from_zero, "position")
        needed = ["time", "number", "list", "index", "position", *columns]
        for rows in by_time.read(list(dict.fromkeys(needed))):
            rows = rows.with_columns(col("time").cast(_SCHEMA["time"]), position=position)
            yield rows.sort("time", "number")[columns]

    @cached_property
    def _rows(self) -> tuple[_FrameParts, pl.Series]:
        """The log's rows in ranges of time, and the lists whose indices start at 0."""
        left_out: Counter[str] = Counter()
        by_user, times = self._by_user(left_out)
        step = 1 + max(PART_ROWS // _TIME_STRIDE, times.size // MOST_PARTS)
        bounds, by_time, lowest = np.sort(times)[step::step], _FrameParts(), []
        for events in by_user.read():
            rows = _tied(events.sort("time", maintain_order=True), left_out)
            lowest.append(rows.group_by("list").agg(col("index").min()))
            rows = rows.with_columns(index=pl.when("is_indexed").then("index")).drop("is_indexed")
            by_time.add(rows, pl.Series(bounds.searchsorted(rows["time"].to_numpy())))
        self.notes += [f"Left out: {count:,} {what}." for what, count in left_out.items() if count]
        lists = pl.concat(lowest).group_by("list").agg(col("index").min())
        return by_time, lists.filter(index=0)["list"]

    def _by_user(self, left_out: Counter[str]) -> tuple[_FrameParts, np.ndarray]:
        """The events, and a sample of the views' times. Only a first pass tells their number."""
        as_read, count, times = _FrameParts(), 0, [np.empty(0, np.int64)]
        for piece, items in enumerate(part for file in self.files for part in _events(file)):
            events = items.drop_nulls(["user", "item", "time"])
            left_out["items of events with no user, item or time"] += items.height - events.height
            as_read.add(events.with_columns(number=count + pl.int_range(pl.len())), pl.lit(piece))
            count += events.height
            times.append(
                events["time"].filter(events["event"] == _VIEW).to_numpy()[::_TIME_STRIDE].copy()
            )
        if not any(own.size for own in times):
            name = self.files[0].name
            raise InputError(f"{name} has no {_VIEW} event with items, so it shows no pages.")
        by_user = _FrameParts()
        for events in as_read.read():
            by_user.add(events, col("user").hash() % min(1 + count // PART_ROWS, MOST_PARTS))
        return by_user, np.concatenate(times)


def _tied(events: pl.DataFrame, left_out: Counter[str]) -> pl.DataFrame:
    """A row for each item of each view. `events` are all those of some users, in order of time."""
    views, clicks, purchases = (events.filter(event=name) for name in (_VIEW, _CLICK, _PURCHASE))
    rows = _pages(views)
    # A view and its click may give the list's id, its name, or both.
    by_list = _latest(clicks.filter(col("list").is_not_null()), rows, ["list"], _CLICK_WINDOW)
    lone = by_list.filter(col("row").is_null()).drop("row")
    clicked = pl.concat(
        [
            by_list.drop_nulls("row"),
            _latest(lone, rows.drop_nulls("list name"), ["list name"], _CLICK_WINDOW),
            _latest(clicks.filter(col("list").is_null()), rows, [], _CLICK_WINDOW),
        ]
    ).sort("time", maintain_order=True)
    # An event may be sent twice, and one purchase may have a line for each size of an item.
    once = purchases.unique(["user", "item", "time", "line"], keep="first", maintain_order=True)
    bought = _latest(once, clicked.drop_nulls("row"), [], _PURCHASE_WINDOW)
    left_out.update(
        {
            "items that one view lists twice": views.height - rows.height,
            f"{_CLICK} events with no view of the item in the 30 minutes before": _lone(clicked),
            "purchased items with no click in the 7 days before": _lone(bought),
        }
    )
    sales = bought.group_by("row").agg(sales=col("revenue").sum())
    return rows.join(sales, on="row", how="left", maintain_order="left").select(
        *("request", "user", "query", "list", "device", "item", "time"),
        *("number", "index", "is_indexed", "position"),
        click=col("row").is_in(clicked["row"].drop_nulls().implode()).cast(pl.Int8),
        purchase=col("sales").is_not_null().cast(pl.Int8),
        sales=col("sales").fill_null(0),
    )


def _events(file: File) -> Iterator[pl.DataFrame]:
    """A row for each item of each event."""
    of_items = [f"items.{name}" for name in (*_ITEM_FIELDS, *_MONEY_FIELDS)]
    wanted = [*NEEDED[:3], "device.category", _KEYS, *_VALUES, *of_items]
    present = [name for name in wanted if name in file.columns]
    for part in file.cut(_SLICE_ROWS, file.stored(present), None):
        frame = part.read(present, {}).filter(col("event_name").is_in([_VIEW, _CLICK, _PURCHASE]))
        frame = frame.with_columns(
            pl.lit(None, pl.String if name == "device.category" else pl.List(pl.String)).alias(name)
            for name in wanted
            if name not in present
        )
        yield _by_item(frame, [name for name in of_items if name in present])


def _by_item(events: pl.DataFrame, lists: list[str]) -> pl.DataFrame:
    def parameter(name: str) -> pl.Expr:
        at = col(_KEYS).list.eval(pl.element().eq(name).arg_true()).list.first()
        values = (col(own).list.get(at, null_on_oob=True).cast(pl.String) for own in _VALUES)
        return _if_set(pl.coalesce(values)).alias(name)

    def field(name: str) -> pl.Expr:
        if f"items.{name}" not in lists:
            return pl.lit(None, pl.String)
        return _if_set(col(f"items.{name}").cast(pl.String))

    def number(name: str) -> pl.Expr:
        return field(name).cast(pl.Float64, strict=False)

    events = events.with_columns(*map(parameter, _PARAMETERS))
    urls = events["page_location"].drop_nulls().unique()
    searched = col("page_location").replace_strict(
        urls, pl.Series([*map(_searched, urls)], dtype=pl.String), default=None
    )
    events = events.with_columns(searched=searched, user=as_text(events["user_pseudo_id"]))
    events = events.with_columns(line=pl.int_ranges(col(lists[0]).list.len() if lists else 0))
    events = events.filter(col("line").list.len() > 0).explode("line", *lists)
    list_name = pl.coalesce(field("item_list_name"), "item_list_name")
    named = pl.coalesce(field("item_list_id"), "item_list_id", list_name)
    return events.select(
        "user",
        "line",
        list_name.alias("list name"),
        event=col("event_name").cast(pl.String),
        time=col("event_timestamp").cast(pl.Int64, strict=False),
        device=col("device.category").cast(pl.String),
        query=pl.coalesce("search_term", "searched", named),
        list=named,
        item=pl.coalesce(field("item_id"), field("item_name")),
        index=number("item_list_index"),
        revenue=pl.coalesce(
            number("item_revenue"), number("price") * number("quantity").fill_null(1), 0.0
        ),
    )


def _if_set(text: pl.Expr) -> pl.Expr:
    return text.replace(["(not set)", ""], None)


def _searched(url: str) -> str | None:
    given = parse_qs(url.partition("#")[0].partition("?")[2])
    return next((given[name][0] for name in _SEARCH_PARAMETERS if name in given), None)


def _pages(views: pl.DataFrame) -> pl.DataFrame:
    """Events that were sent together share a timestamp, and are one page if they share a list."""
    request = pl.concat_str("user", "time", "list", "query", separator=" ", ignore_nulls=True)
    rows = views.with_columns(request=request)
    rows = rows.unique(["request", "item"], keep="first", maintain_order=True)
    return rows.with_columns(
        is_indexed=(col("index").drop_nulls().n_unique() == pl.len()).over("request"),
        position=pl.int_range(1, pl.len() + 1).over("request"),
    ).with_row_index("row")


def _latest(
    events: pl.DataFrame, earlier: pl.DataFrame, by: list[str], within: int
) -> pl.DataFrame:
    """Each event, with the `row` of the latest earlier one of its user and item."""
    by = ["user", "item", *by]
    return events.join_asof(
        earlier.select(*by, "time", "row"),
        on="time",
        by=by,
        tolerance=within,
        check_sortedness=False,
    )


def _lone(events: pl.DataFrame) -> int:
    return events["row"].null_count()
