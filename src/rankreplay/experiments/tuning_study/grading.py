"""The study's two winners, against the simulator's truth."""

from typing import Any

import numpy as np

from rankreplay.results.study import Round, StudySummary, TrueLifts, TunedModel
from rankreplay.scenario.schema import Scenario
from rankreplay.simulator import Change, Simulation
from rankreplay.workflows.sweep.matching import squash_for, threshold_for

AUC, SIMULATION = "auc_tuned", "simulation_tuned"
_GRADED_KEYS = {"pricing", "reserve", "squash", "min_price", "mainline_slots", "mainline_reserve"}


def can_grade(scenario: Scenario, policy: str) -> bool:
    """Whether the baseline is the simulator's production, and the policy has no other rules."""
    market, own = scenario.simulation, scenario.auction_of(policy)
    assert market is not None
    if own is None or market.organic or scenario.baseline not in scenario.policies:
        return False
    baseline, auction = scenario.policies[scenario.baseline], scenario.auction_of(scenario.baseline)
    plain = own.model_validate({"reserve": market.reserve})
    return (
        auction is not None
        and auction.model_dump() == plain.model_dump()
        and baseline.model_dump(exclude_defaults=True, exclude_none=True, exclude={"held_out"})
        == {"score": "p_prod"}
        and own.model_fields_set <= _GRADED_KEYS
        and isinstance(own.reserve, float)
        and not scenario.rules_of(policy).model_fields_set
        and {scenario.slots, scenario.policies[policy].slots} <= {None, market.slots}
        and scenario.log.filter is None
    )


def true_lifts(world: Simulation, score: np.ndarray, final: Scenario, name: str) -> TrueLifts:
    """Exact lifts: as the winner is served, in the untouched auction, and at equal revenue."""
    old, auction = world.value(world.production), final.auction_of(name)
    assert auction is not None
    rules = auction.model_dump(include=_GRADED_KEYS)

    def lifts(**changes: float) -> dict[str, Any]:
        new = world.value(Change(score), **rules | changes)
        return {outcome: new[outcome] / old[outcome] - 1 for outcome in new}

    def at_equal_load(squash: float) -> dict[str, Any]:
        rows = world.place(Change(score), **rules | {"reserve": 0.0, "squash": squash}).row
        rank_score = world.traffic.bid[rows] * score[rows] ** squash
        load = old["impressions"] * world.market.requests
        return lifts(squash=squash, reserve=threshold_for(rank_score, np.ones(rows.size), load))

    squash = squash_for(lambda squash: at_equal_load(squash)["revenue"], auction.squash or 1.0)
    return TrueLifts(
        as_served=lifts(),
        unmatched=lifts(reserve=world.market.reserve, squash=1.0),
        equal_revenue=None if squash is None else at_equal_load(squash),
    )


def true_winner(models: dict[str, TunedModel | None]) -> str | None:
    """A model that cannot reach the baseline's revenue loses to one that can."""
    truths = {name: model.truth for name, model in models.items() if model and model.truth}
    clicks = dict.fromkeys(models, -np.inf)
    clicks |= {
        name: one.equal_revenue["clicks"] or 0 for name, one in truths.items() if one.equal_revenue
    }
    best = "tie" if clicks[AUC] == clicks[SIMULATION] else max(clicks, key=clicks.__getitem__)
    return best if truths else None


def coverage(models: dict[str, TunedModel | None]) -> dict[str, bool] | None:
    def covers(model: TunedModel | None) -> bool:
        if model is None or model.truth is None:
            return False
        found, truth = model.outcomes["clicks"].forecast, model.truth.as_served["clicks"] or 0
        return (
            found.lift_low is not None
            and found.lift_high is not None
            and found.lift_low <= truth <= found.lift_high
        )

    return {name: covers(model) for name, model in models.items()} if true_winner(models) else None


def summary_of(rounds: list[Round]) -> StudySummary:
    graded = [one for one in rounds if one.winner]
    if not graded:
        return StudySummary(seeds=len(rounds), wins=None, covered=None)
    return StudySummary(
        seeds=len(rounds),
        wins={name: sum(one.winner == name for one in graded) for name in (SIMULATION, AUC, "tie")},
        covered={
            name: sum((one.covered or {})[name] for one in graded) for name in (SIMULATION, AUC)
        },
    )
