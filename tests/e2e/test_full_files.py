"""A whole snapshot as one file, and its disk as a qcow2."""

import json
import struct
import subprocess
import uuid
import zlib

import pytest
from conftest import daemon_on_copy
from e2e.machines import DISK, assert_store_empties, change, contents, fill, in_background, refusal
from harness import Box, Daemon, refused

CHUNK = struct.Struct("<II8sIIII")


class Saved:
    def __init__(self, api):
        self.box = api.create(name="origin", env=["A=b"], cwd="/tmp")
        self.holds = fill(self.box)
        self.on_disk = self.box.sh(f"load check {DISK}")
        self.pid = in_background(self.box, "exec sleep 9999")
        self.box.sh("echo only in the cache >/workspace/unsynced")
        self.snapshot = self.box.snapshot(name="näme", labels={"a": "b"})
        change(self.box, 1)
        self.file = api.send("GET", f"/v1/snapshots/{self.snapshot['id']}/full").content
        self.box.stop()

    def describing(self, edit):
        """The file with another description, and sound checksums."""
        *head, size, _ = CHUNK.unpack_from(self.file)
        end = CHUNK.size + size
        description = json.loads(run("zstd", "-d", input=self.file[CHUNK.size:end]))
        edit(description)
        text = json.dumps(description).encode()
        frame = run("zstd", f"--stream-size={len(text)}", input=text)
        header = CHUNK.pack(*head, len(frame), zlib.crc32(frame))
        return header + frame + self.file[end:]


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def load(api, file, headers=None, **query):
    arrival = api.call("PUT", "/v1/load", params=query, content=file, headers=headers)
    return Box(api, arrival["sandbox"]["id"]), arrival["snapshot"]


@pytest.fixture(scope="module")
def saved(booted_state):
    with daemon_on_copy(booted_state) as daemon:
        yield Saved(daemon.api)


@pytest.fixture(scope="module")
def empty_host():
    with Daemon() as daemon:
        yield daemon


def test_its_processes_go_on_on_an_empty_host(saved, empty_host):
    run("zstd", "--test", input=saved.file)
    once = {"Idempotency-Key": str(uuid.uuid4())}
    box, snapshot = load(empty_host.api, saved.file, once)
    assert contents(box) == saved.holds and box.sh("pgrep sleep") == saved.pid
    assert box.sh("pwd; echo $A; hostname").split() == ["/tmp", "b", box.id.replace("_", "-")]
    assert box.record()["name"] == "origin" and box.record()["head_snapshot_id"] == snapshot["id"]
    for field in "name", "labels", "created_at":
        assert snapshot[field] == saved.snapshot[field]

    change(box, 2)
    box.restore(snapshot)
    assert contents(box.fork()) == saved.holds
    exported = empty_host.api.send("GET", f"{box.path}/archive").content
    assert b"workspace/unsynced" in run("tar", "-tz", input=exported)
    assert load(empty_host.api, saved.file, once)[0].id == box.id

    _, again = load(empty_host.api, saved.file, sandbox_id=box.id)
    assert again["name"] == saved.snapshot["id"] and len(box.snapshots()) == 2
    assert_store_empties(empty_host, set())


def set_field(name, value):
    return lambda description: description.update({name: value})


def set_machine(name, value):
    def edit(description):
        fields = dict(pair.split("=") for pair in description["machine"].split("&"))
        description["machine"] = "&".join(f"{k}={v}" for k, v in {**fields, name: value}.items())

    return edit


def test_a_bad_file_is_named_and_leaves_nothing(saved, empty_host):
    file, middle = saved.file, 3 << 20
    cases = [
        (b"", "not a file from"),
        (b"\x1f\x8b" + bytes(200), "not a file from"),
        (file[:middle], "cut short"),
        (file[:middle] + bytes([file[middle] ^ 1]) + file[middle + 1:], "damaged"),
        (file + b"\n", "goes on"),
        (file[:16] + b"\2" + file[17:middle], "newer version"),
    ]
    for edit, naming in [
        (set_machine("type", "pc-i440fx-7.2,firmware=/etc/shadow"), "machine type"),
        (set_machine("cpu", "../x"), "CPU model"),
        (set_machine("ram_mb", 512), "ram_mb"),
        (set_machine("vcpus", 64), "vcpus"),
        (set_field("name", "a\x1b[2J"), "printable"),
        (set_field("id", "../../x"), "id is not"),
        (set_field("env", ["A"]), "env[0]"),
        (set_field("image", "/etc/passwd"), "image"),
        (set_field("blobs", 1), "layout"),
    ]:
        cases.append((saved.describing(edit)[: 32 << 20], naming))

    for content, naming in cases:
        with refused("invalid_request", naming):
            load(empty_host.api, content)
    assert empty_host.api.sandboxes() == []
    assert_store_empties(empty_host, set())


def test_a_file_cannot_name_the_kernel_that_the_host_keeps(saved, empty_host):
    before = set(empty_host.runtime.glob("**/*"))
    box, _ = load(empty_host.api, saved.describing(set_machine("boot", "../planted")), start=False)
    assert box.record()["status"] == "stopped"
    box.start()
    assert contents(box) == saved.holds
    added = set(empty_host.runtime.glob("**/*")) - before
    assert not [path for path in added if "planted" in path.name]
    box.delete()


def test_loading_takes_a_scope_of_its_own(saved, empty_host):
    with refused("token_scope", "fleet"):
        load(empty_host.api.with_new_key(), saved.file[:1000])
    with refused("invalid_request", "cut short"):
        load(empty_host.api.with_new_key(scope="fleet"), saved.file[:1000])


@pytest.mark.parametrize("field, value", [
    ("cpu", "Nehalem"), ("accelerator", "other"), ("type", "pc-i440fx-99.9"),
])
def test_a_machine_that_this_host_lacks_is_refused(saved, empty_host, field, value):
    ours = empty_host.api.call("GET", "/v1/status")["accelerator"]
    value = {"kvm": "tcg", "tcg": "kvm"}[ours] if value == "other" else value
    packs = empty_host.packs()
    error = refusal(load, empty_host.api, saved.describing(set_machine(field, value))[: 1 << 20])
    assert error.code == "invalid_state" and value in error.message and "cold" in error.message
    assert empty_host.packs() <= packs


def test_cold_boots_the_disk_of_such_a_machine(saved, empty_host):
    box, snapshot = load(empty_host.api, saved.describing(set_machine("cpu", "Nehalem")), cold=True)
    assert snapshot is None and box.sh(f"load check {DISK}; ! pgrep sleep") == saved.on_disk
    box.delete()


def test_the_disk_is_a_sound_qcow2_with_a_clean_filesystem(saved, tmp_path):
    image, raw = tmp_path / "disk.qcow2", tmp_path / "disk.raw"
    route = f"/v1/snapshots/{saved.snapshot['id']}/disk"
    image.write_bytes(saved.box.api.send("GET", route).content)
    run("qemu-img", "check", "-f", "qcow2", image)
    run("qemu-img", "convert", "-f", "qcow2", "-O", "raw", image, raw)
    assert raw.stat().st_size == 2 << 30 and image.stat().st_size < 400 << 20
    run("/sbin/e2fsck", "-fn", raw)
    assert run("/sbin/debugfs", "-R", "cat /workspace/unsynced", raw) == b"only in the cache\n"
