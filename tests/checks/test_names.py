"""Duplicates, dangling names and calls that no longer fit: each case is a base and two changes."""

import pytest

from interlock_merge.checks import check_changes, check_file, footprint, suspects
from tests.support import commit

GO_MOD = {"go.mod": "module example.com/shop\n"}
CARGO = {"Cargo.toml": '[package]\nname = "my-shop"\n'}
GAP = "\n" * 6


def rename(old, new):
    return lambda text: text.replace(old, new)


def add(more):
    return lambda text: text + more


# name: (base, left's change, right's change, "kind symbol" or None). A change is new text, None or an edit.
CASES = {
    # Names that went.
    "js index deleted, imported as its folder": (
        {"shop/index.js": "export default 1;\n", "shop/a.js": ""},
        {"shop/index.js": None},
        {"shop/a.js": "import x from '.';\n"},
        "dangling .",
    ),
    "py function renamed, imported in a new file": (
        {"src/shop/__init__.py": "", "src/shop/a.py": "def total(): pass\n"},
        {"src/shop/a.py": rename("total", "amount")},
        {"tests/test_a.py": "from shop.a import total\n"},
        "dangling total",
    ),
    "py attribute of a module, through a re-export": (
        {
            "shop/__init__.py": "from .a import *\n",
            "shop/a.py": "def total(): pass\n",
            "b.py": "import shop\n",
        },
        {"shop/a.py": rename("total", "amount")},
        {"b.py": add("shop.total()\n")},
        "dangling total",
    ),
    "java import widened to a wildcard": (
        {"A.java": f"import java.util.List;\n{GAP}class A {{}}\n"},
        {"A.java": rename("List", "*")},
        {"A.java": add("class B { List<A> all; }\n")},
        None,
    ),
    "py module deleted": ({"a.py": "x = 1\n"}, {"a.py": None}, {"b.py": "import a\n"}, "dangling a"),
    "py submodule moved": (
        {"p/__init__.py": "", "p/a.py": "x = 1\n"},
        {"p/a.py": None, "p/q/a.py": "x = 1\n"},
        {"p/b.py": "from . import a\n"},
        "dangling a",
    ),
    "py unused import removed": (
        {"a.py": f"import os\nimport re\n{GAP}x = re\n"},
        {"a.py": rename("import os\n", "")},
        {"a.py": add("y = os.sep\n")},
        "dangling os",
    ),
    "py variable renamed within a function": (
        {"a.py": f"def f():\n    size = 1\n{GAP}    g()\n"},
        {"a.py": rename("size", "count")},
        {"a.py": add("    g(size)\n")},
        "dangling size",
    ),
    "py inherited method renamed": (
        {
            "a.py": "class A:\n    def total(self): pass\n",
            "b.py": "from a import A\nclass B(A):\n    x = 1\n",
        },
        {"a.py": rename("total", "amount")},
        {"b.py": add("    def f(self): self.total()\n")},
        "dangling total",
    ),
    "py attribute renamed": (
        {"a.py": f"class A:\n    def __init__(self):\n        self.size = 1\n{GAP}    x = 1\n"},
        {"a.py": rename("size", "count")},
        {"a.py": add("    def f(self): return self.size\n")},
        "dangling size",
    ),
    "py method of an untyped receiver": (
        {"a.py": "class A:\n    def grand_total(self): pass\n"},
        {"a.py": rename("grand_total", "amount")},
        {"b.py": "def f(cart): cart.grand_total()\n"},
        "dangling grand_total",
    ),
    "py moved and still exported": (
        {"a.py": "def total(): pass\n"},
        {"a.py": "from c import total\n", "c.py": "def total(): pass\n"},
        {"b.py": "from a import total\ntotal()\n"},
        None,
    ),
    "py another function of that name": (
        {"a.py": "def main(): pass\n", "c.py": "def main(): pass\n"},
        {"a.py": ""},
        {"b.py": "from c import main\nmain()\n"},
        None,
    ),
    "py a library's method of that name": (
        {"a.py": "class A:\n    def items(self): pass\n    x = 1\n"},
        {"a.py": rename("items", "pairs")},
        {"b.py": "from a import A\ndef f(d): return d.items()\n"},
        None,
    ),
    "py method pulled up": (
        {"a.py": "class Z: pass\nclass A(Z):\n    def total(self): pass\n"},
        {"a.py": "class Z:\n    def total(self): pass\nclass A(Z): pass\n"},
        {"b.py": "from a import A\na = A()\ndef f(c: A): c.total()\n"},
        None,
    ),
    "py the standard library has that module too": (
        {"p/__init__.py": "", "p/json.py": ""},
        {"p/json.py": None},
        {"p/b.py": "import json\n"},
        None,
    ),
    "py a module that answers for any name": (
        {"a.py": "def total(): pass\n"},
        {"a.py": "def __getattr__(name):\n    if name == 'total': return 1\n"},
        {"b.py": "from a import total\n"},
        None,
    ),
    "py already broken on its own side": (
        {"a.py": "def total(): pass\n"},
        {"a.py": ""},
        {"b.py": "total()\n"},
        None,
    ),
    "ts export renamed behind an index": (
        {"src/index.ts": "export * from './a';\n", "src/a.ts": "export const pad = 1;\n"},
        {"src/a.ts": rename("pad", "fill")},
        {"test/b.tsx": "import { pad as p } from '../src';\n"},
        "dangling pad",
    ),
    "ts module moved": (
        {"a.ts": "export default 1;\n"},
        {"a.ts": None, "lib/a.ts": "export default 1;\n"},
        {"b.ts": "import a from './a.js';\n"},
        "dangling ./a.js",
    ),
    "js file became a folder": (
        {"a.js": "export const x = 1;\n"},
        {"a.js": None, "a/index.js": "export const x = 1;\n"},
        {"b.js": "import { x } from './a';\n"},
        None,
    ),
    "js required name removed": (
        {"a.js": "function pad() {}\nmodule.exports = { pad };\n"},
        {"a.js": rename("pad", "fill")},
        {"b.js": "const { pad } = require('./a');\n"},
        "dangling pad",
    ),
    "js exports.name removed": (
        {"a.js": "exports.pad = function () {};\n"},
        {"a.js": rename("pad", "fill")},
        {"b.js": "const a = require('./a');\na.pad();\n"},
        "dangling pad",
    ),
    "go function renamed in the package": (
        {"a.go": "package p\nfunc total() {}\n"},
        {"a.go": rename("total", "amount")},
        {"b.go": "package p\nfunc f() { total() }\n"},
        "dangling total",
    ),
    "go function renamed in another package": (
        {**GO_MOD, "cart/a.go": "package cart\nfunc Total() {}\n"},
        {"cart/a.go": rename("Total", "Amount")},
        {"b.go": 'package p\nimport "example.com/shop/cart"\nfunc f() { cart.Total() }\n'},
        "dangling Total",
    ),
    "go field renamed": (
        {"a.go": "package p\ntype T struct { size int }\n"},
        {"a.go": rename("size", "count")},
        {"b.go": "package p\nfunc (t *T) f() int { return t.size }\n"},
        "dangling size",
    ),
    "go function moved to a sibling file": (
        {"a.go": "package p\nfunc total() {}\n"},
        {"a.go": "package p\n", "c.go": "package p\nfunc total() {}\n"},
        {"b.go": "package p\nfunc f() { total() }\n"},
        None,
    ),
    "rust item renamed": (
        {**CARGO, "src/lib.rs": "pub mod a;\n", "src/a.rs": "pub fn total() {}\n"},
        {"src/a.rs": rename("total", "amount")},
        {"tests/b.rs": "use my_shop::a::total;\n"},
        "dangling total",
    ),
    "rust path from the crate": (
        {**CARGO, "src/lib.rs": "mod a;\nmod b;\n", "src/a.rs": "pub fn total() {}\n", "src/b.rs": ""},
        {"src/a.rs": rename("total", "amount")},
        {"src/b.rs": "fn f() { crate::a::total(); super::a::total(); }\n"},
        "dangling total",
    ),
    "rust crate of a binary": (
        {**CARGO, "src/bin/x/main.rs": "mod a;\n", "src/bin/x/a.rs": "pub fn total() {}\n"},
        {"src/bin/x/a.rs": rename("total", "amount")},
        {"src/bin/x/b.rs": "use crate::{a::{total}};\n"},
        "dangling total",
    ),
    "cpp function in a namespace renamed": (
        {"a.h": "namespace shop { int grand_total(); }\n"},
        {"a.h": rename("grand_total", "amount")},
        {"b.cpp": "int f() { return shop::grand_total(); }\n"},
        "dangling grand_total",
    ),
    "py name gone from a module that answers for others": (
        {"a.py": "def total(): pass\ndef __getattr__(name): pass\n"},
        {"a.py": rename("total", "amount")},
        {"b.py": "from a import total\n"},
        "dangling total",
    ),
    "rust use from a test module": (
        {"src/a.rs": f"fn total() {{}}\n{GAP}struct S;\n"},
        {"src/a.rs": rename("total", "amount")},
        {"src/a.rs": add("mod tests { use super::*; fn t() { assert!(total()); } }\n")},
        "dangling total",
    ),
    "rust a closure's parameter has a crate's name": (
        {"a.rs": f"fn g(home: u8) {{}}\n{GAP}fn f() {{\n  old()\n  .map(|home| home);\n}}\n"},
        {"a.rs": rename("g(home: u8)", "g()")},
        {"a.rs": rename("old()", "home::dir()")},
        None,
    ),
    "csharp a dynamic member has a nested class's name": (
        {"A.cs": "class A { class BadThing {} }\n"},
        {"A.cs": "class A {}\n"},
        {"B.cs": "class B { void F(dynamic d) { G(d.Items.BadThing); } }\n"},
        None,
    ),
    "java class deleted": (
        {"main/p/Cart.java": "package p; public class Cart {}\n"},
        {"main/p/Cart.java": None},
        {"test/q/T.java": "package q; import p.Cart; class T {}\n"},
        "dangling Cart",
    ),
    "java a class that very many files mention": (
        {"p/Cart.java": "package p; class Cart {}\n", "Old.java": "class Old {}\n"}
        | {f"p/U{n}.java": f"package p; class U{n} {{ Cart c; }}\n" for n in range(58)},
        {"Old.java": None, "p/New.java": "package p; class New { Cart c; }\n"},
        {"q/T.java": "package q; import p.Cart; class T {}\n"},
        None,
    ),
    "java a half-made edit hides a method": (
        {"p/A.java": "package p; class A {\n void f() {}\n static void total() {}\n}\n"},
        {"p/A.java": rename("f() {}", "f() { if (x) {")},
        {"q/T.java": "package q; import static p.A.total; class T { void g() { total(); } }\n"},
        None,
    ),
    "java method renamed": (
        {"main/p/Cart.java": "package p; class Cart { void total() {} }\n"},
        {"main/p/Cart.java": rename("total", "amount")},
        {"test/p/T.java": "package p; class T { void f(Cart c) { c.total(); } }\n"},
        "dangling total",
    ),
    "c function renamed": (
        {"a.h": "int total(void);\n", "a.c": "int total(void) { return 1; }\n"},
        {"a.h": rename("total", "amount"), "a.c": rename("total", "amount")},
        {"b.c": '#include "a.h"\nint f() { return total(); }\n'},
        "dangling total",
    ),
    "c header deleted": ({"inc/a.h": "\n"}, {"inc/a.h": None}, {"b.c": '#include "a.h"\n'}, "dangling a.h"),
    "cpp method renamed": (
        {"a.h": "class Cart { int total(); int f(); };\n"},
        {"a.h": rename("total", "amount")},
        {"b.cpp": "int Cart::f() { return total(); }\n"},
        "dangling total",
    ),
    "csharp method renamed": (
        {"A.cs": "namespace N { class Cart { public static int Total() => 1; } }\n"},
        {"A.cs": rename("Total", "Amount")},
        {"t/B.cs": "using N; class B { int F() => Cart.Total(); }\n"},
        "dangling Total",
    ),
    "ruby method renamed": (
        {"lib/a.rb": "module M\n class Cart\n def self.total; end\n end\nend\n"},
        {"lib/a.rb": rename("total", "amount")},
        {"b.rb": "M::Cart.total\n"},
        "dangling total",
    ),
    # Calls.
    "py required parameter added": (
        {"a.py": "def f(a): pass\n"},
        {"a.py": rename("(a)", "(a, b)")},
        {"b.py": "from a import f as g\ng(1)\n"},
        "signature f",
    ),
    "py keyword renamed": (
        {"a.py": "class A:\n    def __init__(self, size=1): pass\n"},
        {"a.py": rename("size", "count")},
        {"b.py": "import a\na.A(size=2)\n"},
        "signature A.__init__",
    ),
    "py parameter put in before another": (
        {"a.py": "def f(a, b=1): pass\n"},
        {"a.py": rename("a, ", "a, c=0, ")},
        {"b.py": "from a import f\nf(1, 2)\n"},
        "signature f",
    ),
    "py method of an untyped receiver re-signed": (
        {"a.py": "class A:\n    def add_item(self, a): pass\n"},
        {"a.py": rename("a)", "a, b)")},
        {"b.py": "def f(cart): cart.add_item(1)\n"},
        "signature A.add_item",
    ),
    "py optional parameter added, another renamed": (
        {"a.py": "def f(a): pass\n"},
        {"a.py": rename("(a)", "(x, b=1)")},
        {"b.py": "from a import f\nf(1)\nf(*x)\n"},
        None,
    ),
    "py a decorator supplies the new parameter": (
        {"a.py": "def f(a): pass\n"},
        {"a.py": "@inject\ndef f(context, a): pass\n"},
        {"b.py": "from a import f\nf(1)\n"},
        None,
    ),
    "py self passed by hand": (
        {"a.py": "class A:\n    def m(self, a, b=1): pass\n"},
        {"a.py": rename(", b=1", "")},
        {"b.py": "from a import A\nA.m(x, 1)\n"},
        None,
    ),
    "py new subclass calls the old constructor": (
        {"a.py": "class A:\n    def __init__(self): pass\n"},
        {"a.py": rename("self", "self, size")},
        {"b.py": "from a import A\nclass B(A):\n    def __init__(self): super().__init__()\n"},
        "signature A.__init__",
    ),
    "py data class gains a required field": (
        {"a.py": "@dataclass(frozen=True)\nclass A:\n    x: int\n"},
        {"a.py": add("    y: int\n")},
        {"b.py": "from a import A\nA(x=1)\n"},
        "signature A",
    ),
    "py data class gains an optional field": (
        {"a.py": "@dataclass\nclass A:\n    x: int\n"},
        {"a.py": add("    y: int = 0\n    z: ClassVar[int]\n")},
        {"b.py": "from a import A\nA(1)\n"},
        None,
    ),
    "rust struct gains a field": (
        {**CARGO, "src/lib.rs": "pub struct T { x: u8 }\n"},
        {"src/lib.rs": rename("x: u8", "x: u8, y: u8")},
        {"src/b.rs": "use crate::T;\nfn f() { T { x: 1 }; }\n"},
        "signature T",
    ),
    "rust literal takes the rest from another": (
        {**CARGO, "src/lib.rs": "pub struct T { x: u8 }\n"},
        {"src/lib.rs": rename("x: u8", "x: u8, y: u8")},
        {"src/b.rs": "use crate::T;\nfn f() { T { x: 1, ..other() }; }\n"},
        None,
    ),
    "js may leave out a trailing argument": (
        {"a.js": "export function f(a) {}\n"},
        {"a.js": rename("(a)", "(a, b)")},
        {"b.js": "import { f } from './a';\nf(1);\n"},
        None,
    ),
    "ts may not": (
        {"a.ts": "export function f(a) {}\n"},
        {"a.ts": rename("(a)", "(a, b)")},
        {"b.ts": "import { f } from './a';\nf(1);\n"},
        "signature f",
    ),
    "go method re-signed": (
        {"a.go": "package p\ntype T struct{}\nfunc (t *T) Put(a int) {}\n"},
        {"a.go": rename("a int", "c Context, a int")},
        {"b.go": "package p\nfunc f(t *T) { t.Put(1) }\n"},
        "signature T.Put",
    ),
    "rust constructor re-signed": (
        {**CARGO, "src/lib.rs": "mod a;\n", "src/a.rs": "pub struct T;\nimpl T { pub fn new(a: u8) {} }\n"},
        {"src/a.rs": rename("a: u8", "")},
        {"src/b.rs": "use crate::a::T;\nfn f() { T::new(1); }\n"},
        "signature T.new",
    ),
    "java constructor re-signed": (
        {"A.java": "class A { A(int a) {} }\n"},
        {"A.java": rename("int a", "int a, int b")},
        {"B.java": "class B { Object o = new A(1); }\n"},
        "signature A.A",
    ),
    "java keeps an overload that fits": (
        {"A.java": "class A { static void f(int a) {} }\n"},
        {"A.java": rename("{ static", "{ static void f(int a, int b) {} static")},
        {"B.java": "class B { void g() { A.f(1); } }\n"},
        None,
    ),
    "c re-signed": (
        {"a.h": "int f(int a);\n"},
        {"a.h": rename("a)", "a, int b)")},
        {"b.c": "void g() { f(1); }\n"},
        "signature f",
    ),
    "cpp default given in the header only": (
        {"a.h": "int f(int a);\n", "a.cpp": f"int f(int a) {{}}\n{GAP}int x;\n"},
        {"a.h": rename("a)", "a, int b = 0)"), "a.cpp": rename("a)", "a, int b)")},
        {"a.cpp": add("void g() { f(1); }\n")},
        None,
    ),
    "ruby keyword required": (
        {"a.rb": "class A\n def initialize(a); end\nend\n"},
        {"a.rb": rename("(a)", "(a, b:)")},
        {"b.rb": "A.new(1)\n"},
        "signature A.initialize",
    ),
    # Duplicates across files.
    "go function added to two files": (
        {},
        {"a.go": "package p\nfunc tidy() {}\nfunc init() {}\n"},
        {"b.go": "package p\nfunc tidy() int {}\nfunc init() {}\n"},
        "duplicate tidy",
    ),
    "go build constraints keep them apart": (
        {},
        {"a.go": "//go:build unix\n\npackage p\nfunc tidy() {}\n"},
        {"b.go": "//go:build !unix\n\npackage p\nfunc tidy() {}\n"},
        None,
    ),
    "go systems keep them apart": (
        {},
        {"a_linux.go": "package p\nfunc tidy() {}\n"},
        {"a_windows.go": "package p\nfunc tidy() {}\n"},
        None,
    ),
    "py function added to two files": ({}, {"a.py": "def main(): 1\n"}, {"b.py": "def main(): 2\n"}, None),
}


def applied(base, change):
    texts = {path: edit(base[path]) if callable(edit) else edit for path, edit in change.items()}
    return {path: None if text is None else text.encode() for path, text in texts.items()}


@pytest.mark.parametrize("case", CASES)
def test_only_what_the_combination_breaks_is_reported(plane, repo, case, monkeypatch):
    base, one, other, expected = CASES[case]
    start, one, other = commit(repo, base), applied(base, one), applied(base, other)
    # The second time round, with the short cuts that are taken when one side is far the smaller.
    for left, right, lopsided in ((one, other, 10**9), (other, one, 0)):
        monkeypatch.setattr(suspects, "_LOPSIDED", lopsided)
        found = check_changes(plane, start, left, right, names=("ann", "bob"))
        assert [f"{c.kind} {c.symbol}" for c in found] == ([expected] if expected else [])
        assert all("ann" in c.message and "bob" in c.message for c in found)


@pytest.mark.parametrize(
    "case", [c for c, (_, a, b, hit) in CASES.items() if hit and not a.keys() & b.keys()]
)
def test_footprints_meet_whenever_files_apart_conflict(plane, case):
    base, *changes, _ = CASES[case]
    old = applied({}, base)
    ones, others = (
        [footprint(plane, p, old.get(p), new) for p, new in applied(base, c).items()] for c in changes
    )
    assert any((a.removed | a.resigned) & b.references or a.unique & b.unique for a in ones for b in others)


def test_a_footprint_lists_only_what_changed(plane):
    old = b"def gone(): pass\ndef f(a): kept()\ndef same(): pass\n"
    new = b"def f(a, b): kept(); fresh(a)\ndef same(): return 1\n"
    found = footprint(plane, "a.py", old, new)
    assert (found.removed, found.resigned, found.references) == ({"gone"}, {"f"}, {"fresh"})


# The file, with {} where the sides insert; left's text; right's text; the duplicate, if it is one.
INSERTIONS = [
    ("a.py", "{}x = 1\n{}", "def f(): 1\n", "def f(): 2\n", "f"),
    ("a.py", "{}x = 1\n{}", "LIMIT = 1\n", "LIMIT = 2\n", "LIMIT"),
    ("a.py", "{}x = 1\n{}", "class A:\n  def m(): 1\n", "class A:\n  def m(): 2\n", "A"),
    ("a.py", "{}x = 1\n{}", "from a import f\n", "from b import f\n", "f"),
    ("a.py", "{}x = 1\n{}", "from a import f\n", "def f(): 2\n", "f"),
    ("a.py", "def f({}x=1{}): pass", "n=1, ", ", n=2", "f(n)"),
    ("a.py", "@cli.command()\ndef f({}x=1{}): pass", "n=1, ", ", n=2", "f(n)"),
    ("a.py", "f({}x=1{})", "n=1, ", ", n=2", "n"),
    ("a.py", "D = dict_of({{{}'x': 1{}}})", "'n': 1, ", ', "n": 2', "D(n)"),
    ("a.py", "{}x = 1\n{}", "import os.path\n", "import os\n", None),
    ("a.py", "{}x = 1\n{}", "from a import f\n", "from a import f\n", None),
    ("a.py", "{}x = 1\n{}", "if a:\n  def f(): 1\n", "if b:\n  def f(): 2\n", None),
    ("a.py", "{}x = 1\n{}", "@overload\ndef f(a: int): ...\n", "@t.overload\ndef f(a: str): ...\n", None),
    ("a.py", "{}@property\ndef p(): 1\n{}", "@p.deleter\ndef p(): 2\n", "@p.setter\ndef p(): 3\n", None),
    ("a.py", "{}x = 1\n{}", "@f.register\ndef _(a): 1\n", "@f.register\ndef _(b): 1\n", None),
    ("a.py", "def f(): 0\n{}def f(): 1\n{}", "y = 1\n", "z = 1\n", None),
    ("a.ts", "{}let x;\n{}", "import {a} from 'a';\n", "import {a} from 'a';\n", "a"),
    ("a.ts", "function f() {{ {}g(); {} }}", "const n = 1; ", "let n = 2;", "f(n)"),
    ("a.ts", "interface I {{ {}x: 1; {} }}", "n: 1; ", "n: 2;", "I.n"),
    ("a.ts", "{}let x;\n{}", "type A = 1;\n", "const A = 1;\n", None),
    ("a.ts", "class A {{ {}x = 1; {} }}", "get n() {} ", "set n(v) {}", None),
    ("a.js", "class A {{ {}x = 1; {} }}", "static n() {} ", "n() {}", None),
    (
        "a.js",
        "{}x;\n{}",
        "it('a', () => { const f = () => 1 });\n",
        "it('b', () => { const f = () => 2 });",
        None,
    ),
    ("a.tsx", "<a {}x {}/>", "id='1' ", "id='2' ", "id"),
    ("a.go", "package p\ntype T struct {{\n{}x int\n{}}}\n", "n int\n", "n bool\n", "T.n"),
    ("a.go", "package p\n{}var x int\n{}", "func (A) M() {}\n", "func (B) M() {}\n", None),
    ("a.rs", "{}struct S;\n{}", "impl S { fn f() {} }\n", "impl S { fn f(a: u8) {} }\n", "S.f"),
    ("a.rs", "{}struct S;\n{}", "impl A for S { fn f() {} }\n", "impl B for S { fn f() {} }\n", None),
    ("a.rs", "{}struct S;\n{}", "#[cfg(unix)]\nfn f() {}\n", "#[cfg(windows)]\nfn f() {}\n", None),
    ("a.rs", "{}struct S;\n{}", "#[cfg(unix)]\nuse a::f;\n", "#[cfg(windows)]\nuse b::f;\n", None),
    ("A.java", "class A {{ {}int x; {} }}", "void f(int a) {} ", "int f(final int b) {}", "A.f"),
    ("A.java", "class A {{ {}int x; {} }}", "void f(int a) {} ", "void f(long a) {}", None),
    ("a.c", "{}int x;\n{}", "int f() { return 1; }\n", "int f() { return 2; }\n", "f"),
    ("a.c", "{}int x;\n{}", "int f();\n", "int f() { return 2; }\n", None),
    ("a.c", "{}int x;\n{}", "#if A\nint f() {}\n#endif\n", "#if !A\nint f() {}\n#endif\n", None),
    ("a.cpp", "{}int x;\n{}", "int f(int *a) {}\n", "int f(int &a) {}\n", None),
    ("a.cpp", "{}int x;\n{}", "int f(int *a) {}\n", "int f(int *b) {}\n", "f"),
    ("a.cpp", "struct A {{ {}int x; {} }};", "int f() const {} ", "int f() {}", None),
    ("a.cpp", "{}int x;\n{}", "TEST(S, One) {}\n", "TEST(S, Two) {}\n", None),
    ("a.cpp", "{}int x;\n{}", "namespace a { int f() {} }\n", "namespace b { int f() {} }\n", None),
    ("A.cs", "class A {{ {}int x; {} }}", "int N { get; } ", "bool N { get; }", "A.N"),
    ("A.cs", "{}class X {{}}\n{}", "partial class A {}\n", "partial class A { int n; }\n", None),
    ("a.rb", "class A\n{}X = 1\n{}end\n", "def f; 1; end\n", "def f; 2; end\n", "A.f"),
    ("a.rb", "class A\n{}X = 1\n{}end\n", "def f; 1; end\n", "def self.f; 2; end\n", None),
    ("a.json", '{{"s": {{{}"x": 1{}}}}}', '"n": 1, ', ', "n": 2', "s.n"),
    ("a.json", "[{}1{}]", '{"n": 1}, ', ', {"n": 2}', None),
    ("a.yml", "s:\n{}  x: 1\n{}", "  n: 1\n", "  'n': 2\n", "s.n"),
    ("a.yml", "{}x: 1\n{}", "n: 1\n", "---\nn: 2\n", None),
    ("a.toml", "{}[x]\n{}", "[n]\na = 1\n", "[n]\nb = 1\n", "n"),
    ("a.toml", "{}[x]\n{}", "[[n]]\na = 1\n[n.s]\n", "[[n]]\na = 2\n[n.s]\n", None),
    ("a.md", "{}# X\n{}", "# Fixed\na\n", "# Fixed\nb\n", None),
]


@pytest.fixture(scope="module")
def bare_plane(tmp_path_factory):
    from interlock import Plane

    return Plane.open(repo=tmp_path_factory.mktemp("empty"))


@pytest.mark.parametrize(("path", "frame", "left", "right", "expected"), INSERTIONS)
def test_a_name_that_both_add_to_a_file(bare_plane, path, frame, left, right, expected):
    texts = [frame.format(*parts).encode() for parts in (("", ""), (left, ""), ("", right), (left, right))]
    found = check_file(bare_plane, path, *texts)
    assert [(c.kind, c.symbol) for c in found] == ([("duplicate", expected)] if expected else [])
