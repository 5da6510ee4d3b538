"""Seeing from its text that a change to a test file only adds tests, so that the old ones still run."""

import re
from collections.abc import Sequence

import attrs

from interlock import Plane
from interlock.syntax import Extractor
from interlock.trees import Node

# With these, new code can stop other tests from running, or change what they see.
_REACHES_OTHER_FILES = re.compile(
    rb"\bTestMain\b|\bfunc init\(|\.only\b|\bf(it|describe)\(|\bos\._exit\b|\bpytest\.exit\b|\bsys\.modules\b"
    rb"|\bpytest_plugins\b|\bload_tests\b|^(\w+(\.\w+)+ *= |setattr\(|(sys|process)\.exit\(0?\))",
    re.MULTILINE,
)
_REACHES_ITS_FILE = re.compile(rb"\bautouse\b|\b(jest|vi)\.mock\(|\bgo:build\b|\+build\b|@(Before|After)")
_RUNS_AROUND_TESTS = re.compile(rb"(?i)(async)?(set_?up|tear_?down)|pytest_|__|run$")
_TEST_CALL = re.compile(rb"(it|test|describe|t\.Run)\b[.\w]*[ (]|assert\b")


def reaches_other_files(content: bytes) -> bool:
    return bool(_REACHES_OTHER_FILES.search(content))


def only_adds_tests(plane: Plane, path: str, old: bytes, new: bytes) -> bool:
    """In doubt, False."""
    if not (extractor := plane.extractor(path)):
        return False
    roots = extractor.parse(old), extractor.parse(new)
    if any(root.has_error for root in roots):
        return False
    comparison = _Comparison(extractor, old, new, frozenset(re.findall(rb"\w+", old)))
    return comparison.keeps_imports() and comparison.only_adds(*roots)


@attrs.frozen
class _Comparison:
    extractor: Extractor
    old: bytes
    new: bytes
    old_words: frozenset[bytes]

    def keeps_imports(self) -> bool:
        """Whether each name that the old file imported or used still means the same."""
        before, after = (
            {
                (each.module, each.name, each.alias, each.scope)
                for each in self.extractor.outline(text).imports
            }
            for text in (self.old, self.new)
        )
        added = [(name, alias) for _, name, alias, scope in after - before if not scope]
        return before <= after and all(
            name != "*" and alias and alias.encode() not in self.old_words for name, alias in added
        )

    def only_adds(self, old: Node, new: Node) -> bool:
        if self.old[old.start_byte : old.end_byte] == self.new[new.start_byte : new.end_byte]:
            return True
        if old.type != new.type or not old.children or old.type in self.extractor.rules.strings:
            return False
        wanted = self._children(old, self.old)[::-1]
        for nodes in self._children(new, self.new):
            if wanted and len(wanted[-1]) == len(nodes) and all(map(self.only_adds, wanted[-1], nodes)):
                wanted.pop()
            elif not self._is_harmless(nodes):
                return False
        return not wanted

    def _children(self, node: Node, text: bytes) -> list[list[Node]]:
        """Each child after its decorators or attributes, without comments and imports."""
        rules, found = self.extractor.rules, list[list[Node]]()
        for child in node.children:
            ignored = child.type in (*rules.comments, *rules.imports)
            if ignored and not _REACHES_ITS_FILE.search(text, child.start_byte, child.end_byte):
                continue
            if found and found[-1][-1].type in rules.prefixes:
                found[-1].append(child)
            else:
                found.append([child])
        return found

    def _is_harmless(self, nodes: Sequence[Node]) -> bool:
        """Whether a new node, with its prefixes, is a test or defines a name that no old test uses."""
        node, text = nodes[-1], self.new[nodes[0].start_byte : nodes[-1].end_byte]
        if not text.strip() or _REACHES_ITS_FILE.search(text) or reaches_other_files(text):
            return not text.strip()
        definition = node.child_by_field_name("definition") or node
        if (name := definition.child_by_field_name("name")) and definition.child_by_field_name("body"):
            word = self.new[name.start_byte : name.end_byte]
            return word not in self.old_words and not _RUNS_AROUND_TESTS.match(word)
        return bool(_TEST_CALL.match(text))
