"""A track record: saved forecasts, and AUC, against the A/B tests that followed."""

from collections.abc import Callable, Sequence

from rankreplay.report import numbers
from rankreplay.report.blocks import Cell, OnPage, Report, Section, Table, Text
from rankreplay.report.charts import Axis, Plot, Series
from rankreplay.report.views import common
from rankreplay.report.views.closing import notes
from rankreplay.results.track import Track, TrackedTest

_MOST_PRINTED = 12
_MOST_CHARTED = 500
_MOST_SERIES = 4  # More outcomes than these could not be told apart.


def view(result: Track) -> Report:
    cases, actual = result.cases, common.lift_axis("Lift in the A/B test")
    forecasts = Plot(
        "A/B tests against their forecasts",
        common.lift_axis("Forecast lift"),
        actual,
        _series(cases, lambda one: one.forecast.lift),
        diagonal=True,
        note="Each mark is a test, with the test's own interval. An exact forecast is on the line.",
    )
    auc = Plot(
        "A/B tests against the change in AUC",
        Axis("Change in AUC", signed=True),
        actual,
        _series(cases, lambda one: None if one.lower_is_better else one.auc_change),
        opposed=True,
        note="In the shaded parts, AUC went one way and the test the other. Costs are left out.",
    )
    each = _cases(cases)
    return Report(
        _headline(result),
        f"{numbers.counted(result.tests, 'A/B test')} with a saved forecast. Intervals are 95%.",
        [
            Section("Were the forecasts right?", [forecasts, *_figures(result)]),
            Section("Would AUC have done as well?", [_beside_auc(result), auc]),
            Section(
                "What happened in each test?",
                [each if len(cases) <= _MOST_PRINTED else OnPage([each], "Every test", True)],
            ),
            notes(result.notes),
        ],
    )


def _headline(result: Track) -> str:
    if result.sign_agreement is None:
        return "Track record: no test has a clear sign yet"
    right = round(result.sign_agreement * result.clear_tests)
    clear = numbers.counted(result.clear_tests, "clear test")
    return f"The forecast had the sign of {right} of {clear}"


def _series(cases: Sequence[TrackedTest], x: Callable[[TrackedTest], float | None]) -> list[Series]:
    charted = cases[-_MOST_CHARTED:]
    apart = len({one.outcome for one in charted}) <= _MOST_SERIES
    groups: dict[str, list[TrackedTest]] = {}
    for one in charted:
        groups.setdefault(one.outcome if apart else "", []).append(one)
    return [
        Series(name, [common.lift_point(x(one), one.actual) for one in own])
        for name, own in groups.items()
    ]


def _figures(result: Track) -> tuple[Table, Text]:
    def error(value: float | None) -> str:
        return numbers.points(value).lstrip("+")

    rows = [
        ["Sign right", numbers.share(result.sign_agreement), ""],
        ["Coverage", numbers.share(result.coverage), ""],
        ["RMSE", error(result.rmse), numbers.span(result.rmse_low, result.rmse_high, error)],
        ["Slope", _ratio(result.slope), numbers.span(result.slope_low, result.slope_high, _ratio)],
    ]
    key = (
        "Signs count the tests that are clear of zero. Coverage should be near 95%, and it and "
        "RMSE allow for the tests' own noise. A slope below 1 means that forecasts overstate."
    )
    return Table(["Measure", "Record", "95% interval"], rows), Text(key, "quiet")


def _beside_auc(result: Track) -> Table | Text:
    auc = result.auc
    if not auc.tests:
        return Text("No saved run has a change in AUC, which needs a baseline with a score.")
    rows = [
        ["Forecast", numbers.share(auc.forecast_sign_agreement), _ratio(auc.forecast_correlation)],
        ["AUC", numbers.share(auc.sign_agreement), _ratio(auc.correlation)],
    ]
    caption = f"On {numbers.counted(auc.tests, 'test')} with both, {auc.clear_tests} clear of zero."
    return Table(["Predictor", "Sign right", "Correlation"], rows, caption=caption)


def _cases(cases: Sequence[TrackedTest]) -> Table:
    covered = {True: Text("yes"), False: Text("no", "bad"), None: Text(numbers.MISSING)}
    rows: list[list[Cell]] = [
        [
            *(f"{one.policy} in {one.result}", one.outcome),
            *common.lift_cells(one.forecast, one.lower_is_better),
            *common.lift_cells(one.actual, one.lower_is_better),
            covered[one.covered],
        ]
        for one in cases
    ]
    return Table(["Policy", "Outcome", "Forecast", "95%", "Test", "95%", "Covered"], rows, (0, 1))


def _ratio(value: float | None) -> str:
    return numbers.MISSING if value is None else f"{value:.2f}"
