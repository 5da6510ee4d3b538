"""What workers really read and changed: trace files, sealed sessions and the broker's records."""

from typing import TYPE_CHECKING, Any

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock import Plane

INTERLOCK_API = 1


@hookimpl
def interlock_operations() -> dict[str, str]:
    verbs = ("record-access", "observe-start", "observe-record", "observe-seal", "observe-status")
    return {verb: f"interlock_observe.verbs:{verb.replace('-', '_')}" for verb in verbs}


@hookimpl
def interlock_audit(plane: "Plane") -> dict[str, list[Any]]:
    from interlock_observe.journal import INSTANCES, OPERATIONS
    from interlock_observe.sessions import EVENTS, SESSIONS

    with plane.read() as tx:
        return {
            "observation_sessions": SESSIONS.scan(tx),
            "observation_events": EVENTS.scan(tx),
            "broker_instances": INSTANCES.scan(tx),
            "broker_operations": OPERATIONS.scan(tx),
        }
