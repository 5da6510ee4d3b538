import json
from pathlib import Path

import attrs

from interlock.codec import OMIT_DEFAULT, canonical, dump
from interlock.model.intent import Access
from interlock.tables import Table


@attrs.frozen
class Part:
    name: str


@attrs.frozen
class RicherPart(Part):
    extra: int = 1


@attrs.frozen
class Whole:
    first: Part | None
    rest: tuple[Part, ...] = attrs.field(default=(), metadata=OMIT_DEFAULT)


def test_json_is_written_as_dump_has_it():
    value = {"b": (Whole(None), Access.READ, Path("a/b")), "a": {"z", "y"}, "c": b"caf\xe9", "d": [1.5, True]}
    plain = {"a": ["y", "z"], "b": [{"first": None}, "read", "a/b"], "c": "caf\udce9", "d": [1.5, True]}
    assert dump(value) == json.loads(canonical(value)) == plain
    assert type(dump(value)["b"][1]) is str


def test_a_subclass_is_stored_as_the_class_that_was_declared(plane):
    wholes = Table("test.wholes", Whole, key=lambda row: ("only",))
    parts = Table("test.parts", Part, key=lambda row: (row.name,))
    with plane.write() as tx:
        wholes.put(tx, Whole(RicherPart("a"), (RicherPart("b"),)))
        parts.put(tx, RicherPart("c"))
        assert wholes.scan(tx) == [Whole(Part("a"), (Part("b"),))]
        assert parts.scan(tx) == [Part("c")]
