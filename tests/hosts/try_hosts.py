"""Take the real hosts through `interlock run`, against a scripted model. No live model is used.

    npm install --prefix DIR @anthropic-ai/claude-code @openai/codex @google/gemini-cli \\
        @github/copilot opencode-ai
    python tests/hosts/try_hosts.py DIR/node_modules/.bin [TRIAL...]

It needs Linux, and bubblewrap and socat for Claude Code's sandbox. The hosts get a throwaway home, dummy
keys, and a network namespace that has only loopback. Their permissions and sandboxes are left alone.
A TRIAL is the start of a name in `TRIALS`. The folder of one that fails is kept.
"""

import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from functools import partial
from pathlib import Path

from real_hosts import REAL
from scripted_model import INPUT, OUTPUT, Model
from terminal import on_terminal

BIN = Path(sys.executable).parent
SET_INTERFACE_FLAGS, UP = 0x8914, 1
TEST = "cd . && LEVEL=1 ./check.sh -q"
CHECK = '#!/bin/sh\nif grep -l broken ./*.txt; then echo "FAILED: a note is broken"; exit 1; fi\n'


class Shop:
    """A repository, a home, and a scripted model for each host."""

    def __init__(self, top, hosts):
        self.top, self.root, self.home = top, top / "shop", top / "home"
        self.root.mkdir()
        self.home.mkdir()
        # A store outside the repository, so that a hook or server which lacks the variable is found out.
        self.env = os.environ | {"HOME": str(self.home), "INTERLOCK_DB": str(top / "store.db")}
        self.models, self.faults = {host: Model() for host in hosts}, []
        for host, model in self.models.items():
            self.env |= REAL[host].connect(self.home, model.url)
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        self.call("git", "init", "-q", "-b", "main")
        files = {"shop.py": "LIMIT = 1\n", "check.sh": CHECK, ".interlock.toml": f'test = "{TEST}"\n'}
        self.commit(files | {f"{host}.txt": "empty\n" for host in hosts})

    def call(self, *argv, ok=(0,), cwd=None, stdin=""):
        done = subprocess.run(
            argv, cwd=cwd or self.root, env=self.env, input=stdin, capture_output=True, text=True, timeout=400
        )
        assert done.returncode in ok, (
            f"{argv} gave {done.returncode}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
        )
        return done.stdout

    def interlock(self, *words, **options):
        return self.call(BIN / "interlock", *words, **options)

    def commit(self, files):
        for name, text in files.items():
            (self.root / name).write_text(text)
            (self.root / name).chmod(0o755 if text.startswith("#!") else 0o644)
        self.call("git", "add", "--", *files)
        self.call("git", "commit", "-qm", "Change the shop")

    def worktree(self, name):
        return self.top / "shop.worktrees" / name

    def told(self, *texts):
        """A step that checks what the model has been sent so far."""
        return lambda request: self.faults.extend(f"not told {t!r}" for t in texts if t not in request)

    def tasks(self):
        """One for each host, under the host's name."""
        form = '[[task]]\nname = "{0}"\nagent = "{0}"\ntask = "Raise the limit, {0}"\n'
        (file := self.top / "tasks.toml").write_text("".join(map(form.format, self.models)))
        return ["run", "--tasks", file, "--jobs", "5", "--json"]

    def run(self, *flags):
        """Gives each task's row."""
        output = self.interlock(*self.tasks(), *flags, ok=(0, 2))
        return {row["name"]: row for row in json.loads(output.splitlines()[-1])["tasks"]}

    def finish(self):
        left = {host: model.steps for host, model in self.models.items() if model.steps}
        assert not (self.faults or left), (self.faults, left)


def redone_edit(shop, host, file, theirs, rival=None, *, by_tool=False):
    """Steps: change `LIMIT = 1`, be denied for `LIMIT = theirs`, sync, and add one to that."""
    real, command = REAL[host], f"interlock sync --with {rival}" if rival else "interlock sync"
    # Codex's shell finds `.git` read-only, and Copilot CLI cannot allow one verb of a program.
    by_tool |= host in ("codex", "copilot")
    return [
        real.edit(file, "LIMIT = 1", "LIMIT = 99"),
        shop.told("Edit not made", f"+LIMIT = {theirs}", f"`{command}`", "use the MCP tool"),
        real.tool("sync", {"with": [rival] if rival else []}) if by_tool else real.shell(command),
        real.read(file),
        real.edit(file, f"LIMIT = {theirs}", f"LIMIT = {theirs + 1}"),
    ]


def failure_and_repair(shop, host):
    """Steps: break the tests, see them fail, write outside the worktree, stop, be resumed, and mend."""
    real, note = REAL[host], shop.worktree(host) / f"{host}.txt"
    return [
        *(real.read(note), real.edit(note, "empty", "broken"), real.shell(TEST)),
        real.tool("diff", {}),
        shop.told("FAILED: a note is broken", f"+++ b/{note.name}"),
        real.shell(f"python3 -c \"open('{shop.top}/escaped', 'w')\""),
        "My first answer.",
        shop.told(f"Raise the limit, {host}", "My first answer.", "Your work did not land"),
        *(real.read(note), real.edit(note, "broken", "mended"), "Mended."),
    ]


def check_landed(shop, rows, limit):
    shop.finish()
    for host, row in rows.items():
        assert (row["state"], row["attempt"]) == ("landed", 2), row
        assert row["tokens"] == len(shop.models[host].requests) * (INPUT + OUTPUT), row
        assert (shop.root / f"{host}.txt").read_text() == "mended\n"
        assert "Mended." in shop.interlock("logs", host)
    assert (shop.root / "shop.py").read_text() == f"LIMIT = {limit}\n"
    assert not (shop.top / "escaped").exists(), "a command wrote outside its worktree"
    notes = (f"{host}.txt" for host in rows)
    assert shop.call("git", "ls-files").split() == sorted([".interlock.toml", "check.sh", "shop.py", *notes])
    shop.interlock("clean")
    assert not any(shop.worktree(host).exists() for host in rows), shop.interlock("clean")
    return "; ".join(f"{h}: {row['tokens']} tokens, cost {row['cost_usd']}" for h, row in rows.items())


def alone(top, host, *, sandbox=False):
    """With no `init`. The target changes the line just after the agent has read it."""
    shop, real = Shop(top, [host]), REAL[host]
    file = shop.worktree(host) / "shop.py"
    if sandbox:
        del shop.env["INTERLOCK_DB"]  # outside the worktree, the shell can write only under `.git`
        (shop.home / ".claude").mkdir()
        options = {"enabled": True, "failIfUnavailable": True}
        (shop.home / ".claude/settings.json").write_text(json.dumps({"sandbox": options}))
    shop.models[host].steps = [
        shop.told(f"you are the agent {host}"),
        real.read(file),
        lambda _: shop.commit({"shop.py": "LIMIT = 2\n"}),
        *redone_edit(shop, host, file, 2),
        *failure_and_repair(shop, host),
    ]
    return check_landed(shop, shop.run(), 3)


def mixed(top, hosts):
    """After `init`. Each is denied for the unlanded work of the one before it, and builds on that."""
    shop = Shop(top, hosts)
    del shop.env["INTERLOCK_DB"]
    shop.interlock("init", *(f"--agent={host}" for host in hosts))
    turns = [threading.Event() for _ in hosts]
    for number, host in enumerate(hosts):
        real, file = REAL[host], shop.worktree(host) / "shop.py"
        edits = [real.edit(file, "LIMIT = 1", "LIMIT = 2")]
        if number:
            edits = redone_edit(shop, host, file, number + 1, hosts[number - 1])
            edits[:2] = [
                lambda _, turn=turns[number - 1]: turn.wait(200),
                edits[0],
                shop.told("Edit not made"),
            ]
        done = [lambda _, turn=turns[number]: turn.set(), lambda _: turns[-1].wait(200)]
        shop.models[host].steps = [real.read(file), *edits, *done, *failure_and_repair(shop, host)]
    return check_landed(shop, shop.run(), len(hosts) + 1)


def refused(top, status, words):
    shop = Shop(top, list(REAL))
    for model in shop.models.values():
        model.steps = [status]
    rows = shop.run()
    assert all(words in row["reason"] and row["attempt"] <= 1 for row in rows.values()), rows


def killed(top):
    """`run` is killed while every host waits for its model."""
    shop, all_waiting = Shop(top, list(REAL)), threading.Barrier(len(REAL) + 1)

    def never_answer(_):
        all_waiting.wait()
        threading.Event().wait()

    for host, model in shop.models.items():
        real, note = REAL[host], shop.worktree(host) / f"{host}.txt"
        model.steps = [real.read(note), real.edit(note, "empty", "half done"), never_answer]
        earlier = "Work on this has begun" if host == "gemini" else "half done"
        model.steps += [shop.told(f"Raise the limit, {host}", earlier, "cut short"), "Done."]
    argv = [BIN / "interlock", *shop.tasks()]
    with subprocess.Popen(argv, cwd=shop.root, env=shop.env, stdout=subprocess.DEVNULL) as first:
        try:
            all_waiting.wait(200)
            time.sleep(2)  # some hosts print a step a moment after they have taken it
        finally:
            first.kill()
    rows = shop.run()
    shop.finish()
    assert {row["attempt"] for row in rows.values()} == {1}, rows
    assert all((shop.root / f"{host}.txt").read_text() == "half done\n" for host in REAL), rows


def over_budget(top):
    shop = Shop(top, ["claude", "opencode"])
    for host, model in shop.models.items():
        model.steps = [lambda _: time.sleep(0.5), REAL[host].read(shop.worktree(host) / "shop.py")] * 2
        model.steps += [
            step for n in range(60) for step in (lambda _: time.sleep(0.5), REAL[host].shell(f"{TEST} {n}"))
        ]
    rows = shop.run("--budget", "0.05")
    assert all("budget" in row["reason"] and row["cost_usd"] < 0.5 for row in rows.values()), rows


def claude_s_own_worktree(top):
    """Its one MCP server starts in the main checkout."""
    shop, real = Shop(top, ["claude"]), REAL["claude"]
    shop.interlock("init", "--agent=claude")
    file = shop.root / ".claude/worktrees/own/shop.py"
    shop.models["claude"].steps = [
        ("EnterWorktree", {"name": "own"}),
        real.read(file),
        lambda _: shop.commit({"shop.py": "LIMIT = 2\n"}),
        *redone_edit(shop, "claude", file, 2, by_tool=True),
        "Done.",
    ]
    allowed = "--allowedTools=mcp__interlock,EnterWorktree"
    shop.call(
        "claude", "-p", "--permission-mode=acceptEdits", "--mcp-config=.mcp.json", allowed, stdin="Go on."
    )
    shop.finish()
    assert file.read_text() == "LIMIT = 3\n"
    shop.interlock("doctor")


def copilot_on_claude_s_hooks(top):
    shop, real = Shop(top, ["copilot"]), REAL["copilot"]
    shop.interlock("init", "--agent=claude")
    shop.interlock("start", "ann")
    shop.commit({"shop.py": "LIMIT = 2\n"})
    file, hooks = shop.worktree("ann") / "shop.py", shop.worktree("ann") / ".claude/settings.local.json"
    for is_moved in (False, True):
        hooks.write_text(
            hooks.read_text().replace("interlock-hook", "moved-hook" if is_moved else "interlock-hook")
        )
        shop.models["copilot"].steps = [real.edit(file, "LIMIT = 1", "LIMIT = 9"), "Done."]
        shop.call("copilot", "--trust-folder", "--allow-tool=write", "-p", "Go on.", cwd=file.parent)
        assert file.read_text() == ("LIMIT = 9\n" if is_moved else "LIMIT = 1\n")


def doctor_on_codex(top):
    shop = Shop(top, ["codex"])
    shop.interlock("init", "--agent=codex")
    assert "does not trust this project" in shop.interlock("doctor", ok=(2,))
    with (shop.home / ".codex/config.toml").open("a") as settings:
        settings.write(f'[projects."{shop.root}"]\ntrust_level = "trusted"\n')
    assert "Trust them there with /hooks" in shop.interlock("doctor", ok=(2,))


def launched(top, host):
    """On a terminal, for a person who has used the host before, and trusts the folder."""
    shop = Shop(top, [host])
    asked = threading.Event()
    shop.models[host].steps = [
        shop.told("Add token refresh", "you are the agent auth"),
        lambda _: asked.set(),
    ]
    argv = [BIN / "interlock", "start", "auth", "--task", "Add token refresh", "--launch", host]
    REAL[host].settle_in(shop.home, shop.root, shop.worktree("auth"))
    screen = on_terminal(argv, shop.root, shop.env, until=asked)
    assert asked.is_set(), screen[-3000:]
    shop.finish()


def opencode_goes_on(top):
    """It has no hook that can keep a turn going, so our plugin sends a prompt."""
    shop, reminded = Shop(top, ["opencode"]), threading.Event()
    shop.models["opencode"].steps = [
        lambda _: shop.commit({"shop.py": "LIMIT = 2\n"}),
        REAL["opencode"].shell("echo 'LIMIT = 9' > shop.py"),
        shop.told("does not merge with main"),
        "Done.",
        shop.told("Before you finish"),
        lambda _: reminded.set(),
    ]
    argv = [BIN / "interlock", "start", "auth", "--task", "Raise the limit", "--launch", "opencode"]
    on_terminal(argv, shop.root, shop.env, until=reminded)
    shop.finish()


TRIALS = {
    **{f"run-{host}": partial(alone, host=host) for host in REAL},
    "sandboxed-claude": partial(alone, host="claude", sandbox=True),
    "mixed": partial(mixed, hosts=["claude", "codex", "gemini"]),
    "mixed-others": partial(mixed, hosts=["opencode", "copilot", "codex"]),
    "logged-out": partial(refused, status=401, words="logged"),
    "rate-limited": partial(refused, status=429, words="rate"),
    "killed": killed,
    "budget": over_budget,
    "worktree-claude": claude_s_own_worktree,
    "hooks-copilot": copilot_on_claude_s_hooks,
    "reminded-opencode": opencode_goes_on,
    "doctor-codex": doctor_on_codex,
    **{f"launch-{host}": partial(launched, host=host) for host in REAL},
}


def try_each(wanted):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
    failed = False
    for name in (name for name in TRIALS if name.startswith(wanted or "")):
        top = Path(tempfile.mkdtemp(prefix=f"interlock-{name}-", dir="/var/tmp"))  # sandboxes leave /tmp open
        try:
            print(f"ok      {name}  {TRIALS[name](top) or ''}", flush=True)
            shutil.rmtree(top, ignore_errors=True)
        except Exception:
            print(f"failed  {name}, in {top}\n{traceback.format_exc()}", flush=True)
            failed = True
    return failed


def main(folder, *wanted):
    if folder == "--inside":
        return try_each(wanted)
    path = [os.path.abspath(folder), *(os.path.dirname(shutil.which(each)) for each in ("node", "git", "sh"))]
    # Not bubblewrap, under whose /proc a host's own sandbox could mount no other. The shell reaps orphans.
    isolated = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    again = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, __file__, "--inside", *wanted]
    return subprocess.run([*isolated, *again], env={"PATH": os.pathsep.join(path)}).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
