import json
from contextlib import nullcontext

import pytest

from interlock import InterlockError
from interlock_hosts.built_in import HOSTS
from tests.hooks.support import ALICE, BASE, BOB, WAITS, after_shell, payload, rivals, started
from tests.support import commit, write


def claude_denial(reason):
    verdict = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **verdict}}


def test_each_host_gets_silence_or_its_own_form_of_denial(plane):
    _, bob = rivals(plane)
    replies = {host: json.loads(plane.hook(host, payload(host, bob, bob / "shop.py", BOB))) for host in HOSTS}
    reason, _, hint = replies["gemini"]["reason"].rpartition("\n")
    assert "return max(items)" in reason and "interlock sync --with alice" in reason

    def naming(tool):
        return f"{reason}\n{hint.replace('mcp_interlock_sync', tool)}"

    assert replies == {
        "claude": claude_denial(naming("mcp__interlock__sync")),
        "codex": claude_denial(naming("mcp__interlock__sync")),
        "copilot": {"permissionDecision": "deny", "permissionDecisionReason": naming("interlock-sync")},
        "cursor": {"permission": "deny", "user_message": naming("sync"), "agent_message": naming("sync")},
        "gemini": {"decision": "deny", "reason": naming("mcp_interlock_sync")},
        "opencode": {"deny": naming("interlock_sync")},
    }
    quiet = {host: plane.hook(host, payload(host, bob, bob / "free.py", "x = 1\n")) for host in HOSTS}
    assert quiet == dict.fromkeys(HOSTS, "") | {"cursor": "{}"}


@pytest.mark.parametrize(
    "section",
    [
        "*** Add File: held.py\n+x",
        "*** Delete File: held.py",
        "*** Update File: held.py\n@@\n-text that is not there",
        "*** Update File: held.py\n*** Move to: other.py\n@@\n+y",
        "*** Update File: README.md\n*** Move to: held.py\n@@\n+y",
    ],
)
def test_any_path_of_a_codex_patch_can_be_denied(plane, repo, section):
    commit(repo, {"held.py": "a = 1\n"})
    bob = started(plane, "bob")
    plane.claim("held.py", owner="carol", claim_type="scope")
    patch = f"*** Begin Patch\n*** Add File: free.py\n+x\n{section}\n*** End Patch"
    assert '"deny"' in plane.hook("codex", payload("codex", bob, "", "", tool_input={"command": patch}))


def test_an_edit_of_the_main_checkout_is_sent_to_the_agents_own_copy(plane, repo):
    bob = started(plane, "bob")
    reply = json.loads(plane.hook("gemini", payload("gemini", bob, repo / "README.md", "Mine\n")))
    assert reply["decision"] == "deny" and str(bob / "README.md") in reply["reason"]


@pytest.mark.parametrize(
    ("host", "event", "tool", "keys"),
    [
        ("claude", "PostToolUseFailure", "Bash", ["hookSpecificOutput", "additionalContext"]),
        ("codex", "Stop", None, ["reason"]),
        ("cursor", "postToolUse", "MCP:rewrite", ["additional_context"]),
        ("gemini", "AfterTool", "run_shell_command", ["hookSpecificOutput", "additionalContext"]),
    ],
)
def test_a_conflict_written_unseen_is_told_at_once_and_once(plane, host, event, tool, keys):
    _, bob = rivals(plane)
    write(bob, {"shop.py": BOB})
    sent = json.dumps({"hook_event_name": event, "cwd": str(bob), "session_id": "b", "tool_name": tool})
    told = json.loads(plane.hook(host, sent))
    for key in keys:
        told = told[key]
    assert "alice" in told and "shop.py" in told
    assert plane.hook(host, sent) == HOSTS[host].silence


def test_a_prompt_for_the_person_is_never_answered_and_uses_up_no_message(plane):
    _, bob = rivals(plane)
    write(bob, {"shop.py": BOB})
    where = {"cwd": str(bob), "session_id": "b"}
    # A second stop cannot add context, so the conflict that it finds waits to be told.
    plane.hook("gemini", json.dumps({"hook_event_name": "AfterAgent", "stop_hook_active": True, **where}))
    assert [plane.hook(host, json.dumps(sent | where)) for host, sent in WAITS] == [""] * len(WAITS)
    assert "alice" in after_shell(plane, bob)


def test_an_edit_that_a_person_makes_alone_in_the_main_checkout_passes(plane, repo):
    commit(repo, {"shop.py": BASE})
    assert plane.hook("claude", payload("claude", repo, repo / "shop.py", ALICE)) == ""


def test_no_odd_path_breaks_a_hook_or_those_after_it(plane):
    _, bob = rivals(plane)
    (bob / "loop").symlink_to("loop")
    for name in [
        "x" * 300,
        "x" * 300 + "/a",
        "loop",
        "loop/a",
        "shop.py/a",
        ".",
        "-rf",
        ":(glob)*",
        "\udc80\n",
    ]:
        with pytest.raises(InterlockError, match="symbolic link") if name == "loop/a" else nullcontext():
            plane.hook("claude", payload("claude", bob, bob / name, BOB))
        plane.hook("claude", payload("claude", bob, bob / "free.py", BOB, cwd=str(bob / name)))
        after_shell(plane, bob)
    assert '"deny"' in plane.hook("claude", payload("claude", bob, bob / "shop.py", BOB))
