"""`weaker-tests`: the work changes tests or their recipe, and the version that it replaces fails on it."""

import posixpath
from collections.abc import Sequence

import attrs

from interlock.wording import listing
from interlock_git.trees import Delta, Entry, diff, edit_tree
from interlock_land.reasons import Question, Reason
from interlock_land.test_files import is_named_as_test, is_test
from interlock_land.test_results import Status, TestResult
from interlock_land.vouching import inline_tests
from interlock_land.vouching.added_tests import only_adds_tests, reaches_other_files
from interlock_land.vouching.recipes import recipe_for, scripts_of, with_recipe
from interlock_land.vouching.variants import Edits, Variants

_UNREADABLE = b"((( no language can parse this\n"


@attrs.define
class _TestChanges:
    """What the work did to the tests, as the edits that would take it back."""

    altered: dict[str, Entry | bytes | None] = attrs.Factory(dict)  # these may have weakened them
    added: dict[str, Entry | bytes | None] = attrs.Factory(dict)  # these only add tests
    moves: list[Delta] = attrs.Factory(list)


def weaker_tests(variants: Variants, before: str, after: str, name: str) -> Question | None:
    """`after` is `before` with the work of `name` merged."""
    job, changes = variants.job, _test_changes(variants, before, after)
    if not changes.altered:
        return None
    label, old_tests = f"{name} with the tests as they were", changes.altered | changes.added
    if edit_tree(job.repo, after, old_tests) == job.repo.tree(job.tip):
        return None  # nothing else has changed, so the old tests would meet the old code
    if variants.test(after, old_tests, variants.whole, label).ok:
        return None
    after = variants.passing(after, name)
    # The old tests may have failed already. Those in the changed files can still have passed.
    for suite in (variants.whole, variants.only(changes.altered)):
        if any(
            variants.test(each, {}, suite, f"{job.target} without {name}").ok for each in (before, job.tip)
        ):
            result = variants.test(after, old_tests, suite, label, confirm=True)
            if _fails(result) and not _passes_in_new_layout(variants, after, changes, label):
                return _question(job.target, sorted(changes.altered), result)
            break
    return None


def keeps_tests(variants: Variants, before: str, after: str) -> bool:
    """Whether `after` is seen to have all the tests of `before`, as they were."""
    return not _test_changes(variants, before, after).altered


def _fails(result: TestResult) -> bool:
    return not result.ok and result.status is not Status.CHANGED_TREE


def _test_changes(variants: Variants, before: str, after: str) -> _TestChanges:
    job, found = variants.job, _TestChanges()
    deltas = diff(job.repo, before, after)
    others = [each.path for each in deltas if each.old and not (is_test(each.path) or recipe_for(each.path))]
    scripts = scripts_of(job.repo, before, job.tests.commands, others)
    for delta in deltas:
        path = delta.path
        if not (is_test(path) or recipe_for(path) or path in scripts or inline_tests.can_hold_tests(path)):
            continue
        old, new = variants.read(delta.old), variants.read(delta.new)
        if (
            (recipe := recipe_for(path))
            and recipe.keys
            and not delta.old
            and "/" in path
            and not is_test(path)
        ):
            continue  # the manifest of a new package has no say over the old tests
        if recipe or path in scripts:
            restored = with_recipe(path, project=new, recipe=old)
            if restored != new or (old is None and new is None):
                found.altered[path] = delta.old if restored == old else restored
        elif is_test(path):
            if delta.old:
                harmless = old is not None and new is not None and only_adds_tests(job.plane, path, old, new)
            else:
                harmless = "__mocks__/" not in path and not reaches_other_files(new or b"")
            (found.added if harmless else found.altered)[path] = delta.old
        elif old and new and _alters_inline_tests(variants, path, old, new):
            found.altered[path] = inline_tests.with_tests(job.plane, path, code=new, tests=old)
    if found.altered:
        moves = (each for each in diff(job.repo, before, after, renames=True) if each.renamed_from)
        found.moves = [each for each in moves if each.renamed_from in found.altered]
    return found


def _alters_inline_tests(variants: Variants, path: str, old: bytes, new: bytes) -> bool:
    plane = variants.job.plane
    were = inline_tests.tests_in(plane, path, old)
    now = inline_tests.tests_in(plane, path, new) if were else []
    return not all(
        test in now or (b"test" in test and any(only_adds_tests(plane, path, test, each) for each in now))
        for test in were
    )


def _passes_in_new_layout(variants: Variants, after: str, changes: _TestChanges, label: str) -> bool:
    """Whether the old tests pass beside the new files, and where the work moved them.

    A Go test must move with its package, and a Rust crate that declares `mod tests` needs that file.
    """
    moves = [
        each
        for each in changes.moves
        if is_named_as_test(each.path) or not is_named_as_test(each.renamed_from or "")
    ]
    edits = changes.altered | {each.renamed_from or "": None for each in moves}
    edits |= {each.path: each.old for each in moves}
    tests = variants.whole
    if not (moves or any(entry is None for entry in changes.added.values())):
        return False
    return variants.test(after, edits, tests, label).ok and _still_run(variants, after, edits, moves)


def _still_run(variants: Variants, after: str, edits: Edits, moves: Sequence[Delta]) -> bool:
    """Whether the command finds moved tests: it must fail if a file in each new folder is unreadable."""
    samples = {posixpath.dirname(each.path): each.path for each in moves if is_test(each.renamed_from or "")}
    samples |= {posixpath.dirname(each.path): each.path for each in moves if is_named_as_test(each.path)}
    code = {posixpath.splitext(each.path)[1] for each in moves if is_named_as_test(each.path)}
    return not any(
        variants.test(after, {**edits, path: _UNREADABLE}, variants.whole, f"whether {path} runs").ok
        for path in samples.values()
        if not code or posixpath.splitext(path)[1] in code
    )


def _question(target: str, paths: Sequence[str], result: TestResult) -> Question:
    return Question(
        Reason.WEAKER_TESTS,
        tuple(paths),
        f"it changes {listing(paths)}, and fails the tests as they were before that",
        f"{result.reason}\n{result.output}".strip(),
        f"If the new behaviour is not meant, fix the code and keep the tests as {target} has them.",
    )
