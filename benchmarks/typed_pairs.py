"""Two agents type a CooperBench pair hunk by hunk, in turns, through the hook, and land it, tested by `true`.

A pair is *interrupted* when an edit is denied or an agent is told of a conflict, and typing stops there.
It is *surprised* when a landing is the first to find a conflict, which must never happen.

    python benchmarks/typed_pairs.py DATASET TASK=CLONE...
"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

import pairs
from interlock import Plane
from interlock_git.repo import open_repo
from interlock_git.text import is_binary, line_changes
from interlock_git.trees import diff
from interlock_merge.commits import merge_commits
from support import ENV, git, table

Keystroke = tuple[str, bytes | None]  # a file, as one more hunk leaves it
CONFLICT = re.compile(r"does not merge|now conflicts")


def keystrokes(repository: Path, base: str, feature: str, context: int) -> Iterator[Keystroke]:
    repo = open_repo(repository)
    for delta in diff(repo, base, feature):
        old, new = (repo.read(repo.commit(revision), delta.path) for revision in (base, feature))
        if old and new and not is_binary(old + new):
            before, after = old.split(b"\n"), new.split(b"\n")
            hunks = line_changes(old, new)
            for (start, removed, at, added), following in zip(hunks, hunks[1:], strict=False):  # noqa: RUF007
                if following[0] - start - removed > 2 * context:
                    yield delta.path, b"\n".join(after[: at + added - 1] + before[start + removed - 1 :])
        yield delta.path, new


def type_in(plane: Plane, worktree: Path, path: str, content: bytes | None) -> tuple[bool, str]:
    """Whether the write was made, and what the hook said around it."""
    file = worktree / path
    call = {"tool_name": "Bash", "tool_input": {"command": f"write or remove {path}"}}
    if content is not None and not is_binary(content):
        call = {"tool_name": "Write", "tool_input": {"file_path": str(file), "content": content.decode()}}

    def hook(event: str) -> str:
        payload = {"hook_event_name": event, "session_id": worktree.name, "cwd": str(worktree), **call}
        return str(plane.hook("claude", json.dumps(payload)))

    if '"deny"' in (said := hook("PreToolUse")):
        return False, said
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink() if content is None else file.write_bytes(content)
    return True, said + hook("PostToolUse")


def replay(task: pairs.Task, repository: Path, pair: Sequence[str], context: int) -> tuple[str, str]:
    pairs.start_over(task, repository)
    with Plane.open(repository.parent / f"{'-'.join(pair)}.db", repo=repository) as plane:
        names = [f"{feature}-with-{other}" for feature, other in (pair, pair[::-1])]
        worktrees = [Path(plane.start(name).path) for name in names]
        typing = (
            [(worktree, *stroke) for stroke in keystrokes(repository, task.base, feature, context)]
            for worktree, feature in zip(worktrees, pair, strict=True)
        )
        interruption, denied = "", False
        for stroke in filter(None, (stroke for turn in zip_longest(*typing) for stroke in turn)):
            made, said = type_in(plane, *stroke)
            if not made or CONFLICT.search(said):
                interruption, denied = said, not made
                break
        # After a denial, all that was admitted before it has to land as well.
        results = plane.land(names).results if denied or not interruption else []
        failed = [each for each in results if each.result not in ("landed", "nothing_to_land")]
        for worktree, feature in zip(worktrees, pair, strict=True):
            git(worktree, "add", "-A", "--force")
            if not interruption and git(worktree, "diff", "--cached", "--name-only", feature):
                raise SystemExit(f"{task.name}: typing did not reproduce {feature}")
            git(repository, "worktree", "remove", "--force", worktree)
        if failed:
            return "surprised", f"{failed[0].reason}\n{failed[0].details}"
        if not interruption:
            return "uninterrupted", ""
        whole = merge_commits(plane, *(git(repository, "rev-parse", feature) for feature in pair))
        return "interrupted" if whole.conflicts else "needlessly", interruption


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    pairs.add_arguments(parser)
    parser.add_argument("--context", type=int, default=3, help="as for diff; 0 types the smallest hunks")
    parser.add_argument("--reverse", action="store_true", help="the second feature types and lands first")
    arguments = parser.parse_args()
    os.environ.update(ENV)
    rows, total = [], Counter[str]()
    for task in pairs.tasks_of(arguments):
        counts = Counter[str]()
        with tempfile.TemporaryDirectory(prefix="interlock-benchmark-") as scratch:
            repository = pairs.prepare(task, Path(scratch).resolve() / "repo")
            (repository / ".interlock.toml").write_text('test = "true"\nland.allow = ["untested-merge"]\n')
            for pair in task.pairs():
                outcome, why = replay(
                    task, repository, pair[:: -1 if arguments.reverse else 1], arguments.context
                )
                counts[outcome] += 1
                print(f"{task.name}: {' + '.join(pair)} {outcome} {why[:600]}", file=sys.stderr, flush=True)
        rows.append((task.name, counts))
        total += counts
    head = (
        "task",
        "pairs",
        "never interrupted",
        "interrupted",
        "of those, would have merged once complete",
        "surprised",
    )
    cells = [
        (
            name,
            c.total(),
            c["uninterrupted"],
            c["interrupted"] + c["needlessly"],
            c["needlessly"],
            c["surprised"],
        )
        for name, c in (*rows, ("all", total))
    ]
    table(head, cells)
    print(f"Never interrupted: {total['uninterrupted'] / total.total():.1%}")
    sys.exit(bool(total["surprised"]))


if __name__ == "__main__":
    main()
