"""Commits that go on a branch, written as the repository asks: through its commit-msg hook, and signed."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from interlock.errors import InterlockError
from interlock.wording import CONTROLS
from interlock_git.history import message_of
from interlock_git.repo import Repo
from interlock_git.trees import commit_tree

AGENT_TRAILER, EVIDENCE_TRAILER = "Interlock-Agent", "Interlock-Evidence"
_TRAILER = re.compile(r"([\w-]+): ")

Trailers = Sequence[tuple[str, str]]  # each a key and its value


class MessageRefused(InterlockError):
    code = "message-refused"

    def __init__(self, message: str, output: str) -> None:
        subject = message.partition("\n")[0]
        self.reason, self.output = f"the commit-msg hook refuses the message {subject!r}", output
        super().__init__(f"{self.reason}\n{output}".strip(), hint="Give one that it accepts with -m.")


def signs(repo: Repo) -> bool:
    return repo.text("config", "--type=bool", "--default=false", "commit.gpgsign") == "true"


def is_signed(repo: Repo, commit: str) -> bool:
    """Whether it has a signature. That is not checked, which would take the signer's public key."""
    (found,) = repo.objects([commit])
    return found is not None and b"\ngpgsig" in found.content.partition(b"\n\n")[0]


def _split(message: str) -> tuple[str, list[str]]:
    """The text, and the lines of the last paragraph if they are all trailers."""
    text, _, last = message.strip().rpartition("\n\n")
    lines = last.split("\n")
    return (text, lines) if text and all(map(_TRAILER.match, lines)) else (message.strip(), [])


def trailer_keys(repo: Repo, commit: str) -> set[str]:
    return {line.partition(":")[0] for line in _split(message_of(repo, commit).decode(errors="replace"))[1]}


def with_trailers(message: str, trailers: Trailers, *, body: str = "") -> str:
    """They join the message's own trailers, as git reads only the last paragraph. `body` goes before that."""
    text, own = _split(CONTROLS.sub("", message))
    new = [f"{key}: {' '.join(value.split())}" for key, value in trailers]
    kept = [line for line in own if not line.startswith((f"{AGENT_TRAILER}:", f"{EVIDENCE_TRAILER}:"))]
    return CONTROLS.sub("", "\n\n".join(filter(None, [text, body, "\n".join(dict.fromkeys(kept + new))])))


def checked_message(repo: Repo, message: str) -> str:
    """The message as the commit-msg hook leaves it. Raises MessageRefused.

    The hook runs in the main checkout, as an agent may have changed its own copy of a tracked one.
    """
    if not os.access(repo.main.hooks_dir() / "commit-msg", os.X_OK):
        return message
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "COMMIT_EDITMSG")
        file.write_bytes(f"{message}\n".encode(errors="replace"))
        run = ("hook", "run", "commit-msg", "--", str(file))
        done = repo.main.run(*run, env={"GIT_EDITOR": ":"}, ok=range(256))
        left = file.read_bytes().decode(errors="replace").strip() if file.is_file() else ""
    if done.returncode or not left:
        output = CONTROLS.sub("", done.stderr.decode(errors="replace")).strip()[-2000:]
        raise MessageRefused(message, output if done.returncode else "It left the message empty.")
    return left


def write_commit(repo: Repo, tree: str, parents: Sequence[str], message: str, trailers: Trailers = ()) -> str:
    """Raises MessageRefused or SigningFailed. No ref moves."""
    checked = checked_message(repo, with_trailers(message, trailers))
    return commit_tree(repo, tree, parents, checked, sign=signs(repo))
