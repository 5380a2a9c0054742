"""The report of `rankreplay benchmark`."""

from collections import Counter

from rankreplay.report import numbers
from rankreplay.report.blocks import Report, Section, Table, Text
from rankreplay.report.views.common import Json, notes


def view(result: Json) -> Report:
    subtitle = (
        f"{result['table']}: {numbers.count(result['logged_rows'])} logged rows of "
        f"{result['classes']} classes, the {result['protocol']} protocol, {result['propensities']} "
        f"propensities, {result['trials']} trials. The {result['target']} target's true value is "
        f"{numbers.amount(result['truth'])}."
    )
    chosen = sum((Counter(one["forecast_chose"]) for one in result["results"]), Counter[str]())
    choices = ", ".join(f"{name} in {count}" for name, count in chosen.most_common())
    rmse = _by_epsilon(result, "rmse", numbers.metric)
    means = map(numbers.metric, result["geometric_mean_rmse"].values())
    ranked = Table(
        [*rmse.header, "Geometric mean"],
        [[*row, mean] for row, mean in zip(rmse.rows, means, strict=True)],
    )
    sections = [
        Section("RMSE, by epsilon", [ranked, Text(f"Of the trials, forecast chose {choices}.")]),
        Section("Bias: estimate minus truth", [_by_epsilon(result, "bias", numbers.change)]),
        Section("Standard deviation", [_by_epsilon(result, "sd", numbers.metric)]),
        Section("Coverage of the 95% interval", [_by_epsilon(result, "coverage", numbers.share)]),
        notes(result["notes"]),
    ]
    return Report("Off-policy estimators against a known truth", subtitle, sections)


def _by_epsilon(result: Json, key: str, write: numbers.Format) -> Table:
    results = result["results"]
    return Table(
        ["Estimator", *(f"{one['epsilon']:g}" for one in results)],
        [
            [name, *(write(one["estimators"][name][key]) for one in results)]
            for name in result["geometric_mean_rmse"]
        ],
    )
