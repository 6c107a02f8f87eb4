"""The cairn command's forward, over https with a private authority."""

import contextlib
import json
import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import daemon_on_copy
from e2e.test_forward import CLOSED, ECHO, GREETER, SERVERS
from e2e.test_limits import certify
from harness import wait_for
from test_cli_support import TIMEOUT, Cairn

QUEUE = 7010
QUEUE_SERVER = f"""
use IO::Socket::IP;
my $listener = IO::Socket::IP->new(LocalHost => '127.0.0.1', LocalPort => {QUEUE}, Listen => 512);
exit if fork;
while (my $peer = $listener->accept) {{ sysread $peer, my $byte, 1; syswrite $peer, $byte }}
"""


@pytest.fixture(scope="module")
def daemon(booted_state, tmp_path_factory):
    certificate, key = certify(tmp_path_factory.mktemp("tls"), "server")
    with daemon_on_copy(booted_state, tls_certificate=certificate, tls_key=key) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def box(daemon):
    box = daemon.api.create()
    box.sh("perl >/dev/null", stdin=SERVERS)
    return box


@pytest.fixture
def connect(daemon, box):
    cairn = Cairn(
        CAIRN_API_URL=re.search(r"ready at (https://\S+)", daemon.log.read_text())[1],
        CAIRN_API_KEY=daemon.api.key,
        SSL_CERT_FILE=daemon.settings["tls_certificate"],
    )
    routes = [f"0:{port}" for port in (ECHO, GREETER, CLOSED, QUEUE)]
    with cairn.start("forward", "--json", box.id, *routes) as process:
        try:
            records = [json.loads(process.stdout.readline()) for _ in routes]
            assert {record["address"] for record in records} == {"127.0.0.1"}
            ports = {record["sandbox_port"]: record["port"] for record in records}
            yield lambda port: socket.create_connection(("127.0.0.1", ports[port]), TIMEOUT)
            assert process.poll() is None
        finally:
            process.kill()


def echoes(connect, size=100):
    data = os.urandom(size)
    with connect(ECHO) as peer, ThreadPoolExecutor(1) as pool:
        heard = pool.submit(peer.makefile("rb").read)
        peer.sendall(data)
        peer.shutdown(socket.SHUT_WR)
        return heard.result() == data


def test_many_connections_at_once_each_closed_by_halves(box, connect):
    with connect(GREETER) as peer, ThreadPoolExecutor(12) as pool:
        assert peer.makefile("rb").read() == b"hello"
        assert all(pool.map(lambda size: echoes(connect, size), [0, 1 << 20, *range(1, 11)]))
        peer.sendall(b"late\n")
        box.sh("until grep -qs late /tmp/heard; do sleep 0.1; done")
    with pytest.raises(ConnectionResetError), connect(CLOSED) as peer:
        peer.recv(1)


def test_more_connections_than_a_sandbox_has_room_for_wait_their_turn(box, connect):
    box.sh("perl >/dev/null 2>&1", stdin=QUEUE_SERVER)
    with contextlib.ExitStack() as stack:
        peers = [stack.enter_context(connect(QUEUE)) for _ in range(270)]
        count = f"grep -c ':{QUEUE:X} 01 ' /proc/net/tcp || true"
        wait_for(lambda: int(box.sh(count)) >= 192, "the first connections")
        for peer in peers:
            peer.sendall(b"x")
            peer.shutdown(socket.SHUT_WR)
        assert [peer.recv(1) for peer in peers] == [b"x"] * len(peers)


def test_a_forward_outlasts_a_restore_a_stop_and_a_start(box, connect):
    saved = box.snapshot()
    with connect(ECHO) as peer:
        peer.sendall(b"x")
        assert peer.recv(1) == b"x"
        box.restore(saved)
        with pytest.raises(ConnectionResetError):
            peer.recv(1)
    assert echoes(connect)

    box.stop()
    with pytest.raises(ConnectionResetError), connect(ECHO) as peer:
        peer.recv(1)
    box.start()
    assert echoes(connect)
