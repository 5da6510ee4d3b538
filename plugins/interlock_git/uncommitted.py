"""All that a worktree holds beyond its commit, including what `git status` does not show."""

import os
from collections.abc import Iterator
from pathlib import Path

import attrs

from interlock_git.index import Index, is_staged_only
from interlock_git.process import run, split_nul
from interlock_git.repo import Repo, discover
from interlock_git.trees import SUBMODULE

_STATUS = ("--porcelain", "--no-renames", "--ignored=matching", "--untracked-files=all")
_SUBMODULE_MODE = int(SUBMODULE, 8).to_bytes(4)


@attrs.define
class BeyondCommit:
    changed: list[str]  # new or edited, whatever marks the index has
    ignored: list[str]  # a wholly ignored folder is one name that ends in a slash
    staged_only: bool
    # Likewise; all that is in the folder of one not checked out.
    in_submodules: list[str] = attrs.Factory(list)
    submodules: list[Repo] = attrs.Factory(list)  # those that are checked out, at any depth


def _submodule_paths(repo: Repo) -> list[str]:
    """Git is asked only if the index has a submodule's mode somewhere among its bytes."""
    files = [*repo.git_dir.glob("index"), *repo.git_dir.glob("sharedindex.*")]
    if not any(_SUBMODULE_MODE in file.read_bytes() for file in files):
        return []
    listed = split_nul(Index(repo).run("ls-files", "-z", "--stage"))
    return [line.partition("\t")[2] for line in listed if line.startswith(SUBMODULE)]


def uncommitted(repo: Repo) -> BeyondCommit:
    with Index(repo).private() as index:
        index.reveal()
        lines = index.status(*_STATUS, "--ignore-submodules=all")
    changed = [line[3:] for line in lines if line[0] != "!" and os.path.lexists(repo.root / line[3:])]
    ignored = [line[3:] for line in lines if line[0] == "!"]
    found = BeyondCommit(changed, ignored, any(map(is_staged_only, lines)))
    for path in _submodule_paths(repo):
        if (inner := discover(repo.root / path)) and inner.root == repo.root / path:
            held = uncommitted(inner)
            found.ignored += [f"{path}/{name}" for name in held.ignored]
            found.in_submodules += [f"{path}/{name}" for name in (*held.changed, *held.in_submodules)]
            found.staged_only |= held.staged_only
            found.submodules += [inner, *held.submodules]
        else:
            found.in_submodules.append(path)
    return found


def _repositories(folder: Path) -> Iterator[Path]:
    """The git directories under a `modules` folder. A submodule's name may have slashes."""
    if (folder / "HEAD").is_file():
        yield folder
        yield from _repositories(folder / "modules")
    elif folder.is_dir():
        for child in sorted(folder.iterdir()):
            yield from _repositories(child)


def _ask(git_dir: Path, *query: str, stdin: bytes = b"") -> bytes:
    """The variables override `core.worktree`, whose folder may be gone."""
    return run(git_dir, *query, stdin=stdin, env={"GIT_DIR": ".", "GIT_WORK_TREE": "."}).stdout


def submodules_with_own_commits(worktree: Repo, found: BeyondCommit) -> Iterator[str]:
    """A worktree has its own clone of each. These have commits that no remote has, nor the main checkout."""
    modules, main = worktree.git_dir / "modules", worktree.main
    clones = {own: main.git_dir / "modules" / own.relative_to(modules) for own in _repositories(modules)}
    for each in found.submodules:
        folder = main.root / each.root.relative_to(worktree.root)
        if each.git_dir == each.common_dir:
            twin = discover(folder)
            clones[each.git_dir] = (
                twin.git_dir if twin and twin.root == folder else clones.get(each.git_dir, folder)
            )
    for own, mains in clones.items():
        commits = _ask(own, "rev-list", "--all", "--not", "--remotes")
        if commits and not (
            (mains / "objects").is_dir()
            and b" missing" not in _ask(mains, "cat-file", "--batch-check", stdin=commits)
        ):
            yield (own.parent if own.name == ".git" else own).name
