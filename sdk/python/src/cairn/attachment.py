"""The WebSocket of a command or of a port. The first byte of each message is its type."""

import contextlib
import json

from .errors import CairnError
from .operations import Closable, M
from .records import Exit, decode
from .transport import Remote, Transport
from .uploads import Data, split
from .websocket import BROKEN, WebSocket


class Attachment(Remote[M], Closable[M]):
    def __init__(self, transport: Transport[M], websocket: WebSocket) -> None:
        super().__init__(transport)
        self._websocket = websocket
        self._outcome: Exit | CairnError | None = None
        self._input_ended = False

    async def _send_input(self, data: Data, refusal: CairnError) -> None:
        if self._input_ended or self._outcome:
            raise refusal
        try:
            for chunk in split(data):
                await self._websocket.send(b"i" + chunk)
        except BROKEN as error:
            raise refusal from error

    async def _end_input(self) -> None:
        if not self._input_ended:
            self._input_ended = True
            await self._tell("e")

    async def _tell(self, message: str) -> None:
        # It may just have ended. If the connection broke instead, the reader reports it.
        with contextlib.suppress(*BROKEN):
            await self._websocket.send(message.encode())

    async def _receive(self, timeout: float | None = None) -> tuple[bytes, bytes] | Exit:
        """The next message's type and payload, or the exit once it has come."""
        while not self._outcome:
            try:
                message = await self._websocket.receive(timeout)
            except BROKEN:
                self._settle(self._transport.endpoint.dropped("attach_closed"))
                continue
            kind, payload = message[:1], message[1:]
            if kind == b"q":
                self._settle(decode(Exit, json.loads(payload)))
            elif kind == b"!":
                self._settle(CairnError(0, "session_error", payload.decode(errors="replace")))
            else:
                return kind, payload
        if isinstance(self._outcome, CairnError):
            raise self._outcome
        return self._outcome

    async def _close(self) -> None:
        self._settle(CairnError(0, "attach_closed", "it was closed before it ended"))

    def _settle(self, outcome: Exit | CairnError) -> None:
        if not self._outcome:
            self._outcome = outcome
            self._websocket.close()
