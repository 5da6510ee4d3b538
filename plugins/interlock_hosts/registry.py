"""Every host that an enabled plugin provides."""

from interlock import Plane
from interlock.errors import InvalidInput, nearest
from interlock_hosts.adapter import Adapter


def all_hosts(plane: Plane) -> dict[str, Adapter]:
    ask = getattr(plane.host.hook, "interlock_agent_hosts", list)  # absent under `--plugin no:hosts`
    return {adapter.name: adapter for adapters in reversed(ask()) for adapter in adapters}


def host_named(plane: Plane, name: str) -> Adapter:
    hosts = all_hosts(plane)
    if (adapter := hosts.get(name.strip().lower())) is None:
        hint = nearest(name, hosts) if hosts else "Enable the `hosts` plugin."
        raise InvalidInput(f"there is no agent host {name!r}", hint=hint)
    return adapter
