"""The cairn command's whole snapshots: as files, and through a bucket between two daemons."""

import contextlib
import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import daemon_on_copy
from e2e.containers import Container, busybox, tar
from harness import Box, Daemon, wait_for
from harness.bucket import Proxy, Server
from test_cli_manuals import complete
from test_cli_support import Cairn, Terminal

pytestmark = pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed")

RECORDS = "fleet/default/snapshots"
SECRET = "only in RAM"


class Fleet:
    """Two hosts. The first has the stopped sandbox web, with the snapshots v1 and v2."""

    def __init__(self, server, proxy, home, away, state):
        self.server, self.proxy = server, proxy
        self.home, self.away = home.api, away.api
        self.here = Cairn.of(home, XDG_STATE_HOME=str(state))
        self.there = Cairn.of(away)

        self.here("image", "import", "-", "tiny", input=Container(tar(*busybox())).oci_archive())
        self.box = self.home.create(image="tiny", name="web")
        self.box.sh(f"echo {SECRET} >/dev/shm/secret; echo kept >/kept; sync")
        self.box.stop()
        self.v1 = self.box.snapshot(name="v1", labels={"step": "1"})["id"]
        self.v2 = self.box.snapshot(name="v2")["id"]
        self.file = Path(self.here("snapshot", "save", "web", "v1", "--full"))

    def arrive(self, *arguments, **options):
        return Box(self.away, self.there("snapshot", *arguments, **options))

    def pushed(self, *arguments):
        listed = self.there.json("bucket", "list", *arguments)
        return [record["id"] for record in listed["snapshots"]]


@pytest.fixture(scope="module")
def standing_fleet(tmp_path_factory, booted_state):
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Server(tmp_path_factory.mktemp("s3")))
        proxy = stack.enter_context(Proxy(server))
        settings = server.settings("fleet", proxy.port)
        home = stack.enter_context(daemon_on_copy(booted_state, region="home", **settings))
        away = stack.enter_context(Daemon(**server.settings("fleet")))
        yield Fleet(server, proxy, home, away, tmp_path_factory.mktemp("state"))


@pytest.fixture
def fleet(standing_fleet):
    yield standing_fleet
    standing_fleet.away.delete_sandboxes()
    for key in standing_fleet.server.sizes(RECORDS):
        standing_fleet.server.remove(key)


def test_a_full_file_is_private_and_resumes_on_another_host(fleet):
    assert fleet.file.suffix == ".snapshot" and fleet.file.stat().st_mode & 0o777 == 0o600
    box = fleet.arrive("load", fleet.file, "--name", "copy")
    assert box.record()["name"] == "copy" and box.sh("cat /dev/shm/secret") == SECRET


def test_a_snapshot_is_piped_from_host_to_host(fleet):
    box = fleet.arrive("load", fleet.file, "--stopped")
    assert box.record()["status"] == "stopped"
    with fleet.here.start("snapshot", "save", "web:v2", "--full", "-o", "-") as saving:
        added = fleet.there("snapshot", "load", "-", "--into=web", stdin=saving.stdout, input=None)
    assert saving.returncode == 0
    assert {record["name"]: record["id"] for record in box.snapshots()}["v2"] == added


def test_a_disk_is_saved_as_qcow2(fleet, tmp_path):
    path = fleet.here("snapshot", "save", fleet.v1, "--disk", "-o", tmp_path / "disk")
    subprocess.run(["qemu-img", "check", "-q", "-f", "qcow2", path], check=True)
    assert os.listdir(tmp_path) == ["disk"]


def test_a_bad_file_is_refused_and_makes_nothing(fleet, tmp_path):
    whole = fleet.file.read_bytes()
    assert "cut short" in fleet.there.fails("snapshot", "load", "-", input=whole[: len(whole) // 2])
    assert "not a" in fleet.there.fails("snapshot", "load", "-", input=bytes(32 << 20))
    assert "No such file" in fleet.there.fails("snapshot", "load", tmp_path / "absent")
    assert fleet.away.sandboxes() == []


@pytest.mark.parametrize("words", ["save web:v1 --full -o -", "load -"])
def test_a_file_does_not_pass_through_a_terminal(fleet, words):
    with Terminal() as terminal:
        assert terminal.start(fleet.here, "snapshot", *words.split()).wait(60) == 2
        terminal.expect(b"standard")


@pytest.mark.parametrize("words, reason", [
    ("save web --full", "needs a snapshot"),
    ("save web v1 --full --disk", "--full or --disk"),
    ("save web v1 --disk --exclude x", "--disk or --exclude"),
    ("load file --cold --stopped", "--cold or --stopped"),
    ("pull web v1 --into web --name x", "--into or --name"),
    ("pull v1", "needs its sandbox"),
])
def test_mistakes_need_no_daemon_to_be_named(words, reason):
    assert reason in Cairn().fails("snapshot", *words.split(), code=2)


def test_a_pushed_snapshot_is_pulled_by_its_names_or_id(fleet):
    assert fleet.here("snapshot", "push", "web", "v1") == fleet.v1
    assert fleet.here.json("snapshot", "push", fleet.v2)["sent_bytes"] > 0
    assert fleet.here("snapshot", "list", "web").count("pushed") == 2
    assert fleet.pushed() == fleet.pushed(fleet.box.id[:10]) == [fleet.v2, fleet.v1]
    assert fleet.pushed("other") == []
    row = fleet.there("bucket", "list").splitlines()[2].split()
    assert row[:3] + row[-2:] == [fleet.v1, "web", "home", "v1", "step=1"]
    assert complete(fleet.there, "bucket", "list", "") == {"web"}
    assert complete(fleet.there, "bucket", "delete", "") == {"web", fleet.v1, fleet.v2}
    assert complete(fleet.there, "snapshot", "pull", "web", "v") == {"v1", "v2"}

    box = fleet.arrive("pull", "web", "v1")
    assert box.sh("cat /dev/shm/secret") == SECRET
    added = fleet.there.json("snapshot", "pull", fleet.v2[:12], "--into", box.id)
    assert (added["snapshot"]["name"], added["sandbox"]["id"]) == ("v2", box.id)

    assert fleet.v1 in fleet.there("bucket", "delete", "web:v1")
    assert fleet.pushed() == [fleet.v2]
    assert "no pushed snapshot 'v1'" in fleet.there.fails("snapshot", "pull", "web", "v1")


def test_cold_boots_the_disk_alone(fleet):
    box = fleet.arrive("load", fleet.file, "--cold")
    assert box.sh("cat /kept; ls /dev/shm") == "kept" and box.snapshots() == []


def test_verify_mends_what_recover_had_to_leave(fleet):
    fleet.here("snapshot", "push", fleet.v1)
    blobs = fleet.server.sizes("fleet/default/blobs")
    key = max(blobs, key=blobs.get)
    fleet.server.write(key, fleet.server.read(key)[::-1])
    assert fleet.there.json("bucket", "recover", "--region", "elsewhere")["left"] == []

    result = fleet.there.run("bucket", "recover")
    assert result.returncode == 1 and b"recovered 0 snapshots, and left 1" in result.stdout
    assert f"{fleet.v1} was left" in result.stderr.decode() and key in result.stderr.decode()
    result = fleet.there.run("bucket", "recover", "--json")
    assert result.returncode == 1 and json.loads(result.stdout)["left"][0]["id"] == fleet.v1

    fleet.here("snapshot", "push", fleet.v1, "--verify")
    _, row, summary = fleet.there("bucket", "recover", "--region=home").splitlines()
    assert row.split()[1:] == ["web", "stopped"] and "recovered 1 snapshot," in summary


def test_the_list_joins_pages_and_names_what_it_cannot_read(fleet):
    for snapshot in fleet.v1, fleet.v2:
        fleet.here("snapshot", "push", snapshot)
    junk = ["snp_" + "2" * 11 + "".join(end) for end in itertools.product("abc", repeat=5)]
    for name in junk:
        fleet.server.write(f"{RECORDS}/{name}", b"junk")

    listed = fleet.there.json("bucket", "list")
    assert [record["id"] for record in listed["snapshots"]] == [fleet.v2, fleet.v1]
    assert sorted(entry["id"] for entry in listed["unreadable"]) == junk
    fleet.there("bucket", "delete", junk[0])
    notices = fleet.there.run("bucket", "list").stderr.decode()
    assert junk[0] not in notices and f"{junk[-1]} cannot be read" in notices


def test_auto_push_shows_its_state_and_the_buckets_words_stay_text(fleet):
    assert fleet.here("update", "web", "--auto-push").endswith("has auto-push")
    fleet.proxy.meddle = lambda method, path: (403, "Denied\u202e")
    snapshot = fleet.here("snapshot", "create", "web")
    wait_for(lambda: "PUSH FAILING" in fleet.here("snapshot", "list"), "a failure")
    notice = fleet.here.run("snapshot", "list").stderr
    assert notice.isascii() and snapshot.encode() in notice and b"Denied" in notice

    fleet.proxy.meddle = lambda method, path: None
    fleet.here("snapshot", "push", snapshot)
    assert "PUSH FAILING" not in fleet.here("snapshot", "tree", "web")
    fleet.here.run("snapshot", "bisect", "web", "true")
    fork = Box(fleet.home, fleet.here.json("audit", "--limit=1")["entries"][0]["target"]).record()
    assert (fork["name"], fork["auto_push"]) == ("bisect", False)
    assert fleet.here("update", "web", "--no-auto-push").endswith("no upkeep")
    fleet.here("snapshot", "delete", snapshot)

    made = fleet.here.json("create", "--from", fleet.v1, "--auto-push")
    with fleet.here.start("try", made["id"], "sh", "-c", "echo up; read line") as process:
        assert process.stdout.readline() == b"up\n"
        assert [it["bucket"] for it in Box(fleet.home, made["id"]).snapshots()] == [None]
        process.communicate(b"\n")
    fleet.here("delete", made["id"])
    assert made["auto_push"] is True


def test_taking_in_needs_the_scope_fleet(fleet):
    def holder_of(scope):
        key = fleet.there("key", "create", "--scope", scope)
        return Cairn(CAIRN_API_URL=fleet.away.url, CAIRN_API_KEY=key)

    assert "fleet" in holder_of("full").fails("snapshot", "load", fleet.file)
    assert holder_of("fleet")("snapshot", "load", fleet.file, "--stopped").startswith("sbx_")
