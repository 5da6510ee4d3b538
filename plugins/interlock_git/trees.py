"""Trees and commits in the object database. Nothing here touches a worktree, its index or a ref."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import attrs

from interlock_git.process import GitError, batches, complaint, join, split
from interlock_git.repo import Repo
from interlock_git.text import HUNK_OPTIONS, LineChange, parse_hunks

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"
# A private index must not write shared index files or trust a watcher that belongs to the real one.
PRIVATE_INDEX = ("core.splitIndex=false", "core.fsmonitor=false", f"core.hooksPath={os.devnull}")
_STAND_IN = {"NAME": "Interlock", "EMAIL": "interlock@localhost"}
_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")  # `git log` would pass these to the terminal
_BLOB_IDS = re.compile(rb"^index (\w+)\.\.(\w+)", re.MULTILINE)


@attrs.frozen
class Entry:
    mode: str
    oid: str

    @property
    def regular(self) -> bool:
        """A file with content of its own: neither a symlink nor a submodule."""
        return self.mode in (FILE, EXECUTABLE)


@attrs.frozen
class Delta:
    """One file between two trees. `old` is None if it was added, and `new` if it was deleted."""

    path: str
    old: Entry | None
    new: Entry | None
    renamed_from: str | None = None


def _entry(mode: str, oid: str) -> Entry | None:
    return None if mode == "000000" else Entry(mode, oid)


def entries(repo: Repo, tree: str, paths: Iterable[str] | None = None) -> dict[str, Entry]:
    """The files of a tree or commit: all, or those at or under `paths`."""
    found = {}
    for batch in [[]] if paths is None else batches(paths):
        listing = repo.run("ls-tree", "-r", "-z", "--full-tree", "--end-of-options", tree, *batch)
        for line in split(listing.stdout):
            details, _, path = line.partition("\t")
            mode, _, oid = details.split()
            found[path] = Entry(mode, oid)
    return found


def diff(repo: Repo, old: str, new: str, *, renames: bool = False) -> list[Delta]:
    """What changed between two trees or commits. Without `renames`, a rename is two changes."""
    options = (
        "-r",
        "-z",
        "--raw",
        "--no-abbrev",
        "--ignore-submodules=none",
        "-M" if renames else "--no-renames",
    )
    fields = iter(split(repo.run("diff-tree", *options, "--end-of-options", old, new, "--").stdout))
    deltas = []
    for header in fields:
        old_mode, new_mode, old_id, new_id, status = header[1:].split()
        source = next(fields) if status.startswith("R") else None
        deltas.append(Delta(next(fields), _entry(old_mode, old_id), _entry(new_mode, new_id), source))
    return deltas


def hunks(repo: Repo, old: str, new: str, deltas: Iterable[Delta]) -> dict[str, list[LineChange]]:
    """Zero-context hunks by path for `diff(repo, old, new)`, in one call. Binary files have none."""
    deltas = list(deltas)
    renames = "-M" if any(delta.renamed_from for delta in deltas) else "--no-renames"
    options = ("-r", "-p", "--full-index", renames, *HUNK_OPTIONS)
    output = repo.run("diff-tree", *options, "--end-of-options", old, new, "--").stdout
    # Blob ids name each section, which spares us git's quoting of paths.
    by_ids = {
        tuple(oid.decode() if oid.strip(b"0") else None for oid in ids.groups()): parse_hunks(section + b"\n")
        for section in output.split(b"\ndiff --git ")
        if (ids := _BLOB_IDS.search(section))
    }
    return {
        delta.path: by_ids.get(tuple(side.oid if side else None for side in (delta.old, delta.new)), [])
        for delta in deltas
    }


def write_blobs(repo: Repo, contents: Sequence[bytes]) -> list[str]:
    """Store contents exactly as given, with no filter, and return their ids in order."""
    store = ("hash-object", "-w", "--no-filters")
    if len(contents) < 2:
        return [repo.run(*store, "--stdin", stdin=content).stdout.decode().strip() for content in contents]
    with tempfile.TemporaryDirectory(prefix="interlock-") as folder:
        files = [Path(folder, str(number)) for number in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content)
        return repo.run(*store, "--stdin-paths", stdin=b"\n".join(map(bytes, files))).stdout.decode().split()


def cleaned(repo: Repo, path: str, content: bytes) -> bytes:
    """A worktree file's content as git would store it, after line-ending and other filters."""
    oid = repo.run("hash-object", "-w", "--stdin", f"--path={path}", stdin=content).stdout.decode().strip()
    return repo.blobs([oid])[oid]


@contextmanager
def _index_of(repo: Repo, tree: str) -> Iterator["_Composer"]:
    with tempfile.TemporaryDirectory(prefix="interlock-") as folder:
        index = _Composer(repo, {"GIT_INDEX_FILE": f"{folder}/index"})
        index.run("read-tree", "--end-of-options", tree)
        yield index


@attrs.frozen
class _Composer:
    repo: Repo
    env: dict[str, str]

    def run(self, *args: str, stdin: bytes = b"") -> str:
        config = (*PRIVATE_INDEX, "core.sparseCheckout=false", "core.ignoreCase=false")
        done = self.repo.run(*args, stdin=stdin, env=self.env, config=config)
        if b"Ignoring path" in done.stderr:
            raise GitError(f"git will not store that name: {complaint(done)}")
        return done.stdout.decode().strip()


def edit_tree(repo: Repo, tree: str, edits: Mapping[str, Entry | bytes | None]) -> str:
    """A tree or commit's tree with files replaced, or deleted by None. Bytes keep a file's mode."""
    contents = {path: edit for path, edit in edits.items() if isinstance(edit, bytes)}
    before = entries(repo, tree, contents)
    final = {path: edit for path, edit in edits.items() if isinstance(edit, Entry)}
    for path, oid in zip(contents, write_blobs(repo, list(contents.values())), strict=True):
        final[path] = Entry(before[path].mode if path in before else FILE, oid)
    nothing = "0" * len(tree := repo.tree(tree))
    lines = [f"0 {nothing}\t{path}" for path, edit in edits.items() if edit is None]
    lines += [f"{entry.mode} {entry.oid}\t{path}" for path, entry in final.items()]
    if not lines:
        return tree
    with _index_of(repo, tree) as index:
        index.run("update-index", "-z", "--index-info", stdin=join(lines))
        return index.run("write-tree", "--missing-ok")


def commit_tree(repo: Repo, tree: str, parents: Sequence[str], message: str, *, fixed: bool = False) -> str:
    """A commit by the user, or by Interlock if git knows no user. If `fixed`, equal inputs give equal ids."""
    args = ["commit-tree", "--no-gpg-sign", *(word for parent in parents for word in ("-p", parent)), tree]
    body = _CONTROL.sub("", message).encode(errors="replace").rstrip() + b"\n"
    stand_in = {
        f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _STAND_IN.items()
    }
    if fixed:
        stand_in |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "@4102444800 +0000")
    elif (done := repo.run(*args, stdin=body, ok=(0, 128))).returncode == 0:
        return done.stdout.decode().strip()
    return repo.run(*args, stdin=body, env=stand_in).stdout.decode().strip()


def patch(repo: Repo, old: str, new: str) -> bytes:
    """A patch that `apply_patch` or `git apply` turns back into `new`, binary files and modes included."""
    options = ("-r", "-p", "--binary", "--full-index", "--no-renames", "--ignore-submodules=none")
    config = ("core.quotePath=true", "diff.suppressBlankEmpty=false")
    return repo.run("diff-tree", *options, "--end-of-options", old, new, "--", config=config).stdout


def apply_patch(repo: Repo, tree: str, content: bytes) -> str:
    """The tree that a patch gives; GitError if it does not apply."""
    with _index_of(repo, tree) as index:
        exact = ("--whitespace=nowarn", "--no-ignore-whitespace")
        index.run("apply", "--cached", "--allow-empty", *exact, stdin=content)
        return index.run("write-tree", "--missing-ok")
