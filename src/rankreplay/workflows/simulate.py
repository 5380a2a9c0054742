"""Write a simulated log, with a scenario that runs on it, and run the demo on one."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rankreplay.base.errors import InputError
from rankreplay.base.outputs import first_free, write_parquet, write_text
from rankreplay.base.progress import progress
from rankreplay.report.result import RunResult
from rankreplay.results.model import plain
from rankreplay.simulator import CHANGES, Marketplace, Simulation
from rankreplay.simulator.changes import LEAKED
from rankreplay.simulator.hotels import FEATURES, hotel_log
from rankreplay.workflows.run import run

DEMO = {"better": "better", "best_auc": "low_end_inflated"}

_SCENARIO = """\
# A simulated ad marketplace. Edit this file, then: rankreplay run scenario.toml
baseline = "prod"    # the policy to beat
slots = {slots}
segments = ["device"]

[log]
path = "log.parquet" # one row for each candidate ad of each request

[auction]
pricing = "gsp"      # or "vcg", "first"
reserve = {reserve}      # the least bid * score that is shown

[decision]
metric = "clicks"
# guardrails = {{ revenue = -0.01 }}  # revenue may not fall by more than 1%

[policies.prod]
score = "p_prod"     # a column, or an expression such as "0.9 * p_prod"
"""

_HOTELS = f"""\
# A simulated A/B log of hotel searches. It holds no real data. Try:
#   rankreplay backtest scenario.toml --reward-models linear,boosting,forest,lambdamart
[log]
path = "log.parquet"

[rewards]
grade = "grade"  # 0 nothing, 1 click, 2 checkout, 3 booking

[clicks]
features = {json.dumps(FEATURES)}

[decision]
metric = "grade"
"""


def free_folder(folder: Path | None, stem: str) -> Path:
    """A folder with nothing in it to lose: the one asked for, or the first free by this name."""
    if folder is None:
        folder = first_free(stem)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Name a new folder, so that nothing is lost.")
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return folder


def write_marketplace(
    folder: Path, market: Marketplace, kinds: Mapping[str, str], ab_test: bool = False
) -> dict[str, Any]:
    """`kinds` gives each candidate's kind of change. Returns the truth, which it also writes."""
    progress("Simulating the marketplace")
    world = Simulation(market)
    changes = {name: CHANGES[kind](world) for name, kind in kinds.items()}
    scenario = _SCENARIO.format(slots=market.slots, reserve=market.reserve)
    for name, change in changes.items():
        scenario += f'\n[policies.{name}]\nscore = "p_{name}"\n'
        if kinds[name] not in LEAKED:
            scenario += "held_out = true      # it was not trained on these requests\n"
        if change.reserve is not None:
            scenario += f"auction = {{ reserve = {change.reserve} }}\n"
    truth = {"prod": {"value": world.value(world.production)}} | {
        name: {"value": world.value(change), "lift": world.lift(change)}
        for name, change in changes.items()
    }
    scores = {f"p_{name}": change for name, change in changes.items()}
    write_parquet(folder / "log.parquet", world.log_with(scores))
    if ab_test:
        write_parquet(
            folder / "ab_test.parquet", world.ab_test({"prod": world.production, **changes})
        )
    write_text(folder / "scenario.toml", scenario)
    found = plain({"format": 1, "marketplace": asdict(market), "policies": truth})
    write_text(folder / "truth.json", json.dumps(found, indent=2))
    return found


def write_hotels(folder: Path, market: Marketplace) -> None:
    write_parquet(folder / "log.parquet", hotel_log(market.requests, market.seed))
    write_text(folder / "scenario.toml", _HOTELS)


def demo(folder: Path, market: Marketplace) -> RunResult:
    """The run sees only the files. The truth joins its result afterwards."""
    truth = write_marketplace(folder, market, DEMO)["policies"]
    result = run(folder / "scenario.toml").to_dict()
    for name in DEMO:
        result["policies"][name]["truth"] = {
            key: truth[name]["lift"][key] for key in ("clicks", "revenue")
        }
    return RunResult.model_validate(result)
