"""A repository with a past and with agents at work, of a given size, made through the product's own verbs."""

import json
import shutil
from itertools import islice
from typing import NamedTuple

from hook_latency import PYTHON, Agent, small
from interlock import ChangeIntent, Plane, load
from interlock.audit import EVENTS, log
from memory import fill
from support import git, write


class Size(NamedTuple):
    files: int = 5000
    agents: int = 20
    history: int = 10_000  # events, and memories; the rest of the past is in proportion


SIZES = {
    "usual": Size(),
    "files": Size(files=50_000),
    "agents": Size(agents=200),
    "history": Size(history=100_000),
}
SETTINGS = 'test = "true"\n\n[memory]\nsignals_per_minute = 1000000\n'
LEASE = 90 * 86400  # so that a world which is kept stays at work
EDITS = 5  # files that each agent has changed
PER_LANDING = 4
SHARED, SHARERS, module = PYTHON.path, 3, PYTHON.module
ME, RIVAL, BROKERED, DECLARED = "me", "rival", "brokered", ("declared0", "declared1")


def source(number):
    """Ten functions, and one that calls into the file before it."""
    before = max(number - 1, 0)
    name = small(before).removesuffix(".py").replace("/", ".")
    caller = f"def run{number}(items):\n    return f{before}_0(items)\n"
    return f"from {name} import f{before}_0\n\n\n" * bool(number) + module(f"f{number}", 10) + caller


def intent(name, base, *operations, **fields):
    """Each operation is an access and a path."""
    listed = [{"access": access, "kind": "file", "identifier": path} for access, path in operations]
    return {"intent_id": name, "owner": name, "base_revision": base, "operations": listed, **fields}


class World:
    def __init__(self, folder, size):
        self.folder, self.size = folder, size
        self.root, self.scratch = folder / "repo", folder / "scratch"

    def worktree(self, name):
        return self.folder / "repo.worktrees" / name

    def agent(self, plane, name):
        """One whose hooks are answered in this process."""
        return Agent(self.worktree(name), lambda _, __, text: plane.hook("claude", text))

    def build(self):
        """Does nothing if it is built. The past is made while the repository is small, which is quicker."""
        if (built := self.folder / "built.json").exists():
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        self.root.mkdir(parents=True)
        git(self.root, "init", "-q", "-b", "main")
        git(self.root, "config", "gc.auto", "0")
        self._commit({SHARED: module("step", 500), small(0): source(0), ".interlock.toml": SETTINGS})
        with Plane.open(repo=self.root) as plane:
            self._land_agents(plane, self.size.history // 500)
            self._finish_intents(plane, self.size.history // 40)
            self._talk(plane, self.size.history // 10)
            self._top_up_events(plane)
            fill(plane, self.size.history)
            self._commit({small(number): source(number) for number in range(1, self.size.files)})
            self._start_agents(plane)
            plane.init(agent=["claude"])
        built.write_text(json.dumps(self.size._asdict()))

    def _commit(self, files):
        write(self.root, files)
        git(self.root, "-c", "core.bigFileThreshold=1", "add", "-A")  # into one pack, as in a clone
        git(self.root, "commit", "-qm", "Add modules")

    def _land_agents(self, plane, count):
        """Each reads, edits and lands. One of each landing keeps its worktree, and the rest are cleaned."""
        names = (f"past{number}" for number in range(count))
        while batch := list(islice(names, PER_LANDING)):
            for name in batch:
                plane.start(name, task=f"The work of {name}")
                agent = self.agent(plane, name)
                agent.call("", "PostToolUse", "Read", file_path=str(agent.folder / small(0)))
                agent.create("", f"past/{name}.py", module(name, 3))
                plane.who_am_i(agent_id=name)
                agent.call("", "Stop", "")
            assert not plane.land(batch).not_landed
            assert len(plane.clean(batch[1:]).removed) == len(batch[1:])

    def _finish_intents(self, plane, pairs):
        """A producer amends what a consumer reads, and completes. The consumer is told, and gives up."""
        base = git(self.root, "rev-parse", "HEAD")
        for number in range(pairs):
            producer, consumer, path = f"made{number}", f"used{number}", small(number % 50)
            for each in (intent(producer, base, ("write", path)), intent(consumer, base, ("read", path))):
                assert plane.admit(load(each, ChangeIntent)).allowed
            assert plane.amend(load(intent(producer, base, ("write", "NEWS")), ChangeIntent)).allowed
            (notice,) = plane.notices(consumer)
            if number % 2:
                plane.ack_notice(notice.id)
            plane.complete(producer)
            plane.release_intent(consumer)

    def _talk(self, plane, count):
        """A tenth are broadcasts, and a tenth are for the agent that is timed, who has read them all."""
        for number in range(count):
            to = {0: "*", 1: ME}.get(number % 10, f"past{number // 50}")
            sent = plane.signal(to, f"Step {number} is done", sender_id=f"past{number % (count // 50)}")
            if to in ("*", ME):
                plane.ack_signals((sent.id,), agent_id=ME)

    def _top_up_events(self, plane):
        with plane.write() as tx:
            for number in range(EVENTS.scan(tx, limit=1, reverse=True)[0].id, self.size.history):
                name = f"made{number % 100}"
                log(tx, "intent_heartbeat", name, name, {"lease_seconds": 900})

    def _start_agents(self, plane):
        """All but the brokered one have changed five files, and a few have changed the shared one."""
        names = [ME, RIVAL, *DECLARED]
        others = [f"agent{number}" for number in range(self.size.agents - len(names) - 1)]
        for number, name in enumerate([*names, *others]):
            files = [small(EDITS * number + each) for each in range(EDITS)]
            scope = files if name in DECLARED else ()
            assert plane.start(name, task=f"The work of {name}", scope=scope, lease_seconds=LEASE).started
            for path in files:
                self.agent(plane, name).edit("", path, 1, 1000)
        for number, name in enumerate(others[:SHARERS]):
            self.agent(plane, name).edit("", SHARED, 100 + 150 * number, 1000)
        assert plane.start(BROKERED, scope=["src/p49/**"], lease_seconds=LEASE).started

    def state_mb(self):
        """The store, and all else that Interlock keeps in the git directory."""
        files = [file for file in (self.root / ".git/interlock").rglob("*") if file.is_file()]
        store = sum(file.stat().st_size for file in files if file.name.startswith("plane.db"))
        return store / 2**20, (sum(file.stat().st_size for file in files) - store) / 2**20
