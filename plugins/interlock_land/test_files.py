"""Telling tests and prose from code, by path alone. The hook asks this, so it imports nothing heavy."""

import re

_FOLDER = r"tests?|__tests__|__snapshots__|__fixtures__|__mocks__|testdata|e2e|(unit|integration)[-_]?tests?"
# A file that a runner finds by its name: test_cart.py, cart_test.go, cart.spec.ts, CartTest.java.
_NAME = (
    r"(?i:tests?([-_][^/]*)?\.(py|[cm]?[jt]sx?|r[bs]|sh|c|cc|cpp|lua|php)"
    r"|[^/]*([-_.]tests?|[_.]spec|\.cy)\.(py|[cm]?[jt]sx?|go|r[bs]|sh|c|cc|cpp|lua|php|exs|dart)"
    r"|[^/]*\.(bats|snap))"
    r"|([^/]*(Tests?|[a-z]IT)|Test[A-Z][^/]*)\.(java|kt|scala|cs|swift|php)"
)
_NAMED_AS_TEST = re.compile(_NAME)
_WITH_TESTS = re.compile(
    rf"(^|/)((?i:{_FOLDER})/|[^/]+\.Tests?/|spec/.*\.(rb|[cm]?[jt]sx?|lua)$|conftest\.py$)"
)
_PROSE = re.compile(
    r"(?i)\.(md|markdown|rst|adoc)$"
    r"|(^|/)(readme|change(s|log)|history|news|authors|contributors|notice|todo)(\.txt)?$"
)


def is_test(path: str) -> bool:
    """Whether it is a test, or a helper or data that belongs to the tests."""
    return is_named_as_test(path) or bool(_WITH_TESTS.search(path))


def is_named_as_test(path: str) -> bool:
    return bool(_NAMED_AS_TEST.fullmatch(path.rpartition("/")[2]))


def needs_test(path: str) -> bool:
    """Whether tests must vouch for a trial merge in this file. Nothing tests a test or a changelog."""
    return not (is_test(path) or _PROSE.search(path))
