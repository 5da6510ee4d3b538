"""A file that is read in sections gives what it gives whole, and only its edited sections are parsed."""

import shutil

import pytest

from interlock_treesitter import extractor_for, parsing
from interlock_treesitter.catalog import BUILT_IN

# Each file is a head, and then a part that is repeated with a number for `N`.
PYTHON = """\
class ShapeN:
    size = N

    def area(self):
        return cart.total(self.size, {"a": 1, "a": 2})
    # indented remark

# about the decorator
@cache
def stepN(a, b=N):
    import os
    return a


async def waitN():
    pass

if FLAG:
    def pick(): ...
for cart in carts: pass

"""
FILES = {
    "a.py": ("cart = other = Cart()\n\n", PYTHON),
    "string.py": ('TEXT = """\n\ndef quoted(): pass\n"""\n\n', PYTHON),
    "broken.py": ("", PYTHON + "def open(:\n\n"),
    "a.ts": (
        "import a from 'a'\n\n",
        "const tN = {\n  a,\n}\n\n/**\n * Doc.\n */\nexport function fN(b) {\n  return tN.a(b)\n}\n\n"
        "class CN {\n  m() {}\n}\n\nconst uN = {\n}\n\n/** a call */\n(a)\n\n",
    ),
    "a.go": ("//go:build linux\n\npackage a\n\n", "// FN does.\nfunc FN(a T) {\n\ta.b(N)\n}\n\n"),
    "a.rs": ("use a::b;\n\n", "#[inline]\nfn fN() {\n    b(N);\n}\n\nimpl T {\n    fn mN(&self) {}\n}\n\n"),
}


def source(path):
    head, part = FILES[path]
    return (head + "".join(part.replace("N", str(n)) for n in range(40))).encode()


def nodes(node):
    return node.type, node.start_byte, node.end_byte, node.has_error, [*map(nodes, node.children)]


@pytest.mark.parametrize("path", FILES)
def test_sections_read_as_the_whole_does(path, tmp_path, monkeypatch):
    monkeypatch.setattr(parsing, "SECTION_BYTES", 1)
    shutil.copytree(BUILT_IN, tmp_path / "languages")
    for profile in tmp_path.glob("languages/*/profile.toml"):
        lines = profile.read_text().splitlines(keepends=True)
        profile.write_text("".join(line for line in lines if not line.startswith("section_break")))
    split, whole, text = extractor_for(path), extractor_for(path, tmp_path / "languages"), source(path)
    assert len([*parsing.split_sections(text, split.profile.section_break)]) >= 40
    assert nodes(split.parse(text)) == nodes(whole.parse(text))
    assert split.outline(text) == whole.outline(text)
    assert split.usage(text) == whole.usage(text)


def test_after_an_edit_only_its_section_is_parsed(monkeypatch):
    python, text = extractor_for("a.py"), source("a.py") + b"# not cached yet\n"
    python.usage(text)
    parsed, parse = [], parsing.parse
    monkeypatch.setattr(parsing, "parse", lambda grammar, part: parsed.append(part) or parse(grammar, part))
    edited = text.replace(b"size = 7\n", b"size = 7\n    colour = 1\n")
    assert any(each.qualified == "Shape7.colour" for each in python.outline(edited).definitions)
    assert python.usage(edited).references
    assert not python.parse(edited).has_error
    assert 0 < sum(map(len, parsed)) < len(text) / 3
