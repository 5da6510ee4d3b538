"""Whole commands, from process start to exit, beside claim-plane's."""

import argparse
import json
from pathlib import Path

from support import OUR_BIN, Run, git, median_ms, modules, repository, run, table

ROUNDS = 25
CHECKS = {"admit": "allowed", "context": "permissions", "verify-git": "clean"}
GOALS = {"admit": 0.8, "context": 0.8, "verify-git": 0.7}  # the least speed ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claim_plane", type=Path, help="the folder that holds the claim-plane executable")
    tools = [parser.parse_args().claim_plane.absolute() / "claim-plane", OUR_BIN / "interlock"]
    runs: dict[tuple[str, Path], list[Run]] = {}
    files = modules(200)
    with repository(files) as folder:
        base, request = git(folder, "rev-parse", "HEAD"), folder.parent / "intent.json"
        for n, path in enumerate(list(files)[: ROUNDS + 1]):
            operations = [{"access": "write", "kind": "file", "identifier": path}]
            request.write_text(
                json.dumps(
                    {"intent_id": f"i{n}", "owner": "o", "base_revision": base, "operations": operations}
                )
            )
            (folder / path).write_text(files[path] + "\n\ndef added():\n    pass\n")
            for verb, key in CHECKS.items():
                for tool in tools:
                    argument = request if verb == "admit" else f"i{n}"
                    done = run([tool, "--db", folder.parent / f"{tool.name}.db", verb, argument], folder)
                    assert json.loads(done.out)[key]
                    runs.setdefault((verb, tool), []).append(done)
            (folder / path).write_text(files[path])
    rows = []
    for verb in CHECKS:
        warm = [runs[verb, tool][1:] for tool in tools]
        theirs, ours = (median_ms([each.seconds for each in side]) for side in warm)
        rows.append(
            [
                f"`{verb}`",
                theirs,
                ours,
                theirs / ours,
                GOALS[verb],
                *(max(r.peak_mb for r in side) for side in warm),
            ]
        )
    table(
        [
            "command",
            "claim-plane, ms",
            "Interlock, ms",
            "speed ratio",
            "goal",
            "claim-plane, MB",
            "Interlock, MB",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
