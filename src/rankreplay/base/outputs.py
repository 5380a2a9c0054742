"""Files are written whole or not at all, and never over an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

from rankreplay.base.errors import InputError


def first_free(stem: str, suffix: str = "") -> Path:
    """A path that holds nothing yet: this name, or else the same with -2, -3 and so on."""
    stems = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(path for one in stems if not (path := Path(one + suffix)).exists())


def check_destination(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse a bad destination. Call it before long work, so that none is wasted."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a device or a pipe, which writing would replace. Name a file.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")
    if path.exists() and any(Path(read).exists() and path.samefile(read) for read in inputs):
        raise InputError(f"{path} is an input of this run. Choose another name for the output.")


@contextmanager
def writing(path: str | Path, inputs: Iterable[str | Path] = ()) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` only if the block finishes."""
    path = Path(path)
    check_destination(path, inputs)
    target = path.resolve()  # A link stays a link.
    draft = target.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: str | Path, text: str, inputs: Iterable[str | Path] = ()) -> None:
    with writing(path, inputs) as draft:
        draft.write_text(text, encoding="utf-8")
