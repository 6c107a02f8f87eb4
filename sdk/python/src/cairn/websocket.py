"""A WebSocket client for binary messages.

It uses only the codecs of `websockets`. That library's own clients differ from release to release,
the older ones cannot block and hide the body of a refusal, and the newer ones follow proxy
variables.
"""

from collections.abc import Generator, Mapping
from typing import TypeVar

import httpx
from websockets.datastructures import Headers
from websockets.exceptions import WebSocketException
from websockets.frames import Close, Frame, Opcode
from websockets.http11 import Request, Response
from websockets.streams import StreamReader
from websockets.utils import accept_key, generate_key

from .duplex import Duplex, connect
from .endpoint import Fields
from .operations import M
from .retries import Setback, as_setback, persist
from .transport import Transport

T = TypeVar("T")

MAX_MESSAGE_BYTES = 1024 * 1024
NORMAL_CLOSURE = 1000

# How a connection that ends, or that carries nonsense, shows itself.
BROKEN = (OSError, EOFError, ValueError, NotImplementedError, WebSocketException)


def _encode(opcode: Opcode, payload: bytes) -> bytes:
    return Frame(opcode, payload).serialize(mask=True)


class WebSocket:
    """Failures are among BROKEN. It has one reader at a time, and any number of writers."""

    def __init__(self, duplex: Duplex) -> None:
        self._duplex = duplex
        self._received = StreamReader()
        # Kept between calls, so that a read can be cancelled in the middle of a message.
        self._parser = self._parse_message()

    async def shake_hands(
        self, url: httpx.URL, headers: Mapping[str, str], timeout: float
    ) -> Response:
        key = generate_key()
        upgrade = {
            "Host": url.netloc.decode(),
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": key,
        }
        request = Request(url.raw_path.decode(), Headers({**upgrade, **headers}))
        await self._duplex.send(request.serialize(), timeout)

        source = self._received
        parser = Response.parse(source.read_line, source.read_exact, source.read_to_eof)
        response = await self._feed(parser, timeout)
        accepted = response.headers.get("Sec-WebSocket-Accept") == accept_key(key)
        if response.status_code == httpx.codes.SWITCHING_PROTOCOLS and not accepted:
            raise ValueError("the handshake's answer is wrong")
        return response

    async def send(self, message: bytes) -> None:
        await self._duplex.send(_encode(Opcode.BINARY, message))

    def offer(self, message: bytes) -> None:
        """Sends without waiting."""
        self._duplex.offer(_encode(Opcode.BINARY, message))

    async def receive(self, timeout: float | None = None) -> bytes:
        message = await self._feed(self._parser, timeout)
        self._parser = self._parse_message()
        return message

    def close(self) -> None:
        self._duplex.offer(_encode(Opcode.CLOSE, Close(NORMAL_CLOSURE, "").serialize()))
        self._duplex.close()

    def _parse_message(self) -> Generator[None, None, bytes]:
        message = bytearray()
        while len(message) <= MAX_MESSAGE_BYTES:
            frame = yield from Frame.parse(
                self._received.read_exact, mask=False, max_size=MAX_MESSAGE_BYTES
            )
            if frame.opcode is Opcode.CLOSE:
                raise EOFError("the server closed the WebSocket")
            if frame.opcode is Opcode.PING:
                # Waiting here could deadlock with a command that waits for its output to be read.
                self._duplex.offer(_encode(Opcode.PONG, bytes(frame.data)))
            elif frame.opcode is not Opcode.PONG:
                message += frame.data
                if frame.fin:
                    return bytes(message)
        raise ValueError("the message is too large")

    async def _feed(self, parser: Generator[None, None, T], timeout: float | None) -> T:
        while True:
            try:
                next(parser)
            except StopIteration as parsed:
                result: T | None = parsed.value
                if result is None:
                    raise EOFError("an interrupt ended the parser") from None
                return result
            if data := await self._duplex.receive(timeout):
                self._received.feed_data(data)
            else:
                self._received.feed_eof()


async def open_websocket(
    transport: Transport[M], path: str, query: Fields, headers: Mapping[str, str]
) -> WebSocket:
    mode, endpoint, timeout = transport.mode, transport.endpoint, transport.timeout
    url = endpoint.url(path, query)

    async def upgrade(duplex: Duplex) -> WebSocket:
        websocket = WebSocket(duplex)
        try:
            response = await websocket.shake_hands(url, {**endpoint.headers, **headers}, timeout)
        except TimeoutError as error:
            raise endpoint.silent(timeout) from error
        except BROKEN as error:
            # No Setback: the command may have started, and no idempotency key covers it.
            raise endpoint.dropped("attach_failed") from error
        if response.status_code == httpx.codes.SWITCHING_PROTOCOLS:
            return websocket
        refusal = endpoint.refusal(response.status_code, bytes(response.body or b""))
        raise as_setback(refusal, response.headers.get("Retry-After", ""))

    async def try_once() -> WebSocket:
        try:
            duplex = Duplex(mode, await mode.offload(lambda: connect(url, endpoint.tls, timeout)))
        except OSError as error:
            raise Setback(endpoint.unreachable(error, "attach_failed")) from error
        try:
            return await upgrade(duplex)
        except BaseException:
            duplex.close()
            raise

    return await persist(mode, transport.retries, try_once)
