"""One observed access."""

from typing import Any

import attrs

from interlock.model.intent import Access, Operation, Resource


@attrs.frozen
class Observed:
    """Something that a worker really read or changed. The resource's fields may stand directly on it."""

    mode: Access = attrs.field(converter=Access)
    resource: Resource
    tool: str | None = None
    timestamp: str | None = None
    metadata: dict[str, Any] = attrs.field(factory=dict)

    reshape = Operation.reshape
    aliases = Operation.aliases

    @classmethod
    def widen(cls, schema: dict[str, Any]) -> dict[str, Any]:
        return Operation.widen(schema) | {"required": ["mode"]}
