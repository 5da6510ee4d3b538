"""Bad input is named, and files as people save them are read."""

import json

import pytest

from interlock import ChangeIntent, Plane, dump, load
from interlock.codec import read_json
from interlock.errors import InvalidInput, WrongState
from interlock.settings import parse_settings
from tests.support import intent, intent_data, op


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"acceptence": []}, "unknown field 'acceptence'. Did you mean 'acceptance'?"),
        ({"acceptance": "pytest"}, 'acceptance: expected a list, not "pytest"'),
        ({"lease_seconds": "900"}, "lease_seconds: expected a whole number"),
        ({"lease_seconds": True}, "lease_seconds: expected a whole number"),
        ({"lease_seconds": 0}, "cannot last 0"),
        ({"lease_seconds": 10**30}, "cannot last"),
        ({"owner": None}, "owner: expected text, not null"),
        ({"owner": " "}, "owner cannot be"),
        ({"owner": "a\x1b[2J"}, "owner cannot be"),
        ({"intent_id": "x" * 300}, "intent_id cannot be"),
        ({"metadata": []}, "metadata: expected an object"),
        ({"base_commit": "abc"}, "not a full hash"),
        ({"dependencies": ["a"]}, "depends on itself"),
        ({"operations": []}, "has 0 operations"),
        ({"operations": ["a.py"]}, "operations[0]: expected an object"),
        ({"operations": [op("wirte", "file", "a")]}, "Did you mean 'write'?"),
        ({"operations": [op("write", "file", "a", regoin="1-2")]}, "Did you mean 'region'?"),
        ({"operations": [op("write", "file", "a", region="12")]}, "not a region"),
        ({"operations": [op("write", "file", "a", required="false")]}, "expected true or false"),
        ({"operations": [op("write", "file", "a.py::f")]}, "names a symbol"),
        ({"operations": [op("write", "file", "a\0b")]}, "cannot be"),
    ],
)
def test_a_mistake_is_named(plane, change, said):
    with pytest.raises(InvalidInput) as raised:
        plane.admit(load(intent_data("a", "a.py") | change, ChangeIntent))
    assert said in raised.value.message and raised.value.hint


def test_flat_and_nested_operations_are_one_thing():
    flat = intent("a", op("Write", "FILE", "a.py", resource_metadata={"k": 1}), dependencies=None)
    resource = {"kind": "file", "identifier": "a.py", "metadata": {"k": 1}}
    assert flat == intent("a", {"access": "write", "resource": resource}) == load(dump(flat), ChangeIntent)
    assert "commitment" not in dump(flat)["operations"][0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_read_as_editors_save_it(tmp_path, encoding):
    data = intent_data("é", "café.py")
    (tmp_path / "i.json").write_text(
        "\n" + json.dumps(data, indent=1, ensure_ascii=False), encoding, newline="\r\n"
    )
    assert read_json(tmp_path / "i.json") == data


@pytest.mark.parametrize(
    ("raw", "said"),
    [
        (b'{"a": 1, "a": 2}', "appears twice"),
        (b'{"a": NaN}', "NaN"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[" * 70 + b"]" * 70, "deeper than 64"),
        (b" " * (17 << 20), "larger than 16 MiB"),
        (b'"caf\xe9"', "not valid JSON"),
    ],
    ids=range(6),
)
def test_unusable_json_is_refused(tmp_path, raw, said):
    (tmp_path / "i.json").write_bytes(raw)
    with pytest.raises(InvalidInput, match=said):
        read_json(tmp_path / "i.json")


def test_settings_are_strict_but_take_a_bom():
    assert parse_settings(b'\xef\xbb\xbftest = "make"\r\n\r\n').test == "make"
    for raw, said in [(b'tests = "x"', "'test'"), (b"[lands]", "'land'"), (b"test = x", "line 1")]:
        with pytest.raises(InvalidInput) as raised:
            parse_settings(raw)
        assert said in raised.value.message + raised.value.hint


def test_import_is_whole_or_nothing(plane, tmp_path):
    plane.admit(intent("a", "a.py"))
    lines = b"".join(plane.export()).splitlines()
    file, target = tmp_path / "all.jsonl", Plane.open(":memory:", repo=tmp_path)
    for broken in (lines[:-1], lines[1:], [*lines[:2], *lines[3:]], []):
        file.write_bytes(b"\n".join(broken))
        with pytest.raises(InvalidInput):
            target.import_(file)
    file.write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join(lines))
    target.import_(file)
    assert target.intents() == plane.intents() and not target.admit(intent("b", "a.py")).allowed
    with pytest.raises(WrongState, match="not empty"):
        target.import_(file)


def test_a_number_that_json_cannot_write_back_is_refused(tmp_path):
    (tmp_path / "big.json").write_text('{"metadata": {"size": 1e999}}')
    with pytest.raises(InvalidInput, match="1e999 is not a finite number"):
        read_json(tmp_path / "big.json")


def test_a_whole_number_may_be_written_with_a_point():
    assert repr(intent("a", "x.py", lease_seconds=600.0).lease_seconds) == "600"
    with pytest.raises(InvalidInput, match="lease_seconds: expected a whole number"):
        intent("a", "x.py", lease_seconds=0.5)


def test_a_blank_test_command_is_no_command():
    assert parse_settings(b'test = " "').test is None
