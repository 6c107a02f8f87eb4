"""The cairn command's keys, audit, verify, backup, upkeep, events, images and console."""

import json
import signal
from datetime import datetime, timedelta, timezone

import pytest
from e2e.containers import Container, Registry, file, image_names, tar
from harness import Box, Daemon, wait_for
from harness.faulty_proxy import FaultyProxy, http_reply
from test_cli_support import SMALL, TIMEOUT, Cairn


@pytest.fixture
def cairn(daemon):
    return Cairn.of(daemon)


def test_a_key_from_create_to_revoke(daemon, cairn):
    key = cairn("key", "create", "ci", "--scope=read_only", "--workspace=lab", "--expires=2h")
    reader = Cairn(CAIRN_API_URL=daemon.api.url, CAIRN_API_KEY=key)
    assert reader.json("list") == {"sandboxes": []}
    reader.fails("verify")

    (record,) = [key for key in cairn.json("key", "list")["keys"] if key["name"] == "ci"]
    left = datetime.fromisoformat(record["expires_at"]) - datetime.now(timezone.utc)
    assert round(left / timedelta(hours=1)) == 2
    assert cairn("key", "list").splitlines()[-1].split()[:2] == [record["id"], "lab"]

    assert cairn("key", "revoke", "ci") == f"{record['id']} is revoked"
    assert "refused the API key" in reader.fails("list")
    (entry,) = cairn.json("audit", "--limit=1")["entries"]
    assert (entry["action"], entry["target"]) == ("key.revoke", record["id"])
    assert "key.revoke" in cairn("audit").splitlines()[1]


def test_a_daemon_starts_on_a_backup_and_verify_sees_its_rot(start_daemon, tmp_path):
    daemon, backup = start_daemon(), tmp_path / "back\\up"
    box = daemon.api.create()
    box.sh("yes 'kept in RAM' | head -c 1M >/dev/shm/file")
    saved = box.snapshot()["id"]
    Cairn.of(daemon)("backup", backup)
    assert not any(path.stat().st_mode & 0o077 for path in [backup, *backup.rglob("*")])
    packs = list(backup.glob("store/packs/*"))
    assert "not empty" in Cairn.of(daemon).fails("backup", backup)
    box.delete()

    with Daemon(backup) as second:
        cairn = Cairn.of(second)
        assert "0 problems" in cairn("verify")
        cairn("start", box.id)
        assert Box(second.api, box.id).sh("head -n1 /dev/shm/file") == "kept in RAM"
        for pack in [pack for pack in packs if pack.exists()]:
            with pack.open("r+b") as opened:
                opened.write(pack.read_bytes().replace(b"kept in RAM", b"lost in RAM"))
        found = cairn.run("verify")
        assert found.returncode == 1 and saved in found.stdout.decode()
        assert "DAMAGED" in cairn("snapshot", "list")


@pytest.mark.parametrize("code", [1, -signal.SIGTERM])
def test_a_backup_that_is_dropped_or_interrupted_leaves_nothing(daemon, tmp_path, code):
    half = http_reply(200, tar(file("db/first", bytes(1 << 17))))[: 1 << 16]
    with FaultyProxy(daemon).spoil(answer=half) as proxy:
        with Cairn.of(proxy).start("backup", tmp_path / "new") as process:
            wait_for(lambda: list(tmp_path.glob("new/unfinished/*")), "the first file")
            process.send_signal(-code) if code < 0 else proxy.hang_up()
            assert process.wait(TIMEOUT) == code
    assert list(tmp_path.iterdir()) == []


def test_a_backup_that_cannot_be_unpacked_leaves_nothing(daemon, tmp_path):
    with FaultyProxy(daemon).spoil(answer=http_reply(200, b"no tar" * 9999)) as proxy:
        assert "cannot write the backup" in Cairn.of(proxy).fails("backup", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_labels_pins_and_expiry(cairn, box):
    saved = cairn("snapshot", "create", box.id, "v1", "--pin", "--label=a=1", "--label=b=x=y")
    box.snapshot(labels={"a": "2"})
    update = ["snapshot", "update", box.id, "v1"]
    record = cairn.json(*update, "--unlabel=a", "--label=c=", "--expires=2099-01-02T03:00:00+02")
    assert (record["labels"], record["pinned"]) == ({"b": "x=y", "c": ""}, True)

    _, row = cairn("snapshot", "list", "--label=b=x=y").splitlines()
    assert row.endswith("pinned, expires 2099-01-02T01:00:00Z  v1    b=x=y, c=")
    assert cairn.json(*update, "--expires=never")["expires_at"] is None
    assert [row.split()[0] for row in cairn("df", box.id).splitlines()].count(saved) == 1

    assert "pinned" in cairn.fails("snapshot", "delete", saved)
    assert "pinned" in cairn.fails("delete", box.id)
    cairn("snapshot", "delete", "-f", saved)
    box.snapshot(pinned=True)
    cairn("delete", "--force", box.id)


def test_a_policy_changes_piece_by_piece_and_spares_the_snapshot_of_try(cairn, api):
    box = Box(api, cairn("create", *SMALL, "--keep-last=1", "--idle-stop=36h", "--network=none"))
    assert cairn("update", box.id, "--max-age=1w").endswith("last 1, max-age 7d, idle-stop 1d12h")

    for kinds in "none", "named":
        cairn("update", box.id, "--also-delete", kinds)
        script = "touch file; echo up; read line; exit 3"
        with cairn.start("try", box.id, "sh", "-c", script) as process:
            assert process.stdout.readline() == b"up\n"
            newest = box.snapshot()["id"]
            process.communicate(b"\n", TIMEOUT)
        assert (process.returncode, box.sh("ls")) == (3, "")
        assert [snapshot["id"] for snapshot in box.snapshots()] == [newest]

    cairn("update", box.id, "--also-delete=pinned,named")
    assert "retention rule" in cairn.fails("try", box.id, "true", code=125)
    cleared = cairn("update", box.id, "--keep-last=off", "--max-age=off", "--idle-stop=off")
    assert cleared.endswith("no upkeep")


def test_events_go_on_after_a_drop(daemon, box):
    with FaultyProxy(daemon) as proxy, Cairn.of(proxy).start("events", "--json", box.id) as process:
        try:
            assert b"waiting" in process.stderr.readline()
            proxy.hang_up()
            saved = box.snapshot()["id"]
            events = map(json.loads, process.stdout)
            assert any(event.get("snapshot_id") == saved for event in events)
        finally:
            process.kill()
    assert "Last-Event-ID" in proxy.heads[-1]


@pytest.mark.parametrize("marker", ["GET /v1/sandboxes ", "/attach"])
def test_a_call_waits_out_a_429_unless_that_takes_too_long(daemon, box, marker):
    with FaultyProxy(daemon) as proxy:
        for seconds in 3600, 1:
            proxy.spoil(marker, answer=http_reply(429, b"", f"Retry-After: {seconds}"))
        assert "429" in Cairn.of(proxy).fails("exec", box.id[:10], "true", code=125)
        assert Cairn.of(proxy)("exec", box.id[:10], "echo", "through") == "through"
    assert sum(marker in head for head in proxy.heads) == 3


def test_images_come_from_a_file_a_pipe_and_a_registry(tmp_path):
    container = Container(tar(file("a", b"1")))
    (tmp_path / "App.tar").write_bytes(container.oci_archive())
    (tmp_path / "registry").mkdir()
    with Registry(tmp_path / "registry").running() as registry:
        reference = registry.push(container, "tool:2")
        with Daemon(private_registries=f"http://{registry.address}") as daemon:
            cairn = Cairn.of(daemon)
            made = cairn("image", "import", "App.tar", cwd=tmp_path)
            cairn("image", "import", "-", "piped", input=container.oci_archive())
            password = f"{registry.PASSWORD}\n".encode()
            cairn("image", "import", reference, "--username", registry.USERNAME, input=password)
            assert cairn("image", "list").splitlines()[2].split()[:3] == [made, "app", "imported"]
            assert "No such file" in cairn.fails("image", "import", tmp_path / "typo.tar")
            cairn("image", "delete", "piped", made[:10])
            assert image_names(daemon.api) == ["default", "tool-2"]


def test_a_template_outlives_its_sandbox(cairn, box):
    box.sh("echo warm >/dev/shm/file")
    box.snapshot(name="ready")
    cairn("image", "commit", box.id, "ready", "warm")
    box.delete()
    assert cairn("exec", cairn("create", "--image=warm"), "cat", "/dev/shm/file") == "warm"
    cairn("image", "delete", "warm")


def test_image_build_passes_its_packages_on(cairn):
    assert "packages[1]" in cairn.fails("image", "build", "x", "--packages=git, no/such")
    assert "needs --packages" in cairn.fails("image", "build", "x", code=2)


def test_the_consoles_ticket_is_in_no_programs_arguments(daemon, tmp_path):
    (tmp_path / "xdg-open").write_text(f'#!/bin/sh\n/bin/mv "$1" {tmp_path}/opened\n')
    (tmp_path / "xdg-open").chmod(0o755)
    link = Cairn.of(daemon, PATH=tmp_path, HOME=tmp_path, DISPLAY=":0")("console")
    wait_for((tmp_path / "opened").exists, "the browser")
    assert link in (tmp_path / "opened").read_text()
    daemon.api.call("POST", "/v1/console/session", params={"ticket": link.split("ticket=")[1]})
