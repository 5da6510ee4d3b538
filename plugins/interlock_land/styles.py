"""Turning tested merges into the commits that land: by merge, by rebase or by squash.

The commits that were tested are scratch. Those written here have the same trees.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import attrs

from interlock.errors import InterlockError
from interlock_git.committing import (
    AGENT_TRAILER,
    EVIDENCE_TRAILER,
    MessageRefused,
    Trailers,
    checked_message,
    is_signed,
    signs,
    with_trailers,
)
from interlock_git.history import author_of, commits_in_order, message_of
from interlock_git.repo import Repo
from interlock_git.snapshots import snapshot_ref
from interlock_git.trees import commit_tree
from interlock_land.evidence import Step
from interlock_land.job import FrozenWorker, Job, Refusal, Result
from interlock_land.settings import Style
from interlock_secrets.masking import mask
from interlock_work.agents import AGENTS, Agent
from interlock_work.drafts import change_message, is_lent_work, task_message
from interlock_work.history import commits_beyond
from interlock_work.replay import replay


@attrs.frozen
class Written:
    step: Step  # with the commit that lands, and the snapshot that goes on the agent's branch
    before: str  # the commit that it builds on
    style: Style
    note: str = ""  # where this differs from what was asked for


class Unwritable(InterlockError):
    code = MessageRefused.code

    def __init__(self, refusals: dict[str, Refusal]) -> None:
        name, first = next(iter(refusals.items()))
        super().__init__(f"for {name}, {first.reason}\n{first.details}".strip(), hint=first.hint)
        self.refusals = refusals


def style_of(repo: Repo, chosen: Style | None) -> Style:
    return chosen or ("rebase" if repo.config("merge.ff") == "only" else "merge")


def write_history(
    job: Job,
    steps: Sequence[Step],
    workers: Mapping[str, FrozenWorker],
    style: Style,
    message: str | None = None,
    onto: str | None = None,
) -> list[Written]:
    """One step after another. `onto` stands for the first step's parent, and has the same tree.

    Raises SigningFailed, or Unwritable with every worker whose message the commit-msg hook refuses.
    """
    written, refusals, sign = list[Written](), dict[str, Refusal](), signs(job.repo)
    onto, scratch = onto or job.tip, job.tip
    for step in steps:
        worker = workers[step.intent_id]
        with job.plane.read() as tx:
            agent = AGENTS.get(tx, worker.name)
        writer = _Writer(job, worker, agent, step, onto, scratch, message, sign and not refusals)
        try:
            written.append(writer.write(style))
            onto = written[-1].step.commit
        except MessageRefused as error:
            hint = "Commit the work with a message that the hook accepts, or give one with -m."
            refusals[worker.name] = Refusal(Result.REFUSED, error.reason, hint, error.output)
            onto = step.commit
        scratch = step.commit
    if refusals:
        raise Unwritable(refusals)
    return written


@attrs.define(slots=False)
class _Writer:
    """Writes the commits of one step."""

    job: Job
    worker: FrozenWorker
    agent: Agent | None
    step: Step
    onto: str
    scratch: str  # the commit that `onto` stands for, which has the earlier workers' own commits
    given: str | None  # by -m
    sign: bool
    _used_given: bool = False

    @property
    def repo(self) -> Repo:
        return self.job.repo

    def write(self, style: Style) -> Written:
        note = ""
        if style == "merge" and (why := self._why_not_merge()):
            style, note = "rebase", f"Its commits were rebased, as {why}."
        snapshot, commit = {"merge": self._merge, "rebase": self._rebase, "squash": self._squash}[style]()
        assert self.repo.tree(commit) == self.step.tree, "only the tested tree may land"
        if self.given and not self._used_given:
            note = f"{note} Its commits kept their own messages, so -m was not used.".strip()
        return Written(
            attrs.evolve(self.step, snapshot_commit=snapshot, commit=commit), self.onto, style, note
        )

    def _merge(self) -> tuple[str, str]:
        snapshot = self._snapshot()
        if self._continues(snapshot) and self.repo.tree(snapshot) == self.step.tree:
            needs_commit = self.given and not self._used_given
            if not (needs_commit or self.repo.config("merge.ff") in ("false", "no", "off", "0")):
                return snapshot, snapshot
        subject = self._whole_work[0].partition("\n")[0]
        what = f'"{subject}"' if self.agent or self.worker.worker.worktree else self.worker.name
        message = self._message([f"Merge {what} into {self.job.target}", *self._whole_work], self._trials)
        return snapshot, self._commit(self.step.tree, [self.onto, snapshot], message)

    def _continues(self, snapshot: str) -> bool:
        """By first parents. If the branch merged the target, a fast-forward would swap the two histories."""
        beyond = commits_beyond(self.repo, self.onto, [snapshot])
        while snapshot in beyond:
            snapshot = next(iter(self.repo.parents(snapshot)), "")
        return snapshot == self.onto

    def _rebase(self) -> tuple[str, str]:
        repo, tree, snapshot = self.repo, self.step.tree, self._snapshot()
        is_committed = not (self._is_draft or is_lent_work(repo, snapshot))
        head = replay(self.job.plane, self.onto, self._own, tree, sign=self.sign, last=is_committed)
        return snapshot, self._ending(head, snapshot, lambda: self._uncommitted_message)

    def _squash(self) -> tuple[str, str]:
        subjects = [self._text(each).partition("\n")[0] for each in self._own]
        is_one = len(subjects) == 1 and self._whole_work[0] == self._text(self._own[0])
        listed = "" if is_one or self.given else "\n".join(f"* {each}" for each in subjects[:100])
        authors = dict.fromkeys(
            "{0.name} <{0.email}>".format(author_of(self.repo, each)) for each in self._own
        )
        user = f"<{self.repo.config('user.email')}>" if authors else ""
        others = [("Co-authored-by", each) for each in authors if not each.endswith(user)]
        message = self._message(self._whole_work, f"{listed}\n\n{self._trials}".strip(), others)
        snapshot = self._snapshot(message)
        return snapshot, self._ending(self.onto, snapshot, lambda: message)

    def _ending(self, head: str, snapshot: str, message: Callable[[], str]) -> str:
        """`head`, with a commit on top if it lacks any of the tested tree."""
        repo, tree = self.repo, self.step.tree
        if repo.tree(head) == tree:
            return head
        if self._is_draft and (repo.parents(snapshot), repo.tree(snapshot)) == ([head], tree):
            return snapshot
        return self._commit(tree, [head], message())

    def _commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        return commit_tree(self.repo, tree, parents, message, sign=self.sign)

    @cached_property
    def _as_lent(self) -> str:
        """The snapshot or, if somebody borrowed the same files during the tests, the commit that they got."""
        repo, commit = self.repo, self.step.snapshot_commit
        last = (
            repo.resolve(snapshot_ref(self.worker.name))
            if self.agent and self.worker.snapshot.is_draft
            else None
        )
        if last and (repo.tree(last), repo.parents(last)) == (repo.tree(commit), repo.parents(commit)):
            return last if is_lent_work(repo, last) else commit
        return commit

    @cached_property
    def _is_draft(self) -> bool:
        """Whether the snapshot is a commit that no branch has, and so may be written again."""
        return self.worker.snapshot.is_draft and not is_lent_work(self.repo, self._as_lent)

    def _snapshot(self, message: str | None = None) -> str:
        if not self._is_draft:
            return self._as_lent
        parents = self.repo.parents(self.step.snapshot_commit)
        return self._commit(self.worker.snapshot.tree, parents, message or self._uncommitted_message)

    @cached_property
    def _own(self) -> list[str]:
        """The commits that the worker made itself and that have not landed, less merges. Oldest first."""
        repo, snapshot = self.repo, self.worker.snapshot
        tips = repo.parents(snapshot.commit) if snapshot.is_draft else [snapshot.commit]
        found = commits_in_order(repo, tips, [self.onto, self.scratch, *self.worker.bases.copied])
        return [each for each in found if not (repo.parents(each)[1:] or is_lent_work(repo, each))]

    def _why_not_merge(self) -> str:
        """A merge would bring in an agent's commits as they are, and the repository may not accept them."""
        repo = self.repo
        tips = repo.parents(self._as_lent) if self._is_draft else [self._as_lent]
        for commit in commits_in_order(repo, tips, [self.onto]) if self.agent else ():
            if self.sign and not is_signed(repo, commit):
                return f"{commit[:7]} is not signed"
            # `sync` made these without the hook, so that a message never stops an agent.
            if (is_lent := is_lent_work(repo, commit)) or repo.parents(commit)[1:]:
                try:
                    if checked_message(repo, self._text(commit)) != self._text(commit) and is_lent:
                        return f"the commit-msg hook changes the message of {commit[:7]}"
                except MessageRefused:
                    return f"the commit-msg hook refuses the message of {commit[:7]}"
        return ""

    def _text(self, commit: str) -> str:
        return message_of(self.repo, commit).decode(errors="replace").strip()

    @property
    def _task(self) -> str:
        return task_message(self.agent.task) if self.agent else ""

    @property
    def _trials(self) -> str:
        lines = (f"Trial merge at {each.path}:{each.line} {each.symbol or ''}" for each in self.step.trials)
        return "\n".join(line.strip() for line in lines)

    @cached_property
    def _whole_work(self) -> list[str]:
        """The messages that can stand for all of the work, best first."""
        own = [self._text(each) for each in (*self._own[:1], *self._own[-1:])]
        is_one = len(self._own) == 1 and self.repo.tree(self._own[0]) == self.worker.snapshot.tree
        first = self._task or (own[0] if is_one else change_message(self.repo, self.onto, self.step.tree))
        return list(dict.fromkeys(filter(None, [first, *own]))) or [self.worker.name]

    @cached_property
    def _uncommitted_message(self) -> str:
        snapshot = self.worker.snapshot
        if self.repo.tree(snapshot.head) == snapshot.tree:  # it has since committed what it lent
            return self._message(self._whole_work)
        return self._message([self._task or change_message(self.repo, snapshot.head, snapshot.tree)])

    def _message(self, defaults: Iterable[str], body: str = "", trailers: Trailers = ()) -> str:
        """What -m gave, or else the first of the defaults that the commit-msg hook accepts."""
        self._used_given, name = True, self.worker.name
        name = os.path.basename(name) if os.path.isabs(name) else name  # a worktree's path is this host's own
        trailers = [*trailers, (AGENT_TRAILER, name), (EVIDENCE_TRAILER, self.job.run_id)]
        texts = [mask(self.given)] if self.given else defaults
        first, *others = (with_trailers(text, trailers, body=body) for text in texts)
        try:
            return checked_message(self.repo, first)
        except MessageRefused:
            for other in others:
                with suppress(MessageRefused):
                    return checked_message(self.repo, other)
            raise
