"""What a command reads: its scenario, and the files that no output may replace."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rankreplay.scenario.schema import Scenario


def read(file: Path, overrides: list[str] | None) -> "Scenario":
    from rankreplay.scenario.load import read_scenario

    return read_scenario(file, overrides or ())


def scenario_inputs(file: Path, scenario: "Scenario", log: str | None = None) -> Iterator[Path]:
    """The scenario's file, and every file that it or `--log` names."""
    from rankreplay.results.parts import paths_in

    yield file
    yield from files_at(log, *paths_in(scenario.model_dump()))


def files_at(*patterns: str | None) -> Iterator[Path]:
    """The files that a log's paths, globs and folders stand for."""
    from rankreplay.logs.files.listing import local_files

    for pattern in filter(None, patterns):
        yield from map(Path, local_files(pattern))
