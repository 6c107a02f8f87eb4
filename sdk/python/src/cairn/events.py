"""The workspace's changes, as server-sent events."""

import json
import random

from .errors import CairnError
from .operations import M, Stream
from .records import Event, decode
from .transport import Remote, Transport

# The daemon speaks every 15 s, so a connection this quiet is dead.
MAX_SILENCE_MS = 45_000
RECONNECT_S = 0.5


class EventStream(Remote[M], Stream[M, Event]):
    """Events in order. After a dropped connection it goes on from `last_event_id`."""

    def __init__(self, transport: Transport[M], after: str | None) -> None:
        super().__init__(
            Transport(transport.mode, transport.endpoint, MAX_SILENCE_MS, transport.retries)
        )
        self.last_event_id = after
        self._body: Stream[M, bytes] | None = None
        self._unread = bytearray()
        self._closed = False

    async def _connect(self) -> None:
        headers = {"Last-Event-ID": self.last_event_id} if self.last_event_id else {}
        self._unread.clear()
        self._body = await self._transport.download("/v1/events", {}, headers)
        # The first message is no event, but names the place to resume from.
        await self._next_message(self._body)

    async def _next_message(self, body: Stream[M, bytes]) -> Event | None:
        while (end := self._unread.find(b"\n\n")) < 0:
            if (chunk := await body._read()) is None:
                raise self._transport.endpoint.dropped()
            self._unread += chunk.replace(b"\r", b"")
        lines = self._unread[:end].decode(errors="replace").split("\n")
        del self._unread[: end + 2]
        fields = {name: value.strip() for name, _, value in (it.partition(":") for it in lines)}
        self.last_event_id = fields.get("id", self.last_event_id)
        return decode(Event, json.loads(fields["data"])) if "data" in fields else None

    async def _read(self) -> Event | None:
        while not self._closed:
            try:
                if not self._body:
                    await self._connect()
                elif event := await self._next_message(self._body):
                    return event
            except CairnError as error:
                await self._disconnect()
                # A proxy answers 502 while the daemon restarts.
                if 0 < error.status < 500 and error.status != 429:
                    raise
                await self._mode.sleep(RECONNECT_S * random.uniform(0.5, 1.5))
        await self._disconnect()
        return None

    async def _disconnect(self) -> None:
        body, self._body = self._body, None
        if body:
            await body._close()

    async def _close(self) -> None:
        self._closed = True
        await self._disconnect()
