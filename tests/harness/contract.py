"""Checks replies against api/openapi.yaml."""

import functools
import re
from pathlib import Path

import jsonschema
import yaml


@functools.cache
def specification():
    return yaml.safe_load((Path(__file__).parents[2] / "api/openapi.yaml").read_text())


def _resolve(node):
    while "$ref" in node:
        node = functools.reduce(dict.get, node["$ref"].split("/")[1:], specification())
    return node


def _operation(method, path):
    for pattern, operations in specification()["paths"].items():
        if re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path):
            return operations.get("get" if method == "HEAD" else method.lower())
    return None


def _validate(value, schema):
    schema = {**schema, "components": specification()["components"]}
    jsonschema.Draft202012Validator(schema).validate(value)


def check_reply(response):
    request = response.request
    operation = _operation(request.method, request.url.path)
    if operation is None:
        assert response.status_code == 404, f"{request.method} {request.url.path} is undocumented"
        _validate(response.json(), {"$ref": "#/components/schemas/Error"})
        return

    documented = operation["responses"].get(str(response.status_code))
    assert documented, f"{operation['operationId']} gave an undocumented {response.status_code}"
    content = _resolve(documented).get("content")
    if not content or request.method == "HEAD":
        assert response.content == b""
        return

    media_type = response.headers["content-type"]
    assert media_type in content
    if media_type == "application/json":
        _validate(response.json(), content[media_type]["schema"])
