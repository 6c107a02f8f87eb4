import asyncio
import base64
import hashlib
import json
import random
import re
from pathlib import Path
from urllib.parse import urlencode

import pytest
import websockets
from harness import refused, wait_for


def connect(box, headers=None, **query):
    url = f"{box.api.url.replace('http', 'ws')}{box.path}/attach?{urlencode(query, doseq=True)}"
    key = {} if "ticket" in query else {"Authorization": f"Bearer {box.api.key}"}
    return websockets.connect(url, extra_headers={**key, **(headers or {})}, ping_interval=None)


async def gather(socket):
    """What comes until the server closes, by type."""
    received = {kind: bytearray() for kind in "oxq!"}
    async for message in socket:
        received[chr(message[0])] += message[1:]
    assert socket.close_code == 1000
    return {kind: bytes(data) for kind, data in received.items() if data}


async def expect(socket, text):
    output = b""
    while text not in output:
        output += (await asyncio.wait_for(socket.recv(), 120))[1:]


def converse(box, *messages, **options):
    async def run():
        async with connect(box, **options) as socket:
            for message in messages:
                await socket.send(message)
            return await gather(socket)

    return asyncio.run(run())


def refusal(box, **options):
    with pytest.raises(websockets.InvalidStatusCode) as caught:
        converse(box, **options)
    return caught.value.status_code


def test_streams_and_exit_code(box):
    script = "cat; echo oops >&2; exit 3"
    assert converse(box, b"i\x00\xff", b"itwo", b"e", argv=["sh", "-c", script]) == {
        "o": b"\x00\xfftwo", "x": b"oops\n", "q": b'{"exit_code":3}',
    }


def test_the_default_is_a_login_shell(box):
    assert converse(box, b"ishopt -q login_shell && echo $0\n", b"e")["o"] == b"bash\n"


def test_directory_and_environment(box):
    box.api.call("PATCH", box.path, {"env": ["A=session", "B=session"]})
    for value in ("?>~", "?>~é", "?>~éé"):
        encoded = base64.urlsafe_b64encode(json.dumps([f"B={value}"]).encode()).rstrip(b"=")
        headers = {"X-Zode-Env": encoded.decode()}
        received = converse(box, command='echo $PWD $A "$B"', cwd="/etc", headers=headers)
        assert received["o"].decode() == f"/etc session {value}\n"


def test_a_terminal_has_a_size_and_takes_control_keys(box):
    async def run():
        script = "stty size; read line; stty size; sleep 1000"
        async with connect(box, argv=["sh", "-c", script], tty=1, rows=30, cols=100) as socket:
            await expect(socket, b"30 100")
            await socket.send(b"r40 120")
            await socket.send(b"i\n")
            await expect(socket, b"40 120")
            await socket.send(b"i\x03")
            return await gather(socket)

    assert json.loads(asyncio.run(run())["q"]) == {"exit_code": -1, "signal": "INT"}


@pytest.mark.parametrize("name", [b"TERM", b"SIGTERM"])
def test_signals(box, name):
    assert json.loads(converse(box, b"s" + name, argv=["sleep", "1000"])["q"])["signal"] == "TERM"


def test_closing_kills_the_process_group(box):
    async def run():
        async with connect(box, argv=["sh", "-c", "sleep 1000 & echo up; wait"]) as socket:
            await expect(socket, b"up")

    asyncio.run(run())
    wait_for(lambda: not box.sh("pgrep sleep || true"), "the process to die")


def test_much_data_flows_both_ways_at_once(box):
    data = random.Random(2).randbytes(12_000_000)

    async def run():
        async with connect(box, argv=["cat"]) as socket:
            output = asyncio.create_task(gather(socket))
            for start in range(0, len(data), 1_000_000):
                await socket.send(b"i" + data[start:start + 1_000_000])
            await socket.send(b"e")
            return await output

    assert hashlib.sha256(asyncio.run(run())["o"]).digest() == hashlib.sha256(data).digest()


def test_a_side_that_does_not_read_holds_the_other_back(daemon, box):
    def resident_kib():
        status = Path(f"/proc/{daemon.process.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1])

    def written():
        return box.sh("grep wchar /proc/$(pgrep -x yes)/io")

    async def run():
        async with connect(box, argv=["yes"]) as socket:
            socket.transport.pause_reading()
            before = resident_kib()
            with pytest.raises(asyncio.TimeoutError):
                for _ in range(1000):
                    await asyncio.wait_for(socket.send(b"i" + bytes(1_000_000)), 2)
            wait_for(lambda: written() == written(), "the writer to be held back")
            assert resident_kib() - before < 64 * 1024
            socket.transport.abort()

    asyncio.run(run())
    wait_for(lambda: not box.sh("pgrep -x yes || true"), "the process to die")


@pytest.mark.parametrize("message", ["text", b"", b"z", b"r40", b"sNOPE"])
def test_a_bad_message_ends_with_an_error(box, message):
    assert b"must" in converse(box, message, argv=["cat"])["!"]


def test_a_restore_ends_it_with_an_error(box):
    snapshot = box.snapshot()

    async def run():
        async with connect(box, argv=["cat"]) as socket:
            box.restore(snapshot)
            return await gather(socket)

    assert asyncio.run(run()) == {"!": b"the sandbox was restored before the command ended"}


def test_refusals_come_before_the_upgrade(box):
    assert refusal(box, headers={"Origin": "http://elsewhere.example"}) == 403
    assert refusal(box, headers={"Authorization": "Bearer wrong"}) == 401
    assert refusal(box, headers={"X-Zode-Env": "!!"}) == 400
    assert refusal(box, tty=1, rows=0) == 400
    assert refusal(box, argv="true", command="true") == 400
    with refused("bad_request", "WebSocket"):
        box.api.call("GET", f"{box.path}/attach")
    assert converse(box, argv="true", headers={"Origin": box.api.url})["q"] == b'{"exit_code":0}'
    box.stop()
    assert refusal(box) == 409


def test_a_ticket_opens_one_attach_to_one_sandbox(api, box):
    ticket = api.call("POST", f"{box.path}/tickets", {"env": ["A=1"]})["ticket"]
    assert refusal(box.fork(), ticket=ticket) == 401
    unkeyed = {"Authorization": ""}
    assert api.send("GET", box.path, params={"ticket": ticket}, headers=unkeyed).status_code == 401

    assert converse(box, ticket=ticket, argv=["printenv", "A"])["o"] == b"1\n"
    assert refusal(box, ticket=ticket) == 401


def test_only_listed_pages_may_read_replies(start_daemon):
    api = start_daemon(allow_origins="https://a.example, https://b.example").api

    for origin, allowed in [("https://b.example", True), ("https://b.example.net", False)]:
        preflight = api.http.options("/v1/sandboxes", headers={"Origin": origin})
        reply = api.http.get("/v1/sandboxes", headers={"Origin": origin})
        assert preflight.status_code == (204 if allowed else 403)
        assert reply.headers.get("Access-Control-Allow-Origin") == (origin if allowed else None)
