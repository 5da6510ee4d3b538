"""Finds a preserved contract in the files that the work left alone."""

from collections.abc import Container, Iterator, Sequence

import attrs

from interlock.codec import digest
from interlock.model import globs
from interlock.model.intent import Kind, name_key
from interlock.plane import Plane
from interlock.tables import Table
from interlock_git.repo import Repo
from interlock_verify.artifacts import artifact, is_code, module_of
from interlock_verify.changes import outline_of
from interlock_verify.contracts import Contract, Functions
from interlock_verify.model import Artifact

_BATCH = 32
_MAX_MISFITS = 5


@attrs.frozen
class Home:
    """Where a contract was last found: only ever the first place to look."""

    contract: str
    path: str


HOMES = Table("verify.contract_homes", Home, key=lambda home: (home.contract,))


def _settled(plane: Plane, contract: Contract, changed: Sequence[Artifact]) -> bool:
    """Whether the changed files meet the contract, or break it beyond what any other file could mend."""
    for each in changed:
        # An exact namesake elsewhere would be meant rather than a loose one, and a function than a method.
        meant = each.identifier == contract.name and (contract.subject or not each.subject_concept_id)
        if contract.fits(plane, each.path, each.signature) or (meant and contract.was_met_by(plane, each)):
            return True
    return False


def _mentioning(repo: Repo, commit: str | None, contract: Contract) -> list[str]:
    """The files that hold the contract's name, the likeliest first."""
    paths, hint = repo.mentioning(commit, [contract.name]), contract.subject.rpartition(".")[2]
    likely = set(repo.mentioning(commit, [hint])) if hint and len(paths) > _BATCH else set()
    return sorted(paths, key=lambda p: (p not in likely, name_key(hint) not in name_key(module_of(p))))


def _guesses(repo: Repo, commit: str, contract: Contract, home: Home | None) -> Iterator[list[str]]:
    """Ever dearer lists of files. The disk is searched faster than a commit, but only that is complete."""
    yield [path for path in (home and home.path, contract.path) if path]
    yield _mentioning(repo, None, contract)
    yield _mentioning(repo, commit, contract)


def _namesakes(
    plane: Plane, repo: Repo, commit: str, contract: Contract, paths: Sequence[str]
) -> Iterator[Artifact]:
    for at in range(0, len(paths), _BATCH):
        names = {path: f"{commit}:{path}" for path in paths[at : at + _BATCH]}
        sources = repo.blobs(names.values())
        for path, name in names.items():
            named = [
                artifact(plane, Kind.CONTRACT, path, found, inventory_only=True)
                for found in outline_of(plane, path, sources.get(name, b"")).definitions
                if found.name == contract.name and found.signature
            ]
            yield from contract.among(plane, named)


def _search(
    plane: Plane, repo: Repo, commit: str, contract: Contract, changed: Container[str]
) -> list[Artifact]:
    """A definition that fits, or else a few that do not."""
    with plane.read() as tx:
        home = HOMES.get(tx, key := digest(contract))
    misfits, read = [], set[str]()
    for guess in _guesses(repo, commit, contract, home):
        unread = (path for path in dict.fromkeys(guess) if path not in read and path not in changed)
        paths = [path for path in unread if globs.covers(contract.path or "*", path) and is_code(plane, path)]
        read.update(paths)
        for found in _namesakes(plane, repo, commit, contract, paths):
            if not contract.fits(plane, found.path, found.signature):
                misfits.append(found)
                continue
            if found.path not in (home and home.path, contract.path):
                with plane.write() as tx:
                    HOMES.put(tx, Home(key, found.path))
            return [found]
    return misfits[:_MAX_MISFITS]


def inventory(
    plane: Plane,
    repo: Repo,
    commit: str,
    contracts: Sequence[Contract],
    changed: Container[str],
    artifacts: Sequence[Artifact],
) -> list[Artifact]:
    """What the `artifacts` of the `changed` files lack for these contracts to be judged."""
    functions = Functions(plane, artifacts)
    wanted = (each for each in contracts if not _settled(plane, each, functions.named_by(each)))
    return [found for contract in wanted for found in _search(plane, repo, commit, contract, changed)]
