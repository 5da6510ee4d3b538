"""Whole commands, from process start to exit, beside claim-plane's."""

import argparse
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support import OUR_BIN, Run, git, median_ms, modules, repository, run, table

ROUNDS = 25
CHECKS = {"admit": "allowed", "context": "permissions", "verify-git": "clean"}
THEIRS, ALONE, SERVED = "claim-plane", "no server", "server up"
GOALS = {ALONE: {"admit": 0.8, "context": 0.8, "verify-git": 0.7}, SERVED: dict.fromkeys(CHECKS, 2)}


@contextmanager
def server(folder: Path) -> Iterator[None]:
    payload = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(folder)}
    run([OUR_BIN / "interlock-hook", "claude"], folder, stdin=json.dumps(payload))
    try:
        yield
        run([OUR_BIN / "interlock-hook", "--pid"], folder)  # it must have run all along
    finally:
        run([OUR_BIN / "interlock-hook", "--stop"], folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claim_plane", type=Path, help="the folder that holds the claim-plane executable")
    theirs = parser.parse_args().claim_plane.absolute() / "claim-plane"
    runs: dict[tuple[str, str], list[Run]] = {}
    files = modules(200)
    with repository(files) as folder, server(folder):
        tools = {
            THEIRS: [theirs, "--db", folder.parent / "theirs.db"],
            ALONE: [
                OUR_BIN / "interlock",
                "--db",
                folder.parent / "ours.db",
            ],  # a server has only its own store
            SERVED: [OUR_BIN / "interlock"],
        }
        base, request = git(folder, "rev-parse", "HEAD"), folder.parent / "intent.json"
        for n, path in enumerate(list(files)[: ROUNDS + 1]):
            operations = [{"access": "write", "kind": "file", "identifier": path}]
            intent = {"intent_id": f"i{n}", "owner": "o", "base_revision": base, "operations": operations}
            request.write_text(json.dumps(intent))
            (folder / path).write_text(files[path] + "\n\ndef added():\n    pass\n")
            for verb, key in CHECKS.items():
                for tool, command in tools.items():
                    done = run([*command, verb, request if verb == "admit" else f"i{n}"], folder)
                    assert json.loads(done.out)[key]
                    runs.setdefault((verb, tool), []).append(done)
            (folder / path).write_text(files[path])

    def row(verb: str, tool: str) -> list[object]:
        warm = [runs[verb, each][1:] for each in (THEIRS, tool)]
        slow, fast = (median_ms([each.seconds for each in side]) for side in warm)
        peaks = (max(each.peak_mb for each in side) for side in warm)
        return [f"`{verb}`, {tool}", slow, fast, slow / fast, GOALS[tool][verb], *peaks]

    head = ("claim-plane, ms", "Interlock, ms", "speed ratio", "goal", "claim-plane, MB", "Interlock, MB")
    table(["command", *head], [row(verb, tool) for tool in GOALS for verb in CHECKS])


if __name__ == "__main__":
    main()
