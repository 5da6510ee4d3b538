"""What this installation offers: its plugins, and the schemas of its operations."""

from typing import Annotated, Any, Literal

import attrs

from interlock.codec import pretty
from interlock.errors import NotFound, nearest
from interlock.host import first_party, installed
from interlock.operations import Param, operation
from interlock.plane import Plane
from interlock.schema import request_schema, type_schema

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


@attrs.frozen
class PluginInfo:
    name: str
    state: Literal["enabled", "disabled", "broken"]
    first_party: bool
    module: str
    hooks: list[str]
    verbs: list[str]
    error: str | None


def _table(plugins: list[PluginInfo]) -> str:
    return "\n".join(
        f"{p.name:<12} {p.state:<9} {p.error or ', '.join([*p.hooks, *p.verbs])}".rstrip() for p in plugins
    )


@operation(section="Upkeep", read_only=True, operator=True, text=True, view=_table)
def plugins(plane: Plane) -> list[PluginInfo]:
    """List the installed plugins, what each provides, and why any did not load."""
    host, found = plane.host, []
    list(host.all_verbs())  # so that a verb which cannot be imported shows
    for name, entry in sorted(installed().items()):
        plugin = host.manager.get_plugin(name)
        callers = (host.manager.get_hookcallers(plugin) or []) if plugin else []
        found.append(
            PluginInfo(
                name=name,
                state="broken" if name in host.broken else "enabled" if plugin else "disabled",
                first_party=name in first_party(),
                module=entry.value,
                hooks=[c.name for c in callers if c.name != "interlock_operations"],
                verbs=[verb for verb, (owner, _) in host.verbs.items() if owner == name],
                error=host.broken.get(name),
            )
        )
    return found


@operation(section="Upkeep", read_only=True, operator=True, view=lambda data: pretty(data).decode())
def schema(
    plane: Plane,
    name: Annotated[str | None, Param("A verb, such as admit, or a format, such as ChangeIntent.")] = None,
) -> dict[str, Any]:
    """Print JSON Schemas: a verb's request and result, one format, or all of them."""
    verbs = list(plane.host.all_verbs())
    kinds = [kind for verb in verbs for kind in (verb.result, *(field.type for field in verb.fields))]
    schemas = {kind.__name__: DIALECT | type_schema(kind) for kind in kinds if attrs.has(kind)}
    for verb in verbs:
        request, result = request_schema(verb.fields), type_schema(verb.result)
        schemas[verb.name] = {"request": DIALECT | request, "result": DIALECT | result}
    if name is None:
        return schemas
    if name not in schemas:
        raise NotFound(f"there is no schema {name!r}", hint=nearest(name, schemas))
    return schemas[name]
