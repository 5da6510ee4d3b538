"""One run of the broker: each request is checked, carried out and recorded."""

import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any

from interlock.errors import InterlockError, WrongState, nearest
from interlock.lifecycle.leases import kept_alive
from interlock.lifecycle.records import Record, State
from interlock.model.intent import Access, Kind, Resource
from interlock.plane import Plane
from interlock.tables import sharing_rows
from interlock_broker import commands, lifecycle
from interlock_broker.disk import Disk
from interlock_broker.guard import Guard, OutsideChange
from interlock_broker.journal import Journal
from interlock_broker.lease import Superseded, home, sole_writer
from interlock_broker.mutations import Amended, Mutator, Plan, Planner
from interlock_broker.options import Options, Secrets
from interlock_broker.protocol import MUTATIONS, PROTOCOL, READS, BrokerError, Reply, Request, failure
from interlock_broker.reads import Answer, Reader
from interlock_broker.rights import Rights
from interlock_broker.syncing import Syncer
from interlock_git.repo import repo_of
from interlock_observe.access import Observed
from interlock_work.refresh import admit_write

MAX_COMMANDS = 4
_KEPT_REPLIES, _KEPT_BYTES = 32, 16 * 2**20
_TRIES = 8


class Conflicting(BrokerError):
    code = "edit-conflict"


def _content_size(replies: Iterable[Reply]) -> int:
    return sum(sys.getsizeof(reply.get("content")) for reply in replies)


class Broker:
    def __init__(self, plane: Plane, options: Options, guard: Guard, journal: Journal) -> None:
        self.plane, self.options, self.guard, self.journal = plane, options, guard, journal
        self._mutator = Mutator(plane, guard, journal)
        self._syncer = Syncer(plane, guard, journal)
        self._lock = threading.Lock()
        self._rights: Rights | None = None
        self._replies: dict[str, Reply] = {}  # for replay, as the store keeps no file's content
        self._running: dict[str, str] = {}  # the operation of each request that runs without the lock
        self._stopped = False

    def handle(self, request: Request, confined: bool = False) -> Reply:
        """Safe from any thread. It never raises: a failure is a reply too."""
        try:
            with self._lock, sharing_rows():
                rights, reply = self._start_request(request)
                if reply is None:
                    with self._recording_refusal(request):
                        reply = self._dispatch(request, rights, confined)
            return {"ok": True, "request_id": request.request_id} | reply
        except Exception as error:
            return failure(error)

    def _intent(self) -> Record:
        with self.plane.read() as tx:
            return self.journal.check(tx).record

    def _reconcile(self) -> None:
        self._mutator.reconcile()
        self._syncer.settle()

    def _check(self) -> Rights:
        if self._stopped:
            raise BrokerError("the broker is stopping", hint="Repeat the request when it has started again.")
        self._reconcile()
        try:
            record = self._intent()
        except WrongState:
            lifecycle.revive(self.plane, self.options.intent_id, [State.EXPIRED, State.BLOCKED])
            record = self._intent()
        self.guard.check()
        if self._rights is None or self._rights.record.intent != record.intent:
            self._rights = Rights(self.plane, record)
        self._rights.record = record
        return self._rights

    def _start_request(self, request: Request) -> tuple[Rights, Reply | None]:
        """The worker's rights now, and the reply if the request has had one."""
        rights = self._check()
        if request.request_id in self._running:
            raise BrokerError("this request_id is still running", hint="Repeat it later to get its reply.")
        with self.plane.read() as tx:
            earlier = self.journal.earlier(tx, request)
        if earlier and earlier.state != "committed":
            raise BrokerError(
                f"this request_id was refused: {earlier.error}", hint="Try again with a new one."
            )
        return rights, (earlier.response_json or self._replies.get(request.request_id)) if earlier else None

    @contextmanager
    def _recording_refusal(self, request: Request) -> Iterator[None]:
        try:
            yield
        except BrokerError as error:
            if not isinstance(error, OutsideChange):  # that is not the request's fault, so it may be repeated
                with suppress(InterlockError):
                    self._reconcile()
                    cause = error.message.partition("\n")[0]  # the rest quotes files
                    self._record(request, [], state="refused", error=cause)
            raise

    def _record(self, request: Request, accesses: Sequence[Observed], **outcome: Any) -> None:
        with self.plane.write() as tx:
            self.journal.record(tx, request, accesses, **outcome)

    def _dispatch(self, request: Request, rights: Rights, confined: bool) -> Reply:
        if request.op in MUTATIONS:
            return self._mutate(request, rights)
        if request.op in READS:
            reader = Reader(self.guard, rights, self.options)
            return self._record_answer(request, getattr(reader, request.op)(request))
        if request.op == "search_text":
            return self._record_answer(request, self._search(request, rights))
        if request.op == "run_command":
            return self._record_answer(request, self._run(request, rights, confined))
        if request.op == "sync":
            return self._record_answer(request, (self._syncer.sync(request, rights), []))
        return self._health()

    def _health(self) -> Reply:
        with self.plane.write() as tx:
            self.journal.renew(tx, self.journal.check(tx))
        return {
            "protocol": PROTOCOL,
            "intent_id": self.options.intent_id,
            "session_id": self.options.session_id,
            "broker_instance_id": self.options.instance_id,
            "fencing_token": self.journal.lease.fencing_token,
            "root": self.options.root,
            "tree": self.guard.tree.id,
        }

    def _search(self, request: Request, rights: Rights) -> Answer:
        files = self.guard.tree.files.copy()
        with self._unlocked(request):
            paths = Reader(self.guard, rights, self.options).scan(request, files)
        return Reader(self.guard, self._check(), self.options).search_text(request, paths)

    def _record_answer(self, request: Request, answer: Answer) -> Reply:
        reply, accesses = answer
        self._record(request, accesses, state="committed")
        self._replies[request.request_id] = reply
        while len(self._replies) > _KEPT_REPLIES or _content_size(self._replies.values()) > _KEPT_BYTES:
            del self._replies[next(iter(self._replies))]
        return reply

    def _mutate(self, request: Request, rights: Rights) -> Reply:
        plane, name = self.plane, self.options.intent_id
        ask_plugins = partial(plane.host.hook.interlock_admit_edit, plane=plane, intent_id=name)
        for _ in range(_TRIES):
            plan: Plan = getattr(Planner(self.guard, rights, self.options), request.op)(request)
            if plan.grant.contingent:
                rights.promote(plan.effect.path, plan.grant.contingent)
            elif denial := ask_plugins(files=plan.files) or admit_write(plane, name, plan.files):
                hint = "Here, a sync is the `sync` request: `interlock broker-call sync`, with those options."
                raise Conflicting(denial, hint=hint)
            else:
                with suppress(Amended):
                    self._mutator.carry_out(request, rights.record, plan)
                    return plan.reply | self._news(list(plan.edits))
            rights = self._check()
        raise BrokerError("the intent keeps changing", hint="Try again when it has settled.")

    def _news(self, paths: list[str]) -> Reply:
        try:
            told = self.plane.host.hook.interlock_news(
                plane=self.plane, intent_id=self.options.intent_id, paths=paths
            )
        except Exception as error:  # the change is made, and the reply must say so
            self.plane.progress(f"could not gather news: {error}")
            return {}
        return {"news": lines} if (lines := [line for each in told for line in each]) else {}

    def _run(self, request: Request, rights: Rights, confined: bool) -> Answer:
        allowed = self.options.commands
        if request.name not in allowed:
            hint = (
                nearest(request.name[:60], allowed) if allowed else "The operator lists them with --commands."
            )
            raise BrokerError(f"{request.name[:60]!r} is not an allowed command", hint=hint)
        rights.require_testing()
        if list(self._running.values()).count(request.op) >= MAX_COMMANDS:
            raise BrokerError(f"{MAX_COMMANDS} commands are running", hint="Wait for one to end.")
        policy = self.options.confined_command_sandbox if confined else self.options.command_sandbox
        frozen = commands.freeze(self.guard)
        with self._unlocked(request), kept_alive(self.plane, [self.options.intent_id]):
            reply = commands.run(
                self.plane, self.guard, frozen, allowed[request.name], policy, self.journal.keys
            )
        self._check()
        details = {"command": True, "returncode": reply["returncode"], "snapshot_tree": frozen.tree}
        return reply, [Observed(Access.TEST, Resource(Kind.CONFIG, request.name), metadata=details)]

    @contextmanager
    def _unlocked(self, request: Request) -> Iterator[None]:
        """Let other requests run meanwhile."""
        self._running[request.request_id] = request.op
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()
            del self._running[request.request_id]

    def close(self) -> None:
        """Seal the session: as complete only if nothing was changed outside the broker."""
        with self._lock, suppress(Superseded):
            self._stopped = True
            self._reconcile()
            try:
                complete = not self.guard.full_scan()
            except (InterlockError, OSError):
                complete = False
            with self.plane.write() as tx:
                lifecycle.stop(tx, self.journal, complete=complete)
            if not complete:
                self.plane.progress(
                    "The worktree was changed outside the broker, so the session is incomplete."
                )


@contextmanager
def running(plane: Plane, options: Options, keys: Secrets) -> Iterator[Broker]:
    """A broker for the plane's worktree. If an earlier one was killed, its work is recovered first."""
    repo = repo_of(plane)
    lifecycle.revive(plane, options.intent_id, [State.EXPIRED, State.BLOCKED, State.COMPLETED])
    with plane.read() as tx:
        _, base = lifecycle.pinned(tx, options.intent_id)
    with ExitStack() as stack:
        lease = stack.enter_context(sole_writer(plane, repo, options.writer_lease_seconds))
        disk = stack.enter_context(closing(Disk(repo.root, home(repo))))
        last = lifecycle.recover(plane, lease, disk, keys.broker_key)
        head = lifecycle.expected_head(plane, repo, last, options.intent_id, base)
        landed = partial(lifecycle.landed_commit, plane, options.intent_id)
        guard = stack.enter_context(closing(Guard(repo, disk, head, landed, notify=options.watch == "auto")))
        journal = lifecycle.register(plane, options, keys, lease, guard, last)
        yield stack.enter_context(closing(Broker(plane, options, guard, journal)))
