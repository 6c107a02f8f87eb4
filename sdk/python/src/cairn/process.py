"""A command that runs while its input and output stream."""

from signal import Signals

from .attachment import Attachment
from .errors import CairnError
from .operations import M, Stream, operation
from .records import Exit, Output
from .uploads import Data


class Process(Attachment[M], Stream[M, Output]):
    """Iterate over it for its output. Closing it kills the command."""

    @operation
    async def send_stdin(self, data: Data) -> None:
        """Waits while the command is not taking its input."""
        await self._send_input(
            data, CairnError(0, "stdin_closed", "the command takes no more input")
        )

    @operation
    async def close_stdin(self) -> None:
        await self._end_input()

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
        while not isinstance(message := await self._receive(), Exit):
            pass
        return message

    async def _read(self) -> Output | None:
        while not isinstance(message := await self._receive(), Exit):
            kind, payload = message
            if kind in (b"o", b"x"):
                return Output("stdout" if kind == b"o" else "stderr", payload)
        return None
