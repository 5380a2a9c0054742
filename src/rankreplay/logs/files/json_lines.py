"""JSON Lines. All but plain numbers are read as text, so that a column may mix 7 and "007"."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import NoneType
from typing import Any

import polars as pl

from rankreplay.base.errors import InputError
from rankreplay.logs.files.columnar import open_frame
from rankreplay.logs.files.file import SAMPLE_ROWS, File, Hints, Slice, plain_name
from rankreplay.logs.files.nested import Steps, fields_of, narrowed
from rankreplay.logs.files.text import (
    Lines,
    TextFile,
    TextSource,
    as_array,
    blank_lines,
    line_starts,
)

_DEEPEST = 12  # Below this many levels of objects and lists, a value stays JSON text.


@dataclass(kw_only=True, eq=False)
class JsonLinesFile(TextFile):
    # Of each column and field on the first lines, where numbers are not yet taken for text.
    written: dict[str, pl.DataType] = field(default_factory=dict)

    def lines(self, block: bytes) -> Lines:
        starts = line_starts(as_array(block) == 10)
        return Lines(starts.size, blank_lines(block, starts, b""))

    def stored(self, columns: Sequence[str]) -> list[str]:
        """A field is read without the rest of its object."""
        return [name for name in dict.fromkeys(columns) if name not in self.folders]

    def read(self, part: Slice, columns: Sequence[str], hints: Hints) -> pl.DataFrame:
        data = self.bytes_of(part)
        if quick := {name: own for name, own in hints.items() if self._is_written_as(name, own)}:
            with suppress(pl.exceptions.PolarsError):  # Reading text will find the odd value.
                return pl.read_ndjson(data, schema=self._schema_for(columns, quick))
        return self._parse(data, self._schema_for(columns, {}), part.line or 1)

    def first_rows(self, columns: Sequence[str]) -> pl.DataFrame:
        return self._parse(self.sample(), self._schema_for(columns, {}), 1).head(SAMPLE_ROWS)

    def _is_written_as(self, name: str, number: pl.DataType) -> bool:
        dtype = self.written.get(name)
        return (dtype.inner if isinstance(dtype, pl.List) else dtype) in (pl.Int64, number)

    def _schema_for(self, columns: Sequence[str], types: Hints) -> dict[str, pl.DataType]:
        def steps(name: str) -> Steps:
            return (own.column, *own.steps) if (own := self.fields.get(name)) else (name,)

        return narrowed(self.schema, {steps(name): types.get(name) for name in columns})

    def _parse(self, data: bytes, schema: dict[str, pl.DataType], line: int) -> pl.DataFrame:
        try:
            return pl.read_ndjson(data, schema=schema)
        except pl.exceptions.PolarsError:
            # Python's parser also takes the NaN that Python writes, and names a bad line.
            return as_frame(list(records(self.name, data, line)), schema)


def open_json_lines(text: TextSource, offset: int) -> File:
    file = JsonLinesFile(name=text.path, text=text, offset=offset, schema={})
    types = _types_of(list(records(text.path, file.sample(), 1)))
    file.schema = _merged([types])
    file.written = types | {name: own.dtype for name, own in fields_of(types).items()}
    return file


def share_keys(files: list[File]) -> None:
    """Spark leaves a null field out, so a key that one part lacks is empty there."""
    parts = [file for file in files if isinstance(file, JsonLinesFile)]
    keys = _merged([part.schema for part in parts])
    for part in parts:
        for name, dtype in keys.items():
            if name in part.schema or plain_name(name) not in map(plain_name, part.schema):
                part.schema[name] = dtype


def expect_keys(file: File, example: dict[str, Any]) -> None:
    """A format's own keys are read even if the first lines lack them."""
    if isinstance(file, JsonLinesFile):
        file.schema = _merged([file.schema, schema_of([example])])
        vars(file).pop("fields", None)


def open_json_array(text: TextSource, offset: int) -> File:
    """One JSON list of objects. It cannot be cut, so it is read whole."""
    rows = _loads(b"".join(text.blocks(offset)), text.path)
    if not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{text.path} must hold a list of objects, or one object on each line.")
    return open_frame(as_frame(rows, schema_of(rows)), text.path, textual=True)


def filled_lines(data: bytes, first: int) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, with its number."""
    return ((n, line) for n, line in enumerate(data.split(b"\n"), first) if line.strip(b" \t\r"))


def records(name: str, data: bytes, line: int) -> Iterator[dict[str, Any]]:
    for number, written in filled_lines(data, line):
        record = _loads(written, f"{name}, line {number}")
        if not isinstance(record, dict):
            raise InputError(f"{name}, line {number}: each line must hold one JSON object.")
        yield record


def _loads(written: bytes, place: str) -> Any:
    try:
        return json.loads(written.decode())
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", error)
        raise InputError(f"{place}: this is not JSON ({reason}). Is it truncated?") from error


def schema_of(rows: list[dict[str, Any]]) -> dict[str, pl.DataType]:
    return _merged([_types_of(rows)])


def _types_of(rows: list[dict[str, Any]], depth: int = 0) -> dict[str, pl.DataType]:
    values: dict[str, list[Any]] = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            values[name].append(value)
    return {name: _type_of(own, depth) for name, own in values.items() if name.isprintable()}


def _type_of(values: list[Any], depth: int) -> pl.DataType:
    kinds = {*map(type, values)} - {NoneType}
    if depth < _DEEPEST and list in kinds:
        entries = [entry for own in values if isinstance(own, list) for entry in own]
        return pl.List(_type_of(entries, depth + 1))
    if depth < _DEEPEST and dict in kinds:
        fields = _types_of([own for own in values if isinstance(own, dict)], depth + 1)
        return pl.Struct(fields) if fields else pl.String()
    return pl.Int64() if kinds <= {int} else pl.Float64() if kinds <= {int, float} else pl.String()


def _merged(schemas: list[Mapping[str, Any]]) -> dict[str, pl.DataType]:
    """Objects and lists keep their shape, and everything within them is text."""
    names = {name: None for schema in schemas for name in schema}
    return {name: _widest([own[name] for own in schemas if name in own]) for name in names}


def _widest(types: list[Any]) -> pl.DataType:
    if lists := [dtype.inner for dtype in types if isinstance(dtype, pl.List)]:
        return pl.List(_widest(lists))
    objects = [dtype.to_schema() for dtype in types if isinstance(dtype, pl.Struct)]
    return pl.Struct(_merged([*objects])) if objects else pl.String()


def as_frame(rows: list[dict[str, Any]], schema: dict[str, pl.DataType]) -> pl.DataFrame:
    spell = {name: _speller(dtype) for name, dtype in schema.items()}
    return pl.DataFrame(
        {name: [spell[name](row.get(name)) for row in rows] for name in schema}, schema
    )


def _speller(dtype: object) -> Callable[[Any], Any]:
    """From a JSON value to one of this type."""
    if isinstance(dtype, pl.List):
        entry = _speller(dtype.inner)
        return lambda value: (
            None if value is None else [*map(entry, value if isinstance(value, list) else [value])]
        )
    if isinstance(dtype, pl.Struct):
        fields = {name: _speller(own) for name, own in dtype.to_schema().items()}
        return lambda value: {
            name: spell(value.get(name) if isinstance(value, dict) else None)
            for name, spell in fields.items()
        }
    return _text


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return None if value is None else json.dumps(value)
