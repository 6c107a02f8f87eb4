"""The forward route, against servers in a guest that has no network."""

import asyncio
import hashlib
import json
import random
import secrets
from base64 import b64encode

import pytest
import websockets
from conftest import daemon_on_copy
from harness import refused

ECHO, ECHO_V6, DIGEST, GREETER, RESETTER, CLOSED = range(7001, 7007)

SERVERS = r"""
use IO::Socket::IP;
use Socket;
sub serve {
    my ($host, $port, $talk) = @_;
    my $listener = IO::Socket::IP->new(LocalHost => $host, LocalPort => $port, Listen => 64) or die;
    return if fork;
    $SIG{CHLD} = 'IGNORE';
    while (my $peer = $listener->accept) {
        next if fork;
        open STDIN, '<&', $peer;
        open STDOUT, '>&', $peer;
        $talk->($peer);
        exit;
    }
}
serve('127.0.0.1', 7001, sub { exec 'cat' });
serve('::1', 7002, sub { exec 'cat' });
serve('0.0.0.0', 7003, sub { exec 'md5sum' });
serve('::', 7004, sub { syswrite $_[0], 'hello'; shutdown $_[0], 1; exec 'cat >/tmp/heard' });
serve('127.0.0.1', 7005, sub {
    sysread $_[0], my $byte, 1;
    setsockopt $_[0], SOL_SOCKET, SO_LINGER, pack('ii', 1, 0);
});
"""


@pytest.fixture(scope="module")
def box(booted_state):
    with daemon_on_copy(booted_state) as daemon:
        box = daemon.api.create()
        box.sh("perl >/dev/null", stdin=SERVERS)
        yield box


def connect(box, port, ticket=None, **options):
    url = f"{box.api.url.replace('http', 'ws')}{box.path}/forward?port={port}"
    if ticket:
        return websockets.connect(f"{url}&ticket={ticket}", **options)
    key = {"Authorization": f"Bearer {box.api.key}"}
    return websockets.connect(url, extra_headers=key, **options)


async def hear(socket):
    """The server's bytes, and the last message."""
    messages = [message async for message in socket]
    return b"".join(m[1:] for m in messages if m[:1] == b"o"), messages[-1]


async def exchange(box, port, data, **options):
    async def say():
        for start in range(0, len(data), 100_000):
            await socket.send(b"i" + data[start:start + 100_000])
        await socket.send(b"e")

    async with connect(box, port, **options) as socket:
        _, (heard, last) = await asyncio.gather(say(), hear(socket))
    assert last == b'q{"exit_code":0}'
    return heard


def knock(box, **query):
    handshake = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": b64encode(secrets.token_bytes(16)).decode(),
    }
    box.api.call("GET", f"{box.path}/forward", params=query, headers=handshake)


def test_more_than_every_buffer_holds_passes_both_ways_at_once(box):
    data = random.Random(1).randbytes(6_000_000)
    assert asyncio.run(exchange(box, ECHO, data)) == data


def test_a_server_may_listen_on_ipv6_alone(box):
    assert asyncio.run(exchange(box, ECHO_V6, b"six")) == b"six"


def test_connections_keep_their_bytes_apart(box):
    words = [f"word {i}".encode() for i in range(8)]

    async def run():
        return await asyncio.gather(*(exchange(box, ECHO, word) for word in words))

    assert asyncio.run(run()) == words


def test_the_server_answers_after_the_client_has_finished(box):
    answer = asyncio.run(exchange(box, DIGEST, b"question"))
    assert answer.split()[0].decode() == hashlib.md5(b"question").hexdigest()


def test_the_client_goes_on_after_the_server_has_finished(box):
    async def run():
        async with connect(box, GREETER) as socket:
            assert [await socket.recv(), await socket.recv()] == [b"ohello", b"e"]
            await socket.send(b"istill here")
            await socket.send(b"e")
            assert await hear(socket) == (b"", b'q{"exit_code":0}')

    asyncio.run(run())
    assert box.sh("until [ -s /tmp/heard ]; do sleep .1; done; cat /tmp/heard") == "still here"


def test_a_reset_is_not_an_orderly_end(box):
    async def run():
        async with connect(box, RESETTER) as socket:
            await socket.send(b"i?")
            return [message async for message in socket]

    (last,) = asyncio.run(run())
    assert json.loads(last[1:]) == {"exit_code": 104}


def test_a_connection_outlasts_a_snapshot_and_the_port_a_restore(box):
    async def run():
        async with connect(box, ECHO) as socket:
            snapshot = box.snapshot()
            await socket.send(b"iafter the snapshot")
            assert await socket.recv() == b"oafter the snapshot"
            box.restore(snapshot)
            assert (await hear(socket))[1].startswith(b"!the sandbox was restored")
        assert await exchange(box, ECHO, b"again") == b"again"

    asyncio.run(run())
    box.sh("while pgrep -x cat; do sleep .1; done")


def test_a_ticket_opens_one_connection(box):
    ticket = box.api.call("POST", f"{box.path}/tickets", {})["ticket"]
    assert asyncio.run(exchange(box, ECHO, b"hi", ticket=ticket)) == b"hi"
    with pytest.raises(websockets.InvalidStatusCode, match="401"):
        asyncio.run(exchange(box, ECHO, b"hi", ticket=ticket))


def test_a_foreign_page_is_refused(box):
    with pytest.raises(websockets.InvalidStatusCode, match="403"):
        asyncio.run(exchange(box, ECHO, b"hi", origin="https://example.com"))


def test_a_closed_port_is_named(box):
    with refused("invalid_state", f"nothing listens on port {CLOSED}"):
        knock(box, port=CLOSED)


@pytest.mark.parametrize("query", [{}, {"port": 0}, {"port": 65536}, {"port": "http"}])
def test_the_port_must_be_one(box, query):
    with refused("invalid_request", "port"):
        knock(box, **query)
