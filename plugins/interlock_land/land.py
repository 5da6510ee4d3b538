"""The `land` operation."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import attrs

from interlock import Param, Plane, load, operation
from interlock.codec import dump
from interlock.errors import InvalidInput
from interlock.sandbox import SandboxPolicy
from interlock.settings import SETTINGS_FILE, Settings, parse_settings
from interlock_git.locks import file_lock
from interlock_git.process import GitError
from interlock_git.repo import Repo, repo_of
from interlock_land.approval.reasons import Reason
from interlock_land.batch import Batch
from interlock_land.job import Result
from interlock_land.move_branch import finish_landing
from interlock_land.report import Landing, LandReport, view
from interlock_land.settings import LandSettings, land_settings
from interlock_land.signing import Method
from interlock_land.sources import Source, find_source
from interlock_work.targets import default_target, tip_of, upstream_note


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
    stay as they are. What fails is left out with the reason, and the rest lands.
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

    def on_wait() -> None:
        _by_target(plane, repo, names, into)  # a mistyped name should not have to wait
        plane.progress("Waiting for another landing")

    results: list[Landing] = []
    with file_lock(repo.state_dir / "land.lock", on_wait=on_wait):
        recovered = {landing.name: landing for landing in finish_landing(plane, repo)}
        for target, sources in _by_target(plane, repo, names, into).items():
            batch_plane = plane.at(".")
            trusted = _trusted_settings(plane, repo, target, sources)
            command = None if no_test else test or (trusted.test or "").strip() or None
            batch_plane.settings = attrs.evolve(trusted, test=command)
            results += Batch(
                batch_plane,
                repo,
                target,
                sources,
                command,
                _settings(batch_plane, flags, sandbox, allow),
                push,
            ).land()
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


def _trusted_settings(plane: Plane, repo: Repo, target: str, sources: Sequence[Source]) -> Settings:
    """The main checkout's settings, or the target's if the main checkout has none or is being landed."""
    main = repo.main
    own = f"refs/heads/{main.branch()}"
    is_source = any(
        each.revision == own or (each.worktree and each.worktree.root == main.root) for each in sources
    )
    if not is_source and (main.root / SETTINGS_FILE).exists():
        return plane.settings
    if (committed := repo.read(tip_of(repo, target), SETTINGS_FILE)) is not None:
        return parse_settings(committed, f"{SETTINGS_FILE} on {target}")
    return Settings() if is_source and main.read("HEAD", SETTINGS_FILE) is not None else plane.settings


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
    for source in {each.name: each for each in (find_source(plane, repo, name) for name in names)}.values():
        target = into or (source.agent.target if source.agent else default_target(repo))
        if source.revision == f"refs/heads/{target}":
            hint = "Name the work to land, or another target with --into."
            raise InvalidInput(f"{source.name} is the target itself", hint=hint)
        batches.setdefault(target, []).append(source)
    for target in batches:
        tip_of(repo, target)
    return batches
