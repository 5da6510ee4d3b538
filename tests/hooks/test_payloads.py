import json
import random

import pytest

from interlock import InterlockError
from interlock_agents.events import Moment, Touch
from interlock_agents.hook import events_of, parse_payload, translated
from interlock_hosts.built_in import HOSTS
from interlock_hosts.files import FileReader
from tests.hooks.support import WAITS
from tests.support import write


def events(host, folder, event, tool=None, given=None, **more):
    payload = {"hook_event_name": event, "cwd": str(folder), "tool_name": tool, "tool_input": given} | more
    return events_of(HOSTS[host], payload, "/")


def swap(old, new, **more):
    return {"old_string": old, "new_string": new, **more}


@pytest.mark.parametrize(
    ("host", "tool", "before", "given", "after"),
    [
        ("claude", "Edit", b"a b\n", swap("b", "c"), b"a c\n"),
        ("claude", "Edit", b"a a\n", swap("a", "c"), None),
        ("claude", "Edit", b"a a\n", swap("a", "c", replace_all=True), b"c c\n"),
        ("claude", "Edit", b"a\nb\nc\n", swap("b", ""), b"a\nc\n"),
        ("claude", "Edit", b"a\r\nb\r\n", swap("a\nb", "a\nx\nb"), b"a\r\nx\r\nb\r\n"),
        ("claude", "Edit", b"\xef\xbb\xbf\xe9 a\n", swap("a", "b"), b"\xef\xbb\xbf\xe9 b\n"),
        ("claude", "Edit", None, swap("", "new"), b"new"),
        ("claude", "MultiEdit", b"a\n", {"edits": [swap("a", "b"), swap("b", "c")]}, b"c\n"),
        ("claude", "NotebookEdit", b"{}", {"new_source": "x"}, None),
        ("cursor", "Write", b"a\n", {"content": "é\n"}, "é\n".encode()),
        ("gemini", "write_file", b"a\r\n", {"content": "b\n"}, b"b\r\n"),
        ("gemini", "replace", b"a a\n", swap("a", "b", allow_multiple=True), b"b b\n"),
        ("gemini", "replace", b"a\n", swap("a\n", "b"), b"b\n"),
        (
            "gemini",
            "replace",
            b"x\n  if a:\n    b\n",
            swap("if a:\n b", "if c:\n  d"),
            b"x\n  if c:\n    d\n",
        ),
        ("gemini", "replace", b"a\n", swap("nothing like it", "b"), None),
    ],
)
def test_an_edit_becomes_the_bytes_that_it_would_leave(tmp_path, host, tool, before, given, after):
    write(tmp_path, {} if before is None else {"f": before})
    (event,) = events(host, tmp_path, HOSTS[host].before_tool, tool, {"file_path": "f", **given})
    assert event.moment is Moment.BEFORE_EDIT
    assert [(each.path, each.content) for each in event.files] == [(str(tmp_path / "f"), after)]


def test_files_that_a_shell_command_prints_are_reads(tmp_path):
    write(tmp_path, {"a b.py": "", "c.py": "", "d.py": ""})
    command = "sed -n '1,20p' 'a b.py' && nl -ba c.py | head; rm d.py"
    read, after = events("codex", tmp_path, "PostToolUse", "Bash", {"command": command})
    assert [each.path for each in read.files] == [str(tmp_path / "a b.py"), str(tmp_path / "c.py")]
    assert (read.moment, after.moment) == (Moment.READ, Moment.AFTER_SHELL)


@pytest.mark.parametrize("flag", ["review_only", "tool_target_is_remote"])
def test_a_codex_call_that_changes_no_local_file_is_no_event(tmp_path, flag):
    assert events("codex", tmp_path, "PreToolUse", **HOSTS["codex"].sample("f", "x"), **{flag: True}) == []


def test_news_waits_where_the_host_would_drop_it(tmp_path):
    assert not events("gemini", tmp_path, "BeforeTool", "run_shell_command", {})[0].can_tell
    assert events("claude", tmp_path, "Stop")[0].can_tell
    assert not events("claude", tmp_path, "Stop", stop_hook_active=True)[0].can_tell
    assert not events("cursor", tmp_path, "stop", loop_count=1)[0].can_tell


def test_subagents_of_one_session_are_told_apart(tmp_path):
    (event,) = events("claude", tmp_path, "SubagentStart", session_id="s", agent_id="child")
    assert (event.session, event.subagent) == ("s", "child")


@pytest.mark.parametrize("host", ["claude", "codex"])
@pytest.mark.parametrize("identity", [{"agent_id": "child"}, {"agent_id": ""}, {}])
def test_the_end_of_a_subagent_always_names_one(tmp_path, host, identity):
    (event,) = events(host, tmp_path, "SubagentStop", session_id="s", **identity)
    assert event.moment is Moment.STOP and event.subagent


@pytest.mark.parametrize(
    ("host", "name"), [("claude", "Stop"), ("codex", "Stop"), ("cursor", "stop"), ("gemini", "AfterAgent")]
)
def test_the_end_of_the_main_sessions_turn_names_no_subagent(tmp_path, host, name):
    (event,) = events(host, tmp_path, name, session_id="s", agent_type="reviewer")  # as with `claude --agent`
    assert event.moment is Moment.STOP and not event.subagent


@pytest.mark.parametrize(("host", "sent"), WAITS)
def test_a_prompt_or_a_question_needs_input(tmp_path, host, sent):
    (event,) = events_of(HOSTS[host], {"cwd": str(tmp_path), **sent}, "/")
    assert (event.moment, event.can_tell, event.files) == (Moment.NEEDS_INPUT, False, ())
    assert {(sent["hook_event_name"], None), (sent["hook_event_name"], sent.get("tool_name"))} & set(
        HOSTS[host].hooks
    )


def test_other_notifications_and_an_answered_question_need_no_input(tmp_path):
    assert events("gemini", tmp_path, "Notification", notification_type="Other") == []
    assert events("codex", tmp_path, "PostToolUse", "request_user_input", {}) == []


def test_any_payload_gives_events_or_a_plain_error(tmp_path):
    write(tmp_path, {"f": "a\n"})
    junk = [
        None,
        True,
        1.5,
        "",
        "a",
        "f",
        ".",
        "\0",
        "\ud800",
        "x" * 5000,
        "cat 'f",
        [],
        [1],
        ["a"],
        {},
        [{}],
    ]
    outcomes = set()
    for seed in range(3000):
        rng = random.Random(seed)
        adapter = rng.choice(list(HOSTS.values()))
        given = {"file_path": "f", "content": "b", "command": "cat f", **swap("a", "b")}
        payload = {
            "hook_event_name": rng.choice(adapter.hooks)[0],
            "tool_name": rng.choice([*adapter.edit_tools, *adapter.shell_tools, *adapter.read_tools]),
            "cwd": str(tmp_path),
            "tool_input": given,
        }
        for part in rng.choices([payload, given], k=3):
            part[rng.choice([*part, "edits", "workspace_roots", "session_id", "prompt"])] = rng.choice(junk)
        text = json.dumps(payload)
        text = rng.choice([text] * 8 + [text[: rng.randrange(len(text))], "[" * 100_000])
        try:
            outcomes |= {
                event.moment
                for event in events_of(adapter, translated(adapter, parse_payload(text)), str(tmp_path))
            }
        except InterlockError as error:
            outcomes.add(error.code)
    assert outcomes == {*Moment, "invalid-input"}


def test_a_read_follows_cd_and_an_edit_in_place_is_no_read(tmp_path):
    write(tmp_path, {"src/a.py": "", "src/b.py": "", "a.py": ""})
    command = "cd src && sed -Ei s/a/b/ b.py; sed 's/;//' b; cat a.py"
    read, _ = events("codex", tmp_path, "PostToolUse", "Bash", {"command": command})
    assert [each.path for each in read.files] == [str(tmp_path / "src/a.py")]


def test_an_edit_that_would_cost_too_much_to_work_out_is_judged_afterwards(tmp_path):
    text = "".join(f"line {number}\n" for number in range(100_000))
    write(tmp_path, {"f": text})
    hunks = "@@\n+x\n" * 2000
    calls = [
        ("claude", "Edit", swap("line", "x" * 200, replace_all=True)),
        ("claude", "MultiEdit", {"edits": [swap("line 99999", "line 99999")] * 1000}),
        ("claude", "Write", {"content": text * 16}),
        ("codex", "apply_patch", {"command": f"*** Update File: f\n{hunks}"}),
    ]
    for host, tool, given in calls:
        (event,) = events(host, tmp_path, "PreToolUse", tool, {"file_path": "f", **given})
        assert event.files == (Touch(str(tmp_path / "f")),), tool
    disk = FileReader(budget=len(text) + 1)
    assert [disk.read(str(tmp_path / "f")) for _ in range(3)] == [text, text, None]
