"""A command that runs while its input and output stream."""

import contextlib
import json
from signal import Signals

from .errors import CairnError
from .operations import M, Stream, operation
from .records import Exit, Output, decode
from .transport import Remote, Transport
from .uploads import Data, split
from .websocket import BROKEN, WebSocket


class Process(Remote[M], Stream[M, Output]):
    """Iterate over it for its output. Closing it kills the command."""

    def __init__(self, transport: Transport[M], websocket: WebSocket) -> None:
        super().__init__(transport)
        self._websocket = websocket
        self._outcome: Exit | CairnError | None = None
        self._input_ended = False

    @operation
    async def send_stdin(self, data: Data) -> None:
        """Waits while the command is not taking its input."""
        refusal = CairnError(0, "stdin_closed", "the command takes no more input")
        if self._input_ended or self._outcome:
            raise refusal
        try:
            for chunk in split(data):
                await self._websocket.send(b"i" + chunk)
        except BROKEN as error:
            raise refusal from error

    @operation
    async def close_stdin(self) -> None:
        self._input_ended = True
        await self._tell("e")

    @operation
    async def resize(self, rows: int, cols: int) -> None:
        await self._tell(f"r{rows} {cols}")

    @operation
    async def kill(self, signal: str | Signals = "KILL") -> None:
        """Signals the command's process group."""
        await self._tell("s" + (signal.name if isinstance(signal, Signals) else signal))

    @operation
    async def wait(self) -> Exit:
        """Gives how the command ended, and drops any output that was not read."""
        while not isinstance(self._outcome, Exit):
            await self._read()
        return self._outcome

    async def _tell(self, message: str) -> None:
        # The command may just have ended. If the connection broke instead, the reader reports it.
        with contextlib.suppress(*BROKEN):
            await self._websocket.send(message.encode())

    async def _read(self) -> Output | None:
        while not self._outcome:
            try:
                message = await self._websocket.receive()
            except BROKEN:
                self._settle(self._transport.endpoint.dropped("attach_closed"))
                break
            kind, payload = message[:1], message[1:]
            if kind in (b"o", b"x"):
                return Output("stdout" if kind == b"o" else "stderr", payload)
            if kind == b"q":
                self._settle(decode(Exit, json.loads(payload)))
            elif kind == b"!":
                self._settle(CairnError(0, "session_error", payload.decode(errors="replace")))
        if isinstance(self._outcome, CairnError):
            raise self._outcome
        return None

    async def _close(self) -> None:
        self._settle(CairnError(0, "attach_closed", "the process was closed before it ended"))

    def _settle(self, outcome: Exit | CairnError) -> None:
        if not self._outcome:
            self._outcome = outcome
            self._websocket.close()
