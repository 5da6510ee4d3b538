"""Scenarios with known outcomes, run through both tools' command lines and scored."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support import OUR_BIN, git, repository, run, table, write

CART = "class Cart:\n    def add(self, item):\n        pass\n\n    def total(self):\n        return 0\n"
FILES = {"cart.py": CART, "lib/a.py": "".join(f"v{n} = {n}\n" for n in range(30)), "notes.md": "One\n"}


def op(access: str, identifier: str, kind: str = "file", **more: Any) -> dict[str, Any]:
    return {"access": access, "kind": kind, "identifier": identifier, **more}


def contract(access: str, signature: str | None, subject: str | None = "Cart") -> dict[str, Any]:
    return op(access, "add", "contract", signature=signature, subject_concept_id=subject)


class Tool:
    def __init__(self, executable: Path, folder: Path) -> None:
        self.executable, self.folder = executable, folder

    def __call__(self, *args: object) -> Any:
        done = run(
            [self.executable, "--db", self.folder.parent / "plane.db", *args], self.folder, ok=(0, 1, 2)
        )
        return json.loads(done.out) if done.out[:1] in ("{", "[") else {"kind": "error"}

    def send(self, verb: str, name: str, *operations: Any, **more: Any) -> str:
        listed = [op("write", each) if isinstance(each, str) else each for each in operations]
        base, file = git(self.folder, "rev-parse", "HEAD"), self.folder.parent / "intent.json"
        file.write_text(
            json.dumps({"intent_id": name, "owner": name, "base_revision": base, "operations": listed} | more)
        )
        return str(self(verb, file)["kind"])


Scenario = Callable[[Tool], object]


def pair(first: list[Any], second: list[Any]) -> Scenario:
    return lambda tool: (tool.send("admit", "a", *first), tool.send("admit", "b", *second))[1]


def findings(operations: list[Any], files: dict[str, str]) -> Scenario:
    def scenario(tool: Tool) -> bool:
        tool.send("admit", "a", *operations)
        write(tool.folder, files)
        return not tool("verify-git", "a")["clean"]

    return scenario


def staleness(tool: Tool) -> list[str]:
    tool.send("admit", "a", contract("write", "add(item)"))
    tool.send("admit", "b", contract("read", "add(item)"))
    tool.send("admit", "c", "notes.md", dependencies=["b"])
    tool.send("amend", "a", contract("write", "add(item, count)"))
    return [record["state"] for record in tool("intents")]


def promotion(tool: Tool) -> list[str]:
    tool.send("admit", "a", op("write", "lib/**", commitment="contingent"))
    tool("promote-scope", "a", "lib/a.py")
    return [tool.send("admit", "b", "lib/a.py"), tool.send("admit", "c", "lib/b.py")]


def readmission(tool: Tool) -> str:
    tool.send("admit", "a", "cart.py")
    tool("release-intent", "a")
    tool.send("admit", "b", "cart.py")
    return tool.send("admit", "a", "cart.py")


def later_base(tool: Tool) -> str:
    tool.send("admit", "a", "cart.py")
    git(tool.folder, "commit", "--allow-empty", "-m", "Move on")
    return tool.send("admit", "b", op("read", "cart.py"))


CONCEPT, SHARED = op("extend", "Cart", "concept"), contract("read", "add(item)")
GROWN = FILES["lib/a.py"].replace("v2 = 2\n", "v2 = 2\nw = 1\nx = 1\ny = 1\nz = 1\n")

# What claim-plane documents, and then what any user would expect of either tool.
DOCUMENTED: dict[str, tuple[Scenario, object]] = {
    "separate files": (pair(["cart.py"], ["notes.md"]), "independent"),
    "a concept under a shared contract": (pair([CONCEPT, SHARED], [CONCEPT, SHARED]), "compatible_overlap"),
    "a contract's consumer": (pair([contract("write", "add(item)")], [SHARED]), "contract_dependency"),
    "a read of a written file": (pair(["cart.py"], [op("read", "cart.py")]), "notify_on_change"),
    "disjoint regions": (
        pair([op("write", "lib/a.py", region="1-5")], [op("write", "lib/a.py", region="9-12")]),
        "parallel_with_constraint",
    ),
    "a concept without a contract": (pair([CONCEPT], [CONCEPT]), "requires_stub"),
    "a glob over a file": (pair(["lib/**"], ["lib/a.py"]), "serialize"),
    "two signatures": (pair([contract("write", "add(a)")], [contract("write", "add(b)")]), "replan"),
    "a deletion under a reader": (pair([op("read", "cart.py")], [op("delete", "cart.py")]), "replan"),
    "a cycle": (pair(["cart.py", op("read", "notes.md")], ["notes.md", op("read", "cart.py")]), "reject"),
    "transitive staleness": (staleness, ["admitted", "stale", "stale"]),
    "promotion narrows a glob": (promotion, ["serialize", "notify_on_change"]),
    "a declared change": (findings(["notes.md"], {"notes.md": "Two\n"}), False),
    "an undeclared change": (findings(["notes.md"], {"notes.md": "Two\n", "cart.py": ""}), True),
    "a broken contract": (
        findings(["cart.py", contract("write", "add(item)")], {"cart.py": CART.replace("item", "x")}),
        True,
    ),
}
EXPECTED: dict[str, tuple[Scenario, object]] = {
    "globs that cannot meet": (pair(["*.md"], ["lib/*.py"]), "independent"),
    "a dot file and its namesake": (pair([".env"], ["env"]), "independent"),
    "two spellings of a path": (pair(["lib/a.py"], ["lib/../lib//a.py"]), "serialize"),
    "a folder and a file in it": (pair(["lib"], ["lib/a.py"]), "serialize"),
    "a symbol in a claimed file": (pair(["cart.py"], [op("write", "Cart.total", "symbol")]), "serialize"),
    "two signatures of a plain function": (
        pair([contract("write", "add(a)", None)], [contract("write", "add(b)", None)]),
        "replan",
    ),
    "a released intent asks again": (readmission, "serialize"),
    "a later base of one history": (later_base, "notify_on_change"),
    "a misspelt field": (lambda tool: tool.send("admit", "a", "cart.py", acceptence=["true"]), "error"),
    "an undeclared untracked file": (findings(["notes.md"], {"notes.md": "Two\n", "new.py": ""}), True),
    "an extend that rewrites": (findings([op("extend", "notes.md")], {"notes.md": "Two\n"}), True),
    "lines added inside a region": (
        findings([op("write", "lib/a.py", region="1-5")], {"lib/a.py": GROWN}),
        False,
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claim_plane", type=Path, help="the folder that holds the claim-plane executable")
    tools = [parser.parse_args().claim_plane.absolute() / "claim-plane", OUR_BIN / "interlock"]
    rows, misses = [], []
    for title, scenarios in (
        ("claim-plane's documented behaviour", DOCUMENTED),
        ("its known faults", EXPECTED),
    ):
        right = dict.fromkeys(tools, 0)
        for name, (scenario, expected) in scenarios.items():
            for tool in tools:
                with repository(FILES) as folder:
                    answer = scenario(Tool(tool, folder))
                right[tool] += answer == expected
                if answer != expected and tool is tools[1]:
                    misses.append(f"{name}: Interlock gave {answer}, not {expected}")
        rows.append([title, len(scenarios), *right.values()])
    table(["scenarios from", "count", "claim-plane right", "Interlock right"], rows)
    if misses:
        raise SystemExit("\n".join(misses))


if __name__ == "__main__":
    main()
