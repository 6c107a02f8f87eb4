"""The two entry points."""

from abc import abstractmethod
from ssl import SSLContext
from typing import Any, Generic, TypeVar

import httpx

from .bucket import Bucket
from .endpoint import Endpoint, Fields
from .events import EventStream
from .images import Images
from .keys import Keys
from .modes import Async, Blocking
from .operations import Closable, M, Stream, operation
from .pages import open_pages
from .records import AuditEntry, Identity, Status, Usage, decode
from .sandboxes import Sandboxes
from .snapshots import Snapshots
from .transport import Remote, Transport

Http = TypeVar("Http")

# A host's first sandbox waits for its image to be built.
DEFAULT_TIMEOUT_MS = 900_000


class Client(Remote[M], Closable[M], Generic[M, Http]):
    def __init__(
        self,
        *,
        api_key: str | None = None,
        base_url: str | None = None,
        timeout_ms: int = DEFAULT_TIMEOUT_MS,
        retries: int = 3,
        transport: Http | None = None,
    ) -> None:
        endpoint = Endpoint(api_key, base_url)
        mode = self._make_mode(transport, endpoint.tls)
        super().__init__(Transport(mode, endpoint, timeout_ms, retries))
        self.sandboxes = Sandboxes(self._transport)
        self.snapshots = Snapshots(self._transport)
        self.bucket = Bucket(self._transport)
        self.images = Images(self._transport)
        self.keys = Keys(self._transport)

    @abstractmethod
    def _make_mode(self, transport: Http | None, tls: SSLContext) -> M: ...

    @operation
    async def status(self) -> Status:
        return decode(Status, await self._transport.call("GET", "/v1/status"))

    @operation
    async def whoami(self) -> Identity:
        return decode(Identity, await self._transport.call("GET", "/v1/whoami"))

    @operation
    async def usage(self) -> Usage:
        """The space that deleting each sandbox, or any one snapshot, would free."""
        return decode(Usage, await self._transport.call("GET", "/v1/usage"))

    @operation
    async def audit(self, *, page_size: int | None = None) -> Stream[M, AuditEntry]:
        """Who did what, newest first."""
        query = {"limit": page_size}
        return (await open_pages(self._transport, "/v1/audit", query, "entries", AuditEntry))[1]

    @operation
    async def events(self, *, after: str | None = None) -> EventStream[M]:
        """Returns once subscribed, so that a list read afterwards misses no change."""
        stream = EventStream(self._transport, after)
        await stream._connect()
        return stream

    @operation
    async def request(
        self, method: str, path: str, body: Fields | None = None, query: Fields | None = None
    ) -> Any:
        """Calls any JSON route, with the retries and errors of every other method."""
        return await self._transport.call(method.upper(), "/" + path.lstrip("/"), body, query)

    async def _close(self) -> None:
        await self._mode.close()


class Cairn(Client[Blocking, httpx.BaseTransport]):
    """The blocking client. The key and URL default to CAIRN_API_KEY and CAIRN_API_URL."""

    def _make_mode(self, transport: httpx.BaseTransport | None, tls: SSLContext) -> Blocking:
        return Blocking(transport, tls)


class AsyncCairn(Client[Async, httpx.AsyncBaseTransport]):
    """The same for asyncio: every call is awaited."""

    def _make_mode(self, transport: httpx.AsyncBaseTransport | None, tls: SSLContext) -> Async:
        return Async(transport, tls)
