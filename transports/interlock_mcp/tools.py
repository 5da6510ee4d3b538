"""Operations as MCP tools and resources: how they are listed, and how their arguments are named."""

import inspect
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from mcp.shared.uri_template import UriTemplate

from interlock.compat import own_uri
from interlock.errors import InvalidInput, NotAllowed, nearest
from interlock.operations import Verb
from interlock.schema import request_schema, type_schema
from interlock.trust import Policy


class Tool:
    def __init__(self, verb: Verb[..., Any], policy: Policy) -> None:
        self.verb = verb
        self.policy = policy
        self.fixed = verb.traits.get("tool_arguments", {})
        self.names = {field.name.rstrip("_"): field.name for field in verb.fields}
        self.callers = [field for field in verb.fields if field.param.caller]

    def listing(self) -> dict[str, Any]:
        brief = self.policy.agent_only
        fields = [f for f in self.verb.fields if f.name not in self.fixed and not self.policy.withholds(f)]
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
            "description": self.verb.summary if brief else inspect.cleandoc(self.verb.doc),
            "inputSchema": schema,
        }
        read_only = bool(self.verb.traits.get("read_only"))
        # A tool that can run commands is not read-only, whatever else it does.
        read_only &= not (self.policy.allow_commands and any(f.param.trust == "command" for f in fields))
        hints = {"readOnlyHint": read_only} if read_only or not brief else {}
        if self.verb.traits.get("harmless"):  # Codex asks a person about any other tool that writes
            hints |= {"destructiveHint": False, "openWorldHint": False}
        return listed | ({"annotations": hints} if hints else {})

    def arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A client's arguments under the operation's own names, with the fixed ones added."""
        name = self.verb.tool
        if unknown := given.keys() - self.names.keys() - set(self.names.values()):
            listed = self.listing()["inputSchema"]["properties"]
            hint = nearest(min(unknown), listed) if listed else "It takes none."
            raise InvalidInput(f"{name} has no argument {min(unknown)!r}", hint=hint)
        given = {self.names.get(key, key): value for key, value in given.items()}
        for key, value in self.fixed.items():
            if given.get(key) not in (None, False, value):
                raise NotAllowed(f"this server does not allow {key!r} in {name}", hint="Leave it out.")
        return {**given, **self.fixed}


class Resource:
    """An operation with a `uri`, which has a resource for each value of its parameters."""

    def __init__(self, verb: Verb[..., Any]) -> None:
        self.verb = verb
        self.template = UriTemplate.parse(verb.traits["uri"])
        self.fields = [field for field in verb.fields if field.name in self.template.variable_names]
        self.mime_type = "text/markdown" if verb.result is str else "application/json"

    def _described(self, name: str) -> dict[str, Any]:
        return {"name": name, "description": self.verb.summary, "mimeType": self.mime_type}

    def listings(self, own: str, intent_id: str | None) -> Iterator[dict[str, Any]]:
        """The URIs that can be named now: for each choice of a parameter, and for the client's own agent."""
        choices = [
            list(filter(None, [intent_id if field.required else own]))
            if field.param.caller
            else type_schema(field.type).get("enum", [])
            for field in self.fields
        ]
        for values in product(*choices):
            uri = self.template.expand({f.name: value for f, value in zip(self.fields, values, strict=True)})
            yield self._described(uri.partition("://")[2]) | {"uri": uri}

    def templates(self) -> list[dict[str, Any]]:
        template = self._described(self.verb.tool) | {"uriTemplate": self.verb.traits["uri"]}
        return [template] if self.fields else []

    def match(self, uri: str) -> dict[str, Any] | None:
        return self.template.match(own_uri(uri))
