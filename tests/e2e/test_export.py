import json
import subprocess
import zlib

from archives import DESCRIBE, MANIFEST, contents, export, manifest, put
from harness import refused, wait_for

TREE = r"""
    long=$(printf 'n%.0s' $(seq 200)); mkdir -p "deep/$long/$long" empty 'ünï cödé'
    echo long >"deep/$long/$long/$long"; echo text >'ünï cödé/語'; echo odd >"$(printf 'e\314\201')"
    : >nothing; head -c 3000000 /dev/urandom >random; ln random twin
    ln -s "deep/$long/$long" far; ln -s /nowhere dangling
    echo end | dd of=holes bs=1M seek=20 status=none; truncate -s 30M holes
    echo '#!/bin/sh' >script; chown 12:34 script; chmod 4755 script; chmod 1770 empty
    touch -d @1000000000 random empty
"""


def test_a_box_goes_through_gnu_tar_and_into_another_box(api, tmp_path):
    box = api.create(cwd="/workspace", env=["HOME=/home/user", "EMPTY=", "B=x=y"])
    tree = box.sh(TREE + DESCRIBE)
    archive = export(api, box.path)

    subprocess.run(["tar", "xzpf", "-", "-C", tmp_path], input=archive, check=True)
    unpacked = subprocess.check_output(DESCRIBE, shell=True, cwd=tmp_path / "workspace", text=True)
    assert unpacked.strip() == tree

    other = api.create(cwd="/", env=["B=old", "KEPT=1"])
    assert put(other, archive) == manifest(archive)
    assert other.sh(DESCRIBE) == tree
    assert other.sh("stat -c %u:%g script") == "12:34"
    assert int(other.sh("du -k holes | cut -f1")) < 1024
    assert other.record()["env"] == ["B=x=y", "KEPT=1", "HOME=/home/user", "EMPTY="]


def test_the_format_is_the_one_that_lifo_reads(api, box):
    box.sh(TREE + "mkfifo pipe; mknod device c 1 3")
    archive = export(api, box.path)

    member = zlib.decompressobj(wbits=31)
    tar = member.decompress(archive)
    assert member.eof and member.unused_data == b""
    kinds, names, at = set(), [], 0
    while any(header := tar[at:at + 512]):
        kinds.add(chr(header[156]))
        names.append(header[:100].rstrip(b"\0"))
        at += 512 + (int(header[124:135], 8) + 511) // 512 * 512
    assert kinds == set("025LK")
    assert names[:3] == [MANIFEST.encode(), b"workspace/", b"workspace/dangling"]
    assert manifest(archive).keys() == {"version", "savedAt", "cwd", "env", "image", "deleted"}


def test_only_what_differs_from_the_image_is_taken_and_deletions_can_follow(api, box):
    assert list(contents(export(api, box.path))) == [MANIFEST]
    box.sh(
        """cd /etc; cp -p issue /run; printf X | dd of=issue conv=notrunc status=none
        touch -r /run/issue issue; rm issue.net; rm -r /usr/share/doc; rm -r skel; echo file >skel
        chmod 700 /srv; echo mine >/lifo-snapshot.json; echo memory >/dev/shm/file"""
    )
    archive = export(api, box.path)
    assert list(contents(archive)) == [
        MANIFEST, "etc", "etc/issue", "etc/skel", "srv", "usr", "usr/share",
    ]
    assert manifest(archive)["deleted"] == ["/etc/issue.net", "/etc/skel", "/usr/share/doc"]

    describe = "cd /etc; cat skel issue; ls . /usr/share; stat -c %a /srv"
    restored = api.create()
    put(restored, archive, apply_deletions="true")
    assert restored.sh(describe) == box.sh(describe)

    box.sh("rm /etc/skel")
    merged = api.create()
    put(merged, export(api, box.path))
    merged.sh("ls /etc/issue.net /usr/share/doc")


def test_options(api, box):
    box.sh("mkdir -p a/node_modules/x .git b/Node_modules; touch node_modules.js")
    archive = export(api, box.path, exclude=["node_modules", ".git"], metadata="false")
    assert list(contents(archive)) == [
        "workspace", "workspace/a", "workspace/b", "workspace/b/Node_modules",
        "workspace/node_modules.js",
    ]

    changed = manifest(export(api, box.path, metadata=json.dumps({"cwd": "/x", "note": [1]})))
    assert (changed["cwd"], changed["note"], changed["version"]) == ("/x", [1], 1)

    whole = contents(export(api, box.path, whole_root="true", exclude=["usr", "var"]))
    assert b"root:" in whole["etc/passwd"] and "bin" in whole
    assert not {"etc/hostname", "etc/machine-id", "proc/1", "dev/null"} & whole.keys()

    for name, value in [("exclude", "a/b"), ("metadata", "[]"), ("whole_root", "2")]:
        with refused("invalid_request", name):
            export(api, box.path, **{name: value})


def test_snapshots_and_stopped_sandboxes_export_their_own_instant(api, box):
    box.sh("echo first >f")
    snapshot = f"/v1/snapshots/{box.snapshot()['id']}"
    box.sh("echo second >f")
    api.call("PATCH", box.path, {"cwd": "/tmp"})
    box.stop()

    for path, text, cwd in [(snapshot, b"first\n", "/workspace"), (box.path, b"second\n", "/tmp")]:
        archive = export(api, path)
        assert (contents(archive)["workspace/f"], manifest(archive)["cwd"]) == (text, cwd)
    assert box.record()["status"] == "stopped" and len(api.sandboxes()) == 1


def test_it_is_one_instant_while_the_guest_writes(api, box):
    box.sh(
        """head -c 5000000 /dev/urandom >m; touch a z
        (n=0; while :; do n=$((n+1)); echo $n >>a; echo $n >>z; done) >/dev/null 2>&1 &"""
    )
    seen = []
    for _ in range(3):
        files = contents(export(api, box.path))
        first, last = (len(files[f"workspace/{name}"].split()) for name in "az")
        assert first - last in (0, 1)
        seen.append(last)
    assert seen[0] <= seen[1] < seen[2]


def test_a_dropped_export_leaves_nothing(start_daemon):
    daemon = start_daemon()
    box = daemon.api.create()
    box.sh("truncate -s 1T huge")
    processes = daemon.vm_processes()

    with daemon.api.http.stream("GET", f"{box.path}/archive") as response:
        assert response.status_code == 200 and len(daemon.vm_processes()) == 2 * len(processes)
    wait_for(lambda: daemon.vm_processes() == processes, "the throwaway fork to end")

    with daemon.api.http.stream("GET", f"{box.path}/archive"):
        daemon.stop()
    wait_for(lambda: daemon.vm_processes() == processes, "the throwaway fork to end")
