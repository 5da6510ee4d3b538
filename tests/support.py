"""Helpers that tests in every area share."""

import json
import subprocess
import sys
from pathlib import Path

from interlock import ChangeIntent, load

BASE = "a" * 40
BIN = Path(sys.executable).parent


def git(folder, *args):
    done = subprocess.run(["git", *args], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(folder, files):
    """Write text or bytes under `folder`; None deletes."""
    for name, content in files.items():
        path = Path(folder, name)
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())


def commit(folder, files, message="Change"):
    write(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")


def op(access, kind, identifier, **more):
    return {"access": access, "kind": kind, "identifier": identifier, **more}


def intent_data(name, *operations, base=BASE, **more):
    """An intent as JSON. An operation given as text is a write of that path."""
    operations = [op("write", "file", each) if isinstance(each, str) else each for each in operations]
    return {
        "intent_id": name,
        "owner": f"agent-{name}",
        "base_revision": base,
        "operations": operations,
    } | more


def intent(name, *operations, **more):
    return load(intent_data(name, *operations, **more), ChangeIntent)


def cli(folder, *args, stdin=None, env=None):
    """Run the real `interlock` executable. `.json` parses what it printed."""
    done = subprocess.run(
        [BIN / "interlock", *map(str, args)], cwd=folder, input=stdin, env=env, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr, done.stderr
    done.json = lambda: json.loads(done.stdout)
    return done
