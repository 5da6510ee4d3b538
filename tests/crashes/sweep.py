"""Kills a verb, or fills the disk, at each of its steps. The same command must then end as if neither had.

    python -m tests.crashes.sweep kill [--sample N] [SCENE...]
    unshare -rm python -m tests.crashes.sweep fill [--sample N] [SCENE...]

A step is a write to the store, a change of a file, or the start of a program. A first run shows which steps
change what is on the disk, and only those are tried. A verb is also killed just after it has started such a
program, which then outlives it. `fill` mounts a small tmpfs.
"""

import argparse
import itertools
import json
import os
import pkgutil
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import attrs

from interlock import Plane, launch
from interlock.host import first_party
from tests.crashes.scenes import SCENES, make_world
from tests.support import git, write

ONLY_ONCE = ("work_landed", "work_undone", "pull_request_opened")
NAMES_THE_CAUSE = re.compile(r"(?i)no space (is )?left|disk is full|out of diskspace")
GIVES_A_NEXT_STEP = re.compile(r"(?i)free (some )?disk space")
NEVER = -1  # as the step to strike at. The state of the disk is then noted at each.
SECONDS = 180  # after which a command counts as hung


@attrs.frozen
class Done:
    status: int
    output: str
    steps: list[list]  # each with the state of the disk before it


def step_of(event, details):
    if event in ("subprocess.Popen", "sweep.started"):
        return f"{event} {' '.join(map(str, details[1]))[:120]}"
    if event == "open":
        is_writing = details[2] & os.O_CREAT and not isinstance(details[0], int)
        return is_writing and not str(details[0]).startswith("/dev/null") and f"open {details[0]}"
    return event in ("os.rename", "os.link", "os.remove", "sweep.write") and f"{event} {details[:1]}"


def follow_steps(at_step):
    begin, start = Plane.write, subprocess.Popen.__init__

    def started(child, *args, **options):
        start(child, *args, **options)
        sys.audit("sweep.started", None, child.args)

    Plane.write = lambda plane: sys.audit("sweep.write") or begin(plane)
    subprocess.Popen.__init__ = started
    sys.addaudithook(lambda event, details: (step := step_of(event, details)) and at_step(step))


@attrs.frozen
class Sweep:
    top: Path  # all that Interlock may write to
    saved: Path
    fault: str

    def strike(self):
        if self.fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        with suppress(OSError):
            filler = os.open(self.top / "filler", os.O_WRONLY | os.O_APPEND)
            while True:
                os.write(filler, bytes(1 << 16))

    def state(self):
        """No later command reads a temporary file, a lock, or an object that nothing leads to."""
        unread, found = ("tmp", "objects", "locks") if self.fault == "kill" else (), []
        for folder, folders, names in os.walk(self.top):
            folders[:] = [name for name in folders if name not in unread]
            for name in names:
                with suppress(FileNotFoundError):
                    if (facts := os.lstat(f"{folder}/{name}")).st_size and not name.endswith("-shm"):
                        found.append((folder, name, facts.st_size, facts.st_mtime_ns))
        return hash(frozenset(found))

    def worth_trying(self, steps):
        """The numbers of those just before a change. For a kill, also before the start of its program."""
        found = {0}
        for number, ((step, state), (_, following)) in enumerate(itertools.pairwise([*steps, ("", None)])):
            if state != following and not step.startswith("sweep.started"):
                found.add(number)
            elif state != following:
                found |= {number - 1, number} if self.fault == "kill" else {number - 1}
        # Removing or renaming a file needs no room.
        return sorted(n for n in found if self.fault == "kill" or not n or not steps[n][0].startswith("os."))

    def interlock(self, command, struck_at=None):
        """In a fork, which spares it the imports."""
        with tempfile.TemporaryFile(dir=self.saved) as out, tempfile.TemporaryFile(dir=self.saved) as steps:
            if not (child := os.fork()):
                try:
                    self._become(command, struck_at, out.fileno(), steps.fileno())
                finally:
                    traceback.print_exc()
                    os._exit(70)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            out.seek(0), steps.seek(0)
            return Done(status, out.read().decode(), list(map(json.loads, steps)))

    def _become(self, command, struck_at, out, steps):
        numbers, states = itertools.count(), [0]

        def at_step(step):
            if struck_at == NEVER and not step.startswith("sweep.started"):
                states.append(self.state())
            os.write(steps, f"{json.dumps([step, states[-1]])}\n".encode())
            if next(numbers) == struck_at:
                self.strike()

        os.dup2(os.open(os.devnull, os.O_RDONLY), 0), os.dup2(out, 1), os.dup2(out, 2)
        os.chdir(self.top / "repo")
        signal.alarm(SECONDS)
        follow_steps(at_step)
        sys.argv[1:] = shlex.split(command)
        try:
            launch.run("cli")
        except SystemExit as ended:
            if isinstance(ended.code, str):
                print(ended.code, flush=True)
            os._exit(1 if isinstance(ended.code, str) else ended.code)

    def save(self, name):
        subprocess.run(["cp", "-a", self.top, self.saved / name], check=True)

    def restore(self, name):
        for each in self.top.iterdir():
            shutil.rmtree(each) if each.is_dir() else each.unlink()
        subprocess.run(["cp", "-a", f"{self.saved / name}/.", self.top], check=True)

    def files(self):
        found = [*self.top.glob("repo/**/*"), *self.top.glob("repo.worktrees/**/*")]
        return {str(p): p.read_bytes() for p in found if ".git" not in p.parts and p.is_file()}

    def outcome(self, scene, done):
        for command in scene.then:
            done = self.interlock(command)
        repo, found = self.top / "repo", {"says it": scene.says in done.output}
        for folder in (repo, *self.top.glob("repo.worktrees/*/")):
            found[f"git status in {folder.name}"] = git(folder, "status", "--porcelain")
        for branch in git(self.top / "origin.git", "branch", "--format=%(refname)").split():
            found[f"origin's {branch}"] = git(self.top / "origin.git", "log", "--format=%T %s", branch)
        found["main"] = git(repo, "log", "--topo-order", "--format=%T %s", "main")
        found["fsck"] = git(repo, "fsck", "--no-dangling", "--connectivity-only")
        events = Counter(each["event_type"] for each in json.loads(self.interlock("audit").output)["events"])
        found["events"] = [events[kind] for kind in ONLY_ONCE]
        for each in json.loads(self.interlock("status --json").output)["agents"]:
            found[f"status of {each['name']}"] = each["can_land"], each["obstacle"], each["holds"]
        return found | self.files()

    def problems(self, name, sample):
        scene = SCENES[name]
        self.restore("world")
        for command in scene.given:
            if command.startswith("!"):
                subprocess.run(command[1:], shell=True, cwd=self.top / "repo", check=True)
            else:
                assert (done := self.interlock(command)).status in (0, 2), done.output
        self.save(name)
        self.restore(name)
        before, clean = self.files(), self.interlock(scene.command, NEVER)
        right = self.outcome(scene, clean)
        assert clean.status == 0 and right["says it"], clean.output
        statuses = (0, self.interlock(scene.command).status)  # it may find nothing left to do
        worthwhile = self.worth_trying(clean.steps)
        spread = [worthwhile[len(worthwhile) * (n + 1) // (sample + 1)] for n in range(sample)]
        chosen = sorted(set(spread or worthwhile))
        stopped = 0
        for number in chosen:
            self.restore(name)
            if number == 0 and self.fault == "fill":  # even before the store is opened
                self.strike()
            first = self.interlock(scene.command, number)
            stopped += first.status != 0
            found = list(self._first_problems(first, before, right))
            (self.top / "filler").write_bytes(b"")
            if (second := self.interlock(scene.command)).status not in statuses:
                found.append(f"then exits with {second.status}")
            outcome = self.outcome(scene, second)
            keys = [key for key in outcome | right if outcome.get(key) != right.get(key)]
            found += [f"{key}: {outcome.get(key)!r}, not {right.get(key)!r}" for key in keys]
            if found:
                at = f"{name}, step {number}, {first.steps[number : number + 1]}"
                yield "\n  ".join([at, *found, f"first: {first.output}", f"second: {second.output}"])
        print(f"{name}: tried {len(chosen)} of {len(worthwhile)} steps, and {stopped} stopped it", flush=True)

    def _first_problems(self, first, before, right):
        now = self.files()
        yield from (f"lost {path}" for path in before if now.get(path) not in (before[path], right.get(path)))
        if "Traceback" in first.output or first.status not in (0, 1, 2, -signal.SIGKILL):
            yield f"crashed or hung, with status {first.status}"
        elif first.status > 0 and not NAMES_THE_CAUSE.search(first.output):
            yield "does not name the cause"
        elif first.status > 0 and not GIVES_A_NEXT_STEP.search(first.output):
            yield "gives no next step"


def import_everything():
    for name in {"interlock", *(entry.module.partition(".")[0] for entry in first_party().values())}:
        if name not in ("interlock_mcp", "interlock_postgres", "interlock_web"):
            for module in pkgutil.walk_packages(import_module(name).__path__, f"{name}."):
                if not module.name.endswith(("__main__", "sitecustomize")) and ".testing" not in module.name:
                    import_module(module.name)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fault", choices=["kill", "fill"])
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=", ".join(SCENES))
    parser.add_argument("--sample", type=int, default=0, help="so many of each scene's steps, evenly spread")
    options = parser.parse_intermixed_args()
    import_everything()
    with tempfile.TemporaryDirectory() as folder:
        (top := Path(folder, "top")).mkdir()
        if options.fault == "fill":
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", top], check=True)
        try:
            identity = "[user]\nname = Test\nemail = test@example.invalid\n"
            write(top, {"home/.gitconfig": identity, "tmp/.keep": "", "filler": ""})
            os.environ.setdefault("KF_RULE_CACHE_DIR", f"{folder}/rules")
            os.environ.update(HOME=f"{top}/home", TMPDIR=f"{top}/tmp", GIT_CONFIG_NOSYSTEM="1")
            os.environ["INTERLOCK_DEBUG"], tempfile.tempdir = "1", None
            sweep, status = Sweep(top, Path(folder), options.fault), 0
            make_world(top, sweep.interlock)
            sweep.save("world")
            for name in options.scenes or SCENES:
                for problem in sweep.problems(name, options.sample):
                    print(problem, flush=True)
                    status = 1
            return status
        finally:
            if options.fault == "fill":
                subprocess.run(["umount", "--lazy", top], check=True)


if __name__ == "__main__":
    sys.exit(main())
