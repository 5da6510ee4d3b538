"""The ways in which people put an agent's work on main, and take it out again."""

import subprocess

from interlock_agents.events import Moment
from tests.edits.crew import lands
from tests.support import commit, git


def commit_work(hand, message="Work"):
    hand.shell({}, "add", "-A")
    hand.shell({}, "commit", "-q", "-m", message)


def _branch(hand):
    """The agent's branch, with all its work committed and its turn ended."""
    if git(hand.root, "status", "--porcelain"):
        commit_work(hand)
    hand.event(Moment.STOP)
    return git(hand.root, "branch", "--show-current")


def _move_main(repo):
    """So that a copy of a commit is not that very commit."""
    commit(repo, {"other.txt": git(repo, "rev-parse", "HEAD")}, "Something else")


def land(repo, hand):
    hand.event(Moment.STOP)
    lands(hand.plane, hand.name)


def land_by_a_merge(repo, hand):
    _move_main(repo)
    land(repo, hand)


def merge(repo, hand):
    git(repo, "merge", "-q", "--no-ff", "--no-edit", _branch(hand))


def fast_forward(repo, hand):
    git(repo, "merge", "-q", "--ff-only", _branch(hand))


def squash(repo, hand):
    git(repo, "merge", "-q", "--squash", _branch(hand))
    git(repo, "commit", "-q", "-m", f"Squashed {hand.name}")


def rebase(repo, hand):
    """As a forge does it: the agent's own branch stays where it is."""
    _move_main(repo)
    git(repo, "switch", "-q", "--detach", _branch(hand))
    git(repo, "rebase", "-q", "main")
    git(repo, "switch", "-q", "-C", "main")


def cherry_pick(repo, hand):
    _move_main(repo)
    git(repo, "cherry-pick", "-x", f"main..{_branch(hand)}")


def apply(repo, hand):
    """What the agent has not committed stays uncommitted."""
    hand.shell({}, "add", "--intent-to-add", ".")
    hand.event(Moment.STOP)
    patch = git(hand.root, "diff", "--merge-base", "main") + "\n"
    subprocess.run(["git", "apply"], cwd=repo, input=patch, text=True, check=True)
    commit(repo, {}, "Apply a patch")


ROUTES = [land, land_by_a_merge, merge, fast_forward, squash, rebase, cherry_pick, apply]


def revert(repo, before):
    """Revert each commit that main has gained since, other than the unrelated ones."""
    options = ["--first-parent", "--invert-grep", "--grep=Something else"]
    for each in git(repo, "rev-list", *options, f"{before}..main").split():
        git(repo, "revert", "--no-edit", "-m", "1", each)


def reset(repo, before):
    git(repo, "reset", "-q", "--hard", before)


def on_main(repo, path):
    """The file's text, or nothing if main has no such file."""
    return git(repo, "show", f"main:{path}") if git(repo, "ls-tree", "main", path) else ""


def status_of(plane, name):
    return next(agent for agent in plane.status().agents if agent.name == name)


def own_paths(plane, name):
    return [file.path for file in status_of(plane, name).files]
