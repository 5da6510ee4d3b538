"""What the extractor reads in each language."""

import pytest

from interlock_treesitter import extractor_for

# path: (source, the qualified definitions, each with `=signature` if it has one)
SAMPLES = {
    "a.py": (
        """import os.path, numpy as np
from . import sibling
from ..pkg.mod import one, two as second
LIMIT = 3
class Cart(Base, metaclass=M):
    size: int = 0
    @property
    def total(self) -> "Money": ...
    async def add(self, a : int, /, b: str = "x", *args, k = 1, **kw) -> list[ int ]:
        def inner(x, *, y): return os.path.join(x, y)
def _hidden(): pass
""",
        "LIMIT|Cart|Cart.size|Cart.total=total()->'Money'"
        "|Cart.add=add(a: int, b: str='x', *args, k=1, **kw)->list[int]|Cart.add.inner=inner(x, *, y)"
        "|_hidden=_hidden()",
    ),
    "a.js": (
        """import d, {a as b} from './x';
const {c} = require("y");
export const K = 1, add = (a, b = 2, ...r) => a, id = x => x;
export default class Cart extends Base { n = 0; static make({a}) {} get total() {} }
function* walk(tree) {}
Cart.prototype.old = function (z) {};
""",
        "K|add=add(a, b=2, ...r)|id=id(x)|Cart|Cart.n|Cart.make=make({a})|Cart.total=total()|walk=walk(tree)"
        "|Cart.old=old(z)",
    ),
    "a.ts": (
        """export type Id = string;
export enum Color { Red, Green = 2 }
export interface Shape { area(): number; sides: number }
export abstract class Box<T> { private n = 0; constructor(public w: number) {} abstract put(x?: T): void }
export async function get<T extends object>(url: string, o: A | B = {}): Promise<T> {}
export const K = 1;
namespace Util { export const f = (a: number): string => "" }
""",
        "Id|Color|Color.Red|Color.Green|Shape|Shape.area=area()->number|Shape.sides|Box|Box.n"
        "|Box.constructor=constructor(public w: number)|Box.put=put(x?: T)->void"
        "|get=get<T extends object>(url: string, o: A ¦ B={})->Promise<T>|K|Util|Util.f=f(a: number)->string",
    ),
    "a.tsx": ("export const View = (p: Props) => <div id={p.id}/>;\n", "View=View(p: Props)"),
    "a.go": (
        """package web
import ("fmt"; r "net/http/v2")
const (A = 1; B, C = 2, 3;)
type Server[T any] struct { Base; addr, host string }
type Doer interface { Do(int) error }
func (s *Server[T]) Run(a, b int, rest ...[]string) (int, error) { return 0, nil }
func New(m map[string]*T) *Server { return nil }
""",
        "A|B|C|Server|Server.addr|Server.host|Doer|Doer.Do=Do(int)->error"
        "|Server.Run=Run(a, b int, rest ...[]string)->(int, error)|New=New(m map[string]*T)->*Server",
    ),
    "a.rs": (
        """use crate::a::{self, b as c, d::{e}, f::*};
pub struct Cart<T> { pub n: T }
enum Kind { One, Two(u8) }
impl<T> Cart<T> { pub fn add<'a>(&mut self, x: &'a str) -> Option<u8> { None } }
impl<T> fmt::Debug for Cart<T> { fn fmt(&self) {} }
trait Named { fn name(&self) -> String; }
mod tests { fn works() {} }
""",
        "Cart|Cart.n|Kind|Kind.One|Kind.Two|Cart.add=add<'a>(x: &'a str)->Option<u8>|Cart.fmt=fmt()"
        "|Named|Named.name=name()->String|tests|tests.works=works()",
    ),
    "A.java": (
        """package a.b;
import java.util.List; import static a.C.*;
public class Cart extends Base {
  int a, b;
  Cart(int n) {}
  @Override public <T> List<T> add(final int[] xs, String... more) throws E { return null; }
  enum Kind { ONE }
}
""",
        "Cart|Cart.a|Cart.b|Cart.Cart=Cart(int n)|Cart.add=add<T>(final int[] xs, String... more)->List<T>"
        "|Cart.Kind|Cart.Kind.ONE",
    ),
    "a.c": (
        """#include "a.h"
#define MAX 3
struct point { int x, *y; };
typedef void (*callback)(int);
static int count = 0;
static const char *name(struct point *p, ...) { return 0; }
int none(void);
""",
        "MAX|point|point.x|point.y|callback|count|name=name(struct point *p, ...)->const char *"
        "|none=none(void)->int",
    ),
    "a.cpp": (
        """namespace shop {
class Cart : public Base { public: Cart(); int size() const { return n; } int n; };
template <class T> T twice(T x) { return x; }
}
const std::string &shop::Cart::name(int i, bool b = true) const { return s; }
Cart::~Cart() {}
""",
        "Cart|Cart.Cart=Cart()|Cart.size=size()->int|Cart.n|twice=twice(T x)->T"
        "|Cart.name=name(int i, bool b=true)->const std::string &|Cart.~Cart=~Cart()",
    ),
    "A.cs": (
        """using System;
namespace Shop { public class Cart<T> : Base {
  int n; public int Size { get; set; }
  public Cart(int n) {}
  [Pure] public async Task<int> Add<U>(string s = "x", params int[] more) { return 1; }
} }
""",
        "Cart|Cart.n|Cart.Size|Cart.Cart=Cart(int n)"
        '|Cart.Add=Add<U>(string s="x", params int[] more)->Task<int>',
    ),
    "a.rb": (
        """require_relative "b"
module Shop
  class Cart < Base
    LIMIT = 3
    attr_reader :items
    def self.make; end
    def add(a, b = 1, *r, key:, **o, &blk) end
  end
end
""",
        "Shop|Shop.Cart|Shop.Cart.LIMIT|Shop.Cart.items|Shop.Cart.make=make()"
        "|Shop.Cart.add=add(a, b=1, *r, key:, **o, &blk)",
    ),
    "a.json": ('{"a": {"b": [{"c": 1}]},\n"d": 2}', "a|a.b|a.b.c|d"),
    "a.yml": ("a:\n  'b':\n    - c: 1\nd: {e: 2}\n", "a|a.b|a.b.c|d|d.e"),
    "a.toml": ('x = 1\n[a.b]\n"c" = {d = 1}\n[[e]]\nf = 2', "x|a.b|a.b.c|a.b.c.d|e|e.f"),
    "a.md": ("Top\n===\n## One\n```\n# no\n```\n### Deep\n## Two\n", "Top|Top.One|Top.One.Deep|Top.Two"),
    "a.kt": (
        """package a.b
import c.D
import c.E as F
import c.*
data class Cart(val n: Int, x: Int) : Base() {
  constructor() : this(1, 2)
  fun <T> add(a: Int, vararg r: T, b: String = "x"): List<T> { val local = 1 }
  companion object {
    const val K = 1
  }
}
enum class Kind { ONE }
fun String.shout() = 1
""",
        "Cart|Cart.n|Cart.constructor=constructor()"
        '|Cart.add=add<T>(a: Int, vararg r: T, b: String="x")->List<T>'
        "|Cart.K|Kind|Kind.ONE|shout=shout()",
    ),
    "a.swift": (
        """import Foundation
final class Cart: Base {
  var n = 0
  init(n: Int) {}
  func add<T>(_ a: Int, to b: T, c: Int = 1) throws -> [T] { let local = 1 }
}
enum Kind { case one, two(Int) }
extension Cart { static func make() {} }
protocol Named { func name() -> String }
""",
        "Cart|Cart.n|Cart.init=init(n: Int)|Cart.add=add<T>(_ a: Int, to b: T, c: Int=1)->[T]|Kind|Kind.one"
        "|Kind.two|Cart.make=make()|Named|Named.name=name()->String",
    ),
    "a.php": (
        r"""<?php
namespace A\B;
use C\D as E;
use C\{F, G\H};
class Cart extends Base {
  const K = 1;
  private ?int $n = 0;
  public static function add(Item $a, $b = 1, ...$r): int {}
}
enum Kind { case One; }
function top() {}
""",
        "Cart|Cart.K|Cart.n|Cart.add=add(Item $a, $b=1, ...$r)->int|Kind|Kind.One|top=top()",
    ),
    "a.scala": (
        """package a.b
import c.d.E
import c.{F => G, H}
import c.d._
case class Cart(n: Int) extends Base {
  val size = 1
  def add[T](a: Int, b: Int = 1, r: T*)(implicit z: Z): List[T] = { val local = 1 }
}
object Cart:
  def make(): Cart = Cart(1)
""",
        "Cart|Cart.n|Cart.size|Cart.add=add[T](a: Int, b: Int=1, r: T*)->List[T]|Cart|Cart.make=make()->Cart",
    ),
    "a.ex": (
        r"""defmodule Shop.Cart do
  alias Shop.{A, B.C}
  alias Shop.D, as: E
  import Enum
  def add(a, b \\ 1) when a > 0, do: a
  defp none do
  end
end
""",
        r"Shop.Cart|Shop.Cart.add=add(a, b \\ 1)|Shop.Cart.none=none()",
    ),
    "a.dart": (
        """import 'package:shop/a.dart';
import 'b.dart' as b;
const k = 1;
class Cart extends Base {
  final int n;
  Cart(this.n);
  Cart.empty() : n = 0;
  int get size => n;
  Future<int> add(int a, {required int b, int c = 1}) async { void inner() {} }
}
enum Kind { one }
""",
        "k|Cart|Cart.n|Cart.Cart=Cart(this.n)|Cart.empty=empty()|Cart.size"
        "|Cart.add=add(int a, {required int b, int c=1})->Future<int>|Cart.add.inner=inner()->void"
        "|Kind|Kind.one",
    ),
    "a.sh": ("export A=1\nB=2\nrun-all() { local c=3; }\nfunction stop { :; }\n", "A|B|run-all|stop"),
    "a.css": ("a,\nb > c { --gap: 0; top: 0 }\n@keyframes spin {}\n", "a, b > c|a, b > c.--gap|spin"),
    "a.html": ('<nav id="top">{% if a < b %}R & D<a id=home></a>{% endif %}</nav>\n', "top|top.home"),
    "a.xml": ('<r>\n<style name="Main"><item android:name="a">1</item></style><b/></r>\n', "Main|Main.a"),
    "a.sql": ("CREATE TABLE s.a (id INT);\nCREATE INDEX i ON a (id);\nDROP TABLE b;\n", "a|a.id|i"),
    "a.tf": (
        'variable "a" {}\nlocals {\n  b = 1\n}\nresource "c" "d" {\n  n = 1\n}\ndata "e" "f" {}\n'
        'module "g" {}\n',
        "var.a|local.b|c.d|data.e.f|module.g",
    ),
    "Makefile": ("A := 1\n.PHONY: all\nall test: b\n\ttrue\n", "A|all|test"),
    "a.vue": (
        '<template><p>{{ a < b }}</p></template>\n<script setup lang="ts" generic="T extends A<B>">\n'
        'import B from "./B.vue";\nconst f = (a: T) => a;\n</script>\n',
        "f=f(a: T)",
    ),
    "a.svelte": (
        "<!--\n<script>let no</script> -->\n<script>\n  let n;\n</script>\n<b on:x={() => n} />\n",
        "n",
    ),
}


def outline(path, source=None):
    source = SAMPLES[path][0] if source is None else source
    return extractor_for(path).outline(source if isinstance(source, bytes) else source.encode())


@pytest.mark.parametrize("path", SAMPLES)
def test_definitions_are_qualified_and_signed(path):
    found = outline(path)
    spelt = [d.qualified + (f"={d.signature}" if d.signature else "") for d in found.definitions]
    assert spelt == [each.replace("¦", "|") for each in SAMPLES[path][1].split("|")]
    assert not found.has_errors


@pytest.mark.parametrize("path", SAMPLES)
def test_bom_and_crlf_change_nothing(path):
    source = SAMPLES[path][0].encode()
    saved = b"\xef\xbb\xbf" + source.replace(b"\n", b"\r\n")
    assert outline(path, saved) == outline(path)
    assert extractor_for(path).usage(saved) == extractor_for(path).usage(source)


@pytest.mark.parametrize("path", SAMPLES)
def test_an_extracted_signature_is_already_normal(path):
    for definition in outline(path).definitions:
        if definition.signature:
            assert extractor_for(path).normalize_signature(definition.signature) == definition.signature


@pytest.mark.parametrize(
    ("path", "pasted", "expected"),
    [
        ("a.py", 'async def f(self, a:int , b : str = "x",) -> R :', "f(a: int, b: str='x')->R"),
        ("a.py", "@cache\ndef f(\n  cls,  # who\n  a,\n):", "f(a)"),
        ("a.py", "f(self, a = 1) -> dict[str,int]", "f(a=1)->dict[str, int]"),
        ("a.py", "def f(a):\n    return a", "f(a)"),
        ("a.py", "    def f(self, a) -> int: ...", "f(a)->int"),
        ("a.py", "f[T](a: T)->T", "f(a: T)->T"),
        ("a.js", "export async function f( a,b = 1 ) {", "f(a, b=1)"),
        ("a.js", "const f = async (a) =>", "f(a)"),
        ("a.js", "static f(a) {", "f(a)"),
        ("a.ts", "private async f(a : number,) : Promise<void> {", "f(a: number)->Promise<void>"),
        ("a.ts", "export function f(g: () => void): {a: 1};", "f(g: () => void)->{a: 1}"),
        ("a.go", "func (s *S) Run(a  int,b []byte) (int,error) {", "Run(a int, b []byte)->(int, error)"),
        ("a.go", "Run(c <-chan int) error", "Run(c <-chan int)->error"),
        ("a.rs", "pub(crate) async fn f(&self, a : &mut u8) -> R<T> where T: X {", "f(a: &mut u8)->R<T>"),
        ("a.rs", "f(&self, a: u8) -> u8", "f(a: u8)->u8"),
        ("A.java", "@Override\npublic static int f(int a,String b) throws E {", "f(int a, String b)->int"),
        ("A.java", "public Cart(int n) {", "Cart(int n)"),
        ("a.c", "static const char* f(int* a);", "f(int *a)->const char *"),
        ("a.cpp", "virtual int f(const T& a) const override;", "f(const T &a)->int"),
        ("a.cpp", "int Cart::f(int a) {", "f(int a)->int"),
        ("A.cs", "public async Task<int> F(int a = 1)", "F(int a=1)->Task<int>"),
        ("a.rb", "def self.f a, b = 1", "f(a, b=1)"),
        ("a.kt", "override suspend fun f(a : Int): List<T> {", "f(a: Int)->List<T>"),
        ("a.swift", "public func f(_ a : Int) async throws -> Bool {", "f(_ a: Int)->Bool"),
        ("a.php", "public static function f(?int $a=null): void", "f(? int $a=null)->void"),
        ("a.scala", "override def f(a:Int): Unit = {}", "f(a: Int)->Unit"),
        ("a.ex", "defp f(a,b) when a > 0 do", "f(a, b)"),
        ("a.dart", "static Future<void> f(int a) async {", "f(int a)->Future<void>"),
        ("a.json", " GET  /a ", "GET/a"),
    ],
)
def test_a_pasted_signature_takes_the_extracted_form(path, pasted, expected):
    normalize = extractor_for(path).normalize_signature
    assert normalize(pasted) == expected
    assert normalize(expected) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a.py", "os.path,,os numpy,,np .,sibling,sibling ..pkg.mod,one,one ..pkg.mod,two,second"),
        ("a.js", "./x,default,d ./x,a,b y,c,c"),
        ("a.go", "fmt,,fmt net/http/v2,,r"),
        ("a.rs", "crate::a,,a crate::a,b,c crate::a::d,e,e crate::a::f,*,"),
        ("A.java", "java.util,List,List a.C,*,"),
        ("a.c", "a.h,,"),
        ("A.cs", "System,*,"),
        ("a.rb", "b,,"),
        ("a.kt", "c,D,D c,E,F c,*,"),
        ("a.php", "C,D,E C,F,F C.G,H,H"),
        ("a.scala", "c.d,E,E c,F,G c,H,H c.d,*,"),
        ("a.ex", "Shop,A,A Shop.B,C,C Shop,D,E Enum,*,"),
        ("a.dart", "shop/a.dart,*, b.dart,,b"),
        ("a.vue", "./B.vue,default,B"),
    ],
)
def test_imports(path, expected):
    assert [f"{i.module},{i.name},{i.alias}" for i in outline(path).imports] == expected.split()


@pytest.mark.parametrize(
    ("path", "name", "expected"),
    [
        ("a.py", "add", "receiver plain plain? rest keyword? keywords"),
        ("a.js", "add", "plain plain? rest"),
        ("a.ts", "get", "plain plain?"),
        ("a.go", "Run", "plain plain rest"),
        ("a.rs", "add", "receiver plain"),
        ("A.java", "add", "plain rest"),
        ("a.c", "name", "plain rest"),
        ("a.c", "none", ""),
        ("a.cpp", "name", "plain plain?"),
        ("A.cs", "Add", "plain? rest"),
        ("a.rb", "add", "plain plain? rest keyword keywords"),
        ("a.kt", "add", "plain rest keyword?"),
        ("a.swift", "add", "plain keyword keyword?"),
        ("a.php", "add", "plain plain? rest"),
        ("a.scala", "add", "plain plain? rest"),
        ("a.ex", "add", "plain plain?"),
        ("a.dart", "add", "plain keyword keyword?"),
    ],
)
def test_parameters(path, name, expected):
    [definition] = [d for d in outline(path).definitions if d.name == name]
    assert [p.kind + "?" * p.optional for p in definition.parameters] == expected.split()


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "def shown(): pass\ndef _hidden(): pass"),
        ("a.ts", "export function shown() {}\nfunction hidden() {}"),
        ("a.js", "export const shown = () => 1;\nconst hidden = 1"),
        ("a.go", "func Shown() {}\nfunc hidden() {}"),
        ("a.rs", "pub fn shown() {}\nfn hidden() {}"),
        ("A.java", "class A { public void shown() {} private void hidden() {} }"),
        ("a.c", "int shown() {}\nstatic int hidden() {}"),
        ("a.cpp", "class A { void hidden(); public: void shown(); };"),
        ("A.cs", "class A { public void shown() {} void hidden() {} }"),
        ("a.rb", "class A\n def shown; end\n private\n def hidden; end\nend"),
    ],
)
def test_visibility(path, source):
    public = {d.name.lower().strip("_"): d.public for d in outline(path, source).definitions}
    assert (public["shown"], public["hidden"]) == (True, False)


@pytest.mark.parametrize(
    ("path", "source", "lines"),
    [
        ("a.py", "x = 1  # not its\n# its\n@d\ndef f():\n    pass\n\n", (2, 5)),
        ("a.py", "class A:\n    # its\n    def f(self):\n        pass\n", (2, 4)),
        ("a.py", "# not its\n\ndef f(): pass\n", (3, 3)),
        ("a.ts", "\n/** its */\nexport const f = () => {\n};\n", (2, 4)),
        ("a.rs", "\n/// its\n#[inline]\nfn f() {\n}\n", (2, 5)),
        ("a.go", "package a\n\n// its\ntype f struct {\n}\n", (3, 5)),
        ("a.md", "# top\n## f\ntext\n### sub\nmore\n\n## next\n", (2, 5)),
        ("a.toml", "[f]\na = 1\n\n[g]\n", (1, 2)),
        ("a.ex", '@limit 1\n# its\n@doc "a"\n@spec f() :: a\ndef f do\nend\n', (2, 6)),
        ("a.dart", "int a;\n/// its\n@pure\nvoid f() {\n}\n", (2, 5)),
        ("a.vue", "<template>\n</template>\n<script>\n// its\nfunction f() {\n}\n</script>\n", (4, 6)),
    ],
)
def test_a_definition_spans_its_decorators_and_comment(path, source, lines):
    assert [(d.start_line, d.end_line) for d in outline(path, source).definitions if d.name == "f"] == [lines]


@pytest.mark.parametrize(
    ("path", "source", "receiver"),
    [
        ("a.py", "def f(v):\n    self.go(v, 2)", "self"),
        ("a.py", "def f(v):\n    c = Cart()\n    c.go(v, 2)", "Cart"),
        ("a.js", "function f(v) { v.go(v, 2) }", "?"),
        ("a.ts", "function f(v: Cart) { v.go(v, /* c */ 2) }", "Cart"),
        ("a.tsx", "function f(v) { return <a b={go(v, 2)}/> }", ""),
        ("a.go", "func f(v *web.Cart) { v.go(v, 2) }".replace("go(", "Go("), "web.Cart"),
        ("a.rs", "fn f(v: u8) { a::Cart::go(v, 2); }", "a.Cart"),
        ("A.java", "class A { void f(Cart<T> v) { v.go(v, 2); } }", "Cart"),
        ("a.c", "void f(int v) { go(v, 2); }", ""),
        ("a.cpp", "void f(int v) { this->go(v, 2); }", "self"),
        ("A.cs", "class A { void f(int v) { this.Go(v, 2); } }", "self"),
        ("a.rb", "def f(v)\n  Cart.go v, 2, &blk\nend", "Cart"),
        ("a.kt", "fun f(v: Cart) { v.go(v, 2) }", "Cart"),
        ("a.swift", "func f(v: Cart) { v.go(v, 2) }", "Cart"),
        ("a.scala", "def f(v: Cart) = v.go(v, 2)", "Cart"),
        ("a.dart", "void f(Cart v) { v.go(v, 2); }", "Cart"),
    ],
)
def test_references_have_call_shapes(path, source, receiver):
    references = extractor_for(path).usage(source.encode()).references
    [call] = [r for r in references if r.name.lower() == "go"]
    assert (call.receiver, call.call.positional, call.scope[-1]) == (receiver, 2, "f")
    assert {r.local for r in references if r.name == "v"} == {True}


def test_keywords_and_spreads_are_told_from_positions():
    references = extractor_for("a.py").usage(b"go(1, *more, size=2)").references
    assert [r.name for r in references] == ["go", "more"]
    call = references[0].call
    assert (call.positional, call.keywords, call.spread) == (1, ("size",), True)
