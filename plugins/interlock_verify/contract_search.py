"""Finds a preserved contract in the files that the work left alone."""

from collections.abc import Container, Iterator, Sequence

import attrs

from interlock.codec import digest
from interlock.model import globs
from interlock.model.intent import Kind, name_key
from interlock.plane import Plane
from interlock.tables import Table
from interlock_git.repo import Repo
from interlock_verify.artifacts import artifact, module_of
from interlock_verify.changes import outline_of
from interlock_verify.contracts import Contract, Functions
from interlock_verify.model import Artifact

_BATCH = 32
_MAX_MISMATCHES = 5


@attrs.frozen
class ContractFile:
    """Where a contract was last found. It is the first place to look, and may be out of date."""

    contract: str
    path: str


CONTRACT_FILES = Table("verify.contract_homes", ContractFile, key=lambda last: (last.contract,))


def _is_decided(plane: Plane, contract: Contract, changed: Sequence[Artifact]) -> bool:
    """Whether the changed files meet the contract, or break it in a way that no other file could fix."""
    for each in changed:
        # After a loose match, or a method for a bare name, another file may have the one that is meant.
        meant = each.identifier == contract.name and (contract.subject or not each.subject_concept_id)
        if contract.fits(plane, each.path, each.signature) or (meant and contract.was_met_by(plane, each)):
            return True
    return False


def _mentioning(repo: Repo, commit: str | None, contract: Contract) -> list[str]:
    """The files that mention the contract's name, the likeliest first."""
    paths, hint = repo.mentioning(commit, [contract.name]), contract.subject.rpartition(".")[2]
    likely = set(repo.mentioning(commit, [hint])) if hint and len(paths) > _BATCH else set()
    return sorted(paths, key=lambda p: (p not in likely, name_key(hint) not in name_key(module_of(p))))


def _files_to_try(
    repo: Repo, commit: str, contract: Contract, last: ContractFile | None
) -> Iterator[list[str]]:
    """The quickest searches first. Searching the worktree is faster, but only the commit is complete."""
    yield [path for path in (last and last.path, contract.path) if path]
    yield _mentioning(repo, None, contract)
    yield _mentioning(repo, commit, contract)


def _definitions_of(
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
        last = CONTRACT_FILES.get(tx, key := digest(contract))
    mismatches, read = [], set[str]()
    for files in _files_to_try(repo, commit, contract, last):
        unread = (path for path in dict.fromkeys(files) if path not in read and path not in changed)
        paths = [path for path in unread if globs.covers(contract.path or "*", path) and plane.is_code(path)]
        read.update(paths)
        for found in _definitions_of(plane, repo, commit, contract, paths):
            if not contract.fits(plane, found.path, found.signature):
                mismatches.append(found)
                continue
            if found.path not in (last and last.path, contract.path):
                with plane.write() as tx:
                    CONTRACT_FILES.put(tx, ContractFile(key, found.path))
            return [found]
    return mismatches[:_MAX_MISMATCHES]


def find_contracts(
    plane: Plane,
    repo: Repo,
    commit: str,
    contracts: Sequence[Contract],
    changed: Container[str],
    artifacts: Sequence[Artifact],
) -> list[Artifact]:
    """What the `artifacts` of the `changed` files lack for these contracts to be judged."""
    functions = Functions(plane, artifacts)
    wanted = (each for each in contracts if not _is_decided(plane, each, functions.named_by(each)))
    return [found for contract in wanted for found in _search(plane, repo, commit, contract, changed)]
