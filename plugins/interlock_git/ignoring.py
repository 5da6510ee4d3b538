"""Ignore rules other than those that lie in a worktree: a commit's, and `.worktreeinclude`."""

import os
import tempfile
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from interlock_git.files import is_file
from interlock_git.process import join_nul, run, split_nul
from interlock_git.repo import Repo
from interlock_git.trees import folders_of
from interlock_git.worktrees import INCLUDE_FILE

_IGNORE_FILE = ".gitignore"
Rules = tuple[tuple[str, bytes], ...]  # each ignore file's path and content


def _content(file: Path) -> bytes:
    return file.read_bytes() if os.path.isfile(file) else b""


def _matching(repo: Repo, rules: Rules, paths: Collection[str]) -> frozenset[str]:
    """Those of `paths` that these files, or the user's own excludes, would ignore."""
    if not paths:
        return frozenset()
    return _ask_git(repo.main, rules, tuple(paths), _content(repo.common_dir / "info/exclude"))


@lru_cache(maxsize=16)
def _ask_git(repo: Repo, rules: Rules, paths: tuple[str, ...], _excludes: bytes) -> frozenset[str]:
    """Git reads ignore files only from disk, so they are laid out in a folder of their own."""
    with tempfile.TemporaryDirectory(prefix="interlock-") as folder:
        for name, content in rules:
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        env = {"GIT_DIR": str(repo.git_dir), "GIT_WORK_TREE": folder, "GIT_LITERAL_PATHSPECS": "0"}
        names = join_nul(f"./{path}" for path in paths)
        done = run(
            Path(folder), "check-ignore", "--no-index", "-z", "--stdin", stdin=names, env=env, ok=(0, 1)
        )
    return frozenset(name.removeprefix("./") for name in split_nul(done.stdout))


def ignored_by(
    repo: Repo, commit: str, paths: Collection[str], *, unignored: Collection[str]
) -> frozenset[str]:
    """Those of `paths` that a checkout of `commit` would ignore.

    This worktree does not ignore those in `unignored`. Where its rules are the commit's, git is not asked.
    """
    folders = {"", *(f"{folder}/" for path in paths for folder in folders_of(path))}
    names = sorted(folder + _IGNORE_FILE for folder in folders) if paths else []
    stored = repo.blobs(f"{commit}:{name}" for name in names)
    rules = {name: stored.get(f"{commit}:{name}", b"").replace(b"\r\n", b"\n") for name in names}
    if all(_content(repo.root / name).replace(b"\r\n", b"\n") == rules[name] for name in names):
        paths = [path for path in paths if path not in unignored]
    return _matching(repo, tuple((name, text) for name, text in rules.items() if text), paths)


def included(repo: Repo, paths: Collection[str]) -> set[str]:
    """Those of `paths` that `.worktreeinclude` names in the main checkout. Agent hosts copy them too."""
    main = repo.main
    patterns = _content(main.root / INCLUDE_FILE) if paths and repo != main else b""
    there = [path for path in paths if is_file(main.root, path)] if patterns else []
    return main.ignored(_matching(repo, ((_IGNORE_FILE, patterns),), there))
