"""Eight agents edit, race, sync, crash and land, beside people who use plain git, as one seed decides.

For more seeds than the suite runs: python -m tests.edits.simulation FIRST LAST [STEPS]
"""

import difflib
import itertools
import random
import re
import shlex
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from unittest import mock

from interlock import Plane
from interlock.errors import NotFound, WrongState
from interlock_agents.events import Moment
from interlock_work import sync_journal as journal
from tests.edits.crew import Hand
from tests.edits.invariants import TOKEN, Invariants, files_in, tokens_in
from tests.support import commit, git, write

MODULE = (
    "".join(f"K{n} = 'base'\n\n\ndef f{n}(a):\n    x = a + {n}\n    return x\n\n\n" for n in range(3))
    + "END = 0\n"
)
PROJECT = {"one.py": MODULE, "two.py": MODULE, "notes.txt": "".join(f"line{n} base\n\n" for n in range(4))}
MARKED = re.compile(r"^<{7} .*?\n(.*?)^={7}\n(.*?)^>{7} .*?\n", re.MULTILINE | re.DOTALL)
ADVICE = re.compile(r"`(interlock sync[^`]*)`")


def tries(root, *args):
    """Whether git could do it. If not, the checkout is left as it was."""
    head = git(root, "rev-parse", "HEAD")
    if subprocess.run(["git", *args], cwd=root, capture_output=True).returncode == 0:
        return True
    subprocess.run(["git", args[0], "--abort"], cwd=root, capture_output=True)
    git(root, "reset", "-q", "--hard", head)
    return False


class Killed(BaseException):
    pass


class Simulation:
    def __init__(self, folder, seed):
        self.random, self.numbers = random.Random(seed), itertools.count()
        self.repo, self.clock, self.story, self.counts = folder / "repo", 0, [], Counter()
        self.borrows_much = seed % 2 == 0  # these runs are full of dependants and rings
        self.repo.mkdir()
        git(self.repo, "init", "-q", "-b", "main")
        tested = folder / "tested"
        test = f"! grep -rq BROKEN --include=*.txt . && git rev-parse HEAD^{{tree}} >> {tested}"
        commit(
            self.repo, PROJECT | {".interlock.toml": f"test = '{test}'\nland.allow = ['untested-merge']\n"}
        )
        self.plane = Plane.open(repo=self.repo)
        self.hands = [Hand.start(self.plane, f"a{number}") for number in range(8)]
        self.invariants = Invariants(self.plane, self.hands, tested)

    def say(self, *words):
        self.story.append(" ".join(map(str, words)))
        self.counts[words[0]] += 1

    def change(self, root):
        files = self._change(root)
        for path, text in files.items():
            old = (root / path).read_text().splitlines() if (root / path).exists() else []
            lines = [line for line in difflib.ndiff(old, (text or "").splitlines()) if line[0] in "+-"]
            self.say("wants", root.name, path, lines if text else "deleted")
        return files

    def _change(self, root):
        """An edit to a checkout, which holds a token that no other edit has."""
        pick, token = self.random, f"tok{next(self.numbers)}z"
        path, n = pick.choice([*PROJECT, "one.py", "extra.txt"]), pick.randrange(3)
        if not (root / path).exists():
            return {path: f"line0 {token}\n"}
        text = (root / path).read_text()
        if path == "extra.txt":
            return {path: pick.choice([None, text + f"line1 {token}\n"])}
        if path == "notes.txt":
            return {path: re.sub(rf"line{n} .*", f"line{n} {pick.choice([token, token, 'base'])}", text)}
        name = f"g{pick.randrange(6)}"
        pattern, new = pick.choice(
            [
                (rf"K{n} = .*", f"K{n} = '{token}'"),
                (rf"K{n} = .*", f"K{n} = '{pick.choice([token, 'base'])}'"),
                (rf"(def f{n}\(.*)\):", rf"\1, {token}=0):"),
                (rf"(    x = a \+ {n}\n)", rf"\1    x += len('{token}')\n"),
                (r"    x \+= .*\n", ""),
                (
                    r"END = 0" if f"def {name}" not in text else "(?!)",
                    f"def {name}():\n    return '{token}'\n\n\nEND = 0",
                ),
            ]
        )
        return {path: re.sub(pattern, new, text, count=1)}

    def put(self, root, files):
        self.invariants.note_write(root, files)
        write(root, files)

    def event(self, hand, moment, *files):
        return self.invariants.hears(hand, hand.event(moment, *files))

    def made(self, hand, files):
        self.put(hand.root, files)
        self.event(hand, Moment.AFTER_EDIT, *files)

    def edit(self, hand):
        self.event(hand, Moment.READ, "one.py")  # which also finishes a sync that was killed
        files = self.change(hand.root)
        reply = self.invariants.hears(hand, hand.propose(files))
        self.say("denied" if reply.denial else "edit", hand.name, reply.denial or "")
        if not reply.denial:
            self.made(hand, files)
        elif "right now" not in reply.denial and self.random.random() < 0.6:
            self.follow(hand, reply.denial)

    def decline(self, hand):
        self.event(hand, Moment.READ, "one.py")
        self.invariants.hears(hand, hand.propose(self.change(hand.root)))
        self.say("decline", hand.name)
        if self.random.random() < 0.7:
            self.event(hand, Moment.PROMPT)

    def race(self, _):
        hands = self.random.sample(self.hands, 3)
        for hand in hands:
            self.event(hand, Moment.READ, "one.py")
        edits = [self.change(hand.root) for hand in hands]
        with ThreadPoolExecutor(3) as pool:
            replies = list(pool.map(Hand.propose, hands, edits))
        self.say("race", [(hand.name, not reply.denial) for hand, reply in zip(hands, replies, strict=True)])
        for hand, files, reply in zip(hands, edits, replies, strict=True):
            if not self.invariants.hears(hand, reply).denial:
                self.made(hand, files)

    def shell(self, hand):
        self.event(hand, Moment.BEFORE_SHELL)
        files = self.change(hand.root)
        if (chance := self.random.random()) < 0.1:
            files = {f"{hand.name}.txt": "BROKEN\n"}
        self.put(hand.root, files)
        if chance > 0.7:
            commit(hand.root, {})
        self.say("shell", hand.name, "and commit" * (chance > 0.7))
        self.event(hand, Moment.AFTER_SHELL)

    def follow(self, hand, message):
        """Run the command that a message offers. It must not be refused."""
        words = shlex.split(ADVICE.search(message)[1])
        producers = [name for flag, name in itertools.pairwise(words) if flag == "--with"]
        done = self.synced(hand, *producers, markers="--markers" in words)
        assert done.synced, f"{hand.name} was offered a sync that was refused: {message}\n{done}"

    def synced(self, hand, *producers, **options):
        try:
            done = hand.sync(*producers, **options)
        except WrongState as error:
            if not (first := re.search(r"interlock sync --agent a(\d)", error.hint)):
                raise
            self.synced(self.hands[int(first[1])], markers=True)
            return self.synced(hand, *producers, **options)
        self.say(
            "ring" if done.ring else "sync",
            hand.name,
            producers,
            options,
            done.synced,
            done.took,
            len(done.conflicts),
        )
        self.invariants.note_sync(hand, done)
        for path in dict.fromkeys(spot.path for spot in done.conflicts) if done.synced else ():
            if (hand.root / path).exists():
                side = self.random.choice([r"\1", r"\2"])
                self.put(hand.root, {path: MARKED.sub(side, hand.text(path))})
        self.event(hand, Moment.AFTER_SHELL)
        return done

    def sync(self, hand):
        others = [other.name for other in self.hands if other is not hand]
        holders = [name for name in others if hand.name in self.invariants.holds(name)]
        choices = [
            (),
            (),
            (self.random.choice(others),),
            tuple(holders[:1]),
            tuple(self.invariants.holds(hand.name))[:1],
        ]
        self.synced(hand, *self.random.choice(choices))

    def lean(self, _):
        hand, other = self.random.sample(self.hands[:5], 2)
        self.synced(hand, other.name)

    def back_out(self, hand):
        hand = self.random.choice([each for each in self.hands if self.invariants.holds(each.name)] or [hand])
        if holds := sorted(self.invariants.holds(hand.name)):
            with suppress(WrongState, NotFound):  # somebody has built on it, or it has just landed
                self.synced(hand, without=[self.random.choice(holds)])
                self.counts["back_out"] += 1

    def kill_sync(self, hand):
        self.event(hand, Moment.READ, "one.py")
        step = self.random.choice(["update_files", "_move_branch", "_stage_the_rest", "log"])
        other = self.random.choice([each.name for each in self.hands if each is not hand])
        self.say("kill", hand.name, other, step)
        with mock.patch.object(journal, step, side_effect=Killed), suppress(Killed, WrongState):
            hand.sync(*self.random.choice([(), (other,)]))
        self.event(hand, Moment.READ, "one.py")

    def crash(self, hand):
        """The agent dies between writing a file and saying so, and the others carry on past its lease."""
        self.event(hand, Moment.READ, "one.py")
        if not self.invariants.hears(hand, hand.propose(files := self.change(hand.root))).denial:
            self.put(hand.root, files)
        self.say("crash", hand.name)
        for _ in range(2):
            self.clock += 500
            for other in self.hands:
                if other is not hand:
                    self.event(other, Moment.READ, "one.py")

    def outside(self, _):
        self.put(self.repo, self.change(self.repo))
        commit(self.repo, {})
        self.say("outside")
        self.invariants.note_outside_commit()

    def activity(self, hand):
        return next(each.activity for each in self.plane.status(all_=True).agents if each.name == hand.name)

    def merge_by_git(self, hand):
        """A person takes an agent's branch to main, as a forge would."""
        self.event(hand, Moment.STOP)
        self.invariants.check()
        if hand.name not in self.invariants.admitted or b"BROKEN\n" in files_in(hand.root).values():
            return
        if git(hand.root, "status", "--porcelain"):
            commit(hand.root, {})
        self.event(hand, Moment.STOP)
        branch, before = f"interlock/{hand.name}", git(self.repo, "rev-parse", "HEAD")
        commits = git(self.repo, "rev-list", "--reverse", "--no-merges", f"main..{branch}").split()
        route = self.random.choice(["squash", "squash", "rebase", "cherry-pick", "merge"])
        steps = {
            "squash": [("merge", "--squash", branch), ("commit", "-qm", "Squashed")],
            "rebase": [("cherry-pick", "-x", *commits)],
            "cherry-pick": [("cherry-pick", "-x", *commits[:1])],
            "merge": [("merge", "--no-edit", branch)],
        }[route]
        had, was_reverted = tokens_in(self.repo), self.invariants.snapshot(hand)[1].reverts
        if not (commits and all(tries(self.repo, *step) for step in steps)):
            return
        if b"BROKEN\n" in files_in(self.repo).values():  # an earlier commit had it, and CI would have said so
            git(self.repo, "reset", "-q", "--hard", before)
            return
        self.say(route, hand.name)
        self.invariants.note_outside_commit()
        # Git merges what the branch has, which a producer or a later commit may have taken back since.
        self.invariants.disputed |= (tokens_in(self.repo) - had) & self.invariants.removed
        self.invariants.disputed |= had - tokens_in(self.repo) - self.invariants.removed
        if (
            route in ("squash", "merge")
            and not was_reverted
            and git(self.repo, "diff", "--name-only", before, "main")
        ):
            activity = self.activity(hand)
            assert activity == "landed" or self.invariants.holds(hand.name), f"{hand.name} is {activity}"
            if activity == "landed" and route == "squash" and self.random.random() < 0.3:
                self.revert(hand)
                assert self.activity(hand) == "reverted" or self.invariants.holds(hand.name)

    def revert(self, _):
        had, parents = tokens_in(self.repo), git(self.repo, "rev-parse", "HEAD^@").split()
        if parents and tries(self.repo, "revert", "--no-edit", *["-m", "1"] * (len(parents) > 1), "HEAD"):
            if b"BROKEN\n" in files_in(self.repo).values():
                git(self.repo, "reset", "-q", "--hard", "HEAD^")
                return
            self.say("revert")
            self.invariants.disputed |= had ^ tokens_in(self.repo)
            self.invariants.note_outside_commit()

    def tidy(self, hand):
        self.event(hand, Moment.BEFORE_SHELL)
        before, stashed = tokens_in(hand.root), git(hand.root, "status", "--porcelain")
        command = self.random.choice(["stash -qu", "stash -qu", "reset -q --hard", "clean -fdq", "restore ."])
        git(hand.root, *command.split())
        self.say(command.split()[0], hand.name)
        self.event(hand, Moment.AFTER_SHELL)
        if stashed and "stash" in command and self.random.random() < 0.5:
            self.invariants.check()
            git(hand.root, "stash", "pop", "-q")
            self.say("pop", hand.name)
            self.event(hand, Moment.AFTER_SHELL)
        self.invariants.note_tidying(hand, before)

    def update_by_git(self, hand):
        """An agent that does not know of `interlock sync`."""
        self.event(hand, Moment.BEFORE_SHELL)
        if git(hand.root, "status", "--porcelain"):
            commit(hand.root, {})
        before, command = tokens_in(hand.root), self.random.choice(["rebase main", "merge --no-edit main"])
        if tries(hand.root, *command.split()):
            self.say(f"git-{command.split()[0]}", hand.name)
            self.invariants.disputed |= (tokens_in(hand.root) - before) & self.invariants.removed
        self.event(hand, Moment.AFTER_SHELL)

    def idle(self, _):
        """Everybody is away, for longer than a lease or even for over a week."""
        week = self.random.random() < 0.2
        self.clock += 8 * 24 * 3600 if week else 3 * 3600
        self.say("idle", "for a week" * week)
        if week:
            self.invariants.note_outside_commit()

    def land(self, hand):
        names = self.invariants.with_producers(hand.name) if self.random.random() < 0.8 else [hand.name]
        report = self.invariants.land(names)
        self.say("land", [(each.name, str(each.result), each.reason) for each in report.results])
        self.counts["landed"] += len(report.landed)
        return report

    def step(self):
        weights = {
            self.edit: 36,
            self.decline: 4,
            self.race: 6,
            self.shell: 10,
            self.sync: 14,
            self.back_out: 4,
        }
        weights |= {self.kill_sync: 3, self.crash: 2, self.outside: 2, self.land: 9}
        weights |= {self.merge_by_git: 7, self.revert: 2, self.tidy: 5, self.update_by_git: 3, self.idle: 2}
        if self.borrows_much:
            weights |= {self.lean: 22, self.back_out: 8, self.land: 5}
        (action,) = self.random.choices(list(weights), list(weights.values()))
        action(self.random.choice(self.hands))

    def finish(self):
        """Agents that do as they are told all get their work landed."""
        self.clock += 61
        for hand in self.hands:
            self.event(hand, Moment.PROMPT)
        for hand in self.hands:
            self.put(hand.root, dict.fromkeys(path.name for path in hand.root.glob("a?.txt")))
            self.event(hand, Moment.AFTER_SHELL)
        for _ in range(6):
            for hand in self.hands:
                self.event(hand, Moment.PROMPT)
                for _ in range(12):
                    if problems := self.invariants.problems(hand.name):
                        self.say("problem", hand.name, problems[0])
                        self.follow(hand, problems[0])
                        self.invariants.check()
                assert not problems, f"the advice to {hand.name} leads nowhere"
            report = self.invariants.land([hand.name for hand in self.hands])
            self.say("land", [(each.name, str(each.result), each.reason) for each in report.results])
            if all(each.result in ("landed", "nothing_to_land") for each in report.results):
                return self.invariants.check_nothing_is_lost()
        raise AssertionError("the run cannot finish")

    def run(self, steps):
        with self.plane.read() as tx:
            kind, now = type(tx), type(tx).now
        clock = mock.patch.object(kind, "now", lambda tx: now(tx) + self.clock)
        with self.plane, clock:
            try:
                for _ in range(steps):
                    self.step()
                    self.invariants.check()
                self.finish()
            except Exception as error:
                error.add_note("\n".join(self.story))
                raise
        self.counts["tokens"] = len(set(TOKEN.findall(git(self.repo, "grep", "-h", "."))))
        return self.counts


def main(first, last, steps=80):
    totals = Counter()
    for seed in range(first, last + 1):
        with tempfile.TemporaryDirectory(prefix=f"simulation-{seed}-") as folder:
            try:
                totals += Simulation(Path(folder).resolve(), seed).run(steps)
            except Exception:
                totals["FAILED"] += 1
                print(f"seed {seed} failed:\n{traceback.format_exc()}", flush=True)
    print(dict(totals))
    return bool(totals["FAILED"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
