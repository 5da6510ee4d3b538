"""The names and folders by which changes to different files can conflict.

Indexed in the store, they say whose work an edit has to be merged with, beyond those who share its file.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import PurePosixPath

import attrs

from interlock import Plane
from interlock.store import Tx
from interlock.syntax import Definition
from interlock.tables import Key
from interlock_git.repo import Repo
from interlock_git.trees import Entry
from interlock_merge.checks import footprint
from interlock_merge.checks.conventions import conventions
from interlock_merge.trees import changes_between
from interlock_verify.changes import FileChange, file_change, outline_of
from interlock_work.content import WORD
from interlock_work.tables import FOOTPRINTS, Footprint, SignatureChange
from interlock_work.work import Work

MOST_FILES = 60  # parsed for one event; the rest of a larger change follows over the next ones
MOST_ON_TARGET = 2000  # files changed on the target, beyond which their names are not kept
MAX_NAME = 200


@attrs.frozen
class FileEdit:
    """One file, from one version to another. Equal ones share their parse."""

    plane: Plane = attrs.field(eq=False)
    repo: Repo
    path: str
    old: Entry | None
    new: Entry | None
    read: Callable[[str, Entry | None], bytes | None] = attrs.field(eq=False)

    @classmethod
    def of(cls, work: Work, path: str, old: Entry | None, new: Entry | None) -> "FileEdit":
        return cls(work.plane, work.repo, path, old, new, work.read)

    def texts(self) -> tuple[bytes | None, bytes | None]:
        """None is no file, or one with no text of its own."""
        old, new = (self.read(self.path, e) if e and e.regular else None for e in (self.old, self.new))
        return old, new

    def whole(self, base: str) -> FileChange:
        """As a change to the whole file, which takes no parse."""
        return FileChange(self.path, base, "deleted" if not self.new else "modified" if self.old else "added")

    def exact(self, base: str) -> FileChange:
        """With its lines and symbols."""
        return attrs.evolve(_exact(self), base_commit=base)

    def symbols(self) -> tuple[str, ...]:
        hunks = _exact(self).hunks if self.plane.extractor(self.path) else ()
        return tuple(sorted({name for hunk in hunks for name in hunk.symbols if name}))


@lru_cache(maxsize=128)
def _exact(edit: FileEdit) -> FileChange:
    ends = [entry for entry in (edit.old, edit.new) if entry]
    if not all(entry.regular for entry in ends):
        return edit.whole("")
    change = file_change(edit.plane, edit.path, "", *edit.texts())
    return attrs.evolve(change, mode_changed=ends[0].mode != ends[-1].mode)


def own_edits(work: Work, paths: Iterable[str] | None = None) -> list[FileEdit]:
    start = work.bases.own_base
    return [FileEdit.of(work, p, work.entry(start, p), new) for p, new in work.own_files(paths).items()]


def _by_signature(definitions: Iterable[Definition]) -> dict[str, dict[str, Definition]]:
    found: dict[str, dict[str, Definition]] = {}
    for each in definitions:
        found.setdefault(each.qualified, {})[each.signature or each.name] = each
    return found


def _signature_changes(
    edit: FileEdit, old: bytes, new: bytes, constructors: Sequence[str]
) -> Iterator[SignatureChange]:
    before, after = (outline_of(edit.plane, edit.path, text) for text in (old, new))
    had, has = _by_signature(before.definitions), _by_signature(after.definitions)
    for qualified, signatures in had.items():
        owner, now = qualified.rpartition(".")[0], has.get(qualified, {})
        lost = [each for each in signatures if each not in now]
        if not lost or (owner in had and owner not in has):
            continue
        if after.may_hide(qualified) and not before.may_hide(qualified):
            continue  # the edit is half made
        definition = signatures[lost[0]]
        if definition.signature or not owner:
            name = owner.rpartition(".")[2] if definition.name in constructors else definition.name
            added = next((each for each in now if each not in signatures), None)
            yield SignatureChange(name, qualified, lost[0], added)


def _has_names(edit: FileEdit) -> bool:
    """Other files, which may be very large, are never read."""
    migration = any(re.fullmatch(rule.path, edit.path) for rule in conventions().migrations)
    return migration or edit.plane.extractor(edit.path) is not None


def _folders_only(edit: FileEdit) -> Footprint:
    """Git takes a folder whose files have all moved for renamed, and refuses a new file in the old one."""
    bare = Footprint("", edit.path, edit.old, edit.new, "")
    folders = tuple(map(str, PurePosixPath(edit.path).parents[:-1]))
    if edit.old is None:
        return attrs.evolve(bare, fills=folders, vacates=(edit.path,))
    return attrs.evolve(bare, vacates=folders) if edit.new is None else bare


@lru_cache(maxsize=2 * MOST_ON_TARGET)
def footprint_of(edit: FileEdit) -> Footprint:
    if not _has_names(edit):
        return _folders_only(edit)
    extractor, (old, new) = edit.plane.extractor(edit.path), edit.texts()
    family, names = extractor.names.family if extractor else "", footprint(edit.plane, edit.path, old, new)
    changes: tuple[SignatureChange, ...] = ()
    if extractor and family and old:
        changes = tuple(_signature_changes(edit, old, new or b"", extractor.names.constructors))
    altered = {*names.removed, *names.resigned, *(change.name for change in changes)}
    alters, uses, owns = (
        tuple(sorted(name for name in group if len(name) <= MAX_NAME and "\0" not in name))
        for group in (altered, names.references, names.unique)
    )
    return attrs.evolve(
        _folders_only(edit), family=family, signatures=changes, alters=alters, uses=uses, owns=owns
    )


def own_footprint(work: Work, edit: FileEdit) -> Footprint:
    return attrs.evolve(footprint_of(edit), agent=work.name, symbols=edit.symbols())


@lru_cache(maxsize=MOST_ON_TARGET)
def _words(edit: FileEdit) -> bytes:
    """Each word of its path and of both versions, between spaces."""
    texts = (os.fsencode(edit.path), *edit.texts()) if _has_names(edit) else ()
    return b" %b " % b" ".join({word for text in texts for word in WORD.findall(text or b"")})


def on_target(work: Work, mine: Sequence[Footprint]) -> list[Footprint] | None:
    """Of the target's changes that the agent lacks, those that may concern these. None if too many."""
    if not any(any(each.terms()) for each in mine):
        return []
    changes = changes_between(work.repo, work.bases.merge_base, work.bases.tip).values()
    if len(changes) > MOST_ON_TARGET:
        return None
    names = {name.encode() for each in mine for name in (*each.uses, *each.alters)}
    # Only a file that has one of the names is worth a parse. An operator or a number is no word to look for.
    anything = any(each.owns for each in mine) or not all(map(WORD.search, names))
    words = {b" %b " % word for name in names for word in WORD.findall(name)}
    edits = (FileEdit.of(work, change.path, change.old, change.new) for change in changes)
    return [
        footprint_of(edit) if anything or any(map(_words(edit).__contains__, words)) else _folders_only(edit)
        for edit in edits
    ]


def outdated(work: Work, paths: Collection[str] | None) -> tuple[list[FileEdit], dict[str, Footprint]]:
    """Of these files, or of all: the edits with no stored footprint, and the footprints that are wrong."""
    with work.plane.read() as tx:
        keys = [(work.name, path) for path in paths or ()]
        stored = FOOTPRINTS.scan(tx, work.name) if paths is None else FOOTPRINTS.get_many(tx, keys)
    edits = {(e.path, e.old, e.new): e for e in own_edits(work, paths) if e.path not in work.unadmitted}
    wrong = {each.path: each for each in stored if not edits.pop((each.path, each.old, each.new), None)}
    return list(edits.values()), wrong


def agents_met(tx: Tx, footprints: Sequence[Footprint]) -> list[str]:
    """The agents whose changes to other files may conflict with these."""
    found: dict[str, None] = {}
    for each in footprints:
        hits = FOOTPRINTS.probe(tx, "trace", list(each.opposing_terms()))
        found |= {str(agent): None for _, (agent, path) in hits if agent != each.agent and path != each.path}
    return list(found)


def meet(mine: Iterable[Footprint], theirs: Iterable[Footprint]) -> bool:
    """Whether a change of each, to different files, may conflict."""
    sought: dict[Key, set[str]] = {}
    for each in mine:
        for term in each.opposing_terms():
            sought.setdefault(term, set()).add(each.path)
    return any(sought[term] != {each.path} for each in theirs for term in each.terms() if term in sought)
