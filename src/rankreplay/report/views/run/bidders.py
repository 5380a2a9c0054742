"""How bidders answer: the first day beside the settled market, and who moves most."""

from rankreplay.report import numbers
from rankreplay.report.blocks import Block, Cell, Section, Table, Text
from rankreplay.report.views.common import change_between, forecast_of, grouped, lift_cells
from rankreplay.report.views.run.order import candidates, for_each_candidate, outcomes
from rankreplay.results.run import BidMover, PolicyResult, Run

_FIGURES = {"multiplier": "Bids", "spend": "Spend", "cost_per_conversion": "Cost per conversion"}


def bidders(run: Run) -> Section:
    rows: list[list[Cell]] = []
    remarks: list[Block] = []
    for name, policy in candidates(run).items():
        if (answer := policy.bidders) is None:
            continue
        own = [
            [
                outcome,
                *lift_cells(answer.first_day[outcome], outcome in run.lower_is_better),
                *lift_cells(forecast_of(policy.outcomes, outcome), outcome in run.lower_is_better),
            ]
            for outcome in outcomes(run)
            if outcome in answer.first_day
        ]
        rows += grouped(name, own)
        if not answer.settled:
            remarks.append(Text(f"Bids do not settle under {name}.", "warn"))
        if answer.at_limit:
            share = f"{answer.at_limit:,} of {numbers.counted(answer.answering, 'advertiser')}"
            remarks.append(Text(f"Under {name}, {share} cannot reach their targets.", "quiet"))
    if not rows:
        return Section("", [])
    header = ["Candidate", "Outcome", "First day", "95% interval", "Settled", "95% interval"]
    caption = "On the first day, no bid has moved. The verdict is on the settled lift."
    table = Table(header, rows, (0, 1), caption)
    return Section("How do bidders answer?", [table, *remarks, *for_each_candidate(run, _movers)])


def _movers(run: Run, name: str, policy: PolicyResult) -> list[Block]:
    rows: list[list[Cell]] = []
    for figure, movers in policy.bidders.movers.items() if policy.bidders else ():
        rows += grouped(_FIGURES[figure], map(_changes, movers))
    header = ["Moves most in", "Advertiser", "Strategy", *_FIGURES.values()]
    caption = "Changes from the baseline, largest first by the spend that they bear on"
    return [Table(header, rows, (0, 1, 2), caption).without_blanks()]


def _changes(mover: BidMover) -> list[Cell]:
    pairs = mover.multiplier, mover.spend, mover.cost_per_conversion
    return [mover.advertiser, mover.strategy, *(change_between(one.old, one.new) for one in pairs)]
