"""Files that are sets of lines or keys. Each gets a small syntax tree, and so merges as JSON's keys do."""

import re
from collections.abc import Sequence

import attrs

from interlock.syntax import Outline
from interlock.trees import MergeRules
from interlock_merge.plain import MAX_BYTES

_VERBS = ("require", "replace", "exclude", "retract", "tool", "godebug", "use", "ignore")
_RULES = MergeRules(
    comments=("comment",),
    texts=("entry", "exception"),
    atoms=("entry", "exception"),
    unclosed=("section",),
    lists=("file", "section", *_VERBS),
    commuting=("entry", "section"),
    imports=_VERBS,
    joinable=("section", *_VERBS),
    unique=("exception",),
    rank={"section": 1, "header": -1},
    identity={"entry": ("key", "marker"), "exception": ("negated",), "section": ("header",)},
)
_CONTINUED = r"(?:\\\r?\n|.)*"
_TO_COMMENT = r"(?:\\\r?\n|(?![ \t]#).)*"


@attrs.define(eq=False)
class _Node:
    type: str
    start_byte: int
    end_byte: int
    children: list["_Node"] = attrs.Factory(list)
    is_named: bool = True
    has_error: bool = False

    def child_by_field_name(self, name: str, /) -> None:
        return None


@attrs.frozen
class SetFormat:
    path: str
    tokens: str  # a pattern with a group for each kind of node, and for the parts of an entry that name it
    rules: MergeRules = _RULES

    def parse(self, source: bytes) -> _Node:
        """A file with a line of any other form, or one that is too large, gives a childless error."""
        if len(source) > MAX_BYTES:
            return _Node("ERROR", 0, len(source), has_error=True)
        root = _Node("file", 0, len(source))
        parent = root
        for match in re.finditer(rf"(?m){self.tokens}|(?P<other>\S)".encode(), source):
            node = _Node(str(match.lastgroup), *match.span(str(match.lastgroup)))
            if node.type == "other":
                return _Node("ERROR", 0, len(source), has_error=True)
            parts = (name for name in ("key", "negated", "marker") if match.groupdict().get(name))
            node.children = [_Node(name, *match.span(name)) for name in parts]
            if node.type == "bracket":
                node.type, node.is_named = match[0].decode(), False
            elif node.type in ("header", "verb"):
                parent = _Node("section" if node.type == "header" else match[0].decode(), *match.span())
                node.is_named = node.type == "header"
                root.children.append(parent)
            parent.children.append(node)
            parent.end_byte = max(parent.end_byte, node.end_byte)
            is_one_line = parent.type in _VERBS and node.type == "entry" and parent.children[1] is node
            if node.type == ")" or is_one_line:
                parent = root
        return root

    def outline(self, source: bytes) -> Outline:
        return Outline()

    def repeated(self, source: bytes, sides: Sequence[bytes] = ()) -> str | None:
        """An entry in two blocks, or in two spellings."""
        root, seen = self.parse(source), set()
        for parent in (
            each for each in (root, *root.children) if each.type in ("file", "require", "replace")
        ):
            for entry in (each for each in parent.children if each.type == "entry"):
                parts = [source[part.start_byte : part.end_byte] for part in entry.children]
                name = parent.type, re.sub(rb"[-_.]+", b"-", b" ".join(parts)).lower()
                if name in seen:
                    return f"`{parts[0].decode(errors='replace')}` has two entries"
                seen.add(name)
        return None


IGNORE = SetFormat(
    r"(^|/)(\.[\w-]*|[\w.-]+\.(git|docker))ignore$",
    r"(?P<comment>#.*)|(?P<exception>!(?P<negated>.+))|(?P<entry>(?P<key>\S.*))",
    attrs.evolve(_RULES, evaluated=("entry",)),  # the last match wins, so none commutes with an exception
)
REQUIREMENTS = SetFormat(
    r"(^|/)([\w.-]*(requirements|constraints)[\w.-]*|requirements/[\w.-]+)\.(txt|in|pip)$",
    r"(?P<comment>#.*)|(?P<entry>(?P<key>\w[\w.-]*+(?![+:/])|--index-url|-i\b|-\S+(?:[ \t]+[^#\s]\S*)?|\S+)"
    rf"(?:[^#;\n]*(?P<marker>;[^#\\\n]*[^#\\\s]))?{_TO_COMMENT}(?:\n[ \t]+#.*)*)",
    attrs.evolve(_RULES, validator=f"{__name__}:REQUIREMENTS.repeated"),
)
GO_MOD = SetFormat(
    r"(^|/)go\.(mod|work)$",
    rf"(?P<comment>//.*)|(?P<bracket>[()])|(?P<verb>^(?:{'|'.join(_VERBS)})\b)"
    r"|(?P<entry>(?P<key>\[.*\]|\S+(?: v\S+(?= +=>))?)(?: +=> +\S+)?(?: +\S+)??)"
    r"(?=[ \t]*(?://|\r?$))",
    attrs.evolve(_RULES, validator=f"{__name__}:GO_MOD.repeated"),
)
ENVIRONMENT = SetFormat(
    r"(^|/)(\.env([.-][\w.-]+)?|[\w.-]+\.env|env\.(example|sample|template))$",
    r"(?P<comment>#.*)|(?P<entry>(?:export +)?(?P<key>[\w.-]+)[ \t]*="
    rf"""(?:"(?:\\.|[^"\\])*"|'[^']*')?{_TO_COMMENT})""",
)
PROPERTIES = SetFormat(
    r"\.properties$", rf"(?P<comment>[#!].*)|(?P<entry>(?P<key>(?:\\.|[^\s=:])+){_CONTINUED})"
)
INI = SetFormat(
    r"\.(ini|cfg)$|(^|/)\.?(flake8|coveragerc|pylintrc)$",
    r"(?P<comment>[#;].*)|(?P<header>\[.+\])"
    r"|^(?P<indent>[ \t]*)(?P<entry>(?P<key>[^\s=:#;](?:[^=:\n]*[^\s=:])?)[ \t]*[=:].*"
    r"(?:\n+(?P=indent)[ \t]+\S.*)*)",
    attrs.evolve(_RULES, atoms=(), repeatable=("*extension", "*[[]]")),  # a value is often a list of lines
)


def set_format(path: str) -> SetFormat | None:
    formats = IGNORE, REQUIREMENTS, GO_MOD, ENVIRONMENT, PROPERTIES, INI
    return next((each for each in formats if re.search(each.path, path, re.IGNORECASE)), None)
