"""Seeded nonsense in manifests and policies gives findings or a clear error."""

import random
from contextlib import suppress

import attrs
import pytest

from interlock import InterlockError, dump, load
from interlock_verify.contracts import preserves
from interlock_verify.model import Manifest
from tests.support import intent, op

CODE = "class Cart:\n    def total(self, tax=0):\n        return 1\n\n\ndef main():\n    return 2\n"
VALUES = [None, True, -1, 0, 1, 7, 10**30, [], {}, [None], ["x"], {"a": []}, "", " ", "é" * 3000, "b" * 40]
VALUES += [".", "..", "/", "\0", "\ud800", "--all", "a\nb", "*", "[", "a.py", "Cart.total", "deleted"]
WORDS = ["contract", "path-unchanged", "def ", "::", "==", "Cart", "total", "tax=0", "a.py", "..", "{a,b}"]
WORDS += ":=() .*[/\0\n\ud800#é->"


def slots(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from slots(value)


def test_fuzzed_manifests(bench, plane, rounds=150):
    bench.base({"a.py": CODE, "b.txt": "1\n2\n3\n"})
    declared = [op("write", "symbol", "Cart.total"), op("write", "file", "b.txt", region="2-2")]
    declared.append(op("write", "contract", "Cart.total", signature="total(tax=0)"))
    bench.admit(*declared, preserves=["contract:main=main()"])
    edits = {"a.py": CODE.replace("1", "3"), "b.txt": "1\ntwo\n3\n"}
    seen = [{"mode": "read", "kind": "file", "identifier": "a.py"}]
    sound = load(dump(bench.manifest("a", edits)) | {"observed_accesses": seen}, Manifest)
    plane.complete("a")
    bench.admit(op("read", "file", "other"), name="b")
    other = attrs.evolve(sound, intent_id="b", artifacts=())
    chance, verdicts = random.Random(1), set()
    for _ in range(rounds):
        data = dump(sound)
        for box, key in chance.sample(list(slots(data)), chance.choice([1, 2])):
            box[key] = chance.choice(VALUES)
        with suppress(InterlockError):
            batch = [load(data, Manifest), *[other] * chance.randrange(2)]
            verdicts.add(plane.verify_batch(batch)["a"].clean)
    assert verdicts == {False, True}


def test_fuzzed_policies_hold_fail_or_are_advice(bench, plane, rounds=1500):
    bench.admit("a.py")
    artifacts, chance, levels = bench.manifest("a", {"a.py": CODE}).artifacts, random.Random(2), set()
    for _ in range(rounds):
        text = "".join([chance.choice(WORDS[:2]), ":", *chance.choices(WORDS, k=chance.randrange(7))])
        found = list(preserves(plane, intent("a", preserves=[text]), ["a.py"], artifacts))
        assert {(finding.code, finding.identifier) for finding in found} <= {("preserve_violation", text)}
        levels.add(found[0].severity if found else None)
    assert levels == {None, "warning", "error"}


@pytest.mark.parametrize("name", ["a\0b", "\ud800"], ids=["nul", "surrogate"])
def test_a_name_that_git_cannot_take_is_malformed(bench, name):
    bench.admit("f", preserves=[f"contract:{name}=f()", f"path-unchanged:/{name}"])
    assert bench.errors({"f": "1"}) == [("preserve_violation", None)] * 2
    with pytest.raises(InterlockError, match="cannot name a file or a commit"):
        load(dump(bench.plane.collect_git("a")) | {"base_commit": name}, Manifest)
