"""Where the daemon is and how to ask it, and the errors for when that goes wrong."""

import dataclasses
import json
import os
import re
from collections.abc import Mapping
from datetime import datetime
from ssl import PROTOCOL_TLS_CLIENT, SSLContext, create_default_context
from types import EllipsisType
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from .errors import CairnError
from .records import Retention

DEFAULT_URL = "http://127.0.0.1:7420"

Fields = Mapping[str, object]
Time = datetime | str

# The type of `...`, which is the default of each argument that None would clear.
Unchanged = EllipsisType

# In a body None leaves a field out, and this sends null.
_NULL = object()


def given(fields: Fields) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def changes(**fields: object) -> Fields:
    """The body of a PATCH."""
    named = {name: value for name, value in fields.items() if value is not ...}
    return {name: _NULL if value is None else value for name, value in named.items()}


def _plain(value: Any) -> object:
    if value is _NULL:
        return None
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    if isinstance(value, Retention):
        return dataclasses.asdict(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"cannot send a {type(value).__name__} as JSON")


def encode_body(body: Fields) -> bytes:
    return json.dumps(given(body), default=_plain).encode()


def encode_pairs(values: Mapping[str, str] | None) -> list[str] | None:
    """Variables or labels, as NAME=VALUE."""
    if values is None:
        return None
    for name in values:
        if "=" in name:
            raise CairnError(0, "invalid_request", f"the name {name!r} contains '='")
    return [f"{name}={value}" for name, value in values.items()]


def route(collection: str, record_id: str, action: str = "") -> str:
    """Whatever the id holds, it stays one segment: URL parsers would resolve dots."""
    segment = quote(record_id, safe="").replace(".", "%2E")
    return f"/v1/{collection}/{segment}{action}"


def _check_url(text: str) -> str:
    problem = CairnError(0, "invalid_request", f"the base URL must be like {DEFAULT_URL}")
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, ValueError):
        raise problem from None
    addressable = re.fullmatch(r"[\w.:-]+", url.host) and 0 <= (url.port or 0) <= 65535
    if url.scheme not in ("http", "https") or not addressable or url.userinfo or url.query:
        raise problem
    return str(url).rstrip("/")


class Endpoint:
    def __init__(self, api_key: str | None, base_url: str | None) -> None:
        key = (os.environ.get("CAIRN_API_KEY", "") if api_key is None else api_key).strip()
        if not key:
            raise CairnError(0, "no_api_key", "no API key: pass api_key or set CAIRN_API_KEY")
        if not re.fullmatch("[!-~]+", key):
            raise CairnError(0, "no_api_key", "the API key has characters that no key has")
        self.headers = {"Authorization": f"Bearer {key}"}
        self._base = _check_url(base_url or os.environ.get("CAIRN_API_URL") or DEFAULT_URL)
        # Reading the system's certificates is slow, so plain HTTP gets a context that trusts none.
        plain = self._base.startswith("http:")
        self.tls = SSLContext(PROTOCOL_TLS_CLIENT) if plain else create_default_context()

    def url(self, path: str, query: Fields) -> httpx.URL:
        values = {
            name: str(value).lower() if isinstance(value, bool) else value
            for name, value in given(query).items()
        }
        encoded = urlencode(values, doseq=True, quote_via=quote, errors="surrogateescape")
        try:
            return httpx.URL(self._base + path + (encoded and f"?{encoded}"))
        except httpx.InvalidURL as error:
            raise CairnError(0, "invalid_request", f"cannot make the request: {error}") from None

    def parse(self, status: int, body: bytes) -> Any:
        try:
            return json.loads(body)
        except ValueError:
            raise self.foreign(status) from None

    def refusal(self, status: int, body: bytes) -> CairnError:
        try:
            error = json.loads(body)["error"]
            return CairnError(status, error["code"], error["message"])
        except (ValueError, LookupError, TypeError):
            return self.foreign(status)

    def foreign(self, status: int) -> CairnError:
        return CairnError(
            status, "http_error", f"the HTTP {status} reply from {self._base} is not Cairn's"
        )

    def unreachable(self, cause: Exception, code: str = "network_error") -> CairnError:
        reason = str(cause) or "timed out"
        return CairnError(0, code, f"cannot connect to {self._base}: {reason}; is cairnd running?")

    def dropped(self, code: str = "network_error") -> CairnError:
        return CairnError(0, code, f"the connection to {self._base} was lost")

    def silent(self, seconds: float) -> CairnError:
        return CairnError(0, "timeout", f"{self._base} did not answer within {seconds:g} s")
