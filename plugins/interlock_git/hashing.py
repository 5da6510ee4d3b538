"""The ids that git would give to files and trees, computed in memory as a worktree changes."""

import os
from collections.abc import Collection, Mapping
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

from interlock_git.files import blob_id, object_id, store_blob
from interlock_git.process import join_nul, split_nul
from interlock_git.repo import Repo
from interlock_git.trees import EXECUTABLE, FILE, FOLDER, Entry

_SETTINGS = r"^core\.(autocrlf|filemode|precomposeunicode)$"
_NO_ATTRIBUTES: Mapping[str, str] = {}
_REWRITING = ("filter", "ident", "working-tree-encoding")


class MemoryTree:
    """A tree that hashes again only the folders that change. The root folder is ""."""

    def __init__(self, files: Mapping[str, Entry], *, like: str) -> None:
        """`like` is any object id of the repository, which tells its hash function."""
        self.files: dict[str, Entry] = {}
        # Each folder's lines as git stores them, by name; git sorts a folder's name with a slash after it.
        self.folders: dict[str, dict[bytes, bytes]] = {"": {}}
        self.id = object_id(b"tree", b"", like)
        self.apply(files)

    def blob_id(self, content: bytes) -> str:
        return blob_id(content, self.id)

    def names(self, folder: str) -> list[str]:
        return [os.fsdecode(name.removesuffix(b"/")) for name in sorted(self.folders.get(folder, ()))]

    def _set(self, path: str, entry: Entry | None, suffix: bytes = b"") -> str:
        folder, _, text = path.rpartition("/")
        lines, name = self.folders.setdefault(folder, {}), os.fsencode(text)
        if entry is None:
            lines.pop(name + suffix, None)
        else:
            lines[name + suffix] = b"%b %b\0%b" % (entry.mode.encode(), name, bytes.fromhex(entry.oid))
        return folder

    def apply(self, edits: Mapping[str, Entry | None]) -> dict[str, Entry | None]:
        """Set or delete files, and return the edits that undo that."""
        before = {path: self.files.pop(path, None) for path in edits}
        self.files.update({path: entry for path, entry in edits.items() if entry})
        changed = {""}
        for path, entry in edits.items():
            folder = self._set(path, entry)
            while folder not in changed:
                changed.add(folder)
                folder = folder.rpartition("/")[0]
        for folder in sorted(changed, key=len, reverse=True):
            lines = self.folders[folder]
            self.id = object_id(b"tree", b"".join(map(lines.__getitem__, sorted(lines))), self.id)
            if folder:
                self._set(folder, Entry(FOLDER, self.id) if lines else None, b"/")
            if folder and not lines:
                del self.folders[folder]
        return before

    def id_after(self, edits: Mapping[str, Entry | None]) -> str:
        undo, after = self.apply(edits), self.id
        self.apply(undo)
        return after


class Conversions:
    """The content and mode that `git add` would store. Git runs only for a new path, or to apply a filter."""

    def __init__(self, repo: Repo, paths: Collection[str]) -> None:
        """The attributes of all `paths` are read together, when the first is needed."""
        self.repo, self._paths = repo, paths
        self._attributes: dict[str, Mapping[str, str]] = {}
        query = ("config", "-z", "--type=bool-or-str", "--get-regexp", _SETTINGS)
        core = dict(each.split("\n", 1) for each in split_nul(repo.run(*query, ok=(0, 1)).stdout))
        self._autocrlf = core.get("core.autocrlf", "false") != "false"
        self._file_mode = core.get("core.filemode") != "false"
        self.precomposes = core.get("core.precomposeunicode", "false") != "false"
        self._filtered = lru_cache(maxsize=4)(self._filter)

    def _read_attributes(self, paths: list[str]) -> None:
        fields = split_nul(
            self.repo.run("check-attr", "-z", "--all", "--stdin", stdin=join_nul(paths)).stdout
        )
        self._attributes.update(dict.fromkeys(paths, _NO_ATTRIBUTES))
        kinds: dict[tuple[tuple[str, str], ...], Mapping[str, str]] = {}  # most files share one set
        for path, lines in groupby(zip(fields[::3], fields[1::3], fields[2::3], strict=True), itemgetter(0)):
            given = tuple(line[1:] for line in lines)
            self._attributes[path] = kinds.setdefault(given, dict(given))

    def _filter(self, path: str, content: bytes, automatic: bool) -> bytes:
        # Under `text=auto`, git does not convert a file that was committed with CRLF.
        if automatic and b"\r\n" in (self.repo.read(":0", path) or b""):
            return content
        oid = store_blob(self.repo, content, path)
        return self.repo.blobs([oid])[oid]

    def stored(self, path: str, content: bytes) -> bytes:
        if path not in self._attributes:
            self._read_attributes([path] if self._attributes else list({path, *self._paths}))
        attributes = self._attributes[path]
        if any(attributes.get(name, "unset") != "unset" for name in _REWRITING):
            return self._filtered(path, content, False)
        implied = "set" if "eol" in attributes else "auto" if self._autocrlf else "unset"
        text = attributes.get("text") or attributes.get("crlf") or implied
        if text == "unset" or b"\r\n" not in content:
            return content
        return self._filtered(path, content, text == "auto")

    def mode(self, permissions: int, tracked: Entry | None) -> str:
        """The mode of a regular file, given the entry that the index has for its path."""
        if self._file_mode:
            return EXECUTABLE if permissions & 0o100 else FILE
        return tracked.mode if tracked and tracked.regular else FILE
