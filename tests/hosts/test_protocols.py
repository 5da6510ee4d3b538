"""Where a host's own ways decide what Interlock must do."""

import json
import os
import shutil
import subprocess
import tomllib

import pytest

from interlock_agents.hook import events_of, translated
from interlock_agents.upkeep.equip import equip_for
from interlock_hook import wire
from interlock_hosts.built_in import HOSTS
from interlock_land.approval.content import settings_question
from tests.hooks.support import ALICE, BASE, BOB, after_shell, payload, rivals, started
from tests.hosts.test_drivers import fake_codex
from tests.mcp.clients import Session
from tests.support import commit, git, write

pytestmark = pytest.mark.one_store
PATCH = "*** Begin Patch\n*** Update File: shop.py\n@@\n-    return sum(items)\n+    return 0\n*** End Patch"


def call(host, folder, tool, given, **more):
    return payload(host, folder, "", "", tool_name=tool, tool_input=given, **more)


def test_every_edit_tool_of_copilot_and_opencode_is_checked(plane):
    _, bob = rivals(plane)
    file = str(bob / "shop.py")
    for given in (
        PATCH,
        {"path": file, "old_str": "sum", "new_str": "min"},
        {"command": "create", "path": file, "file_text": BOB},
    ):
        for hook in ("copilot", "claude"):  # Copilot CLI runs the hooks in Claude Code's settings too
            reply = plane.hook(hook, call("copilot", bob, "Edit", given, timestamp="2027-01-01T00:00:00Z"))
            assert "`interlock-sync`" in json.loads(reply)["permissionDecisionReason"]
    assert plane.hook("copilot", call("copilot", bob, "Edit", {"command": "view", "path": file})) == ""
    edit = {"filePath": file, "oldString": "sum", "newString": "min"}
    for tool, given in (("edit", edit), ("apply_patch", {"patchText": PATCH})):
        assert "max(items)" in json.loads(plane.hook("opencode", call("opencode", bob, tool, given)))["deny"]


@pytest.mark.parametrize("host", ["claude", "copilot"])
def test_a_missing_hook_does_not_lock_copilot_out(host):
    command = f"/moved/interlock-hook {host} {HOSTS[host].if_missing}"
    done = subprocess.run(command, shell=True, capture_output=True)
    assert done.returncode == 0 and "interlock init" in json.loads(done.stdout)["systemMessage"]


def left_by(host, folder, tool, **given):
    sent = translated(HOSTS[host], json.loads(call(host, folder, tool, given)))
    return events_of(HOSTS[host], sent, "/")[0].files[0]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("deep.py", "src/deep.py"),
        ("@src/deep.py", "src/deep.py"),
        ("@deep.py", "src/deep.py"),
        ("@types/a.py", "@types/a.py"),
        ("twice.py", "twice.py"),
        ("b/twice.py", "src/b/twice.py"),
    ],
)
def test_gemini_finds_a_file_by_the_end_of_its_path(repo, typed, meant):
    names = ("src/deep.py", "build/deep.py", "@types/a.py", "src/a/twice.py", "src/b/twice.py")
    write(repo, dict.fromkeys(names, "x = 1\n") | {".gitignore": "build/\n"})
    touch = left_by("gemini", repo, "replace", file_path=typed, old_string="1", new_string="2")
    assert touch.path == str(repo / meant)
    assert left_by("gemini", repo, "write_file", file_path="@deep.py", content="").path == str(
        repo / "deep.py"
    )


def test_gemini_is_told_what_its_escapes_stand_for():
    def told(text):
        return HOSTS["gemini"].add_context("AfterTool", text)["hookSpecificOutput"]["additionalContext"]

    assert "&gt;" in told("def total() -> int") and told("plain") == "plain"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [  # as Claude Code leaves them
        (b"a\nb\r\nc\nd\n", "d", "x\ny", b"a\nb\r\nc\nx\ny\n"),
        (b"a\r\nb\r\nc\nd\r\ne\r\n", "a", "x\ny", b"x\r\ny\r\nb\r\nc\nd\r\ne\r\n"),
        (b"a\nb\r\nc\r\nd\ne\nf\ng", "b\nc\nd", "b\nx\ny\nc\nd", b"a\nb\r\nx\ny\nc\r\nd\ne\nf\ng"),
        (b"a\nb\r\nc\r\n\xff\n", "b", "", b"a\nc\r\n\xff\n"),
    ],
)
def test_claude_keeps_mixed_line_ends(tmp_path, before, old, new, after):
    (tmp_path / "f").write_bytes(before)
    assert left_by("claude", tmp_path, "Edit", file_path="f", old_string=old, new_string=new).content == after


def test_codex_can_sync_without_its_shell_and_on_the_same_store(plane, repo):
    _, bob = rivals(plane)
    assert "`mcp__interlock__sync`" in plane.hook("codex", payload("codex", bob, bob / "shop.py", BOB))
    tools = {tool.name: tool.annotations for tool in Session(plane, agent_only=True).ask("list_tools").tools}
    assert {(tools[name].destructive_hint, tools[name].open_world_hint) for name in ("sync", "ready")} == {
        (False, False)
    }
    assert tools["forget"] is None
    older = '[mcp_servers.interlock]\ncommand = "interlock-mcp"\nargs = ["--tools", "agent"]\n'
    write(repo, {".codex/config.toml": older})
    plane.init(agent=["codex"])
    assert (
        "INTERLOCK_DB"
        in tomllib.loads((repo / ".codex/config.toml").read_text())["mcp_servers"]["interlock"]["env_vars"]
    )


def test_claude_s_one_mcp_server_acts_for_the_worktree_of_each_call(plane):
    _, bob = rivals(plane)
    service = Session(plane, agent_only=True).service

    def sync():
        return service.call("sync", {"with": ["alice"]}, print, None, {"claudecode/toolUseId": "toolu_1"})

    assert sync().failed
    assert plane.hook("claude", call("claude", bob, "mcp__interlock__sync", {}, tool_use_id="toolu_1")) == ""
    assert not sync().failed and (bob / "shop.py").read_text() == ALICE
    assert sync().failed  # a note serves one call


def test_a_deleted_worktree_shows_only_if_it_had_work(plane, repo):
    commit(repo, {"shop.py": BASE})
    for name in ("undone", "changed"):
        git(repo, "worktree", "add", "-q", str(folder := repo.parent / name))
        for text in (ALICE, BASE if name == "undone" else ALICE):
            write(folder, {"shop.py": text})
            after_shell(plane, folder)
        git(repo, "worktree", "remove", "--force", str(folder))
        git(repo, "branch", "-D", name)
    status = plane.status()
    assert [agent.name for agent in status.agents] == ["changed"] and not status.declared


def test_a_new_conversation_is_told_its_task(plane):
    folder = started(plane, "auth", task="Add token refresh")

    def told(**more):
        sent = {"hook_event_name": "SessionStart", "cwd": str(folder), "session_id": "s"}
        return "Add token refresh" in plane.hook("claude", json.dumps(sent | more))

    assert told(source="startup") and told(source="compact")
    assert not told(source="resume") and not told(hook_event_name="SubagentStart")
    sent = {"hook_event_name": "SessionStart", "cwd": str(folder)}
    assert plane.hook("gemini", json.dumps(sent)) == ""  # or it would forget the prompt when it is resumed
    assert "Add token refresh" in plane.hook("gemini", json.dumps(sent | {"hook_event_name": "BeforeAgent"}))
    write(folder, {"auth.py": "x = 1\n"})
    assert plane.land(["auth"], test="true").landed == ["auth"]
    assert not told(source="startup")


def test_a_host_gets_hooks_without_init_and_they_never_land(plane, repo):
    commit(repo, {".gemini/settings.json": "{}\n"})
    folder, said = started(plane, "ann"), []
    for host in HOSTS.values():
        equip_for(plane.reporting(said.append), host, folder)
    assert git(folder, "status", "--porcelain") == ""
    for host in ("claude", "copilot", "cursor", "opencode"):
        assert f"interlock-hook {host}" in (folder / HOSTS[host].hook_files[0]).read_text()
    assert len(said) == 1 and "commit .gemini/settings.json" in said[0]


def test_any_file_that_a_host_would_run_needs_approval(plane):
    paths = [".opencode/plugins/mine.js", ".github/hooks/mine.json", ".github/workflows/ci.yml"]
    assert settings_question(plane, paths).paths == tuple(paths[:2])


def failures(plane):
    return {check.name: check.detail for check in plane.doctor().checks if check.result == "failed"}


def test_doctor_asks_codex_whether_it_trusts_the_hooks(plane, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    plane.init(agent=["codex"])
    fake_codex(tmp_path)
    assert "does not trust this project" in failures(plane)["codex"]
    fake_codex(
        tmp_path, {"command": HOSTS["codex"].hook_command(), "enabled": True, "trustStatus": "modified"}
    )
    assert "/hooks" in failures(plane)["codex"]


def test_doctor_passes_claude_s_own_worktrees_and_fails_husky_s_missing_folder(plane, repo):
    write(repo, {".husky/_/h": "", ".husky/_/.gitignore": "*", ".husky/_/pre-commit": "#!/bin/sh\n"})
    (repo / ".husky/_/pre-commit").chmod(0o755)
    git(repo, "config", "core.hooksPath", ".husky/_")
    plane.init(agent=["claude"], pre_commit=True)
    commit(repo, {"a.txt": "a\n"})
    git(repo, "worktree", "add", "-q", "--no-checkout", ".claude/worktrees/own")
    git(own := repo / ".claude/worktrees/own", "reset", "-q", "--hard")
    assert not (own / ".claude").exists()
    (name, detail), *others = failures(plane).items()
    assert (name, others) == ("pre-commit", []) and "npx husky" in detail
    shutil.copytree(repo / ".husky/_", own / ".husky/_")
    assert failures(plane) == {}


def test_a_sandbox_that_allows_no_socket_only_means_no_server(monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(wire, "socket", refuse)
    assert wire.connect("/nowhere") is None
