"""Checks our calls, and the mock forges' replies, against each forge's published API description.

    FORGE_CALLS=$PWD/calls.jsonl .venv/bin/pytest tests/forge
    python scripts/check_mocks.py calls.jsonl --github api.github.com.json --gitlab openapi_v2.yaml

A mock's reply has only the fields that Interlock reads, so a missing field is no finding. YAML needs pyyaml,
and --graphql needs graphql-core.
"""

import argparse
import json
import re
import sys
from collections import Counter
from pathlib import Path

TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer"}


def without_names(route):
    return re.sub(r"\{\w+\}", "{}", route)


class Description:
    """OpenAPI 2 or 3."""

    def __init__(self, path):
        path = Path(path)
        if path.suffix == ".json":
            self.data = json.loads(path.read_text())
        else:
            import yaml

            self.data = yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self.routes = {without_names(route): methods for route, methods in self.data["paths"].items()}

    def resolve(self, node):
        while "$ref" in node:
            names, node = node["$ref"].split("/")[1:], self.data
            for name in names:
                node = node[name]
        return node

    def schema_of(self, part):
        part = self.resolve(part)
        return part.get("schema") or part.get("content", {}).get("application/json", {}).get("schema")

    def mismatches(self, value, schema, place, *, complete=False):
        schema = self.resolve(schema)
        if value is None:  # OpenAPI 2 cannot say what may be null
            return [] if "swagger" in self.data or schema.get("nullable") else [f"{place} may not be null"]
        if options := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
            return min((self.mismatches(value, each, place) for each in options), key=len)
        if (kind := TYPES[type(value)]) != schema.get("type", kind):
            return [f"{place} is {kind}, and is described as {schema['type']}"]
        if value not in schema.get("enum", [value]):
            return [f"{place} may not be {value!r}"]
        if kind == "array":
            return [m for each in value for m in self.mismatches(each, schema.get("items", {}), f"{place}[]")]
        if kind != "object":
            return []
        found = [
            f"{place}.{key} is missing" for key in schema.get("required", ()) if complete and key not in value
        ]
        for key, each in value.items():
            known = schema.get("properties", {}).get(key)
            found += (
                self.mismatches(each, known, f"{place}.{key}")
                if known
                else [f"{place}.{key} is not described"]
            )
        return found

    def check(self, call):
        operation = self.routes.get(without_names(call["route"]), {}).get(call["method"].lower())
        if not operation:
            return ["the route is not described"]
        parameters = [self.resolve(each) for each in operation.get("parameters", ())]
        query = {each["name"]: each.get("schema", each) for each in parameters if each["in"] == "query"}
        found = []
        for name, value in call["query"].items():
            if (schema := query.get(name.removesuffix("[]"))) is None:
                found.append(f"the parameter {name} is not described")
            elif value not in schema.get("items", schema).get("enum", [value]):
                found.append(f"the parameter {name} may not be {value!r}")
        if call["body"]:
            body = operation.get("requestBody") or next(each for each in parameters if each["in"] == "body")
            found += self.mismatches(call["body"], self.schema_of(body), "request", complete=True)
        reply = {str(status): each for status, each in operation["responses"].items()}.get(
            str(call["status"])
        )
        if reply is None:
            found.append(f"status {call['status']} is not described")
        elif (schema := self.schema_of(reply)) and not isinstance(call["reply"], str):
            listed = isinstance(call["reply"], list) and self.resolve(schema).get("type") == "object"
            found += ["the reply is a list, and is described as one item"] if listed else []
            found += self.mismatches(call["reply"], {"items": schema} if listed else schema, "reply")
        return found


class GraphQL:
    def __init__(self, path):
        import graphql

        self.graphql, self.schema = graphql, graphql.build_schema(Path(path).read_text(), assume_valid=True)

    def check(self, call):
        """Runs the query with the mock's reply as its source, which must then come out unchanged."""
        query, data = call["body"]["query"], call["reply"].get("data")
        result = self.graphql.graphql_sync(
            self.schema, query, data, variable_values=call["body"].get("variables")
        )
        return [each.message for each in result.errors or ()] or (
            [] if result.data == data else ["other data"]
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("calls", type=Path)
    parser.add_argument("--github", type=Description, help="from github/rest-api-description")
    parser.add_argument("--graphql", type=GraphQL, help="GitHub's schema.graphql")
    parser.add_argument("--gitlab", type=Description, help="from doc/api/openapi in GitLab's source")
    args = vars(parser.parse_args())
    checked, findings = Counter(), set()
    for call in map(json.loads, args["calls"].read_text().splitlines()):
        source = "graphql" if call["route"].endswith("/graphql") else call["forge"]
        if args[source]:
            checked[source] += 1
            findings |= {f"{call['method']} {call['route']}: {each}" for each in args[source].check(call)}
    print(*sorted(findings), f"Calls checked: {dict(checked)}", sep="\n")
    return int(bool(findings) or not checked)


if __name__ == "__main__":
    sys.exit(main())
