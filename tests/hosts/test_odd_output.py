"""Whatever a host prints, its report can be stored and its log shown."""

import json
import random

import pytest

from interlock import load
from interlock.codec import canonical, parse_json
from interlock_hosts.built_in import HOSTS
from interlock_hosts.driver import Job, Output, Report
from interlock_run.programs import _command
from interlock_run.settings import AgentSettings

# The union of what the hosts print. Each line has part of it, with some values replaced.
TOKENS = dict.fromkeys(["input_tokens", "inputTokens", "total_tokens", "input"], 5)
ERROR = {"message": "No", "name": "E", "data": {"message": "No", "statusCode": 429}}
BLOCKS = [{"type": "text", "text": "Hi"}, {"type": "tool_use", "name": "Edit", "input": {"path": "a"}}]
EVENT = {
    **dict.fromkeys(["session", "session_id", "sessionID", "thread_id", "content", "result"], "s1"),
    **dict.fromkeys(["cost_usd", "total_cost_usd", "tokens"], 0.5),
    **dict.fromkeys(["usage", "stats"], TOKENS),
    "problem": "failed",
    "role": "assistant",
    "status": "error",
    "subtype": "started",
    "is_error": True,
    "error": ERROR,
    "modelUsage": {"m": TOKENS},
    "message": {"id": "m", "usage": TOKENS, "content": [*BLOCKS, {"type": "tool_result", "is_error": True}]},
    "item": {"type": "file_change", "changes": [{"kind": "add", "path": "a"}]},
    "part": {"text": "Hi", "tool": "edit", "cost": 0.5, "tokens": TOKENS, "state": {"error": "No"}},
    "data": {"content": "Hi", "toolName": "edit", "error": ERROR, "message": "No", "statusCode": 401},
    "tool_call": {"editToolCall": {"args": {"path": "a"}}},
}
TYPES = """assistant result thread.started item.completed turn.completed turn.failed init message tool_use
    tool_result tool_call text step_finish error assistant.message tool.execution_complete session.error"""
ODD = [None, True, -1, 10**400, float("nan"), float("inf"), "", "a\0b", "\ud800", "é" * 3000, [], [[]], {}]


def spoilt(rng, value):
    if rng.random() < 0.15:
        return rng.choice(ODD)
    if isinstance(value, dict):
        return {key: spoilt(rng, each) for key, each in value.items() if rng.random() < 0.8}
    return [spoilt(rng, each) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", [*HOSTS, "a program"])
def test_any_output_gives_a_report(tmp_path, name):
    own = _command(name, AgentSettings(start=("agent",)), tmp_path)
    driver, rng, report, spent = HOSTS.get(name, own).driver, random.Random(1), Report(), 0
    for _ in range(100):
        events = [spoilt(rng, EVENT | {"type": rng.choice(TYPES.split())}) for _ in range(4)]
        lines = [json.dumps(each)[: rng.choice([None, None, None, 40])] + "\n" for each in events]
        job = Job(prompt="Do it", worktree=tmp_path, folder=tmp_path, previous=report)
        report = driver.report(job, Output(lines, "error: No", rng.choice([0, 1, None, -9])))
        assert load(parse_json(canonical(report), name), Report).tokens == report.tokens
        assert report.session.isprintable(), "it becomes an argument"
        assert (report.tokens or 0) >= spent and all(isinstance(driver.describe(x), str) for x in lines)
        spent = report.tokens or 0
