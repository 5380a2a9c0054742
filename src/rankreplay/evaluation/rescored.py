"""An Evaluator for the same requests with more numbers on them, which learns no basis again."""

from dataclasses import replace
from functools import partial

from rankreplay.base.batch import Batch, concat
from rankreplay.evaluation.basis import compared_pages
from rankreplay.evaluation.evaluator import Evaluator
from rankreplay.evaluation.inputs import Inputs
from rankreplay.logs.pages import LoggedPages
from rankreplay.logs.parts import Requests, changed, counted
from rankreplay.outcomes.sample import Membership, Sample


def rescored(evaluator: Evaluator, inputs: Inputs) -> Evaluator:
    """`inputs` are the evaluator's own, with further rankers and the numbers that they need."""
    basis, log = evaluator.replay, inputs.log
    inputs = replace(inputs, least_slots=evaluator.inputs.least_slots)
    if repair := basis.audit.allowance.repair:
        log = counted(log, changed(log, repair).map)
    taught = sample = _drawn_again(basis.sample, log)
    if not basis.trainer.is_replayed:
        assert inputs.history is not None
        taught = _drawn_again(basis.trainer.sample, inputs.history)
    compared, probe = map(basis.server.with_new_items, compared_pages(sample, basis.audit))
    basis = replace(
        basis,
        inputs=inputs,
        sample=sample,
        subject=replace(basis.subject, log=log, pages=sample.probe),
        compared=compared,
        probe=probe,
        trainer=replace(basis.trainer, sample=taught),
    )
    found = Evaluator(inputs, evaluator.outcomes, basis, evaluator.baseline, [])
    found.market.keep_targets_of(evaluator.market)
    return found


def _drawn_again(sample: Sample, log: Requests) -> Sample:
    batches = list(log.map(partial(_members, sample.membership)))
    return replace(sample, log=log, pages=LoggedPages(concat(batches)))


def _members(membership: Membership, batch: Batch) -> Batch:
    return LoggedPages(batch).take(membership.of(batch)).batch
