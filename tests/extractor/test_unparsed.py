"""A parse error puts only its own node in doubt."""

import pytest

from interlock import Plane
from interlock_merge.checks import check_file
from interlock_treesitter import extractor_for
from interlock_verify.changes import file_change

pytestmark = pytest.mark.one_store

BOX = "class Box[T = int]:\n    def put(self):\n        return 1\n\n    def take(self):\n        return 2\n"
FUNCTIONS = "function put() {\n  return 1;\n}\n\nfunction take() {\n  return 2;\n}\n"
# Each is valid, and has a `put` that returns 1 and a `take`.
VALID = {
    "default.py": BOX,
    "reexport.ts": f"export type * from './a';\n{FUNCTIONS}",
    "import-type.ts": f"const a = await load<typeof import('./a')>()\n{FUNCTIONS}",
    "variance.ts": f"interface Cell<in out T> {{ value: T }}\n{FUNCTIONS}",
    "commas.json": '{\n  "put": [\n    "return 1",\n    3,\n  ],\n  "take": 2,\n}\n',
    "macro.c": "int count UNUSED = 0;\nint put() {\n  return 1;\n}\n\nint take() {\n  return 2;\n}\n",
}


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return Plane.open(":memory:", repo=tmp_path_factory.mktemp("empty"))


@pytest.mark.parametrize(
    ("path", "source", "lines"),
    [
        ("a.py", BOX, [(1, 1)]),
        ("a.json", VALID["commas.json"], [(4, 4), (6, 6)]),
        ("a.js", "function f() {\n  g(1 2);\n  h();\n}\nlet x;\n", [(2, 2)]),
        ("a.js", "let x;\nfunction f() {\n  if (x) {\n}\nfunction g() {}\n", [(1, 5)]),
        ("a.js", "function f() {\n  g();\n  }\n  h();\n}\n", [(1, 5)]),
        ("a.ts", VALID["import-type.ts"] + VALID["reexport.ts"], []),
    ],
)
def test_the_lines_in_doubt(path, source, lines):
    outline = extractor_for(path).outline(source.encode())
    assert [(part.start_line, part.end_line) for part in outline.unparsed] == lines


@pytest.mark.parametrize("path", VALID)
def test_an_edit_elsewhere_touches_only_its_own_symbol(bare, path):
    old = VALID[path].encode()
    [hunk] = file_change(bare, path, "", old, old.replace(b"return 1", b"return 5")).hunks
    assert [name.removeprefix("Box.") for name in hunk.symbols] == ["put"]


@pytest.mark.parametrize("path", VALID)
def test_a_removal_elsewhere_is_seen(bare, path):
    old = VALID[path].encode()
    change = file_change(bare, path, "", old, old.replace(b"take", b"get"))
    assert [name.removeprefix("Box.") for name in change.removed_symbols] == ["take"]


def test_new_code_that_the_grammar_rejects_belongs_to_itself(bare):
    old = b"def first():\n    return 1\n"
    [hunk] = file_change(bare, "a.py", "", old, old + b"\n\ndef second[T = int](a: T):\n    return a\n").hunks
    assert hunk.symbols == ("second",)


@pytest.mark.parametrize(
    ("path", "use"),
    [
        ("default.py", "\n    def more(self):\n        return self.put()\n"),
        *((path, "\nput();\n") for path in VALID if path.endswith(".ts")),
    ],
)
def test_a_broken_rename_elsewhere_is_found(bare, path, use):
    base = VALID[path]
    renamed = base.replace("put", "store")
    texts = (text.encode() for text in (base, renamed, base + use, renamed + use))
    assert [(found.kind, found.symbol) for found in check_file(bare, path, *texts)] == [("dangling", "put")]
