"""A sync as one step of the journal. The agent's own `sync` does the work, and reports here beforehand."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial

from interlock.codec import dump, load
from interlock.errors import WrongState
from interlock.plane import Plane
from interlock_broker.guard import Guard
from interlock_broker.journal import Journal, close_entry
from interlock_broker.lease import is_served
from interlock_broker.protocol import BrokerError, Reply, Request, failure
from interlock_broker.rights import Rights
from interlock_git.repo import repo_of
from interlock_git.snapshots import worktree_tree
from interlock_observe.journal import OperationRecord
from interlock_observe.policy import ObservationPolicy
from interlock_work.agents import agent_lock
from interlock_work.sync_journal import finish_sync

_PREPARE: ContextVar[Callable[[str, str, str], None] | None] = ContextVar("prepare", default=None)


def before_sync(plane: Plane, before: str, after: str, head: str) -> None:
    """Journal a sync that the broker asked for. Refuse any other that would spoil a broker's work."""
    repo = repo_of(plane)
    if prepare := _PREPARE.get():
        prepare(repo.tree(before), repo.tree(after), head)
    elif (served := is_served(repo)) or _must_be_brokered(plane):
        start = "Run" if served else "Start its broker again, and run"
        hint = f"{start} `interlock broker-call sync`, with the same options."
        raise WrongState(f"only its broker may change {repo.root}, so nothing was synced", hint=hint)


def _must_be_brokered(plane: Plane) -> bool:
    given = plane.settings.sections.get("land", {}).get("observation_policy", {})
    return load(given, ObservationPolicy, source="the setting land.observation_policy").mode == "brokered"


def got_through(plane: Plane, intent_id: str, entry: OperationRecord) -> bool:
    """Whether a sync that was cut short has happened. One that had begun on the files is finished first."""
    with agent_lock(repo := repo_of(plane), intent_id):
        finish_sync(plane, repo, intent_id)
    return (worktree_tree(repo), repo.commit("HEAD")) == (entry.post_tree_hash, entry.post_head)


def _shown(done: Reply, rights: Rights) -> Reply:
    """A sync's report, less the files that the worker may not read."""
    reply = {name: value for name, value in done.items() if name != "backup"}
    reply["files"] = list(filter(rights.may_read, done["files"]))
    for name in ("conflicts", "check"):
        reply[name] = [spot for spot in done[name] if rights.may_read(spot["path"])]
    return reply


class Syncer:
    def __init__(self, plane: Plane, guard: Guard, journal: Journal) -> None:
        self.plane, self.guard, self.journal = plane, guard, journal
        self.name = journal.attested.intent_id
        self._entry: OperationRecord | None = None

    def sync(self, request: Request, rights: Rights) -> Reply:
        if self.plane.host.hook.interlock_current_intent(plane=self.plane) != self.name:
            hint = "Pin the intent to the new commit, and start a broker on a clean worktree of it."
            raise BrokerError("only an agent from `interlock start` can sync", hint=hint)
        mark = _PREPARE.set(partial(self._prepare, request))
        try:
            done = self.plane.sync(
                with_=request.with_, without=request.without, markers=request.markers, agent=self.name
            )
            self._close(happened=True)
        finally:
            _PREPARE.reset(mark)
            self.settle()
        refusal = {} if done.synced else failure(BrokerError("the sync met conflicts", hint=done.next_step))
        return _shown(dump(done), rights) | refusal

    def _prepare(self, request: Request, before: str, after: str, head: str) -> None:
        self.guard.require(before)
        with self.plane.write() as tx:
            run_state = self.journal.check(tx)
            self._entry = self.journal.prepare(tx, run_state, request, post_tree_hash=after, post_head=head)

    def settle(self) -> None:
        """Bring the journal and the guard up to date with a sync that failed part of the way."""
        if self._entry:
            self._close(happened=got_through(self.plane, self.name, self._entry))

    def _close(self, *, happened: bool) -> None:
        if (entry := self._entry) is None:
            return
        with self.plane.write() as tx:
            self.journal.lease.check(tx)
            instance = self.journal.instance(tx)
            if instance.operation_count < entry.seq:  # else a commit that seemed to fail got through
                state = "committed" if happened else "rolled_back"
                close_entry(tx, instance, entry, self.journal.keys.broker_key, state=state)
            instance = self.journal.instance(tx)
        self.guard.adopt(instance.expected_head, instance.expected_tree_hash)
        self._entry = None
