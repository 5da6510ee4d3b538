"""Pairs that merge but fail together are typed through the hook while `watch` runs. Is an agent told in time?

The pairs are those that `land` refused as failed in a run of `cooperbench.py --json OUTCOMES`. Both agents
end their turn, and neither is ready. Once watch reports a failure, each makes one tool call. The pair is
*told* if a reply names a failing test and the other agent. Afterwards `land` must still refuse one of them.

    python benchmarks/queue_pairs.py OUTCOMES DATASET TASK=CLONE... --check 'python -m pytest -x -q {tests}'
"""

import argparse
import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

import pairs
from cooperbench import OWN, PATCHES
from interlock import Plane
from queues import Meter, Watched
from support import ENV, git, table
from typed_pairs import keystrokes, type_in

WAIT = 300  # seconds
TOLD, DENIED, UNTOLD, ALONE = "told", "denied at an edit", "not told", "one fails alone"


def type_both(task: pairs.Task, queue: Watched, agents: dict[str, str]) -> bool:
    """Whether every edit was admitted."""
    typing = (
        [(queue.worktrees[name], *each) for each in keystrokes(queue.repository, task.base, feature, 3)]
        for name, feature in agents.items()
    )
    strokes = filter(None, (stroke for turn in zip_longest(*typing) for stroke in turn))
    with Plane.open(repo=queue.repository) as plane:
        return all(type_in(plane, *stroke)[0] for stroke in strokes)


def first_word(queue: Watched, names: Sequence[str]) -> str:
    """The reply to an agent's next tool call, if it names a failing test and the other agent."""
    deadline = time.monotonic() + WAIT
    for name in names:
        if '"block"' in queue.hook(name, "Stop"):  # the host goes on with the turn, and then ends it again
            queue.hook(name, "Stop", stop_hook_active=True)
    while time.monotonic() < deadline and not any(each["event"] == "failed" for each in queue.events):
        time.sleep(0.1)
    call = {"tool_name": "Bash", "tool_input": {"command": "ls"}}
    for name, other in (names, names[::-1]):
        said = "".join(queue.hook(name, event, **call) for event in ("PreToolUse", "PostToolUse"))
        if re.search(r"\.py::\w+", said) and f"only with the change by {other}" in said:
            return said
    return ""


def replay(task: pairs.Task, pair: Sequence[str], check: str) -> tuple[str, float | str]:
    with tempfile.TemporaryDirectory(prefix="interlock-benchmark-") as scratch:
        repository = pairs.prepare(task, Path(scratch).resolve() / "repo", PATCHES[OWN])
        meter = Meter(repository.parent / "meter", pairs.command_for(check, task.test_files(pair)))
        queue, agents = Watched(repository, meter), dict(zip(("first", "second"), pair, strict=True))
        tip = git(repository, "rev-parse", "main")
        with queue.watching():
            for name in agents:
                queue.start(name)
            if not type_both(task, queue, agents):
                return DENIED, ""
            began = time.monotonic()
            said = first_word(queue, list(agents))
            seconds = time.monotonic() - began
        print(task.name, *pair, said[:600] or queue.events, file=sys.stderr, flush=True)
        if git(repository, "rev-parse", "main") != tip:
            raise SystemExit(f"{task.name}: watch landed some of {pair}, which was not ready")
        results = queue.call("land", *agents, "--allow", "weaker-tests")["results"]
        if not (failed := [each for each in results if each["result"] == "failed"]):
            raise SystemExit(f"{task.name}: {pair} does not fail: {results}")
        return (TOLD, seconds) if said else (UNTOLD if failed[0]["fails_with"] else ALONE, "")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("outcomes", type=Path, help="what `cooperbench.py --json` wrote")
    pairs.add_arguments(parser)
    parser.add_argument("--jobs", type=int, default=1, help="how many pairs to type at once")
    arguments = parser.parse_args()
    if not arguments.check:
        parser.error("--check is required")
    os.environ.update(ENV)
    tasks = {task.name: task for task in pairs.tasks_of(arguments)}
    cases = [
        (tasks[each["task"]], each["features"])
        for each in json.loads(arguments.outcomes.read_text())
        if each["task"] in tasks and each["way"] == OWN and "failed" in each["landing"]["results"]
    ]
    if not cases:
        parser.error(f"{arguments.outcomes} has no pair of these tasks that failed")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        found = list(pool.map(lambda case: replay(*case, arguments.check), cases))
    rows = [(task.name, " + ".join(pair), *each) for (task, pair), each in zip(cases, found, strict=True)]
    table(("task", "pair", "outcome", "seconds after the turns ended"), rows)
    outcomes = [outcome for outcome, _ in found if outcome != ALONE]
    print(f"Told before landing: {len(outcomes) - outcomes.count(UNTOLD)} of {len(outcomes)}")
    sys.exit(UNTOLD in outcomes)


if __name__ == "__main__":
    main()
