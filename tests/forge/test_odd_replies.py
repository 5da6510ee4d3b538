"""Whatever a forge or a proxy replies, a client gives values that can be stored, or a plain error."""

import json
import random

import attrs
import pytest

from interlock.codec import canonical, load, parse_json
from interlock_forge.clients.api import GH, LONGEST_WAIT, MOST_PAGES, Api, Reply
from interlock_forge.clients.hosts import forge_at
from interlock_forge.forge import ForgeError, Proposal, RateLimited
from tests.hosts.test_odd_output import ODD

pytestmark = pytest.mark.one_store


def with_one_odd_value(rng, value):
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return rng.choice(ODD)
    key, changed = rng.choice(list(value if isinstance(value, dict) else range(len(value)))), value.copy()
    changed[key] = with_one_odd_value(rng, value[key])
    return changed


def test_odd_values(plane, forge, monkeypatch):
    forge.push("ann", {"a.txt": "a\n"}, start="main")
    (client := forge_at(plane, forge.url)).open(Proposal("ann", "main", "A change", "Why."))
    forge.fail_check(1, "tests", "FAILED")
    forge.comment(1, "Rename this.", path="cart.py", line=7)
    replies, send, rng, refused = {}, Api._send, random.Random(1), 0

    def read():
        fresh = type(client)(client.api, client.path, client.has_ci)
        return [request, *fresh.feedback(request)] if (request := fresh.find("ann")) else []

    def replay(_, method, path, *rest):
        reply = replies.get(path, Reply(200, {}, "[]"))
        if rng.random() < 0.7 or not reply.text.startswith(("[", "{")):
            return reply
        text = json.dumps(with_one_odd_value(rng, json.loads(reply.text)))
        return attrs.evolve(reply, text=text if rng.random() < 0.98 else "[" * 5000)

    monkeypatch.setattr(Api, "_send", lambda api, *call: replies.setdefault(call[1], send(api, *call)))
    assert len(read()) == 3
    monkeypatch.setattr(Api, "_send", replay)
    for _ in range(600):
        try:
            found = read()
        except ForgeError as error:
            assert error.hint
            refused += 1
            continue
        for each in found:
            assert load(parse_json(canonical(each), "a row"), type(each))
    assert 0 < refused < 600


@pytest.mark.parametrize("header", ["retry-after", "x-ratelimit-reset"])
def test_a_wait_has_an_end(monkeypatch, header):
    reply = f"HTTP/1.1 429 No\nx-ratelimit-remaining: 0\n{header}: {'9' * 400}\n\n{'[' * 5000}"
    monkeypatch.setattr(Api, "_run", lambda *_, **__: (1, reply, ""))
    with pytest.raises(RateLimited) as caught:
        Api(GH, "forge.test").call("GET", "pulls")
    assert caught.value.seconds == LONGEST_WAIT


def test_a_list_has_an_end(monkeypatch):
    monkeypatch.setattr(Api, "_run", lambda *_, **__: (0, 'HTTP/1.1 200 OK\nlink: rel="next"\n\n[1]', ""))
    items = []
    with pytest.raises(ForgeError, match="over 10,000 items"):
        items.extend(Api(GH, "forge.test").pages("pulls"))
    assert len(items) == MOST_PAGES
