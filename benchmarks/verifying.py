"""`integrate` of four workers and `verify-git` with a `contract:` preserve, beside claim-plane.

Each tool gets its own repository and is timed as a whole process, in turn. The work differs in every round.
The first round is shown apart: Interlock then makes the checkout, and finds the contract, for later ones.
Memory is the peak of the largest one process.

    python benchmarks/verifying.py BIN [--files 3000] [--functions 40] [--rounds 2]
"""

import argparse
import json
from contextlib import ExitStack
from pathlib import Path

from support import ENV, OUR_BIN, Run, git, median_ms, module, repository, run, table, write

WORKERS = range(4)
LIBRARY = "src/library.py"
PRESERVE = "contract:Limiter::allow=allow(key: str, cost: int=1)->bool"
LIMITER = "class Limiter:\n    def allow(self, key: str, cost: int = 1) -> bool:\n        return True\n"


def path(number: int) -> str:
    return f"src/pkg{number // 50}/mod{number}.py"


class Subject:
    """One tool, with four admitted workers and a fifth that preserves a contract."""

    def __init__(self, program: Path, repo: Path) -> None:
        self.program, self.repo = program, repo
        self.base = git(repo, "rev-parse", "HEAD")
        for worker in WORKERS:
            self.admit(worker, acceptance=[f"grep -q edited {path(worker)}"])
        self.admit(4, preserves=[PRESERVE])

    def call(self, *args: object, ok: tuple[int, ...] = (0,)) -> tuple[dict, Run]:
        done = run([self.program, "--db", self.repo.parent / "plane.db", *args], self.repo, ok=ok)
        return json.loads(done.out), done

    def document(self, data: dict) -> Path:
        (file := self.repo.parent / "input.json").write_text(json.dumps(data))
        return file

    def admit(self, worker: int, **more: list[str]) -> None:
        git(self.repo, "worktree", "add", "-q", "--detach", f"../w{worker}")
        operations = [{"access": "write", "kind": "file", "identifier": path(worker)}]
        intent = {"intent_id": f"w{worker}", "owner": f"w{worker}", "base_revision": self.base}
        self.call("admit", self.document(intent | {"operations": operations} | more))

    def edit(self, worker: int, turn: int) -> str:
        text = (self.repo / path(worker)).read_text().replace("value + 3\n", f"value - {turn}  # edited\n")
        write(self.repo.parent / f"w{worker}", {path(worker): text})
        return text

    def integrate(self, turn: int) -> Run:
        texts = {path(worker): self.edit(worker, turn) for worker in WORKERS}
        spec = {
            "run_id": f"round{turn}",
            "base_repo": ".",
            "base_revision": self.base,
            "workers": [{"intent_id": f"w{n}", "repo_path": f"../w{n}"} for n in WORKERS],
            "integration_commands": [f"test $(cat {' '.join(texts)} | grep -c edited) = 4"],
        }
        result, done = self.call("integrate", self.document(spec))
        commit = result["result_commit"]
        assert git(self.repo, "diff", "--name-only", self.base, commit).split() == list(texts)
        assert all(git(self.repo, "show", f"{commit}:{name}") == text.strip() for name, text in texts.items())
        return done

    def verify(self, turn: int) -> Run:
        self.edit(4, turn)
        report, done = self.call("verify-git", "w4", "--repo", "../w4")
        assert report["clean"] and report["metrics"]["changed_files"] == 1
        return done

    def verify_broken(self, turn: int) -> Run:
        write(self.repo.parent / "w4", {LIBRARY: LIMITER.replace("= 1", f"= {turn + 2}")})
        report, done = self.call("verify-git", "w4", "--repo", "../w4", ok=(2,))
        assert "preserve_violation" in [finding["code"] for finding in report["findings"]]
        return done


def figures(pairs: list[list[Run]]) -> tuple[float, ...]:
    sides = list(zip(*pairs, strict=True))
    ours, theirs = (median_ms([done.seconds for done in side]) for side in sides)
    return ours, theirs, theirs / ours, *(max(done.peak_mb for done in side) for side in sides)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("claim_plane", type=Path, help="the folder of its executables")
    parser.add_argument("--files", type=int, default=3000)
    parser.add_argument("--functions", type=int, default=40, help="in each file, of five lines each")
    parser.add_argument("--rounds", type=int, default=2, help="at least 2")
    options = parser.parse_args()
    files = {path(n): module(n, options.functions) for n in range(options.files)} | {LIBRARY: LIMITER}
    with ExitStack() as held:
        programs = (OUR_BIN / "interlock", options.claim_plane.resolve() / "claim-plane")
        subjects = [Subject(program, held.enter_context(repository(files))) for program in programs]
        ENV["XDG_CACHE_HOME"] = str(subjects[0].repo.parent / "cache")
        turns = range(options.rounds)
        merged = [[subject.integrate(turn) for subject in subjects] for turn in turns]
        verified = [[subject.verify(turn) for subject in subjects] for turn in turns]
        cases = {
            "integrate, first run": merged[:1],
            "integrate, later runs": merged[1:],
            "verify-git, preserve holds, first run": verified[:1],
            "verify-git, preserve holds, later runs": verified[1:],
            "verify-git, preserve broken": [[s.verify_broken(turn) for s in subjects] for turn in turns],
        }
    head = ("Interlock, ms", "claim-plane, ms", "ratio", "Interlock, MB", "claim-plane, MB")
    title = f"{options.files:,} files of {options.functions} functions"
    table((title, *head), [(name, *figures(pairs)) for name, pairs in cases.items()])


if __name__ == "__main__":
    main()
