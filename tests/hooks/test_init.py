import json
import os
import random
import subprocess
import tomllib

import pytest

from interlock import InterlockError
from interlock_agents.upkeep.installed import hook_checks
from interlock_agents.upkeep.jsontext import JsonText
from interlock_hosts.built_in import HOSTS
from tests.hooks.support import contents
from tests.support import cli, commit, git, write

THEIRS = {
    ".claude/settings.local.json": '\ufeff{\r\n\t"permissions": {"allow": ["Bash(ls)"]},\r\n\t'
    '"hooks": {\r\n\t\t'
    '"Stop": [{"hooks": [{"type": "command", "command": "log && interlock-hook claude"}]}]\r\n\t}\r\n}\r\n',
    ".mcp.json": '{"mcpServers": {"db": {"command": "db-mcp"}}}',
    ".codex/config.toml": '# Mine\nmodel = "m"\n\n[mcp_servers.db]\ncommand = "db-mcp"  # local\n',
    ".cursor/hooks.json": '{\n  "version": 1,\n  "hooks": {\n    "stop": [{"command": "beep"}]\n  }\n}\n',
    ".gemini/settings.json": '// Mine\n{\n    "url": "http://x", /* y */\n    "théme": "dark" // last\n}\n',
    ".git/hooks/post-checkout": "#!/bin/sh\nexit 0\n",
}


@pytest.mark.parametrize("theirs", [{}, THEIRS])
def test_init_keeps_other_settings_and_uninstall_gives_back_every_byte(plane, repo, theirs):
    write(repo, theirs)
    before = contents(repo)
    plane.init(agent=list(HOSTS), pre_commit=True)
    installed = contents(repo)
    assert [(check.name, check.detail) for check in hook_checks(plane)] == [
        (name, "active") for name in [*HOSTS, "pre-commit", "post-checkout"]
    ]
    assert plane.init(agent=list(HOSTS)).changed == []
    assert contents(repo) == installed
    if theirs:
        claude = json.loads(installed[".claude/settings.local.json"][0])
        assert claude["permissions"] == {"allow": ["Bash(ls)"]} and len(claude["hooks"]["Stop"]) == 2
    servers = tomllib.loads(installed[".codex/config.toml"][0].decode())["mcp_servers"]
    assert servers["interlock"]["args"] == ["--tools", "agent"]
    plane.merge_driver()
    plane.uninstall()
    assert contents(repo) == before


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".gemini/settings.json", '{"a": 1,}'),
        (".gemini/settings.json", '{"hooks": []}'),
        (".gemini/settings.json", '{"hooks": {"BeforeTool": {}}}'),
        (".gemini/settings.json", "{}".encode("utf-16")),
        (".claude/settings.json", "{} // Claude Code allows no comments"),
        (".mcp.json", "[]"),
        (".codex/config.toml", "model = "),
        (".codex/config.toml", "mcp_servers = 1"),
    ],
)
def test_a_settings_file_that_does_not_parse_stops_init_with_nothing_changed(plane, repo, name, text):
    write(repo, {name: text})
    before = contents(repo)
    with pytest.raises(InterlockError, match=name):
        plane.init(agent=list(HOSTS), test="true")
    assert contents(repo) == before


def test_the_test_command_is_saved_among_the_other_settings(plane, repo):
    write(repo, {".interlock.toml": '\ufeff# Ours\r\nsetup = "make"\r\n\r\n[hook]\r\nidle_seconds = 5\r\n'})
    plane.init(test='pytest -k "a\\b"', agent=["cursor"])
    raw = (repo / ".interlock.toml").read_bytes()
    assert raw.startswith(b"\xef\xbb\xbf# Ours\r\n") and raw.count(b"\n") == raw.count(b"\r\n")
    saved = tomllib.loads(raw.decode("utf-8-sig"))
    assert saved == {"setup": "make", "test": 'pytest -k "a\\b"', "hook": {"idle_seconds": 5}}


def test_init_finds_the_hosts_in_use_and_only_suggests_a_test_command(plane, repo, monkeypatch):
    commit(repo, {".cursor/rules": "", "go.mod": ""})
    monkeypatch.setattr("shutil.which", lambda name: "/bin/sh" if name == "gemini" else None)
    result = plane.init()
    assert (result.agents, result.test, result.suggested_test) == (
        ["cursor", "gemini"],
        None,
        "go test ./...",
    )
    assert not (repo / ".interlock.toml").exists()


def test_old_and_new_worktrees_get_hooks_that_git_does_not_see(plane, repo, tmp_path):
    git(repo, "worktree", "add", "-q", "../old")
    plane.init(agent=["gemini"])
    git(repo, "worktree", "add", "-q", "../new")
    for folder in (tmp_path / "old", tmp_path / "new"):
        assert (folder / ".gemini/settings.json").read_text() == (repo / ".gemini/settings.json").read_text()
        assert git(folder, "status", "--porcelain") == ""
    plane.uninstall()
    assert not (tmp_path / "new/.gemini").exists()


def test_a_tracked_settings_file_is_changed_in_the_main_checkout_only(plane, repo, tmp_path):
    commit(repo, {".gemini/settings.json": "{}\n"})
    git(repo, "worktree", "add", "-q", "../old")
    assert any("once you commit it" in note for note in plane.init(agent=["gemini"]).notes)
    assert git(repo, "status", "--porcelain") == "M .gemini/settings.json"
    assert git(tmp_path / "old", "status", "--porcelain") == ""


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
def test_a_setup_without_the_hooks_for_waiting_is_active_and_init_only_adds_them(plane, repo, host):
    plane.init(agent=[host])
    file = repo / HOSTS[host].hook_files[0]
    full, older = json.loads(file.read_text()), json.loads(file.read_text())
    for event in ("PermissionRequest", "Elicitation", "Notification", "SessionEnd"):
        older["hooks"].pop(event, None)
    del older["hooks"][HOSTS[host].before_tool][1:]
    assert older != full
    file.write_text(json.dumps(older))
    assert {(check.result, check.detail) for check in hook_checks(plane)} == {("ok", "active")}
    diagnosis = plane.doctor()
    assert diagnosis.healthy and any("wait for you" in check.detail for check in diagnosis.checks)
    plane.init(agent=[host])
    assert json.loads(file.read_text()) == full


def test_entries_of_a_moved_installation_are_replaced_and_a_custom_server_is_kept(plane, repo):
    handlers = [{"command": "mine"}, {"command": "'/old place/interlock-hook' gemini || exit 1"}]
    server = {"interlock": {"command": "interlock-mcp", "args": ["--allow-commands"]}}
    file = repo / ".gemini/settings.json"
    write(repo, {file: json.dumps({"hooks": {"BeforeTool": [{"hooks": handlers}]}, "mcpServers": server})})
    assert "inactive" in next(hook_checks(plane)).detail
    plane.init(agent=["gemini"])
    assert "old place" not in file.read_text() and next(hook_checks(plane)).detail == "active"
    plane.uninstall(agent=["gemini"])
    assert json.loads(file.read_text()) == {
        "hooks": {"BeforeTool": [{"hooks": handlers[:1]}]},
        "mcpServers": server,
    }


def test_a_symlinked_private_settings_file_stays_both(plane, repo, tmp_path):
    write(tmp_path, {"dotfiles.json": '{"a": 1}'})
    (tmp_path / "dotfiles.json").chmod(0o600)
    (repo / ".mcp.json").symlink_to(tmp_path / "dotfiles.json")
    plane.init(agent=["claude"])
    assert (repo / ".mcp.json").is_symlink() and "interlock-mcp" in (tmp_path / "dotfiles.json").read_text()
    assert (tmp_path / "dotfiles.json").stat().st_mode & 0o777 == 0o600


HUSKY = {
    ".husky/_/h": 'script="$(dirname "$(dirname "$0")")/$(basename "$0")"\nsh -e "$script" "$@"\n',
    ".husky/_/pre-commit": '#!/bin/sh\n. "$(dirname "$0")/h"\n',
    ".husky/pre-commit": "touch ran\n",
}


@pytest.mark.parametrize(
    ("folder", "files"),
    [
        (".husky/_", HUSKY),
        ("hooks", {"hooks/pre-commit": "#!/usr/bin/env bash\nexec touch ran\n"}),
        ("hooks", {"hooks/pre-commit": "#!/usr/bin/env python3\nopen('ran', 'w')\n"}),
    ],
)
@pytest.mark.like_macos
def test_the_commit_check_runs_beside_existing_hooks(plane, repo, folder, files):
    write(repo, files)
    os.chmod(repo / folder / "pre-commit", 0o755)
    git(repo, "config", "core.hooksPath", folder)
    plane.init(agent=["cursor"], pre_commit=True)
    plane.claim("held.py", owner="alice", claim_type="scope")
    write(repo, {"README.md": "Changed\n", "held.py": "x = 1\n"})
    git(repo, "commit", "-qam", "Free")
    assert (repo / "ran").exists()
    git(repo, "add", "held.py")
    refused = subprocess.run(["git", "commit", "-m", "Held"], cwd=repo, capture_output=True, text=True)
    assert refused.returncode == 1 and "alice" in refused.stderr and "Commit not made" in refused.stderr

    git(repo, "config", "core.hooksPath", "elsewhere")
    assert "inactive" in next(c for c in hook_checks(plane) if c.name == "pre-commit").detail
    plane.uninstall()
    assert {name: (repo / name).read_text() for name in files} == files


def test_adding_and_removing_json_keeps_values_and_comments():
    for seed in range(400):
        rng = random.Random(seed)
        values = rng.choices([1, "a//b", '"/*', [], {"k": [2]}], k=rng.randint(0, 4))

        def gap(rng=rng):
            return rng.choice(["", " ", "\n  ", " /* note, */ ", ' // "note\n'])

        text = "[" + gap() + ",".join(gap() + json.dumps(value) + gap() for value in values) + "]"
        document = JsonText(text, "sample", comments=True)
        for _ in range(4):
            if values and rng.random() < 0.6:
                document.remove((number := rng.randrange(len(values)),))
                del values[number]
            else:
                document.append((), {"new": [1]})
                values.append({"new": [1]})
            assert (document.data, document.text.count("note")) == (values, text.count("note")), seed


@pytest.mark.parametrize("blank", ["", "{}", "\ufeff{ }\r\n", '{"mcpServers": {}}\n'])
def test_a_settings_file_with_nothing_in_it_comes_back_as_it_was(plane, repo, blank):
    cursor = '{"version": 1, "hooks": {}}'
    write(repo, {".mcp.json": blank, ".gemini/settings.json": blank, ".cursor/hooks.json": cursor})
    write(repo, {".codex/config.toml": ""})
    before = contents(repo)
    for _ in range(2):
        plane.init(agent=list(HOSTS))
    plane.uninstall()
    assert contents(repo) == before
    (repo / ".mcp.json").unlink()
    plane.init(agent=["claude"])
    plane.uninstall()
    assert not (repo / ".mcp.json").exists()


def test_uninstall_counts_worktrees_rather_than_listing_their_files(plane):
    plane.init(agent=["claude"])
    folder = plane.start("alice").path
    result = plane.uninstall()
    assert result.worktrees == [folder] and not any(folder in path for path in result.changed)


@pytest.mark.parametrize(
    "text",
    ["a = 1", "a = 1\n\n\n", "[mcp_servers.db]\n\n# Next\n[b]\n", 'mcp_servers = {db = {command = "x"}}\n'],
)
def test_codex_settings_of_any_layout_get_the_server_and_come_back(plane, repo, text):
    write(repo, {".codex/config.toml": text})
    plane.init(agent=["codex"])
    installed = tomllib.loads((repo / ".codex/config.toml").read_text())
    assert installed["mcp_servers"]["interlock"]["args"] == ["--tools", "agent"]
    plane.uninstall()
    assert (repo / ".codex/config.toml").read_text() == text


def test_an_empty_setup_command_is_refused_with_the_way_to_have_none(repo):
    done = cli(repo, "init", "--setup", "")
    assert done.returncode == 1 and 'write `setup = ""` in .interlock.toml' in done.stderr
