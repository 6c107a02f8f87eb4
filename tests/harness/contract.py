"""Checks replies against api/openapi.yaml."""

import functools
import re

import jsonschema
import yaml

from .paths import ROOT


@functools.cache
def specification():
    return yaml.safe_load((ROOT / "api/openapi.yaml").read_text())


def resolve(node):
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


def check_schema(value, name):
    _validate(value, {"$ref": f"#/components/schemas/{name}"})


def _check_error(response):
    error = {"$ref": "#/components/schemas/Error"}
    codes = resolve(error)["properties"]["error"]["properties"]["code"]["x-statuses"]
    if response.request.method != "HEAD":
        _validate(response.json(), error)
        assert response.json()["error"]["code"] in codes[str(response.status_code)]


def check_reply(response):
    request = response.request
    operation = _operation(request.method, request.url.path)
    if response.is_error:
        assert operation or response.status_code == 404, f"{request.url.path} is undocumented"
        _check_error(response)
        return

    documented = operation["responses"].get(str(response.status_code))
    assert documented, f"{operation['operationId']} gave an undocumented {response.status_code}"
    content = resolve(documented).get("content")
    if not content or request.method == "HEAD":
        assert response.content == b""
        return

    media_type = response.headers["content-type"]
    assert media_type in content
    if media_type == "application/json":
        _validate(response.json(), content[media_type]["schema"])
