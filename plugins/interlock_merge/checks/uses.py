"""Uses that one side added and the other side's change breaks."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import attrs

from interlock.syntax import SELF, SUPER, UNKNOWN, Call, Import, NameRules, Parameter, Reference
from interlock_merge.checks.conflict import Conflict
from interlock_merge.checks.footprints import use_key
from interlock_merge.checks.resolver import MAX_FILES, TYPES, Meaning, Resolver, Target
from interlock_merge.checks.suspects import Suspects
from interlock_merge.checks.versions import File, Merge, Side, word_of, words_in

# A name of several words, or a private one, is unlikely to belong to some library as well.
_DISTINCTIVE = re.compile(r"^[_#]|[a-z0-9]_[a-z]|[A-Z0-9]_[A-Z]|[a-z][A-Z]")


def broken_uses(merge: Merge) -> Iterator[Conflict]:
    changed = merge.left.version.changed.keys() | merge.right.version.changed.keys()
    merged = Resolver(merge.merged, changed)
    left, right = (Resolver(side.version, changed) for side in (merge.left, merge.right))
    yield from _UseChecker(merge, merge.left, merge.right, (left, right, merged)).conflicts()
    yield from _UseChecker(merge, merge.right, merge.left, (right, left, merged)).conflicts()


def _grouped(references: Sequence[Reference]) -> dict[tuple[str, str, str | None], list[Reference]]:
    groups = defaultdict(list)
    for reference in references:
        if not reference.binds:
            groups[use_key(reference)].append(reference)
    return groups


def _distinct(references: Sequence[Reference]) -> list[Reference]:
    """The first use in each place where the name may mean something else."""
    return list({(r.scope, r.local): r for r in reversed(references)}.values())[::-1]


def _original_use(use: Reference, file: File, candidates: Sequence[Reference], own: File) -> Reference:
    """The use in its author's file that a merged one came from. Of equals, one that is not local."""
    line = file.lines[use.line - 1].strip()
    return max(
        candidates, key=lambda r: (r.scope == use.scope, own.lines[r.line - 1].strip() == line, not r.local)
    )


def _wildcards(file: File) -> set[str]:
    return {item.module for item in file.outline.imports if item.name == "*"}


class _UseChecker:
    """Finds the uses that `user` added which work in its own version, and fail with `changer`'s changes."""

    def __init__(self, merge: Merge, user: Side, changer: Side, resolvers: Sequence[Resolver]) -> None:
        self._merge, self._user, self._changer = merge, user, changer
        self._before, self._theirs, self._after = resolvers
        self._files = [file for file in merge.files(user) if file.rules.family]
        self._suspects = Suspects(merge, changer, self._files)
        self._removed = self._suspects.removed

    def conflicts(self) -> Iterator[Conflict]:
        suspects, words = self._suspects.names, self._suspects.words
        for file in self._files:
            own = self._user.file(file.path)
            if own is None or (own is file and not self._suspects.may_reach(file)):
                continue
            theirs = self._changer.file(file.path)
            yield from self._imports(file, own, theirs)
            # Reading uses is slow, so first see whether any line could matter. A variable can only
            # have gone if the line that made it has.
            new_lines = file.lines_beyond(theirs)
            aliases = {item.alias for item in file.outline.imports if item.name in suspects}
            lost = words_in(own.lines_beyond(file))
            if any(words_in(new_lines) & group for group in (words, aliases, lost)):
                new = [
                    r for r in file.usage.references if not r.local and file.lines[r.line - 1] in new_lines
                ]
                if lost and not own.outline.has_errors:  # a new syntax error can move a function's bounds
                    new = [r for r in new if not file.outline.doubts(r.line, r.line)]
                names = {r.name for r in new if r.name in suspects or r.name in aliases}
                if uses := [r for r in new if r.name in names or (r.name in lost and not r.receiver)]:
                    yield from self._references(file, own, theirs, uses, names)

    def _imports(self, file: File, own: File, theirs: File | None) -> Iterator[Conflict]:
        def by_key(each: File | None) -> dict[tuple[str, str], Import]:
            return {(item.module, item.name): item for item in (each.outline.imports if each else ())}

        mine, had = by_key(own), by_key(theirs)
        for key, item in by_key(file).items():
            if key in had or key not in mine or not (self._suspects.deleted or item.name in self._removed):
                continue
            after = self._after.imported(file, item)
            if after.found or not (before := self._before.imported(own, mine[key])).found:
                continue
            if self._may_be_misread(before, item.name) or self._is_translated(before):
                continue
            if after.state == "missing" or self._has_vanished(file, item.name):
                name = item.module if item.name in ("", "*", "default") else item.name
                if not before.targets:  # as for a default import, whose module is what went
                    before = self._before.imported(own, attrs.evolve(mine[key], name=""))
                yield self._dangling(file, item.line, name, "imports", before)

    def _references(
        self, file: File, own: File, theirs: File | None, new: Sequence[Reference], suspects: set[str]
    ) -> Iterator[Conflict]:
        names = {use.name for use in new}
        merged, mine, had = (
            _grouped([r for r in each.usage.references if r.name in names] if each else ())
            for each in (file, own, theirs)
        )
        for key, uses in _grouped(new).items():
            if key not in mine or len(merged[key]) <= len(had.get(key, ())):
                continue
            for use in _distinct(uses):
                original = _original_use(use, file, mine[key], own)
                if not (original.local or use.name in suspects):
                    continue
                before, after = self._before.reference(own, original), self._after.reference(file, use)
                if not after.found and self._is_gone(file, use, original, before, after):
                    by_wildcard = after.state == "unsure" and not before.targets and not use.receiver
                    if by_wildcard and not original.local and _wildcards(file) - _wildcards(own):
                        continue  # a library's name, which the changer now imports with all the rest
                    if not self._fails_alone(theirs, use):
                        yield self._dangling(file, use.line, use.name, "uses", before)
                elif use.call and key not in had and (conflict := self._call(file, use, before, after)):
                    yield conflict

    def _fails_alone(self, theirs: File | None, use: Reference) -> bool:
        """Whether the name is undefined in the changer's own file too. Then the merge is not the cause."""
        if theirs is None:
            return False
        same = [r for r in theirs.usage.references if (r.name, r.receiver) == (use.name, use.receiver)]
        return any(not self._theirs.reference(theirs, r).found for r in _distinct(same))

    def _is_gone(
        self, file: File, use: Reference, original: Reference, before: Meaning, after: Meaning
    ) -> bool:
        if original.local:
            return True
        if use.name in file.builtins or self._may_be_misread(before, use.name) or self._is_translated(before):
            return False
        if before.found and after.state == "missing" and (use.receiver or file.rules.reach != "project"):
            return True
        # Syntax cannot say what the name means here. It still counts if it has left the project altogether.
        if not before.found and not (use.receiver and self._is_likely_in_project(file, use)):
            return False
        return self._has_vanished(file, use.name)

    def _may_be_misread(self, before: Meaning, name: str) -> bool:
        """Whether a definition may only be hidden by a syntax error, as in an unfinished edit."""
        definers = (self._changer.version.file(target.file.path) for target in before.targets)
        return any(file and file.outline.may_hide(name) and word_of(name) in file.words for file in definers)

    def _is_translated(self, before: Meaning) -> bool:
        """Whether its file is now in another language. Java's `getSize()` still reaches Kotlin's `size`."""
        changed = self._changer.version.changed
        gone = [t.file for t in before.targets if changed.get(t.file.path, b"") is None]
        stems = {posixpath.splitext(path)[0] for path in changed if changed[path]} if gone else ()
        return any(
            file.rules.reach == "package" and posixpath.splitext(file.path)[0] in stems for file in gone
        )

    def _is_likely_in_project(self, file: File, use: Reference) -> bool:
        olds = [old for old in self._removed.get(use.name, ()) if old.rules.family == file.rules.family]
        if any(_is_likely_target(file, use, Target(old, d)) for old in olds for d in old.named(use.name)):
            return True
        bindings = [binding for old in olds for binding in old.bindings.get(use.name, ())]
        return bool(_DISTINCTIVE.search(use.name)) and any(b.receiver == SELF for b in bindings)

    def _has_vanished(self, file: File, name: str) -> bool:
        word, version = word_of(name), self._changer.version
        changed = map(self._merge.merged.file, self._merge.merged.changes_with(word))
        if any(
            each and word in each.words and (each.named(name) or name in each.bindings) for each in changed
        ):
            return False
        paths = version.mentioning(name, file.rules.family)
        return len(paths) <= MAX_FILES and not any(
            word in each.words for each in map(version.file, paths) if each
        )

    def _call(self, file: File, use: Reference, before: Meaning, after: Meaning) -> Conflict | None:
        old, new = _callees(self._before, file, use, before), _callees(self._after, file, use, after)
        if not old or not new or not all(_call_error(use, target) for target in new):
            error = _moved_argument_error(use, old, new)
        else:
            error = None if all(_call_error(use, target) for target in old) else _call_error(use, new[0])
        if not error:
            return None
        definition = new[0].definition
        assert definition
        now = f" to `{definition.signature}`" if definition.signature else ""
        message = (
            f"{self._user.name} calls `{use.name}` the old way at {file.path}:{use.line},"
            f" but {self._changer.name} changed it{now} in {new[0].file.path}: {error}"
        )
        return Conflict(
            "signature", file.path, use.line, definition.qualified, message, related=new[0].file.path
        )

    def _dangling(self, file: File, line: int, name: str, verb: str, before: Meaning) -> Conflict:
        # The file that lost the definition is the cause. If that has stayed, it is an import here that went.
        olds = [old.path for old in self._removed.get(name, ())]
        defined = [target.file.path for target in before.targets if target.folder is None]
        near = [path for path in defined if path in olds]
        near += [file.path] if file.path in olds and verb == "uses" else []
        causes = near + [p for p in defined if p in self._changer.version.changed] + olds
        source, renames = next(iter(causes), file.path), self._user.paths
        change = f"removed, renamed or moved it in {source}"
        if file.path in renames and not causes:
            change = f"moved that file from {renames[file.path]}"
        message = (
            f"{self._user.name} {verb} `{name}` at {file.path}:{line}, but {self._changer.name} {change}"
        )
        return Conflict("dangling", file.path, line, name, message, related=source)


def _is_likely_target(file: File, use: Reference, target: Target) -> bool:
    """Whether a member of an unknown receiver is likely to be this one."""
    assert target.definition
    owner = target.definition.qualified.rpartition(".")[0].rpartition(".")[2]
    # Where namespaces are no part of names, `a::b` may be anything; an instance has only members.
    by_namespace = file.rules.reach == "project" and not use.instance and use.receiver not in (SELF, UNKNOWN)
    if use.name in file.builtins or not (by_namespace or (owner and target.definition.kind not in TYPES)):
        return False
    return bool(_DISTINCTIVE.search(use.name)) or (owner in file.words and use.receiver not in (SELF, SUPER))


def _callees(resolver: Resolver, file: File, use: Reference, meaning: Meaning) -> list[Target]:
    """Every function that a call may reach; none if we cannot tell."""
    targets = list(meaning.targets)
    if meaning.state == "unsure" and use.receiver:
        targets = resolver.named(file, use.name)
        if len({t.definition and t.definition.qualified for t in targets}) != 1:
            return []
        if not _is_likely_target(file, use, targets[0]):
            return []
    callees: list[Target] = []
    for target in targets:
        is_type = target.definition and target.definition.kind in TYPES
        if is_type:
            callees += resolver.constructors(target)
        if not is_type or (target.definition and target.definition.parameters is not None):
            callees.append(target)
    known = all(
        t.definition and t.definition.parameters is not None and not t.definition.opaque for t in callees
    )
    return callees if known else []


def _call_error(use: Reference, target: Target) -> str | None:
    assert use.call and target.definition and target.definition.parameters is not None
    parameters, call = target.definition.parameters, use.call
    if _passes_receiver(use, target):
        call = attrs.evolve(call, positional=max(call.positional - 1, 0))
    return _argument_error(call, parameters, target.file.rules)


def _passes_receiver(use: Reference, target: Target) -> bool:
    """`Cart.add(cart, item)`, as against `cart.add(item)` or a call of a class method."""
    assert target.definition
    parameters = target.definition.parameters
    if not parameters or parameters[0].kind != "receiver" or parameters[0].name not in (SELF, ""):
        return False
    by_type = f".{target.definition.qualified}".endswith(f".{use.receiver.rpartition('.')[2]}.{use.name}")
    return by_type and not use.instance


def _moved_argument_error(use: Reference, old: Sequence[Target], new: Sequence[Target]) -> str | None:
    if len(old) != 1 or len(new) != 1 or _call_error(use, old[0]) or _passes_receiver(use, old[0]):
        return None
    before, after = old[0].definition, new[0].definition
    assert use.call and before and after
    return _argument_moved(use.call, before.parameters or (), after.parameters or ())


def _positions(parameters: Sequence[Parameter]) -> list[Parameter]:
    return [parameter for parameter in parameters if parameter.kind == "plain"]


def _argument_error(call: Call, parameters: Sequence[Parameter], rules: NameRules) -> str | None:
    """What is wrong with the call, if anything."""
    kinds = {parameter.kind for parameter in parameters}
    if rules.keywords_as_map and call.keywords and not kinds & {"keyword", "keywords"}:
        call = Call(call.positional + 1, spread=call.spread)
    positions = _positions(parameters)
    if call.positional > len(positions) and "rest" not in kinds:
        return f"it passes {call.positional} by position where {len(positions)} fit"
    filled = positions[: call.positional]
    rest = positions[call.positional :] + [p for p in parameters if p.kind == "keyword"]
    for keyword in call.keywords:
        if any(parameter.name == keyword for parameter in filled):
            return f"it gives `{keyword}` twice"
        if "keywords" not in kinds and all(parameter.name != keyword for parameter in rest):
            return f"there is no parameter `{keyword}`"
    if not call.spread and not rules.loose_calls:
        for parameter in rest:
            if not parameter.optional and parameter.name not in call.keywords:
                return f"it leaves out `{parameter.name}`" if parameter.name else "it leaves out an argument"
    return None


def _argument_moved(call: Call, old: Sequence[Parameter], new: Sequence[Parameter]) -> str | None:
    """Whether an argument now lands on another parameter, though the one that it was for is still there."""
    names = {parameter.name for parameter in new} - {"", "_"}
    for _, before, after in zip(range(call.positional), _positions(old), _positions(new), strict=False):
        if before.name != after.name and before.name in names:
            return f"its argument for `{before.name}` now goes to `{after.name}`"
    return None
