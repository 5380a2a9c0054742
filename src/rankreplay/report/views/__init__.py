"""One view for each kind of result: a function from its JSON to a `Report`.

The view of a kind is the function `view` in the module here that has the kind's name.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from rankreplay.base.errors import InputError
from rankreplay.report.blocks import Report

KINDS = ("run", "metrics", "sweep", "tune", "study", "backtest", "benchmark")


def view(result: Mapping[str, Any]) -> Report:
    kind = result.get("kind")
    if kind not in KINDS:
        raise InputError(f"There is no report for a result of kind {kind!r}. Upgrade rankreplay.")
    return import_module(f"{__name__}.{kind}").view(result)
