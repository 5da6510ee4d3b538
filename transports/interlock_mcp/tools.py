"""An operation as a tool: what a client is shown, and what it is allowed to ask."""

import inspect
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import attrs

from interlock.compat import variable_names
from interlock.errors import InterlockError, InvalidInput, NotFound, nearest
from interlock.operations import Field, Verb
from interlock.schema import request_schema, type_schema


class NotAllowed(InterlockError):
    code = "not-allowed"


@attrs.frozen
class Policy:
    """What the operator allowed in starting the server."""

    agent_only: bool = False
    allow_commands: bool = False
    allow_env: frozenset[str] = frozenset()

    def serves(self, verb: Verb[..., Any]) -> bool:
        if verb.traits.get("operator"):
            return False
        if not self.agent_only:
            return True
        needs_trust = any(field.required and field.param.trust for field in verb.fields)
        return bool(verb.traits.get("for_agents")) and not (verb.traits.get("runs_commands") or needs_trust)

    def check_commands(self, what: str) -> None:
        if self.agent_only or not self.allow_commands:
            hint = "Do without it, or ask your user to start interlock-mcp with --allow-commands."
            raise NotAllowed(f"{what} runs commands, which this server does not allow", hint=hint)

    def check_variable(self, name: str) -> None:
        if self.agent_only or self.allow_env.isdisjoint(variable_names(name)):
            hint = f"Ask your user to start interlock-mcp with --allow-env {name}."
            raise NotAllowed(f"this server may not read the variable {name!r}", hint=hint)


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


def summary(verb: Verb[..., Any]) -> str:
    return " ".join(verb.doc.split("\n\n")[0].split())


class Tool:
    def __init__(self, verb: Verb[..., Any], policy: Policy) -> None:
        self.verb = verb
        self.policy = policy
        self.fixed = verb.traits.get("tool_arguments", {})
        self.names = {field.name.rstrip("_"): field.name for field in verb.fields}
        self.callers = [field for field in verb.fields if field.param.caller]
        self.withheld = {field.name for field in verb.fields if self._withholds(field)}

    @cached_property
    def _guarded(self) -> list[Field]:
        """The parameters that can run a command or name a variable."""
        fields = self.verb.fields
        return [field for field in fields if field.param.trust or "_env'" in repr(type_schema(field.type))]

    def _withholds(self, field: Field) -> bool:
        trust = field.param.trust
        return field.name in self.fixed or trust == "operator" or bool(trust and self.policy.agent_only)

    def listing(self) -> dict[str, Any]:
        brief = self.policy.agent_only
        fields = [field for field in self.verb.fields if field.name not in self.withheld]
        schema = request_schema(f for f in fields if not (brief and (f.param.caller or f.param.rare)))
        # A name such as `with_` has its underscore for Python's sake alone.
        schema["properties"] = {key.rstrip("_"): shown for key, shown in schema["properties"].items()}
        schema["required"] = [key.rstrip("_") for key in schema["required"]]
        if brief:
            schema = {key: value for key, value in schema.items() if value or key == "properties"}
            for shown in schema["properties"].values():
                if shown.get("default", True) in (False, []):
                    del shown["default"]
        listed = {
            "name": self.verb.tool,
            "description": summary(self.verb) if brief else inspect.cleandoc(self.verb.doc),
            "inputSchema": schema,
        }
        read_only = bool(self.verb.traits.get("read_only"))
        # A tool that can run commands is not read-only, whatever else it does.
        read_only &= not (self.policy.allow_commands and any(f.param.trust == "command" for f in fields))
        return listed | ({"annotations": {"readOnlyHint": read_only}} if read_only or not brief else {})

    def _as_own_agent(self, given: Mapping[str, Any], own: str, intent_id: str | None) -> dict[str, Any]:
        for field in self.callers:
            if given.get(field.name) not in (None, own):
                hint = f"Leave out {field.name}."
                raise NotAllowed(f"this server acts for {own!r} alone, not {given[field.name]!r}", hint=hint)
            if field.required and intent_id is None:
                hint = "Work in a worktree from `interlock start NAME`, or make an edit here first."
                raise NotFound("no agent works in this worktree yet", hint=hint)
        return {**given, **{field.name: own for field in self.callers}}

    def arguments(self, given: Mapping[str, Any], own: str, intent_id: str | None) -> dict[str, Any]:
        """Parsed arguments, or a refusal. `own` names the client, and `intent_id` its worktree's agent."""
        name = self.verb.tool
        if unknown := given.keys() - self.names.keys() - set(self.names.values()):
            listed = self.listing()["inputSchema"]["properties"]
            hint = nearest(min(unknown), listed) if listed else "It takes none."
            raise InvalidInput(f"{name} has no argument {min(unknown)!r}", hint=hint)
        given = {self.names.get(key, key): value for key, value in given.items()}
        if barred := sorted(
            key for key in self.withheld if given.get(key) not in (None, False, self.fixed.get(key))
        ):
            raise NotAllowed(f"{name} does not take {barred[0]!r} here", hint="Leave it out.")
        if self.verb.traits.get("runs_commands"):
            self.policy.check_commands(name)
        given = {key: value for key, value in given.items() if key not in self.withheld}
        if self.policy.agent_only:
            given = self._as_own_agent(given, own, intent_id)
        parsed = self.verb.parse({**given, **self.fixed})
        for field in self._guarded:
            value = parsed.get(field.name, field.default)
            if value and field.param.trust == "command":
                self.policy.check_commands(f"{name} with {field.name}")
            named = [value] if isinstance(value, str) else value
            for variable in named or () if field.param.trust == "env" else _variables(value):
                self.policy.check_variable(variable)
        return parsed
