"""The commented example scenarios. Each starts with a line that says what it asks."""

from pathlib import Path

from rankreplay.base.errors import InputError, did_you_mean

_PACKAGE = Path(__file__).parents[1]


def library() -> dict[str, Path]:
    """By name. A wheel carries the folder inside the package, and a checkout has it at the top."""
    folder = _PACKAGE / "scenarios"
    if not folder.is_dir():
        folder = _PACKAGE.parents[1] / "scenarios"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find(name: str) -> Path:
    known = library()
    if (stem := name.removesuffix(".toml").replace("_", "-")) not in known:
        raise InputError(f"The library has no scenario {name!r}. {did_you_mean(name, known)}")
    return known[stem]


def question(path: Path) -> str:
    return path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
