"""The two entry points."""

from typing import Any

import httpx

from .endpoint import Endpoint, Fields
from .modes import Async, Blocking
from .operations import Closable, M, operation
from .sandboxes import Sandboxes
from .snapshots import Snapshots
from .transport import Remote, Transport

# A host's first sandbox waits for its image to be built.
DEFAULT_TIMEOUT_MS = 900_000
DEFAULT_RETRIES = 3


class Client(Remote[M], Closable[M]):
    def __init__(self, transport: Transport[M]) -> None:
        super().__init__(transport)
        self.sandboxes = Sandboxes(transport)
        self.snapshots = Snapshots(transport)

    @operation
    async def request(
        self, method: str, path: str, body: Fields | None = None, query: Fields | None = None
    ) -> Any:
        """Calls any JSON route, with the retries and errors of every other method."""
        return await self._transport.call(method.upper(), "/" + path.lstrip("/"), body, query)

    async def _close(self) -> None:
        await self._mode.close()


class Cairn(Client[Blocking]):
    """The blocking client. The key and URL default to CAIRN_API_KEY and CAIRN_API_URL."""

    def __init__(
        self,
        *,
        api_key: str | None = None,
        base_url: str | None = None,
        timeout_ms: int = DEFAULT_TIMEOUT_MS,
        retries: int = DEFAULT_RETRIES,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        endpoint = Endpoint(api_key, base_url)
        super().__init__(Transport(Blocking(transport), endpoint, timeout_ms, retries))


class AsyncCairn(Client[Async]):
    """The same for asyncio: every call is awaited."""

    def __init__(
        self,
        *,
        api_key: str | None = None,
        base_url: str | None = None,
        timeout_ms: int = DEFAULT_TIMEOUT_MS,
        retries: int = DEFAULT_RETRIES,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        endpoint = Endpoint(api_key, base_url)
        super().__init__(Transport(Async(transport), endpoint, timeout_ms, retries))
