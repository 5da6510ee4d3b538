"""Recognises a project from its committed files, by `projects.toml`, and proposes its commands."""

import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path

import attrs

from interlock.codec import load
from interlock_git.repo import Repo
from interlock_git.trees import entries
from interlock_land.projects_python import needed_for_tests
from interlock_merge.checks.conventions import conventions

_WORD = re.compile(r"<([a-z-]+)>")
_WILDCARDS = {r"\*\*/": "(?:.*/)?", r"\*": "[^/]*"}
# A project in such a folder is a sample or somebody else's.
_NOT_A_PART = re.compile(
    r"[._].*|docs?|(web)?site|examples?|samples?|demos?|bench.*|fuzz|tests?|testdata|fixtures|e2e|scripts"
    r"|tools|templates?|vendor|third.?party|node_modules",
    re.IGNORECASE,
)


@attrs.frozen
class Proposal:
    kinds: tuple[str, ...]  # such as "uv", or "npm in web"
    test: str | None = None
    setup: str | None = None
    build: str | None = None  # what `test` may need first
    lockfiles: dict[str, str] = attrs.Factory(dict)  # as under [merge.lockfiles]
    keep: tuple[str, ...] = ()
    # .gitignore patterns for what the commands write; none covers a tracked file.
    ignore: tuple[str, ...] = ()


@attrs.frozen
class _Kind:
    name: str
    when: tuple[str, ...]
    test: str = ""
    family: str = ""
    setup: str = ""
    build: str = ""
    options: dict[str, str] = attrs.Factory(dict)
    lockfiles: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    setup_needs_test: bool = False  # it makes an environment that another test command would not use


@attrs.frozen
class _Choice:
    use: str
    when: tuple[str, ...] = ()
    given: tuple[str, ...] = ()  # one of these must hold as well


@attrs.frozen
class _Catalogue:
    by_products: tuple[str, ...]
    kinds: tuple[_Kind, ...]
    fallbacks: tuple[_Kind, ...]
    conditions: dict[str, tuple[str, ...]]
    words: dict[str, tuple[_Choice, ...]]


@cache
def _catalogue() -> _Catalogue:
    return load(tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")), _Catalogue)


def _literal(path: str) -> str:
    """A .gitignore pattern for just this path."""
    return re.sub(r"[][*?\\]", r"\\\g<0>", path)


@attrs.frozen
class _Folder:
    """The committed files under one folder."""

    repo: Repo
    name: str  # empty for the root
    blobs: dict[str, str]  # by path from the folder

    def read(self, path: str) -> str:
        oid = self.blobs.get(path)
        raw = self.repo.blobs([oid]).get(oid, b"") if oid else b""
        return raw.decode("utf-8-sig", errors="replace")

    def has(self, conditions: Iterable[str]) -> bool:
        return any(map(self._holds, conditions))

    def _holds(self, condition: str) -> bool:
        if named := _catalogue().conditions.get(condition):
            return self.has(named)
        glob, _, text = condition.partition(" ~ ")
        pattern = re.compile(re.sub(r"\\\*\\\*/|\\\*", lambda star: _WILDCARDS[star[0]], re.escape(glob)))
        paths = filter(pattern.fullmatch, self.blobs) if "*" in glob else self.blobs.keys() & {glob}
        return any(not text or re.search(text, self.read(path), re.MULTILINE) for path in paths)


@attrs.frozen
class _Part:
    """A project of one kind in one folder."""

    kind: _Kind
    folder: _Folder

    @cached_property
    def _python_words(self) -> dict[str, str]:
        if not (options := self.kind.options):
            return {}
        needed = needed_for_tests(self.folder.blobs, self.folder.read, {"extras", *options})
        words = {
            sort: " ".join(option.format(shlex.quote(name)) for name in needed[sort])
            for sort, option in options.items()
        }
        return words | {
            "package": shlex.quote(f".[{','.join(needed['extras'])}]" if needed["extras"] else ".")
        }

    def _word(self, name: str) -> str:
        if name in self._python_words:
            return self._python_words[name]
        for choice in _catalogue().words[name]:
            if all(self.folder.has(each) for each in (choice.when, choice.given) if each):
                return self._fill(choice.use)
        raise _NoSuchCommand

    def _fill(self, template: str) -> str:
        filled = (_WORD.sub(lambda word: self._word(word[1]), each) for each in template.split())
        return " ".join(filter(None, filled))

    def command(self, template: str) -> str | None:
        try:
            command = self._fill(template)
        except _NoSuchCommand:
            return None
        folder = self.folder.name
        return f"(cd {shlex.quote(folder)} && {command})" if command and folder else command or None

    def anchored(self, pattern: str) -> str:
        """A .gitignore pattern of this folder's, as the root would have it."""
        folder = _literal(self.folder.name)
        return f"/{folder}{pattern}" if folder and pattern.startswith("/") else pattern


class _NoSuchCommand(Exception):
    """None of a word's choices applies."""


def _parts_in(folder: _Folder, kinds: Sequence[_Kind], taken: Iterable[str] = ()) -> list[_Part]:
    first: dict[str, _Part] = {}
    for kind in kinds:
        if kind.family not in (*first, *taken) and folder.has(kind.when):
            first[kind.family] = _Part(kind, folder)
    return list(first.values())


def _subfolders(root: _Folder) -> Iterator[_Folder]:
    inner: dict[str, dict[str, str]] = {}
    for path, oid in root.blobs.items():
        name, _, rest = path.partition("/")
        if rest:
            inner.setdefault(name, {})[rest] = oid
    for name, blobs in inner.items():
        if name.isprintable() and not name.startswith("-") and not _NOT_A_PART.fullmatch(name):
            yield _Folder(root.repo, name, blobs)


def _tested(parts: Iterable[_Part]) -> list[_Part]:
    return [part for part in parts if part.command(part.kind.test)]


def _to_set_up(parts: Sequence[_Part], own_test: str | None) -> list[_Part]:
    """Not a part whose tests are missing, such as a package.json for a formatter, if another has some."""
    tested = _tested(parts) or parts
    needed = [part for part in parts if part in tested or not part.kind.test]
    has_own_python = own_test and ".venv" not in own_test
    return [part for part in needed if not (has_own_python and part.kind.setup_needs_test)]


def _parts(root: _Folder) -> list[_Part]:
    """The root's, and those with tests one folder down, such as `web/` in a Python project."""
    parts = _parts_in(root, _catalogue().kinds)
    taken = [part.kind.family for part in _tested(parts)]
    for folder in _subfolders(root):
        parts += _tested(_parts_in(folder, _catalogue().kinds, taken))
    return parts if _tested(parts) else [*parts, *_parts_in(root, _catalogue().fallbacks)]


def _covers(pattern: str, paths: Iterable[str]) -> bool:
    glob = pattern.removeprefix("**/").strip("/")
    glob = f"/{glob}/*" if pattern.startswith("/") else f"*/{glob}/*"
    return any(fnmatchcase(f"/{path}/", glob) for path in paths)


def by_products(repo: Repo, commit: str, written: Iterable[str]) -> list[str]:
    """.gitignore patterns for the `written` paths that tools are known to leave, such as `web/coverage`."""
    found = set()
    for path in filter(str.isprintable, written):
        names = path.split("/")
        known = (
            at for at, name in enumerate(names) if any(fnmatchcase(name, x) for x in _catalogue().by_products)
        )
        if (at := next(known, None)) is not None:
            found.add("/".join(names[: at + 1]))
    return [f"/{_literal(path)}" for path in sorted(found) if not entries(repo, commit, [path])]


def _joined(commands: Iterable[str | None]) -> str | None:
    return " && ".join(filter(None, commands)) or None


def propose(repo: Repo, commit: str, *, own_test: str | None = None) -> Proposal | None:
    """The commands for the project in `commit`, or None if it is of no known kind. Nothing is run.

    With `own_test`, the set-up leaves out an environment which that command would not use.
    """
    files = {path: entry.oid for path, entry in entries(repo, commit).items() if entry.regular}
    if not (parts := _parts(_Folder(repo, "", files))):
        return None
    installed = _to_set_up(parts, own_test)
    lockfiles = {
        posixpath.join(part.folder.name, name): conventions().lockfiles[name]
        for part in parts
        for name in part.kind.lockfiles
        if name in part.folder.blobs
    }
    ignore = dict.fromkeys(
        part.anchored(each) for part in parts for each in (*part.kind.keep, *part.kind.writes)
    )
    keep = dict.fromkeys(part.anchored(pattern) for part in parts for pattern in part.kind.keep)
    return Proposal(
        kinds=tuple(" in ".join(filter(None, [part.kind.name, part.folder.name])) for part in parts),
        test=_joined(part.command(part.kind.test) for part in parts),
        setup=_joined(part.command(part.kind.setup) for part in installed),
        build=_joined(part.command(part.kind.build) for part in parts),
        lockfiles=lockfiles,
        keep=tuple(keep),
        ignore=tuple(pattern for pattern in ignore if not _covers(pattern, files)),
    )
