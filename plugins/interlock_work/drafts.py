"""The commit that holds an agent's uncommitted work, once that goes on a branch.

A snapshot is made often and quickly, so it is unsigned and has no message to speak of.
"""

import textwrap

import attrs

from interlock.wording import clip, listing
from interlock_git.committing import AGENT_TRAILER, EVIDENCE_TRAILER, signs, trailer_keys, with_trailers
from interlock_git.refs import set_ref
from interlock_git.repo import Repo
from interlock_git.snapshots import Snapshot, snapshot_ref
from interlock_git.trees import commit_tree, diff
from interlock_secrets.masking import mask
from interlock_work.agents import Agent

SUBJECT_LENGTH = 72


def task_message(task: str) -> str:
    """A task may be a whole prompt. If its first line is too long for a subject, it becomes the body."""
    task = mask(task).strip()
    first, _, rest = task.partition("\n")
    if len(first) > SUBJECT_LENGTH:
        first, rest = textwrap.wrap(first, SUBJECT_LENGTH - 3)[0] + "...", task
    return f"{first}\n\n{rest.strip()}".strip()


def change_message(repo: Repo, old: str, new: str) -> str:
    """For work with no task, such as "Add login.py; change app.py, cli.py and 3 more"."""
    paths: dict[str, list[str]] = {"add": [], "change": [], "delete": []}
    for each in diff(repo, old, new):
        paths["add" if not each.old else "change" if each.new else "delete"].append(each.path)
    for most in (3, 2, 1):
        text = "; ".join(f"{verb} {listing(each, most)}" for verb, each in paths.items() if each)
        if len(text) <= SUBJECT_LENGTH:
            break
    text = " ".join(text.split()) or "change no file"
    return clip(text[0].upper() + text[1:], SUBJECT_LENGTH)


def is_lent_work(repo: Repo, commit: str) -> bool:
    """Whether `for_loan` made this commit."""
    return trailer_keys(repo, commit) & {AGENT_TRAILER, EVIDENCE_TRAILER} == {AGENT_TRAILER}


def for_loan(repo: Repo, agent: Agent, snapshot: Snapshot) -> Snapshot:
    """The snapshot as it goes on a dependant's branch. It is kept, so that all dependants get the same."""
    if not snapshot.is_draft or is_lent_work(repo, snapshot.commit):
        return snapshot
    parents = repo.parents(snapshot.commit)
    text = task_message(agent.task) or change_message(repo, parents[0], snapshot.tree)
    message = with_trailers(text, [(AGENT_TRAILER, agent.name)])
    commit = commit_tree(repo, snapshot.tree, parents, message, sign=signs(repo))
    set_ref(repo, snapshot_ref(agent.name), commit)
    return attrs.evolve(snapshot, commit=commit)
