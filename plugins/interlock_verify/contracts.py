"""Checks the code's signatures against an intent's contracts and `preserves` policies."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

import attrs

from interlock.errors import InvalidInput
from interlock.model import globs
from interlock.model.intent import Access, ChangeIntent, Kind, Resource, name_key
from interlock.model.symbols import signature_key
from interlock.paths import normalize_path, path_key
from interlock.plane import Plane
from interlock_verify.artifacts import concept_of
from interlock_verify.model import UNNAMEABLE, Artifact, Finding, error, warning

_POLICY = re.compile(r"(path[-_]unchanged|contract)\s*:\s*(.*)", re.IGNORECASE | re.DOTALL)
_PREFIXES = ("path-unchanged", "contract")
# A name may itself contain `=`, as `operator==` and `<=>` do.
_SEPARATOR = re.compile(r"=(?![=>])")
_PROSE = re.compile(r"[^=(:]+\s[^=(:]+")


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
        subjects = (self.subject, re.sub(r"^(project|crate)\W+", "", self.subject), subject_concept or "")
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

    def was_met_by(self, plane: Plane, found: Artifact) -> bool:
        return any(self.fits(plane, found.path, was) for was in _previous(found))


class Functions:
    """Artifacts, indexed by name and by concept."""

    def __init__(self, plane: Plane, artifacts: Iterable[Artifact]) -> None:
        self.plane = plane
        self._named: dict[str, dict[int, Artifact]] = {}
        for number, each in enumerate(artifacts):
            for key in filter(None, (name_key(each.identifier), each.concept_id)):
                self._named.setdefault(key, {})[number] = each

    def named_by(self, contract: Contract) -> list[Artifact]:
        found = self._named.get(name_key(contract.name), {}) | self._named.get(contract.concept or "", {})
        return contract.among(self.plane, (found[number] for number in sorted(found)))


def declared_contracts(
    plane: Plane, intent: ChangeIntent, artifacts: Sequence[Artifact]
) -> Iterator[Finding]:
    declared = [op for op in intent.operations if op.resource.kind is Kind.CONTRACT]
    touched = Functions(plane, (each for each in artifacts if each.touched) if declared else ())
    for operation in (op for op in declared if op.access not in (Access.DELETE, Access.RENAME)):
        contract, name = Contract.of(plane, operation.resource), operation.resource.identifier
        found = touched.named_by(contract)
        if not found and operation.writes and operation.access in (Access.WRITE, Access.EXTEND):
            message = f"The contract {contract} is not among the changed code. Write it, or amend the intent."
            yield (error if operation.required else warning)("contract_missing", message, None, name)
        elif wrong := _mismatch(plane, contract, found):
            message = f"{contract} is declared as {contract.signature}, but written as {wrong.signature}."
            yield error("contract_mismatch", message, wrong.path, name)


def _mismatch(plane: Plane, contract: Contract, found: Sequence[Artifact]) -> Artifact | None:
    """A method that was changed wrongly counts even if another of its name fits, such as a test's fake."""
    fitting = {each.path for each in found if contract.fits(plane, each.path, each.signature)}
    for each in found:
        changed = contract.subject and _previous(each) and each.signature not in _previous(each)
        if each.path not in fitting and (changed or not fitting):
            return each
    return None


def _previous(found: Artifact) -> list[str]:
    listed = found.metadata.get("previous_signatures")
    return list(map(str, listed)) if isinstance(listed, list) else []


def _policy(text: str) -> re.Match[str] | None:
    found = _POLICY.fullmatch(text)
    return None if found and found[1].casefold() == "contract" and _PROSE.fullmatch(found[2]) else found


def _resembles_a_policy(text: str) -> bool:
    from difflib import get_close_matches  # most intents have no advice

    head, colon, _ = text.partition(":")
    return bool(colon and get_close_matches(head.casefold(), _PREFIXES, cutoff=0.8))


def _policies(intent: ChangeIntent, kind: str) -> Iterator[tuple[str, str]]:
    for text in intent.preserves:
        if (found := _policy(text)) and found[1].casefold().startswith(kind):
            yield text, found[2]


def _preserved(plane: Plane, body: str) -> Contract | None:
    name, signature, *_ = (part.strip() for part in (*_SEPARATOR.split(body, maxsplit=1), ""))
    whole = name and signature and not UNNAMEABLE.search(body)
    return Contract.of(plane, Resource(Kind.CONTRACT, name, signature)) if whole else None


def preserved_contracts(plane: Plane, intent: ChangeIntent) -> list[Contract]:
    return [found for _, body in _policies(intent, "contract") if (found := _preserved(plane, body))]


def _contract_violation(plane: Plane, body: str, functions: Functions) -> tuple[str, str | None] | None:
    if (contract := _preserved(plane, body)) is None:
        return "it is not of the form contract:SUBJECT::NAME=SIGNATURE", None
    found = functions.named_by(contract)
    fitting = {(a.path, a.qualified_identifier) for a in found if contract.fits(plane, a.path, a.signature)}
    had = partial(contract.was_met_by, plane)
    arrived = {
        (each.subject_concept_id, each.identifier)
        for each in found
        if each.touched and (each.path, each.qualified_identifier) in fitting and not had(each)
    }
    # The function that had the signature must keep it or move, even if another of its name has it too.
    for each in chain(filter(had, found), () if fitting else found):
        if (each.path, each.qualified_identifier) not in fitting:
            if each.signature:
                return f"{each.path} has {each.signature}", each.path
            if (each.subject_concept_id, each.identifier) not in arrived:
                return f"it was removed from {each.path}", each.path
    return None if fitting else (f"nothing defines {contract}", None)


def preserves(
    plane: Plane, intent: ChangeIntent, paths: Sequence[str], artifacts: Sequence[Artifact]
) -> Iterator[Finding]:
    for text in intent.preserves:
        if not _policy(text) and _resembles_a_policy(text):
            forms = "path-unchanged:GLOB or contract:SUBJECT::NAME=SIGNATURE"
            yield warning("preserve_violation", f"`{text}` is only advice. A policy is {forms}.", None, text)
    functions = Functions(plane, artifacts if intent.preserves else ())
    for text, body in _policies(intent, "contract"):
        if broken := _contract_violation(plane, body, functions):
            yield error("preserve_violation", f"`{text}` does not hold: {broken[0]}.", broken[1], text)
    for text, body in _policies(intent, "path"):
        try:
            if UNNAMEABLE.search(body):
                raise InvalidInput("it holds a character that no path can", hint="Remove that.")
            pattern = path_key(plane, normalize_path(plane, body))
        except InvalidInput as problem:
            message = f"`{text}` cannot be checked: {problem.message}. {problem.hint}"
            yield error("preserve_violation", message, None, text)
            continue
        for path in paths:
            if globs.covers(pattern, path_key(plane, path)):
                yield error("preserve_violation", f"`{text}` does not hold: {path} changed.", path, text)
