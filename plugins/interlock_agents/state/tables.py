"""What the store keeps of agents' unlanded work, so that judging an edit needs nobody else's disk."""

from collections.abc import Iterator

import attrs

from interlock.codec import stamp
from interlock.lifecycle.notices import NOTICES, Notice, inbox
from interlock.store import Tx
from interlock.tables import Key, Table
from interlock_git.trees import Entry
from interlock_land.agents import LOANS, Agent, dependants


@attrs.frozen
class Standing:
    """Where an agent's files sit in history."""

    head: str
    inherited: tuple[str, ...]  # as `interlock_land.agents.inherited` gave them
    parents: tuple[str, ...]  # the commits whose work is in the files
    tip: str  # the target's
    ground: str  # what the files have in common with the target
    foundation: str  # the same, with the work taken from producers: the agent's own changes start here


@attrs.frozen
class Watch:
    """An agent as it was when its work was last judged."""

    agent: str
    worktree: str
    clone: str
    target: str
    standing: Standing
    epoch: int  # its intent's version; under any other, the work is judged afresh


WATCHES = Table("agents.watches", Watch, key=lambda watch: (watch.agent,))


@attrs.frozen
class Pending:
    """An admitted edit that has not been seen on disk yet."""

    entry: Entry | None
    actor: str
    until: float


@attrs.frozen
class Version:
    """One file that an agent has changed. An entry of None means that there is no such file."""

    agent: str
    path: str
    base: Entry | None  # in the agent's ground
    seen: Entry | None  # on its disk
    since: float = 0
    pending: Pending | None = None
    source: str | None = None  # the path that it was renamed from
    held: bool = False  # work that it took from a producer changes the file
    problem: str = ""  # why it is unadmitted; nobody else is then held to it
    rivals: tuple[str, ...] = ()  # the agents that `problem` is about

    @property
    def latest(self) -> Entry | None:
        return self.pending.entry if self.pending else self.seen

    @property
    def idle(self) -> bool:
        return self.seen == self.base and not (self.pending or self.problem or self.held)

    @property
    def blobs(self) -> set[str]:
        return {entry.oid for entry in (self.base, self.seen, self.latest) if entry}


VERSIONS = Table(
    "agents.versions",
    Version,
    key=lambda version: (version.agent, version.path),
    indexes={
        "path": lambda v: [(path,) for path in (v.path, v.source) if path],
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
class Shift:
    """A definition that was given another signature or, with no `new`, removed."""

    name: str  # what its users call it
    qualified: str
    old: str | None
    new: str | None


@attrs.frozen
class Footprint:
    """What one changed file means for other files."""

    agent: str
    path: str
    old: Entry | None
    new: Entry | None
    family: str  # of its language
    shifts: tuple[Shift, ...] = ()
    alters: tuple[str, ...] = ()  # the names that it removes or re-signs
    uses: tuple[str, ...] = ()  # the names that it newly refers to
    owns: tuple[str, ...] = ()  # what nobody else may add, such as a migration's number
    symbols: tuple[str, ...] | None = None  # those that it changes, kept for `status`
    fills: tuple[str, ...] = ()  # the folders that it adds a file to
    vacates: tuple[str, ...] = ()  # what may be no folder now: a deleted file's, or a new file's own path


def traces(each: Footprint) -> Iterator[Key]:
    yield from (("alters", each.family, name) for name in each.alters)
    yield from (("uses", each.family, name) for name in each.uses)
    yield from (("owns", key) for key in each.owns)
    yield from (("fills", folder) for folder in each.fills)
    yield from (("vacates", folder) for folder in each.vacates)


FOOTPRINTS = Table(
    "agents.footprints",
    Footprint,
    key=lambda each: (each.agent, each.path),
    indexes={"trace": traces, "path": lambda each: [(each.path,)] if each.shifts else []},
)


@attrs.frozen
class Misfit:
    """Conflicts across files that an agent has been asked to mend."""

    agent: str
    other: str  # the agent whose work they are with; empty for the target
    spots: tuple[str, ...]  # as PATH:SYMBOL
    reason: str  # the first one's


MISFITS = Table(
    "agents.misfits", Misfit, key=lambda m: (m.agent, m.other), indexes={"other": lambda m: [(m.other,)]}
)


@attrs.frozen
class Setback:
    """The files that failed their tests when an agent was last to land."""

    agent: str
    tree: str
    reason: str


SETBACKS = Table("agents.setbacks", Setback, key=lambda setback: (setback.agent,))


REMEMBERED = 24 * 3600  # seconds for which a read stays a premise


@attrs.frozen
class Premise:
    reader: str  # an agent or, until that is enrolled, its worktree
    path: str
    at: float
    resting: bool = False  # its reader has landed, and hears nothing until it works again


PREMISES = Table(
    "agents.premises",
    Premise,
    key=lambda p: (p.reader, p.path),
    indexes={"path": lambda p: [] if p.resting else [(p.path,)]},
)


@attrs.frozen
class Told:
    agent: str
    what: str
    at: float | None = attrs.field(default=None, eq=False)  # given if it may be forgotten in time


TOLD = Table("agents.told", Told, key=lambda told: (told.agent, told.what))


@attrs.frozen
class Seat:
    """A session or subagent that has worked in an agent's worktree during its present turn."""

    actor: str
    agent: str
    in_shell: bool = False


SEATS = Table(
    "agents.seats", Seat, key=lambda s: (s.actor, s.agent), indexes={"agent": lambda s: [(s.agent,)]}
)


@attrs.frozen
class Errand:
    """The start of an agent's first prompt. It is only shown: unlike a task, it enters no commit."""

    agent: str
    text: str


ERRANDS = Table("agents.errands", Errand, key=lambda errand: (errand.agent,))


def task_of(tx: Tx, agent: Agent) -> str:
    errand = None if agent.task.strip() else ERRANDS.get(tx, agent.name)
    return errand.text if errand else agent.task.strip()


def drop_versions(tx: Tx, *versions: Version) -> None:
    """Remove versions as they were read in this transaction, with all that hangs on them."""
    VERSIONS.delete(tx, *versions)
    TEXTS.delete(tx, *(Text(v.agent, v.path, oid) for v in versions for oid in v.blobs))
    FOOTPRINTS.delete(tx, *FOOTPRINTS.get_many(tx, map(VERSIONS.key, versions)))


def _drop_work(tx: Tx, name: str) -> None:
    drop_versions(tx, *VERSIONS.scan(tx, name))
    FOOTPRINTS.delete(tx, *FOOTPRINTS.scan(tx, name))
    WATCHES.delete(tx, *WATCHES.scan(tx, name))
    MISFITS.delete(tx, *MISFITS.scan(tx, name), *MISFITS.find(tx, "other", name))
    if not dependants(tx, name):
        LOANS.delete(tx, *LOANS.scan(tx, name))


def is_ours(notice: Notice) -> bool:
    """Whether it is news of edits, which needs no acknowledging, rather than the kernel's."""
    return bool(notice.payload_json.get("from_edits"))


def _own_notices(tx: Tx, name: str) -> list[Notice]:
    return list(filter(is_ours, inbox(tx, name, pending_only=False)))


def carry_over(tx: Tx, name: str, version: int) -> None:
    """What was judged under a version of the intent still holds under the next, which only permits more."""
    if (watch := WATCHES.get(tx, name)) and watch.epoch == version:
        WATCHES.put(tx, attrs.evolve(watch, epoch=version + 1))


def retire(tx: Tx, name: str) -> None:
    """All of an agent's work has landed. It is to cost the others nothing, and what is a day old goes."""
    _drop_work(tx, name)
    long_ago = tx.now() - REMEMBERED
    premises = PREMISES.scan(tx, name)
    PREMISES.replace(tx, premises, (attrs.evolve(p, resting=True) for p in premises if p.at > long_ago))
    TOLD.delete(tx, *(told for told in TOLD.scan(tx, name) if told.at and told.at < long_ago))
    delivered = (notice for notice in _own_notices(tx, name) if notice.acknowledged_at)
    NOTICES.delete(tx, *(notice for notice in delivered if str(notice.acknowledged_at) < stamp(long_ago)))


def forget(tx: Tx, name: str) -> None:
    """Drop all that is kept of an agent's edits."""
    _drop_work(tx, name)
    PREMISES.delete(tx, *PREMISES.scan(tx, name))
    SETBACKS.delete(tx, *SETBACKS.scan(tx, name))
    ERRANDS.delete(tx, *ERRANDS.scan(tx, name))
    TOLD.delete(tx, *TOLD.scan(tx, name))
    SEATS.delete(tx, *SEATS.find(tx, "agent", name))
    NOTICES.delete(tx, *_own_notices(tx, name))
