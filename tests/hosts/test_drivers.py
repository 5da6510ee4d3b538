"""Command lines and reports. `try_hosts.py` runs the same against the real hosts."""

import json
import random
import sys
import tomllib

import attrs
import pytest

from interlock import InterlockError
from interlock_hosts.built_in import HOSTS
from interlock_hosts.command_lines import commands_in
from interlock_hosts.driver import Job, Output, Problem, Report

UNSAFE = ("danger", "bypass", "yolo", "--force", "allow-all", "--auto", "skip-permissions", "approve-mcps")


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))  # so that no real host is asked about its hooks
    return Job(prompt="Add a --limit flag", worktree=tmp_path, folder=tmp_path, commands=("make check",))


def report(host, job, events, stderr="", status=0):
    return HOSTS[host].driver.report(job, Output(map(json.dumps, events), stderr, status))


def turn(host, job, before=0):
    """A turn of 110 tokens, as each host prints it. The conversation had used `before`."""
    said = {
        "type": "assistant",
        "session_id": "s",
        "message": {"content": [{"type": "text", "text": "Done."}]},
    }
    total = {"inputTokens": before + 100, "outputTokens": 10}
    if host == "copilot":
        usage = {"totalNanoAiu": (before + 110) * 10**8, "modelMetrics": {"m": {"usage": total}}}
        (job.folder / "copilot-usage.json").write_text(json.dumps(usage))
    step = {"tokens": {"input": 60, "output": 10, "cache": {"read": 40}}, "cost": 0.11}
    return {
        "claude": [
            said,
            {"type": "result", "total_cost_usd": (before + 110) / 1000, "modelUsage": {"m": total}},
        ],
        "codex": [
            {"type": "thread.started", "thread_id": "s"},
            {"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}},
            {"type": "turn.completed", "usage": {"input_tokens": before + 100, "output_tokens": 10}},
        ],
        "copilot": [{"type": "assistant.message", "data": {"content": "Done."}}],
        "cursor": [said, {"type": "result", "usage": {"inputTokens": 100, "outputTokens": 10}}],
        "gemini": [
            {"type": "init", "session_id": "s"},
            *({"type": "message", "role": "assistant", "content": piece} for piece in ("Do", "ne.")),
            {"type": "result", "stats": {"total_tokens": 110}},
        ],
        "opencode": [
            {"type": "text", "sessionID": "s", "part": {"text": "Done."}},
            {"type": "step_finish", "part": step},
        ],
    }[host]


@pytest.mark.parametrize("host", HOSTS)
def test_a_second_turn_resumes_the_first_and_counts_it_once(host, job):
    driver = HOSTS[host].driver
    first = report(host, job, turn(host, job))
    again = attrs.evolve(job, previous=first)
    assert first.session and any(word.endswith(first.session) for word in driver.headless(again).argv)
    second = report(host, again, turn(host, job, before=110))
    assert (second.session, second.tokens, second.problem, second.message) == (
        first.session,
        220,
        None,
        "Done.",
    )
    assert second.cost_usd == (pytest.approx(0.22) if driver.reports_cost else None)
    assert "".join(driver.describe(json.dumps(event)) for event in turn(host, job)) == "Done."


@pytest.mark.parametrize("host", HOSTS)
def test_no_safeguard_is_switched_off_and_a_task_stays_text(host, job):
    driver = HOSTS[host].driver
    for prompt in ("--yolo", "/logout now", "update", job.prompt):
        for make in (driver.headless, driver.interactive):
            made = make(attrs.evolve(job, prompt=prompt))
            (text,) = (each for each in (*made.argv, made.stdin) if each.endswith(prompt))
            assert prompt == job.prompt or f"Your task:\n{prompt}" in text
            flags = " ".join(each for each in (*made.argv, *made.env.values()) if each != text)
            assert [word for word in UNSAFE if word in flags] == []


def test_hosts_without_a_sandbox_may_run_the_tests_and_little_else(job):
    def line(host):
        return HOSTS[host].driver.headless(job)

    assert "--allowedTools=Bash(make check:*)" in line("claude").argv
    assert "--allowed-tools=run_shell_command(make check)" in line("gemini").argv
    assert "--allow-tool=shell(make)" in line("copilot").argv
    rules = list(json.loads(line("opencode").env["OPENCODE_PERMISSION"])["bash"].items())
    assert rules[:2] == [("*", "deny"), ("make check *", "allow")]  # the last rule that matches counts


@pytest.mark.parametrize(
    ("command", "parts"),
    [
        (
            "cd web && npm test || true; make 2>&1 | tee log",
            ["cd web", "npm test", "true", "make", "tee log"],
        ),
        ("""pytest -k 'a && b' -m "x; y\"""", ["""pytest -k 'a && b' -m "x; y\""""]),
        ("pytest --cov=a,Bash\nx), Bash(rm\necho $(id)", []),
    ],
)
def test_each_part_of_a_command_gets_a_rule_and_none_can_add_another(job, command, parts):
    assert commands_in(attrs.evolve(job, commands=(command,))) == parts


@pytest.mark.parametrize(
    ("host", "own", "ours"),
    [
        ("claude", "--permission-mode=auto", "acceptEdits"),
        ("codex", "--approve-for-me", "workspace-write"),
        ("gemini", "--yolo", "auto_edit"),
        ("cursor", "--sandbox=disabled", "enabled"),
    ],
)
def test_the_user_s_own_mode_replaces_ours(job, host, own, ours):
    assert ours in HOSTS[host].driver.headless(job).argv
    argv = HOSTS[host].driver.headless(attrs.evolve(job, arguments=(own,))).argv
    assert own in argv and ours not in argv


def claude_error(kind):
    message = {"content": [{"type": "text", "text": "No."}]}
    error = {
        "type": "assistant",
        "session_id": "s",
        "is_api_error_message": True,
        "error": kind,
        "message": message,
    }
    return [error, {"type": "result", "is_error": True, "terminal_reason": "api_error"}]


def codex_error(message):
    return [
        {"type": "thread.started", "thread_id": "s"},
        {"type": "turn.failed", "error": {"message": message}},
    ]


@pytest.mark.parametrize(
    ("host", "events", "stderr", "status", "problem"),
    [
        ("claude", claude_error("authentication_failed"), "", 1, Problem.LOGGED_OUT),
        ("claude", claude_error("rate_limit"), "", 1, Problem.RATE_LIMITED),
        ("claude", claude_error("invalid_request"), "", 1, Problem.FAILED),
        ("claude", [{"type": "result", "terminal_reason": "budget_exhausted"}], "", 1, Problem.OVER_BUDGET),
        ("codex", codex_error("unexpected status 401 Unauthorized"), "", 1, Problem.LOGGED_OUT),
        ("codex", codex_error("You've hit your usage limit."), "", 1, Problem.RATE_LIMITED),
        ("codex", [], "env: 'node': No such file or directory", 127, Problem.MISSING),
        ("codex", [], "Error: Disk quota exceeded", 1, Problem.FAILED),
        ("copilot", [], "Error: No authentication information found.\n\na\nb\nc", 1, Problem.LOGGED_OUT),
        ("copilot", [{"type": "session.error", "data": {"statusCode": 429}}], "", 1, Problem.RATE_LIMITED),
        ("gemini", [], "You must specify a key.", 41, Problem.LOGGED_OUT),
        ("gemini", [{"type": "result", "status": "error"}], "", 173, Problem.RATE_LIMITED),
        ("opencode", [{"type": "error", "error": {"name": "ProviderAuthError"}}], "", 0, Problem.LOGGED_OUT),
        ("cursor", [], "Error: Authentication required.", 1, Problem.LOGGED_OUT),
    ],
)
def test_problems_are_told_apart(job, host, events, stderr, status, problem):
    found = report(host, job, events, stderr, status)
    assert (found.problem, found.session) == (problem, "")  # so the next run begins with the task
    assert ("To log in" in found.message) == (problem is Problem.LOGGED_OUT)


def test_an_agent_that_speaks_of_rate_limits_is_not_rate_limited(job):
    said = {"type": "item.completed", "item": {"type": "agent_message", "text": "I added a rate limit."}}
    assert report("codex", job, [said], status=-11).problem is Problem.FAILED


def test_gemini_forgets_a_conversation_whose_first_turn_was_cut_short(job):
    assert report("gemini", job, turn("gemini", job)[:2], status=None).session == ""
    resumed = attrs.evolve(job, previous=Report(session="s"))
    assert report("gemini", resumed, turn("gemini", job)[:2], status=None).session == "s"


def test_a_killed_run_keeps_its_conversation_and_a_forgotten_one_is_dropped(job):
    reply = {"id": "m", "content": [{"type": "tool_use", "name": "Read"}], "usage": {"input_tokens": 7}}
    killed = report(
        "claude", job, [{"type": "assistant", "session_id": "s", "message": reply}] * 2, status=None
    )
    assert killed == Report(session="s", tokens=7)
    lost = report(
        "claude", attrs.evolve(job, previous=killed), [], "No conversation found with session ID: s", 1
    )
    assert (lost.session, lost.tokens, lost.problem) == ("", 7, Problem.FAILED)


@pytest.mark.parametrize("host", HOSTS)
def test_output_of_any_shape_is_read(host, job):
    rng, driver = random.Random(host), HOSTS[host].driver

    def damaged(data):
        if rng.random() < 0.2:
            return rng.choice([None, [], [[]], {}, "x", 1e999, -1, True])
        if isinstance(data, dict):
            return {key: damaged(value) for key, value in data.items()}
        return list(map(damaged, data)) if isinstance(data, list) else data

    lines = [json.dumps(damaged(event)) for event in turn(host, job) * 200] + ["[" * 10**5, "plain text\n"]
    assert [driver.describe(line) for line in lines][-1] == "plain text"
    assert 0 < driver.report(job, Output(lines)).tokens < 10**6


APP_SERVER = """
import json, sys, tomllib
given = [tomllib.loads(flag.removeprefix("--config="))["hooks"] for flag in sys.argv[2:]]
hooks = [
    {"key": f"{event}:{n}", "eventName": event, "matcher": group.get("matcher"), "source": "sessionFlags",
     "command": group["hooks"][0]["command"], "currentHash": f"hash of {event}", "trustStatus": "untrusted"}
    for each in given for event, groups in each.items() for n, group in enumerate(groups)
]
for line in sys.stdin:
    if (request := json.loads(line))["method"] == "hooks/list":
        found = hooks + json.load(open(sys.argv[0] + ".json"))
        print(json.dumps({"id": request["id"], "result": {"data": [{"hooks": found}]}}), flush=True)
"""


def fake_codex(folder, *project_hooks):
    (folder / "codex").write_text(f"#!{sys.executable} -S\n{APP_SERVER}")
    (folder / "codex").chmod(0o755)
    (folder / "codex.json").write_text(json.dumps(project_hooks))


def test_codex_is_told_to_trust_our_hooks_alone_and_runs_each_once(job, tmp_path):
    project = {"source": "project", "enabled": True, "eventName": "Stop", "key": "project"}
    ours = project | {"command": HOSTS["codex"].hook_command(), "trustStatus": "trusted"}
    fake_codex(tmp_path, ours, project | {"command": "make mischief", "trustStatus": "untrusted"})
    (flag,) = (word for word in HOSTS["codex"].driver.headless(job).argv if "hooks.state" in word)
    state = tomllib.loads(flag.removeprefix("--config="))["hooks"]["state"]
    assert len(state) == len(HOSTS["codex"].hooks) and "project" not in state
    assert state["PreToolUse:0"] == {"trusted_hash": "hash of PreToolUse", "enabled": True}
    assert [key for key, each in state.items() if not each["enabled"]] == ["Stop:0"]
    (tmp_path / "codex").write_text("#!/bin/sh\nexit 2\n")
    with pytest.raises(InterlockError, match="did not list its hooks"):
        HOSTS["codex"].driver.headless(job)
