"""Declared and preserved signatures against the code's."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

import attrs

from interlock import globs
from interlock.errors import InvalidInput
from interlock.intent import Access, ChangeIntent, Kind, Resource, name_key
from interlock.paths import fold, spell
from interlock.plane import Plane
from interlock.symbols import signature_key
from interlock_git.repo import Repo
from interlock_verify.artifacts import artifact, concept_of, is_code, module_of
from interlock_verify.changes import outline_of
from interlock_verify.model import Artifact, Finding, error, warning

_POLICY = re.compile(r"(path[-_]unchanged|contract)\s*:\s*(.*)", re.IGNORECASE | re.DOTALL)
_BATCH = 32


@attrs.frozen
class Contract:
    """A function, as an intent names it."""

    name: str
    subject: str = ""
    path: str | None = None
    signature: str | None = None
    concept: str | None = None

    @classmethod
    def of(cls, plane: Plane, resource: Resource) -> "Contract":
        path, name = resource.location
        if path and not (globs.is_glob(path) or "/" in path or plane.extractor(path)):
            path, name = None, f"{path}.{name}"  # a dotted subject, as in `shop.Cart::total`
        outer, _, name = name.rpartition(".")
        return cls(name, resource.subject_concept_id or outer, path, resource.signature, resource.concept_id)

    def __str__(self) -> str:
        return ".".join(filter(None, (self.subject, self.name)))

    def among(self, plane: Plane, artifacts: Iterable[Artifact]) -> list[Artifact]:
        """The artifacts that this names. A bare name means a plain function, if there is one."""
        subject = concept_of(plane, self.subject)
        found = [each for each in artifacts if each.kind is Kind.CONTRACT and self._names(each, subject)]
        exact = [each for each in found if each.identifier == self.name] or found
        return [each for each in exact if not self.subject and not each.subject_concept_id] or exact

    def _names(self, found: Artifact, subject_concept: str | None) -> bool:
        same = name_key(found.identifier) == name_key(self.name)
        if not (same or (self.concept and self.concept == found.concept_id)):
            return False
        if self.path and not globs.covers(self.path, found.path):
            return False
        subjects = (self.subject, self.subject.removeprefix("project."), subject_concept or "")
        outer = (found.qualified_identifier or "").split(".")[:-1]
        theirs = [found.subject_concept_id or "", *(".".join(outer[at:]) for at in range(len(outer)))]
        keys = {name_key(name) for name in theirs if name}
        return not self.subject or not keys.isdisjoint(map(name_key, subjects))

    def fits(self, plane: Plane, path: str, signature: str | None) -> bool:
        """Whether code in `path` with this signature meets the contract."""
        wanted = self.signature
        if not wanted or not signature:
            return not wanted
        wanted = f"{self.name}{wanted}" if wanted.startswith("(") else wanted.removeprefix(f"{self.subject}.")
        if wanted == signature:
            return True
        if extractor := plane.extractor(path):
            wanted, signature = map(extractor.normalize_signature, (wanted, signature))
        return signature_key(wanted) == signature_key(signature)


def declared_contracts(
    plane: Plane, intent: ChangeIntent, artifacts: Sequence[Artifact]
) -> Iterator[Finding]:
    touched = [each for each in artifacts if each.touched]
    for operation in intent.operations:
        if operation.resource.kind is not Kind.CONTRACT or operation.access in (Access.DELETE, Access.RENAME):
            continue
        contract, name = Contract.of(plane, operation.resource), operation.resource.identifier
        found = contract.among(plane, touched)
        if not found and operation.writes and operation.access in (Access.WRITE, Access.EXTEND):
            message = f"The contract {contract} is not among the changed code. Write it, or amend the intent."
            yield (error if operation.required else warning)("contract_missing", message, None, name)
        elif found and not any(contract.fits(plane, each.path, each.signature) for each in found):
            message = f"{contract} is declared as {contract.signature}, but written as {found[0].signature}."
            yield error("contract_mismatch", message, found[0].path, name)


def _policies(intent: ChangeIntent, kind: str) -> Iterator[tuple[str, str]]:
    for text in intent.preserves:
        if (found := _POLICY.fullmatch(text)) and found[1].casefold().startswith(kind):
            yield text, found[2]


def _preserved(plane: Plane, body: str) -> Contract | None:
    name, _, signature = (part.strip() for part in body.partition("="))
    return Contract.of(plane, Resource(Kind.CONTRACT, name, signature)) if name and signature else None


def preserved_contracts(plane: Plane, intent: ChangeIntent) -> list[Contract]:
    return [found for _, body in _policies(intent, "contract") if (found := _preserved(plane, body))]


def inventory(
    plane: Plane, repo: Repo, commit: str, contract: Contract, changed: Collection[str]
) -> list[Artifact]:
    """Definitions of a contract in unchanged files. The likeliest are read first, and only until one fits."""
    paths = [path for path in repo.mentioning(commit, [contract.name]) if path not in changed]
    hint = contract.subject.rpartition(".")[2]
    paths.sort(key=lambda path: name_key(hint) not in name_key(module_of(path)))
    if hint and len(paths) > _BATCH:
        likely = set(repo.mentioning(commit, [hint]))
        paths.sort(key=lambda path: path not in likely)
    paths = [p for p in paths if is_code(plane, p) and (not contract.path or globs.covers(contract.path, p))]
    misfits: list[Artifact] = []
    for at in range(0, len(paths), _BATCH):
        sources = repo.blobs(f"{commit}:{path}" for path in paths[at : at + _BATCH])
        for path in paths[at : at + _BATCH]:
            named = [
                artifact(plane, Kind.CONTRACT, path, found, inventory_only=True)
                for found in outline_of(plane, path, sources.get(f"{commit}:{path}", b"")).definitions
                if found.name == contract.name and found.signature
            ]
            for found in contract.among(plane, named):
                if contract.fits(plane, path, found.signature):
                    return [found]
                misfits.append(found)
    return misfits[:5]


def _contract_violation(
    plane: Plane, body: str, artifacts: Sequence[Artifact]
) -> tuple[str, str | None] | None:
    if (contract := _preserved(plane, body)) is None:
        return "it is not of the form contract:SUBJECT::NAME=SIGNATURE", None
    found = contract.among(plane, artifacts)
    holding = {(a.path, a.qualified_identifier) for a in found if contract.fits(plane, a.path, a.signature)}
    for each in found:
        previous = each.metadata.get("previous_signatures")
        # A namesake elsewhere does not excuse a change to the function that had the signature.
        had = isinstance(previous, list) and any(
            contract.fits(plane, each.path, str(was)) for was in previous
        )
        if (had or not holding) and (each.path, each.qualified_identifier) not in holding:
            return f"{each.path} has {each.signature}", each.path
    return None if holding else (f"nothing defines {contract}", None)


def preserves(
    plane: Plane, intent: ChangeIntent, paths: Sequence[str], artifacts: Sequence[Artifact]
) -> Iterator[Finding]:
    for text, body in _policies(intent, "contract"):
        if broken := _contract_violation(plane, body, artifacts):
            yield error("preserve_violation", f"`{text}` does not hold: {broken[0]}.", broken[1], text)
    for text, body in _policies(intent, "path"):
        try:
            pattern = fold(plane, spell(plane, body))
        except InvalidInput as problem:
            message = f"`{text}` cannot be checked: {problem.message}. {problem.hint}"
            yield error("preserve_violation", message, None, text)
            continue
        for path in paths:
            if globs.covers(pattern, fold(plane, path)):
                yield error("preserve_violation", f"`{text}` does not hold: {path} changed.", path, text)
