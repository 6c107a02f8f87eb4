"""Archives and pruning through the Python SDK."""

import gzip
import io
import json
import random
import subprocess
import tarfile
import tracemalloc

import pytest
from archives import MANIFEST, contents, member, pack
from cairn import PruneResult, read_snapshot_metadata
from harness import ROOT
from test_python_sdk_support import MIB, fails_with, sh

pytest_plugins = ["test_python_sdk_support"]

WANTED = {"cwd": "/größe"}
TEXT = json.dumps(WANTED).encode()
NOISE = random.Random(1).randbytes(MIB)

# Takes an archive on stdin, adds a file, and gives the whole of Lifo's box on stdout.
THROUGH_LIFO = """
import { buffer } from "node:stream/consumers";
import { Sandbox } from "@lifo-sh/core";
const lifo = await Sandbox.create();
await lifo.importSnapshot(await buffer(process.stdin));
await lifo.fs.cp("/workspace/語", "/workspace/from-lifo");
process.stdout.write(await lifo.exportSnapshot());
lifo.destroy();
"""


def test_export_and_import(sdk, sdk_box, tmp_path):
    blank = sdk_box.snapshot()
    sh(sdk_box, "mkdir app .git; echo text >app/file; rm /etc/issue")
    sdk_box.set_session(cwd="/workspace/app", env={"A": "b=c"})
    saved = sdk_box.snapshot()
    archive = sdk_box.export_snapshot(metadata={"note": "a&b=ü"})
    manifest = read_snapshot_metadata(archive)
    assert (manifest["env"], manifest["note"]) == ({"A": "b=c"}, "a&b=ü")

    sdk_box.restore(blank)
    with fails_with("invalid_request", 400, "cut short"):
        sdk_box.import_snapshot(archive[:-1])
    assert sdk_box.import_snapshot(archive) == manifest
    assert (sdk_box.record.cwd, sdk_box.record.env) == ("/workspace/app", {"A": "b=c"})
    assert sh(sdk_box, "cat file; ls /etc/issue") == "text\n/etc/issue"
    with (tmp_path / "archive").open("w+b") as file:
        file.writelines(sdk.snapshots.export_stream(saved.id))
        file.seek(0)
        sdk_box.import_snapshot(file, apply_deletions=True)
    assert not sdk_box.files.exists("/etc/issue")

    files_only = sdk.snapshots.export(saved.id, exclude=[".git", "etc"], metadata=False)
    assert list(contents(files_only)) == ["workspace", "workspace/app", "workspace/app/file"]
    assert sdk_box.import_snapshot(iter([files_only])) is None
    root = sdk_box.export_snapshot_stream(whole_root=True, exclude=("usr", "var"))
    assert {MANIFEST, "etc/passwd"} <= contents(b"".join(root)).keys()


def test_through_lifo_and_back_and_then_pruned(sdk_box):
    sdk_box.files.write("語", NOISE)
    archive = subprocess.check_output(
        ["node", "--input-type=module", "--eval", THROUGH_LIFO],
        input=sdk_box.export_snapshot(metadata=False),
        cwd=ROOT / "sdk/typescript",
    )
    assert read_snapshot_metadata(archive) is None
    assert sdk_box.import_snapshot(archive) is None
    assert sdk_box.files.read("from-lifo") == NOISE

    sh(sdk_box, "echo text >kept")
    command = ["sh", "-c", "cat workspace/$USED >/dev/null"]
    options = {"directory": ".", "keep": ["kept"], "cwd": "/", "env": {"USED": "語"}}
    expected = PruneResult(before=3, after=2, deleted=1, freed_bytes=MIB)
    assert sdk_box.prune(command, **options, dry_run=True) == expected
    assert sdk_box.prune(command, **options) == expected
    assert sdk_box.files.list() == ["kept", "語"]


@pytest.mark.parametrize("dialect", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("name", [MANIFEST, f"./{MANIFEST}", "./" * 60 + MANIFEST])
def test_the_manifest_is_found_behind_its_lookalikes(dialect, name):
    def record(name, text):
        header = member(name, tarfile.REGTYPE, size=len(text)).tobuf(dialect)
        return header + text + bytes(-len(text) % 512)

    cut_to_the_name = "./" * 41 + MANIFEST + ".old"
    lookalikes = f"/{MANIFEST}", f"a/{MANIFEST}", cut_to_the_name
    decoys = b"".join(record(lookalike, b"{}") for lookalike in lookalikes)
    decoys += member(MANIFEST, tarfile.SYMTYPE, linkname="x" * 200).tobuf(dialect)
    assert read_snapshot_metadata(gzip.compress(decoys + bytes(1024))) is None

    tar = decoys + record(name, b"\xef\xbb\xbf" + TEXT)
    archive = gzip.compress(tar[:700]) + gzip.compress(tar[700:])
    for form in tar, archive, io.BytesIO(archive), (bytes([byte]) for byte in archive):
        assert read_snapshot_metadata(form) == WANTED


@pytest.mark.parametrize("text", [b"", b"{", b"[]", b"null", b'{"a": "\xff"}', b"[" * 9999])
def test_a_manifest_that_is_no_json_object_is_none(text):
    assert read_snapshot_metadata(pack((MANIFEST, text))) is None


def test_a_damaged_archive_is_an_error():
    archive = pack(("noise", NOISE), (MANIFEST, TEXT))
    tar = gzip.decompress(archive)
    at = tar.index(MANIFEST.encode())
    long_name = member("x" * 200, tarfile.REGTYPE).tobuf(tarfile.GNU_FORMAT)[:1024]
    # The prefix of a long name lies where a sparse header says that it goes on.
    sparse = member("0" * 137 + "1/x", tarfile.GNUTYPE_SPARSE).tobuf(tarfile.USTAR_FORMAT)
    for damaged in [
        b"", b"box.tar.gz", archive[:9999], tar[:9999], tar[:at + 9], tar[:at + 515],
        tar.replace(b"lifo-", b"Lifo-"), long_name * 2000, sparse,
    ]:
        with fails_with("invalid_request", match="damaged"):
            read_snapshot_metadata(damaged)
    for kind in tarfile.REGTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE:
        with fails_with("too_large"):
            read_snapshot_metadata(member(MANIFEST, kind, size=9 * MIB).tobuf())


def test_reading_takes_constant_memory_and_stops_at_the_manifest():
    entries = gzip.compress(member("x" * 2000, tarfile.REGTYPE).tobuf() * 5000)
    chunks = iter([entries, pack(("large", bytes(64 * MIB)), (MANIFEST, TEXT)), NOISE, b"unread"])
    tracemalloc.start()
    try:
        assert read_snapshot_metadata(chunks) == WANTED
        assert tracemalloc.get_traced_memory()[1] < 4 * MIB
    finally:
        tracemalloc.stop()
    assert b"unread" in chunks
