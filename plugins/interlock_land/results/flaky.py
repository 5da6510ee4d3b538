"""The tests that have both failed and passed on one tree."""

from collections.abc import Iterable

import attrs

from interlock.store import Tx
from interlock.tables import Table
from interlock.wording import clip

REMEMBERED_SECONDS = 30 * 24 * 3600
_MAX_NAME = 200


@attrs.frozen
class FlakyTest:
    name: str  # the command, if the runner's output names no test
    times: int
    last_at: float


FLAKY = Table("land.flaky", FlakyTest, key=lambda test: (test.name,))


def flaky_tests(tx: Tx) -> list[FlakyTest]:
    """The most frequent first."""
    recent = (each for each in FLAKY.scan(tx) if each.last_at > tx.now() - REMEMBERED_SECONDS)
    return sorted(recent, key=lambda each: -each.times)


def any_flaky(tx: Tx, names: Iterable[str]) -> bool:
    """`test_pager[less]` may be flaky if `test_pager[cat]` is."""
    known = {each.name.partition("[")[0] for each in flaky_tests(tx)}
    return any(clip(name, _MAX_NAME).partition("[")[0] in known for name in names)


def note_flaky(tx: Tx, names: Iterable[str]) -> None:
    known = {each.name: each for each in flaky_tests(tx)}
    FLAKY.delete(tx, *(each for each in FLAKY.scan(tx) if each.name not in known))
    for name in {clip(name, _MAX_NAME) for name in names}:
        FLAKY.put(tx, FlakyTest(name, known[name].times + 1 if name in known else 1, tx.now()))
