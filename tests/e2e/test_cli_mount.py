"""The cairn command's --mount."""

import json
import os
import re
import struct
from pathlib import Path

import pytest
from archives import MANIFEST, contents, manifest, pack
from harness.waiting import wait_for
from test_cli_support import SMALL, TIMEOUT, Cairn, Terminal

INIT, OPEN, SETSTAT, OPENDIR, REMOVE, MKDIR, STAT, RENAME = 1, 3, 9, 11, 13, 14, 17, 18
STATUS, HANDLE, EXTENDED = 101, 102, 200
READ, CREATE, HAS_MODE = 1, 2 | 8, 4

# Stands in for sshfs: sends raw requests, keeps the replies, and then mounts as usual.
RAW_CLIENT = """#!/bin/sh
cat /requests
perl -e 'for (1..%d) { sysread STDIN, $n, 4; sysread STDIN, $reply, unpack "N", $n;
    print unpack("H*", $reply), "\\n" }' >/replies
exec /usr/bin/sshfs "$@"
"""


@pytest.fixture
def cairn(daemon, tmp_path):
    return Cairn.of(daemon, XDG_STATE_HOME=tmp_path / "state", TMPDIR=tmp_path)


@pytest.fixture
def shared(tmp_path):
    directory = tmp_path / "sha red"
    directory.mkdir()
    (directory / "file").write_text("from the host")
    return directory


def is_unmounted(box):
    return box.sh("grep /mnt/host /proc/mounts || pgrep -f '/[s]shfs ' || echo clean") == "clean"


def request(kind, *fields):
    def encode(field):
        if isinstance(field, int):
            return struct.pack(">I", field)
        return encode(len(os.fsencode(field))) + os.fsencode(field)

    body = bytes([kind]) + b"".join(map(encode, [3, *fields]))
    return encode(len(body)) + body


def test_a_hostile_guest_reaches_nothing_outside(cairn, box, shared, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("secret")
    (shared / "absolute").symlink_to(secret)
    (shared / "relative").symlink_to("../secret")
    ways_out = [secret, "../secret", "/host/../secret", "absolute", "relative"]
    forbidden = [
        *(request(OPEN, path, flags, 0) for path in ways_out for flags in [READ, CREATE]),
        *(request(STAT, path) for path in ["/usr/lib", "/lib64/.", "/etc/passwd", "/dev/null"]),
        *(request(MKDIR, path, 0) for path in ["/new", "/etc/new", tmp_path / "new"]),
        request(OPENDIR, tmp_path),
        request(REMOVE, secret),
        request(RENAME, "file", "../moved"),
        request(EXTENDED, "hardlink@openssh.com", secret, "linked"),
        request(OPEN, "set-id", CREATE, HAS_MODE, 0o4755),
        request(SETSTAT, "file", HAS_MODE, 0o2755),
        request(EXTENDED, "lsetstat@openssh.com", "file", HAS_MODE, 0o4755),
    ]
    requests = [request(INIT), request(OPEN, "file", READ, 0), *forbidden]
    (tmp_path / "requests").write_bytes(b"".join(requests))
    (tmp_path / "sshfs").write_text(RAW_CLIENT % len(requests))
    box.copy_in(tmp_path / "requests", "/requests")
    box.copy_in(tmp_path / "sshfs", "/usr/local/bin/sshfs")

    script = """cd /mnt/host; ln -s .. up; cat absolute relative up/secret; mknod null c 1 3
        chmod u+s file; chmod 750 file; cat file"""
    assert cairn("exec", box.id, "-m", shared, "sh", "-c", script) == "from the host"
    _, allowed, *replies = map(bytes.fromhex, box.sh("cat /replies").split())
    assert allowed[0] == HANDLE
    for sent, reply in zip(forbidden, replies, strict=True):
        assert reply[0] == STATUS and any(reply[5:9]), sent
    assert set(os.listdir(shared)) == {"file", "absolute", "relative", "up"}
    assert (shared / "file").stat().st_mode & 0o7777 == 0o750 and secret.read_text() == "secret"
    assert is_unmounted(box)


def test_a_mount_is_live_and_comes_back_after_a_rollback(cairn, box, shared):
    with Terminal() as terminal:
        process = terminal.start(cairn, "shell", box.id, "--mount", shared)
        terminal.type(b"cd /mnt/host; cat file\n")
        terminal.expect(b"from the host")
        (shared / "file").write_text("changed")
        assert box.sh("cat /mnt/host/file") == "changed"
        assert "another cairn" in cairn.fails("exec", box.id, "-m", shared, "true", code=125)

        saved = box.snapshot()
        box.sh("echo later >/mnt/host/file; touch /later")
        fork = box.fork()
        wait_for(lambda: is_unmounted(fork), "the fork to drop the mount")

        box.restore(saved)
        terminal.expect(b"a new shell")
        terminal.type(b"cat /mnt/host/file >/mnt/host/copy; test -e /later; exit $((6 + $?))\n")
        assert process.wait(TIMEOUT) == 7 and terminal.is_restored
    assert (shared / "file").read_text() == (shared / "copy").read_text() == "later\n"
    assert is_unmounted(box)

    box.restore(saved)
    wait_for(lambda: is_unmounted(box), "the snapshot's mount to go")


def test_a_killed_client_leaves_no_mount(cairn, box, shared):
    with cairn.start("exec", box.id, "-m", shared, "sh", "-c", "cd /mnt/host; ls; cat") as process:
        assert process.stdout.readline() == b"file\n"
        process.kill()
    wait_for(lambda: is_unmounted(box), "the mount to go")
    assert "mountPath" not in manifest(Path(cairn("snapshot", "save", box.id)).read_bytes())


def test_a_mount_that_cannot_be_made_is_refused(cairn, daemon, box, shared, tmp_path):
    bare = Cairn.of(daemon, XDG_STATE_HOME=tmp_path, PATH=tmp_path)
    assert "cannot confine" in bare.fails("create", "--mount", shared, *SMALL)
    assert "not a directory" in cairn.fails("create", "--mount", shared / "file", *SMALL)
    assert len(daemon.api.sandboxes()) == 1
    box.sh("rm /dev/fuse")
    assert "fuse" in cairn.fails("exec", box.id, "-m", shared, "true", code=125)


def test_only_ones_own_archive_chooses_the_mount_unasked(cairn, shared, tmp_path):
    own, foreign = tmp_path / "own.tar.gz", tmp_path / "foreign.tar.gz"
    with cairn.start("create", "--mount", shared, *SMALL) as process:
        sandbox = process.stdout.readline().decode().strip()
        process.stdin.write(b"ls /mnt/host\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"file\n"
        cairn("snapshot", "save", sandbox, "-o", own)
    assert manifest(own.read_bytes())["mountPath"] == str(shared)
    assert not [name for name in contents(own.read_bytes()) if name.startswith("mnt/host/")]
    foreign.write_bytes(pack((MANIFEST, json.dumps({"mountPath": str(shared)}).encode())))

    for archive, answer, count in [(own, None, 1), (foreign, b"y\n", 1), (foreign, b"\n", 0)]:
        with Terminal() as terminal:
            process = terminal.start(cairn, "snapshot", "restore", archive, *SMALL)
            if answer:
                terminal.expect(b"[y/N]")
                terminal.type(answer)
            terminal.expect(b"is at /mnt/host")
            terminal.type(b"mountpoint /mnt/host && exit $((10 + $(ls /mnt/host | wc -l)))\n")
            assert process.wait(TIMEOUT) == 10 + count
    assert not list(tmp_path.glob("cairn-*"))

    result = cairn.run("snapshot", "restore", foreign, *SMALL)
    assert re.fullmatch(rb"sbx_\w+\n", result.stdout) and b"temporary directory" in result.stderr
