"""The cairn command's cp."""

import filecmp
import os
import re
import signal
import stat
import time
from pathlib import Path

import pytest
from harness.faulty_proxy import ALWAYS, FaultyProxy, http_reply
from harness.waiting import wait_for
from test_cli_support import TIMEOUT, Cairn

READ = "/files?path="


@pytest.fixture
def cairn(daemon):
    return Cairn.of(daemon)


def describe(root):
    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

    return {
        str(path.relative_to(root)): (stat.filemode(path.lstat().st_mode), content(path))
        for path in [root, *root.rglob("*")]
    }


def test_a_tree_goes_in_and_comes_out_the_same(cairn, box, tmp_path):
    tree = tmp_path / "tree"
    odd = tree / os.fsdecode(b"it's $(odd)\xff\n")
    for directory in [tree, tree / "empty", odd]:
        directory.mkdir()
    for name, mode in [("-n", 0o644), ("a b&c=%2F+", 0o600), ("run", 0o755), ("é", 0o444)]:
        (odd / name).write_bytes(os.urandom(1000))
        (odd / name).chmod(mode)
    (tree / "nothing").touch()
    (odd / "link").symlink_to("../nothing")
    (tree / "dangling").symlink_to("-f")
    (tree / "bytes").symlink_to(os.fsdecode(b"a\xff"))
    odd.chmod(0o550)
    tree.chmod(0o710)

    for _ in range(2):
        cairn("cp", tree, f"{box.id}:")
    assert box.sh("stat -c %a tree tree/it*/run; readlink tree/dangling") == "710\n755\n-f"
    cairn("cp", f"{box.id}:tree", tmp_path / "back")
    assert describe(tmp_path / "back") == describe(tree)


def test_where_a_copy_lands(cairn, box, tmp_path):
    (tmp_path / "a:b").write_text("one")
    (tmp_path / "c").write_text("two")
    (tmp_path / "out").mkdir(0o700)
    cairn("cp", "./a:b", "c", f"{box.id}:new/", cwd=tmp_path)
    cairn("cp", "c", f"{box.id}:/deep/er/renamed", cwd=tmp_path)
    assert box.sh("cat new/a:b new/c /deep/er/renamed; chmod 777 new") == "onetwotwo"

    cairn("cp", f"{box.id}:new/.", f"{box.id}:/deep/er/..", "out", cwd=tmp_path)
    assert set(describe(tmp_path / "out")) == {".", "a:b", "c", "er", "er/renamed"}
    assert describe(tmp_path / "out")["."][0] == "drwx------"

    assert "not a directory" in cairn.fails("cp", "c", "c", f"{box.id}:new/c", cwd=tmp_path)
    assert "absent" in cairn.fails("cp", "absent", f"{box.id}:", cwd=tmp_path)
    assert "absent" in cairn.fails("cp", f"{box.id}:absent", "out", cwd=tmp_path)
    assert "absent/" in cairn.fails("cp", f"{box.id}:new/c", "absent/", cwd=tmp_path)


def peak_memory_kb(cairn, *arguments):
    """Read while it runs, since the figure that wait gives includes this process's."""
    peaks = []
    with cairn.start(*arguments) as process:
        while process.poll() is None:
            peaks += re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            time.sleep(0.005)
        assert process.returncode == 0, process.stderr.read()
    return int(peaks[-1])


def test_memory_does_not_grow_with_the_file(cairn, box, tmp_path):
    peaks = []
    for megabytes in [2, 32]:
        (tmp_path / "file").write_bytes(os.urandom(megabytes << 20))
        peaks.append(peak_memory_kb(cairn, "cp", tmp_path / "file", f"{box.id}:"))
        peaks.append(peak_memory_kb(cairn, "cp", f"{box.id}:file", tmp_path / "back"))
        assert filecmp.cmp(tmp_path / "file", tmp_path / "back", shallow=False)
    assert max(peaks) - min(peaks) < 12 << 10


def test_a_guests_links_and_modes_gain_it_nothing(cairn, box, tmp_path):
    outside, out = tmp_path / "outside", tmp_path / "out"
    outside.mkdir()
    (outside / "file").write_text("mine")
    before = describe(outside)

    box.sh(
        f"""mkdir links directories files directories/one
        ln -s {outside} links/one; ln -s {outside}/file links/two
        echo theirs >directories/one/file; echo theirs >files/two
        touch links/program; chmod 6755 links/program; mkfifo "links/$(printf '\\033[2J')" """
    )
    result = cairn.run("cp", f"{box.id}:links", out)
    assert result.returncode == 0 and rb"skipped links/\x1b[2J" in result.stderr
    assert describe(out)["program"][0] == "-rwxr-xr-x"

    assert "out/one" in cairn.fails("cp", f"{box.id}:directories/.", out)
    assert "not a regular file" in cairn.fails("cp", f"{box.id}:files/two", out)
    assert describe(outside) == before


@pytest.mark.parametrize(
    "name",
    [
        {"name": "../escaped"},
        {"name": ".."},
        {"name": "."},
        {"name": ""},
        {"name": "..\0x"},
        {"name": "fine", "name_base64": "Li4vZXNjYXBlZA=="},
    ],
)
def test_a_listed_name_that_no_file_can_have_is_refused(daemon, tmp_path, name):
    def answer(head):
        if "/stat?" in head:
            return http_reply(200, {"type": "directory", "mode": "755"})
        listing = {"entries": [{**name, "type": "file", "mode": "644"}]}
        return http_reply(200, listing if "/list?" in head else b"theirs")

    with FaultyProxy(daemon).spoil(times=ALWAYS, answer=answer) as proxy:
        line = Cairn.of(proxy).fails("cp", "sbx_aaaaaaaaaaaaaaaa:tree", tmp_path / "out")
    assert "no file can be called" in line
    assert set(describe(tmp_path)) == {".", "out"}


def test_a_cut_copy_is_repeated_or_leaves_nothing(daemon, box, tmp_path):
    box.sh("head -c 1000000 /dev/zero >file")
    target = tmp_path / "file"
    target.write_text("old")
    before = describe(tmp_path)

    with FaultyProxy(daemon).spoil(READ, ALWAYS, cut_reply=100_000) as proxy:
        assert "dropped" in Cairn.of(proxy).fails("cp", f"{box.id}:file", target)
    assert describe(tmp_path) == before

    with FaultyProxy(daemon).spoil(READ, cut_reply=100_000, stall=True) as proxy:
        with Cairn.of(proxy).start("cp", f"{box.id}:file", target) as process:
            wait_for(lambda: any(p.stat().st_size for p in tmp_path.glob(".*")), "a part")
            process.terminate()
            assert process.wait(TIMEOUT) == -signal.SIGTERM
    assert describe(tmp_path) == before

    with FaultyProxy(daemon).spoil(READ, cut_reply=100_000) as proxy:
        Cairn.of(proxy)("cp", f"{box.id}:file", target)
    assert target.read_bytes() == bytes(1_000_000)

    # The cut comes after "100 Continue", when the file has been read to its end.
    with FaultyProxy(daemon).spoil("PUT ", cut_reply=30) as proxy:
        Cairn.of(proxy)("cp", target, f"{box.id}:again")
    assert sum(request.startswith("PUT") for request in proxy.requests) == 2
    box.sh("cmp file again")
