"""A repository of its own for the commands in a scratch checkout.

It borrows the user's objects and copies their refs and settings. So `git describe` works there, and
`git config`, `git tag` or a commit changes only the copy.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from interlock_git.process import split_nul
from interlock_git.repo import Repo
from interlock_git.scratch import OWN_GIT, filled_submodules, point_at

_NOT_COPIED = re.compile(
    r"core\.(bare|worktree|hookspath|fsmonitor|sparsecheckout\w*|splitindex)|index\.sparse|lfs\.storage"
    r"|extensions\.(refstorage|worktreeconfig|relativeworktrees)|include(if)?\..*",
    re.DOTALL,
)
_HOOK = re.compile(r"(pre|post|prepare|commit|reference|applypatch|push)-[a-z-]+|.*\.sample")
_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace")


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _config(checkout: Repo) -> str:
    lines = []
    for setting in split_nul(checkout.run("config", "--local", "--includes", "--list", "-z").stdout):
        key, has_value, value = setting.partition("\n")
        if not _NOT_COPIED.fullmatch(key):
            section, _, rest = key.partition(".")
            subsection, has_subsection, name = rest.rpartition(".")
            lines.append(f"[{section} {_quoted(subsection)}]" if has_subsection else f"[{section}]")
            lines.append(f"\t{name} = {_quoted(value)}" if has_value else f"\t{name}")
    return "\n".join([*lines, "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"])


def config_and_refs(checkout: Repo) -> tuple[str, str]:
    """All that git is asked in order to make the copy."""
    refs = checkout.text("for-each-ref", "--format=%(objectname) %(refname) %(symref)", *_REFS)
    return _config(checkout), refs


def _write_refs(own: Path, listing: str) -> None:
    packed = []
    for oid, name, target in (line.split(" ") for line in listing.split("\n") if line):
        if target:
            (own / name).parent.mkdir(parents=True, exist_ok=True)
            (own / name).write_bytes(os.fsencode(f"ref: {target}\n"))
        else:
            packed.append(f"{oid} {name}\n")
    (own / "packed-refs").write_bytes(os.fsencode("".join(packed)))


def _create(checkout: Repo, own: Path, config: str, refs: str) -> None:
    shared = checkout.common_dir
    for folder in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info", "hooks"):
        (own / folder).mkdir(parents=True)
    (own / "objects/info/alternates").write_bytes(bytes(shared / "objects") + b"\n")  # LFS follows it too
    (own / "config").write_bytes(os.fsencode(config))
    _write_refs(own, refs)
    for name in ("shallow", "info/exclude", "info/attributes"):
        with suppress(FileNotFoundError):
            shutil.copyfile(shared / name, own / name)
    for link in filter(Path.is_symlink, checkout.git_dir.iterdir()):  # the keys of filters
        with suppress(OSError):
            shutil.copytree(link, own / link.name)
    # The user's hooks do not run on the tests' commits. One that is run by name finds its helpers.
    with suppress(OSError):
        shutil.copytree(shared / "hooks", own / "hooks", dirs_exist_ok=True, ignore=_hooks)


def _hooks(folder: str, names: list[str]) -> list[str]:
    return list(filter(_HOOK.fullmatch, names)) if os.path.basename(folder) == "hooks" else []


def _prepared(checkout: Repo, read: Callable[[Repo], tuple[str, str]]) -> Path:
    if not (own := checkout.git_dir / OWN_GIT).exists():
        _create(checkout, own, *read(checkout))
    if checkout.reftable:
        (own / "HEAD").write_text(f"{checkout.commit('HEAD')}\n")
    else:
        shutil.copyfile(checkout.git_dir / "HEAD", own / "HEAD")
    shutil.copy2(checkout.git_dir / "index", own / "index")
    return own


@contextmanager
def own_git(checkout: Repo, read: Callable[[Repo], tuple[str, str]] = config_and_refs) -> Iterator[None]:
    """In this block, git finds that repository in the checkout, and one like it in each submodule.

    Each block starts from the checkout's HEAD and index. Other changes last until the next `switch`.
    A caller that switches often may give a cached `read`.
    """
    prepared = {each: _prepared(each, read) for each in (checkout, *filled_submodules(checkout))}
    try:
        for each, own in prepared.items():
            point_at(each.root, own)
        yield
    finally:
        for each in prepared:
            point_at(each.root, each.git_dir)
