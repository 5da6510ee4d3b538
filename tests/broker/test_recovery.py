"""One writer, and no lost or half-made write, however a broker ends."""

import errno
import itertools
import os
import signal
from contextlib import contextmanager
from pathlib import Path

import attrs
import pytest

from interlock import InterlockError, Plane
from interlock.errors import StoreError
from interlock_broker import broker, lifecycle
from interlock_broker.lease import home
from interlock_broker.options import Command
from interlock_git.repo import open_repo
from interlock_observe.journal import INSTANCES, OPERATIONS
from interlock_observe.policy import PolicyViolation
from interlock_observe.sessions import EVENTS, SESSIONS
from tests.broker.harness import Site, contents, file, killed, rename
from tests.support import git, intent, write

SCOPE = [*(file(access, "**") for access in ("write", "extend", "delete")), rename("**", "**")]
SCRIPT, PLAIN, FOLDER = 0o100755, 0o100644, 0o40755
MOST_STEPS = 20


def mutation(kind, n):
    """The nth request of a kind, and how it changes `contents`."""
    old, new = f"old/{n}", f"new{n}/file"
    folder = {f"new{n}": (True, FOLDER)}
    return {
        "create": ("write_file", {"path": new}, folder | {new: (b"new\n", PLAIN)}),
        "write_file": (kind, {"path": old}, {old: (b"new\n", SCRIPT)}),
        "replace_lines": (kind, {"path": old, "start_line": 2, "end_line": 2}, {old: (b"1\nnew\n", SCRIPT)}),
        "append_file": (kind, {"path": old}, {old: (b"1\n2\nnew\n", SCRIPT)}),
        "delete_file": (kind, {"path": old}, {old: None}),
        "rename_file": (
            kind,
            {"path": old, "target_path": new},
            folder | {old: None, new: (b"1\n2\n", SCRIPT)},
        ),
    }[kind]


def request(site, kind, n):
    operation, arguments, _ = mutation(kind, n)
    site.ok(operation, content="new\n", request_id=f"request {n}", **arguments)


def die_at(step, plane):
    """Arrange a real SIGKILL before the nth call that changes a file, or either side of a commit."""
    counter = itertools.count()

    def tick():
        if next(counter) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def wrap(original):
        return lambda *args, **kwargs: (tick(), original(*args, **kwargs))[1]

    for name in ("rename", "link", "mkdir", "fchmod", "fsync", "unlink", "rmdir"):
        setattr(os, name, wrap(getattr(os, name)))
    transaction = plane.store.transaction

    @contextmanager
    def watched(*, write=True):
        with transaction(write=write) as tx:
            yield tx
            if write:
                tick()
        if write:
            tick()

    plane.store.transaction = watched


@pytest.fixture
def scripts(site):
    mask = os.umask(0o022)
    write(site.root, {f"old/{n}": "1\n2\n" for n in range(MOST_STEPS)})
    for path in (site.root / "old").iterdir():
        path.chmod(0o755)
    site.admit({}, *SCOPE)
    yield
    os.umask(mask)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.usefixtures("scripts")
class TestSigkill:
    @pytest.mark.parametrize(
        "kind", ["create", "write_file", "replace_lines", "append_file", "delete_file", "rename_file"]
    )
    def test_at_each_step_recovers_to_wholly_before_or_wholly_after(self, site, kind):
        states, outcomes = [contents(site.root)], []

        def recover(n):
            """The journal decides which it is, and repeating the request then makes it happen just once."""
            site.start(f"session {n // 2}")
            if n:
                assert contents(site.root) == states[n if outcomes[-1] == "committed" else n - 1]
                request(site, kind, n - 1)
                assert contents(site.root) == states[n]

        def work():
            recover(n)
            die_at(n, site.plane)
            request(site, kind, n)

        for n in range(MOST_STEPS):
            states.append({path: held for path, held in (states[n] | mutation(kind, n)[2]).items() if held})
            died = killed(site, work)
            with site.plane.read() as tx:
                entries = [each for each in OPERATIONS.scan(tx) if each.request_id == f"request {n}"]
            outcomes.append(entries[0].state if entries else "unknown")
            if not died:
                break
        assert [state for state, _ in itertools.groupby(outcomes)] == ["unknown", "prepared", "committed"]
        recover(n + 1)
        assert len(site.accepted().accesses) == n + 1
        assert not any((home(open_repo(site.root)) / "staging").iterdir())

    def interrupt(self, site):
        """Die with a change on disk that is not committed."""

        def work():
            site.start()
            site.broker.journal.finish = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
            request(site, "write_file", 0)

        assert killed(site, work) and site.read("old/0") == b"new\n"

    def test_during_recovery_is_recovered_too(self, site):
        before = contents(site.root)
        for step in range(MOST_STEPS):
            self.interrupt(site)

            def work(step=step):
                recover = lifecycle.recover
                lifecycle.recover = lambda *args: (die_at(step, site.plane), recover(*args))[1]
                broker.Guard = lambda *_, **__: os._exit(0)
                site.start()

            if not killed(site, work):
                break
        assert 3 < step < MOST_STEPS - 1 and contents(site.root) == before
        site.start()
        request(site, "write_file", 0)
        site.accepted()

    def test_during_a_command_leaks_no_checkout(self, site):
        site.amend(file("test", "t"))

        def die():
            site.start(commands={"die": Command(("/bin/sh", "-c", f"touch left; kill -9 {os.getpid()}"))})
            site.call("run_command", name="die")

        for _ in range(2):
            assert killed(site, die)
        site.start(commands={"t": Command(("ls",))})
        assert site.ok("run_command", name="t")["stdout_tail"].split() == ["README.md", "old"]
        assert len(list(Path.home().rglob("README.md"))) == 1  # the one copy, which each run reused
        assert len(git(site.root, "worktree", "list").splitlines()) == 1
        site.accepted()

    def test_recovery_keeps_what_a_person_wrote_since(self, site):
        self.interrupt(site)
        write(site.root, {"old/0": "by hand"})
        with pytest.raises(InterlockError, match="old/0"):
            site.start()
        assert site.read("old/0") == b"by hand"


def test_a_commit_that_fails_takes_the_write_back(site, monkeypatch):
    site.serve({"a": "old"}, "a")

    def fail(*_, **__):
        raise StoreError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(site.broker.journal, "finish", fail)
        site.refused("write_file", "full", path="a", content="new", request_id="1")
    site.ok("write_file", path="a", content="new", request_id="1")
    site.accepted()


@pytest.mark.parametrize("step", range(3))
def test_a_full_disk_changes_nothing_and_says_what_to_do(site, monkeypatch, step):
    site.serve({"a": "older"}, "a")
    site.ok("write_file", path="a", content="old", request_id="0")  # the first write also names the clone
    before, calls, fsync = contents(site.root), itertools.count(), os.fsync

    def full(descriptor):
        if next(calls) == step:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", full)
    reply = site.call("write_file", path="a", content="new", request_id="1")
    assert "No space" in reply["error"] and "disk space" in reply["hint"]
    assert contents(site.root) == before and not any(site.broker.guard.disk.staging.iterdir())
    site.ok("write_file", path="a", content="new", request_id="1")
    site.accepted()


def test_a_worktree_has_one_writer_whatever_the_store(site, tmp_path):
    site.serve({"a": "a"}, "a")
    with pytest.raises(InterlockError, match="another broker"):
        site.start("second")
    with Plane.open(tmp_path / "other.db", repo=site.root) as other:
        other.admit(intent("w", "a", base=site.base))
        with pytest.raises(InterlockError, match="another broker"):
            Site(other, site.root).start()
    site.ok("write_file", path="a", content="1")


@pytest.mark.parametrize("moment", ["idle", "stage", "apply"])
@pytest.mark.parametrize("operation", ["write_file", "delete_file"])
def test_a_superseded_broker_fails_closed(site, later, monkeypatch, moment, operation):
    old = site.serve({"a": "a"}, *SCOPE)
    (home(open_repo(site.root)) / "lock").unlink()  # as on a disk whose locks do not reach other hosts
    with pytest.raises(InterlockError, match="writer lease"):
        site.start("early")

    def take_over():
        later(301)
        site.start()

    if moment == "idle":
        take_over()
    else:
        step = getattr(old.guard.disk, moment)
        monkeypatch.setattr(old.guard.disk, moment, lambda *args: (take_over(), step(*args)))
    assert not site.call(operation, broker=old, path="a", content="late")["ok"]
    assert site.read("a") == b"a"
    site.refused("read_file", "taken this worktree over", broker=old, path="a")
    assert site.ok("health")["fencing_token"] > old.journal.lease.fencing_token
    site.ok("write_file", path="a", content="new")
    site.accepted()


def test_work_carries_on_across_restarts_and_sessions(site, monkeypatch):
    site.serve({"a": ""}, file("extend", "a"))
    for session in ("s", "other", None):
        site.ok("append_file", path="a", content="x")
        site.stop()
        if session:
            site.start(session)
    assert len(site.accepted("other").accesses) == 3
    with pytest.raises(PolicyViolation, match="not as its broker left them"):
        site.accepted("s")
    with pytest.raises(InterlockError, match="exists already"):
        site.start("s")
    monkeypatch.setenv("INTERLOCK_BROKER_KEY", "another key")
    with pytest.raises(InterlockError, match="not clean"):
        site.start("third")


def forgeries(rows):
    """Each row dropped, each swapped with the next, and each with any one field changed."""
    for row, following in zip(rows, [*rows[1:], None], strict=True):
        yield [row], []
        if following and hasattr(row, "seq") and following.seq == row.seq + 1:
            yield [], [attrs.evolve(row, seq=following.seq), attrs.evolve(following, seq=row.seq)]
        for name, value in attrs.asdict(row, recurse=False).items():
            if (other := altered(name, value)) is not None:
                yield [row], [attrs.evolve(row, **{name: other})]


def altered(name, value):
    choices = {"committed": "refused", "refused": "committed", "sealed": "open", "stopped": "running"}
    if name in ("state", "coverage"):
        return choices.get(value, "tool_proxy")
    if attrs.has(type(value)):
        field = next(each for each in ("tool", "path", "root_path") if hasattr(value, each))
        return attrs.evolve(value, **{field: "x"})
    if isinstance(value, bool | dict):
        return value | {"x": 1} if isinstance(value, dict) else not value
    return None if value is None else value + {int: 100, str: "x", tuple: ("x",)}[type(value)]


def test_changing_dropping_or_reordering_any_record_is_detected(site, monkeypatch):
    site.serve({"a": "a"}, "a")
    site.ok("read_file", path="a")
    site.refused("delete_file", path="a")
    site.ok("write_file", path="a", content="1")
    site.stop()
    site.start("second")
    site.ok("read_file", path="a")
    tree = site.accepted("second").evidence.broker_expected_tree_hash
    monkeypatch.setattr("tests.broker.harness.worktree_tree", lambda _: tree)
    tried = 0
    for table in (EVENTS, SESSIONS, OPERATIONS, INSTANCES):
        with site.plane.read() as tx:
            rows = table.scan(tx)
        for gone, added in forgeries(rows):
            with site.plane.write() as tx:
                table.delete(tx, *gone)
                table.put(tx, *added)
            with pytest.raises(InterlockError):
                site.accepted("second")
            with site.plane.write() as tx:
                table.delete(tx, *added)
                table.put(tx, *rows)
            tried += 1
    assert tried > 150
    site.accepted("second")


def test_a_write_is_taken_back_without_hard_links_or_a_way_to_the_git_directory(site, monkeypatch):
    def unsupported(*_, **__):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    write(site.root, {".env": ""})
    site.admit({".gitignore": ".env\n"}, *SCOPE)
    monkeypatch.setattr(os, "link", unsupported)
    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", unsupported)
        site.start()
    assert site.root in site.broker.guard.disk.staging.parents
    site.refused("write_file", ".env", path=".gitignore", content="")
    site.ok("write_file", path="README.md", content="new")
    site.accepted()


def test_a_session_counts_only_for_its_own_worktree_and_base(site, tmp_path):
    site.serve({"a": "a"}, "a")
    with pytest.raises(PolicyViolation, match="no access"):
        site.accepted()
    site.start()
    site.ok("read_file", path="a")
    served, site.root = site.root, tmp_path / "twin"
    git(served, "worktree", "add", "-q", "--detach", site.root)
    with pytest.raises(PolicyViolation, match="Its broker served"):
        site.accepted()
    site.root, site.base = served, "b" * 40
    site.amend("a")
    with pytest.raises(PolicyViolation, match="another base"):
        site.accepted()
