"""How the cairn command finds its daemon, and what it says when that goes wrong."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
from harness.faulty_proxy import ALWAYS, FaultyProxy, http_reply
from test_cli_support import PROGRAM, TIMEOUT, Cairn

ABSENT = "sbx_aaaaaaaaaaaaaaaa"


@pytest.fixture
def dead_url():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"


def test_the_state_directory_gives_the_url_and_key(daemon, dead_url, tmp_path):
    assert Cairn(CAIRN_STATE_DIR=daemon.state).json("list") == {"sandboxes": []}
    misled = Cairn(CAIRN_STATE_DIR=tmp_path, CAIRN_API_URL=dead_url, CAIRN_API_KEY="wrong")
    assert misled.json("--state-dir", daemon.state, "list") == {"sandboxes": []}
    assert f"{tmp_path}/client.env" in Cairn(CAIRN_STATE_DIR=tmp_path).fails("list")


def test_a_users_own_daemon_needs_no_set_up(daemon):
    with tempfile.TemporaryDirectory() as home:
        state = Path(home, ".local/state/cairn")
        state.mkdir(parents=True)
        shutil.copyfile(daemon.state / "client.env", state / "client.env")
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(home, user)
        command = [shutil.copy(PROGRAM, home), "list", "--json"]
        output = subprocess.check_output(command, env={"HOME": home}, user=user)
    assert json.loads(output) == {"sandboxes": []}


def test_a_files_key_goes_only_to_that_files_url(daemon):
    assert Cairn(CAIRN_STATE_DIR=daemon.state, CAIRN_API_URL=daemon.api.url + "/")("list")
    with FaultyProxy(daemon) as proxy:
        cairn = Cairn(CAIRN_STATE_DIR=daemon.state, CAIRN_API_URL=proxy.url)
        assert "set CAIRN_API_KEY" in cairn.fails("list")
    assert proxy.clients == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1"])
def test_loopback_is_never_called_through_a_proxy(daemon, host):
    with FaultyProxy(daemon) as proxy:
        cairn = Cairn(
            CAIRN_API_URL=daemon.api.url.replace("127.0.0.1", host),
            CAIRN_API_KEY=daemon.api.key,
            http_proxy=proxy.url,
            ALL_PROXY=proxy.url,
        )
        cairn("list")
        assert "no such sandbox" in cairn.fails("exec", ABSENT, "true", code=125)
    assert proxy.clients == []


@pytest.mark.parametrize("arguments, code", [(["list"], 1), (["exec", ABSENT, "true"], 125)])
def test_each_way_to_miss_the_daemon_is_named(daemon, dead_url, arguments, code):
    def failure(url, key):
        return Cairn(CAIRN_API_URL=url, CAIRN_API_KEY=key).fails(*arguments, code=code)

    assert f"cannot reach the daemon at {dead_url}" in failure(dead_url, "key")
    assert "refused the API key from CAIRN_API_KEY" in failure(daemon.api.url, "wrong")
    assert "no key has" in failure(daemon.api.url, "two\r\nlines")
    assert "must be like" in failure(daemon.api.url.replace("http", "ftp"), "key")
    with FaultyProxy(daemon).spoil(answer=http_reply(502)) as proxy:
        assert "status 502" in failure(proxy.url, "key")


def test_a_daemon_behind_tls(daemon, box, tmp_path):
    pem = tmp_path / "server.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=127.0.0.1 -keyout - -out -"
    pem.write_bytes(subprocess.run(request.split(), capture_output=True, check=True).stdout)
    with FaultyProxy(daemon, pem) as proxy:
        assert "certificate" in Cairn.of(proxy).fails("list")
        trusting, data = Cairn.of(proxy, SSL_CERT_FILE=pem), os.urandom(1 << 20)
        assert trusting.run("exec", box.id[:10], "cat", input=data).stdout == data


def test_a_lost_reply_is_asked_for_again_under_one_key(daemon, box):
    with FaultyProxy(daemon).spoil("POST", times=2, cut_reply=0) as proxy:
        saved = Cairn.of(proxy)("snapshot", "create", box.id)
        assert [snapshot["id"] for snapshot in box.snapshots()] == [saved]
        Cairn.of(proxy)("snapshot", "delete", saved)
    *repeats, later = proxy.idempotency_keys
    assert repeats == repeats[:1] * 3 and later not in repeats

    with FaultyProxy(daemon).spoil("POST", ALWAYS, cut_reply=0) as proxy:
        assert "dropped" in Cairn.of(proxy).fails("snapshot", "create", box.id)
    assert len(box.snapshots()) == 1

    with FaultyProxy(daemon).spoil("/attach", cut_reply=0) as proxy:
        assert "dropped" in Cairn.of(proxy).fails("exec", box.id, "true", code=125)
    assert len(proxy.requests) == 1


def test_a_slow_create_reports_each_stage_of_the_image_once(daemon):
    stages = ["Fetching", "Fetching", "Installing \x1b[2J"]
    all_told = threading.Event()

    def answer(head):
        if head.startswith("POST"):
            all_told.wait(TIMEOUT)
            return http_reply(201, {"id": ABSENT})
        detail = stages.pop(0) if stages else ""
        if not stages:
            all_told.set()
        return http_reply(200, {"components": [{"id": "image", "detail": detail}]})

    with FaultyProxy(daemon).spoil(times=ALWAYS, answer=answer) as proxy:
        result = Cairn.of(proxy).run("create")
    assert result.stdout.decode() == f"{ABSENT}\n"
    assert result.stderr == b"cairn: Fetching\ncairn: Installing \\x1b[2J\n"


def test_control_characters_reach_neither_tables_nor_json_raw(daemon):
    reply = {"sandboxes": [{"id": ABSENT, "status_reason": "\x1b]0;x\x07\n\x9b\u202e"}]}
    with FaultyProxy(daemon).spoil(times=2, answer=http_reply(200, reply)) as proxy:
        assert Cairn.of(proxy)("list").endswith(r"\x1b]0;x\x07\x0a\u009b\u202e")
        line = Cairn.of(proxy)("list", "--json")
    assert line.isprintable() and json.loads(line) == reply


def test_the_buckets_snapshots_of_one_second_keep_their_order(daemon):
    entries = [{"created_at": "2030-01-01T00:00:00Z", "sequence": number} for number in (2, 1, 3)]
    with FaultyProxy(daemon).spoil(answer=http_reply(200, {"snapshots": entries})) as proxy:
        listed = Cairn.of(proxy).json("bucket", "list")["snapshots"]
    assert [entry["sequence"] for entry in listed] == [3, 2, 1]


def examine(home, **variables):
    result = Cairn(HOME=home, **variables).run("doctor", "--json")
    checks = {check["id"]: check for check in json.loads(result.stdout)["checks"]}
    assert all(bool(check["remedy"]) == (check["state"] != "ok") for check in checks.values())
    failures = {name for name, check in checks.items() if check["state"] == "failed"}
    assert result.returncode == bool(failures)
    return checks, failures


def test_doctor_agrees_with_a_working_daemon(daemon, tmp_path):
    checks, failures = examine(tmp_path, CAIRN_STATE_DIR=daemon.state)
    status = daemon.api.call("GET", "/v1/status")
    assert not failures and checks["mount"]["state"] == "ok"
    assert (checks["kvm"]["state"] == "ok") == (status["accelerator"] == "kvm")
    assert (checks["page-tracking"]["state"] == "ok") == (status["page_tracking"] == "exact")


def test_doctor_finds_faults_and_says_how_to_mend_them(daemon, tmp_path):
    assert examine(tmp_path, CAIRN_STATE_DIR=daemon.state, CAIRN_API_KEY="wrong")[1] == {"key"}
    assert examine(tmp_path, CAIRN_STATE_DIR=tmp_path / "not/yet")[1] == {"daemon"}
    assert examine(tmp_path, CAIRN_STATE_DIR="/proc/no-room")[1] == {"disk", "daemon"}

    bare = {"CAIRN_STATE_DIR": daemon.state, "PATH": tmp_path}
    assert examine(tmp_path, **bare)[1] == {"qemu", "nbdkit"}
    advice = Cairn(HOME=tmp_path, **bare).run("doctor").stdout
    assert b"apt-get install nbdkit" in advice and b"apt-get install bubblewrap" in advice
