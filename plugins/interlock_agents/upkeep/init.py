"""`interlock init`."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Annotated

import attrs

from interlock import Param, Plane, operation
from interlock.errors import InterlockError, InvalidInput, WrongState
from interlock.files import draft_of, write_durably
from interlock.settings import SETTINGS_FILE, Settings, read_settings
from interlock.wording import counted
from interlock_agents.upkeep import equip, project_settings
from interlock_agents.upkeep.drafts import Drafts
from interlock_agents.upkeep.githooks import POST_CHECKOUT, PRE_COMMIT, GitHook
from interlock_agents.upkeep.host_settings import settings_of
from interlock_agents.upkeep.project_settings import Outcome
from interlock_git.locks import file_lock
from interlock_git.repo import Repo, repo_of
from interlock_hosts.adapter import Adapter
from interlock_hosts.registry import all_hosts, host_named
from interlock_land.approval.waivers import require_person
from interlock_land.projects import Proposal
from interlock_land.projects_proof import Proof, Verdict


@attrs.frozen
class Initialised:
    test: str | None
    suggested_test: str | None
    agents: list[str]
    changed: list[str]
    notes: list[str]
    setup: str | None = None
    untested: bool = False  # the settings say `test = false`
    proposal: Proposal | None = None  # what the settings lack, or lacked if it is `saved`
    proof: Proof | None = None
    saved: bool = False
    titles: Sequence[str] = ()  # of `agents`


def _commands_view(result: Initialised) -> Iterator[str]:
    proposal, proof = result.proposal, result.proof
    if proof:
        yield from project_settings.explain(proof)
    if proposal and result.saved:
        yield from project_settings.describe(proposal, "Saved")
    elif proposal:
        yield from project_settings.describe(proposal, "Not saved" if proof else "Proposed")
    if result.test and not (proposal and proposal.test):
        yield f"Test command: {result.test}"
    if result.untested:
        yield "Work lands untested, as the settings say `test = false`."
    elif not result.test:
        yield "No test command is set, so `interlock land` will refuse."


def _next_step(result: Initialised) -> str | None:
    verdict = result.proof and result.proof.verdict
    if verdict is Verdict.BROKEN_ENVIRONMENT:
        return (
            "Mend that and run `interlock init --yes` again, or add `--test COMMAND` and `--setup COMMAND`."
        )
    if verdict is Verdict.TESTS_FAIL:
        return (
            "The tests fail, so only work that mends them can land.\n"
            "To run other tests: `interlock init --yes --test COMMAND`."
        )
    if result.proposal and not result.saved:
        return "Next, to try the proposal in a separate checkout and save it: `interlock init --yes`"
    if not (result.test or result.untested):
        return "No tests were recognised in the committed files. Next: `interlock init --yes --test COMMAND`"
    return "Next: `interlock start NAME`, or `interlock run --tasks FILE`" if result.proof else None


def _init_view(result: Initialised) -> str:
    titles = ", ".join(result.titles)
    hosts = (
        f"Hooks and MCP server: {titles}"
        if titles
        else "No coding agent was found. Name one with `--agent`, as in `interlock init --agent claude`."
    )
    written = [f"  {path}" for path in result.changed]
    lines = [*_commands_view(result), hosts, "Wrote:" if written else "No file was changed.", *written]
    return "\n".join(filter(None, [*lines, *result.notes, _next_step(result)]))


def _is_unproved(result: Initialised) -> bool:
    return result.proof is not None and result.proof.verdict is not Verdict.PASSED


def _is_in_use(adapter: Adapter, root: Path) -> bool:
    folders = adapter.folders or [Path(adapter.hook_files[0]).parent]
    in_use = any((home / folder).is_dir() for home in (root, Path.home()) for folder in folders)
    return in_use or any(map(shutil.which, adapter.executables))


def relative_to_main(repo: Repo, paths: Sequence[Path]) -> list[str]:
    root = repo.main_root
    return [str(path.relative_to(root) if path.is_relative_to(root) else path) for path in paths]


def _draft_hosts(drafts: Drafts, main: Repo, adapters: Sequence[Adapter]) -> list[str]:
    """Returns notes for the user. info/exclude is written first, so that a killed `init` leaves git clean."""
    names = {
        name for each in adapters for name in (settings_of(drafts, main.root, each).hook_file, each.mcp_file)
    }
    notes, shared = [], equip.tracked(main, names)
    equip.exclude(drafts, main, add=names - shared)
    for adapter in adapters:
        config, before = settings_of(drafts, main.root, adapter), drafts.changed()
        config.add_hooks(adapter.hook_command())
        config.set_server(adapter.server_entry())
        if adapter.manual_step and drafts.changed() != before:
            notes.append(f"In {adapter.title}, {adapter.manual_step}.")
    if modified := [name for name in sorted(shared) if main.root / name in drafts.changed()]:
        notes.append(f"Git tracks {', '.join(modified)}, so worktrees get the change once you commit it.")
    return notes


def empty_copy(repo: Repo, name: str) -> Path:
    """Where `init` keeps a copy of an empty settings file, such as `{}`, for `uninstall` to put back."""
    return repo.state_dir / "blank" / name


def _save_empty_copies(drafts: Drafts, main: Repo, adapter: Adapter) -> None:
    """Call this after Interlock's entries are drafted, and before they are saved."""
    without = deepcopy(drafts)
    config = settings_of(without, main.root, adapter)
    config.remove_hooks(config.hook_file)
    config.set_server(None)
    for name in adapter.files:
        if (path := main.root / name) in drafts.changed() and not equip.mentions_interlock(path):
            empty_copy(main, name).unlink(missing_ok=True)
            if path.exists() and not without.read(path):
                write_durably(empty_copy(main, name), path.read_bytes())


def _install_post_checkout(main: Repo, changed: list[Path], notes: list[str]) -> None:
    hook = GitHook(main, POST_CHECKOUT)
    inside = hook.path.is_relative_to(main.root) and not hook.path.is_relative_to(main.common_dir)
    name = relative_to_main(main, [hook.path])[0]
    if not hook.path.is_relative_to(main.common_dir) and (not inside or equip.tracked(main, [name])):
        notes.append(
            f"{name} is shared, and was left alone. After `git worktree add`, run `interlock equip`."
        )
        return
    if inside and not hook.path.exists():
        equip.exclude(drafts := Drafts(), main, add=[name])
        drafts.save()
    if hook.install():
        changed.append(hook.path)


def _equip_all(plane: Plane, main: Repo, notes: list[str]) -> None:
    count = 0
    for worktree in equip.linked_worktrees(main):
        try:
            count += bool(equip.equip_worktree(plane, worktree))
        except InterlockError as error:
            notes.append(f"{worktree.root} has no hooks: {error.message}.")
    if count:
        notes.insert(0, f"The hooks are in {counted(count, 'existing worktree')} too.")


def _settings_notes(main: Repo, now: Settings, outcome: Outcome, *, yes: bool) -> Iterator[str]:
    if yes and not main.resolve("HEAD"):
        yield "No command was tried, as there is no commit yet."
    if main.root / SETTINGS_FILE in outcome.changed:
        yield f"{SETTINGS_FILE} counts from now on. Commit it to share it."
    if outcome.saved and outcome.proposal and outcome.proposal.setup and equip.linked_worktrees(main):
        yield "Only new worktrees get the set-up. Run it yourself in those that exist."
    has_failed = outcome.proof and outcome.proof.verdict is not Verdict.PASSED
    if has_failed and now.test and (usual := project_settings.switch_command(main, now.test)):
        yield f"To try the usual commands for this kind of project: {usual}"


def _check_given(plane: Plane, given: Mapping[str, str]) -> None:
    for key, command in given.items():
        if not command.strip():
            none = 'setup = ""' if key == "setup" else "test = false"
            hint = f"Give a command, or leave --{key} out. To have none, write `{none}` in {SETTINGS_FILE}."
            raise InvalidInput(f"the {key} command is empty", hint=hint)
        if command != getattr(plane.settings, key):
            require_person(plane, f"interlock init --{key}")


@operation(section="Everyday", operator=True, text=True, view=_init_view, refused=_is_unproved)
def init(
    plane: Plane,
    *,
    test: Annotated[str | None, Param("The command that must pass before work lands.")] = None,
    setup: Annotated[str | None, Param("The command that makes a new checkout ready to run it.")] = None,
    yes: Annotated[
        bool, Param("Try the proposed commands on the target and save them, without asking.")
    ] = False,
    agent: Annotated[
        Sequence[str], Param("A host, such as claude or codex. Repeatable. Default: those installed.")
    ] = (),
    pre_commit: Annotated[bool, Param("Also check each commit, beside any hook that is there.")] = False,
) -> Initialised:
    """Install hooks and the MCP server for your coding agents, and work out how to test the project.

    It proposes the test, set-up and lockfile commands that the settings lack. On a terminal it asks whether
    to try them and save them. All other settings stay as they are, and a second run changes nothing.
    """
    main = repo_of(plane).main
    if main.root == main.common_dir:
        hint = "Settings live in the main checkout. Use a clone that has one."
        raise WrongState(f"{main.root} is a bare repository", hint=hint)
    given = {key: command for key, command in (("test", test), ("setup", setup)) if command is not None}
    _check_given(plane, given)
    named = {adapter.name: adapter for adapter in (host_named(plane, name) for name in agent)}
    adapters = list(named.values()) or [
        host for host in all_hosts(plane).values() if _is_in_use(host, main.root)
    ]
    with file_lock(main.state_dir / "init.lock"):
        drafts, settings = Drafts(), main.root / SETTINGS_FILE
        project_settings.draft(drafts, main, given)
        notes = _draft_hosts(drafts, main, adapters)
        for adapter in adapters:
            _save_empty_copies(drafts, main, adapter)
        draft_of(settings).unlink(missing_ok=True)
        changed = drafts.save()
        if adapters:
            _install_post_checkout(main, changed, notes)
            _equip_all(plane, main, notes)
        check = GitHook(main, PRE_COMMIT)
        if (pre_commit or check.installed_at) and check.install():
            changed.append(check.path)
            if check.path.is_relative_to(main.root) and not check.path.is_relative_to(main.common_dir):
                notes.append(
                    f"Commit {relative_to_main(main, [check.path])[0]} for worktrees to run the check too."
                )
    outcome = project_settings.offer(plane, yes=yes)
    now, proposal = read_settings(main.root), outcome.proposal
    notes += _settings_notes(main, now, outcome, yes=yes)
    return Initialised(
        test=now.test or None,
        suggested_test=proposal.test if proposal and not outcome.saved else None,
        agents=[adapter.name for adapter in adapters],
        changed=relative_to_main(main, list(dict.fromkeys([*changed, *outcome.changed]))),
        notes=notes,
        setup=now.setup,
        untested=now.test is False,
        proposal=proposal,
        proof=outcome.proof,
        saved=outcome.saved,
        titles=[adapter.title for adapter in adapters],
    )
