"""A git worktree: finding it, and asking it about commits."""

import os
import re
import subprocess
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from interlock.errors import InterlockError, NotFound
from interlock.files import file_version, write_durably
from interlock_git import objects
from interlock_git.bare import default_worktree
from interlock_git.objects import Object
from interlock_git.process import GitError, join_nul, run, split_nul
from interlock_git.text import line_changes

if TYPE_CHECKING:
    from interlock import Plane

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

# Ids, `ID:PATH` and full ref names. They mean the same in every worktree, so one resident git can read them.
_SHARED = re.compile(rf"(?:{OBJECT_ID.pattern})(?::[^\0]*)?|refs/(?:heads|remotes|interlock)/[^\0:@^~]+")
_PARENT = re.compile(rb"^parent (\w+)$", re.MULTILINE)
_IGNORE_CASE = re.compile(rb"^\s*ignorecase\s*=\s*(true|yes|on|1)\b", re.IGNORECASE | re.MULTILINE)


class NotARepository(InterlockError):
    code = "not-a-repository"

    def __init__(self, place: object) -> None:
        hint = "Run this inside a git repository, or create one with `git init`."
        super().__init__(f"{place} is not in a git repository", hint=hint)


@attrs.frozen
class Repo:
    """One worktree of a repository. In a bare repository, `root` is the repository itself."""

    root: Path
    git_dir: Path  # this worktree's own HEAD and index
    common_dir: Path  # objects and refs

    def run(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        config: Sequence[str] = (),
        ok: Container[int] = (0,),
    ) -> subprocess.CompletedProcess[bytes]:
        """`process.run` at the top of this worktree."""
        return run(self.root, *args, stdin=stdin, env=env, config=config, ok=ok)

    def text(self, *args: str, ok: Container[int] = (0,)) -> str:
        """Git's output, less the final newline."""
        return os.fsdecode(self.run(*args, ok=ok).stdout).removesuffix("\n")

    def _history(
        self, query: Sequence[str], commits: Sequence[str], *, ok: tuple[int, ...] = (0,)
    ) -> list[str]:
        """The commits that a query prints. Cached for full ids, except in a shallow clone."""
        args = (*query, "--end-of-options", *commits)
        fixed = all(OBJECT_ID.fullmatch(name) for name in commits) and not self.shallow
        return (_remembered(self.main, args, ok) if fixed else self.text(*args, ok=ok)).split()

    def _name_in_main(self, name: str) -> str | None:
        """The main checkout's name for an id, a full ref or HEAD, such as `worktrees/ann/HEAD`."""
        if name != "HEAD":
            return name if _SHARED.fullmatch(name) and ":" not in name else None
        if str(self.git_dir) == f"{self.common_dir}/worktrees/{self.git_dir.name}":
            return f"worktrees/{self.git_dir.name}/HEAD"
        return name if self.git_dir == self.common_dir and not self._main_of_bare else None

    def _read(self, shared: Sequence[str], *, contents: bool) -> list[Object | None]:
        return objects.read(self.main_root, self.common_dir, shared, contents=contents)

    def objects(self, names: Sequence[str], *, contents: bool = True) -> list[Object | None]:
        """The object for each name, or None. No process is started for an id or `ID:PATH`."""
        if all(map(_SHARED.fullmatch, names)):
            return self._read(names, contents=contents) if names else []
        return objects.read_with_new_git(self.root, names, contents=contents)

    def has_object(self, oid: str) -> bool:
        return self.objects([oid], contents=False) != [None]

    def _peel(self, revision: str, kind: str) -> str | None:
        if "\0" in revision:
            return None
        if shared := self._name_in_main(revision):
            (item,) = self._read([f"{shared}^{{{kind}}}"], contents=False)
            return item.oid if item and item.kind == kind else None
        query = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{{kind}}}")
        found = self.text(*query, ok=(0, 1, 128) if "@{" in revision else (0, 1))
        return found if OBJECT_ID.fullmatch(found) else None

    @cached_property
    def _main_of_bare(self) -> "Repo | None":
        root = default_worktree(self.common_dir)
        return Repo(root, _read_path_file(root / ".git"), self.common_dir) if root else None

    @cached_property
    def main_root(self) -> Path:
        if self._main_of_bare:
            return self._main_of_bare.root
        if self.git_dir == self.common_dir:
            return self.root
        if self.common_dir.name == ".git":
            return self.common_dir.parent
        # A submodule records where its checkout is; a bare repository has none.
        recorded = self.text("config", "--file", str(self.common_dir / "config"), "core.worktree", ok=(0, 1))
        return (self.common_dir / recorded).resolve()

    @cached_property
    def main(self) -> "Repo":
        """The main checkout."""
        return self._main_of_bare or Repo(self.main_root, self.common_dir, self.common_dir)

    @cached_property
    def state_dir(self) -> Path:
        return self.common_dir / "interlock"

    @cached_property
    def ignore_case(self) -> bool:
        config = self.common_dir / "config"
        configured = config.exists() and _IGNORE_CASE.search(config.read_bytes())
        return bool(configured) or (self.root / ".GIT").exists()

    def config(self, key: str) -> str:
        """A setting of git's, or "" if it is not set."""
        return self.text("config", key, ok=(0, 1))

    def set_config(self, key: str, value: str) -> None:
        self.run("config", "--local", key, value)

    def unset_config(self, key: str, *, only_if: str = "") -> None:
        """Remove a setting from the repository's own file. With `only_if`, only if that is its value."""
        value = [f"^{re.escape(only_if)}$"] if only_if else []
        self.run("config", "--local", "--unset", key, *value, ok=(0, 1, 5))  # 5: it was not set

    def hooks_dir(self) -> Path:
        return self.root / self.text("rev-parse", "--git-path", "hooks")

    def check_usable(self) -> None:
        """Raise GitError if git refuses to work here, as when another user owns the repository."""
        self.run("rev-parse", "--git-dir")

    def identity(self) -> str:
        """The first commit of the main line, unless `git config interlock.identity` names something else."""
        if chosen := self.config("interlock.identity"):
            return chosen
        saved = self.state_dir / "identity"
        if saved.exists() and (known := saved.read_text()):
            return known
        tip = self.resolve("refs/remotes/origin/HEAD") or self.main.resolve("HEAD")
        if tip is None or self.shallow:
            raise GitError(
                "this repository's first commit is not here, so its clones cannot be recognised",
                hint="Commit, `git fetch --unshallow`, or set `git config interlock.identity NAME` in each.",
            )
        first = self.text("rev-list", "--first-parent", "--max-parents=0", tip)
        write_durably(saved, first.encode())
        return first

    @property
    def shallow(self) -> bool:
        return os.path.exists(f"{self.common_dir}/shallow")

    @property
    def is_scratch(self) -> bool:
        """Whether it is a checkout of ours that git does not list."""
        return self.common_dir not in (self.git_dir, self.git_dir.parent.parent)

    @property
    def reftable(self) -> bool:
        """Whether refs and their logs are kept in tables, and not in a file each."""
        return (self.common_dir / "reftable").exists()

    def resolve(self, revision: str) -> str | None:
        return self._peel(revision, "commit")

    def commit(self, revision: str) -> str:
        """Like `resolve`, but a missing commit is an error."""
        if found := self.resolve(revision):
            return found
        hint = "Name a branch, tag or commit that exists; a new repository needs a first commit."
        raise NotFound(f"{revision!r} is not a commit in {self.root}", hint=hint)

    def tree(self, commit: str) -> str:
        if found := self._peel(commit, "tree"):
            return found
        raise GitError(f"{self.root} has no commit or tree {commit}", hint="Fetch it, or run `git fsck`.")

    def parents(self, commit: str) -> list[str]:
        """As they are recorded in a commit that is given by its id. A shallow clone may lack them."""
        (found,) = self.objects([commit])
        header = found.content.partition(b"\n\n")[0] if found and found.kind == "commit" else b""
        return [parent.decode() for parent in _PARENT.findall(header)]

    def _known_parents(self, commit: str) -> list[str]:
        """Those that can be read without starting git, or else none."""
        return self.parents(commit) if OBJECT_ID.fullmatch(commit) and not self.shallow else []

    def branch(self) -> str | None:
        """The branch checked out here, or None if HEAD is detached."""
        return self.text("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).removeprefix("refs/heads/") or None

    def merge_bases(self, one: str, *others: str) -> list[str]:
        """The best common ancestors of `one` and a merge of all the `others`."""
        commits = [one, *others]
        if len(commits) == 2:
            commits.sort()  # either way round, it is one question
            for older, newer in (commits, commits[::-1]):
                parents = self._known_parents(newer)  # the usual case: a snapshot and its parent
                if parents and older in (newer, *parents):
                    return [older]
        return self._history(("merge-base", "--all"), commits, ok=(0, 1))

    def merge_base(self, one: str, *others: str) -> str | None:
        return next(iter(self.merge_bases(one, *others)), None)

    def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        """A commit counts as its own ancestor."""
        ancestor = ancestor if OBJECT_ID.fullmatch(ancestor) else self.commit(ancestor)
        return ancestor == descendant or self.merge_bases(ancestor, descendant) == [ancestor]

    def commits_since(self, base: str, tip: str) -> list[str]:
        """The commits that `tip` has and `base` lacks, newest first."""
        if self._known_parents(tip) == [base]:  # the usual case: a snapshot and its parent
            return [tip]
        return self.text("rev-list", "--end-of-options", tip, f"^{base}", "--").split()

    def merged_into(self, tip: str, commits: Collection[str]) -> set[str]:
        """Those of `commits`, given by id, that are ancestors of `tip`. One walk answers for all."""
        request = "".join(f"{name}\n" for name in (*commits, f"^{tip}")).encode()
        return set(commits).difference(self.run("rev-list", "--stdin", stdin=request).stdout.decode().split())

    def in_merge_order(self, commits: Sequence[str], tips: Sequence[str]) -> list[str]:
        """Independent commits, in the order in which one tip after another merged them. Others follow."""
        below = sorted({f"^{parent}" for commit in commits for parent in self._known_parents(commit)})
        query, found = ("rev-list", "--topo-order", "--reverse", *below), dict[str, None]()
        for tip in tips:
            if len(found) < len(commits) - 1:
                history = [tip] if tip in commits else self._history(query, [tip])
                found |= dict.fromkeys(each for each in history if each in commits)
        return [*found, *sorted(set(commits).difference(found))]

    def related(self, one: str, other: str) -> bool:
        return self.run("merge-base", "--end-of-options", one, other, ok=(0, 1, 128)).returncode == 0

    def independent(self, commits: Sequence[str]) -> list[str]:
        """The commits, in order, less those that another of them already contains."""
        given = list(dict.fromkeys(commits))
        below = {parent for commit in given for parent in self._known_parents(commit)} if given[1:] else ()
        distinct = [commit for commit in given if commit not in below]
        tips = self._history(("merge-base", "--independent"), distinct) if distinct[1:] else distinct
        return [commit for commit in distinct if commit in tips]

    def read(self, commit: str, path: str) -> bytes | None:
        name = f"{commit}:{path}"
        return self.blobs([name]).get(name)

    def blobs(self, names: Iterable[str]) -> dict[str, bytes]:
        """Contents by name, in one call. A name is a blob id or `COMMIT:PATH`; missing ones are left out."""
        wanted = [name for name in dict.fromkeys(names) if "\0" not in name]
        found = zip(wanted, self.objects(wanted), strict=True)
        return {name: item.content for name, item in found if item and item.kind == "blob"}

    def mentioning(self, commit: str | None, words: Sequence[str]) -> list[str]:
        """The files of a commit that have one of the words; for None, the tracked files on disk."""
        patterns = [word for word in words if word and "\n" not in word]
        found = None if commit is None else self.resolve(commit)
        if not patterns or not (found or (commit is None and self.root != self.git_dir)):
            return []
        search = ("grep", "-I", "-l", "-z", "-w", "-F", "--no-color", "--no-recurse-submodules", "-f", "-")
        listed = os.fsencode("\n".join(patterns))
        done = self.run(*search, *filter(None, [found]), "--", stdin=listed, ok=(0, 1))
        return [name.removeprefix(f"{found}:" if found else "") for name in split_nul(done.stdout)]

    def line_changes(self, old: bytes, new: bytes) -> list[tuple[int, int, int, int]]:
        return line_changes(old, new)

    def auto_gc(self) -> None:
        """Let git pack its loose objects if that is due, as it does after a merge of its own."""
        if self.text("config", "--type=bool", "--default=true", "maintenance.auto") == "true":
            self.run("gc", "--auto", "--quiet")

    def attribute(self, name: str, paths: Collection[str]) -> dict[str, str]:
        """One git attribute by path: "set", "unset", "unspecified" or its value."""
        if not paths:
            return {}
        fields = split_nul(self.run("check-attr", "-z", "--stdin", name, stdin=join_nul(paths)).stdout)
        return dict(zip(fields[::3], fields[2::3], strict=True))

    def ignored(self, paths: Iterable[str], *, even_if_tracked: bool = False) -> set[str]:
        """Those of `paths` that git ignores. They need not exist."""
        # This command takes no literal pathspecs, and `./` keeps a leading colon from being read as magic.
        names = [f"./{path}" for path in paths]
        if not names:
            return set()
        check = ("check-ignore", "-z", "--stdin", *["--no-index"] * even_if_tracked)
        done = self.run(*check, stdin=join_nul(names), env={"GIT_LITERAL_PATHSPECS": "0"}, ok=(0, 1))
        return {name.removeprefix("./") for name in split_nul(done.stdout)}


@lru_cache(maxsize=256)
def _remembered(repo: Repo, args: tuple[str, ...], ok: tuple[int, ...]) -> str:
    return repo.text(*args, ok=ok)


def _read_path_file(file: Path) -> Path:
    """The folder that a `.git` or `commondir` file points at."""
    return _pointed_at(file, file_version(file))


@lru_cache(maxsize=2048)
def _pointed_at(file: Path, _version: str) -> Path:
    target = os.fsdecode(file.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
    return (file.parent / target).resolve()


def discover(path: Path) -> Repo | None:
    """The innermost worktree that holds `path`, which need not exist. Starts no process."""
    start = Path(os.path.realpath(path))  # `resolve` raises on a loop of symlinks
    for folder in chain([start], start.parents):
        marker = folder / ".git"
        git_dir = _read_path_file(marker) if os.path.isfile(marker) else marker
        if os.path.isfile(f"{git_dir}/HEAD"):
            git_dir, common = git_dir.resolve() if git_dir is marker else git_dir, git_dir / "commondir"
            return Repo(folder, git_dir, _read_path_file(common) if os.path.exists(common) else git_dir)
        if git_dir != marker:
            raise GitError(
                f"{marker} points at {git_dir}, which is not a git directory",
                hint="If the repository was moved, run `git worktree repair` in its main checkout.",
            )
        is_git_dir = all(os.path.exists(folder / name) for name in ("HEAD", "objects", "refs"))
        if is_git_dir and folder.name != ".git":  # a bare repository
            return Repo(folder, folder, folder)
    return None


def open_repo(path: Path | str) -> Repo:
    """The worktree that holds an existing `path`."""
    if not os.path.exists(path):
        raise NotFound(f"{path} does not exist", hint="Give the path of a git worktree.")
    if found := discover(Path(path)):
        return found
    raise NotARepository(path)


def repo_of(plane: "Plane") -> Repo:
    """The worktree that a plane was opened in."""
    if isinstance(found := plane.repository, Repo):
        return found
    raise NotARepository("the current directory")
