"""HTTP calls: JSON, and bodies that stream either way.

Requests go straight to an httpx transport, not through a client, so no proxy variable, .netrc or
redirect can send the key anywhere but to the base URL.
"""

import asyncio
import contextlib
import math
import ssl
import uuid
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar

import httpx

from .endpoint import Endpoint, Fields, encode_body, route
from .errors import CairnError
from .operations import M, Resource, Stream
from .retries import Setback, as_setback, persist
from .uploads import Upload

T = TypeVar("T")

# The `extra_ms` of work that takes as long as its data does.
ENDLESS_MS = math.inf


def _idempotency_key() -> dict[str, str]:
    return {"Idempotency-Key": str(uuid.uuid4())}


class Transport(Generic[M]):
    def __init__(self, mode: M, endpoint: Endpoint, timeout_ms: int, retries: int) -> None:
        self.mode = mode
        self.endpoint = endpoint
        self.timeout = timeout_ms / 1000
        self.retries = retries

    async def call(
        self,
        method: str,
        path: str,
        body: Fields | Upload | None = None,
        query: Fields | None = None,
        extra_ms: float = 0,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """Gives the decoded reply. `extra_ms` lengthens the time-out."""

        async def parse(response: httpx.Response) -> Any:
            content = await self._read_all(response)
            if response.status_code == httpx.codes.NO_CONTENT:
                return None
            return self.endpoint.parse(response.status_code, content)

        return await self._exchange(method, path, body, query or {}, extra_ms, parse, headers)

    async def make_temporary(self, collection: str, body: Fields) -> Any:
        """Makes a record that the caller will delete. If that is interrupted, none is left."""
        path, headers = f"/v1/{collection}", _idempotency_key()
        try:
            return await self.call("POST", path, body, headers=headers)
        except (KeyboardInterrupt, asyncio.CancelledError):
            with contextlib.suppress(CairnError):
                made = await self.call("POST", path, body, headers=headers)
                await self.call("DELETE", route(collection, made["id"]), query={"force": True})
            raise

    async def read(self, path: str, query: Fields) -> bytes:
        return await self._exchange("GET", path, None, query, 0, self._read_all)

    async def download(
        self, path: str, query: Fields, headers: Mapping[str, str] | None = None
    ) -> Stream[M, bytes]:
        async def start(response: httpx.Response) -> Stream[M, bytes]:
            return Download(self, response)

        return await self._exchange("GET", path, None, query, 0, start, headers)

    async def _exchange(
        self,
        method: str,
        path: str,
        body: Fields | Upload | None,
        query: Fields,
        extra_ms: float,
        take: Callable[[httpx.Response], Awaitable[T]],
        more_headers: Mapping[str, str] | None = None,
    ) -> T:
        url = self.endpoint.url(path, query)
        timeout = self.timeout + max(extra_ms, 0) / 1000
        limits = httpx.Timeout(None if math.isinf(timeout) else timeout, connect=self.timeout)
        once = {} if method == "GET" else _idempotency_key()
        headers = {**self.endpoint.headers, **once, **(more_headers or {})}
        encoded = None
        if isinstance(body, Upload):
            headers["Content-Type"] = "application/octet-stream"
        elif body is not None:
            headers["Content-Type"] = "application/json"
            encoded = encode_body(body)

        async def try_once() -> T:
            request = httpx.Request(
                method,
                url,
                headers=headers,
                content=self.mode.body(body.chunks()) if isinstance(body, Upload) else encoded,
                extensions={"timeout": limits.as_dict()},
            )
            with self.translating(timeout):
                response = await self.mode.send(request)
                if response.is_success:
                    return await take(response)
                error = self.endpoint.refusal(response.status_code, await self._read_all(response))
            raise as_setback(error, response.headers.get("Retry-After", ""))

        one_shot = isinstance(body, Upload) and not body.repeatable
        return await persist(self.mode, 0 if one_shot else self.retries, try_once)

    async def _read_all(self, response: httpx.Response) -> bytes:
        read = self.mode.reader(response)
        chunks = []
        try:
            while (chunk := await read()) is not None:
                chunks.append(chunk)
        finally:
            await self.mode.release(response)
        return b"".join(chunks)

    @contextlib.contextmanager
    def translating(self, timeout: float) -> Iterator[None]:
        """Turns httpx's exceptions into a Setback or a CairnError."""
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, ssl.SSLCertVerificationError) as error:
            raise Setback(self.endpoint.unreachable(error)) from error
        except httpx.TimeoutException as error:
            raise self.endpoint.silent(timeout) from error
        except (httpx.TransportError, ssl.SSLError) as error:
            raise Setback(self.endpoint.dropped(), maybe_done=True) from error


class Remote(Resource[M]):
    """Something that makes calls."""

    def __init__(self, transport: Transport[M]) -> None:
        super().__init__(transport.mode)
        self._transport = transport


class Download(Remote[M], Stream[M, bytes]):
    def __init__(self, transport: Transport[M], response: httpx.Response) -> None:
        super().__init__(transport)
        self._response = response
        self._next = self._mode.reader(response)
        self._complete = False

    async def _read(self) -> bytes | None:
        if self._complete:
            return None
        if self._response.is_closed:
            # The iterator of a broken body just ends, which would pass for a whole file.
            raise CairnError(0, "invalid_state", "the stream was closed before its end")
        try:
            chunk = await persist(self._mode, 0, self._next_chunk)
        except BaseException:
            await self._close()
            raise
        self._complete = chunk is None
        return chunk

    async def _next_chunk(self) -> bytes | None:
        with self._transport.translating(self._transport.timeout):
            return await self._next()

    async def _close(self) -> None:
        await self._mode.release(self._response)
