"""The names that plugin authors may rely on, and who declares which hook."""

import ast
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

from interlock import Plane, hookspecs
from interlock.host import first_party

pytestmark = pytest.mark.one_store

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "plugins.md").read_text()
SECTION = MANUAL.partition("## The public API")[2].partition("\n## ")[0]
PUBLIC = {
    owner: re.findall(r"`(\w+)`", names)
    for owner, names in re.findall(r"^\| `([\w.]+)` \| (.+) \|$", SECTION, re.M)
}


def hooks_called(package):
    folder = Path(import_module(package).__file__).parent
    return {
        name
        for file in folder.rglob("*.py")
        for name in re.findall(r"\bhook\.(interlock_\w+)", file.read_text())
    }


def hooks_declared(namespace):
    return {name for name in dir(namespace) if name.startswith("interlock_")}


def test_every_listed_name_exists(plane):
    assert len(PUBLIC) > 10
    objects = {"plane": plane, "plane.host": plane.host, "verb": plane.host.verb("admit")}
    for owner, names in PUBLIC.items():
        found = objects.get(owner) or import_module(owner)
        assert [name for name in names if not hasattr(found, name)] == [], owner


def test_the_manual_and_the_examples_import_only_listed_names():
    pages = [path.read_text() for path in (ROOT / "docs").glob("*.md")]
    sources = [block for page in pages for block in re.findall(r"```python\n(.*?)```", page, re.S)]
    sources += [path.read_text() for path in (ROOT / "examples").glob("*/interlock_*/*.py")]
    imported = {
        (node.module, alias.name)
        for source in sources
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom) and re.match(r"interlock(\b|_)", node.module or "")
        for alias in node.names
    }
    own = tuple(path.name for path in (ROOT / "examples").glob("*/interlock_*"))
    assert [
        pair
        for pair in sorted(imported)
        if not pair[0].startswith(own) and pair[1] not in PUBLIC.get(pair[0], ())
    ] == []


def test_the_kernel_declares_only_hooks_that_it_calls():
    uncalled = hooks_declared(hookspecs) - hooks_called("interlock")
    assert uncalled == {"interlock_operations"}  # `Host.register` calls it


@pytest.mark.parametrize("name", first_party())
def test_a_plugin_declares_the_hooks_that_it_calls(name):
    """Else a call would fail when some other plugin is disabled."""
    entry = first_party()[name]
    declared = hooks_declared(getattr(entry.load(), "Hookspecs", None)) | hooks_declared(hookspecs)
    assert hooks_called(entry.module.partition(".")[0]) <= declared


def test_plugins_that_declare_the_same_hook_agree():
    seen = {}
    for entry in first_party().values():
        specs = getattr(entry.load(), "Hookspecs", None)
        for name in hooks_declared(specs):
            spec = getattr(specs, name)
            shape = (list(inspect.signature(spec).parameters), repr(vars(spec)))
            assert seen.setdefault(name, shape) == shape, name


def test_an_attribute_error_inside_a_property_is_not_a_missing_operation(tmp_path):
    plane = Plane.open(":memory:", repo=tmp_path)
    plane.load_lexicon = lambda: None.terms
    with pytest.raises(AttributeError, match="has no attribute 'terms'"):
        _ = plane.resolver
    with pytest.raises(AttributeError, match="no enabled plugin has an operation 'admitt'"):
        _ = plane.admitt
