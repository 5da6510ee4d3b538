"""One watch acts at a time: in a clone by a file lock, and among hosts that push by a lease in the store."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from weakref import WeakKeyDictionary

import attrs

from interlock import InterlockError, Plane
from interlock.audit import EVENTS, Event, latest
from interlock.store import Store
from interlock.tables import Table
from interlock_git.locks import Locked, file_lock, is_locked
from interlock_git.repo import repo_of
from interlock_work.agents import clone_id

LEASE_SECONDS = 30
_RENEW_SECONDS = 10
_RETRY_SECONDS = 1


@attrs.frozen
class Lease:
    clone: str  # whoever has that clone's file lock has the lease, so a restart need not wait
    until: float


LEASES = Table("land.watch", Lease, key=lambda _: ("push",))
# By store, up to when its events have been searched, and what was found.
_last_delivery = WeakKeyDictionary[Store, tuple[str, Event | None]]()


def _lock_path(plane: Plane) -> Path:
    return repo_of(plane).state_dir / "watch.lock"


def delivery_file(plane: Plane) -> Path:
    """Holds the `Watch.delivery` of this clone's last leader."""
    return repo_of(plane).state_dir / "watch.delivery"


def is_watched(plane: Plane) -> bool:
    """Whether a watch runs in this clone, or pushes from another."""
    repo = repo_of(plane)
    with plane.read() as tx:
        leases = [each for each in LEASES.scan(tx) if each.until > tx.now()]
    return is_locked(_lock_path(plane)) or any(each.clone != clone_id(repo) for each in leases)


def goes_by_request(plane: Plane) -> bool:
    """Whether finished work becomes a pull request: as the watch has it, or else as the last work did."""
    if is_watched(plane):
        return delivery_file(plane).exists() and delivery_file(plane).read_text() == "--pr"
    with plane.read() as tx:
        since, last = _last_delivery.get(plane.store, ("", None))
        last = next(latest(tx, ("work_landed", "pull_request_opened"), since=since), last)
        newest = EVENTS.scan(tx, limit=1, reverse=True)
    _last_delivery[plane.store] = newest[0].occurred_at if newest else "", last
    return last is not None and last.event_type == "pull_request_opened"


@attrs.define
class Leadership:
    plane: Plane
    among_hosts: bool
    _stack: ExitStack
    _has_lock: bool = False
    _leads: bool = False
    _asked_at: float = 0

    def leads(self) -> bool:
        """Take the lock and the lease if they are free, and renew the lease when that is due."""
        if abs(time.time() - self._asked_at) >= (_RENEW_SECONDS if self._leads else _RETRY_SECONDS):
            self._leads = False
            self._leads = self._lock() and (not self.among_hosts or self._take_lease())
            self._asked_at = time.time()
        return self._leads

    def _lock(self) -> bool:
        for wait in (0.05, 0) if not self._has_lock else ():  # `is_watched` holds it for a moment
            with suppress(Locked):
                self._stack.enter_context(file_lock(_lock_path(self.plane), wait=False))
                self._has_lock = True
                break
            time.sleep(wait)
        return self._has_lock

    def _take_lease(self) -> bool:
        clone = clone_id(repo_of(self.plane))
        for transaction in (self.plane.read, self.plane.write):  # one that stands by writes nothing
            with transaction() as tx:
                if any(each.clone != clone and each.until > tx.now() for each in LEASES.scan(tx)):
                    return False
                if transaction == self.plane.write:
                    LEASES.put(tx, Lease(clone, tx.now() + LEASE_SECONDS))
        return True

    def give_up(self) -> None:
        if self._leads and self.among_hosts:
            clone = clone_id(repo_of(self.plane))
            with suppress(InterlockError), self.plane.write() as tx:  # otherwise it lapses
                LEASES.delete(tx, *(each for each in LEASES.scan(tx) if each.clone == clone))


@contextmanager
def leadership(plane: Plane, *, among_hosts: bool) -> Iterator[Leadership]:
    with ExitStack() as stack:
        held = Leadership(plane, among_hosts, stack)
        try:
            yield held
        finally:
            held.give_up()
