"""Offers the commands that a project's settings lack, and saves those that work."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from interlock import Plane
from interlock.errors import WrongState
from interlock.settings import SETTINGS_FILE, read_settings
from interlock_agents.upkeep.drafts import Drafts
from interlock_agents.upkeep.equip import exclude_file
from interlock_agents.upkeep.host_settings import parse_toml
from interlock_git.locks import file_lock
from interlock_git.repo import Repo, repo_of
from interlock_land.projects import Proposal, propose
from interlock_land.projects_proof import Proof, ProposalProver, Verdict
from interlock_land.settings import land_settings
from interlock_merge.checks.lockfiles import lockfile_command

_HEADING = "# What the set-up and test commands write. Added by `interlock init`."
_SHOWN_LINES = 20


@attrs.frozen
class Outcome:
    proposal: Proposal | None = None
    proof: Proof | None = None
    saved: bool = False
    changed: Sequence[Path] = ()


def _is_ignored(main: Repo, pattern: str) -> bool:
    """Tried on a path that the pattern covers. To git, a missing path is a folder if it ends in /."""
    path = pattern.strip("/").replace("**/", "").replace("*", "x").replace("\\", "")
    if os.path.realpath((main.root / path).parent) != str((main.root / path).parent):
        return False  # git refuses to look beyond a link
    return bool(main.ignored([path] if os.path.lexists(main.root / path) else [path, f"{path}/"]))


def lacking(plane: Plane) -> Proposal | None:
    """The part of the project's proposal that the settings lack. `setup = ""` asks for no set-up."""
    main, settings = repo_of(plane).main, plane.settings
    if settings.test is False or not (tip := main.resolve("HEAD")):
        return None
    whole = propose(main, tip, own_test=settings.test)
    if whole is None or not (whole.test or settings.test):
        return None
    path = main.root / SETTINGS_FILE
    own = parse_toml(Drafts().read(path), path)
    named, kept = own.get("merge", {}).get("lockfiles", {}), land_settings(plane).keep
    more = [] if "keep" in own.get("land", {}) else [each for each in whole.keep if each not in kept]
    part = attrs.evolve(
        whole,
        test=None if settings.test else whole.test,
        setup=None if "setup" in own else whole.setup,
        lockfiles={
            path: command
            for path, command in whole.lockfiles.items()
            if path not in named and not lockfile_command(plane, path)
        },
        keep=(*kept, *more) if more else (),
        ignore=tuple(pattern for pattern in whole.ignore if not _is_ignored(main, pattern)),
    )
    return part if _values(part) or part.ignore else None


def switch_command(main: Repo, own_test: str) -> str | None:
    """The command that replaces the user's own test command, and its set-up, with those proposed."""
    whole = propose(main, main.commit("HEAD"))
    if not (whole and whole.test) or own_test.endswith(whole.test):
        return None
    setup = ["--setup", whole.setup] if whole.setup else []
    return shlex.join(["interlock", "init", "--yes", "--test", whole.test, *setup])


def _values(proposal: Proposal) -> dict[tuple[str, ...], Any]:
    """By their keys in the settings."""
    values: dict[tuple[str, ...], Any] = {
        ("setup",): proposal.setup,
        ("test",): proposal.test,
        ("land", "keep"): list(proposal.keep),
        **{("merge", "lockfiles", path): command for path, command in proposal.lockfiles.items()},
    }
    return {keys: value for keys, value in values.items() if value}


def _with_values(text: str, path: Path, values: Mapping[tuple[str, ...], Any]) -> str:
    import tomlkit

    document = parse_toml(text, path)
    for (*tables, key), value in values.items():
        table = document
        for at, name in enumerate(tables):
            if name not in table:
                inline = isinstance(table, tomlkit.items.InlineTable)
                table[name] = tomlkit.inline_table() if inline else tomlkit.table(at < len(tables) - 1)
            table = table[name]
        if table.get(key) != value:
            table[key] = value
    return str(document.as_string())


def draft(drafts: Drafts, main: Repo, commands: Mapping[str, str]) -> None:
    """Put in the commands that the user gave, which replace what the settings have."""
    if commands:
        path = main.root / SETTINGS_FILE
        drafts.edit(path, lambda text: _with_values(text, path, {(key,): commands[key] for key in commands}))


def _with_patterns(text: str, patterns: Sequence[str]) -> str:
    lines = text.splitlines()
    if not (new := [pattern for pattern in patterns if pattern not in lines]):
        return text
    heading = [] if _HEADING in lines else [_HEADING]
    return text + "\n" * (text[-1:] not in "\n") + "".join(f"{line}\n" for line in (*heading, *new))


@attrs.define
class _Exclusions:
    """Patterns for info/exclude, which every worktree and the test checkout share."""

    main: Repo
    added: list[str] = attrs.Factory(list)

    def add(self, patterns: Sequence[str]) -> None:
        with file_lock(self.main.state_dir / "init.lock"):
            before = (drafts := Drafts()).read(file := exclude_file(self.main)).splitlines()
            drafts.edit(file, partial(_with_patterns, patterns=patterns))
            drafts.save()
        self.added += [line for line in drafts.read(file).splitlines() if line not in before]

    def take_back(self) -> None:
        def without(text: str) -> str:
            return "".join(line for line in text.splitlines(True) if line.rstrip("\n") not in self.added)

        with file_lock(self.main.state_dir / "init.lock"):
            (drafts := Drafts()).edit(exclude_file(self.main), without)
            drafts.save()


def describe(proposal: Proposal, heading: str) -> Iterator[str]:
    rows = [
        ("setup", proposal.setup),
        ("test", proposal.test),
        *(proposal.lockfiles.items()),
        ("keep", " ".join(proposal.keep)),
        ("ignore", proposal.ignore and f"{' '.join(proposal.ignore)}  (in .git/info/exclude)"),
    ]
    width = max((len(name) for name, value in rows if value), default=0)
    if width:
        yield f"{heading} for {', '.join(proposal.kinds) or 'this project'}:"
    yield from (f"  {name:<{width}}  {value}" for name, value in rows if value)


def explain(proof: Proof) -> Iterator[str]:
    place = f"a fresh checkout of {proof.target} at {proof.commit[:7]}"
    yield {
        Verdict.PASSED: f"The tests pass in {place}.",
        Verdict.TESTS_FAIL: f"The tests run in {place}, and fail: {proof.reason}.",
        Verdict.BROKEN_ENVIRONMENT: f"The environment is not right in {place}: {proof.reason}.",
    }[proof.verdict]
    yield from (f"  | {line}" for line in proof.output.splitlines()[-_SHOWN_LINES:])
    yield from proof.notes


def _save(main: Repo, proposal: Proposal, expected: str) -> list[Path]:
    path = main.root / SETTINGS_FILE
    with file_lock(main.state_dir / "init.lock"):
        if (drafts := Drafts()).read(path) != expected:
            raise WrongState(f"{path} changed during the tests", hint="Run `interlock init` again.")
        drafts.edit(path, partial(_with_values, path=path, values=_values(proposal)))
        return drafts.save()


def offer(plane: Plane, *, yes: bool) -> Outcome:
    """With `yes`, settings that lack nothing are tried too. Nothing is saved if the environment is broken."""
    main = repo_of(plane).main
    plane = plane.at(main.root)
    expected, plane.settings = Drafts().read(main.root / SETTINGS_FILE), read_settings(main.root)
    proposal, tip = lacking(plane), main.resolve("HEAD")
    if proposal and not yes:
        question = [*describe(proposal, "Proposed"), "Run these in a separate checkout, and save them?"]
        yes = bool(plane.confirm("\n".join(question)))
    if not (yes and tip and (proposal or plane.settings.test)):
        return Outcome(proposal)
    exclusions = _Exclusions(main)
    prover = ProposalProver(plane, proposal or Proposal(()), main.branch() or "HEAD", tip, exclusions.add)
    try:
        proof = prover.prove()
        saved = proof.verdict is not Verdict.BROKEN_ENVIRONMENT
        changed = _save(main, prover.proposal, expected) if saved else []
    except BaseException:
        exclusions.take_back()
        raise
    if not saved:
        exclusions.take_back()
    elif exclusions.added:
        changed.append(exclude_file(main))
    return Outcome(prover.proposal, proof, saved, changed) if proposal or changed else Outcome(proof=proof)
