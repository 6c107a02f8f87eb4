"""A local port that leads to one in the guest."""

import socket
from collections.abc import Awaitable, Callable

from .connection import Connection
from .duplex import Duplex
from .errors import CairnError
from .operations import Closable, M

PAUSE_AFTER_ERROR_S = 0.1

OnError = Callable[[Exception], object]


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        server = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise CairnError(0, "listen_failed", f"cannot listen on {host}:{port}: {error}") from error
    server.setblocking(False)
    return server


class Listener(Closable[M]):
    """It works in the background. Closing it cuts the connections that are open."""

    def __init__(
        self,
        mode: M,
        host: str,
        port: int,
        connect: Callable[[], Awaitable[Connection[M]]],
        on_error: OnError | None,
    ) -> None:
        super().__init__(mode)
        self._server = _bind(host, port)
        self.host: str = self._server.getsockname()[0]
        self.port: int = self._server.getsockname()[1]
        self._connect = connect
        self._on_error = on_error
        self._closed = False
        self._locals: set[Duplex] = set()
        self._fars: set[Connection[M]] = set()
        self._accepted_all = mode.start(self._accept_all())

    async def _accept_all(self) -> None:
        with self._server:
            while not self._closed:
                try:
                    await self._mode.ready(self._server, False, None)
                    channel, _ = self._server.accept()
                except BlockingIOError:
                    continue
                except OSError as error:
                    self._report(error)
                    await self._mode.sleep(PAUSE_AFTER_ERROR_S)
                    continue
                self._locals.add(local := Duplex(self._mode, channel))
                self._mode.start(self._serve(local))

    async def _serve(self, local: Duplex) -> None:
        try:
            if self._closed:
                local.reset()
            else:
                await self._carry(local, await self._connect())
        except (CairnError, OSError) as error:
            ours = isinstance(error, OSError) or local.was_reset
            # An orderly end would let half of a reply pass for all of it.
            local.reset()
            if not ours:
                self._report(error)
        finally:
            self._locals.discard(local)
            local.close()

    async def _carry(self, local: Duplex, far: Connection[M]) -> None:
        self._fars.add(far)
        self._mode.start(self._upload(local, far))
        try:
            while (data := await far._read()) is not None:
                await local.send(data)
            local.send_eof()
            await far._drain()
        finally:
            self._fars.discard(far)
            await far._cut()

    async def _upload(self, local: Duplex, far: Connection[M]) -> None:
        try:
            while data := await local.receive():
                await far._send(data)
            await (far._cut() if local.was_reset else far._end_input())
        except CairnError:
            pass  # the other direction reports it, after the bytes that came before
        except OSError:
            local.reset()
            await far._cut()

    def _report(self, error: Exception) -> None:
        if self._on_error and not self._closed:
            self._on_error(error)

    async def _close(self) -> None:
        if self._closed:
            return
        self._closed = True
        # Not every system wakes those who wait on a listening socket when it is closed.
        with socket.socket(self._server.family) as knock:
            knock.setblocking(False)
            knock.connect_ex((self.host, self.port))
            await self._accepted_all()
        for local in self._locals.copy():
            local.reset()
        for far in self._fars.copy():
            await far._cut()
