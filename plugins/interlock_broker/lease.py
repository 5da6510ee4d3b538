"""One writer for each worktree: a lock on this host, and a lease with a fencing token in the store."""

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import attrs

from interlock.codec import digest, stamp
from interlock.errors import StoreError
from interlock.files import write_durably
from interlock.plane import Plane
from interlock.store import Tx
from interlock.tables import Table
from interlock_broker.protocol import BrokerError
from interlock_git.locks import Locked, file_lock
from interlock_git.repo import Repo


class Superseded(BrokerError):
    code = "broker-superseded"


@attrs.frozen
class Writer:
    worktree: str
    fencing_token: int
    lock: int  # the inode of the lock that it holds
    expires_at: str
    instance_id: str | None  # the latest broker to have started here


WRITERS = Table("broker.writers", Writer, key=lambda writer: (writer.worktree,))


def home(repo: Repo) -> Path:
    """The folder for a broker's lock and staged files. It is the same whatever the store."""
    return repo.git_dir / "interlock-broker"


def is_served(repo: Repo) -> bool:
    with suppress(Locked), file_lock(home(repo) / "lock", wait=False):
        return False
    return True


@attrs.frozen
class Lease:
    worktree: str
    fencing_token: int
    seconds: int

    def check(self, tx: Tx) -> Writer:
        """A lease that has lapsed is still ours until somebody takes it."""
        writer = WRITERS.get(tx, self.worktree)
        if writer is None or writer.fencing_token != self.fencing_token:
            raise Superseded(
                "another broker has taken this worktree over", hint="Use that one, and stop this."
            )
        return writer

    def renew(self, tx: Tx, checked: Writer) -> None:
        WRITERS.put(tx, attrs.evolve(checked, expires_at=stamp(tx.now() + self.seconds)))

    def register(self, tx: Tx, instance_id: str) -> None:
        WRITERS.put(tx, attrs.evolve(self.check(tx), instance_id=instance_id))


def _identity(repo: Repo) -> str:
    """Hosts that share a store may each have a worktree at one path."""
    saved = home(repo) / "id"
    if not (saved.exists() and saved.read_text()):
        write_durably(saved, secrets.token_hex(16).encode())
    return digest([saved.read_text(), str(repo.root)])


def _take(tx: Tx, worktree: str, lock: int, seconds: int) -> Lease:
    last = WRITERS.get(tx, worktree)
    # If we hold the very lock that it held, it has ended, and there is nothing to wait for.
    if last and last.lock != lock and last.expires_at > stamp(tx.now()):
        message = f"the broker {last.instance_id} holds this worktree's writer lease until {last.expires_at}"
        raise BrokerError(message, hint="Stop it, or wait for its lease to lapse.")
    token = WRITERS.next_id(tx)
    WRITERS.put(
        tx, Writer(worktree, token, lock, stamp(tx.now() + seconds), last.instance_id if last else None)
    )
    return Lease(worktree, token, seconds)


@contextmanager
def sole_writer(plane: Plane, repo: Repo, seconds: int) -> Iterator[Lease]:
    with ExitStack() as stack:
        try:
            lock = os.fstat(stack.enter_context(file_lock(home(repo) / "lock", wait=False))).st_ino
        except Locked:
            raise BrokerError(f"another broker is serving {repo.root}", hint="Use it, or stop it.") from None
        worktree = _identity(repo)
        with plane.write() as tx:
            lease = _take(tx, worktree, lock, seconds)
        try:
            yield lease
        finally:
            with suppress(Superseded, StoreError), plane.write() as tx:
                WRITERS.put(tx, attrs.evolve(lease.check(tx), expires_at=stamp(tx.now())))
