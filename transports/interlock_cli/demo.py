"""A tour that drives the real commands on a scratch repository."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from interlock.errors import InterlockError
from interlock.operations import Param, operation
from interlock.plane import Plane

CART = '''\
def total(prices):
    """Add up a basket."""
    amount = sum(prices)
    return round(amount, 2)
'''
TEST = """\
import unittest

from cart import total


class Total(unittest.TestCase):
    def test_it(self):
        self.assertEqual({call}, {result})
"""
FEATURES = {"discount": "amount -= amount * discount", "shipping": "amount += shipping"}
EXAMPLES = {"discount": ("total([10], discount=0.2)", 8), "shipping": ("total([10], shipping=3)", 13)}
TASKS = """\
- Add a tax to a total
  - name: tax
- Count the items in a basket
  - name: count
- Print a receipt, with the tax
  - name: receipt
  - after: tax
"""
# It stands in for Claude Code or Codex. Its first try at the tax is wrong.
SCRIPTED_AGENT = """\
echo "(A script plays this agent. No model is called.)"
case "$INTERLOCK_AGENT $1" in
  "tax Your work did not land"*) code="return total * 1.5" check="tax(10), 15" ;;
  tax*) code="return total * 0.5" check="tax(10), 15" ;;
  count*) code="return len(total)" check="count([4, 5]), 2" ;;
  receipt*) code="from tax import tax; return f'Due: {tax(total)}'" check="receipt(10), 'Due: 15.0'" ;;
esac
printf 'def %s(total):\\n    %s\\n' "$INTERLOCK_AGENT" "$code" > "$INTERLOCK_AGENT.py"
sed "s/cart import total/$INTERLOCK_AGENT import $INTERLOCK_AGENT/; s/total(.*/$check)/" test_cart.py \\
  > "test_$INTERLOCK_AGENT.py"
echo "I wrote $INTERLOCK_AGENT.py and its test."
"""


class _Tour:
    def __init__(self, folder: Path) -> None:
        self.repo = folder / "shop"
        self.worktrees: dict[str, Path] = {}
        # Nothing of the user's git or Interlock set-up may reach the scratch repository, nor the reverse.
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "INTERLOCK_"))}
        self.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

    def run(self, *words: str, expect: int = 0) -> str:
        command = [sys.executable, "-m", *words] if words[0] == "interlock" else words
        done = subprocess.run(
            command,
            cwd=self.repo,
            env=self.env,
            input="",
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        if done.returncode != expect:
            message = f"`{shlex.join(words)}` exited with {done.returncode}, not {expect}:\n{done.stdout}"
            raise InterlockError(
                message, hint="Run `interlock doctor` in a repository to check this installation."
            )
        return done.stdout

    def show(self, *words: str, expect: int = 0) -> str:
        return f"$ {shlex.join(words)}\n{self.run(*words, expect=expect)}"

    def set_up(self) -> None:
        (self.repo / "docs").mkdir(parents=True)
        (self.repo / "cart.py").write_text(CART)
        (self.repo / "test_cart.py").write_text(TEST.format(call="total([1, 2])", result=3))
        (self.repo / "docs" / "guide.md").write_text("# Shop\n")
        (self.repo.parent / "tasks.md").write_text(TASKS)
        (script := self.repo.parent / "scripted-agent.sh").write_text(SCRIPTED_AGENT)
        test = json.dumps(shlex.join([sys.executable, "-B", "-m", "unittest"]), ensure_ascii=False)
        agent = json.dumps(["sh", str(script), "{prompt}"], ensure_ascii=False)
        (self.repo / ".interlock.toml").write_text(
            f"test = {test}\n\n[run.agents.scripted]\nstart = {agent}\nresume = {agent}\n", "utf-8"
        )
        for step in (
            "init -b main",
            "config user.name Demo",
            "config user.email demo@example.invalid",
            "add .",
            "commit -m Start",
        ):
            self.run("git", *step.split())

    def start(self, name: str, *options: str) -> str:
        shown = self.show("interlock", "start", name, *options)
        listed = self.run("git", "worktree", "list", "--porcelain").splitlines()
        self.worktrees[name] = next(
            Path(line[9:]) for line in listed if line.startswith("worktree ") and line.endswith(name)
        )
        return shown

    def edit(self, name: str, file: str, text: str, *, admitted: bool = True) -> str:
        """Write a file as a coding agent would: its host asks the hook first, and reports back after."""
        path = self.worktrees[name] / file
        call = {
            "cwd": str(path.parent),
            "session_id": name,
            "tool_name": "Write",
            "tool_input": {"file_path": str(path), "content": text},
        }
        told = []
        for event in ("PreToolUse", "PostToolUse"):
            reply = self.run("interlock", "hook", "claude", json.dumps(call | {"hook_event_name": event}))
            said = json.loads(reply.strip() or "{}").get("hookSpecificOutput", {})
            denial = said.get("permissionDecisionReason")
            if bool(denial) == admitted:
                raise InterlockError(f"the hook gave {name} the wrong answer for {file}: {reply}")
            if denial:
                return f"[{name}] edits {file}, and is denied:\n{denial}"
            path.write_text(text)
            told += said.get("additionalContext", "").splitlines()
        return "\n  ".join([f"[{name}] edits {file}", *told])


def _steps(tour: _Tour) -> Iterator[str]:
    tour.set_up()
    yield "# Three agents start, each in its own worktree. One reserves the docs."
    yield tour.start("discount", "--task", "Take a discount off the total")
    yield tour.start("shipping", "--task", "Add shipping to the total")
    yield tour.start("docs", "--scope", "docs/**")
    yield "\n# A fourth asks for a file that is reserved, and is refused."
    yield tour.show("interlock", "start", "rewrite", "--scope", "docs/guide.md", expect=2)
    yield "\n# Two agents change the same lines of total(). Git could not merge this."
    for name, statement in FEATURES.items():
        source = CART.replace("(prices):", f"(prices, {name}=0):").replace(
            "    return", f"    {statement}\n    return"
        )
        yield tour.edit(name, "cart.py", source)
        yield tour.edit(
            name, f"test_{name}.py", TEST.format(call=EXAMPLES[name][0], result=EXAMPLES[name][1])
        )
    yield tour.edit("docs", "docs/guide.md", "# Shop\n\nA total may have a discount and shipping.\n")
    yield "\n# A real conflict is caught at the edit, not at the merge."
    ours, theirs = ((tour.worktrees[name] / "cart.py").read_text() for name in FEATURES)
    yield tour.edit("discount", "cart.py", ours.replace("amount, 2", "amount, 1"))
    yield tour.edit("shipping", "cart.py", theirs.replace("amount, 2", "amount, 3"), admitted=False)
    yield "\n" + tour.show("interlock", "status")
    yield "\n# All three are merged, tested together, and only then put on main."
    yield tour.show("interlock", "land", "discount", "shipping", "docs")
    yield "\n" + tour.show("git", "show", "main:cart.py")
    yield "\n# `run` does all that from a list of tasks, and takes a failure back to its agent."
    yield "# The agent here is scripted: a shell script stands in for Claude Code or Codex, with no model."
    yield tour.show("cat", "../tasks.md")
    yield tour.show("interlock", "run", "--tasks", "../tasks.md", "--agent", "scripted")


@operation(section="Everyday", operator=True)
def demo(
    plane: Plane, *, keep: Annotated[bool, Param("Keep the scratch repository.")] = False
) -> Iterator[str]:
    """Take a tour on a scratch repository: agents start and land, by hand and then through `run`."""
    folder = Path(tempfile.mkdtemp(prefix="interlock-demo-")).resolve()
    try:
        yield from _steps(_Tour(folder))
        yield (
            f"\nThe repository is in {folder}."
            if keep
            else "\nNext: run `interlock init` in a repository of your own."
        )
    finally:
        if not keep:
            shutil.rmtree(folder)
