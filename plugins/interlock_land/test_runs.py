"""The test checkout, where commands run on exactly one commit's tree."""

import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path

import attrs

from interlock import Plane, sandbox
from interlock.errors import InterlockError
from interlock.full_disk import MAKE_ROOM, ran_out_of_room
from interlock.sandbox import CommandResult
from interlock.wording import listing
from interlock_git.daemons import ending_daemons
from interlock_git.own_git import config_and_refs, own_git
from interlock_git.repo import Repo
from interlock_git.scratch import (
    changes_since,
    missing_submodules,
    move_head,
    remove_untracked,
    scratch,
    switch,
)
from interlock_git.trees import EXECUTABLE, FILE, modes
from interlock_git.worktrees import copy_included
from interlock_isolation import pythons
from interlock_isolation.places import Checkouts
from interlock_isolation.programs import Program, installed_programs
from interlock_isolation.redirect import forget_redirections, redirect_links, redirected_variables
from interlock_isolation.routes import named_sites
from interlock_isolation.running import Runner
from interlock_land import kept
from interlock_land.proof.breaking import TreeTests
from interlock_land.proof.prover import Prover, use_doubt
from interlock_land.python_layers import layer_named_pythons, redirect_imports
from interlock_land.runners import Recording, found_no_tests, known_runners, reports_passes
from interlock_land.settings import land_settings
from interlock_land.test_results import Status, Suite, TestResult
from interlock_work import environment, venvs

_NO_RESULT = {
    sandbox.TIMED_OUT: "timed out",
    sandbox.UNAVAILABLE: "could not get its sandbox",
    126: "could not be started",
    127: "could not be started",
}


def _status_of(plane: Plane, run: CommandResult, suite: Suite) -> tuple[Status, str]:
    empty = suite.must_find_tests and found_no_tests(run, known_runners(plane))
    if why := _NO_RESULT.get(run.returncode, "found no tests" if empty else None):
        return Status.NOT_VERIFIED, f"not verified: `{run.command}` {why}"
    if run.passed:
        return Status.PASSED, ""
    return Status.FAILED, f"`{run.command}` failed with status {run.returncode}"


@attrs.define
class TestCheckout:
    """One scratch checkout, made when it is first needed and then switched from commit to commit."""

    plane: Plane
    repo: Repo
    secrets: Sequence[str | None]
    _cleanup: ExitStack
    _thread: ThreadPoolExecutor  # ends first, so that the checkout is never released while it is written
    _prepared: tuple[str, Future[None]] | None = None
    _scratch: Repo | None = None
    _runner: Runner | None = None
    _included: Sequence[str] = ()
    _config_and_refs: Callable[[Repo], tuple[str, str]] = attrs.Factory(lambda: cache(config_and_refs))
    _was_cancelled: bool = False  # in a test command, and so not while git wrote the checkout

    def prepare(self, commit: str, suite: Suite) -> None:
        """Start writing a commit's files in the background. If another is then wanted, only time is lost."""

        def get_ready() -> None:
            self._runner_in(self._switch(commit)).prepare(suite.policy)

        self._prepared = commit, self._thread.submit(get_ready)

    def _switch(self, commit: str) -> Repo:
        keep = partial(kept.still_valid, keep=land_settings(self.plane).keep, setup=self.plane.settings.setup)
        if self._scratch is None:
            self._scratch = self._cleanup.enter_context(scratch(self.repo, commit, keep=keep))
            return self._scratch
        try:
            switch(self._scratch, commit, keep=keep)
        except InterlockError:
            kept.discard(self._scratch)  # git may have left some of the commit's files there
            raise
        return self._scratch

    def check_out(self, commit: str) -> Repo:
        prepared, self._prepared = self._prepared, None
        is_ready = prepared and prepared[1].exception() is None and prepared[0] == commit
        checkout = self._scratch if is_ready and self._scratch else self._switch(commit)
        forget_redirections(checkouts := self._runner_in(checkout).checkouts)
        self._included = copy_included(checkout, refresh=True)
        if self._included:
            redirect_links(checkouts)
        return checkout

    def release_if_whole(self) -> None:
        """A watch often cancels tests. That is no crash, so the checkout and its proofs can serve again."""
        if self._was_cancelled and self._scratch:
            kept.discard(self._scratch)  # the command may have been writing there
            self._cleanup.close()
        elif self._prepared and self._prepared[1].exception() is None:  # which waits for it
            self._cleanup.close()

    def changes(self, checkout: Repo, tree: str) -> tuple[str, list[str]]:
        """The tree that a checkout of `tree` now holds, and the paths that differ."""
        after, changed = changes_since(checkout, tree)
        if changed:  # otherwise a folder in `keep` could carry the changes into the next run
            remove_untracked(checkout)
        return after, changed

    def _runner_in(self, checkout: Repo) -> Runner:
        self._runner = self._runner or Runner(self.plane, Checkouts(checkout), self.secrets)
        return self._runner

    def run(
        self,
        command: str,
        checkout: Repo,
        suite: Suite,
        env: Mapping[str, str] | None = None,
        reader: Callable[[str], None] | None = None,
    ) -> CommandResult:
        """Run a command in what `check_out` gave. `env` is added to the checkout's own variables."""
        runner, policy = self._runner_in(checkout), suite.policy
        if (layer := venvs.folder_of(checkout)).exists():  # an isolating sandbox must show what it builds on
            below = filter(os.path.isdir, [os.environ.get("VIRTUAL_ENV", "")])
            written = [str(layer)] if policy.repository_writable else []
            policy = attrs.evolve(
                policy,
                readable_paths=(*policy.readable_paths, *below),
                writable_paths=(*policy.writable_paths, *written),
            )
        # An isolating sandbox protects the repository itself, and may hide the tokens that a copy would hold.
        is_isolated = sandbox.isolates(self.plane, policy)
        with nullcontext() if is_isolated else own_git(checkout, self._config_and_refs):
            return runner.run(
                command,
                policy=policy,
                timeout=suite.timeout,
                trusted=suite.trusted,
                env=_variables(checkout) | dict(env or {}),
                as_is=suite.originals,
                reader=reader,
            )

    def test(self, commit: str, suite: Suite, label: str) -> TestResult:
        """Test a commit. With no commands, nothing is checked out."""
        tree = self.repo.tree(commit)
        if not suite.commands:
            return TestResult(Status.NOT_RUN, tree, tree)
        self.plane.progress(f"Testing {label}: {' && '.join(suite.commands)}")
        checkout = self.check_out(commit)
        if suite.head:
            move_head(checkout, suite.head)
        try:
            files = modes(checkout, tree) if suite.must_find_tests else {}
            installed = installed_programs(self._runner_in(checkout).checkouts, files)
            return self._set_up(checkout, tree, suite) or self._test(checkout, tree, suite, files, installed)
        finally:
            self._tear_down(checkout, suite)

    def _set_up(self, checkout: Repo, tree: str, suite: Suite) -> TestResult | None:
        if not (command := self.plane.settings.setup):
            return None
        # Set-up runs the candidate's own build scripts, so it is confined as the tests are.
        with environment.setting_up(checkout, _name(checkout)) as env:
            run = self.run(command, checkout, suite.writable(), env)
        redirect_links(self._runner_in(checkout).checkouts)
        if run.passed and not suite.forbid_changes:
            return None
        after, changed = self.changes(checkout, tree)
        if run.passed and not changed:
            return None
        kept.discard(checkout)
        _require_room(run, checkout)
        how = f"changed {listing(changed)}" if run.passed else f"failed with status {run.returncode}"
        reason = f"not verified: the set-up command `{command}` {how}"
        return TestResult(Status.SETUP_FAILED, tree, after, (run,), tuple(changed), reason)

    def _tear_down(self, checkout: Repo, suite: Suite) -> None:
        """Its failure says nothing about the code, so it is only reported."""
        if (command := self.plane.settings.teardown) and not (
            run := self.run(command, checkout, suite.writable())
        ).passed:
            self.plane.progress(f"The teardown command `{command}` failed with status {run.returncode}")

    def _run_all(
        self, checkout: Repo, suite: Suite, lines: Sequence[str], env: Mapping[str, str]
    ) -> tuple[list[CommandResult], Recording]:
        """Up to the first that does not pass, with the recording of the last.

        `lines` is what to run for each of the suite's commands.
        """
        runs = []
        with ending_daemons(checkout) as mark:
            for command, line in zip(suite.commands, lines, strict=True):
                recording = Recording(self.plane, checkout, command, self.secrets)
                try:
                    run = self.run(line, checkout, suite, {**env, **mark}, recording.hear)
                except KeyboardInterrupt:
                    self._was_cancelled = True
                    raise
                runs.append(attrs.evolve(run, command=command))
                _require_room(runs[-1], checkout)
                if _status_of(self.plane, runs[-1], suite)[0] is not Status.PASSED:
                    break
        return runs, recording

    def _test(
        self, checkout: Repo, tree: str, suite: Suite, files: Mapping[str, str], installed: list[Program]
    ) -> TestResult:
        if suite.must_find_tests and (empty := missing_submodules(checkout, tree)):
            reason = f"not verified: no checkout has the commit of the submodule {listing(empty)}"
            mend = "Run `git submodule update --init` in the main checkout, or in `setup`."
            return TestResult(Status.NOT_VERIFIED, tree, tree, reason=reason, mend=mend)
        runner = self._runner_in(checkout)
        sites = pythons.sites_in_reach(os.environ)
        is_covered = runner.uses_mounts(suite.policy)
        lines = suite.commands if is_covered else layer_named_pythons(runner.checkouts, suite.commands)
        redirect_imports(runner.checkouts, [] if is_covered else sites)
        if not suite.must_find_tests:
            return self._result(checkout, tree, suite, *self._run_all(checkout, suite, lines, {}))
        given = runner.environment(suite.policy, trusted=suite.trusted, env=_variables(checkout))
        env = given | redirected_variables(runner.checkouts, given)
        tests = TreeTests(
            runner.checkouts,
            tree,
            [path for path, mode in files.items() if mode in (FILE, EXECUTABLE)],
            lines,
            self.plane.settings.setup,
            env,
            is_covered=partial(runner.uses_mounts, suite.policy),
            run=partial(self._run_all, checkout, suite),
            say=self.plane.progress,
        )
        is_isolated = sandbox.isolates(self.plane, suite.policy)
        prover = Prover(
            tests, self._included, installed, is_isolated, land_settings(self.plane).ignore_readers
        )
        with closing(prover):
            runs, recording = prover.first_run(given.get("PATH", ""))
            result = self._result(checkout, tree, suite, runs, recording)
            doubt = prover.old_program()
            if result.ok and not doubt:
                doubt = prover.doubt(
                    [*sites, *named_sites(runner.checkouts, "\n".join(suite.commands))],
                    ran_tests=any(reports_passes(run, known_runners(self.plane)) for run in runs),
                )
            elif result.status is Status.FAILED and not doubt:
                callers = prover.callers_of_servers()
                doubt = use_doubt(callers.tests) if callers.tests else None
                result = _with_server_notes(result, callers.others)
        if not doubt:
            return result
        reason = f"not verified: `{runs[-1].command}` {doubt.why}"
        return attrs.evolve(result, status=Status.NOT_VERIFIED, reason=reason, mend=doubt.mend, failures=())

    def _result(
        self, checkout: Repo, tree: str, suite: Suite, runs: Sequence[CommandResult], recording: Recording
    ) -> TestResult:
        status, reason = _status_of(self.plane, runs[-1], suite)
        failures = recording.failures(tree) if status is Status.FAILED else ()
        after, changed = self.changes(checkout, tree)
        result = TestResult(status, tree, after, tuple(runs), tuple(changed), reason, failures=failures)
        if result.ok and changed and suite.forbid_changes:
            reason = f"the tests changed the tree: {listing(changed)}"
            return attrs.evolve(result, status=Status.CHANGED_TREE, reason=reason)
        return result


def _with_server_notes(failure: TestResult, servers: Collection[object]) -> TestResult:
    """Only whoever reads the output can tell if the tests called these."""
    notes = (f"\nInterlock: {each} has other code. If these tests call it, stop it." for each in servers)
    last = attrs.evolve(failure.runs[-1], stderr_tail=failure.runs[-1].stderr_tail + "".join(notes))
    return attrs.evolve(failure, runs=(*failure.runs[:-1], last))


def _require_room(run: CommandResult, checkout: Repo) -> None:
    """Such a failure says nothing about the code, so nobody is blamed for it and no result is recorded."""
    if not run.passed and ran_out_of_room(run.output, checkout.root, Path(tempfile.gettempdir())):
        raise InterlockError(f"`{run.command}` failed, as no space is left on the disk", hint=MAKE_ROOM)


def _name(checkout: Repo) -> str:
    """Its INTERLOCK_AGENT. Projects name databases after it, so each test checkout has its own."""
    return f"test_{checkout.git_dir.parent.name.rpartition('-')[2]}"


def _variables(checkout: Repo) -> dict[str, str]:
    return environment.variables(checkout, _name(checkout))


@contextmanager
def open_test_checkout(
    plane: Plane, repo: Repo, secrets: Sequence[str | None] = ()
) -> Iterator[TestCheckout]:
    with ExitStack() as cleanup, ThreadPoolExecutor(1) as thread:
        checkout = TestCheckout(plane, repo, secrets, cleanup, thread)
        try:
            yield checkout
        except KeyboardInterrupt:
            checkout.release_if_whole()
            raise
