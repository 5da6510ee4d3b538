"""Putting uncommitted changes to the repository's pre-commit hook, as `git commit` would have."""

import os
import shlex

import attrs

from interlock.wording import listing
from interlock_land.job import FrozenWorker, Job
from interlock_land.reasons import Question, Reason
from interlock_land.results.tester import Tester
from interlock_land.test_results import Status
from interlock_merge.trees import changes_between


def commit_hook_question(job: Job, tester: Tester, worker: FrozenWorker) -> Question | None:
    """The hook is the main checkout's, as the worker may have changed its own copy of a tracked one."""
    snapshot = worker.snapshot
    if Reason.COMMIT_HOOK in worker.allowed or snapshot.tree == job.repo.tree(snapshot.head):
        return None
    if not os.access(hook := job.repo.main.hooks_dir() / "pre-commit", os.X_OK):
        return None
    suite = attrs.evolve(
        job.tests.writable(),
        commands=(shlex.quote(str(hook)),),
        head=snapshot.head,
        forbid_changes=False,
        must_find_tests=False,
        originals=(hook, hook.resolve()),
    )
    result = tester.confirm(snapshot.commit, suite, f"{worker.name} with the pre-commit hook")
    if result.ok or result.status is Status.SETUP_FAILED:  # the tests will report a broken `setup`
        return None
    paths = tuple(sorted(changes_between(job.repo, snapshot.head, snapshot.tree)))
    why = f"the pre-commit hook refuses its uncommitted changes to {listing(paths)}"
    hint = "Run `git add -A && git commit` in its worktree, and fix what the hook reports."
    return Question(Reason.COMMIT_HOOK, paths, why, result.output, hint)
