"""A repository with an intent and a broker, driven in process."""

import json
import os
import secrets
import signal
import traceback
from contextlib import ExitStack
from pathlib import Path

from interlock_broker.broker import running
from interlock_broker.options import Options, Secrets
from interlock_broker.protocol import parse
from interlock_git.repo import open_repo
from interlock_git.snapshots import worktree_tree
from interlock_observe.policy import ObservationPolicy, observe_worker
from tests.support import commit, intent, op

TOKEN = "the-worker-token"
KEYS = {
    "INTERLOCK_BROKER_TOKEN": TOKEN,
    "INTERLOCK_OBSERVATION_KEY": "the-observation-key",
    "INTERLOCK_BROKER_KEY": "the-journal-key",
}


def file(access, path, **more):
    return op(access, "file", path, **{"required": False} | more)


def rename(path, target, **more):
    return file("rename", path, metadata={"rename_to": target}, **more)


def contents(root):
    """Everything in a worktree but `.git`: files with their modes, links, and folders."""
    found = {}
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if name != ".git"]
        for path in (Path(folder, name) for name in (*inner, *names) if name != ".git"):
            held = os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()
            found[str(path.relative_to(root))] = (held, path.lstat().st_mode)
    return found


def killed(site, work):
    """Whether a child process that does `work` was killed before the end of it."""
    site.plane.close()  # connections must not cross a fork
    if (pid := os.fork()) == 0:
        try:
            work()
            os._exit(0)
        except BaseException:
            os.write(2, traceback.format_exc().encode())
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


class Site:
    def __init__(self, plane, root):
        self.plane, self.root = plane, root
        self.stack = ExitStack()

    def admit(self, files, *operations, **more):
        self.base = commit(self.root, files)
        assert self.plane.admit(intent("w", *operations, base=self.base, **more)).allowed

    def amend(self, *operations):
        assert self.plane.amend(intent("w", *operations, base=self.base)).allowed

    def start(self, session="s", **options):
        chosen = Options(
            root=str(self.root),
            intent_id="w",
            session_id=session,
            socket_path="",
            instance_id=secrets.token_hex(8),
            **options,
        )
        self.broker = self.stack.enter_context(running(self.plane.at(self.root), chosen, Secrets.from_env()))
        return self.broker

    def serve(self, files, *operations, **options):
        self.admit(files, *operations)
        return self.start(**options)

    def stop(self):
        self.stack.close()

    def call(self, operation, broker=None, confined=False, **arguments):
        line = json.dumps({"op": operation, "token": TOKEN, **arguments}).encode()
        return (broker or self.broker).handle(parse(line, TOKEN.encode()), confined)

    def ok(self, operation, **arguments):
        reply = self.call(operation, **arguments)
        assert reply["ok"], reply
        return reply

    def refused(self, operation, saying="", **arguments):
        """A refusal for the given reason, which leaves every file as it was."""
        before = contents(self.root)
        reply = self.call(operation, **arguments)
        assert (reply["ok"], reply.get("error_type")) == (False, "BrokerError"), reply
        assert saying in reply["error"], reply
        assert contents(self.root) == before
        return reply

    def read(self, path):
        return (self.root / path).read_bytes()

    def operations(self):
        return self.plane.intent("w").intent.operations

    def accepted(self, session=None):
        """Stop, and pass the `brokered` policy with the tree that git itself finds."""
        self.stop()
        tree = worktree_tree(open_repo(self.root))
        return observe_worker(
            self.plane, ObservationPolicy("brokered"), "w", self.root, tree, session_id=session
        )
