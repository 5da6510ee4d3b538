"""Recommends how capable a model an intent needs."""

from interlock import hookimpl

INTERLOCK_API = 1


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {"route": "interlock_routing.risk:route"}
