"""Seeds for the target `requests`: a few calls of each operation in api/openapi.yaml."""

import json
import struct
from urllib.parse import urlencode

from harness.contract import resolve, specification

from .seeds import DELETED, TREE, entry, inspector_turns, portable_archives, sections

# The records of support/records.sql.
IDS = {"sandboxes": "sbx_", "snapshots": "snp_", "keys": "tok_", "images": "img_"}
OURS, THEIRS = "a" * 16, "b" * 16

TEXTS = {
    "sandbox": "sbx_" + OURS,
    "sandbox_id": "sbx_" + OURS,
    "snapshot_id": "snp_" + OURS,
    "to": "snp_" + OURS,
    "cwd": "/a",
    "path": "/a",
    "env": "A=b",
    "label": "a=b",
    "reference": "node:22",
    "cursor": "1",
    "mode": "644",
    "status": "running,stopped",
    "region": "local",
    "image": "default",
    "email": "someone@localhost",
    "expires_at": "2099-01-01T00:00:00Z",
    "metadata": '{"a": 1}',
    "X-Zode-Env": "WyJBPWIiXQ",
    "Last-Event-ID": "1",
}

UPGRADE = ["Upgrade: websocket", "Sec-WebSocket-Key: key", "Sec-WebSocket-Version: 13"]

ANSWER = [b"\0" + entry(b"a")]


def inspections(reverts):
    """Before each inspector greets, it is copied in."""
    first, second, *rest = [data for _, data in inspector_turns(reverts)]
    return [*ANSWER, first, *ANSWER, second, *rest]


# What the guest's programs answer in turn, by the end of the path; see support/host.h.
ANSWERS = {
    "diff": inspections(False),
    "restore": inspections(True),
    "prune": [b"\0", b"\0out", b"\0" + entry(b"a", kind=DELETED), b"\0" + struct.pack("<QQ", 1, 9)],
    "archive": [b"\0" + TREE],
}


def fields_of(schema):
    """Gives the properties, and the names of the required ones."""
    properties, required = dict(schema.get("properties", {})), set(schema.get("required", []))
    parts = schema.get("allOf", []) + ([resolve(schema)] if "$ref" in schema else [])
    for part in parts:
        more, needed = fields_of(part)
        for name, field in more.items():
            properties[name] = {**field, **properties.get(name, {})}
        required |= needed
    return properties, required


def example(name, schema):
    properties, _ = fields_of(resolve(schema))
    schema = resolve(schema)
    schema = resolve(schema.get("oneOf", schema.get("anyOf", [schema]))[0])
    kinds = schema.get("type", "string")
    if "enum" in schema:
        return schema["enum"][0]
    if properties:
        return {name: example(name, field) for name, field in properties.items()}
    match kinds if isinstance(kinds, str) else kinds[0]:
        case "integer":
            return schema.get("default", schema.get("minimum", 1))
        case "boolean":
            return True
        case "array":
            return [example(name, schema["items"])]
        case "object":
            return {"a": "b"}
    return TEXTS.get(name, "text")


def bodies(operation):
    """The least that is needed, and then that with each other field."""
    content = resolve(operation.get("requestBody", {})).get("content", {})
    if "application/json" not in content:
        return list(portable_archives())[:1] if content else [b""]
    properties, required = fields_of(content["application/json"]["schema"])
    values = {name: example(name, field) for name, field in properties.items()}
    least = {name: values[name] for name in values if name in required or name == "command"}
    return [json.dumps({**least, name: values[name]}).encode() for name in values]


def websocket_messages():
    for text in b"itext", b"r24 80", b"sINT", b"e":
        yield bytes([0x82, 0x80 | len(text), 0, 0, 0, 0]) + text


def head(method, path, parameters, key, extra):
    values = {"query": {}, "header": {}, "path": {}}
    for parameter in parameters:
        value = example(parameter["name"], parameter["schema"])
        values[parameter["in"]][parameter["name"]] = str(value).lower() if value is True else value
    headers = [f"{name}: {value}" for name, value in values["header"].items()]
    target = f"{path}?{urlencode(values['query'], doseq=True)}"
    return "\n".join([f"{method} {target}", f"Authorization: Bearer {key}", *headers, *extra])


def calls(method, pattern, operation, parameters):
    upgrades = "101" in operation["responses"]
    extra = UPGRADE if upgrades else []
    contents = [b"".join(websocket_messages())] if upgrades else bodies(operation)
    answers = ANSWERS.get(pattern.split("/")[-1], ANSWER)
    required = [parameter for parameter in parameters if parameter.get("required")]
    prefix = next((IDS[kind] for kind in IDS if f"/{kind}/{{id}}" in pattern), "")

    def call(body=contents[0], chosen=required, key="full", owner=OURS):
        path = pattern.replace("{id}", prefix + owner)
        return sections(head(method, path, chosen, key, extra).encode(), body, *answers)

    yield from (call(body=body) for body in contents)
    yield from (call(chosen=[*required, one]) for one in parameters if one not in required)
    yield from (call(key=key) for key in ["operator", "read_only"])
    yield call(owner=THEIRS)


def seeds():
    yield b"OPTIONS /\nOrigin: http://localhost\nAccess-Control-Request-Method: GET"
    for pattern, item in specification()["paths"].items():
        for method, operation in item.items():
            if method != "parameters":
                listed = item.get("parameters", []) + operation.get("parameters", [])
                yield from calls(method.upper(), pattern, operation, list(map(resolve, listed)))
