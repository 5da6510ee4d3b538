"""Agents that use their tools as a coding agent's host would, with a hook call around each."""

from pathlib import Path

from interlock_agents.decide import decide
from interlock_agents.events import Event, Moment, Reply, Touch
from tests.support import git, write

CART = """\
import math

RATE = 20


def tax(amount):
    return amount * RATE / 100


def total(prices):
    amount = sum(prices)
    amount += tax(amount)
    return math.ceil(amount)


def label(name):
    return name.title()
"""
PROJECT = {
    ".gitignore": ".env\nnested/\n",
    ".interlock.toml": 'test = "true"\nland.allow = ["untested-merge"]\n',
    "cart.py": CART,
    "report.py": "from cart import total\n\n\ndef report(prices):\n    return total(prices)\n",
    "notes.txt": "".join(f"note {number}\n" for number in range(12)),
}


class Hand:
    def __init__(self, plane, root, session=None, subagent="", cwd=None):
        self.plane, self.root, self.cwd = plane, Path(root), Path(cwd or root)
        self.name, self.subagent = self.root.name, subagent
        self.session = session or self.name

    @classmethod
    def start(cls, plane, name, **options):
        return cls(plane, plane.start(name, **options).path)

    @classmethod
    def unstarted(cls, plane, name, folder=None):
        """In a worktree that Interlock did not make."""
        root = (folder or plane.cwd.parent) / name
        git(plane.cwd, "worktree", "add", "-q", "-b", name, str(root), "main")
        return cls(plane, root)

    def event(self, moment, *files, **more):
        touches = tuple(Touch(str(self.root / f)) if isinstance(f, str | Path) else f for f in files)
        event = Event(moment, str(self.cwd), touches, "test", self.session, self.subagent, **more)
        return decide(self.plane, event)

    def text(self, path):
        return (self.root / path).read_bytes().decode()

    def changed(self, path, old, new):
        assert old in self.text(path)
        return {path: self.text(path).replace(old, new, 1)}

    def propose(self, files):
        touches = (
            Touch(str(self.root / path), text.encode() if isinstance(text, str) else text, text is None)
            for path, text in files.items()
        )
        return self.event(Moment.BEFORE_EDIT, *touches)

    def write(self, files):
        """The denial, or else all that the agent is told."""
        if (before := self.propose(files)).denial:
            return before
        write(self.root, files)
        after = self.event(Moment.AFTER_EDIT, *files)
        return Reply(None, "\n".join(filter(None, (before.context, after.context))))

    def edit(self, path, old, new):
        return self.write(self.changed(path, old, new))

    def shell(self, files=None, *git_command):
        before = self.event(Moment.BEFORE_SHELL)
        write(self.root, files or {})
        if git_command:
            git(self.root, *git_command)
        return "\n".join(filter(None, (before.context, self.event(Moment.AFTER_SHELL).context)))

    def read(self, path):
        return self.event(Moment.READ, path).context

    def news(self):
        return self.read("README.md")

    def sync(self, *producers, **options):
        return self.plane.at(self.root).sync(with_=producers, **options)


def lands(plane, *names):
    report = plane.land(list(names))
    assert not report.not_landed, [(each.name, each.reason, each.details) for each in report.results]
