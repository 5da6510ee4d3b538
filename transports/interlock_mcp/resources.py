"""An operation as a resource, with a URI for each value of its parameters."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from mcp.shared.uri_template import UriTemplate

from interlock.compat import own_uri
from interlock.operations import Verb
from interlock.schema import type_schema
from interlock_mcp.tools import summary


class Resource:
    def __init__(self, verb: Verb[..., Any]) -> None:
        self.verb = verb
        self.template = UriTemplate.parse(verb.traits["uri"])
        self.fields = [field for field in verb.fields if field.name in self.template.variable_names]
        self.mime_type = "text/markdown" if verb.result is str else "application/json"

    def _described(self, name: str) -> dict[str, Any]:
        return {"name": name, "description": summary(self.verb), "mimeType": self.mime_type}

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
        return [self._described(self.verb.tool) | {"uriTemplate": self.verb.traits["uri"]}] * bool(
            self.fields
        )

    def match(self, uri: str) -> dict[str, Any] | None:
        return self.template.match(own_uri(uri))
