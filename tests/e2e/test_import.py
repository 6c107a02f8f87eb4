import gzip
import json
import os
import random
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx
import pytest
from archives import DESCRIBE, MANIFEST, export, member, pack, put
from harness import refused, wait_for

LONG = "n" * 90
STATE = f"ls -A /; cd /workspace; {DESCRIBE}"


@pytest.fixture
def source(tmp_path):
    """A tree that even the oldest dialects can hold, but for what the tests add."""
    root = tmp_path / "workspace"
    (root / LONG / "sub").mkdir(parents=True)
    (root / "empty").mkdir(mode=0o750)
    (root / LONG / "sub/file").write_bytes(random.Random(4).randbytes(300_000))
    for name in ("語.txt", "e\u0301", "caf\u00e9", "._mine"):
        (root / name).write_text(name)
    (root / "run").write_text("#!/bin/sh\n")
    (root / "run").chmod(0o755)
    (root / "link").symlink_to("run")
    os.link(root / "run", root / "twin")
    with (root / "holes").open("wb") as holes:
        holes.seek(3_000_000)
        holes.write(b"middle")
        holes.truncate(5_000_000)
    return root


def shell(script, directory):
    environment = {**os.environ, "LC_ALL": "C.UTF-8"}
    return subprocess.check_output(script, shell=True, cwd=directory, env=environment)


def test_every_dialect_gives_the_same_tree(box, source):
    expected = shell(DESCRIBE, source).decode().strip()
    for command in [
        *(f"tar czf - --format={name} workspace" for name in ("gnu", "oldgnu", "ustar", "posix")),
        "tar czf - --sparse ./workspace",
        "tar czf - --sparse --format=posix .",
        "tar czf - --absolute-names --transform='flags=rh;s,^,/,' workspace",
        *(f"bsdtar czf - --format={name} workspace" for name in ("paxr", "pax", "ustar", "gnutar")),
        "tar cf - workspace",
        "tar czf - workspace workspace/run",
        "tar cf - workspace | split --bytes=100000 --filter=gzip",
    ]:
        box.sh("find /workspace -mindepth 1 -delete")
        assert put(box, shell(command, source.parent)) is None
        assert box.sh(DESCRIBE) == expected, command
    assert box.sh("stat -c %a /") == "755"


def test_git_archive(box, source):
    git = "git -c user.name=test -c user.email=test@localhost"
    archive = shell(
        f"{git} init -q; {git} add .; {git} commit -qm all; rm -r empty; mkdir ../out;"
        f"{git} archive --format=tar.gz --prefix=workspace/ HEAD | tee ../out.tar.gz",
        source,
    )
    put(box, archive)
    expected = shell(f"tar xzpf ../out.tar.gz; cd workspace; {DESCRIBE}", source.parent / "out")
    assert box.sh(DESCRIBE) == expected.decode().strip()
    assert "pax" not in box.sh("ls /")


def test_it_merges_and_leaves_the_system_working(box):
    box.sh("mkdir d; echo old >d/same; echo kept >d/other; echo file >was-file")
    hostname = box.sh("cat /etc/hostname")
    put(box, pack(
        member("bin/", tarfile.DIRTYPE, mode=0o755), ("bin/tool", b"tool\n"),
        member("tmp/", tarfile.DIRTYPE, mode=0o755), ("etc/hostname", b"other\n"),
        ("proc/version", b""), ("/workspace/d/same", b"new\n"), ("workspace/was-file/f", b"f\n"),
        ("workspace/both", b"x"), member("workspace/both/", tarfile.DIRTYPE),
        member("workspace/again/", tarfile.DIRTYPE), ("workspace/again", b"x" * 100_000),
        ("workspace/twice", b"first\n"), ("workspace/twice", b"last\n"),
        ("workspace/d/._same", b"\0\5\26\7" + bytes(100)),
        member("workspace/device", tarfile.CHRTYPE), member("workspace/pipe", tarfile.FIFOTYPE),
    ))
    assert box.sh("cat d/same d/other was-file/f twice /usr/bin/tool").split() == [
        "new", "kept", "f", "last", "tool",
    ]
    assert box.sh("ls -AF . d").split() == [
        ".:", "again/", "both/", "d/", "twice", "was-file/", "d:", "other", "same",
    ]
    assert box.sh("stat -c %A /tmp /bin") == "drwxrwxrwt\nlrwxrwxrwx"
    assert box.sh("cat /etc/hostname") == hostname


def test_the_manifest(box):
    def session():
        return box.record()["cwd"], box.record()["env"]

    for text in (b"{not json", b"[]", b""):
        assert put(box, pack((MANIFEST, text), ("workspace/f", b""))) is None
    assert put(box, pack((MANIFEST, b'{"cwd": "/missing"}'))) == {"cwd": "/missing"}
    assert session() == ("/workspace", [])

    given = {"version": 1, "cwd": "/new", "env": {"A": "1", "PATH": "/usr/bin:/bin"}, "extra": [1]}
    text = b"\xef\xbb\xbf" + json.dumps(given).encode()
    assert put(box, pack(("new/f", b""), (f"./{MANIFEST}", text))) == given
    assert session() == ("/new", ["A=1"]) and MANIFEST not in box.sh("ls /")


def test_imports_cannot_pile_up_more_variables_than_a_command_carries(box):
    def with_variable(name):
        manifest = json.dumps({"env": {name: "x" * 120_000}}).encode()
        return pack((f"workspace/{name}", b""), (MANIFEST, manifest))

    for name in "ABCD":
        put(box, with_variable(name))
    with refused("too_large", "env"):
        put(box, with_variable("E"))
    assert box.sh("ls; echo ${#D} ${#E}").split() == [*"ABCD", "120000", "0"]


def test_no_new_command_meets_half_a_merge(box):
    files = [(f"workspace/{number}", b"") for number in range(3000)]
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(put, box, pack(*files, (MANIFEST, b'{"env": {"A": "new"}}')))
        box.sh("until [ -e 0 ]; do sleep 0.02; done")
        assert box.sh("echo $A; ls | wc -l").split() == ["new", "3000"]
        upload.result()


def test_a_refused_archive_changes_nothing(box, tmp_path):
    box.sh("mkdir z mounted; echo old >a; touch z/f; mount -t tmpfs none mounted")
    box.sh("touch -d @0 z mounted")
    before = box.sh(STATE), box.record()["env"]
    change = ("workspace/a", b"new")
    good = pack(change, ("workspace/b", random.Random(5).randbytes(500_000)))
    outside = tmp_path / "outside"

    def headed(size):
        return gzip.compress(member("big", tarfile.REGTYPE, size=size).tobuf())

    for archive, code, naming in [
        (b"", "invalid_request", "cut short"),
        (good[:-1], "invalid_request", "cut short"),
        (good[:250_000], "invalid_request", "cut short"),
        (gzip.compress(gzip.decompress(good)[:250_000]), "invalid_request", "damaged"),
        (gzip.decompress(good)[:1024], "invalid_request", "cut short"),
        (good + good, "invalid_request", "follows its end"),
        (pack(change, ("../\udcff", b"")), "invalid_request", ".."),
        (good + b"junk", "invalid_request", "damaged"),
        (b"PK\3\4" + bytes(range(256)) * 9, "invalid_request", "no tar"),
        (pack(change, (f"../..{outside}", b"x")), "invalid_request", ".."),
        (pack(change, member("h", tarfile.LNKTYPE, linkname="/etc/passwd")),
         "invalid_request", "'h'"),
        (pack(member("out", tarfile.SYMTYPE, linkname="/workspace"), ("out/a", b"x")),
         "invalid_request", "out/a"),
        (pack(change, ("workspace/z", b"file")), "invalid_request", "workspace/z"),
        (pack(change, ("workspace/mounted/f", b"")), "invalid_request", "mounted/f"),
        (pack(change, (MANIFEST, b'{"env": {"A": 1}}')), "invalid_request", "env 'A'"),
        (pack(change, (MANIFEST, bytes(9_000_000))), "too_large", MANIFEST),
        (pack(change, ("d/" * 3000 + "f", b"")), "too_large", "path"),
        (headed(3 << 30), "too_large", "disk"),
        (good + gzip.compress(bytes(50_000_000), 1), "too_large", "besides"),
    ]:
        with refused(code, naming):
            put(box, archive)
        assert (box.sh(STATE), box.record()["env"]) == before, naming
    assert not outside.exists()


def test_any_flipped_bit_is_noticed(api, box):
    box.sh("seq 3000 >f")
    archive = export(api, box.path)
    box.sh("echo later >f")
    generator = random.Random(6)

    # The bits that pad out the last byte of the compressed data mean nothing.
    places = [*range(12), *generator.sample(range(12, len(archive) - 9), 20), *range(-8, 0)]
    for place in places:
        damaged = bytearray(archive)
        damaged[place] ^= 1 << generator.randrange(8)
        with refused("invalid_request"):
            put(box, bytes(damaged))
    assert box.sh("cat f") == "later"


def test_a_full_guest_changes_nothing(box):
    box.sh("echo old >a; fallocate -l $(($(df --output=avail . | tail -1) - 4000))K /filler")
    before = box.sh(STATE)
    with refused("storage_full", "workspace/big"):
        put(box, pack(("workspace/a", b"new"), ("workspace/big", b"x" * 30_000_000)))
    assert box.sh(STATE) == before


@pytest.mark.parametrize("completes", [True, False])
def test_work_during_an_upload_is_kept(box, completes):
    archive = pack(("workspace/new", random.Random(7).randbytes(2_000_000)))
    go_on = Event()

    def body():
        yield archive[:1_000_000]
        go_on.wait()
        if not completes:
            raise httpx.WriteError("cut")
        yield archive[1_000_000:]

    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(put, box, body())
        try:
            wait_for(lambda: box.sh("find /.cairn* -type f || true"), "the upload to start")
            assert box.sh("touch meanwhile; ls") == "meanwhile"
            midway = box.snapshot()
        finally:
            go_on.set()
    assert (upload.exception() is None) == completes

    def settled():
        return ".cairn" not in box.sh("ls -A /") and box.sh("ls")

    assert wait_for(settled, "the guest to tidy up") == "meanwhile" + "\nnew" * completes
    box.restore(midway)
    assert wait_for(settled, "the guest to tidy up") == "meanwhile"
