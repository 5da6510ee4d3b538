import json

import pytest

from interlock import spool
from interlock.audit import log
from interlock.codec import dump, pretty, pretty_list, pretty_lists
from tests.support import cli


@pytest.mark.parametrize("length", [0, 1, 100, 101, 250])
def test_lists_written_in_parts_are_the_same_text(length):
    lists = {"none": [], "some": [{"n": n, "text": "é\n", "deep": [[], {"a": [n]}]} for n in range(length)]}
    assert b"".join(pretty_lists(lists)) == pretty(lists)
    assert b"".join(pretty_list(lists["some"])) + b"\n" == pretty(lists["some"])


def test_an_audit_of_many_pages_is_whole_and_outlives_the_plane(repo, plane, monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 1000)
    plane.claim("x.py", owner="ann")
    with plane.write() as tx:
        for number in range(2100):
            log(tx, "noted", None, None, {"number": number})
    audit = plane.audit()
    assert json.loads(cli(repo, "audit").stdout) == dump(audit)
    assert plane.audit(last=2).events == audit.events[-2:]
    plane.close()
    assert [event.payload_json["number"] for event in audit.events[-2100:]] == list(range(2100))
    assert [each["verdict"] for each in audit.claims] == ["granted"]
