"""The broker: a server that reads and writes a worktree on behalf of a worker that cannot reach it."""

from interlock import hookimpl

INTERLOCK_API = 1


@hookimpl
def interlock_operations() -> dict[str, str]:
    verbs = ("broker-serve", "broker-call", "broker-run")
    return {verb: f"interlock_broker.verbs:{verb.replace('-', '_')}" for verb in verbs}
