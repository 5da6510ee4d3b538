"""Our names for variables, refs and URIs, and claim-plane's and Tur's names that mean the same."""

import os

VARIABLE_PREFIXES = ("INTERLOCK_", "CLAIM_PLANE_")
REF_PREFIXES = ("refs/interlock/", "refs/claim-plane/")
URI_SCHEMES = ("interlock://", "tur://")
NAMELESS_CLIENT = "mcp_agent"  # the agent behind an MCP client that nothing names


def variable_names(name: str) -> list[str]:
    """`name` first, then the same variable under the other prefix, if it has one."""
    stems = [name.removeprefix(prefix) for prefix in VARIABLE_PREFIXES if name.startswith(prefix)]
    return list(dict.fromkeys([name, *(prefix + stem for stem in stems for prefix in VARIABLE_PREFIXES)]))


def getenv(name: str) -> str | None:
    """A variable under either prefix; empty counts as unset."""
    return next(filter(None, map(os.environ.get, variable_names(name))), None)


def named_agent() -> str | None:
    """The agent that the environment says this process is."""
    return getenv("INTERLOCK_AGENT_ID") or getenv("TUR_AGENT_ID")


def own_uri(uri: str) -> str:
    ours, theirs = URI_SCHEMES
    return ours + uri.removeprefix(theirs) if uri.startswith(theirs) else uri
