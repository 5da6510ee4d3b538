"""What the store keeps of agents' unlanded work, so that checking an edit needs nobody else's disk."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

import attrs

from interlock.codec import OMIT_DEFAULT, stamp
from interlock.lifecycle.notices import NOTICES, Notice, inbox
from interlock.store import Tx
from interlock.tables import Key, Table
from interlock_git.trees import Entry
from interlock_work.agents import LOANS, Agent, dependants
from interlock_work.reviews import note_cleaned

REMEMBERED_SECONDS = 24 * 3600  # for which a file counts as read, and delivered news is kept


def renamed(data: Any, **names: str | None) -> Any:
    """A row that version 0.2 stored, under today's field names. None drops a field."""
    if not isinstance(data, dict):
        return data
    return {name: value for key, value in data.items() if (name := names.get(key, key))}


Graft = tuple[str, str]  # a commit and its copy on the target; see `commits.common_base`
Ancestor = str | Graft  # what `history.merge_base` takes as part of a history


@attrs.frozen
class Bases:
    """The commits that an agent's files are compared and merged from. `history.find_bases` finds them."""

    head: str
    tip: str  # the target's
    parents: tuple[str, ...]  # of a snapshot of the files
    merge_base: str  # what the files have in common with the target
    own_base: str  # `merge_base` plus the borrowed work: the agent's own changes start here
    inputs: tuple[str, ...] = ()  # `history.stored_inputs` at the time; if they change, these bases are stale
    holds: dict[str, str] = attrs.Factory(dict)  # by producer, the borrowed snapshot that has yet to land
    copied: tuple[str, ...] = ()  # commits whose content alone is on the target, as after a squash
    # On no branch; `ours` and `theirs` both include them to correct the merge base:
    reverts: tuple[str, ...] = ()  # each undoes a landing that the target took out, so it is unlanded again
    grafts: tuple[Graft, ...] = ()  # for the commits in `copied`
    reverted_by: str = ""  # the target's commit that last took a landing out

    @staticmethod
    def reshape(data: Any) -> Any:
        if isinstance(data, dict) and any(isinstance(each, str) for each in data.get("grafts", ())):
            # Grafts were commits; `refresh` finds them anew.
            data = data | {
                "grafts": [],
                "inputs": ["stale"],
            }
        return renamed(data, ground="merge_base", foundation="own_base", inherited="inputs")

    @property
    def made_up(self) -> tuple[Ancestor, ...]:
        return (*self.reverts, *self.grafts)

    @property
    def ours(self) -> tuple[Ancestor, ...]:
        """The agent's history, for finding a merge base."""
        return (*self.parents, *self.made_up)

    @property
    def theirs(self) -> tuple[Ancestor, ...]:
        """The target's history, for finding a merge base."""
        return (self.tip, *self.copied, *self.made_up)


@attrs.frozen
class LastCheck:
    """An agent as it was when its files were last checked. Only agents with one have versions."""

    agent: str
    worktree: str
    clone: str
    target: str
    bases: Bases
    intent_version: int  # if the intent's version changes, all its files are checked again

    @staticmethod
    def reshape(data: Any) -> Any:
        return renamed(data, standing="bases", epoch="intent_version")


# Some tables are stored under the names that version 0.2 gave them, so that its stores still open.
LAST_CHECKS = Table("agents.watches", LastCheck, key=lambda check: (check.agent,))


@attrs.frozen
class Pending:
    """An admitted edit that has not been seen on disk yet."""

    entry: Entry | None
    actor: str  # the session that is making it
    until: float  # when it stops counting, if it has still not been seen


@attrs.frozen
class Version:
    """One file that an agent has changed. An entry of None means that there is no such file."""

    agent: str
    path: str
    base: Entry | None  # in the agent's merge base
    seen: Entry | None  # on its disk
    changed_at: float = 0  # to within a minute
    pending: Pending | None = None
    borrowed: bool = False  # a producer's work changes the file, even if the agent has undone that
    problem: str = ""  # why it is not admitted; other agents' edits then need not merge with it
    rivals: tuple[str, ...] = ()  # the agents that it conflicts with

    @staticmethod
    def reshape(data: Any) -> Any:
        return renamed(data, since="changed_at", held="borrowed", source=None)

    @property
    def latest(self) -> Entry | None:
        return self.pending.entry if self.pending else self.seen

    @property
    def is_empty(self) -> bool:
        """Whether the row says nothing, and can be deleted."""
        return self.seen == self.base and not (self.pending or self.problem or self.borrowed)

    @property
    def blobs(self) -> set[str]:
        return {entry.oid for entry in (self.base, self.seen, self.latest) if entry}


VERSIONS = Table(
    "agents.versions",
    Version,
    key=lambda version: (version.agent, version.path),
    indexes={
        "path": lambda v: [(v.path,)],
        "unsettled": lambda v: [(v.agent,)] if v.pending or v.problem else [],
    },
)


@attrs.frozen
class Text:
    """A blob of a version, for hosts that lack it. Kept only in a store that hosts can share."""

    agent: str
    path: str
    oid: str
    packed: str = ""  # zlib, then base64
    masked: bool = False  # a secret was taken out


TEXTS = Table("agents.texts", Text, key=lambda text: (text.agent, text.path, text.oid))


@attrs.frozen
class SignatureChange:
    """A definition that was given another signature or, with no `new`, removed."""

    name: str  # what its callers write
    qualified: str
    old: str | None
    new: str | None


@attrs.frozen
class Footprint:
    """The names and folders by which a change to one file can conflict with a change to another."""

    agent: str
    path: str
    old: Entry | None
    new: Entry | None
    family: str  # of its language
    signatures: tuple[SignatureChange, ...] = ()
    alters: tuple[str, ...] = ()  # the names that it removes, or gives another signature
    uses: tuple[str, ...] = ()  # the names that it newly refers to
    owns: tuple[str, ...] = ()  # what nobody else may add, such as a migration's number
    symbols: tuple[str, ...] | None = None  # those that it changes, kept for `status`
    fills: tuple[str, ...] = ()  # the folders that it adds a file to
    vacates: tuple[str, ...] = ()  # folders that may be gone: a deleted file's, or a path that is now a file

    @staticmethod
    def reshape(data: Any) -> Any:
        return renamed(data, shifts="signatures")

    def terms(self) -> Iterator[Key]:
        """What it is indexed under."""
        yield from (("alters", self.family, name) for name in self.alters)
        yield from (("uses", self.family, name) for name in self.uses)
        yield from (("owns", key) for key in self.owns)
        yield from (("fills", folder) for folder in self.fills)
        yield from (("vacates", folder) for folder in self.vacates)

    def opposing_terms(self) -> Iterator[Key]:
        """The terms of the footprints that this one can conflict with."""
        opposite = {"alters": "uses", "uses": "alters", "fills": "vacates", "vacates": "fills"}
        return ((opposite.get(str(kind), kind), *rest) for kind, *rest in self.terms())


FOOTPRINTS = Table(
    "agents.footprints",
    Footprint,
    key=lambda each: (each.agent, each.path),
    indexes={"trace": Footprint.terms, "path": lambda each: [(each.path,)] if each.signatures else []},
)


@attrs.frozen
class CrossFileConflict:
    """What an agent has been asked to fix, such as its rename of a function that another now calls."""

    agent: str
    other: str  # the agent whose work it conflicts with; empty for the target
    spots: tuple[str, ...]  # as PATH:SYMBOL
    reason: str  # why the first of those conflicts


CROSS_FILE_CONFLICTS = Table(
    "agents.misfits",
    CrossFileConflict,
    key=lambda each: (each.agent, each.other),
    indexes={"other": lambda each: [(each.other,)]},
)


@attrs.frozen
class LastTest:
    """The result of the last test of an agent's work, by `land`, `test` or `watch`."""

    agent: str
    tree: str  # its files then
    reason: str  # why they did not pass
    result: str = "failed"  # or "passed", or "not_verified"
    message: str = ""  # what the agent is told of a failure
    # It fails only with these agents' changes, given as digests.
    partners: dict[str, str] = attrs.Factory(dict)


LAST_TESTS = Table("agents.setbacks", LastTest, key=lambda test: (test.agent,))


@attrs.frozen
class Approval:
    """A person's approval of one state of a worker's own changes."""

    agent: str
    content: str  # a digest of those changes
    reasons: tuple[str, ...]


APPROVALS = Table("land.approvals", Approval, key=lambda approval: (approval.agent,))


@attrs.frozen
class LastQuestions:
    """Why a worker's last `land` needed approval."""

    agent: str
    content: str  # as in `Approval`
    questions: dict[str, str]  # by reason


LAST_QUESTIONS = Table("land.questions", LastQuestions, key=lambda asked: (asked.agent,))


@attrs.frozen
class Ready:
    """An agent's word that one state of its own changes is finished."""

    agent: str
    content: str  # as in `Approval`
    since: float
    target: str = ""
    base: str = ""  # the changes were from this commit to `tree`
    tree: str = ""


READY = Table("land.ready", Ready, key=lambda mark: (mark.agent,))


class Activity(StrEnum):
    WORKING = "working"  # in the middle of a turn
    NEEDS_INPUT = "needs_input"  # its host is waiting for the person
    IDLE = "idle"
    READY = "ready"
    IN_REVIEW = "in_review"  # it has an open pull request
    LANDED = "landed"
    REVERTED = "reverted"


@attrs.frozen
class Turn:
    """What an agent's hooks last reported: that it works, needs input, or is idle.

    It is LANDED if all its work has landed since, in the middle of that turn.
    """

    agent: str
    activity: Activity
    since: float
    session: str = ""  # the host's session that reported it
    set_aside: bool = attrs.field(default=False, metadata=OMIT_DEFAULT)  # by `run`, until it works again
    # A task of `run`, from when a turn starts until its work is handed in or lands.
    unfinished: bool = attrs.field(default=False, metadata=OMIT_DEFAULT)


TURNS = Table("work.turns", Turn, key=lambda turn: (turn.agent,))


@attrs.frozen
class FileRead:
    reader: str  # an agent or, until that is enrolled, its worktree
    path: str
    at: float
    resting: bool = False  # its reader has landed, and hears nothing until it works again


READS = Table(
    "agents.premises",
    FileRead,
    key=lambda read: (read.reader, read.path),
    indexes={"path": lambda read: [] if read.resting else [(read.path,)]},
)


@attrs.frozen
class Told:
    """Something that an agent has been told, and is not to hear again."""

    agent: str
    what: str
    at: float | None = attrs.field(default=None, eq=False)  # given if it may be forgotten in time


TOLD = Table("agents.told", Told, key=lambda told: (told.agent, told.what))


@attrs.frozen
class ActiveSession:
    """A session or subagent that has worked in an agent's worktree during its present turn."""

    actor: str
    agent: str
    in_shell: bool = False


SESSIONS = Table(
    "agents.seats",
    ActiveSession,
    key=lambda session: (session.actor, session.agent),
    indexes={"agent": lambda session: [(session.agent,)]},
)


@attrs.frozen
class FirstPrompt:
    """The start of an agent's first prompt. It is only shown: unlike a task, it enters no commit."""

    agent: str
    text: str


FIRST_PROMPTS = Table("agents.errands", FirstPrompt, key=lambda prompt: (prompt.agent,))


def task_of(tx: Tx, agent: Agent) -> str:
    prompt = None if agent.task.strip() else FIRST_PROMPTS.get(tx, agent.name)
    return prompt.text if prompt else agent.task.strip()


def drop_versions(tx: Tx, *versions: Version) -> None:
    """Remove versions as they were read in this transaction, with their texts and footprints."""
    VERSIONS.delete(tx, *versions)
    TEXTS.delete(tx, *(Text(v.agent, v.path, oid) for v in versions for oid in v.blobs))
    FOOTPRINTS.delete(tx, *FOOTPRINTS.get_many(tx, map(VERSIONS.key, versions)))


def _drop_work(tx: Tx, name: str) -> None:
    drop_versions(tx, *VERSIONS.scan(tx, name))
    FOOTPRINTS.delete(tx, *FOOTPRINTS.scan(tx, name))
    LAST_CHECKS.delete(tx, *LAST_CHECKS.scan(tx, name))
    conflicts = [*CROSS_FILE_CONFLICTS.scan(tx, name), *CROSS_FILE_CONFLICTS.find(tx, "other", name)]
    CROSS_FILE_CONFLICTS.delete(tx, *conflicts)
    if not dependants(tx, name):
        LOANS.delete(tx, *LOANS.scan(tx, name))


def is_about_edits(notice: Notice) -> bool:
    """Whether `news.tell` queued it. Delivery acknowledges those; the kernel's wait for the agent."""
    return bool(notice.payload_json.get("from_edits"))


def _own_notices(tx: Tx, name: str) -> list[Notice]:
    return list(filter(is_about_edits, inbox(tx, name, pending_only=False)))


def drop_landed_work(tx: Tx, name: str) -> None:
    """Once all its work has landed, drop an agent's versions, and its reads and news older than a day."""
    _drop_work(tx, name)
    READY.delete(tx, *READY.scan(tx, name))  # or a revert would make the work ready again
    if (turn := TURNS.get(tx, name)) and turn.activity is not Activity.IDLE:  # `clean` waits for its end
        TURNS.put(tx, attrs.evolve(turn, activity=Activity.LANDED, since=tx.now(), unfinished=False))
    elif turn:
        TURNS.delete(tx, turn)
    long_ago = tx.now() - REMEMBERED_SECONDS
    reads = READS.scan(tx, name)
    READS.replace(tx, reads, (attrs.evolve(read, resting=True) for read in reads if read.at > long_ago))
    TOLD.delete(tx, *(told for told in TOLD.scan(tx, name) if told.at and told.at < long_ago))
    delivered = (notice for notice in _own_notices(tx, name) if notice.acknowledged_at)
    NOTICES.delete(tx, *(notice for notice in delivered if str(notice.acknowledged_at) < stamp(long_ago)))


def forget(tx: Tx, name: str) -> None:
    """Drop all that these tables keep of an agent."""
    _drop_work(tx, name)
    note_cleaned(tx, name)
    tables: tuple[Table[Any], ...] = (
        READS,
        LAST_TESTS,
        APPROVALS,
        LAST_QUESTIONS,
        READY,
        FIRST_PROMPTS,
        TOLD,
        TURNS,
    )
    for table in tables:
        table.delete(tx, *table.scan(tx, name))
    SESSIONS.delete(tx, *SESSIONS.find(tx, "agent", name))
    NOTICES.delete(tx, *_own_notices(tx, name))
