"""One TCP connection to a server in the guest."""

import contextlib
import time

from .attachment import Attachment
from .endpoint import route
from .errors import CairnError
from .operations import M, Stream, operation
from .records import Exit
from .transport import Transport
from .uploads import Data
from .websocket import open_websocket

LINGER_S = 5


class Connection(Attachment[M], Stream[M, bytes]):
    """Iterate over it for what the server sends. Each direction ends by itself."""

    _output_ended = False
    _unanswered = False
    _reading = False

    async def _send(self, data: Data) -> None:
        """Waits while the server is not reading."""
        self._unanswered = True
        await self._send_input(data, CairnError(0, "attach_closed", "the connection is closed"))

    send = operation(_send)

    @operation
    async def send_eof(self) -> None:
        """Tells the server that nothing more comes."""
        await self._end_input()

    @operation
    async def wait(self) -> None:
        """Waits until both directions have ended, and drops what was not read."""
        await self._drain()

    async def _drain(self) -> None:
        while not isinstance(await self._next(), Exit):
            pass

    async def _next(self, timeout: float | None = None) -> tuple[bytes, bytes] | Exit:
        self._reading = True
        try:
            message = await self._receive(timeout)
        finally:
            self._reading = False
        if isinstance(message, Exit) and message.exit_code:
            problem = f"the connection broke in the guest (errno {message.exit_code})"
            raise CairnError(0, "connection_reset", problem)
        return message

    async def _read(self) -> bytes | None:
        while not self._output_ended:
            message = await self._next()
            if isinstance(message, Exit) or message[0] == b"e":
                self._output_ended = True
            elif message[0] == b"o":
                self._unanswered = False
                return message[1]
        return None

    async def _close(self) -> None:
        """Like a socket's, it gives the last bytes that were sent some time to arrive."""
        try:
            if self._unanswered and not self._reading and not self._outcome:
                await self._linger(time.monotonic() + LINGER_S)
        finally:
            await self._cut()

    async def _linger(self, deadline: float) -> None:
        if not self._input_ended:
            self._input_ended = True
            self._websocket.offer(b"e")
        with contextlib.suppress(CairnError):
            while not self._outcome and (left := deadline - time.monotonic()) > 0:
                await self._next(left)

    async def _cut(self) -> None:
        await super()._close()


async def open_connection(transport: Transport[M], sandbox_id: str, port: int) -> Connection[M]:
    path = route("sandboxes", sandbox_id, "/forward")
    return Connection(transport, await open_websocket(transport, path, {"port": port}, {}))
