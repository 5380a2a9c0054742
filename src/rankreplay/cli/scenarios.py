"""`rankreplay scenarios`."""

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from rankreplay.base.errors import InputError
from rankreplay.base.outputs import write_parquet, write_text


def scenarios(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="The one to copy. Default: list them.")
    ] = None,
    to: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to copy it.")] = Path(),
) -> None:
    """List the example scenarios, or copy one out with its log."""
    from rankreplay.scenario.library import find, library, question

    if name is not None:
        _copy(find(name), to)
        return
    known = library()
    width = max(map(len, known), default=0)
    for own, path in known.items():
        print(f"{own:{width}}  {question(path)}")
    print("\nCopy one out with: rankreplay scenarios NAME")


def _copy(source: Path, folder: Path) -> None:
    """The copy reads its log from a file, as a scenario for your own log will."""
    from rankreplay.scenario.load import load_scenario
    from rankreplay.simulator.configured import simulate

    scenario, text = load_scenario(source), source.read_text(encoding="utf-8")
    copy, log = folder / source.name, folder / f"{source.stem}.parquet"
    written = [copy, log] if scenario.simulation else [copy]
    for path in written:
        if path.exists():
            raise InputError(f"{path} is already there. Remove it, or choose a folder with --to.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    if scenario.simulation:
        write_parquet(log, simulate(scenario.simulation)[1])
        path_line = f'[log]\npath = "{log.name}"  # Without it, [simulation] makes the same log.\n'
        text, found = re.subn(r"(?m)^\[log\]\n", path_line, text)
        text = text if found else re.sub(r"(?m)^(?=\[simulation\])", f"{path_line}\n", text)
    write_text(copy, text)
    for path in written:
        print(f"Wrote {path}")
    command = "study" if scenario.tune and not scenario.candidates else "run"
    own_data = "" if scenario.simulation else " --log PATH"
    print(f"Next: rankreplay {command} {shlex.quote(str(copy))}{own_data}")
