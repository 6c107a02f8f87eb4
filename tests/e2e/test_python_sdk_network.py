"""The Python SDK when the network, the key or the settings are at fault."""

import contextlib
import dataclasses
import io
import os
import socket
import subprocess

import cairn
import httpx
import pytest
import websockets
from harness.faulty_proxy import FaultyProxy, http_reply
from test_python_sdk_support import MIB, fails_with, sh

pytest_plugins = ["test_python_sdk_support"]

LOST = "the connection to .* was lost"


def nagle_settings(port):
    """TCP_NODELAY of each of this process's connections to the port."""
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            with socket.fromfd(int(descriptor), socket.AF_INET, socket.SOCK_STREAM) as channel:
                if channel.getpeername() == ("127.0.0.1", port):
                    yield channel.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_snapshot_and_a_restore_are_one_undelayed_request_each(relayed_box, sdk_relay):
    snapshot = relayed_box.snapshot()
    relayed_box.restore(snapshot)
    assert sdk_relay.requests == ["POST /v1/snapshots", f"POST /v1/snapshots/{snapshot.id}/restore"]
    assert len(set(sdk_relay.idempotency_keys)) == 2
    assert len(sdk_relay.clients) == 1
    assert list(nagle_settings(sdk_relay.port)) == [1]


def test_a_lost_reply_repeats_no_work(relayed_box, sdk_relay):
    sdk_relay.spoil(cut_reply=0)
    snapshot = relayed_box.snapshot()
    assert relayed_box.snapshots() == [snapshot]
    first, second = sdk_relay.idempotency_keys
    assert first == second

    sdk_relay.spoil(cut_reply=1000)
    assert len(sh(relayed_box, "echo ran >> log; seq 1000").split()) == 1000
    sdk_relay.spoil(cut_reply=0, times=2)
    with fails_with("network_error", match=LOST):
        sh(relayed_box, "echo again >> log")
    sdk_relay.spoil(cut_reply=0)
    with fails_with("attach_failed", match=LOST):
        relayed_box.spawn(["true"])
    assert sum("/attach" in request for request in sdk_relay.requests) == 1
    assert relayed_box.files.read("log") == b"ran\nagain\n"


def test_only_a_busy_server_is_asked_again(relayed_box, sdk_relay):
    sdk_relay.spoil(answer=http_reply(429))
    assert relayed_box.spawn(["true"]).wait().exit_code == 0
    sdk_relay.spoil(answer=http_reply(503))
    relayed_box.snapshot()
    first, second = sdk_relay.idempotency_keys
    assert first == second

    for status, *headers in (
        [502],
        [200],
        [429, "Retry-After: 3600"],
        [307, f"Location: {sdk_relay.url}/v1/whoami"],
    ):
        sdk_relay.spoil(answer=http_reply(status, b"<html>\n</html>", *headers))
        with fails_with("http_error", status):
            relayed_box.refresh()


def test_cut_transfers(relayed_box, sdk_relay):
    data = os.urandom(MIB)
    for source in data, io.BytesIO(data):
        sdk_relay.spoil(cut_request=MIB // 2)
        assert relayed_box.files.write("file", source).size == MIB
    sdk_relay.spoil(cut_request=MIB // 2)
    with fails_with("network_error", match=LOST):
        relayed_box.files.write("file", iter([bytes(MIB)]))
    assert len(sdk_relay.requests) == 5

    sdk_relay.spoil(cut_reply=MIB // 2, times=2)
    chunks = relayed_box.files.read_stream("file")
    with fails_with("network_error", match=LOST):
        list(chunks)
    with fails_with("invalid_state"):
        chunks.read()
    assert relayed_box.files.read("file") == data

    sdk_relay.spoil(cut_reply=MIB // 2)
    with fails_with("attach_closed", match=LOST):
        relayed_box.spawn(["cat", "file"]).wait()


def test_a_daemon_that_goes_away(relayed_box, sdk_relay):
    sdk_relay.stop_listening()
    sdk_relay.spoil(cut_reply=0)
    with fails_with("network_error", match=LOST):
        relayed_box.snapshot()
    for call, code in (relayed_box.refresh, "network_error"), (relayed_box.spawn, "attach_failed"):
        with fails_with(code, match=f"cannot connect to {sdk_relay.url}.*is cairnd"):
            call()


def test_a_server_that_never_answers(connect_sdk):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = connect_sdk(base_url=f"http://127.0.0.1:{silent.getsockname()[1]}", timeout_ms=50)
        with fails_with("timeout"):
            client.sandboxes.list()


def test_a_command_may_outlast_the_clients_time_out(connect_sdk, box):
    replies = [box.record(), box.exec(argv=["true"])]
    patience = []

    def answer(request):
        patience.append(request.extensions["timeout"]["read"])
        return httpx.Response(200, json=replies.pop(0))

    client = connect_sdk(timeout_ms=1000, transport=httpx.MockTransport(answer))
    client.sandboxes.get(box.id).exec("true", timeout_ms=5000)
    assert patience == [1, 6]


def answering_with(records):
    return httpx.MockTransport(lambda request: httpx.Response(200, json=next(records)))


def test_waiting_for_a_sandbox_that_someone_is_starting(connect_sdk, box):
    running = {**box.record(), "field_of_a_newer_daemon": 1}
    starting = {**running, "status": "starting"}
    client = connect_sdk(transport=answering_with(iter([starting] * 3 + [running])))
    sandbox = client.sandboxes.get(box.id)
    with fails_with("timeout", match="is starting"):
        sandbox.wait_until_running(timeout_ms=0)
    assert sandbox.wait_until_running().status == "running"


def test_the_buckets_snapshots_of_one_second_keep_their_order(connect_sdk):
    entry = {field.name: "same" for field in dataclasses.fields(cairn.PushedSnapshot)}
    entries = [{**entry, "sequence": number} for number in (2, 1, 3)]
    page = {"snapshots": entries, "unreadable": [], "next_cursor": None}
    listing = connect_sdk(transport=answering_with(iter([page]))).bucket.list()
    assert [snapshot.sequence for snapshot in listing.snapshots] == [3, 2, 1]


def test_pings_are_answered_and_fragments_joined(connect_sdk, box, run_on_loop):
    """The daemon pings only after 30 s, and only a proxy would fragment a message."""

    async def converse(websocket):
        await (await websocket.ping())
        await websocket.send([b"o", b"in ", b"parts"])
        await websocket.send(b'q{"exit_code": 0}')

    async def listen():
        return await websockets.serve(converse, "127.0.0.1", 0)

    async def stop():
        server.close()
        await server.wait_closed()

    server = run_on_loop(listen())
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    client = connect_sdk(base_url=url, transport=answering_with(iter([box.record()])))
    assert [output.data for output in client.sandboxes.get(box.id).spawn()] == [b"in parts"]
    run_on_loop(stop())


def test_keys_and_settings(connect_sdk, daemon, monkeypatch):
    with fails_with("unauthorized", 401, "API key is not valid"):
        connect_sdk(api_key="wrong").sandboxes.list()
    monkeypatch.delenv("CAIRN_API_KEY", raising=False)
    for key in None, "", "two\nlines":
        with fails_with("no_api_key"):
            connect_sdk(api_key=key)
    for url in "[::1]:7420", "ftp://[::1]", "http://me:pw@[::1]", "http://[", "http://[::1]:99999":
        with fails_with("invalid_request", match="base URL"):
            connect_sdk(base_url=url)

    monkeypatch.setenv("CAIRN_API_KEY", daemon.api.key + "\n")
    monkeypatch.setenv("CAIRN_API_URL", daemon.api.url + "/")
    assert connect_sdk(api_key=None, base_url=None).sandboxes.list() == []


def test_proxy_variables_are_ignored(connect_sdk, sdk_relay, box, monkeypatch):
    for name in "http_proxy", "https_proxy", "all_proxy", "ws_proxy", "no_proxy":
        for spelling in name, name.upper():
            monkeypatch.setenv(spelling, "" if name == "no_proxy" else sdk_relay.url)
    assert connect_sdk().sandboxes.get(box.id).spawn(["true"]).wait().exit_code == 0
    assert sdk_relay.clients == []


@pytest.fixture
def certificate(tmp_path):
    path = tmp_path / "server.pem"
    options = "-x509 -nodes -newkey ed25519 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", "req", *options.split(), "-keyout", path, "-out", path]
    subprocess.run(command, check=True, capture_output=True)
    return path


def test_behind_a_tls_proxy(connect_sdk, daemon, box, certificate, monkeypatch):
    with FaultyProxy(daemon, certificate) as proxy:
        with fails_with("network_error", match="certificate"):
            connect_sdk(base_url=proxy.url, retries=0).sandboxes.list()

        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        process = connect_sdk(base_url=proxy.url).sandboxes.get(box.id).spawn(["wc", "-c"])
        process.send_stdin(bytes(4 * MIB))
        process.close_stdin()
        assert int(process.read().data) == 4 * MIB
        assert process.wait().exit_code == 0
