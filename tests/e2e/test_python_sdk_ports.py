"""A guest's ports through the Python SDK."""

import hashlib
import random
import socket

import pytest
from e2e.test_forward import CLOSED, DIGEST, ECHO, GREETER, RESETTER, SERVERS
from harness import wait_for
from test_python_sdk_support import MIB, fails_with, sh

pytest_plugins = ["test_python_sdk_support"]

DATA = random.Random(1).randbytes(MIB + 1)
DIGEST_LINE = f"{hashlib.md5(DATA).hexdigest()}  -\n".encode()


@pytest.fixture
def server(sdk_box):
    sh(sdk_box, "perl >/dev/null", stdin=SERVERS)
    return sdk_box


def dial(listener):
    return socket.create_connection((listener.host, listener.port), timeout=600)


def echoing(listener):
    client = dial(listener)
    client.sendall(b"x")
    assert client.recv(1) == b"x"
    return client


def test_one_connection(server):
    with server.connect(DIGEST) as connection:
        connection.send(DATA)
        connection.send_eof()
        assert b"".join(connection) == DIGEST_LINE

    with server.connect(GREETER) as connection:
        assert b"".join(connection) == b"hello"
        connection.send("last words")
    wait_for(lambda: sh(server, "cat /tmp/heard") == "last words", "what was sent before closing")

    with server.connect(RESETTER) as connection, fails_with("connection_reset"):
        connection.send("x")
        connection.read()
    with fails_with("invalid_state", 409, "nothing listens"):
        server.connect(CLOSED)


def test_a_listener(server):
    with server.forward(DIGEST) as listener, dial(listener) as client:
        client.sendall(DATA)
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").read() == DIGEST_LINE

    errors = []
    snapshot = server.snapshot()
    with server.forward(ECHO, on_error=errors.append) as listener:
        with fails_with("listen_failed", match="in use"):
            server.forward(ECHO, local_port=listener.port)
        before = echoing(listener)
        server.restore(snapshot)
        after = echoing(listener)
        wait_for(lambda: errors, "the report of the cut")

    for client in before, after:
        with client, pytest.raises(ConnectionResetError):
            client.recv(1)
    assert [error.code for error in errors] == ["session_error"]
    server.forward(ECHO, local_port=listener.port).close()
