"""A search: the winner, its run on the held-out part of the log, and the trials."""

from rankreplay.report import numbers
from rankreplay.report.blocks import Block, Bullets, OnPage, Report, Section, Table, Text
from rankreplay.report.views import common
from rankreplay.report.views.common import Json
from rankreplay.report.views.run.reading import Run
from rankreplay.report.views.run.verdicts import verdicts
from rankreplay.report.views.search import path_chart
from rankreplay.report.views.sweep import setting

_LISTED = 5


def view(result: Json) -> Report:
    winner, objective = result["winner"], result["objective"]
    parts = ", ".join(f"{numbers.count(size)} for {part}" for part, size in result["parts"].items())
    subtitle = (
        f"{numbers.counted(len(result['trials']), 'trial')} for {objective}. Requests: {parts}."
    )
    sections = [Section("Which settings won?", _winner(result))]
    if winner:
        held_out = verdicts(Run(result["report"])).blocks
        sections.append(Section("Does it win on the held-out part?", held_out))
    trials = sorted(
        enumerate(result["trials"]),
        key=lambda one: (not one[1]["feasible"], -(one[1]["value"] or 0)),
    )
    caption = "On the selection part, where the best look better than they are."
    path = path_chart("The path of the search", objective, result["trials"])
    every = OnPage([_trials(trials, objective, "")], "Every trial", folded=True)
    sections.append(
        Section("What came close?", [path, _trials(trials[:_LISTED], objective, caption), every])
    )
    return Report(
        f"Tuning {result['policy']} for {objective}",
        subtitle,
        [*sections, common.notes(result["notes"]), common.repeating(result)],
    )


def _winner(result: Json) -> list[Block]:
    winner = result["winner"]
    if not winner:
        return [Text(result["notes"][0], "warn")]
    chosen = winner["settings"] | winner.get("matched", {})
    offline = common.dig(result, "report", "policies", winner["policy"], "offline") or {}
    auc, rig = (numbers.metric(offline.get(name)) for name in ("auc", "rig"))
    return [
        Table(["Setting", "Value"], [[name, setting(value)] for name, value in chosen.items()]),
        Text(f"On the held-out part, its AUC is {auc} and its RIG is {rig}."),
        Bullets([f"Wrote {path}" for path in result["written"]]),
    ]


def _trials(trials: list[tuple[int, Json]], objective: str, caption: str) -> Table:
    offline = objective in ("auc", "rig")
    lifts = list(dict.fromkeys(name for _, trial in trials for name in trial.get("lifts", {})))
    few = [
        name
        for name in trials[0][1]["settings"]
        if len(trials[0][1]["settings"]) <= 4 or not caption
    ]
    rows = [
        [
            Text(str(index), "plain" if trial["feasible"] else "quiet"),
            *(setting(trial["settings"][name]) for name in few),
            *[numbers.metric(trial["value"])] * offline,
            *(numbers.lift(common.dig(trial, "lifts", name)) for name in lifts),
            "" if trial["feasible"] else trial.get("problem", "breaks a constraint"),
        ]
        for index, trial in trials
    ]
    titles = [common.capital(name.replace("_", " ")) for name in lifts]
    header = ["Trial", *few, *[objective.upper()] * offline, *titles, "Ruled out"]
    return Table(header, rows, (0, len(header) - 1), caption).without_blanks()
