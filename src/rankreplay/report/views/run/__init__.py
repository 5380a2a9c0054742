"""The report of a run: the verdicts, and then one section for each question."""

from rankreplay.report.blocks import Report
from rankreplay.report.numbers import counted
from rankreplay.report.views.common import Json, notes, repeating
from rankreplay.report.views.run.estimators import estimators
from rankreplay.report.views.run.offline import offline
from rankreplay.report.views.run.reading import Run
from rankreplay.report.views.run.segments import segments
from rankreplay.report.views.run.trust import trust
from rankreplay.report.views.run.verdicts import headline, verdicts
from rankreplay.report.views.run.why import why


def view(result: Json) -> Report:
    run = Run(result)
    return Report(
        headline(run),
        f"{counted(result['requests'], 'request')} replayed. The baseline is {run.baseline}. "
        "Intervals are 95%.",
        [
            *(section(run) for section in (verdicts, offline, estimators, why, trust, segments)),
            notes(result["notes"]),
            repeating(result),
        ],
    )
