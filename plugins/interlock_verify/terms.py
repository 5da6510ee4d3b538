"""Checks the names and words in changed code and documents against the lexicon."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from interlock.lifecycle.reservations import writers
from interlock.model.intent import ChangeIntent, Kind
from interlock.plane import Plane
from interlock.store import Tx
from interlock_verify.model import Artifact, Finding, error, warning


def with_lexicon(plane: Plane, intent: ChangeIntent) -> Plane:
    """The plane itself or, if it has no lexicon, one with the lexicon that the intent was admitted under."""
    admitted = intent.metadata.get("semantic_resolution", {})
    if plane.lexicon or plane.semantic or not admitted.get("enabled"):
        return plane
    other = plane.reporting(plane.progress)
    other.lexicon = Path(admitted["lexicon_path"])
    return other


def unavailable(plane: Plane, intent: ChangeIntent) -> Iterator[Finding]:
    if problem := plane.load_lexicon()[1]:
        required = intent.metadata.get("semantic_resolution", {}).get("required")
        yield (error if required else warning)("semantic_unavailable", f"Terms were not checked: {problem}")


def _declared(intent: ChangeIntent) -> set[str | None]:
    resources = [operation.resource for operation in intent.operations]
    return {concept for each in resources for concept in (each.concept_id, each.subject_concept_id)}


def _named(artifacts: Sequence[Artifact]) -> Iterator[Artifact]:
    return (each for each in artifacts if each.touched and each.kind is not Kind.CONTRACT)


def drift(intent: ChangeIntent, artifacts: Sequence[Artifact]) -> Iterator[Finding]:
    declared = _declared(intent)
    with_concept = {op.resource.location[1] for op in intent.operations if op.resource.concept_id}
    for each in _named(artifacts):
        facts, name = each.metadata, each.identifier
        # Whoever edits an existing function did not choose its name.
        level = warning if facts.get("existing") else error
        canonical = facts.get("successor") or facts.get("canonical") or each.concept_id
        if facts.get("deprecated"):
            instead = f" The term is {canonical}." if canonical not in (name, None) else ""
            problem = f"{name} is deprecated.{instead}"
        elif facts.get("semantic_status") == "ambiguous" and name not in with_concept:
            problem = f"{name} is ambiguous. Rename it, or declare it with a concept_id."
        elif facts.get("surface_kind") == "alias":
            level, problem = warning, f"{name} is an alias. The term is {canonical}."
        elif (
            each.concept_id
            and each.concept_id not in declared
            and not (facts.get("documentation") or intent.open)
        ):
            level, problem = warning, f"{name} is the concept {each.concept_id}, which is not declared."
        else:
            continue
        line = f":{each.line_start}" if each.line_start else ""
        yield level("semantic_drift", f"{each.path}{line}: {problem}", each.path, name)


def concept_collisions(tx: Tx, intent: ChangeIntent, artifacts: Sequence[Artifact]) -> Iterator[Finding]:
    """Work on a concept that this intent does not declare and another is changing."""
    seen = _declared(intent) | {None}
    for each in _named(artifacts):
        if each.concept_id in seen or (intent.open and each.metadata.get("documentation")):
            continue
        seen.add(each.concept_id)
        for reservation in writers(tx, "", [str(each.concept_id)]):
            if (
                reservation.intent_id != intent.intent_id
                and reservation.resource.concept_id == each.concept_id
            ):
                message = (
                    f"{each.path}: {each.identifier} is the concept {each.concept_id}, which "
                    f"{reservation.intent_id} is changing. Declare it, or wait until that is done."
                )
                yield error(
                    "cross_intent_collision", message, each.path, each.identifier, reservation.intent_id
                )
