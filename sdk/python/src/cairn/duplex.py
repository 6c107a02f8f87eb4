"""A TCP or TLS connection that one thread or task can read while others write."""

import contextlib
import socket
import ssl
import struct
import threading
from collections.abc import Callable
from typing import TypeVar

import httpx

from .modes import Mode

T = TypeVar("T")

RECEIVE_BYTES = 256 * 1024


def _reset_on_close(channel: socket.socket) -> None:
    channel.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def connect(url: httpx.URL, tls: ssl.SSLContext, timeout: float) -> socket.socket:
    secure = url.scheme == "https"
    channel = socket.create_connection((url.host, url.port or (443 if secure else 80)), timeout)
    # An orderly end would queue behind input that nobody reads.
    _reset_on_close(channel)
    return tls.wrap_socket(channel, server_hostname=url.host) if secure else channel


class Duplex:
    """Failures are OSError. A wait that is cancelled or interrupted leaves the stream whole."""

    def __init__(self, mode: Mode, channel: socket.socket) -> None:
        channel.setblocking(False)
        channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.was_reset = False
        self._mode = mode
        self._channel = channel
        self._unsent = bytearray()
        self._lock = threading.Lock()  # never held while waiting

    async def receive(self, timeout: float | None = None) -> bytes:
        """Gives no bytes at the end."""
        return await self._when_ready(lambda: self._channel.recv(RECEIVE_BYTES), False, timeout)

    async def send(self, data: bytes, timeout: float | None = None) -> None:
        """Waits until the system has taken all of it."""
        self.offer(data)
        await self._when_ready(self._flush, True, timeout)

    def offer(self, data: bytes) -> None:
        """Never waits or fails: what cannot leave now leaves with the next write."""
        with self._lock, contextlib.suppress(OSError):
            self._unsent += data
            self._flush()

    def send_eof(self) -> None:
        with self._lock:
            self._channel.shutdown(socket.SHUT_WR)

    def reset(self) -> None:
        """Closes so that the peer reads an error, and not an end."""
        with self._lock, self._channel, contextlib.suppress(OSError):
            self.was_reset = True
            _reset_on_close(self._channel)
            # Wakes those who wait. A writer waits only on a full queue, which no FIN can pass.
            self._channel.shutdown(socket.SHUT_RDWR if self._unsent else socket.SHUT_RD)

    def close(self) -> None:
        with self._lock, self._channel, contextlib.suppress(OSError):
            self._unsent.clear()
            self._channel.shutdown(socket.SHUT_RDWR)  # wakes those who wait

    def _flush(self) -> None:
        while self._unsent:
            del self._unsent[: self._channel.send(self._unsent)]

    async def _when_ready(self, act: Callable[[], T], writing: bool, timeout: float | None) -> T:
        # A peer that always keeps up must not starve the event loop's other tasks.
        await self._mode.sleep(0)
        while True:
            with self._lock:
                try:
                    return act()
                except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as wish:
                    writing = isinstance(wish, ssl.SSLWantWriteError)
                except BlockingIOError:
                    pass
                # A descriptor of its own lets several wait at once, and outlives `close`.
                copy = socket.socket(fileno=socket.dup(self._channel.fileno()))
            with copy:
                await self._mode.ready(copy, writing, timeout)
