"""Starting an agent: a worktree, a branch and an intent."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import attrs

from interlock import Access, ChangeIntent, Kind, Operation, Param, Plane, Resource, operation, sandbox
from interlock.admission.admit import admit, resume, revise
from interlock.audit import log
from interlock.errors import InterlockError, InvalidInput, WrongState
from interlock.files import draft_of, write_durably
from interlock.lifecycle.leases import kept_alive, release_intent
from interlock.lifecycle.records import State, find
from interlock.model.intent import DEFAULT_LEASE, Decision
from interlock_agents.launch import launchable, open_host
from interlock_agents.upkeep.equip import equip_worktree
from interlock_git.locks import file_lock
from interlock_git.provided import beyond_commit, record_provided
from interlock_git.refs import branch_tip, swap_ref
from interlock_git.repo import Repo, discover, open_repo, repo_of
from interlock_git.worktrees import (
    Worktree,
    add_worktree,
    copy_included,
    list_worktrees,
    remove_worktree,
)
from interlock_land.settings import land_settings
from interlock_work.agents import AGENTS, Agent, Landed, clone_id, is_local, local_worktree, worktree_of
from interlock_work.enrolment import blocking_reasons
from interlock_work.environment import PORTS_EACH, setting_up, variables
from interlock_work.refresh import with_landings
from interlock_work.targets import default_target, tip_of, upstream_note

BRANCH_PREFIX = "interlock/"
_UNREADY = "interlock-unready"  # in a worktree's git directory, until it has its copies and set-up
_LOAD = 'eval "$(interlock env)"'
_NAME = re.compile(r"(?!.*\.\.)\w[\w.-]{0,63}(?<!\.)(?<!\.lock)")  # what git takes in a branch's name


@attrs.frozen
class Started:
    name: str
    started: bool
    path: str | None  # the worktree; None if the agent was refused
    branch: str | None
    target: str
    base: str
    decision: Decision
    copied: tuple[str, ...] = ()
    setup: sandbox.CommandResult | None = None
    upstream: str = ""  # says so if the target is behind its upstream
    env: dict[str, str] = attrs.Factory(dict)  # the worktree's own variables
    test: str | None = None  # the command that its work must pass


def _view(result: Started) -> str:
    if result.path is None:
        lines = [*blocking_reasons(result.decision), result.decision.guidance]
        return "\n  ".join([f"{result.name} was not started:", *lines])
    lines = [
        f"Started {result.name} from {result.target} at {result.base[:7]}.",
        *filter(None, [result.upstream]),
    ]
    if result.setup and not result.setup.passed:
        failure = f"Its set-up command failed with status {result.setup.returncode}, so run it again there:"
        lines += [
            failure,
            f"  $ {_LOAD}; {result.setup.command}",
            *(f"  {x}" for x in result.setup.output.splitlines()[-20:]),
        ]
    if first := int(result.env.get("INTERLOCK_PORT", 0)):
        lines.append(
            f"Its ports are {first} to {first + PORTS_EACH - 1}. `{_LOAD}` there sets its variables."
        )
    if result.test:
        lines.append(f"Run its tests with `{result.test}`.")
    return "\n".join([*lines, f"  cd {shlex.quote(result.path)}"])


def _not_ready(result: Started) -> bool:
    return not result.started or (result.setup is not None and not result.setup.passed)


@operation(
    section="Everyday", text=True, view=_view, refused=_not_ready, tool="start_agent", runs_commands=True
)
def start(
    plane: Plane,
    name: Annotated[str, Param("A name for the agent. It names its worktree, branch and intent too.")],
    *,
    task: Annotated[str, Param("What it is to do. Also the commit message for its uncommitted work.")] = "",
    scope: Annotated[
        Sequence[str], Param("Reserve this path or glob, and confine it to those. Repeatable.")
    ] = (),
    preserve: Annotated[Sequence[str], Param("A policy such as path-unchanged:GLOB. Repeatable.")] = (),
    into: Annotated[
        str | None, Param("The branch to start from and land on. Default: the main checkout's.")
    ] = None,
    lease_seconds: Annotated[
        int, Param("How long its reservations outlast its last sign of life.")
    ] = DEFAULT_LEASE,
    launch: Annotated[
        str | None, Param("Then open this host there, with the task, such as `claude`.", trust="operator")
    ] = None,
) -> Started:
    """Give an agent a worktree of its own, at the tip of the target branch.

    Without --scope it may change whatever nobody has reserved. An intent that was already admitted under
    this name is used as it stands.
    """
    target = into or default_target(repo_of(plane))
    intent = _intent(plane, name, task, target, scope, preserve)
    host = None if launch is None else launchable(plane, launch)
    result = _start(plane, attrs.evolve(intent, lease_seconds=lease_seconds), str(intent.base_commit))
    if host and not _not_ready(result):
        open_host(plane, host, name, task)
    return result


def start_again(plane: Plane, name: str, task: str, target: str, landed: Landed) -> Started:
    """Give an agent that was cleaned a worktree as it was after this landing."""
    return _start(plane, _intent(plane, name, task, target), landed.after, (landed,))


def require_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        hint = "Use up to 64 letters, digits, `_`, `-` and `.`, such as `auth` or `fix-123`."
        raise InvalidInput(f"{name[:80]!r} cannot name an agent", hint=hint)


def _intent(
    plane: Plane, name: str, task: str, target: str, scope: Sequence[str] = (), preserve: Sequence[str] = ()
) -> ChangeIntent:
    repo = repo_of(plane)
    require_name(name)
    return ChangeIntent(
        intent_id=name,
        owner=name,
        base_revision=target,
        base_commit=tip_of(repo, target),
        operations=tuple(map(_reserving, scope)),
        preserves=tuple(preserve),
        metadata={"started": True, "task": task and _masked(task)},
        open=not scope,
    )


def _start(plane: Plane, intent: ChangeIntent, commit: str, landings: tuple[Landed, ...] = ()) -> Started:
    repo, target = repo_of(plane), intent.base_revision
    with ExitStack() as unready:
        with file_lock(repo.state_dir / "start.lock"):
            again = _cut_short(plane, intent.intent_id, target)
            result = _begin(plane, intent, commit, again, unready, landings)
        if result.path is None:
            return result
        result = _provide(plane, worktree := open_repo(result.path), result, again=again is not None)
        (worktree.git_dir / _UNREADY).unlink()
    return attrs.evolve(result, test=plane.settings.test or None, upstream=upstream_note(repo, target))


def is_cut_short(agent: Agent) -> bool:
    """Whether its start was killed, or is still under way."""
    worktree = local_worktree(agent)
    return worktree is not None and (worktree.git_dir / _UNREADY).exists()


def set_up_again(agent: Agent) -> None:
    """Have the next `start` of this name take its worktree as it is, and repeat `setup` there."""
    (worktree_of(agent).git_dir / _UNREADY).touch()


def _masked(task: str) -> str:
    from interlock_secrets.masking import mask

    return mask(task)


def _begin(
    plane: Plane,
    intent: ChangeIntent,
    tip: str,
    agent: Agent | None,
    unready: ExitStack,
    landings: tuple[Landed, ...],
) -> Started:
    """Admit the intent and make the worktree, whose mark `unready` then holds locked."""
    repo, name, target = repo_of(plane), intent.intent_id, intent.base_revision
    branch = BRANCH_PREFIX + name
    path = Path(agent.worktree) if agent else _vacant_path(plane, repo, name, tip)
    decision = _admit(plane, intent)
    if not decision.allowed:
        return Started(name, False, None, None, target, tip, decision)
    try:
        worktree = _check_out(repo, path, branch, tip)
        unready.enter_context(file_lock(worktree.git_dir / _UNREADY))
    except BaseException:
        if decision.intent.metadata.get("started") and not agent:
            release_intent(plane, name)
        raise
    if agent is None:
        base, task = worktree.commit("HEAD"), intent.metadata["task"]
        agent = Agent(
            name, str(worktree.root), branch, target, base, task, started=True, clone=clone_id(repo)
        )
        agent = with_landings(agent, *landings)
        with plane.write() as tx:
            AGENTS.put(tx, agent)
            log(tx, "agent_started", name, decision.intent.owner, agent)
    return Started(name, True, agent.worktree, branch, target, agent.base, decision)


def _reserving(pattern: str) -> Operation:
    return Operation(
        Access.WRITE, Resource(Kind.FILE, pattern), required=False, metadata={"any_change": True}
    )


def _folder(plane: Plane, repo: Repo) -> Path:
    if chosen := land_settings(plane).worktrees:
        return repo.main_root / os.path.expanduser(chosen)
    beside = repo.main_root.with_name(f"{repo.main_root.name}.worktrees")
    return beside if os.access(beside.parent, os.W_OK) else repo.state_dir / "worktrees"


def _cut_short(plane: Plane, name: str, target: str) -> Agent | None:
    """The agent of this name, if its start was killed. Raises if the name is taken in any other way."""
    with plane.read() as tx:
        known = AGENTS.get(tx, name)
    if known is None:
        return None
    if is_cut_short(known) and known.target == target:
        with suppress(InterlockError), file_lock(worktree_of(known).git_dir / _UNREADY, wait=False):
            return known
    gone = is_local(repo_of(plane), known) and not os.path.exists(known.worktree)
    hint = (
        "Its worktree is gone; `interlock clean` forgets it." if gone else "Work there, or pick a new name."
    )
    raise WrongState(f"{name} is already started, in {known.worktree}", hint=hint)


def _require_whole(tree: Worktree) -> None:
    """Git locks a worktree while it fills it. In one that is half filled, the rest would count as deleted."""
    found = None if tree.missing else discover(tree.path)
    if tree.locked and not (found and (found.git_dir / "index").exists()):
        remove = shlex.join(["git", "worktree", "remove", "--force", "--force", str(tree.path)])
        hint = f"Git may still be at it, so try again shortly. If it was killed, first run `{remove}`."
        raise WrongState(f"{tree.path} is only partly checked out", hint=hint)


def _vacant_path(plane: Plane, repo: Repo, name: str, tip: str) -> Path:
    """Where the worktree goes. Raises if the name's branch or folder holds someone's work."""
    branch, path = BRANCH_PREFIX + name, (_folder(plane, repo) / name).resolve()
    if (left := branch_tip(repo, branch)) and not repo.is_ancestor(left, tip):
        hint = f"Land it with `interlock land {branch}`, or pick a new name."
        raise WrongState(f"the branch {branch} exists and holds unlanded commits", hint=hint)
    worktrees = list_worktrees(repo)
    if left_over := next((tree for tree in worktrees if tree.path == path), None):
        _require_whole(left_over)
    holder = next((tree.path for tree in worktrees if tree.branch == branch), None)
    if holder not in (None, path):
        raise WrongState(f"the branch {branch} is checked out in {holder}", hint="Pick a new name.")
    if holder is None and path.exists() and (path.is_file() or any(path.iterdir())):
        raise WrongState(f"{path} already exists", hint="Move it away, or pick a new name.")
    if holder and not path.exists():  # git refuses the path for as long as it remembers it
        remove_worktree(repo, path)
    return path


def _admit(plane: Plane, intent: ChangeIntent) -> Decision:
    name = intent.intent_id
    with plane.read() as tx:
        record = find(tx, name)
    if record is None:
        return admit(plane, intent)
    known = record.intent
    if known.open or known.metadata.get("started") or record.state in (State.COMPLETED, State.RELEASED):
        return revise(plane, attrs.evolve(intent, owner=record.owner), tuple(State), record.version)
    if intent.operations or intent.preserves:
        hint = "Leave out --scope and --preserve to use it, or change it with `interlock amend`."
        raise WrongState(f"an intent named {name} is already declared", hint=hint)
    return resume(plane, name)


def _check_out(repo: Repo, path: Path, branch: str, tip: str) -> Repo:
    if (path / ".git").exists():  # a start that was killed got this far
        return open_repo(path)
    swap_ref(repo, f"refs/heads/{branch}", tip, branch_tip(repo, branch), reason="interlock start")
    ignore = path.parent / ".gitignore"  # in case the folder is inside a checkout
    if not path.parent.exists() or all(each == draft_of(ignore) for each in path.parent.iterdir()):
        write_durably(ignore, b"*\n")
    return add_worktree(repo.main, path, branch)


def _provide(plane: Plane, worktree: Repo, result: Started, *, again: bool) -> Started:
    """Make the worktree ready to run, and record which files that took."""
    earlier = beyond_commit(worktree) if again else []  # somebody may have worked there since
    name, copied, outcome = result.name, copy_included(worktree), None
    equip_worktree(plane, worktree)
    if command := plane.settings.setup:
        plane.progress(f"Setting up {name}: {command}")
        with kept_alive(plane, [name]), setting_up(worktree, name) as env:
            timeout = land_settings(plane).timeout
            outcome = sandbox.run(plane, command, worktree.root, timeout=timeout, trusted=True, env=env)
    if copied or outcome:
        record_provided(worktree, copied, but=set(earlier))
    return attrs.evolve(result, copied=tuple(copied), setup=outcome, env=variables(worktree, name))
