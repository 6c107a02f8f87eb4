import os
import types

import pytest
from harness import refused, wait_for
from inside import DEAD_MOUNT, forking_daemon, read, route  # noqa: F401

# reboot(2). Unlike a kernel that has panicked, a halted one does not spin.
HALT = "syscall 169, 0xfee1dead, 0x28121969, 0xcdef0123"


@pytest.fixture(scope="module")
def past(forking_daemon):  # noqa: F811
    """A snapshot whose sandbox has moved on, and what that sandbox said of its files before."""
    box = forking_daemon.api.create()
    box.sh("mkdir d; echo old >d/f; ln -s f d/link; mkfifo d/pipe; echo ram >/run/f" + DEAD_MOUNT)
    data = os.urandom(1_000_000)
    box.api.call("PUT", f"{box.path}/files", params={"path": "binary"}, content=data)
    listing = box.api.call("GET", f"{box.path}/files/list", params={"path": "d"})
    snapshot = box.snapshot()
    box.sh("rm -r d binary /run/f")
    box.api.call("PATCH", box.path, {"cwd": "/tmp"})
    return types.SimpleNamespace(api=box.api, snapshot=snapshot, data=data, listing=listing)


def ask(past, what, path, **query):
    query["path"] = path
    return past.api.call("GET", route(past.snapshot, f"files/{what}"), params=query)


def test_files_are_read_as_they_were(past):
    assert read(past.api, past.snapshot, "binary") == past.data
    assert read(past.api, past.snapshot, "/workspace/d/link") == b"old\n"
    assert read(past.api, past.snapshot, "/run/f") == b"ram\n"


def test_paths_are_listed_and_described_as_the_sandbox_did(past):
    assert ask(past, "list", "d") == past.listing
    assert ask(past, "stat", "d/link") == past.listing["entries"][1]
    assert ask(past, "stat", "d/link", follow="true")["type"] == "file"


@pytest.mark.parametrize(
    "path, code, naming",
    [
        ("nowhere", "not_found", "nowhere"),
        ("d", "invalid_request", "Is a directory"),
        ("d/pipe", "invalid_request", "Not a regular file"),
        ("/dev/zero", "invalid_request", "Not a regular file"),
        ("/mnt/dead/file", "not_found", "/mnt/dead/file"),
    ],
)
def test_what_cannot_be_read_is_refused(past, path, code, naming):
    with refused(code, naming):
        read(past.api, past.snapshot, path)


def test_a_dead_mount_shows_the_directory_beneath(past):
    assert [entry["name"] for entry in ask(past, "list", "/mnt")["entries"]] == ["dead"]
    assert ask(past, "list", "/mnt/dead") == {"entries": []}


def test_a_fork_is_kept_but_never_in_the_way(start_daemon):
    daemon = start_daemon(audit=False, running_limit=2)
    api = daemon.api
    box = api.create()
    snapshot = box.snapshot()
    alone = daemon.vm_processes()

    def browse():
        assert b"root:" in read(api, snapshot, "/etc/passwd")
        return daemon.vm_processes().keys() - alone.keys()

    kept = browse()
    assert kept and browse() == kept

    api.create().delete()
    wait_for(lambda: daemon.vm_processes() == alone, "the fork to make room")

    assert browse()
    daemon.restart()
    assert daemon.vm_processes() == alone

    assert browse()
    api.delete_snapshot(snapshot)
    with refused("not_found"):
        browse()
    wait_for(lambda: daemon.vm_processes() == alone, "the deleted snapshot's fork to end")


def test_a_hung_guests_snapshot_is_refused(past):
    box = past.api.create()
    box.exec(argv=["perl", "-e", HALT], timeout_ms=3000)
    snapshot = box.snapshot()
    with refused("invalid_state", "hung"):
        read(past.api, snapshot, "/etc/passwd")
    box.delete()
