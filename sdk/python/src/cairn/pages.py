"""A paged list as one stream."""

from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from .endpoint import Fields
from .operations import Item, M, Stream
from .records import decode
from .transport import Transport

Page = Mapping[str, Any]


class Pages(Stream[M, Item]):
    """Each page after the first is fetched when the reader reaches it."""

    def __init__(
        self,
        mode: M,
        kind: type[Item],
        field: str,
        first: Page,
        fetch: Callable[[str], Awaitable[Page]],
    ) -> None:
        super().__init__(mode)
        self._kind = kind
        self._field = field
        self._fetch = fetch
        self._take(first)

    def _take(self, page: Page) -> None:
        self._waiting = deque(page[self._field])
        self._cursor: str | None = page["next_cursor"]

    async def _read(self) -> Item | None:
        while self._cursor and not self._waiting:
            self._take(await self._fetch(self._cursor))
        return decode(self._kind, self._waiting.popleft()) if self._waiting else None

    async def _close(self) -> None:
        self._waiting.clear()
        self._cursor = None


async def open_pages(
    transport: Transport[M], path: str, query: Fields, field: str, kind: type[Item]
) -> tuple[Page, Stream[M, Item]]:
    """Gives the first page, and the records that all pages have in `field`."""

    async def fetch(cursor: str | None) -> Any:
        return await transport.call("GET", path, query={**query, "cursor": cursor})

    first = await fetch(None)
    return first, Pages(transport.mode, kind, field, first, fetch)
