"""Merging groups of workers one after another. Each result is a candidate for the target's next tip."""

from collections.abc import Mapping, Sequence

import attrs

from interlock_land.evidence import Step
from interlock_land.job import Group, Refusal, Result, waiting_for
from interlock_land.merge import Merger


@attrs.frozen
class Candidate:
    """The target with some workers merged."""

    commit: str
    steps: tuple[Step, ...] = ()

    @property
    def names(self) -> list[str]:
        return [step.intent_id for step in self.steps]

    def label(self, target: str) -> str:
        reordered = any(step.order for step in self.steps)
        return " + ".join([target, *self.names]) + (", in another order" if reordered else "")


# The result of merging groups one after another: for each, the candidate so far or why it is left out.
Merges = list[Candidate | dict[str, Refusal]]
Chain = list[tuple[int, Candidate]]  # the candidates in `Merges`, with their indexes


def chain_of(merges: Merges) -> Chain:
    return [(at, item) for at, item in enumerate(merges) if isinstance(item, Candidate)]


def merge_in_turn(
    merger: Merger, onto: Candidate, groups: Sequence[Group], refused: Mapping[str, Refusal], order: int = 0
) -> Merges:
    merges: Merges = []
    refused = dict(refused)
    for group in groups:
        item = _left_out(group, refused) or merge_group(merger, onto, group, order)
        merges.append(item)
        if isinstance(item, Candidate):
            onto = item
        else:
            refused |= item
    return merges


def merge_group(merger: Merger, onto: Candidate, group: Group, order: int) -> Candidate | dict[str, Refusal]:
    for worker in group:
        step = merger.merge(onto.commit, onto.names, worker, order)
        if isinstance(step, Refusal):
            return _left_out(group, {worker.name: step})
        onto = Candidate(step.commit, (*onto.steps, step))
    return onto


def _left_out(group: Group, refused: Mapping[str, Refusal]) -> dict[str, Refusal]:
    """A refusal for each member, if any member or any of their producers is refused."""
    missing = sorted(name for worker in group for name in (worker.name, *worker.needs) if name in refused)
    if not missing:
        return {}
    why = "needs approval" if refused[missing[0]].result is Result.NEEDS_APPROVAL else "did not pass"
    return {worker.name: refused.get(worker.name) or waiting_for(missing[0], why) for worker in group}
