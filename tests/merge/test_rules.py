"""The merge rules speak of nodes that their grammars have."""

import re
from pkgutil import resolve_name

import attrs
import pytest
from tree_sitter import Language

from interlock_treesitter import extractor_for

# Languages that share one merge.toml.
FAMILIES = ["py", "js ts tsx", "go", "rs", "java", "c cpp", "cs", "rb", "json", "yaml", "toml", "md"]
FAMILIES += ["kt", "swift", "php", "scala", "ex", "dart", "sh", "css", "html", "xml", "sql", "tf", "mk"]
PATTERNS = ("ordered", "registers", "route", "route_wildcard", "opening", "closing", "conditions", "leading")
NOT_SELECTORS = (
    "chains",
    "collation",
    "weakening",
    "call_styles",
    "repeatable",
    "joinable",
    "validator",
    "embedded",
    "suffixes",
    *PATTERNS,
)  # these hold operators, names or text


@pytest.mark.parametrize("family", FAMILIES)
def test_every_selector_and_path_is_in_the_grammar(family):
    extractors = [extractor_for(f"a.{suffix}") for suffix in family.split()]
    rules = extractors[0].rules
    known = {"ERROR", *rules.aliases.values()}
    for extractor in extractors:
        profile = extractor.profile
        known |= {*profile.node_groups, *(name for names in profile.node_types.values() for name in names)}
        grammar = Language(resolve_name(extractor.profile.grammar)())
        known |= {grammar.node_kind_for_id(n) for n in range(grammar.node_kind_count)}
        known |= {grammar.field_name_for_id(n + 1) for n in range(grammar.field_count)}
    selectors = [s for name, value in attrs.asdict(rules).items() if name not in NOT_SELECTORS for s in value]
    paths = [path.partition("=")[0] for paths in rules.identity.values() for path in paths]
    assert {name for text in {*selectors, *paths} - known for name in re.split(r"[>.|]", text)} <= known


@pytest.mark.parametrize(
    ("decorator", "registers"),
    [
        ('@app.get("/users")', True),
        ('@router.patch("")', True),
        ("@app.errorhandler(404)", True),
        ('@cli.command("sync")', True),
        ('@app.on_event("startup")', True),
        ('@mock.patch("os.getcwd")', False),
        ('@click.option("--all")', False),
        ("@pytest.fixture(autouse=True)", False),
        ("@tenacity.retry(stop=3)", False),
    ],
)
def test_python_lists_the_decorators_that_register(decorator, registers):
    assert bool(re.match(extractor_for("a.py").rules.registers, decorator)) is registers
