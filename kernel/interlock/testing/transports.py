"""What every transport must do."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from interlock.codec import dump
from interlock.plane import Plane


@attrs.frozen
class Reply:
    """What a client got: the result as plain data, or else the text of an error."""

    result: Any = None
    error: str | None = None


Call = Callable[[str, Mapping[str, Any]], Reply]


def _intent(name: str, path: str = "café.py") -> dict[str, Any]:
    operations = [{"access": "write", "kind": "file", "identifier": path}]
    return {"intent_id": name, "owner": name, "base_revision": "a" * 40, "operations": operations}


class TransportSuite:
    """Supply the fixtures `plane` and `call`: `call(verb, arguments)` reaches it as a client would.

    Start the transport with no `--allow` flag. Set `operator` if only people at a shell can reach it.
    """

    operator = False

    def test_a_call_changes_the_shared_state(self, call: Call, plane: Plane) -> None:
        reply = call("admit", {"intent": _intent("a")})
        assert reply == Reply(dump(plane.intent("a").decision))
        assert reply.result["allowed"]

    def test_a_refusal_is_a_result(self, call: Call) -> None:
        call("admit", {"intent": _intent("a")})
        reply = call("admit", {"intent": _intent("b")})
        assert (reply.error, reply.result["kind"]) == (None, "serialize")

    def test_optional_arguments_arrive(self, call: Call) -> None:
        call("admit", {"intent": _intent("a")})
        assert call("heartbeat", {"intent_id": "a", "lease_seconds": 77}).result["lease_seconds"] == 77

    def test_an_error_has_its_cause_and_hint_and_the_next_call_works(self, call: Call) -> None:
        error = str(call("context", {"intent_id": "nobody"}).error)
        assert "nobody" in error and "interlock intents" in error and "Traceback" not in error
        assert call("graph", {}).result["nodes"] == []

    def test_input_is_checked_strictly(self, call: Call, plane: Plane) -> None:
        reply = call("admit", {"intent": _intent("a") | {"acceptence": []}})
        assert "'acceptance'" in str(reply.error)
        assert plane.intents() == []

    def test_a_plugin_s_verb_is_served_like_the_kernel_s(self, call: Call, plane: Plane) -> None:
        call("admit", {"intent": _intent("a")})
        assert call("route", {"intent_id": "a"}).result == dump(plane.route("a"))

    def test_a_client_gets_only_what_the_trust_policy_allows(self, call: Call) -> None:
        if self.operator:
            assert call("audit", {}).error is None
            return
        marked: list[tuple[str, dict[str, Any]]] = [
            ("audit", {}),  # operator
            ("land", {"names": ["a"]}),  # runs_commands
            ("verify-git", {"intent_id": "a", "run_acceptance": True}),  # trust="command"
            ("verify-git", {"intent_id": "a", "sandbox": "tree"}),  # trust="operator"
            ("observe-seal", {"session_id": "a", "key_env": "HOME"}),  # trust="env"
        ]
        for verb, arguments in marked:
            assert "this server does not allow" in str(call(verb, arguments).error), (verb, arguments)
