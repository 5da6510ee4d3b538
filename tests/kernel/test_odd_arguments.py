"""Every verb, first-party plugins' too, meets an odd argument with an answer or an error that explains."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pytest

from interlock import InterlockError, dump
from interlock_cli.commands import is_document, shape
from tests.support import git, intent, intent_data

WORDS = ["", "--force", "a\0b", "x" * 5000, "\udc80\n\x1b[2J"]
NUMBERS = [-1, 10**30]
ENDLESS = {"broker-serve", "demo", "wait"}


@pytest.mark.one_store
def test_no_argument_ends_in_an_unexplained_failure(plane, repo, monkeypatch):
    monkeypatch.chdir(repo)
    data = intent_data("i", "README.md", base=git(repo, "rev-parse", "HEAD"))
    plane.admit(intent("i", "README.md", base=data["base_revision"]))

    def value(field, odd=None):
        item, many = shape(field.type)
        usual = (
            1 if item in (int, float) else "README.md" if item is Path else data if is_document(item) else "i"
        )
        chosen = usual if odd is None else odd
        return [chosen] if many else chosen

    faults, tried = [], 0
    for verb in (verb for verb in plane.host.all_verbs() if verb.name not in ENDLESS):
        needed = {field.name: value(field) for field in verb.fields if field.required}
        for field in verb.fields:
            item = shape(field.type)[0]
            if item is bool or is_document(item) or field.param.trust == "command":
                continue
            for odd in NUMBERS if item in (int, float) else WORDS:
                tried += 1
                try:
                    with suppress(InterlockError, OSError):
                        result = verb(plane, **verb.parse(needed | {field.name: value(field, odd)}))
                        dump(next(result) if isinstance(result, Iterator) else result)
                except Exception as error:
                    faults.append(f"{verb.name} {field.name}={odd!a:.20}: {error!a:.80}")
    assert not faults and tried > 500
