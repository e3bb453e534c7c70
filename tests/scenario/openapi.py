"""A client that knows only docs/openapi.json, and holds each request and reply to it."""

import json
from urllib.parse import quote, urlencode

from jsonschema import Draft202012Validator

JSON = "application/json"
LINES = "application/x-ndjson"
METHODS = {"get", "put", "post", "delete"}


class Description:
    def __init__(self, path):
        self.document = json.loads(path.read_text())
        self.operations = {}
        for route, item in self.resolve(self.document["paths"]).items():
            for method in METHODS & item.keys():
                operation = item[method] | {"method": method.upper(), "route": route}
                parameters = item.get("parameters", []) + operation.get("parameters", [])
                operation["parameters"] = {each["name"]: each for each in parameters}
                assert self.operations.setdefault(operation["operationId"], operation) is operation

    def resolve(self, node):
        """Follows each $ref, and makes one object of each allOf."""
        if isinstance(node, list):
            return [self.resolve(each) for each in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            _, section, name = node["$ref"].rsplit("/", 2)
            return self.resolve(self.document["components"][section][name])
        if "allOf" not in node:
            return {key: self.resolve(value) for key, value in node.items()}
        whole = {"type": "object", "required": [], "properties": {}}
        for part in self.resolve(node["allOf"]):
            whole["required"] += part.get("required", [])
            whole["properties"] |= part["properties"]
        return whole


def closed(schema):
    """The file lets replies gain keys. Here it must name them all."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return inner | ({"additionalProperties": False} if "properties" in schema else {})


def check(value, schema):
    Draft202012Validator(closed(schema)).validate(value)
    return value


def body_schema(operation):
    return operation.get("requestBody", {}).get("content", {}).get(JSON, {}).get("schema")


def spell(value):
    return json.dumps(value) if isinstance(value, bool) else value


class Client:
    def __init__(self, description, caller, **defaults):
        self.operations = description.operations
        self.caller = caller
        self.defaults = defaults
        self.statuses = {}

    def address(self, operation, arguments):
        """Gives the path with its query, and the headers."""
        known = operation["parameters"]
        places = {"path": {}, "query": {}, "header": {}}
        defaults = {k: v for k, v in self.defaults.items() if known.get(k, {}).get("required")}
        for name, value in (defaults | arguments).items():
            places[known[name]["in"]][name] = spell(value)
        path = operation["route"].format(**{k: quote(v, "") for k, v in places["path"].items()})
        return f"{path}?{urlencode(places['query'], doseq=True)}".rstrip("?"), places["header"]

    def open(self, name, body=None, accept=JSON, **arguments):
        """Gives the response, and what the file says of its content."""
        operation = self.operations[name]
        for key, value in arguments.items():
            check(value, operation["parameters"][key]["schema"])
        if isinstance(body, dict):
            check(body, body_schema(operation))
        elif body is None:
            assert not operation.get("requestBody", {}).get("required")
        else:
            assert "application/octet-stream" in operation["requestBody"]["content"]
        path, headers = self.address(operation, arguments)
        headers["Accept"] = accept
        response = self.caller.send(operation["method"], path, body, headers).getresponse()
        self.statuses.setdefault(name, set()).add(response.status)
        described = operation["responses"][
            str(response.status) if response.status < 400 else "default"
        ]
        for header in ["Link", "Workspaced-Next-Cursor", "Idempotent-Replayed"]:
            if header in response.headers:
                check(response.headers[header], described["headers"][header]["schema"])
        return response, described["content"][response.headers.get_content_type()]

    def __call__(self, name, body=None, status=200, **arguments):
        response, content = self.open(name, body, **arguments)
        with response:
            data = response.read()
        assert response.status == status, data
        return check(json.loads(data), content["schema"]) if content else data

    def lines(self, name, body=None, **arguments):
        """The request is made before the first line is asked for."""
        response, content = self.open(name, body, LINES, **arguments)
        whole = self.operations[name]["responses"]["200"]["content"].get(JSON)

        def read():
            with response:
                for text in response:
                    line = check(json.loads(text), content["schema"])
                    if "result" in line:
                        check(line["result"], whole["schema"])
                    yield line

        return read()
