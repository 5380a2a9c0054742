"""From a scenario to its `Inputs`."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from rankreplay.base.batch import Batch
from rankreplay.base.errors import InputError
from rankreplay.evaluation.bidders.roster import strategy_column
from rankreplay.evaluation.clickless import LogToRead, settle_clicks, with_clicks
from rankreplay.evaluation.heads import heads_of
from rankreplay.evaluation.held_out import unvouched_policies
from rankreplay.evaluation.inputs import Inputs
from rankreplay.evaluation.scores import Scores, has_role
from rankreplay.evaluation.settings import check_settings, idle_settings
from rankreplay.logs import Log, Wanted, open_log
from rankreplay.logs.files.find import OpenedOnce
from rankreplay.logs.parts import changed, share_of, split_in_time
from rankreplay.logs.tables import roles_that_fit
from rankreplay.policies.ranker import Ranker
from rankreplay.scenario.log import LogSettings
from rankreplay.scenario.market import MOST_SLOTS
from rankreplay.scenario.schema import LOGGED, Scenario


@dataclass(frozen=True, eq=False)
class _Numbers:
    """Collects what is wanted of the log. The same thing, asked for twice, is computed once."""

    wanted: dict[str, Wanted] = field(default_factory=dict)

    def want(self, wanted: Wanted) -> str:
        """The name that it will have in `Batch.numbers`."""
        words = re.findall(r"\w+", wanted.source) if isinstance(wanted.source, str) else []
        wanted = replace(
            wanted, constants={k: v for k, v in wanted.constants.items() if k in words}
        )
        for name, known in self.wanted.items():
            if replace(known, where=wanted.where) == wanted:
                return name
        # One expression of the scenario gives several numbers where policies' constants differ.
        name = f"{wanted.where} {len(self.wanted)}" if wanted.where in self.wanted else wanted.where
        self.wanted[name] = wanted
        return name


@contextmanager
def open_inputs(
    scenario: Scenario,
    log: Any = None,
    history: Any = None,
    *,
    labels: Sequence[str] = (),
    variable: Collection[str] = (),
    untrained: Collection[str] = (),
    executor: Executor | None = None,
    allow_pickle: bool = False,
) -> Iterator[Inputs]:
    """`log` and `history` are frames that stand in for the scenario's paths. `labels` are more
    columns to keep, `variable` are constants that will take other values, and `untrained` is for
    `unvouched_policies`."""
    has_history = scenario.history is not None or history is not None
    check_settings(scenario, has_history)
    log = OpenedOnce(log)
    numbers, scores = _Numbers(), Scores(scenario, log, allow_pickle)
    scored = [name for name, policy in scenario.policies.items() if policy.ranks]
    rankers = {name: _ranker(scenario, name, numbers, scores) for name in scored}
    given = (
        _click_score(scenario, numbers),
        _rewards(scenario, numbers),
        _probabilities(scenario, numbers),
    )
    for name, one in numbers.wanted.items():
        numbers.wanted[name] = replace(one, keeps_inputs=any(c in variable for c in one.constants))

    bid_target = _bid_target(scenario, numbers)

    with ExitStack() as stack:
        read = LogToRead(scenario.log) if has_history else with_clicks(scenario, log)
        main = open_log(
            read.settings,
            log,
            wanted=numbers.wanted,
            labels=list(dict.fromkeys([*_labels(scenario, log), *scores.labels, *labels])),
            key=scenario.clicks.key,
            needs_clicks=not has_history,
            uses_price=scenario.has_auction
            or scenario.decision.metric == "revenue"
            or (None if scenario.rewards else False),
            seed=scenario.seed,
            executor=executor,
        )
        stack.enter_context(main)
        log.files = []  # A query may hold its tables in memory.
        unvouched = unvouched_policies(scenario, untrained)
        inputs = Inputs(scenario, main, None, [main], rankers, *given, unvouched, list(main.notes))
        inputs.bid_target = bid_target
        inputs.notes += idle_settings(scenario)
        if has_history:
            usable = [*(ranker.score for ranker in rankers.values()), *inputs.rewards.values()]
            optional = {
                n: replace(w, optional=True) for n, w in numbers.wanted.items() if n in usable
            }
            earlier = stack.enter_context(
                _open_history(scenario, history, optional, main, executor)
            )
            inputs.history = earlier
            inputs.opened.append(earlier)
            inputs.notes += [f"History: {note}" for note in earlier.notes]
        if read.is_clickless:
            settle_clicks(inputs, read.reward)
        if kept := scenario.clicks.unclicked_pages_kept:
            inputs.log = weighted = changed(inputs.log, partial(_undo_page_sampling, kept))
            weighted.roles |= {"weight"}
        if scenario.log.evaluate_from is not None:
            inputs.history, inputs.log = split_in_time(inputs.log, scenario.log)
        _settle_rankers(inputs)
        scores.settle(inputs)
        if scenario.holdout:
            inputs.before_holdout = inputs.log
            inputs.log = share_of(inputs.log, scenario.seed, 1 - scenario.holdout, 1)
            inputs.notes.append(f"Only the held-out {scenario.holdout:.0%} of the log is replayed.")
        inputs.drawn = {n: inputs.rankers.pop(n) for n in scored if scenario.policies[n].draws}
        yield inputs


def _labels(scenario: Scenario, log: Any) -> Iterator[str]:
    yield from (*scenario.segments, *scenario.clicks.features, *scenario.off_policy.features)
    yield from scenario.propensities.columns if scenario.propensities else ()
    yield from scenario.clicks.similar or ()
    for name in scenario.policies:
        yield from scenario.rules_of(name).max_per
    yield from strategy_column(scenario, log)
    if scenario.replays and has_role(scenario, log, "advertiser"):
        yield "advertiser"


def _click_score(scenario: Scenario, numbers: _Numbers) -> str | None:
    if scenario.clicks.score is None:
        return None
    return numbers.want(
        Wanted("clicks.score", scenario.clicks.score, "probability", constants=scenario.constants)
    )


def _bid_target(scenario: Scenario, numbers: _Numbers) -> str | float | None:
    target = scenario.bidders.target if scenario.bidders else None
    if not isinstance(target, str):
        return target
    return numbers.want(Wanted("bidders.target", target, "any", constants=scenario.constants))


def _rewards(scenario: Scenario, numbers: _Numbers) -> dict[str, str]:
    replayed: Any = ("price", "position") if scenario.replays else ()
    wanted = partial(
        Wanted,
        shown_only=True,
        constants=scenario.constants,
        empty_means_none=True,
        replayed=replayed,
    )
    return {
        name: numbers.want(wanted(f"rewards.{name}", text))
        for name, text in scenario.rewards.items()
    }


def _probabilities(scenario: Scenario, numbers: _Numbers) -> dict[str, str]:
    wanted = partial(Wanted, rule="probability", shown_only=True)
    return {
        name: numbers.want(
            wanted(f"policies.{name}.probability", given, constants=scenario.constants_of(name))
        )
        for name, policy in scenario.policies.items()
        if (given := policy.probability) is not None
    }


def _undo_page_sampling(kept: float, batch: Batch) -> Batch:
    clicked = np.maximum.reduceat(batch.click, batch.starts[:-1]) > 0
    weight = batch.per_row(np.where(clicked, 1, 1 / kept)) * batch.numbers.get("weight", 1)
    return replace(batch, numbers=batch.numbers | {"weight": weight})


def _ranker(scenario: Scenario, name: str, numbers: _Numbers, scores: Scores) -> Ranker:
    policy, auction, rules = (
        scenario.policies[name],
        scenario.auction_of(name),
        scenario.rules_of(name),
    )

    def want(where: str, source: Any, rule: Any) -> Any:
        if source is None or isinstance(source, float):
            return source
        return numbers.want(Wanted(where, source, rule, constants=scenario.constants_of(name)))

    def origin(section: str, key: str) -> str:
        own = getattr(policy, section)
        overrides = own is not None and key in own.model_fields_set
        return f"policies.{name}.{section}.{key}" if overrides else f"{section}.{key}"

    score = numbers.want(scores.wanted(name))
    bid = None if auction is None else want(origin("auction", "bid"), auction.bid, "non_negative")
    if budget := scenario.budgets_of(name):
        amount = want(origin("budgets", "amount"), budget.amount, "any")
        budget = budget.model_copy(update={"amount": amount})
    return Ranker(
        name=name,
        score=score,
        slots=policy.slots or scenario.slots or 0,
        auction=auction,
        rules=rules,
        bid="bid" if bid is None else bid,
        reserve=want(origin("auction", "reserve"), auction.reserve, "non_negative")
        if auction
        else 0.0,
        filter=want(origin("rules", "filter"), rules.filter, "finite"),
        boost=want(origin("rules", "boost"), rules.boost, "non_negative"),
        seed=scenario.seed,
        budget=budget,
        heads=tuple(map(numbers.want, heads_of(scenario, name))),
        conversion_score=want(
            f"policies.{name}.conversion_score", policy.conversion_score, "finite"
        ),
        is_answered=scenario.bidders is not None,
    )


def _settle_rankers(inputs: Inputs) -> None:
    """Fill in what only the open log can tell."""
    log, scenario = inputs.log, inputs.scenario
    deepest = log.deepest or (inputs.history.deepest if inputs.history else 0)
    if deepest > MOST_SLOTS:
        raise InputError(f"The log has position {deepest}, and the limit is {MOST_SLOTS} slots.")
    if not deepest:
        raise InputError("No row was shown, so there are no clicks to learn from. Add a [history].")
    for name, ranker in inputs.rankers.items():
        if ranker.auction and ranker.bid == "bid" and "bid" not in log.roles:
            raise InputError(
                f"Policy {name!r} runs an auction, and the log has no bid column. Name it, as in "
                '[log] columns = { bid = "max_cpc" }, or give [auction] bid.'
            )
        if ranker.budget and (missing := sorted({"advertiser", "time"} - log.roles)):
            raise InputError(
                f"Budgets need the {missing[0]} of each row. Name its column, as in "
                f'[log] columns = {{ {missing[0]} = "..." }}.'
            )
        inputs.rankers[name] = replace(
            ranker,
            slots=ranker.slots or deepest,
            in_place="request" not in log.roles,
            unvouched=name in inputs.unvouched,
        )
    inputs.rankers[LOGGED] = Ranker(LOGGED, None, deepest, scenario.auction)


def _open_history(
    scenario: Scenario,
    frame: Any,
    wanted: Mapping[str, Wanted],
    main: Log,
    executor: Executor | None,
) -> Log:
    settings = scenario.history or LogSettings()
    if not settings.columns:  # A history is most often an earlier export of the same table.
        shared = roles_that_fit(settings, frame, scenario.log.columns)
        settings = settings.model_copy(update={"columns": shared})
    return open_log(
        settings, frame, wanted=wanted, key=main.key, uses_price=False, executor=executor
    )
