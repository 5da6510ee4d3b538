"""The `land` operation."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import attrs

from interlock import Param, Plane, load, operation
from interlock.codec import dump
from interlock.errors import InvalidInput
from interlock.sandbox import SandboxPolicy
from interlock_git.locks import file_lock
from interlock_git.process import GitError
from interlock_git.repo import Repo, repo_of
from interlock_land.approval.approvals import record_approval
from interlock_land.approval.changes import OwnChanges
from interlock_land.approval.waivers import require_person, waiving_flag
from interlock_land.batch import Batch
from interlock_land.job import Result
from interlock_land.move_branch import finish_landing
from interlock_land.reasons import Reason
from interlock_land.report import Landing, LandReport, question, view
from interlock_land.settings import LandSettings, land_settings
from interlock_land.signing import Method
from interlock_land.sources import Source, find_source
from interlock_land.test_runs import Status
from interlock_land.trusted_settings import trusted_settings
from interlock_work.targets import tip_of, upstream_note


@operation(section="Everyday", text=True, view=view, refused=lambda r: bool(r.not_landed), runs_commands=True)
def land(
    plane: Plane,
    names: Annotated[list[str], Param("Started agents, branches or worktrees.", "NAME")],
    *,
    test: Annotated[str | None, Param("The test command. Default: `test` in the settings.")] = None,
    no_test: Annotated[bool, Param("Land without tests. Only certain merges can.", trust="operator")] = False,
    allow: Annotated[
        Sequence[Reason], Param("A reason for approval to waive. Repeatable.", trust="operator")
    ] = (),
    into: Annotated[
        str | None, Param("The branch. Default: the agent's own, else the main checkout's.")
    ] = None,
    push: Annotated[
        bool, Param("Land on the remote's branch, if that has not moved meanwhile.", trust="operator")
    ] = False,
    timeout: Annotated[int | None, Param("Seconds allowed for each command.")] = None,
    run_acceptance: Annotated[bool, Param("Also run each intent's own acceptance commands.")] = False,
    sandbox: Annotated[
        str | None, Param("Run the tests in this sandbox, or not at all.", trust="operator")
    ] = None,
    repair: Annotated[str | None, Param("A command to run in the worktree of work that fails.")] = None,
    attempts: Annotated[int | None, Param("How many times to try, with a repair in between.")] = None,
    signing_key_env: Annotated[
        str | None, Param("Sign the evidence with this variable.", trust="env")
    ] = None,
    signing_method: Annotated[Method | None, Param("hmac-sha256 or ed25519.")] = None,
) -> LandReport:
    """Merge work onto its target branch, test that exact tree, and move the branch if it passes.

    Commits, edits and untracked files all land, and are committed on the agent's branch; its files
    stay as they are. What fails or needs a person's approval is left out with the reason, and the rest lands.
    """
    repo = repo_of(plane)
    if not names:
        raise InvalidInput("there is nothing named to land", hint="Name an agent, a branch or a worktree.")
    if test is not None and not test.strip():
        raise InvalidInput("the test command is empty", hint="Give a command, or leave --test out.")
    flags = {
        "timeout": timeout,
        "run_acceptance": run_acceptance or None,
        "repair": repair,
        "attempts": attempts,
        "signing_key_env": signing_key_env,
        "signing_method": signing_method,
    }

    test = test and test.strip()
    if test and no_test:
        raise InvalidInput("--test and --no-test contradict each other", hint="Leave one out.")

    def batch_for(target: str, sources: Sequence[Source]) -> Batch:
        batch_plane, trusted = plane.at("."), trusted_settings(plane, repo, target, sources)
        if flag := waiving_flag(trusted, test=test, no_test=no_test, allow=allow):
            require_person(plane, flag)
        batch_plane.settings = attrs.evolve(trusted, test=False if no_test else test or trusted.test)
        return Batch(batch_plane, repo, target, sources, _settings(batch_plane, flags, sandbox, allow), push)

    def on_wait() -> None:
        _by_target(plane, repo, names, into)  # a mistyped name should not have to wait
        plane.progress("Waiting for another landing")

    by_name: dict[str, Landing] = {}
    recovered: dict[str, Landing] = {}
    while names:
        changes: dict[str, OwnChanges] = {}
        with file_lock(repo.state_dir / "land.lock", on_wait=on_wait):
            recovered |= {landing.name: landing for landing in finish_landing(plane, repo)}
            for batch in [batch_for(*each) for each in _by_target(plane, repo, names, into).items()]:
                by_name |= {landing.name: landing for landing in batch.land()}
                changes |= batch.changes
        # The lock is free while the person thinks.
        approved = [name for name, own in changes.items() if _person_approves(plane, by_name[name], own)]
        waiting = [name for name in changes if by_name[name].result is Result.WAITING]
        names = [*approved, *waiting] if approved else []
    results = list(by_name.values())
    if any(result.landed for result in results):
        with suppress(GitError):  # the landing stands
            repo.auto_gc()
    # Work that a killed landing had already put on the target has landed, though there is now nothing to do.
    results = [recovered.get(r.name, r) if r.result is Result.NOTHING_TO_LAND else r for r in results]
    notes = filter(None, (upstream_note(repo, target) for target in dict.fromkeys(r.target for r in results)))
    return LandReport(
        [r.name for r in results if r.landed],
        [r.name for r in results if not r.commit],
        results,
        " ".join(notes),
    )


def _person_approves(plane: Plane, landing: Landing, own: OwnChanges) -> bool:
    """Ask at the terminal, if there is one. A yes holds for the content and the reasons that were shown."""
    if not landing.questions or landing.tests != Status.NOT_RUN:
        return False
    if approves := bool(plane.confirm(question(landing))):
        record_approval(own, landing.reasons)
    return approves


def _settings(
    plane: Plane, flags: dict[str, Any], sandbox: str | None, allow: Sequence[Reason]
) -> LandSettings:
    given = {name: value for name, value in flags.items() if value is not None}
    settings = load(dump(land_settings(plane)) | given, LandSettings, source="land")
    settings = attrs.evolve(settings, allow=(*settings.allow, *load(allow, list[Reason], source="allow")))
    if sandbox is None:
        return settings
    named = SandboxPolicy.of(sandbox)
    return attrs.evolve(
        settings, sandbox=attrs.evolve(settings.sandbox, backend=named.backend, strict=named.strict)
    )


def _by_target(plane: Plane, repo: Repo, names: Sequence[str], into: str | None) -> dict[str, list[Source]]:
    batches: dict[str, list[Source]] = {}
    for source in {
        each.name: each for each in (find_source(plane, repo, name, into) for name in names)
    }.values():
        target = source.lands_on(repo, into)
        if source.revision == f"refs/heads/{target}":
            hint = "Name the work to land, or another target with --into."
            raise InvalidInput(f"{source.name} is the target itself", hint=hint)
        batches.setdefault(target, []).append(source)
    for target in batches:
        tip_of(repo, target)
    return batches
