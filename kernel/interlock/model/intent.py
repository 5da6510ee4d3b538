"""The ChangeIntent, in which an agent says what it will read and change, and the decision on one."""

from enum import StrEnum
from typing import Any

import attrs

from interlock.codec import OMIT_DEFAULT

DEFAULT_LEASE = 900
RENAME_KEYS = ("rename_to", "target", "to")


class Access(StrEnum):
    READ = "read"
    WRITE = "write"
    EXTEND = "extend"
    DELETE = "delete"
    RENAME = "rename"
    DOCUMENT = "document"
    TEST = "test"


class Kind(StrEnum):
    FILE = "file"
    DOCUMENT = "document"
    CONTRACT = "contract"
    SYMBOL = "symbol"
    CONCEPT = "concept"
    CONFIG = "config"
    ROUTE = "route"
    SCHEMA = "schema"


class Commitment(StrEnum):
    COMMITTED = "committed"
    CONTINGENT = "contingent"


def name_key(name: str) -> str:
    """Names compare without case or punctuation, unless punctuation is all they have."""
    return "".join(filter(str.isalnum, name.casefold())) or name


@attrs.frozen
class Resource:
    """A path or glob, a symbol (`Class.method` or `path::Class.method`), a contract, or another name."""

    kind: Kind = attrs.field(converter=Kind)
    identifier: str
    signature: str | None = None
    region: str | None = None
    concept_id: str | None = None
    subject_concept_id: str | None = None
    metadata: dict[str, Any] = attrs.field(factory=dict)

    @property
    def is_path(self) -> bool:
        return self.kind in (Kind.FILE, Kind.DOCUMENT)

    @property
    def location(self) -> tuple[str | None, str]:
        """The file that a symbol or contract names before `::`, if any, and the dotted name after it."""
        if self.kind not in (Kind.SYMBOL, Kind.CONTRACT):
            return None, self.identifier
        head, split, name = self.identifier.partition("::")
        # `Type::method` is a name in C++, Rust and Ruby; a path has a dot or a slash.
        path, name = (head, name) if split and any(c in head for c in "./\\") else (None, self.identifier)
        return path, name.replace("::", ".").replace("#", ".").removesuffix("()")

    @property
    def key(self) -> str:
        return name_key(self.concept_id or self.location[1])

    @property
    def dependency_key(self) -> str:
        """The key that an edge to this resource is stored with."""
        return name_key(self.subject_concept_id) if self.subject_concept_id else self.key


@attrs.frozen
class Operation:
    """One access to one resource. The resource's fields may stand directly on the operation."""

    access: Access = attrs.field(converter=Access)
    resource: Resource
    required: bool = True
    metadata: dict[str, Any] = attrs.field(factory=dict)
    commitment: Commitment = attrs.field(
        default=Commitment.COMMITTED, converter=Commitment, metadata=OMIT_DEFAULT
    )

    @property
    def committed(self) -> bool:
        return self.commitment is Commitment.COMMITTED

    @property
    def writes(self) -> bool:
        """Whether this is a committed mutation: the only kind that is exclusive, and that permits changes."""
        return self.committed and self.access is not Access.READ

    @property
    def destination(self) -> Any:
        """Where a rename goes, if it says."""
        places = (self.metadata, self.resource.metadata) if self.access is Access.RENAME else ()
        return next((place[key] for place in places for key in RENAME_KEYS if place.get(key)), None)

    @classmethod
    def reshape(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "resource" in data:
            return data
        own = {key: value for key, value in data.items() if key not in _FLAT}
        return own | {"resource": {_FLAT[key]: value for key, value in data.items() if key in _FLAT}}

    @classmethod
    def aliases(cls) -> list[str]:
        return list(_FLAT)

    @classmethod
    def widen(cls, schema: dict[str, Any]) -> dict[str, Any]:
        inner = schema["properties"]["resource"]["properties"]
        flat = {key: inner[name] for key, name in _FLAT.items()}
        return schema | {"properties": schema["properties"] | flat, "required": ["access"]}


_FLAT = {"resource_metadata" if name == "metadata" else name: name for name in attrs.fields_dict(Resource)}


@attrs.frozen(kw_only=True)
class ChangeIntent:
    """A unit of work. A declared intent lists its operations; an open one may change what nobody declared."""

    intent_id: str
    task_id: str = ""
    owner: str
    base_revision: str
    base_commit: str | None = None
    operations: tuple[Operation, ...] = ()
    preserves: tuple[str, ...] = ()
    acceptance: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    lease_seconds: int = DEFAULT_LEASE
    metadata: dict[str, Any] = attrs.field(factory=dict)
    open: bool = attrs.field(default=False, metadata=OMIT_DEFAULT)


class DecisionKind(StrEnum):
    """In rising order of severity."""

    INDEPENDENT = "independent"
    COMPATIBLE_OVERLAP = "compatible_overlap"
    CONTRACT_DEPENDENCY = "contract_dependency"
    NOTIFY_ON_CHANGE = "notify_on_change"
    PARALLEL_WITH_CONSTRAINT = "parallel_with_constraint"
    REQUIRES_STUB = "requires_stub"
    SERIALIZE = "serialize"
    REPLAN = "replan"
    REJECT = "reject"

    @property
    def severity(self) -> int:
        return _SEVERITIES[self]

    @property
    def blocks(self) -> bool:
        return self.severity >= DecisionKind.REQUIRES_STUB.severity


_SEVERITIES = {kind: rank for rank, kind in enumerate(DecisionKind)}


@attrs.frozen
class Conflict:
    """One overlap with another intent, which may or may not block."""

    existing_intent_id: str
    existing_owner: str
    kind: DecisionKind
    incoming_operation: Operation
    existing_operation: Operation
    reason: str
    blocking: bool


@attrs.frozen
class Decision:
    kind: DecisionKind
    allowed: bool
    intent: ChangeIntent
    conflicts: tuple[Conflict, ...] = ()
    constraints: tuple[str, ...] = ()
    notifications: tuple[str, ...] = ()
    guidance: str = ""
