"""One landing that has happened, and where in the target's history it is."""

from collections.abc import Sequence
from itertools import pairwise

import attrs

from interlock_git.ancestry import line_of_descent
from interlock_git.history import message_of
from interlock_git.repo import Repo
from interlock_work.agents import Landed


@attrs.frozen
class PastLanding:
    """One worker's change, from `base` to `snapshot`."""

    name: str
    base: str
    snapshot: str
    commit: str  # the target's, once it had the change. In a squash of several, it has others' too.
    onto: str = ""  # the target's before that, if known
    parts: tuple[Landed, ...] = ()  # as an agent's row has it: a rebase gives one for each commit
    batch: str = ""  # the tip that `land` reported


def subject_of(repo: Repo, commit: str) -> str:
    return message_of(repo, commit).decode(errors="replace").partition("\n")[0]


def continues(repo: Repo, one: Landed, other: Landed) -> bool:
    """Whether both came in one squash, or one after the other in a rebase."""
    if not (one.copied and other.copied) or one.commit == other.commit:
        return one.commit == other.commit
    if not all(map(repo.has_object, (one.after, one.commit, other.after, other.commit))):
        return False
    is_rebased = all(subject_of(repo, each.after) == subject_of(repo, each.commit) for each in (one, other))
    return is_rebased and repo.parents(other.commit) == [one.commit]


def from_parts(repo: Repo, name: str, parts: Sequence[Landed]) -> PastLanding | None:
    """None if git has pruned its commits."""
    base, snapshot, commit = parts[0].before, parts[-1].after, parts[-1].commit
    if not all(map(repo.has_object, (base, snapshot))):
        return None
    if parts[-1].copied or not repo.is_ancestor(snapshot, commit):
        onto = next(iter(repo.parents(parts[0].commit)), "")
        return PastLanding(name, base, snapshot, commit, onto, tuple(parts))
    # `commit` may be the end of a batch. The work joined that by a merge, or else by a fast-forward.
    line = line_of_descent(repo, snapshot, commit)
    merges = (each for each in reversed(line) if snapshot in repo.parents(each)[1:])
    within_another = (each for parent, each in pairwise(line) if parent != repo.parents(each)[0])
    merge = next(merges, None) or next(within_another, None)
    onto = repo.parents(merge)[0] if merge else ""
    return PastLanding(name, base, snapshot, merge or snapshot, onto, tuple(parts))
