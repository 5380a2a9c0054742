"""The library's study of AUC tuning against simulation tuning, at another size, on ten seeds.

python benchmarks/study.py REQUESTS TRIALS FIRST_SEED
"""

import sys
import tomllib
from pathlib import Path

import rankreplay

if __name__ == "__main__":
    scenario = tomllib.loads((Path(__file__).parents[1] / "scenarios" / "study.toml").read_text())
    requests, scenario["tune"]["trials"], seed = map(int, sys.argv[1:])
    scenario["simulation"] |= {"requests": requests, "seed": seed}
    result = rankreplay.study(scenario, seeds=10)
    for one in result["rounds"]:
        lifts = {name: own["truth"]["equal_revenue"] for name, own in one["models"].items()}
        print(one["seed"], *(f"{name} {own and own['clicks']:+.2%}" for name, own in lifts.items()))
    print(result["summary"])
