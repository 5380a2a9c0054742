"""However a text file is spelled, it gives the clean file's rows."""

import gzip
import re
import tomllib
from datetime import UTC, date, datetime

import polars as pl
import pyarrow as pa
import pytest
from log_making import as_csv, contents, expected, make_rows, whole

from rankreplay.base.errors import InputError
from rankreplay.logs import columns_of, epoch_seconds, read_table
from rankreplay.scenario.log import LogSettings

ROWS = make_rows(60)
CLEAN = as_csv(ROWS)
HEADER, BODY = CLEAN.split("\n", 1)


def changed(column, spell):
    return as_csv([row | {column: spell(row[column])} for row in ROWS])


SPELLINGS = {
    "clean": CLEAN,
    "semicolons and decimal commas": as_csv(ROWS, ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "tabs": as_csv(ROWS, "\t"),
    "bars": as_csv(ROWS, "|"),
    "spaces after commas": as_csv(ROWS, ", "),
    "all quoted": pl.DataFrame(ROWS).write_csv(quote_style="always"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 with tabs and CRLF": as_csv(ROWS, "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "title": "Ad log, week 3\n\n" + CLEAN,
    "padded title": "Export é,,,,,,\n,,,,,,\n" + CLEAN,
    "separator line": "sep=;\n" + as_csv(ROWS, ";"),
    "empty rows": CLEAN.replace("\n11", "\n\n11").replace("\n12", "\n,,,,,,\n \r\n12") + "\n\n",
    "header case and spaces": HEADER.upper().replace(",", " , ") + "\n" + BODY,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "true and false": changed("click", bool),
    "TRUE and FALSE": changed("click", lambda click: str(bool(click)).upper()),
    "7.0 ids": changed("item", float),
    "1.0 positions": changed("position", lambda position: position and float(position)),
    **{f"{empty} positions": as_csv(ROWS, empty=empty) for empty in ("NULL", "NaN", "\\N", "NA")},
    "junk in an unused column": as_csv([row | {"note": '"a,\n""b"""'} for row in ROWS]),
    "inch marks": as_csv([row | {"size": '5" wide'} for row in ROWS], "\t"),
    "spaces": pl.DataFrame(ROWS).write_csv(separator=" ", null_value="NA"),
    "more commas than tabs": as_csv([row | {"v": "1,2,3,4,5,6,7,8,9,10"} for row in ROWS], "\t"),
    "lists in a TSV": as_csv([row | {"v": "['a', 'b', 'c']"} for row in ROWS], "\t"),
    "a semicolon in each row": as_csv([row | {"v": "a;b"} for row in ROWS]),
    "title with commas": "Log, week 3, 2026\n" + as_csv(ROWS, ";").replace(".", ","),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of UTF-16": gzip.compress(CLEAN.encode("utf-16")),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling(write, small_batches, name):
    assert contents(write(SPELLINGS[name])) == expected(ROWS)


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("rows", [[0], [-1], [-9, -4], range(100, 150)])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('55" tv', '55" tv'),
        ('tv 55"', 'tv 55"'),
        ('5" by 7"', '5" by 7"'),
        ('"Best" tv', '"Best" tv'),
        ('"55"" tv"', '55" tv'),
        ('"55\\" tv"', '55" tv'),
        ('"tv 55\\""', 'tv 55"'),
        ('"a \\"b\\",\tc"', 'a "b",\tc'),
        ('"C:\\"', "C:\\"),
    ],
)
def test_a_quote_anywhere_in_a_file(write, monkeypatch, separator, rows, written, meant):
    monkeypatch.setattr("rankreplay.logs.files.text.SAMPLE_BYTES", 500)
    monkeypatch.setattr("rankreplay.logs.files.text.BLOCK_BYTES", 700)
    odd = {row % len(ROWS) for row in rows}

    def having(query):
        return [row | {"query": query} if n in odd else row for n, row in enumerate(ROWS)]

    assert contents(write(as_csv(having(written), separator))) == expected(having(meant))


def test_a_quote_that_starts_a_cell_and_never_closes(write):
    rows = [ROWS[0] | {"query": '"red hat'}, *ROWS[1:]]
    assert contents(write(as_csv(rows, "\t"))) == expected(rows)


def test_a_few_very_long_rows(write):
    rows = [row | {f"f{n}": 1 / 3 for n in range(3000)} for row in ROWS[:9]]
    assert contents(write(as_csv(rows, "\t"))) == expected(rows)


def test_a_stray_quote_among_quoted_cells_is_refused(write):
    with pytest.raises(InputError, match="stray quote"):
        whole(write('"item","click"\n"a",1\n5" x,0\n"b",1\n'))


def test_names_for_a_file_with_no_header(write):
    assert contents(write(BODY), names=HEADER.split(",")) == expected(ROWS)
    with pytest.raises(InputError, match="no header"):
        contents(write(BODY))
    with pytest.raises(InputError, match="7 columns, but `names` gives 2"):
        contents(write(BODY), names=["request", "item"])


@pytest.mark.parametrize(
    ("spell", "settings", "hint"),
    [
        (lambda position: position and position - 1, {"first_position": 0}, "first_position = 0"),
        (lambda position: position or 0, {"unshown": 0}, "unshown = 0"),
        (lambda position: position or -1, {"unshown": -1}, "unshown = -1"),
        (lambda position: position or 9999, {"unshown": [9999]}, "unshown"),
        (lambda position: (position or 0) - 1, {"unshown": -1, "first_position": 0}, "unshown"),
    ],
)
def test_positions_are_never_shifted_silently(write, spell, settings, hint):
    path = write(changed("position", spell))
    with pytest.raises(InputError, match=hint):
        contents(path)
    assert contents(path, **settings) == expected(ROWS)


def test_a_number_that_could_be_read_two_ways_is_refused(write):
    path = write("click;bid\n1;1,234\n0;2\n")
    with pytest.raises(InputError, match=r"row 1 \(line 2\), column 'bid': '1,234'.*decimal"):
        whole(path)
    assert whole(path, {"decimal": ","})[1].numbers["bid"].tolist() == [1.234, 2]
    with pytest.raises(InputError, match=r"'1\.234' is not a number"):
        whole(write("click;bid\n1;0,5\n0;2,25\n0;1.234\n"))
    with pytest.raises(InputError, match=r"'1\.000' is not a number"):
        whole(write("click;impressions\n1;30\n0;1.000\n"))


NOON = datetime(2026, 1, 31, 12, 30, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "written",
    [
        "2026-01-31 12:30:00",
        "2026-01-31T12:30:00.000Z",
        "2026-01-31T14:30:00+02:00",
        "2026-01-31 12:30:00 UTC",
        "2026-01-31 07:30:00-05",
        "2026/01/31 12:30",
        "31/01/2026 12:30",
        "1/31/2026 12:30 PM",
        "1/31/26 12:30",
        "31.01.2026 12:30:00",
        "31 Jan 2026 12:30",
        "January 31, 2026 12:30",
        "Sat, 31 Jan 2026 12:30:00 GMT",
        "31-Jan-26 12:30",
        "31.01.26 12:30",
        "2026.01.31 12:30",
        "2026-01-31 12:30 PM",
        "20260131T123000",
        "Sat Jan 31 2026 13:30:00 GMT+0100",
        "31/01/2026 14:30:00+02:00",
        int(NOON),
        NOON,
        int(NOON * 1e3),
        int(NOON * 1e6),
        int(NOON) * 10**9,
    ],
)
def test_times(write, written):
    assert whole(write(f"click\ttime\n1\t{written}\n"))[1].numbers["time"].tolist() == [NOON]


def test_one_column_may_mix_spellings_of_time(write):
    cells = ["2026-01-31T12:30:00Z", f"{NOON * 1000:.0f}", "2026-01-31 12:30", "31 Jan 2026 12:30"]
    for order in (cells, cells[1:] + cells[:1]):
        path = write("click,time\n" + "".join(f"1,{cell}\n" for cell in order))
        assert whole(path)[1].numbers["time"].tolist() == [NOON] * 4


@pytest.mark.parametrize(
    "written",
    ["Jan 2026", "12:30", "2026-01-31 12:30 CST", "2026-31-01", "01.31.2026", "01 02 2026", "0"],
)
def test_a_time_is_never_filled_in_or_guessed(write, written):
    with pytest.raises(InputError, match=r"row 2 .*is not a time"):
        whole(write(f"click,time\n1,2026-01-31\n1,{written}\n"))


def test_typed_times_and_the_scenario_agree():
    zoned = pl.Series([datetime.fromtimestamp(NOON, UTC)]).dt.convert_time_zone("Asia/Tokyo")
    assert whole(pl.DataFrame({"click": [1], "time": zoned}))[1].numbers["time"][0] == NOON
    assert epoch_seconds(zoned[0]) == epoch_seconds(datetime(2026, 1, 31, 12, 30)) == NOON
    assert epoch_seconds(NOON * 1000) == epoch_seconds(date(2026, 1, 31)) + 45_000 == NOON


def test_day_or_month_is_settled_by_the_whole_log_or_refused(write, small_batches):
    early = "click,time\n" + "1,01/02/2026\n" * 300
    with pytest.raises(InputError, match=r"row 1 .*'time'.*day or the month.*date_format"):
        whole(write(early))
    for last, first in (("13/02/2026", date(2026, 2, 1)), ("01/13/2026", date(2026, 1, 2))):
        assert whole(write(f"{early}0,{last}\n"))[1].numbers["time"][0] == epoch_seconds(first)
    _, batch = whole(write(early), {"date_format": "%d/%m/%Y"})
    assert batch.numbers["time"][0] == epoch_seconds(date(2026, 2, 1))
    with pytest.raises(InputError, match="is not a time"):
        whole(write(f"{early}0,13/02/2026\n0,02/13/2026\n"))


def test_digits_that_could_be_a_date_need_a_setting(write):
    path = write("click,time\n1,20260131\n")
    with pytest.raises(InputError, match="a date or a count"):
        whole(path)
    assert whole(path, {"date_format": "%Y%m%d"})[1].numbers["time"][0] == NOON - 45_000
    assert whole(path, {"time_unit": "s"})[1].numbers["time"][0] == 20260131
    path = write("click,time\n1,46053.5\n")
    with pytest.raises(InputError, match="a date or a count"):
        whole(path)
    assert whole(path, {"time_unit": "spreadsheet"})[1].numbers["time"][0] == NOON - 1800


def test_side_tables_are_typed_by_all_of_their_cells(write, small_batches):
    text = "Item;count;share;flag;code\n" + "7;1;2;true;1\n" * 3000 + "007;NULL;0,5;FALSE;x\n"
    table = read_table(write(text), ["item"], settings=LogSettings(decimal=","))
    assert table.columns == ["item", "count", "share", "flag", "code"]
    assert table[[0, -1]].rows() == [("7", 1, 2.0, True, "1"), ("007", None, 0.5, False, "x")]
    assert read_table(write("1 2 a\n3 4 b\n"), header=False).rows() == [(1, 2, "a"), (3, 4, "b")]
    types = columns_of(LogSettings(path=write(CLEAN)))
    assert (types["item"], types["query"], types["p"]) == (pl.Int64, pl.String, pl.Float64)


@pytest.mark.parametrize(
    "text", ["\u22121.5%", "a \u00d7 b", "\u2603\u2603", "caf\u00e9", "\u20ac5"]
)
def test_utf_8_is_never_taken_for_another_encoding(write, text):
    path = write(f"name,lift\nold,1\nnew,{text}\n".encode())
    assert read_table(path)["lift"][1] == text


def times_in(write, *cells):
    rows = "".join(f'0,"{cell}"\n' for cell in cells)
    return whole(write("click,time\n" + rows))[1].numbers["time"].tolist()


@pytest.mark.parametrize("day", ["2026-01-31 ", "2026-01-31T", "31 Jan 2026 ", "31.01.2026 "])
def test_a_comma_may_stand_before_the_milliseconds(write, day):
    noon = datetime(2026, 1, 31, 12, tzinfo=UTC).timestamp()
    assert times_in(write, f"{day}12:00:07,250") == [noon + 7.25]


@pytest.mark.parametrize(
    "cells",
    [
        ["31 Jan 2026 12:00,5"],
        ["31 Jan 2026 12:00:00:05"],
        ["26-01-31", "26-02-01"],
        ["26-01-31 10:00", "26-01-31 11:00"],
        ["20260131", "0"],
    ],
)
def test_a_time_that_could_be_misread_is_refused(write, cells):
    with pytest.raises(InputError, match="date_format"):
        times_in(write, *cells)


def test_a_short_year_may_come_last(write):
    new_year = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
    assert times_in(write, "31/12/25", "01/01/26") == [new_year - 86_400, new_year]


@pytest.mark.parametrize(
    ("cell", "entries"),
    [
        ('["Paris, TX", "Rome"]', ["Paris, TX", "Rome"]),
        (r'["caf\u00e9", "55\" tv", "[x]"]', ["café", '55" tv', "[x]"]),
        (r"""['it\'s "a"', "men's, red", 'a\\b']""", ['it\'s "a"', "men's, red", "a\\b"]),
        ("['New York' 'Rome'\n 'Oslo']", ["New York", "Rome", "Oslo"]),
        ("[New York, men's shoes]", ["New York", "men's shoes"]),
        ("[New York]", ["New York"]),
        ("['80s, '90s]", ["'80s", "'90s"]),
        ('["Heroes" DVD, b]', ['"Heroes" DVD', "b"]),
        ("[ 1  2\n 30]", ["1", "2", "30"]),
        ("[1,2, 30]", ["1", "2", "30"]),
    ],
)
@pytest.mark.parametrize("nothing", ["", "[]", "NULL", "\\N"])
def test_a_list_in_a_cell(write, cell, entries, nothing):
    rows = pl.DataFrame({"request": [1, 2], "item": [cell, nothing], "chosen": entries[0]})
    log, batch = whole(write(rows.write_csv()), {"columns": {"click": "item == chosen"}})
    assert batch.labels["item"].cast(pl.String).to_list() == entries
    assert batch.click.tolist() == [1] + [0] * (len(entries) - 1)
    assert log.left_out == {"requests with no candidates": 1}


def test_an_id_that_a_spreadsheet_rounded_is_refused(write):
    with pytest.raises(InputError, match=r"1\.23457E\+17.* has lost its last digits"):
        whole(write("item,click\n12,0\n1.23457E+17,1\n"))


def test_the_advice_on_empty_clicks_can_be_followed():
    log = pl.DataFrame({"was hit": [1, None]})
    with pytest.raises(InputError) as caught:
        whole(log, {"columns": {"click": "was hit"}})
    advised = tomllib.loads(re.search(r'click = ".*"', str(caught.value))[0])
    assert whole(log, {"columns": advised})[1].click.tolist() == [1, 0]
