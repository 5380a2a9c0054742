"""DM, IW, SNIW and DR with intervals, on 500,000 rows of 80 actions, side by side with obp.

    python benchmarks/ope_speed.py [PYTHON_WITH_OBP]

obp pins old libraries, so it runs in an environment of its own, on the same generated arrays.
"""

import json
import subprocess
import sys
import time

import numpy as np

ROWS, ACTIONS = 500_000, 80


def generate() -> dict[str, np.ndarray]:
    random = np.random.RandomState(0)  # Its draws are the same under every version of numpy.
    target = random.random_sample((ROWS, ACTIONS, 1)) ** 4
    target /= target.sum(axis=1, keepdims=True)
    predicted = 0.1 * random.random_sample((ROWS, ACTIONS, 1))
    action = random.randint(ACTIONS, size=ROWS)
    reward = random.random_sample(ROWS) < predicted[np.arange(ROWS), action, 0]
    return {
        "reward": reward.astype(float),
        "action": action,
        "propensity": np.full(ROWS, 1 / ACTIONS),
        "target": target,
        "predicted": predicted,
    }


def with_rankreplay(log: dict[str, np.ndarray]) -> dict[str, tuple[float, float]]:
    from rankreplay import ope

    found = ope.evaluate(**log, baseline=None)
    return {name: (found[name].low, found[name].high) for name in ("dm", "iw", "sniw", "dr")}


def with_obp(log: dict[str, np.ndarray], resamples: int = 100) -> dict[str, tuple[float, float]]:
    from obp import ope

    estimators = [
        ope.DirectMethod(),
        ope.InverseProbabilityWeighting(),
        ope.SelfNormalizedInverseProbabilityWeighting(),
        ope.DoublyRobust(),
    ]
    feedback = {"reward": log["reward"], "action": log["action"], "pscore": log["propensity"]}
    feedback |= {"position": None, "context": np.zeros((ROWS, 1))}
    found = ope.OffPolicyEvaluation(feedback, estimators).estimate_intervals(
        log["target"], log["predicted"], n_bootstrap_samples=resamples, random_state=0
    )
    return {name: tuple(ends.values())[1:] for name, ends in found.items()}


def timed(work) -> dict:
    log, runs = generate(), []
    for _ in range(4):
        wall, cpu = time.perf_counter(), time.process_time()
        intervals = work(log)
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = np.min(runs, axis=0)
    return {"wall": wall, "cpu": cpu, "intervals": intervals}


def main() -> None:
    if sys.argv[1:] == ["--as-obp"]:
        print(json.dumps(timed(with_obp)))
        return
    results = {"rankreplay": timed(with_rankreplay)}
    if sys.argv[1:]:
        command = [sys.argv[1], __file__, "--as-obp"]
        results["obp"] = json.loads(subprocess.check_output(command))
    for name, result in results.items():
        low, high = result["intervals"]["dr"]
        times = f"{result['wall']:.3f} s, {result['cpu']:.3f} s of CPU"
        print(f"{name:<12}{times}; DR from {low:.5f} to {high:.5f}")
    if "obp" in results:
        for clock in ("wall", "cpu"):
            print(f"{clock}: {results['obp'][clock] / results['rankreplay'][clock]:.1f}x")


if __name__ == "__main__":
    main()
