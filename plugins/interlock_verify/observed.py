"""Observed reads and writes against what was declared."""

from collections.abc import Iterator

from interlock.lifecycle.reservations import name_keys
from interlock.model.intent import Access, Operation, Resource
from interlock.paths import plain_path
from interlock_verify.model import Finding, error, warning
from interlock_verify.work import Work


def _declaring(work: Work, resource: Resource) -> list[Operation]:
    if resource.is_path:
        return [hold.operation for hold in work.scope.on(plain_path(resource.identifier))]
    keys = set(name_keys(resource))
    alike = (op for op in work.intent.operations if op.resource.kind is resource.kind)
    return [op for op in alike if keys.intersection(name_keys(op.resource))]


def undeclared_accesses(work: Work) -> Iterator[Finding]:
    for access in () if work.intent.open else work.accesses():
        resource = access.resource
        declared = _declaring(work, resource)
        where = (plain_path(resource.identifier), None) if resource.is_path else (None, resource.identifier)
        if access.mode is Access.READ and not declared:
            yield warning("undeclared_read", f"{resource.identifier} was read, but is not declared.", *where)
        elif access.mode is not Access.READ and not any(operation.writes for operation in declared):
            message = f"A `{access.mode}` of {resource.identifier} was observed, but is not declared."
            yield error("undeclared_change", message, *where)
