"""An agent's worktree while one event or command is handled."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

import attrs

from interlock import Plane
from interlock.errors import WrongState
from interlock.lifecycle.records import LIVE, RECORDS, Record, as_of
from interlock.store import Tx
from interlock_agents.state.tables import Standing, Watch
from interlock_git.repo import Repo
from interlock_git.text import marked_conflicts
from interlock_git.trees import SUBMODULE, Entry, entry_at
from interlock_land.agents import AGENTS, Agent
from interlock_merge.commits import common_base

VISITOR = "-"  # the actor when somebody else reads a worktree, which is no sign that its agent lives


class Moved(Exception):
    """The target or the agent changed under us, so the event starts again."""


@attrs.frozen
class Work:
    plane: Plane  # opened at the worktree
    repo: Repo
    agent: Agent
    record: Record
    watch: Watch
    actor: str = ""

    @property
    def name(self) -> str:
        return self.agent.name

    @property
    def standing(self) -> Standing:
        return self.watch.standing

    def entry(self, commit: str, path: str) -> Entry | None:
        return entry_at(self.repo, commit, path)

    def read(self, entry: Entry | None) -> bytes | None:
        return content_of(self.repo, entry)

    def adds_markers(self, path: str, entry: Entry | None) -> bool:
        """Whether this version of a file has conflict markers that are the agent's own."""
        with suppress(Unreadable):
            old, new = (
                self.read(each) or b"" for each in (self.entry(self.standing.foundation, path), entry)
            )
            return marked_conflicts(new) > marked_conflicts(old)
        return False


class Unreadable(Exception):
    """A blob that this clone does not have."""


def content_of(repo: Repo, entry: Entry | None) -> bytes | None:
    if entry is None:
        return None
    if entry.mode == SUBMODULE:
        return entry.oid.encode()
    if (found := repo.blobs([entry.oid]).get(entry.oid)) is None:
        raise Unreadable(entry.oid)
    return found


def plane_at(plane: Plane, worktree: Repo) -> Plane:
    return plane if plane.repository == worktree else plane.at(worktree.root)


def is_live(tx: Tx, name: str) -> bool:
    return bool(live_among(tx, [name]))


def live_among(tx: Tx, names: Iterable[str]) -> set[str]:
    records = RECORDS.get_many(tx, [(name,) for name in names])
    return {record.intent_id for record in records if as_of(tx, record).state in LIVE}


@attrs.frozen
class _Question:
    plane: Plane = attrs.field(eq=False)
    repo: Repo
    ours: tuple[str, ...]
    theirs: tuple[str, ...]


def shared_base(plane: Plane, repo: Repo, ours: Iterable[str], theirs: Iterable[str]) -> str:
    """What two sets of commits have in common, as landing would work it out."""
    one, other = tuple(dict.fromkeys(ours)), tuple(dict.fromkeys(theirs))
    if len(one) == 1 and one[0] in other:
        return one[0]
    question = _Question(plane, repo.main, one, other)
    if not repo.has_object(_base(question)):  # no ref holds a merge of several, so git may prune it
        _base.cache_clear()
    return _base(question)


@lru_cache(maxsize=4096)
def _base(question: _Question) -> str:
    if found := common_base(question.plane, question.ours, question.theirs):
        return found
    hint = (
        "Run `git fetch --unshallow`." if question.repo.shallow else "Start the work from the target branch."
    )
    raise WrongState("this work shares no history with its target", hint=hint)


def held_spans(work: Work) -> list[tuple[str, str]]:
    """The work taken from producers, from one commit to another, even where a later step has undone it."""
    repo, standing = work.repo.main, work.standing
    spans = [
        (shared_base(work.plane, repo, [standing.tip], [held]), held) for held in work.agent.holds.values()
    ]
    return [(old, new) for old, new in {*spans, (standing.ground, standing.foundation)} if old != new]


def producers(tx: Tx, names: Sequence[str]) -> Iterator[Agent]:
    """These agents, and all whose work they hold."""
    met, waiting = set(names), list(names)
    while waiting:
        found = AGENTS.get_many(tx, [(name,) for name in waiting])
        yield from found
        waiting = sorted({name for agent in found for name in agent.holds} - met)
        met.update(waiting)
