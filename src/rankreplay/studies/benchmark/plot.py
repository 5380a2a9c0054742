"""A benchmark's RMSE, bias and standard deviation against epsilon, as an image file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rankreplay.base.errors import InputError
from rankreplay.base.outputs import writing

_PANELS = {"rmse": "RMSE", "bias": "Bias", "sd": "Standard deviation"}


def check_format(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot draw {path}. End its name with .png, .svg or .pdf.")


def plot(result: Mapping[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((13, 4.4), layout="constrained")
    results = sorted(result["results"], key=lambda one: one["epsilon"])
    epsilons = [one["epsilon"] for one in results]
    for axes, (key, title) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
        for index, name in enumerate(result["geometric_mean_rmse"]):
            values = np.array([one["estimators"][name][key] for one in results], float)
            style: dict[str, Any] = {
                "color": f"C{index}",
                "ls": "-" if index < 8 else "--",
                "lw": 1,
            }
            style |= {"color": "black", "ls": "-", "lw": 2.5} if name == "forecast" else {}
            axes.plot(epsilons, values, marker=".", label=name, **style)
        axes.set(title=title, xlabel="epsilon", yscale="linear" if key == "bias" else "log")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    about = f"{result['table']}: {result['target']} target, {result['protocol']} protocol"
    figure.suptitle(about, parse_math=False)
    with writing(path) as draft:
        figure.savefig(draft, dpi=130)
