"""Merges in the languages beyond the first dozen, and of code inside other files.

A case is one text, in which `«base|left|right»` gives each version's part. A fourth part is the
result's; with three, the result has left's and then right's.
"""

import re

import pytest

from interlock import Plane
from interlock_merge.standalone import merge_alone

CASES = {
    "kotlin imports and extensions of one name": (
        "a.kt",
        "trial",
        "import a.A\n«|import b.B\n|import c.C\n»\nval x = 1\n«|\nfun B.f() = 1\n|\nfun C.f() = 2\n»",
    ),
    "kotlin a default stays with its parameter": (
        "a.kt",
        "trial",
        "fun f(a: Int«|, b: Int = 1|, vararg c: Int») {}\n",
    ),
    "kotlin one branch twice": (
        "a.kt",
        "conflict",
        "val x = when (a) {\n«|    1 -> b\n|    1 -> c\n»    else -> d\n}\n",
    ),
    "swift an initialiser cannot set a property that it has not seen": (
        "a.swift",
        "trial",
        "struct A {\n  let a: Int\n«|  let b: Int\n|  init() { a = 1 }\n»}\n",
    ),
    "swift parameters and dictionary entries": (
        "a.swift",
        "trial",
        'func f(a: Int«|, b: Int = 1|, c: Int = 2») {\n  g(["a": 1«|, "b": 2|, "c": 3»])\n}\n',
    ),
    "swift a method stays out of the other's condition": (
        "a.swift",
        "certain",
        "class A {\n#if DEBUG\n  func a() {}\n«|#else\n  func b() {}\n|  func c() {}\n"
        "|  func c() {}\n#else\n  func b() {}\n»#endif\n}\n",
    ),
    "php a required parameter goes first": (
        "a.php",
        "trial",
        "<?php\nfunction f($a«|, $b = 1|, $c|, $c, $b = 1») {}\n",
    ),
    "php one key twice": (
        "a.php",
        "conflict",
        "<?php\nreturn [\n«|  'b' => 1,\n|  'b' => 2,\n»  'a' => 0,\n];\n",
    ),
    "php a method keeps its comment and attribute": (
        "a.php",
        "certain",
        "<?php\nclass A {\n  const X = 1;\n«|\n  /** B. */\n  #[Test]\n  function b() {}\n|\n"
        "  #[Test]\n  function c() {}\n»}\n",
    ),
    "scala definitions in an indented body": (
        "a.scala",
        "certain",
        "object A:\n  def a = 1\n«|\n  def b =\n    2\n|\n  def c =\n    3\n»",
    ),
    "scala two implicits may be ambiguous": (
        "a.scala",
        "trial",
        "object A {\n  def a = 1\n«|  implicit def b: T = x\n|  implicit def c: T = y\n»}\n",
    ),
    "elixir a function keeps its doc and spec": (
        "a.ex",
        "trial",
        'defmodule A do\n  def a, do: 1\n«|\n  @doc "B"\n  @impl true\n  def b, do: 2\n|\n'
        "  @impl true\n  def c, do: 3\n»end\n",
    ),
    "elixir aliases and tests": (
        "a.exs",
        "certain",
        'defmodule A do\n  alias A\n«|  alias B\n|  alias C\n»\n  test "a" do\n  end\n'
        '«|\n  test "b" do\n  end\n|\n  test "c" do\n  end\n»end\n',
    ),
    "elixir a clause that matches anything goes last": (
        "a.ex",
        "trial",
        "case x do\n  1 -> a\n«|  _ -> b\n|  2 -> c\n|  2 -> c\n  _ -> b\n»end\n",
    ),
    "dart a signature stays with its body": (
        "a.dart",
        "certain",
        "class A {\n  int a = 0;\n«|\n  @override\n  void b() {}\n|\n  @override\n  void c() {}\n»}\n"
        "«|\nconst d = 1;\n|\nconst e = 1;\n»",
    ),
    "dart named parameters": (
        "a.dart",
        "trial",
        "class A {\n  A({required this.a«|, required this.b|, this.c = const [1, 2]»});\n}\n",
    ),
    "dart one method twice": (
        "a.dart",
        "conflict",
        "class A {\n«|  int b() => 1;\n|  int b() => 2;\n»  int a;\n}\n",
    ),
    "bash a function goes above the call": (
        "a.sh",
        "certain",
        'a() { :; }\n«|\nmain "$@"\n|\nb() { :; }\n|\nb() { :; }\n\nmain "$@"\n»',
    ),
    "bash commands run in order": ("a.sh", "trial", "cd a\n«|make b\n|make c\n»exit\n"),
    "bash the last pattern stays last": (
        "a.sh",
        "trial",
        "case $1 in\n  a) a ;;\n«|  *) usage ;;\n|  b) b ;;\n|  b) b ;;\n  *) usage ;;\n»esac\n",
    ),
    "css a shorthand may undo the other's property": (
        "a.css",
        "trial",
        "a {\n  top: 0;\n«|  margin-top: 1px;\n|  margin: 0;\n»}\n",
    ),
    "css one property twice": (
        "a.css",
        "conflict",
        "a {\n«|  color: red;\n|»  top: 0;\n«||  color: blue;\n»}\n",
    ),
    "html attributes in a template": (
        "a.html",
        "trial",
        '<a href="{{ url("a") }}"«| id="b"| title="c"»>{% if a < b %}A{% endif %}</a>\n',
    ),
    "html a script merges as code": (
        "a.html",
        "certain",
        "<body>\n  <script>\n    function a() {}\n«|    function b() {}\n|    function c() {}\n"
        "»  </script>\n</body>\n",
    ),
    "xml android strings": (
        "a.xml",
        "certain",
        '<resources>\n  <string name="a">A</string>\n«|  <string name="b">B</string>\n'
        '|  <string name="c">C</string>\n»</resources>\n',
    ),
    "xml a key stays with its value": (
        "Info.plist",
        "certain",
        "<dict>\n  <key>a</key>\n  <true/>\n«|  <key>b</key>\n  <true/>\n|  <key>c</key>\n"
        "  <true/>\n»</dict>\n",
    ),
    "xml one dependency in two versions": (
        "pom.xml",
        "conflict",
        "<d>\n«|  <dependency><artifactId>b</artifactId><version>1</version></dependency>\n|»  <a/>\n"
        "«||  <dependency><artifactId>b</artifactId><version>2</version></dependency>\n»</d>\n",
    ),
    "sql columns get their comma": (
        "a.sql",
        "trial",
        "CREATE TABLE a (\n  a INT«|,\n  b INT|,\n  c INT»\n);\n",
    ),
    "sql one table twice": (
        "a.sql",
        "conflict",
        "«|CREATE TABLE b (x INT);\n|»CREATE TABLE a (a INT);\n«||CREATE TABLE b (y INT);\n»",
    ),
    "hcl arguments": ("a.tf", "certain", 'module "a" {\n  a = 1\n«|  b = 2\n|  c = 3\n»}\n'),
    "hcl resources of one type": (
        "a.tf",
        "certain",
        'resource "t" "a" {}\n«|\nresource "t" "b" {}\n|\nresource "t" "c" {}\n»',
    ),
    "hcl nested blocks may be ordered": (
        "a.tf",
        "trial",
        'resource "t" "a" {\n  a = 1\n«|  rule {\n    b = 1\n  }\n|  rule {\n    c = 1\n  }\n»}\n',
    ),
    "make rules and their phony names": (
        "Makefile",
        "certain",
        ".PHONY: a«| b| c»\n\na:\n\tone\n«|\nb:\n\ttwo\n|\nc:\n\tthree\n»",
    ),
    "make the first rule is the default": (
        "Makefile",
        "trial",
        "«|b:\n\ttwo\n\n|c:\n\tthree\n\n»a:\n\tone\n",
    ),
    "make recipes keep their tabs": ("Makefile", "trial", "a:\n\tone\n«|\ttwo\n|\t@three\n»"),
    "make one first rule twice": ("Makefile", "conflict", "«|b:\n\ttwo\n\n|b:\n\tthree\n\n»a:\n\tone\n"),
    "make another rule becomes the first": (
        "Makefile",
        "certain",
        "«a:\n\n||a:\n\n|»V = 1\n\n«||c:\n\n»b:\n",
    ),
    "kotlin entries above an enum's members": (
        "a.kt",
        "trial",
        "enum class E {\n  A«|,\n  B|,\n  C»;\n  val a = 1\n}\n",
    ),
    "dart entries above an enum's members": (
        "a.dart",
        "trial",
        "enum E {\n  a«|,\n  b|,\n  c»;\n  int f() => 1;\n}\n",
    ),
    "swift an empty body": ("a.swift", "trial", "func f() {\n«|  b()\n|  c()\n»}\n"),
    "scala traits": ("a.scala", "trial", "class A extends B(1)«| with C| with D» {}\n"),
    "scala one import becomes a list": ("a.scala", "certain", "import a.«B|{B, C}|{B, D}|{B, C, D}»\n"),
    "hcl a list of one is not wrapped": ("a.tf", "trial", 'a = ["a"«|, "b"|, "c"»]\nb = [[1«|, 2|, 3»]]\n'),
    "php a list of one is not wrapped": ("a.php", "trial", "<?php\n$a = [[1«|, 2|, 3»]];\n"),
    "hcl locals in a file that both create": (
        "a.tf",
        "certain",
        "«|locals {\n  a = 1\n  b = 2\n}\n|locals {\n  a = 1\n  c = 3\n}\n"
        "|locals {\n  a = 1\n  b = 2\n  c = 3\n}\n»",
    ),
    "json with trailing commas": ("a.jsonc", "certain", '{\n  "a": [1,],\n«|  "b": 2,\n|  "c": 3,\n»}\n'),
    "typescript that the grammar rejects": (
        "a.ts",
        "certain",
        "export type * from 'a';\n«|function b() { f<typeof import('b')>(); }\n|function c() {}\n»",
    ),
    "python that the grammar rejects": (
        "a.py",
        "certain",
        "class Box[T = int]:\n    def a(self): ...\n«|    def b(self): ...\n|    def c(self): ...\n»",
    ),
    "php sorted imports stay sorted": (
        "a.php",
        "certain",
        "<?php\nuse A;\nuse B;\n«|use D;\n|use C;\n|use C;\nuse D;\n»use E;\n",
    ),
    "hcl sorted variables stay sorted": (
        "a.tf",
        "certain",
        'variable "a" {}\nvariable "b" {}\n«|variable "d" {}\n|variable "c" {}\n'
        '|variable "c" {}\nvariable "d" {}\n»variable "e" {}\n',
    ),
    "hcl one value at two offsets": ("a.tf", "trial", 'a = [«|"n", |»"z", "y", "x"«||, "n"|»]\n'),
    "kotlin one annotation at two offsets": ("a.kt", "certain", "«|@A\n|»@B\n@C\n«||@A\n|»fun f() {}\n"),
    "kotlin a narrow handler goes first": (
        "a.kt",
        "trial",
        "val a = try { f() } catch (e: A) {}«| catch (e: Exception) {}| catch (e: B) {}"
        "| catch (e: B) {} catch (e: Exception) {}»\n",
    ),
    "swift a narrow handler goes first": (
        "a.swift",
        "trial",
        "do { try f() } catch E.a {}«| catch {}| catch E.b {}| catch E.b {} catch {}»\n",
    ),
    "php a case still falls through": (
        "a.php",
        "trial",
        "<?php\nswitch ($a) {\n«|  case 1:\n|  case 2: return 2;\n|  case 2: return 2;\n  case 1:\n»"
        "  case 3: return 3;\n}\n",
    ),
    "php a template": ("a.php", "trial", "<ul>\n«|<li><?= $b ?></li>\n|<li><?= $c ?></li>\n»</ul>\n"),
    "swift one label at two offsets": ("a.swift", "trial", "f(a«|, n: 1|», b: 2, c: 3«||, n: 1|»)\n"),
    "sql rows": ("a.sql", "trial", "INSERT INTO a VALUES\n  (1)«|,\n  (2)|,\n  (3)»;\n"),
    "xml one element at two offsets": (
        "a.xml",
        "certain",
        '<a>\n«|  <p name="b"/>\n|»  <x/>\n  <y/>\n«||  <p name="b"/>\n|»</a>\n',
    ),
    "vue each part in its language": (
        "A.vue",
        "trial",
        '<template>\n  <p>\n«|    <B v-if="a < b" />\n|    <C>{{ a < b }}</C>\n»  </p>\n</template>\n\n'
        '<script setup lang="ts">\nimport { a«|, b|, c» } from "a";\ninterface P {\n  a: 1;\n'
        "«|  b: 1;\n|  c: 1;\n»}\n"
        "</script>\n\n<style scoped>\na {\n  top: 0;\n«|  left: 0;\n|  right: 0;\n»}\n</style>\n",
    ),
    "vue one function twice": (
        "A.vue",
        "conflict",
        "<script>\n«|function b() { one(); }\n|»let a;\nlet z;\n«||function b() { two(); }\n»</script>\n",
    ),
    "svelte code in braces": (
        "A.svelte",
        "trial",
        "{#if a > 1}\n  <b«| on:click={() => n++}| class:on={a > b}»>A</b>\n{/if}\n",
    ),
    "markdown a fence merges as its language": (
        "a.md",
        "certain",
        '# A\n\n```\n```json\n```\n\n```json\n{\n  "a": 1«|,\n  "b": 2|,\n  "c": 3»\n}\n```\n',
    ),
    "markdown a fence in a list keeps its margin": (
        "a.md",
        "certain",
        "1. Write:\n\n   ```python\n   def a():\n       pass\n«|\n   def b():\n       pass\n|\n"
        "   def c():\n       pass\n»   ```\n",
    ),
    "markdown a fence that one side deletes": (
        "a.md",
        "conflict",
        "# A\n\nText.\n«\n```py\na = 1\n```\n||\n```py\na = 2\n```\n»",
    ),
}


@pytest.fixture(scope="module")
def merge(tmp_path_factory):
    with Plane.open(repo=tmp_path_factory.mktemp("plane"), db=":memory:") as plane:
        yield lambda path, *texts: merge_alone(plane, path, texts, ("left", "right"), 7, 0)


def versions(text):
    def version(number):
        def part(match):
            parts = match[1].split("|")
            return [*parts, parts[1] + parts[2]][number]

        return re.sub(r"(?s)«(.*?)»", part, text).encode()

    return map(version, range(4))


@pytest.mark.parametrize("case", CASES)
def test_case(merge, case):
    path, tier, text = CASES[case]
    base, left, right, expected = versions(text)
    merged = merge(path, base, left, right)
    assert (merged.tier, merge(path, base, right, left).tier) == (tier, tier), merged
    if tier == "conflict":
        assert b"\n=======\n" in merged.content
    else:
        assert merged.content.decode() == expected.decode()


@pytest.mark.parametrize("case", [name for name in CASES if name.startswith(("vue", "markdown", "make"))])
def test_case_as_saved_on_windows(merge, case):
    path, _, text = CASES[case]
    *texts, _ = versions(text)
    plain = merge(path, *texts)
    merged = merge(path, *(b"\xef\xbb\xbf" + each.replace(b"\n", b"\r\n") for each in texts))
    assert merged.places == plain.places
    assert merged.content == b"\xef\xbb\xbf" + plain.content.replace(b"\n", b"\r\n")


def test_places_have_their_lines_in_the_whole_file(merge):
    *texts, _ = versions(
        "<script>\nlet a;\n«|import b from 'b';\n|import c from 'c';\n»let z = «0|1|2»;\n</script>\n"
        '<p title="«a|b|c»"></p>\n<style>\na {\n  top: «0|1px|2px»;\n}\n</style>\n'
    )
    merged = merge("A.svelte", *texts)
    markers = [n for n, line in enumerate(merged.content.split(b"\n"), 1) if line == b"<<<<<<< left"]
    assert [place.line for place in merged.places if place.tier == "conflict"] == markers
    assert len(markers) == 3
