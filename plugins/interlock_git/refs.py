"""Naming, resolving, listing and moving refs."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from interlock import Param, Plane, operation
from interlock.compat import REF_PREFIXES
from interlock.errors import InvalidInput
from interlock_git.process import GitError, error_text, join_nul
from interlock_git.repo import Repo, open_repo

NAMESPACE = REF_PREFIXES[0]
_MAX_NAME = 255 - len(".lock")


def escape_name(name: str) -> str:
    """Any text as one part of a ref or one file name. Different texts stay different."""
    text = quote(os.fsencode(name), safe="").replace(".", "%2E").replace("~", "%7E")
    too_long = len(text) > _MAX_NAME
    return f"{text[:160]}+{hashlib.sha256(text.encode()).hexdigest()[:32]}" if too_long else text


def interlock_ref(kind: str, name: str) -> str:
    """`refs/interlock/KIND/NAME`, for any name."""
    return f"{NAMESPACE}{kind}/{escape_name(name)}"


def valid_ref(repo: Repo, ref: str) -> bool:
    plausible = ref.startswith("refs/") and "\0" not in ref
    return plausible and repo.run("check-ref-format", ref, ok=(0, 1)).returncode == 0


def require_interlock_ref(repo: Repo, ref: str) -> None:
    if not (ref.startswith(REF_PREFIXES) and valid_ref(repo, ref)):
        hint = f"Use a name such as {NAMESPACE}results/NAME. To move a branch, use `interlock land`."
        raise InvalidInput(f"{ref!r} is not a valid ref under {' or '.join(REF_PREFIXES)}", hint=hint)


def branch_tip(repo: Repo, branch: str) -> str | None:
    """A local branch's commit. Tags and revision syntax do not count."""
    if "\0" in branch:
        return None
    found = repo.text("show-ref", "--verify", "--hash", "--", f"refs/heads/{branch}", ok=(0, 1, 128))
    return found or None


def full_ref_name(repo: Repo, revision: str) -> str:
    """Such as `refs/heads/main` for `main`. Empty if the revision is not a ref."""
    query = ("rev-parse", "--symbolic-full-name", "--verify", "-q", "--end-of-options", revision)
    return repo.text(*query, ok=(0, 1, 128))


def list_refs(repo: Repo, prefix: str, *, merged_into: Iterable[str] = ()) -> dict[str, str]:
    """Object ids by full ref name, for the refs under a folder such as `refs/heads/`.

    If `merged_into` names commits, only the refs that one of those contains.
    """
    merged = (f"--merged={tip}" for tip in merged_into)
    lines = repo.text("for-each-ref", "--format=%(refname) %(objectname)", *merged, "--", prefix).split("\n")
    return dict(line.split(" ") for line in lines if line)


def set_ref(repo: Repo, ref: str, commit: str | None) -> None:
    """Point a ref at a commit, or delete it, wherever it was."""
    _update(repo, [f"update {ref}", commit, ""] if commit else [f"delete {ref}", ""])


def set_ref_with_reflog(repo: Repo, ref: str, commit: str, *, reason: str) -> None:
    """Like `set_ref`, but the ref's earlier commits stay in its reflog."""
    repo.run("update-ref", "--create-reflog", "-m", reason, ref, commit)


def delete_refs(repo: Repo, refs: Iterable[str]) -> None:
    _update(repo, [field for ref in refs for field in (f"delete {ref}", "")])


def _update(repo: Repo, fields: list[str]) -> None:
    wait_for_locks = ["core.filesRefLockTimeout=5000", "reftable.lockTimeout=5000"]
    if fields:
        repo.run("update-ref", "-z", "--stdin", stdin=join_nul(fields), config=wait_for_locks)


def fetch_commit(repo: Repo, source: Repo, commit: str) -> None:
    """Copy a commit and its history from another repository on this machine."""
    quiet = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
    repo.run("fetch", *quiet, "--", str(source.common_dir), commit, config=["protocol.version=2"])


def swap_ref(repo: Repo, ref: str, new: str | None, old: str | None, *, reason: str = "interlock") -> bool:
    """Compare and swap: move a ref only if it is still at `old`, and say whether it was. None is no ref."""
    null_id = "0" * len(new or old or "")
    fields = [f"update {ref}", new or null_id, old or null_id]
    done = repo.run("update-ref", "-m", reason, "-z", "--stdin", stdin=join_nul(fields), ok=(0, 128))
    if done.returncode and repo.resolve(ref) == old:
        raise GitError(f"git would not update {ref}: {error_text(done)}", folder=repo.common_dir)
    return done.returncode == 0


@operation(section="Intents", read_only=True, operator=True)
def pin_intent(
    plane: Plane,
    intent: Annotated[dict[str, Any], Param("The intent, as a JSON file.")],
    *,
    repo: Annotated[Path, Param("The worktree in which to resolve the revision.")] = Path(),
) -> dict[str, Any]:
    """Set an intent's `base_commit` to the commit that its `base_revision` names now."""
    revision = intent.get("base_revision")
    if not isinstance(revision, str) or not revision.strip():
        hint = 'Add one, such as "base_revision": "main".'
        raise InvalidInput("the intent has no `base_revision`", hint=hint)
    return intent | {"base_commit": open_repo(plane.cwd / repo).commit(revision.strip())}
