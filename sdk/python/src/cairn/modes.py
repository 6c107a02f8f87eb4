"""The only code that differs between the blocking client and the async one: how to wait.

Everything else is written once, as coroutines that wait only through a Mode. Blocking's methods
never suspend, so such a coroutine runs to its end in one step, with no event loop and no thread.
"""

import asyncio
import inspect
import selectors
import socket
import ssl
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

import httpx

T = TypeVar("T")

Chunks = Iterable[bytes] | AsyncIterable[bytes]

# Calls can last minutes, so none should queue behind another. The daemon hangs up after 120 s.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=60)


class Mode(ABC):
    @abstractmethod
    def run(self, logic: Coroutine[Any, Any, object]) -> Any:
        """Gives what a public method returns: the result, or something to await."""

    @abstractmethod
    async def resolve(self, returned: Any) -> Any:
        """The result of a user's function, from what calling it returned."""

    @abstractmethod
    def start(self, logic: Coroutine[Any, Any, None]) -> Callable[[], Awaitable[None]]:
        """Runs it in the background. Gives a function that waits for its end."""

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def offload(self, blocks: Callable[[], T]) -> T: ...

    @abstractmethod
    async def ready(self, channel: socket.socket, writing: bool, timeout: float | None) -> None:
        """Waits until the socket can be read, or written. Raises TimeoutError."""

    @abstractmethod
    def body(self, chunks: Chunks) -> Chunks:
        """The chunks in the form that `send` needs."""

    @abstractmethod
    async def send(self, request: httpx.Request) -> httpx.Response:
        """The response's body is still to be read, and the caller must `release` it."""

    @abstractmethod
    def reader(self, response: httpx.Response) -> Callable[[], Awaitable[bytes | None]]:
        """A function that gives the body's next chunk, and None after the last."""

    @abstractmethod
    async def release(self, response: httpx.Response) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...


def _disable_nagle(event: str, details: dict[str, Any]) -> None:
    """Headers and body are separate writes, and the body would wait 40 ms for a delayed ACK."""
    if event == "connection.connect_tcp.complete":
        channel = details["return_value"].get_extra_info("socket")
        channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


class Blocking(Mode):
    def __init__(self, http: httpx.BaseTransport | None, tls: ssl.SSLContext) -> None:
        self._http = http or httpx.HTTPTransport(verify=tls, limits=_LIMITS)

    def run(self, logic: Coroutine[Any, Any, object]) -> Any:
        try:
            logic.send(None)
        except StopIteration as end:
            return end.value
        raise AssertionError("a blocking call was suspended")

    async def resolve(self, returned: Any) -> Any:
        if inspect.iscoroutine(returned):
            returned.close()
            raise TypeError("an async function needs AsyncCairn")
        return returned

    def start(self, logic: Coroutine[Any, Any, None]) -> Callable[[], Awaitable[None]]:
        thread = threading.Thread(target=self.run, args=[logic], daemon=True)
        thread.start()
        return lambda: self.offload(thread.join)

    async def sleep(self, seconds: float) -> None:
        if seconds:
            time.sleep(seconds)

    async def offload(self, blocks: Callable[[], T]) -> T:
        return blocks()

    async def ready(self, channel: socket.socket, writing: bool, timeout: float | None) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(channel, selectors.EVENT_WRITE if writing else selectors.EVENT_READ)
            if not selector.select(timeout):
                raise TimeoutError

    def body(self, chunks: Chunks) -> Chunks:
        if not isinstance(chunks, Iterable):
            raise TypeError("an async iterable needs AsyncCairn")
        return iter(chunks)

    async def send(self, request: httpx.Request) -> httpx.Response:
        request.extensions = {**request.extensions, "trace": _disable_nagle}
        return self._http.handle_request(request)

    def reader(self, response: httpx.Response) -> Callable[[], Awaitable[bytes | None]]:
        chunks = response.iter_bytes()
        return lambda: self.offload(lambda: next(chunks, None))

    async def release(self, response: httpx.Response) -> None:
        response.close()

    async def close(self) -> None:
        self._http.close()


class Async(Mode):
    def __init__(self, http: httpx.AsyncBaseTransport | None, tls: ssl.SSLContext) -> None:
        self._http = http or httpx.AsyncHTTPTransport(verify=tls, limits=_LIMITS)
        self._tasks: set[asyncio.Task[None]] = set()  # the loop holds them only weakly

    def run(self, logic: Coroutine[Any, Any, object]) -> Any:
        return logic

    async def resolve(self, returned: Any) -> Any:
        return await returned

    def start(self, logic: Coroutine[Any, Any, None]) -> Callable[[], Awaitable[None]]:
        task = asyncio.create_task(logic)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return lambda: task

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def offload(self, blocks: Callable[[], T]) -> T:
        return await asyncio.to_thread(blocks)

    async def ready(self, channel: socket.socket, writing: bool, timeout: float | None) -> None:
        loop = asyncio.get_running_loop()
        woken = asyncio.Event()
        (loop.add_writer if writing else loop.add_reader)(channel, woken.set)
        try:
            async with asyncio.timeout(timeout):
                await woken.wait()
        finally:
            (loop.remove_writer if writing else loop.remove_reader)(channel)

    def body(self, chunks: Chunks) -> Chunks:
        return aiter(chunks) if isinstance(chunks, AsyncIterable) else self._pull(chunks)

    async def _pull(self, chunks: Iterable[bytes]) -> AsyncIterator[bytes]:
        source = iter(chunks)
        while (chunk := await self.offload(lambda: next(source, None))) is not None:
            yield chunk

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self._http.handle_async_request(request)

    def reader(self, response: httpx.Response) -> Callable[[], Awaitable[bytes | None]]:
        chunks = response.aiter_bytes()
        return lambda: anext(chunks, None)

    async def release(self, response: httpx.Response) -> None:
        await response.aclose()

    async def close(self) -> None:
        await self._http.aclose()
