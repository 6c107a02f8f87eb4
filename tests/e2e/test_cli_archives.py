"""The cairn command's snapshot save, snapshot restore of a file, and prune."""

import json
import signal
from pathlib import Path

import pytest
from archives import MANIFEST, contents, manifest, pack
from harness.api import Box
from harness.faulty_proxy import ALWAYS, FaultyProxy
from harness.waiting import wait_for
from test_cli_support import SMALL, TIMEOUT, Cairn


@pytest.fixture
def cairn(daemon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Cairn.of(daemon, XDG_STATE_HOME=tmp_path)


def test_a_saved_sandbox_is_restored_as_a_new_one(cairn, api, tmp_path):
    box = api.create(env=["SECRET=1"], cwd="/srv")
    box.sh("mkdir 'a&b' c; echo kept >file; rm /usr/bin/tac")
    path = Path(cairn("snapshot", "save", box.id, "--exclude", "a&b", "--exclude=c"))
    assert path.parent == tmp_path / "cairn/snapshots" and path.name.startswith(box.id)
    assert path.stat().st_mode & 0o777 == 0o600
    assert "mountPath" not in manifest(path.read_bytes())

    copy = Box(api, cairn("snapshot", "restore", path, "--name=copy", *SMALL))
    assert copy.record()["name"] == "copy"
    assert copy.sh("! test -e /usr/bin/tac && echo $SECRET $PWD * $(cat *)") == "1 /srv file kept"


def test_a_snapshot_is_saved_and_a_word_that_could_be_either_is_refused(cairn, box):
    box.sh("echo old >file")
    box.snapshot(name="one")
    box.sh("echo new >file")
    word = f"{box.id}:one"
    assert cairn("snapshot", "save", word, "--files-only", "-o", word) == word
    saved = contents(Path(word).read_bytes())
    assert saved["workspace/file"] == b"old\n" and MANIFEST not in saved

    assert "a file or a snapshot" in cairn.fails("snapshot", "restore", word, code=2)
    assert "no file" in cairn.fails("snapshot", "restore", "./absent:one", code=2)
    assert "--name" in cairn.fails("snapshot", "restore", box.id, "one", "--name=x", code=2)
    assert box.sh("cat file") == "new"
    assert Box(box.api, cairn("snapshot", "restore", f"./{word}", *SMALL)).sh("cat file") == "old"


def test_a_cut_save_leaves_the_old_file_and_nothing_else(cairn, daemon, box, tmp_path):
    box.sh("head -c 100000 /dev/urandom >noise")
    old = tmp_path / "box.tar.gz"
    old.write_text("old")
    with FaultyProxy(daemon).spoil("/archive", ALWAYS, cut_reply=5000) as proxy:
        line = Cairn.of(proxy).fails("snapshot", "save", box.id, "-o", old, "--whole-root")
    assert "dropped" in line and "whole_root=true" in proxy.requests[-1]

    with FaultyProxy(daemon).spoil("/archive", cut_reply=5000, stall=True) as proxy:
        with Cairn.of(proxy).start("snapshot", "save", box.id, "-o", old) as process:
            wait_for(lambda: any(p.stat().st_size for p in tmp_path.glob(".*")), "the first bytes")
            process.terminate()
    assert "not a regular file" in cairn.fails("snapshot", "save", box.id, "-o", f"{tmp_path}/")
    assert list(tmp_path.iterdir()) == [old] and old.read_text() == "old"


def test_a_failed_restore_leaves_no_sandbox(cairn, daemon, api):
    file = Path("box.tar.gz")
    for name in [MANIFEST, f"./{MANIFEST}"]:
        file.write_bytes(pack(("a", b"1"), (name, json.dumps({"image": "elsewhere"}).encode())))
        assert "elsewhere" in cairn.fails("snapshot", "restore", file, *SMALL)
    assert "absent" in cairn.fails("snapshot", "restore", file, "-m", "absent", *SMALL)

    file.write_bytes(pack(("a", b"1"))[:-4])
    assert "archive" in cairn.fails("snapshot", "restore", file, *SMALL)

    with FaultyProxy(daemon).spoil("PUT", cut_reply=0, stall=True) as proxy:
        with Cairn.of(proxy).start("snapshot", "restore", file, *SMALL) as process:
            wait_for(lambda: any("PUT" in line for line in proxy.requests), "the upload")
            process.terminate()
            assert process.wait(TIMEOUT) == -signal.SIGTERM
    assert api.sandboxes() == []


def test_prune_keeps_what_the_command_reads(cairn, box):
    box.sh("mkdir lib; for name in read kept unread; do echo 1 >lib/$name; done")
    words = ["prune", box.id, "lib", "--keep", "kept", "--env=NAME=read"]
    command = ["sh", "-c", "cat lib/$NAME"]
    assert cairn(*words, "--dry-run", *command).startswith("would remove 1 of 3 files")
    assert "absent" in cairn.fails(*words, "--", "cat", "absent")
    assert cairn.json(*words, "--", *command)["deleted"] == 1
    assert box.sh("echo lib/*") == "lib/kept lib/read"
