"""A loopback proxy before a daemon, which notes each request and spoils those it is told to."""

import asyncio
import contextlib
import json
import math
import re
import ssl
import threading
from dataclasses import dataclass, replace
from typing import Callable

ALWAYS = math.inf


def http_reply(status, body=b"<html>\nnot the daemon\n</html>", *headers):
    """A body that is not bytes is sent as JSON."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    lines = [f"HTTP/1.1 {status} -", "Connection: close", f"Content-Length: {len(content)}"]
    return "\r\n".join([*lines, *headers, "", ""]).encode() + content


@dataclass
class Fault:
    """`answer` is sent in the daemon's place. As a function it gets the request's head, may block,
    and may give None to pass the request on.

    A cut lets only so many bytes through and then hangs up, or with `stall` goes quiet.
    """

    answer: bytes | Callable[[str], bytes | None] | None = None
    cut_request: float = math.inf
    cut_reply: float = math.inf
    stall: bool = False


@dataclass
class Rule:
    marker: str
    times: float
    fault: Fault


class FaultyProxy:
    """Serves while it is entered. With `certificate`, a file that also has the key, over TLS."""

    def __init__(self, daemon, certificate=None):
        self.daemon = daemon
        self.certificate = certificate
        self.heads = []
        self.clients = []
        self.rules = []

    def spoil(self, marker="", times=1, **fault):
        """For the next requests whose first line has `marker`. Earlier rules come first."""
        self.rules.append(Rule(marker, times, Fault(**fault)))
        return self

    @property
    def requests(self):
        return [head.split(" HTTP/")[0] for head in self.heads]

    @property
    def idempotency_keys(self):
        return re.findall(r"Idempotency-Key: (\S+)", "\n".join(self.heads))

    @property
    def environment(self):
        return {"CAIRN_API_URL": self.url, "CAIRN_API_KEY": self.daemon.api.key}

    def hang_up(self):
        self._call(lambda: [client.close() for client in self.clients])

    def stop_listening(self):
        self._call(self._server.close)

    def __enter__(self):
        tls = None
        if self.certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(self.certificate)
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._thread = threading.Thread(target=self._run_loop, daemon=True)
        self._thread.start()
        self._server = self._wait(asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls))
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        return self

    def __exit__(self, *exception):
        self.stop_listening()
        self.hang_up()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def _run_loop(self):
        with self._runner:
            self._loop.run_forever()

    def _wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _call(self, function):
        self._loop.call_soon_threadsafe(function)
        self._wait(asyncio.sleep(0))

    async def _choose_fault(self, head):
        self.heads.append(head)
        line = head.split("\r\n")[0]
        rule = next((rule for rule in self.rules if rule.times and rule.marker in line), None)
        if not rule:
            return Fault()
        rule.times -= 1
        answer = rule.fault.answer
        return replace(
            rule.fault, answer=await asyncio.to_thread(answer, head) if callable(answer) else answer
        )

    async def _serve(self, from_client, to_client):
        self.clients.append(to_client)
        port = self.daemon.api.http.base_url.port
        from_daemon, to_daemon = await asyncio.open_connection("127.0.0.1", port)
        fault = Fault()

        async def pump(source, sink, cut):
            nonlocal fault
            with contextlib.suppress(OSError), contextlib.closing(to_client):
                while data := await source.read(1 << 20):
                    if source is from_client and re.match(rb"[A-Z]+ /v1/", data):
                        fault = await self._choose_fault(data.split(b"\r\n\r\n")[0].decode())
                        to_client.write(fault.answer or b"")
                    if fault.answer:
                        continue
                    room = getattr(fault, cut)
                    setattr(fault, cut, max(room - len(data), 0))
                    sink.write(data[: min(room, len(data))])
                    await sink.drain()
                    if len(data) > room and not fault.stall:
                        break

        with contextlib.closing(to_daemon):
            replies = asyncio.create_task(pump(from_daemon, to_client, "cut_reply"))
            await pump(from_client, to_daemon, "cut_request")
            replies.cancel()
