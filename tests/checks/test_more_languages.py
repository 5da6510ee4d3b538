"""The checks across files in Kotlin, Swift, PHP, Scala, Elixir, Dart, Bash, Terraform and components."""

import pytest

from interlock import Plane
from interlock_merge.checks import check_changes, check_file, footprint
from tests.support import commit

pytestmark = pytest.mark.one_store

PUBSPEC = {"pubspec.yaml": "name: shop\n"}
# A file that defines `Cart.total(a)`; one that calls it; its parameters, and two changes to them.
PROJECTS = {
    "kotlin": (
        {"a/Cart.kt": "package a\nclass Cart {\n  fun total(a: Int) = 1\n}\n"},
        {"b/Use.kt": "package b\nimport a.Cart\nfun f(cart: Cart) = cart.total(1)\n"},
        ("a: Int", "a: Int, b: Int", "a: Int, b: Int = 0"),
    ),
    "swift": (
        {"a/Cart.swift": "struct Cart {}\nextension Cart {\n  func total(a: Int) {}\n}\n"},
        {"b/Use.swift": "func f(cart: Cart) {\n  cart.total(a: 1)\n}\n"},
        ("a: Int", "of a: Int", "a: Int, b: Int = 0"),
    ),
    "php": (
        {"a/Cart.php": "<?php\nnamespace A\\B;\nclass Cart {\n  function total($a) {}\n}\n"},
        {"b/Use.php": "<?php\nnamespace C;\nuse A\\B\\Cart;\nfunction f(Cart $cart) { $cart->total(1); }\n"},
        ("$a", "$a, $b", "$a, $b = 0"),
    ),
    "scala": (
        {"a/Cart.scala": "package a\nobject Cart {\n  def total(a: Int) = 1\n}\n"},
        {"b/Use.scala": "package b\nimport a.{Cart => C}\nobject Use {\n  val n = C.total(1)\n}\n"},
        ("a: Int", "a: Int, b: Int", "a: Int, b: Int = 0"),
    ),
    "elixir": (
        {"a/cart.ex": "defmodule Shop.Cart do\n  def total(a), do: 1\nend\n"},
        {"b/use.ex": "defmodule Use do\n  alias Shop.Cart\n  def f, do: 1 |> Cart.total()\nend\n"},
        ("(a)", "(a, b)", "(a, b \\\\ 0)"),
    ),
    "dart": (
        {"lib/a/cart.dart": "class Cart {\n  int total(int a) => 1;\n}\n"},
        {"test/use.dart": "import 'package:shop/a/cart.dart';\nint f(Cart cart) => cart.total(1);\n"},
        ("int a", "int a, {required int b}", "int a, {int b = 0}"),
    ),
    "vue": (
        {"a/cart.ts": "export class Cart {\n  static total(a: number) {}\n}\n"},
        {"Use.vue": '<script setup>\nimport { Cart } from "./a/cart";\nCart.total(1);\n</script>\n'},
        ("a: number", "a: number, b: number", "a: number, b = 0"),
    ),
}


@pytest.fixture
def found(plane, repo):
    def check(start, left, right):
        sides = [{path: text and text.encode() for path, text in side.items()} for side in (left, right)]
        conflicts = check_changes(plane, start, *sides)
        if conflicts:  # the hooks check a pair of changes only if their footprints meet
            ones, others = (
                [
                    footprint(plane, path, plane.repository.read(start, path), new)
                    for path, new in side.items()
                ]
                for side in sides
            )
            assert any(
                (a.removed | a.resigned) & b.references or a.unique & b.unique for a in ones for b in others
            )
        return {f"{each.kind} {each.symbol.rpartition('.')[2]}" for each in conflicts}

    return check


def changed(files, old, new):
    return {path: text.replace(old, new) for path, text in files.items()}


@pytest.mark.parametrize("language", PROJECTS)
def test_a_new_caller_against_a_change_to_what_it_calls(repo, found, language):
    definer, caller, (parameter, required, optional) = PROJECTS[language]
    start = commit(repo, definer | PUBSPEC)
    assert found(start, changed(definer, "total", "amount"), caller) == {"dangling total"}
    assert "dangling Cart" in found(start, changed(definer, "Cart", "Basket"), caller)
    assert found(start, changed(definer, parameter, required), caller) == {"signature total"}
    assert found(start, changed(definer, parameter, optional), caller) == set()


def test_terraform_follows_names_within_a_folder(repo, found):
    variables = {"a/variables.tf": 'variable "region" {}\noutput "region" {\n  value = 1\n}\n'}
    start = commit(repo, variables)
    renamed = changed(variables, 'variable "region"', 'variable "zone"')
    use, bucket = "locals {\n  where = var.region\n}\n", 'resource "bucket" "logs" {}\n'
    assert found(start, renamed, {"a/main.tf": use}) == {"dangling region"}
    assert found(start, renamed, {"b/main.tf": use}) == set()
    assert found(start, changed(variables, 'output "region"', 'output "zone"'), {"a/main.tf": use}) == set()
    assert found(start, {"a/one.tf": bucket}, {"a/two.tf": bucket}) == {"duplicate logs"}
    assert found(start, {"a/one.tf": bucket}, {"a/override.tf": bucket}) == set()


def test_java_and_kotlin_see_each_other(repo, found):
    cart = {"a/Cart.java": "package a;\npublic class Cart { public int getSize() { return 1; } }\n"}
    start = commit(repo, cart)
    in_kotlin = {"a/Use.kt": "package a\nfun f(cart: Cart) = cart.getSize()\n"}
    assert found(start, changed(cart, "getSize", "count"), in_kotlin) == {"dangling getSize"}
    translated = {"a/Cart.java": None, "a/Cart.kt": "package a\nclass Cart(val size: Int)\n"}
    in_java = {"a/Use.java": "package a;\nclass Use { int f(Cart cart) { return cart.getSize(); } }\n"}
    assert found(start, translated, in_java) == set()


def test_a_shell_function_is_gone_only_if_no_script_has_it(repo, found):
    start = commit(repo, {"lib.sh": "greet() { :; }\n"})
    caller = {"use.sh": ". ./lib.sh\ngreet\n"}
    assert found(start, {"lib.sh": "hello() { :; }\n"}, caller) == {"dangling greet"}
    assert found(start, {"lib.sh": ". ./more.sh\n", "more.sh": "greet() { :; }\n"}, caller) == set()


def test_a_finding_names_the_file_that_moved(plane, repo):
    user = b"from a import total\n" + b"\n" * 6 + b"x = 1\n"
    start = commit(repo, {"Card.svelte": "<p>Card</p>\n", "a.py": "def total(): pass\n", "b.py": user})
    page = {"Page.svelte": b'<script>\n  import Card from "./Card.svelte";\n</script>\n'}
    [moved] = check_changes(plane, start, {"Card.svelte": None, "Box.svelte": b"<p>Card</p>\n"}, page)
    assert moved.message.endswith("moved it in Card.svelte")
    renamed = {"a.py": b"def amount(): pass\n", "b.py": user.replace(b"total", b"amount")}
    [gone] = check_changes(plane, start, renamed, {"b.py": user + b"total()\n"})
    assert gone.message.endswith("moved it in a.py")


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    with Plane.open(":memory:", repo=tmp_path_factory.mktemp("empty")) as plane:
        yield plane


@pytest.mark.parametrize(
    ("path", "frame", "left", "right", "expected"),
    [
        ("a.kt", "%sval x = 1\n%s", "fun f(a: Int) {}\n", "fun f(b: Int) {}\n", "f"),
        ("a.kt", "%sval x = 1\n%s", "fun f(a: Int) {}\n", "fun f(a: Long) {}\n", None),
        ("a.kt", "%sval x = 1\n%s", "fun A.f() {}\n", "fun B.f() {}\n", None),
        ("a.swift", "%slet x = 1\n%s", "func f(a: Int) {}\n", "func f(a: Int) { g() }\n", "f"),
        ("a.swift", "%slet x = 1\n%s", "func f(a: Int) {}\n", "func f(b: Int) {}\n", None),
        ("a.php", "<?php class A { %s const X = 1; %s }", "function n() {}", "function n($a) {}", "A.n"),
        ("a.php", "<?php class A { %s const X = 1; %s }", "function n() {}", "public $n;", None),
        ("a.php", "<?php return [%s'x' => 1%s];", "'n' => 1, ", ", 'n' => 2", "n"),
        ("a.php", "<?php %s use X; %s", "use A\\N;", "use B\\N;", "N"),
        ("a.scala", "%sclass X\n%s", "class N\n", "class N(a: Int)\n", "N"),
        ("a.scala", "%sclass X\n%s", "class N\n", "object N\n", None),
        ("a.ex", "%sdef x, do: 1\n%s", "def n(1), do: 1\n", "def n(2), do: 2\n", None),
        ("a.dart", "class A { %s int x; %s }", "void n() {}", "int n;", "A.n"),
        ("a.dart", "class A { %s int x; %s }", "int get n => 1;", "set n(int v) {}", None),
        ("a.dart", "var a = Box(%sx: 1%s);", "n: 1, ", ", n: 2", "a(n)"),
        ("a.sh", "%sx=1\n%s", "n() { a; }\n", "n() { b; }\n", "n"),
        ("a.html", "%s<p>%s</p>", '<a id="n"></a>', '<b id="n"></b>', "n(n)"),
        ("a.sql", "CREATE TABLE a (%sx INT%s);", "n INT, ", ", n TEXT", "a.n"),
        ("a.tf", 'module "a" {\n%sx = 1\n%s}\n', "n = 1\n", "n = 2\n", "module.a(n)"),
        ("a.tf", "%sx = 1\n%s", 'provider "n" {}\n', 'provider "n" {\n alias = "b"\n}\n', None),
    ],
)
def test_a_name_that_both_add_to_a_file(bare, path, frame, left, right, expected):
    texts = [(frame % parts).encode() for parts in (("", ""), (left, ""), ("", right), (left, right))]
    assert [each.symbol for each in check_file(bare, path, *texts)] == ([expected] if expected else [])
