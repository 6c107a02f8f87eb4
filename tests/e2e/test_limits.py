"""TLS, and the limits on rates, connections and slow clients."""

import asyncio
import contextlib
import os
import re
import resource
import socket
import ssl
import subprocess

import httpx
import pytest
import websockets
from e2e.test_startup import complaint
from harness import Api, refused, wait_for


def certify(directory, name):
    certificate, key = directory / f"{name}.crt", directory / f"{name}.key"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext".split()
    request += ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(request, capture_output=True, check=True)
    return certificate, key


@pytest.fixture
def connect():
    """Opens connections to a daemon, and sends each some bytes."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with contextlib.ExitStack() as stack:

        def open_one(api, text=""):
            client = socket.create_connection(("127.0.0.1", api.http.base_url.port), timeout=120)
            client.sendall(text.encode())
            return stack.enter_context(client)

        yield open_one


def head(api, line, *headers):
    return "\r\n".join([f"{line} HTTP/1.1", "Host: x", f"Authorization: Bearer {api.key}",
                        *headers, "\r\n"])


def test_tls_carries_calls_and_websockets(start_daemon, tmp_path):
    certificate, key = certify(tmp_path, "server")
    certificate.write_bytes(b"\xef\xbb\xbf" + certificate.read_bytes().replace(b"\n", b"\r\n"))
    daemon = start_daemon(tls_certificate=certificate, tls_key=key)
    url = re.search(r"ready at (https://\S+)", daemon.log.read_text())[1]
    box = daemon.api.create()

    trust = ssl.create_default_context(cadata=certificate.read_text("utf-8-sig"))
    bearer = {"Authorization": f"Bearer {daemon.api.key}"}
    reply = httpx.get(url + box.path, headers=bearer, verify=trust, trust_env=False)
    assert reply.json() == box.record()
    with pytest.raises(httpx.TransportError):
        httpx.get(url.replace("https", "http") + box.path, trust_env=False)

    async def echo(data):
        address = f"{url.replace('https', 'wss')}{box.path}/attach?argv=cat"
        async with websockets.connect(address, ssl=trust, extra_headers=bearer) as attached:
            await attached.send(b"i" + data)
            await attached.send(b"e")
            return [message async for message in attached]

    data = os.urandom(900_000)
    *output, ending = asyncio.run(echo(data))
    assert b"".join(message[1:] for message in output) == data and ending == b'q{"exit_code":0}'


def test_a_mistake_in_the_tls_settings_is_named(start_daemon, tmp_path):
    certificate, key = certify(tmp_path, "server")
    _, other_key = certify(tmp_path, "other")
    daemon = start_daemon()
    daemon.stop()
    assert "tls-certificate" in complaint(daemon, listen="0.0.0.0:0")
    assert "both" in complaint(daemon, listen="127.0.0.1:0", tls_certificate=certificate)
    assert "tls-key: " in complaint(daemon, tls_key=tmp_path / "missing")
    assert "do not match" in complaint(daemon, tls_key=other_key)
    assert "PEM" in complaint(daemon, tls_certificate=key, tls_key=certificate)


def first_refusal(api, status):
    replies = (api.send("GET", "/v1/whoami") for _ in range(2000))
    return next(reply for reply in replies if reply.status_code != status)


def test_a_workspace_past_its_rate_waits_and_no_other_does(start_daemon):
    daemon = start_daemon(rate_limit=2)
    greedy = daemon.api.with_new_key(workspace="greedy")
    reply = first_refusal(greedy, 200)
    assert reply.json()["error"]["code"] == "rate_limited" and reply.headers["Retry-After"] == "1"
    assert daemon.api.sandboxes() == []
    wait_for(lambda: greedy.send("GET", "/v1/whoami").is_success, "the rate to allow a call")

    assert first_refusal(Api(daemon.api.url, "cairn_wrong", False), 401).status_code == 429
    assert daemon.api.sandboxes() == []


def test_clients_without_a_key_cannot_keep_others_out_or_linger(start_daemon, connect):
    api = start_daemon().api
    silent = [connect(api) for _ in range(600)]
    assert Api(api.url, api.key).sandboxes() == []
    assert silent[0].recv(1) == b""

    trickling = connect(api, "GET /v1/status HTTP/1.1\r\nX: ")

    def is_cut():
        try:
            trickling.send(b"x")
        except OSError:
            return True

    wait_for(is_cut, "a slow client to be cut off")
    assert silent[-1].recv(1) == b""
    assert api.sandboxes() == []


def test_a_workspace_has_only_its_share_of_connections_and_of_memory(start_daemon, connect):
    api = start_daemon().api
    crowd = api.with_new_key(workspace="crowd")
    held = []
    for _ in range(1024):
        held.append(connect(api, head(crowd, "GET /v1/whoami")))
        assert b" 200 " in held[-1].recv(4096)
    with refused("rate_limited", "1024 connections"):
        crowd.sandboxes()
    assert api.sandboxes() == []

    size = 8 << 20
    for client in held[:32]:
        client.sendall(head(crowd, "POST /v1/snapshots", f"Content-Length: {size}").encode())
        client.sendall(b" " * (size - 1))
    for client in held[32:]:
        client.close()

    def is_refused():
        return "256 MiB" in crowd.send("POST", "/v1/snapshots", content=b" " * 64).text

    wait_for(is_refused, "the bodies to arrive")
    with refused("invalid_request"):
        api.call("POST", "/v1/snapshots", content=b" " * 64)
