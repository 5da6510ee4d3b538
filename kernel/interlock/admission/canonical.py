"""Checks an intent as it was written, and puts it in its one canonical form."""

import re
from typing import Any

import attrs

from interlock.codec import check_depth
from interlock.errors import InvalidInput
from interlock.lifecycle.records import check_lease
from interlock.model.changes import parse_region
from interlock.model.intent import RENAME_KEYS, ChangeIntent, Operation, Resource
from interlock.paths import normalize_path
from interlock.plane import Plane
from interlock.semantic import SemanticResolver

MAX_NAME_BYTES = 255
MAX_IDENTIFIER_BYTES = 1024
MAX_OPERATIONS = 5000

_CONTROL = re.compile(r"[\0-\x1f\x7f]")
_HASH = re.compile(r"[0-9a-f]{40,64}")


def clean_name(text: str, what: str, limit: int = MAX_NAME_BYTES) -> str:
    name = text.strip()
    if not name or len(name.encode(errors="replace")) > limit or _CONTROL.search(name):
        hint = f"Give one line of text, of 1 to {limit} bytes."
        raise InvalidInput(f"{what} cannot be {name[:60]!r}", hint=hint)
    return name


def _resolved(resource: Resource, resolver: SemanticResolver | None) -> Resource:
    if resolver and (subject := resource.subject_concept_id) and not subject.startswith("project."):
        meanings = resolver.resolve(subject)
        resource = attrs.evolve(
            resource, subject_concept_id=meanings[0].id if len(meanings) == 1 else subject
        )
    if resource.concept_id:
        return resource
    if resolver is None:
        return attrs.evolve(resource, metadata=resource.metadata | {"semantic_status": "disabled"})
    name = resource.location[1]
    # `Limiter.allow` mentions a concept but is not that concept.
    terms = resolver.resolve(name.rpartition(".")[2] if resource.kind in ("symbol", "contract") else name)
    found: dict[str, Any] = {"semantic_status": ("unknown", "resolved", "ambiguous")[min(len(terms), 2)]}
    if terms:
        found["semantic_candidates"] = [term.id for term in terms]
    if len(terms) == 1:
        found |= {"canonical": terms[0].canonical, "deprecated": terms[0].deprecated}
    concept = terms[0].id if len(terms) == 1 else None
    return attrs.evolve(resource, concept_id=concept, metadata=resource.metadata | found)


def _resource(plane: Plane, resource: Resource, resolver: SemanticResolver | None) -> Resource:
    identifier = clean_name(resource.identifier, "an identifier", MAX_IDENTIFIER_BYTES)
    subject = resource.subject_concept_id or resource.metadata.get("subject_concept_id")
    region = (resource.region or "").strip() or None
    if resource.is_path:
        if region:
            parse_region(region)
        if "::" in identifier:
            raise InvalidInput(f"{identifier!r} names a symbol", hint="Give it the kind `symbol`.")
        identifier = normalize_path(plane, identifier)
    resource = Resource(
        resource.kind,
        identifier,
        signature=(resource.signature or "").strip() or None,
        region=region,
        concept_id=clean_name(resource.concept_id, "concept_id") if resource.concept_id else None,
        subject_concept_id=clean_name(str(subject), "subject_concept_id") if subject else None,
        metadata=resource.metadata,
    )
    if resource.is_path:
        return resource
    path, name = resource.location
    if path:
        clean_name(name, f"the name after {path}::", MAX_IDENTIFIER_BYTES)
        resource = attrs.evolve(
            resource, identifier=normalize_path(plane, path) + identifier.removeprefix(path)
        )
    return _resolved(resource, resolver)


def _operation(plane: Plane, operation: Operation, resolver: SemanticResolver | None) -> Operation:
    resource = _resource(plane, operation.resource, resolver)
    operation = Operation(
        operation.access, resource, operation.required, operation.metadata, operation.commitment
    )
    if operation.destination is None or not resource.is_path:
        return operation
    if not isinstance(operation.destination, str):
        raise InvalidInput("a rename's destination is not text", hint="Set metadata.rename_to to a path.")
    key = next((key for key in RENAME_KEYS if key in operation.metadata), RENAME_KEYS[0])
    destination = normalize_path(plane, clean_name(operation.destination, "rename_to", MAX_IDENTIFIER_BYTES))
    return attrs.evolve(operation, metadata=operation.metadata | {key: destination})


def _pin(plane: Plane, intent: ChangeIntent, *, must: bool) -> str | None:
    commit = (intent.base_commit or "").strip().lower()
    if commit and not _HASH.fullmatch(commit):
        raise InvalidInput(
            f"base_commit {commit[:70]!r} is not a full hash", hint="Run `interlock pin-intent`."
        )
    if not commit and _HASH.fullmatch(revision := intent.base_revision.strip().lower()):
        return revision
    if not commit and must and not plane.exploratory:
        hint = "Run `interlock pin-intent FILE --out FILE`, or pass --exploratory."
        raise InvalidInput(f"intent {intent.intent_id!r} is not pinned to a commit", hint=hint)
    return commit or None


def canonical_intent(plane: Plane, intent: ChangeIntent, *, must_pin: bool = True) -> ChangeIntent:
    name = clean_name(intent.intent_id, "intent_id")
    if not (intent.operations or intent.open) or len(intent.operations) > MAX_OPERATIONS:
        hint = f"List 1 to {MAX_OPERATIONS}; a glob can stand for many files."
        raise InvalidInput(f"intent {name!r} has {len(intent.operations)} operations", hint=hint)
    dependencies = tuple(dict.fromkeys(clean_name(each, "a dependency") for each in intent.dependencies))
    if name in dependencies:
        raise InvalidInput(f"intent {name!r} depends on itself", hint="Remove it from `dependencies`.")
    check_depth(intent.metadata, "metadata")
    resolver, load_error = plane.load_lexicon()
    resolution = {
        "enabled": resolver is not None,
        "required": plane.semantic,
        "lexicon_path": plane.lexicon and str(plane.lexicon),
        "load_error": load_error,
    }
    return ChangeIntent(
        intent_id=name,
        task_id=intent.task_id.strip() or name,
        owner=clean_name(intent.owner, "owner"),
        base_revision=clean_name(intent.base_revision, "base_revision"),
        base_commit=_pin(plane, intent, must=must_pin),
        operations=tuple(_operation(plane, operation, resolver) for operation in intent.operations),
        preserves=tuple(filter(None, map(str.strip, intent.preserves))),
        acceptance=tuple(filter(None, map(str.strip, intent.acceptance))),
        dependencies=dependencies,
        lease_seconds=check_lease(intent.lease_seconds),
        metadata=intent.metadata | {"semantic_resolution": resolution},
        open=intent.open,
    )
