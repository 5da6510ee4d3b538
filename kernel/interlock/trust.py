"""What a server's client may ask for. Every transport that agents can reach calls through `Policy.call`."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import Any, Self

import attrs

from interlock.compat import variable_names
from interlock.errors import NotAllowed
from interlock.operations import Field, Verb
from interlock.plane import Plane
from interlock.schema import type_schema


@attrs.frozen
class Policy:
    """What the operator allowed when starting a server. By default: no commands, and no variables."""

    agent_only: bool = False  # serve only the `for_agents` operations, and only in the client's own name
    allow_commands: bool = False
    allow_env: frozenset[str] = frozenset()
    # For a server that only a person can reach: its operations, each with the parameters that may be set.
    # These may be the operator's, and may run the commands that the settings name. Nothing else is served.
    only: Mapping[str, Collection[str]] | None = attrs.field(default=None, hash=False)

    @classmethod
    def from_flags(cls, flags: Mapping[str, Any], *, agent_only: bool = False) -> Self:
        """From the values that `launch.server_parser` read."""
        return cls(agent_only, flags["allow_commands"], frozenset(flags["allow_env"]))

    def serves(self, verb: Verb[..., Any]) -> bool:
        """Whether to list an operation. A listed one may still be refused for want of an `--allow` flag."""
        if self.only is not None:
            return verb.name in self.only
        if verb.traits.get("operator"):
            return False
        if not self.agent_only:
            return True
        needs_trust = any(field.required and field.param.trust for field in verb.fields)
        return bool(verb.traits.get("for_agents")) and not (verb.traits.get("runs_commands") or needs_trust)

    def withholds(self, field: Field) -> bool:
        """Whether a client may never set this parameter."""
        return field.param.trust == "operator" or bool(field.param.trust and self.agent_only)

    def _withholds_from(self, verb: Verb[..., Any], field: Field) -> bool:
        return self.withholds(field) if self.only is None else field.name not in self.only.get(verb.name, ())

    def call(
        self,
        plane: Plane,
        verb: Verb[..., Any],
        arguments: Mapping[str, Any],
        *,
        agent: str | None = None,
        by_uri: bool = False,
    ) -> Any:
        """Run an operation on a client's plain data, or raise `NotAllowed`.

        `agent` is who the server knows the client to be. It matters only under `agent_only`. With `by_uri`,
        the client asked for the operation's `uri`, which every client may read.
        """
        return verb(plane, **self.check(verb, arguments, agent=agent, by_uri=by_uri))

    def check(
        self,
        verb: Verb[..., Any],
        arguments: Mapping[str, Any],
        *,
        agent: str | None = None,
        by_uri: bool = False,
    ) -> dict[str, Any]:
        """The first half of `call`: the operation's keyword arguments. Nothing is run."""
        if not (self.serves(verb) or (by_uri and "uri" in verb.traits)):
            hint = f"It is the shell command `interlock {verb.name}`."
            raise NotAllowed(f"this server does not allow {verb.tool}", hint=hint)
        withheld = [field.name for field in verb.fields if self._withholds_from(verb, field)]
        for name in withheld:
            if arguments.get(name) not in (None, False):
                raise NotAllowed(f"this server does not allow {name!r} in {verb.tool}", hint="Leave it out.")
        if verb.traits.get("runs_commands") and self.only is None:
            self._check_commands(verb.tool)
        given = {name: value for name, value in arguments.items() if name not in withheld}
        parsed = verb.parse(given | _own_name(verb, given, agent) if self.agent_only else given)
        for field in _guarded_fields(verb):
            value = parsed.get(field.name, field.default)
            if value and field.param.trust == "command":
                self._check_commands(f"{verb.tool} with {field.name}")
            named = [value] if isinstance(value, str) else value
            for variable in named or () if field.param.trust == "env" else _variables(value):
                self._check_variable(variable)
        return parsed

    def _check_commands(self, what: str) -> None:
        if self.agent_only or not self.allow_commands:
            hint = "Do without it, or ask your user to start the server with --allow-commands."
            raise NotAllowed(f"{what} runs commands, which this server does not allow", hint=hint)

    def _check_variable(self, name: str) -> None:
        if self.agent_only or self.allow_env.isdisjoint(variable_names(name)):
            hint = f"Ask your user to start the server with --allow-env {name}."
            raise NotAllowed(f"this server does not allow reading the variable {name!r}", hint=hint)


def _own_name(verb: Verb[..., Any], given: Mapping[str, Any], agent: str | None) -> dict[str, str]:
    """The client's name for each parameter that names the caller. It may give no other."""
    if agent is None:
        raise TypeError("a policy with `agent_only` needs the client's `agent`")
    names = [field.name for field in verb.fields if field.param.caller]
    for name in names:
        if given.get(name) not in (None, agent):
            message = f"this server acts for {agent!r} alone, not {given[name]!r}"
            raise NotAllowed(message, hint=f"Leave out {name}.")
    return dict.fromkeys(names, agent)


@cache
def _guarded_fields(verb: Verb[..., Any]) -> list[Field]:
    """The parameters that can run a command or name a variable."""
    return [field for field in verb.fields if field.param.trust or "_env'" in repr(type_schema(field.type))]


def _variables(value: Any) -> Iterator[str]:
    """The variables that a request's models name, in fields that end in `_env`."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _variables(item)
    elif attrs.has(type(value)):
        for field in attrs.fields(type(value)):
            inner = getattr(value, field.name)
            if field.name.endswith("_env") and inner and isinstance(inner, str):
                yield inner
            elif not isinstance(inner, str):
                yield from _variables(inner)
