"""The names that one side's change may have broken for the other side's files."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence

from interlock_merge.checks.footprints import removed_names, resigned_names
from interlock_merge.checks.versions import File, Merge, Side, word_of, words_in

_LOPSIDED = 4  # a side so many times smaller is read closely, to spare reading most of the other


class Suspects:
    def __init__(self, merge: Merge, changer: Side, users: Sequence[File]) -> None:
        self.removed: defaultdict[str, list[File]] = defaultdict(list)  # name -> the files that had it
        self.resigned: set[str] = set()
        self.deleted: list[File] = []
        families, shared = {file.rules.family for file in users}, {file.path for file in users}
        paths = (path for path in changer.version.changed if merge.base.family(path) in families)
        olds = [old for path in paths if (old := merge.base.file(path))]
        ours, theirs = (sum(len(file.content) for file in files) for files in (users, olds))
        sought = None
        if ours * _LOPSIDED < theirs:
            sought = {word_of(name) for file in users for name in _sought(file, changer.file(file.path))}
        for old in olds:
            new = changer.version.file(old.path)
            if new is None:
                self.deleted.append(old)
            if old.path in shared or sought is None or sought & words_in([old.content]):
                self._note(old, new, closely=theirs * _LOPSIDED < ours and old.path not in shared)
        self.names = self.removed.keys() | self.resigned
        self.words = set(map(word_of, self.names))
        self._modules = words_in(_module_name(old).encode(errors="replace") for old in self.deleted)
        self._packages = tuple(posixpath.dirname(old.path) for old in self.deleted if _is_index(old))

    def _note(self, old: File, new: File | None, *, closely: bool) -> None:
        # Words stand in for attributes and variables, which take a reading of every use to find.
        gone = old.words - new.words if new else old.words
        if gone and closely:
            gone &= {word_of(name) for name in (*old.bindings, *(d.name for d in old.outline.definitions))}
        for name in {*removed_names(old, new), *gone}:
            self.removed[name].append(old)
        if new:
            self.resigned.update(resigned_names(old, new))

    def may_reach(self, file: File) -> bool:
        """By a name, or by a deleted module, which its own package may import with no name."""
        return bool(self.words & file.words or self._modules & file.words) or file.path.startswith(
            self._packages
        )


def _sought(file: File, theirs: File | None) -> Iterator[str]:
    """The names for which a file's new lines may depend on another file."""
    imports, fresh = file.outline.imports, file.lines_beyond(theirs)
    yield from (name for item in imports for name in (item.name, item.alias))
    sees_others = file.rules.reach != "file" or any(item.name == "*" for item in imports)
    for use in file.usage.references:
        if (use.receiver or sees_others) and not use.local and file.lines[use.line - 1] in fresh:
            yield use.name


def _is_index(file: File) -> bool:
    return posixpath.basename(file.path) in file.rules.index_files


def _module_name(file: File) -> str:
    folder, name = posixpath.split(file.path)
    return posixpath.basename(folder) if _is_index(file) else posixpath.splitext(name)[0]
