"""The producers of each worker in a batch, which decide the merge order and where its own changes start."""

from collections.abc import Mapping, Sequence

import attrs

from interlock.lifecycle.dependencies import outgoing
from interlock.lifecycle.records import State, find
from interlock_git.snapshots import Snapshot
from interlock_git.trees import commit_tree, diff, edit_tree
from interlock_land.job import FrozenWorker, Group, Job
from interlock_work.agents import AGENTS, LOANS, landing_order, reachable
from interlock_work.history import merge_base


def order_workers(job: Job, batch: Mapping[str, FrozenWorker]) -> list[Group]:
    """The workers in merge order, each with its producers and its own base."""
    wanted, follows = {}, {}
    for name, frozen in batch.items():
        wanted[name], follows[name] = _producers(job, frozen, batch)
    needs = {name: frozenset(wanted[name].intersection(batch)) for name in batch}
    groups = []
    for names in landing_order(list(batch), needs, follows):
        needed = [
            batch[name].snapshot.commit for name in sorted(reachable(needs, names[0]).difference(names))
        ]
        snapshots = _snapshots_by_member(job, [batch[name] for name in names]) if len(names) > 1 else {}
        group = []
        for name in names:
            frozen, absent = batch[name], frozenset(wanted[name].difference(batch))
            base = _own_base(job, frozen, frozen.snapshot.commit, needed)
            if snapshots:
                own = _own_paths(job, frozen, snapshots, needed)
                base = _with_others_files(job, base, frozen.snapshot, own)
            group.append(
                attrs.evolve(frozen, base=base, needs=needs[name], absent=absent, follows=follows[name])
            )
        groups.append(tuple(group))
    return groups


def _producers(
    job: Job, frozen: FrozenWorker, batch: Mapping[str, FrozenWorker]
) -> tuple[set[str], frozenset[str]]:
    """The producers that a worker needs, in this batch or not, and the workers that it should follow."""
    # A branch that was cut from another, or merged it, depends on it, as after `sync --with`.
    others = frozen.unlanded - {frozen.snapshot.head}
    with job.plane.read() as tx:
        owners = {loan.commit: loan.producer for loan in LOANS.scan(tx)}  # its HEAD may be a borrowed commit
        heads = {name: other.snapshot.head for name, other in batch.items() if other is not frozen}
        needs = {name for name, head in heads.items() if head in others and owners.get(head, name) == name}
        is_agent = AGENTS.get(tx, frozen.name) is not None
        edges = outgoing(tx, frozen.name)
        for producer in (edge.depends_on_intent_id for edge in edges if edge.dependency_kind == "explicit"):
            record, other = find(tx, producer), AGENTS.get(tx, producer)
            done = (other and other.landed) or (record and record.state is State.COMPLETED)
            if producer in batch or not done:
                needs.add(producer)
    needs.update(frozen.bases.holds if is_agent else ())
    return needs, frozenset(edge.depends_on_intent_id for edge in edges).intersection(batch)


def _own_base(job: Job, frozen: FrozenWorker, commit: str, producers: Sequence[str]) -> str:
    """Where a worker's own changes in `commit` start: after the target's and its producers'."""
    ours = [commit, *(frozen.bases.ours if commit == frozen.snapshot.commit else ())]
    return merge_base(job.plane, ours, [*frozen.bases.theirs, *producers])


def _snapshots_by_member(job: Job, group: Sequence[FrozenWorker]) -> dict[str, set[str]]:
    """By member, its snapshot now and each earlier one that it lent."""
    with job.plane.read() as tx:
        lent = {each.name: {loan.commit for loan in LOANS.scan(tx, each.name)} for each in group}
    snapshots = {each.name: lent[each.name] & each.unlanded for each in group}
    # If ann added nothing to what she borrowed from bob, her snapshot is bob's, and counts only as his.
    taken = set().union(*snapshots.values())
    return {each.name: snapshots[each.name] | ({each.snapshot.commit} - taken) for each in group}


def _own_paths(
    job: Job, frozen: FrozenWorker, snapshots: Mapping[str, set[str]], producers: Sequence[str]
) -> set[str]:
    """The paths that one member of a group changed itself.

    If ann and bob borrowed from each other, a change belongs to the one whose snapshot first had it.
    """
    others = sorted(
        commit for member, commits in snapshots.items() if member != frozen.name for commit in commits
    )
    paths = set()
    for snapshot in snapshots[frozen.name]:
        held = [other for other in others if other != snapshot and job.repo.is_ancestor(other, snapshot)]
        paths |= {
            delta.path
            for delta in diff(job.repo, _own_base(job, frozen, snapshot, [*producers, *held]), snapshot)
        }
    return paths


def _with_others_files(job: Job, base: str, snapshot: Snapshot, own: set[str]) -> str:
    theirs = {delta.path: delta.new for delta in diff(job.repo, base, snapshot.tree) if delta.path not in own}
    return commit_tree(job.repo, edit_tree(job.repo, base, theirs), [base], "base", fixed=True)
