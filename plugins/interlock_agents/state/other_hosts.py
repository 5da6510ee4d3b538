"""Reaching work on other hosts: its files through the store, and its history through the remote."""

import base64
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

from interlock import Plane
from interlock.errors import NotFound, WrongState
from interlock.lifecycle.records import fetch
from interlock_agents.state.news import first_time, tell
from interlock_agents.state.tables import TEXTS, VERSIONS, WATCHES, Text, Version, Watch
from interlock_agents.state.work import Work, is_live, shared_base
from interlock_git.files import store_blob
from interlock_git.process import GitError
from interlock_git.remote import ContainsSecret, remote_of, secrets_in
from interlock_git.repo import Repo, repo_of
from interlock_git.snapshots import snapshot_ref
from interlock_git.trees import SUBMODULE, Entry, commit_tree, edit_tree
from interlock_land.agents import AGENTS, inherited, snapshot_of
from interlock_land.push import PUSHED
from interlock_land.targets import tip_of

MAX_TEXT = 2_000_000  # bytes; a larger file reaches other hosts with its agent's next snapshot
_RETRY_SECONDS = 30
_SET_REMOTE = 'Set `remote = "origin"` under [git] in .interlock.toml, on both hosts.'


@lru_cache(maxsize=256)
def _contains(repo: Repo, commit: str, ancestor: str) -> bool:
    return repo.has_object(ancestor) and repo.is_ancestor(ancestor, commit)


@lru_cache(maxsize=256)
def _tried(repo: Repo, wanted: tuple[str, ...], period: float) -> list[bool]:
    return []


def _fetch_for(plane: Plane, repo: Repo, wanted: Sequence[str], branch: str) -> None:
    """An edit never waits on the network twice in a row for something that the remote did not have."""
    remote = remote_of(plane, repo)
    tries = _tried(repo.main, tuple(wanted), time.monotonic() // _RETRY_SECONDS)
    if remote and not tries:
        tries.append(True)
        with suppress(GitError):
            remote.fetch(branch)


def target_tip(plane: Plane, repo: Repo, target: str) -> str:
    """The local branch's tip, or the remote's where that is further on."""
    local = repo.resolve(f"refs/heads/{target}") or tip_of(repo, target)
    if (remote := remote_of(plane, repo)) is None:
        return local
    with plane.read() as tx:
        pushed = PUSHED.get(tx, target)
    if pushed and not repo.has_object(pushed.commit):
        _fetch_for(plane, repo, [pushed.commit], target)
    theirs = repo.resolve(remote.tracking(target))
    return theirs if theirs and _contains(repo.main, theirs, local) else local


def _missing(repo: Repo, oids: Iterable[str]) -> list[str]:
    return [oid for oid in oids if not repo.has_object(oid)]


def require(
    plane: Plane, repo: Repo, target: str, oids: Sequence[str], what: str = "work from another host"
) -> None:
    if _missing(repo, oids) and (remote := remote_of(plane, repo)):
        remote.fetch(target)
    if _missing(repo, oids):
        hint = (
            "Run `interlock sync` in its worktree, which shares it."
            if remote_of(plane, repo)
            else _SET_REMOTE
        )
        raise NotFound(f"{what} has not reached this clone", hint=hint)


def reachable_parents(work: Work, watch: Watch, parents: tuple[str, ...]) -> tuple[str, ...]:
    """Another agent's history, or nothing if this clone cannot get it."""
    if missing := _missing(work.repo, parents):
        _fetch_for(work.plane, work.repo, missing, watch.target)
    return () if _missing(work.repo, missing) else parents


def texts_for(work: Work, versions: Iterable[Version]) -> list[Text]:
    """What other hosts need of these versions, with any secret that the target lacks masked."""
    if "://" not in (work.plane.db or ""):
        return []
    texts = []
    for version in (version for version in versions if not version.idle):
        with work.plane.read() as tx:
            old = VERSIONS.get(tx, work.name, version.path)
        entries = {
            e.oid: e for e in (version.base, version.seen, version.latest) if e and e.mode != SUBMODULE
        }
        for oid in entries.keys() - (old.blobs if old else set()):
            if len(content := work.read(entries[oid]) or b"") <= MAX_TEXT:
                texts.append(_text(work, version, oid, content))
    return texts


def _text(work: Work, version: Version, oid: str, content: bytes) -> Text:
    secrets = secrets_in(work.plane, version.path, content, [work.read(version.base) or b""])
    for line in (line for secret in secrets for line in secret.split(b"\n") if line.strip()):
        content = content.replace(line, b"MASKED")
    return Text(
        work.name, version.path, oid, base64.b64encode(zlib.compress(content, 1)).decode(), bool(secrets)
    )


def local_entry(plane: Plane, repo: Repo, row: Version, entry: Entry | None) -> Entry | None:
    """An entry of another host's version, with its blob brought into this clone if the store has it."""
    if entry is None or entry.mode == SUBMODULE or repo.has_object(entry.oid):
        return entry
    with plane.read() as tx:
        text = TEXTS.get(tx, row.agent, row.path, entry.oid)
    if text is None:
        return entry
    return Entry(entry.mode, store_blob(repo, zlib.decompress(base64.b64decode(text.packed))))


def publish(work: Work, *, only_history: bool = False) -> None:
    """Share the agent's snapshot. The store has its files already, so often only new commits call for it."""
    remote = remote_of(work.plane, work.repo)
    if remote is None or not work.agent.base or (only_history and not remote.lacks(*work.standing.parents)):
        return
    try:
        commit = snapshot_of(work.plane, work.agent, strict=False).commit
        if remote.lacks(commit):
            remote.share(snapshot_ref(work.name), commit, f"the work of {work.name}")
    except (ContainsSecret, GitError) as error:
        with work.plane.write() as tx:
            if first_time(tx, work.name, error.message):
                message = f"Other hosts cannot take in your work: {error.explained}"
                tell(tx, work.name, work.name, "not_shared", message)


def work_from_afar(plane: Plane, name: str) -> tuple[str, str]:
    """A snapshot, from the history that the agent shared and its files as last judged; and its HEAD."""
    repo, what = repo_of(plane), f"the work of {name}"
    if (remote := remote_of(plane, repo)) is None:
        raise WrongState(f"{name} works on another host", hint=_SET_REMOTE)
    with plane.read() as tx:
        agent, watch, rows = AGENTS.get(tx, name), WATCHES.get(tx, name), VERSIONS.scan(tx, name)
        known = inherited(tx, agent) if agent else []
        # Once a lease has lapsed, other agents' edits clear its versions away.
        current = watch is not None and rows and is_live(tx, name) and fetch(tx, name).version == watch.epoch
    if not (agent and watch and current):
        hint = "Run `interlock sync` in its worktree, or land it on its own host."
        raise NotFound(f"{name} works on another host, and none of its work is under way", hint=hint)
    remote.fetch(agent.target)
    standing = watch.standing
    parents = [*standing.parents, *(commit for commit in known if commit not in standing.inherited)]
    files = {row.path: local_entry(plane, repo, row, row.seen) for row in rows}
    if masked := [row.path for row in rows if files[row.path] != row.seen]:
        raise ContainsSecret(what, masked[0])
    blobs = [entry.oid for entry in files.values() if entry and entry.mode != SUBMODULE]
    require(plane, repo, agent.target, [*parents, *blobs], what)
    tip = standing.tip if repo.has_object(standing.tip) else target_tip(plane, repo, agent.target)
    tree = edit_tree(repo, shared_base(plane, repo, [tip], standing.parents), files)
    parents = repo.independent(parents)
    for commit in filter(None, (*parents, repo.resolve(remote.mirror(snapshot_ref(name))))):
        if repo.tree(commit) == tree and all(repo.is_ancestor(parent, commit) for parent in parents):
            return commit, standing.head
    return commit_tree(repo, tree, parents, agent.task.strip() or f"Work of {name}"), standing.head
