"""Odd and oversized input, laziness, and languages from elsewhere."""

import random
import subprocess
import sys

import pytest

from interlock import hookimpl
from interlock.errors import InterlockError
from interlock.syntax import Outline
from interlock_treesitter import extractor_for, parsing
from interlock_treesitter.parsing import MAX_BYTES
from tests.extractor.test_languages import SAMPLES


def test_choosing_an_extractor_loads_no_grammar():
    code = (
        "import sys, interlock_treesitter as t; assert t.extractor_for('a.py').language == 'python';"
        "assert not [m for m in sys.modules if m.startswith('tree_sitter')]"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_language_comes_from_the_name(plane):
    languages = {"a/B.PY": "python", "x.d.ts": "typescript", "Rakefile": "ruby", "a.h": "cpp"}
    languages |= {"a/makefile": "make", "build.gradle.kts": "kotlin", "A.svelte": "svelte"}
    assert {path: plane.extractor(path).language for path in languages} == languages
    assert [plane.extractor(path) for path in ("a.txt", "py", "a.py/b", "")] == [None] * 4


def test_a_latin_1_byte_leaves_the_rest_readable():
    found = extractor_for("a.py").outline(b"# caf\xe9\n\ndef f(a='\xe9'): pass\n")
    assert [(d.qualified, d.start_line) for d in found.definitions] == [("f", 3)]


def test_a_half_made_file_keeps_its_other_definitions():
    found = extractor_for("a.py").outline(b"def good(): pass\ndef bad(:\n")
    assert found.has_errors
    assert found.definitions[0].name == "good"


def test_a_file_past_the_size_limit_is_not_parsed():
    python, source = extractor_for("a.py"), b"x = 1\n" * (MAX_BYTES // 6 + 1)
    assert python.outline(source).has_errors
    assert not python.outline(source).definitions
    assert not python.usage(source).references
    assert (python.parse(source).has_error, python.parse(source).end_byte) == (True, len(source))


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.json", '{"a":' * 5000 + "1" + "}" * 5000),
        ("a.js", "f(" * 5000 + ")" * 5000),
        ("a.py", "".join(" " * n + "def f():\n" for n in range(600)) + " " * 600 + "pass\n"),
        ("a.py", "".join(" " * n + "if a:\n" for n in range(600)) + " " * 600 + "b = 'text'\n"),
        ("a.py", "def f(a=" + "[" * 3000 + "]" * 3000 + "): pass"),
        ("a.yml", "".join(" " * n + "a:\n" for n in range(600))),
        ("a.yml", "- " * 600 + "a\n"),
        ("a.md", "> " * 600 + "a\n"),
        ("a.md", "".join("  " * n + "- a\n" for n in range(600))),
    ],
    ids=lambda value: value[:8],
)
def test_deep_nesting_gives_a_bounded_answer(path, source):
    extractor = extractor_for(path)
    assert len(extractor.outline(source.encode()).definitions) <= 400
    assert len(extractor.usage(source.encode()).references) <= 400


def test_source_that_the_lexer_reads_over_and_over_is_not_parsed(monkeypatch):
    monkeypatch.setattr(parsing, "MAX_READ", 100_000)
    go, start = extractor_for("a.go"), b"package a\nfunc f() {}\n"
    assert go.outline(start + b"// \n" * 2000).definitions
    assert go.outline(start + b"/* \n" * 2000) == Outline(has_errors=True)


def test_outlines_are_kept_up_to_a_weight():
    json = extractor_for("a.json")
    first, *later = (b'{"n": %d%b}' % (n, b', "a": 0' * 2000) for n in range(8))
    kept = json.outline(first)
    assert json.outline(first) is kept
    for source in later:
        json.outline(source)
    assert json.outline(first) is not kept


@pytest.mark.parametrize("path", SAMPLES)
def test_any_cut_of_a_file_reads_without_error(path):
    extractor, source, dice = extractor_for(path), SAMPLES[path][0].encode(), random.Random(1)
    for _ in range(25):
        start, end = sorted(dice.randrange(len(source)) for _ in range(2))
        cut = source[:start] + source[end:]
        lines = cut.count(b"\n") + 1
        assert all(1 <= d.start_line <= d.end_line <= lines for d in extractor.outline(cut).definitions)
        assert all(r.line <= lines for r in extractor.usage(cut).references)
        once = extractor.normalize_signature(source[start:end].decode())
        assert extractor.normalize_signature(once) == once


def language(tmp_path, grammar="tree_sitter_python:language", query=""):
    folder = tmp_path / "starlark"
    folder.mkdir()
    (folder / "profile.toml").write_text(
        f'grammar = "{grammar}"\nfiles = [".bzl"]\noutline = ["outline.scm"]\n'
    )
    query = query or "(function_definition name: (_) @name parameters: (_) @parameters) @definition.function"
    (folder / "outline.scm").write_text(query)


def test_a_third_party_adds_a_language_with_a_folder(plane, tmp_path):
    language(tmp_path)

    class Plugin:
        @hookimpl
        def interlock_extractor(self, path):
            return extractor_for(path, tmp_path)

    plane.host.register("starlark", Plugin())
    starlark = plane.extractor("rules.bzl")
    assert [d.signature for d in starlark.outline(b"def rule(name,deps): pass").definitions] == [
        "rule(name, deps)"
    ]
    assert not starlark.rules.comments
    assert plane.extractor("a.py").language == "python"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"grammar": "absent:language"}, "absent"), ({"query": "(nothing) @name"}, "outline.scm")],
)
def test_a_faulty_language_folder_is_named(tmp_path, fault, cause):
    language(tmp_path, **fault)
    with pytest.raises(InterlockError, match=cause):
        extractor_for("a.bzl", tmp_path).outline(b"")
