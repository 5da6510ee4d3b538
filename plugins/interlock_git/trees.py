"""Trees and commits in the object database. Nothing here touches a worktree, its index or a ref."""

import hashlib
import os
import re
import stat
import tempfile
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from subprocess import Popen

import attrs
from cachetools import LRUCache, cached

from interlock.errors import InterlockError
from interlock.wording import CONTROLS
from interlock_git.objects import Object
from interlock_git.process import GitError, batches, error_text, join_nul, split_nul, start
from interlock_git.repo import OBJECT_ID, Repo
from interlock_git.text import LineChange, parse_hunks

FILE, EXECUTABLE, SYMLINK, SUBMODULE, FOLDER = "100644", "100755", "120000", "160000", "40000"
# A private index must not write shared index files or trust a file monitor that belongs to the real one.
PRIVATE_INDEX = ("core.splitIndex=false", "core.fsmonitor=false", f"core.hooksPath={os.devnull}")
_KINDS = {FOLDER: "tree", SUBMODULE: "commit"}
FIXED_DATE = 4102444800  # in 2100, as git expects no commit to be older than its parents
_DEFAULT_USER = {"NAME": "Interlock", "EMAIL": "interlock@localhost"}
# With no context at all git trims the common tail first, which moves hunks; so we ask for one line.
_HUNK_OPTIONS = (
    "-U1",
    "--diff-algorithm=myers",
    "--indent-heuristic",
    "--inter-hunk-context=0",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
)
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
        for line in split_nul(listing.stdout):
            details, _, path = line.partition("\t")
            mode, _, oid = details.split()
            found[path] = Entry(mode, oid)
    return found


def modes(repo: Repo, tree: str) -> dict[str, str]:
    """Every file's mode. For a large tree that is much quicker than `entries`."""
    listing = repo.run("ls-tree", "-r", "-z", "--full-tree", "--end-of-options", tree).stdout
    return {line.partition("\t")[2]: line[:6] for line in split_nul(listing)}


_Record = tuple[bytes, bytes, bytes]  # one line of a tree: mode, name and id


def _read_trees(repo: Repo, ids: Iterable[str]) -> dict[str, Object]:
    found = {}
    for oid, tree in zip(wanted := list(set(ids)), repo.objects(wanted), strict=True):
        if tree is None:
            raise GitError(f"{repo.root} lacks the tree {oid}", hint="Fetch it, or run `git fsck`.")
        found[oid] = tree
    return found


def _records(tree: Object) -> list[_Record]:
    return re.findall(rb"(?s)([0-7]+) ([^\0]+)\0(.{%d})" % (len(tree.oid) // 2), tree.content)


def _by_name(records: Iterable[_Record]) -> dict[str, Entry]:
    return {os.fsdecode(name): Entry(_mode(mode), oid.hex()) for mode, name, oid in records}


@cache
def _mode(stored: bytes) -> str:
    """The mode as git normalises it. Old trees have such modes as 100664 and 040000."""
    bits = int(stored, 8)
    if stat.S_ISREG(bits):
        return EXECUTABLE if bits & stat.S_IXUSR else FILE
    return f"{stat.S_IFMT(bits):o}"


def _find(records: Iterable[_Record], name: str) -> Entry | None:
    wanted = os.fsencode(name)
    return _by_name(record for record in records if record[1] == wanted).get(name)


def _subtree(entry: Entry | None) -> str | None:
    """The tree's id, if the entry is a folder."""
    return entry.oid if entry and entry.mode == FOLDER else None


def entry_at(repo: Repo, tree: str, path: str) -> Entry | None:
    """The file at `path` in a tree or commit."""
    return _entry_at(repo.main, tree if OBJECT_ID.fullmatch(tree) else repo.tree(tree), path)


@lru_cache(maxsize=1 << 14)
def _entry_at(repo: Repo, tree: str, path: str) -> Entry | None:
    entry: Entry | None = Entry(FOLDER, repo.tree(tree))
    for name in path.split("/"):
        entry = _find(_records(_read_trees(repo, [oid])[oid]), name) if (oid := _subtree(entry)) else None
    return None if _subtree(entry) else entry


def folders_of(path: str) -> Iterator[str]:
    """`a` and `a/b`, for `a/b/c.py`."""
    return (path[:at] for at, character in enumerate(path) if character == "/")


def _parent_folders(paths: Iterable[str]) -> set[str]:
    return {folder for path in paths for folder in folders_of(path)}


def _folders(repo: Repo, tree: str, files: Iterable[str]) -> dict[str, dict[str, Entry]]:
    """The entries of each folder above these files. The root is "", and a missing folder is empty."""
    folders: dict[str, dict[str, Entry]] = {}
    for path in sorted({"", *_parent_folders(files)}):
        parent, _, name = path.rpartition("/")
        oid = _subtree(folders[parent].get(name)) if path else repo.tree(tree)
        folders[path] = _by_name(_records(_read_trees(repo, [oid])[oid])) if oid else {}
    return folders


def diff(repo: Repo, old: str, new: str, *, renames: bool = False) -> list[Delta]:
    """What changed between two trees or commits. Without `renames`, a rename is two changes."""
    deltas = sorted(_changes(repo, repo.tree(old), repo.tree(new)), key=lambda each: os.fsencode(each.path))
    if renames and any(delta.old is None for delta in deltas) and any(delta.new is None for delta in deltas):
        return list(_with_renames(repo, repo.tree(old), repo.tree(new)))
    return deltas


def _changes(repo: Repo, old: str, new: str) -> Iterator[Delta]:
    """Level by level, through the folders that differ. `git diff-tree` would first read the whole index."""
    level: list[tuple[str, str | None, str | None]] = [("", old, new)] if old != new else []
    while level:
        stored = _read_trees(repo, (oid for _, *sides in level for oid in sides if oid))
        above, level = level, []
        for prefix, *sides in above:
            one, other = (set(_records(stored[oid]) if oid else ()) for oid in sides)
            before, after = _by_name(one - other), _by_name(other - one)
            for name in before.keys() | after.keys():
                pair = before.get(name), after.get(name)
                was, now = (None if _subtree(side) else side for side in pair)
                if was != now:
                    yield Delta(prefix + name, was, now)
                left, right = map(_subtree, pair)
                if left != right:
                    level.append((f"{prefix}{name}/", left, right))


@lru_cache(maxsize=64)
def _with_renames(repo: Repo, old: str, new: str) -> list[Delta]:
    options = ("-r", "-z", "--raw", "--no-abbrev", "--ignore-submodules=none", "-M")
    fields = iter(split_nul(repo.run("diff-tree", *options, "--end-of-options", old, new, "--").stdout))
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
    options = ("-r", "-p", "--full-index", renames, *_HUNK_OPTIONS)
    output = repo.run("diff-tree", *options, "--end-of-options", old, new, "--").stdout
    # Sections are matched by blob ids, so that git's quoted paths need no parsing.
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
    if not contents:
        return []
    store = ("hash-object", "-w", "--no-filters", "--stdin-paths")
    with tempfile.TemporaryDirectory(prefix="interlock-") as folder:
        files = [Path(folder, str(number)) for number in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content)
        return repo.run(*store, stdin=b"\n".join(map(bytes, files))).stdout.decode().split()


def empty_tree(repo: Repo) -> str:
    return repo.text("mktree")


@contextmanager
def _empty_index(repo: Repo) -> Iterator[Callable[..., str]]:
    """A way to run git on an index that belongs to no worktree."""
    config = (*PRIVATE_INDEX, "core.sparseCheckout=false", "core.ignoreCase=false")

    def run(*args: str, stdin: bytes = b"") -> str:
        done = repo.run(*args, stdin=stdin, env={"GIT_INDEX_FILE": f"{folder}/index"}, config=config)
        if b"Ignoring path" in done.stderr:
            raise GitError(f"git will not store that name: {error_text(done)}")
        return done.stdout.decode().strip()

    with tempfile.TemporaryDirectory(prefix="interlock-") as folder:
        yield run


def _digest(repo: Repo, key: object, _write: object) -> bytes:
    return hashlib.sha256(ascii((repo.common_dir, key)).encode()).digest()


@cached(LRUCache(4096), key=_digest, lock=threading.Lock())
def _written(repo: Repo, key: object, write: Callable[[], str]) -> str:
    return write()


def _written_once(repo: Repo, key: object, write: Callable[[], str]) -> str:
    """For an object whose id follows from `key`. It is written again only if git has pruned it."""
    oid = _written(repo, key, write)
    return oid if repo.has_object(oid) else write()


def edit_tree(repo: Repo, tree: str, edits: Mapping[str, Entry | bytes | None]) -> str:
    """A tree or commit's tree with files replaced, or deleted by None. Bytes keep a file's mode."""
    tree = repo.tree(tree)
    return _written_once(repo, (tree, dict(edits)), partial(_edit_tree, repo, tree, edits)) if edits else tree


def _edit_tree(repo: Repo, tree: str, edits: Mapping[str, Entry | bytes | None]) -> str:
    folders = _folders(repo, tree, edits)
    contents = {path: edit for path, edit in edits.items() if isinstance(edit, bytes)}
    stored = dict(zip(contents, write_blobs(repo, list(contents.values())), strict=True))
    new_paths = []
    for path, edit in edits.items():
        folder, _, name = path.rpartition("/")
        old = folders[folder].get(name)
        mode = old.mode if old and old.mode != FOLDER else None
        if new := Entry(mode or FILE, stored[path]) if isinstance(edit, bytes) else edit:
            folders[folder][name] = new
            new_paths += [f"{new.mode} {new.oid}\t{path}"] if new.mode != mode else []
        elif mode:
            del folders[folder][name]
    if new_paths:  # `mktree` accepts names such as `.git`, which an index refuses
        with _empty_index(repo) as run:
            run("update-index", "-z", "--index-info", stdin=join_nul(new_paths))
    return _write_folders(repo, folders, files={path for path, edit in edits.items() if edit is not None})


def _write_folders(repo: Repo, folders: Mapping[str, dict[str, Entry]], files: Container[str]) -> str:
    """Write the deepest first. A folder is dropped if it is empty, or if one of `files` replaces it."""
    inner = [path for path in folders if path and path not in files]
    inner.sort(key=lambda path: -path.count("/"))
    with start(repo.root, "mktree", "-z", "--missing", "--batch") as git:
        for path in inner:
            parent, _, name = path.rpartition("/")
            if folders[path]:
                folders[parent][name] = Entry(FOLDER, _make_tree(repo, git, folders[path]))
            elif _subtree(folders[parent].get(name)):
                del folders[parent][name]
        return _make_tree(repo, git, folders[""])


def _make_tree(repo: Repo, git: "Popen[bytes]", listing: Mapping[str, Entry]) -> str:
    """Git answers each listing as soon as it has ended, so one process serves every level."""
    assert git.stdin and git.stdout
    lines = [f"{e.mode} {_KINDS.get(e.mode, 'blob')} {e.oid}\t{name}" for name, e in listing.items()]
    with suppress(BrokenPipeError):
        git.stdin.write(join_nul([*lines, ""]))
        git.stdin.flush()
        if oid := git.stdout.readline().decode().strip():
            return oid
    why = git.communicate()[1].decode(errors="replace").strip() or f"exit status {git.returncode}"
    raise GitError(f"git mktree failed in {repo.root}: {why}", folder=repo.root)


class SigningFailed(InterlockError):
    code = "signing-failed"


def commit_tree(
    repo: Repo,
    tree: str,
    parents: Sequence[str],
    message: str | bytes,
    *,
    fixed: bool = False,
    sign: bool = False,
    author: Mapping[str, str] | None = None,
    encoding: str = "UTF-8",
) -> str:
    """A commit by the user, or by Interlock if git knows no user. If `fixed`, equal inputs give equal ids.

    `author` has git's variables for another author. A message in bytes is taken as it is, in `encoding`.
    """
    args = ["commit-tree", "--gpg-sign" if sign else "--no-gpg-sign"]
    args += [*(word for parent in parents for word in ("-p", parent)), tree]
    if isinstance(message, str):  # `git log` would pass control characters to the terminal
        message = CONTROLS.sub("", message).encode(errors="replace").rstrip() + b"\n"
    run = partial(repo.run, *args, stdin=message, config=[f"i18n.commitEncoding={encoding}"])
    identity = {
        f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _DEFAULT_USER.items()
    }
    identity |= author or {}
    if fixed:
        env = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{FIXED_DATE} +0000") | identity
        key = (repo.tree(tree), list(map(repo.commit, parents)), message, encoding, env)
        return _written_once(repo, key, lambda: run(env=env).stdout.decode().strip())
    if (done := run(env=author, ok=(0, 1, 128))).returncode == 0:
        return done.stdout.decode().strip()
    if sign:
        hint = "Unlock the key, as with `ssh-add`, and check that `git commit -S` works. Then run this again."
        cause = " ".join(CONTROLS.sub("", error_text(done)).split())
        raise SigningFailed(f"commit.gpgsign is set, and git could not sign a commit: {cause}", hint=hint)
    return run(env=identity).stdout.decode().strip()


def patch(repo: Repo, old: str, new: str) -> bytes:
    """A patch that `apply_patch` or `git apply` turns back into `new`, binary files and modes included."""
    options = ("-r", "-p", "--binary", "--full-index", "--no-renames", "--ignore-submodules=none")
    config = ("core.quotePath=true", "diff.suppressBlankEmpty=false")
    return repo.run("diff-tree", *options, "--end-of-options", old, new, "--", config=config).stdout


def apply_patch(repo: Repo, tree: str, content: bytes) -> str:
    """The tree that a patch gives; GitError if it does not apply. Only the files that it names are read."""
    apply = ("apply", "--allow-empty", "--whitespace=nowarn", "--no-ignore-whitespace")
    # Backwards too, for the names that files are renamed or copied from.
    counts = (repo.run(*apply, "--numstat", "-z", *way, stdin=content).stdout for way in ([], ["--reverse"]))
    named = {line.split("\t", 2)[2] for lines in counts for line in split_nul(lines)}
    before = entries(repo, tree, named)
    before |= {path: entry for path in _parent_folders(named) if (entry := entry_at(repo, tree, path))}
    with _empty_index(repo) as run:
        lines = (f"{entry.mode} {entry.oid}\t{path}" for path, entry in before.items())
        run("update-index", "-z", "--index-info", stdin=join_nul(lines))
        run(*apply, "--cached", stdin=content)
        after = entries(repo, run("write-tree", "--missing-ok"))
    return edit_tree(repo, tree, {path: after.get(path) for path in (*before, *after)})
