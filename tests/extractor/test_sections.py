"""A file that is read in sections gives what it gives whole, and only its edited sections are parsed."""

import random
import re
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


# What may follow a method. Any number of these make a class, which is not always valid.
MEMBERS = [
    "    def mN(self, a=N):\n        return self.m1(cart.total, k=1, k=2)\n",
    "    @property\n    def size(self): return {1: N, 1: 2}\n",
    "    async def same(self):\n        import os\n\n        def inner(): pass\n",
    "    # about it\n    def cN(self):\n        pass\n        # last remark\n",
    "    fN: int = N\n",
    "    gN: str\n",
    "    class Inner:\n        x = N\n\n        def m(self): pass\n",
    "    for cart in carts: pass\n",
    "    from a import bN\n",
    "    # remark\n",
    "# remark\n",
]
RARE = [
    "class Next(Base):\n    y = 1\n",
    "class Short: pass\n",
    "class Narrow:\n  def m(self):\n    x = 1\n",
    "def outer(cart):\n    x = 1\n",
    "if FLAG:\n    x = 1\n",
    "cart = other = Cart()\n",
    '    TEXT = """\n    a\n\n    def quoted(): pass\n    """\n',
    "    @dangling\n",
    "    def empty(self):\n",
    "    def open(:\n",
    "    x = 1 \\\n",
    "\tdef tab(self): pass\n",
]
HEADERS = [
    "class A:\n",
    "import b\n# about A\n@dataclass(eq=1, eq=2)\nclass A:  # remark\n    # first\n",
    '@register\nclass A(\n    Base,  # remark\n    metaclass=cart.Meta,\n):\n    """Doc."""\n',
]


def random_class(seed):
    rng = random.Random(seed)
    parts = [rng.choice(RARE if rng.random() < 0.06 else MEMBERS) for _ in range(rng.randrange(2, 20))]
    body = (part.replace("N", str(n)) + "\n" * rng.choice((0, 1, 1, 2)) for n, part in enumerate(parts))
    return (rng.choice(HEADERS) + "".join(body)).encode()


def nodes(node):
    fields = [node.child_by_field_name(name) for name in ("name", "body", "definition")]
    places = [field and node.children.index(field) for field in fields if field in node.children]
    return node.type, node.start_byte, node.end_byte, node.has_error, places, [*map(nodes, node.children)]


def reading(extractor, text):
    return nodes(extractor.parse(text)), extractor.outline(text), extractor.usage(text)


@pytest.fixture
def unsplit(tmp_path, monkeypatch):
    """Languages that are read whole, while the built-in ones are split at every break."""
    monkeypatch.setattr(parsing, "SECTION_BYTES", 1)
    monkeypatch.setattr(parsing, "LONG_FUNCTION", 1)
    shutil.copytree(BUILT_IN, tmp_path / "languages")
    for profile in tmp_path.glob("languages/*/profile.toml"):
        profile.write_text(re.sub(r"(?m)^(section|member|statement)_break.*", "", profile.read_text()))
    return tmp_path / "languages"


@pytest.mark.parametrize("path", FILES)
def test_sections_read_as_the_whole_does(path, unsplit):
    split, whole, text = extractor_for(path), extractor_for(path, unsplit), source(path)
    assert len([*parsing.split_sections(text, split.profile.section_break)]) >= 40
    assert reading(split, text) == reading(whole, text)


def test_a_split_class_reads_as_the_whole_does(unsplit):
    split, whole, joined = extractor_for("a.py"), extractor_for("a.py", unsplit), 0
    for seed in range(200):
        text = random_class(seed)
        assert reading(split, text) == reading(whole, text), seed
        joined += any(isinstance(node, parsing.Joined) for node in split.parse(text).children)
    assert joined > 50


STATEMENTS = [
    "    xN = cart.total(x1)\n",
    "    if x1:\n        return N\n    elif x2: pass\n    else:\n        yield\n        # last remark\n",
    "    try: a()\n    except E: pass\n    finally: pass\n",
    "    @cache\n    def inner(): pass\n",
    "    # remark\n",
    '    "text"  # remark\n',
]
UNUSUAL = ["    f(\n    a\n    +\n    b)\n", '    t = """\n    a\n    b\n    """\n', "x = 1\n", *RARE]


def test_a_split_function_reads_as_the_whole_does(unsplit):
    split, whole, joined = extractor_for("a.py"), extractor_for("a.py", unsplit), 0
    for rng in map(random.Random, range(150)):
        parts = [rng.choice(UNUSUAL if rng.random() < 0.05 else STATEMENTS) for _ in range(12)]
        body = (part.replace("N", str(n)) + "\n" * rng.choice((0, 0, 1)) for n, part in enumerate(parts))
        text = (rng.choice(("def f(cart):\n", "@a\nasync def f(\n):  # remark\n")) + "".join(body)).encode()
        assert reading(split, text) == reading(whole, text), text
        joined += any(isinstance(node, parsing.Joined) for node in split.parse(text).children)
    assert joined > 50


ONE_CLASS = "class Shape7:\n" + "".join(f"    def m{n}(self): a()\n    size = {n}\n\n" for n in range(400))


@pytest.mark.parametrize("text", [source("a.py"), ONE_CLASS.encode()], ids=["many classes", "one class"])
def test_after_an_edit_only_its_section_is_parsed(text, monkeypatch):
    python, text = extractor_for("a.py"), text + b"# not cached yet\n"
    python.usage(text)
    parsed, parse = [], parsing.parse
    monkeypatch.setattr(parsing, "parse", lambda grammar, part: parsed.append(part) or parse(grammar, part))
    edited = text.replace(b"size = 7\n", b"size = 7\n    colour = 1\n")
    assert any(each.qualified == "Shape7.colour" for each in python.outline(edited).definitions)
    assert python.usage(edited).references
    assert not python.parse(edited).has_error
    assert 0 < sum(map(len, parsed)) < len(text) / 3
