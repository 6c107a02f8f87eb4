import base64
import random
import socket
from urllib.parse import quote_from_bytes, urlsplit

import pytest
from harness import ApiError, refused, wait_for


def call(box, method, route, path, content=None, **query):
    params = {"path": path, **query}
    return box.api.call(method, f"{box.path}/files{route}", params=params, content=content)


def read(box, path):
    response = box.api.send("GET", f"{box.path}/files", params={"path": path})
    if response.is_error:
        raise ApiError(response)
    return response.content


def write(box, path, content, **query):
    return call(box, "PUT", "", path, content, **query)


def begin_upload(box, path, declared, sent):
    """Gives the open connection of an upload that has sent only a part."""
    connection = socket.create_connection(("127.0.0.1", urlsplit(box.api.url).port))
    connection.sendall(
        f"PUT {box.path}/files?path={path} HTTP/1.1\r\nHost: x\r\nContent-Length: {declared}\r\n"
        f"Authorization: Bearer {box.api.key}\r\n\r\n".encode() + bytes(sent)
    )
    wait_for(lambda: uploads(box), "the upload to start")
    return connection


def uploads(box):
    return int(box.sh("ls -l /proc/[0-9]*/fd 2>/dev/null | grep -c '/#.*deleted' || true"))


def test_any_bytes_of_any_size_come_back(box):
    generator = random.Random(1)
    for size in (0, 1, 4096, 32759, 32760, 524289, 20_000_003):
        content = generator.randbytes(size)
        assert write(box, "a/b/data", content)["size"] == size
        assert read(box, "/workspace/a/b/data") == content


def test_a_body_of_unknown_length_is_taken(box):
    write(box, "data", (bytes([n]) * 70000 for n in range(9)))
    assert read(box, "data") == b"".join(bytes([n]) * 70000 for n in range(9))


def test_writing_keeps_mode_and_owner_and_follows_links(box):
    box.sh("echo old >real; chmod 4750 real; chown 7:8 real; chmod 4750 real; ln -s real link")
    write(box, "link", b"new")
    assert box.sh("stat -c '%F' link; stat -c '%a %u %g' real; cat real") == (
        "symbolic link\n4750 7 8\nnew"
    )
    assert write(box, "real", b"", mode="600")["mode"] == "600"
    assert write(box, "fresh", b"")["mode"] == "644"


def test_files_that_the_kernel_makes_up_can_be_read(box):
    assert b"MemTotal" in read(box, "/proc/meminfo")


def test_stat_and_list_describe_entries(box):
    box.sh("mkdir d d/sub; printf abc >d/b; touch -d @86400 d/b; ln -s b d/a; mkfifo d/B")
    entries = call(box, "GET", "/list", "d")["entries"]

    assert [(entry["name"], entry["type"]) for entry in entries] == [
        ("B", "other"), ("a", "symlink"), ("b", "file"), ("sub", "directory"),
    ]
    assert entries[2] == {
        "name": "b", "type": "file", "size": 3, "mode": "644", "modified_at": "1970-01-02T00:00:00Z"
    }
    assert call(box, "GET", "/stat", "d/a") == entries[1] and entries[1]["target"] == "b"
    assert call(box, "GET", "/stat", "d/a", follow="true") == {**entries[2], "name": "a"}
    assert call(box, "GET", "/list", "d/sub") == {"entries": []}


def test_a_long_listing_is_whole(box):
    box.sh("mkdir many; cd many; seq 10000 13999 | xargs touch")
    names = [entry["name"] for entry in call(box, "GET", "/list", "many")["entries"]]
    assert names == [str(number) for number in range(10000, 14000)]


def test_names_may_be_any_bytes(box):
    names = [b"-rf", b"a b+c%2F&d=e", b'"$(x)\n', "ünï".encode(), b"\xff\xfe"]
    for name in names:
        box.api.call("PUT", f"{box.path}/files?path={quote_from_bytes(name)}", content=name)

    listed = [
        base64.b64decode(entry["name_base64"]) if "name_base64" in entry else entry["name"].encode()
        for entry in call(box, "GET", "/list", ".")["entries"]
    ]
    assert listed == sorted(names)

    box.sh(r"ln -s $(printf '\377') link")
    assert call(box, "GET", "/stat", "link")["target_base64"] == "/w=="


def test_directories_are_made_and_removed(box):
    assert call(box, "POST", "/directory", "x/y/z")["type"] == "directory"
    assert call(box, "POST", "/directory", "x/y/")["name"] == "y"
    box.sh("mkdir keep; touch keep/file; ln -s ../keep x/out; ln -s keep link")

    with refused("invalid_request", "not empty"):
        call(box, "DELETE", "", "x")
    call(box, "DELETE", "", "x", recursive="true")
    call(box, "DELETE", "", "link/", recursive="true")
    assert box.sh("find . -mindepth 1") == "./keep\n./keep/file"


def test_mistakes_are_named_and_change_nothing(box):
    box.sh("mkdir d; echo text >f; mkfifo pipe; ln -s loop loop")
    for method, route, path, query, code, naming in [
        ("GET", "", "missing", {}, "not_found", "missing"),
        ("GET", "/stat", "missing", {}, "not_found", "missing"),
        ("GET", "/list", "missing", {}, "not_found", "missing"),
        ("DELETE", "", "missing", {}, "not_found", "missing"),
        ("GET", "/stat", "f/below", {}, "not_found", "f/below"),
        ("GET", "", "d", {}, "invalid_request", "Is a directory"),
        ("GET", "", "pipe", {}, "invalid_request", "regular"),
        ("GET", "", "/dev/zero", {}, "invalid_request", "regular"),
        ("GET", "/list", "f", {}, "invalid_request", "Not a directory"),
        ("PUT", "", "d", {}, "invalid_request", "Is a directory"),
        ("PUT", "", "new/", {}, "invalid_request", "Is a directory"),
        ("PUT", "", "f/g", {}, "invalid_request", "Not a directory"),
        ("PUT", "", "loop", {}, "invalid_request", "symbolic links"),
        ("PUT", "", "f", {"mode": "rwx"}, "invalid_request", "mode"),
        ("POST", "/directory", "f", {}, "invalid_request", "Not a directory"),
        ("DELETE", "", ".", {"recursive": "true"}, "invalid_request", "'.'"),
        ("DELETE", "", "/", {"recursive": "true"}, "invalid_request", "'/'"),
        ("DELETE", "", "d", {"recursive": "maybe"}, "invalid_request", "recursive"),
        ("GET", "", "", {}, "invalid_request", "path"),
        ("GET", "", "f\0g", {}, "invalid_request", "path"),
        ("GET", "", "x" * 5000, {}, "invalid_request", "path"),
    ]:
        with refused(code, naming):
            call(box, method, route, path, **query)
    assert box.sh("ls -A; cat f") == "d\nf\nloop\npipe\ntext"


def test_a_full_guest_is_reported_and_keeps_the_old_file(box):
    box.sh("mkdir small; mount -t tmpfs -o size=1m none small; echo old >small/f")
    with refused("storage_full"):
        write(box, "small/f", bytes(40_000_000))
    assert box.sh("ls -A small; cat small/f") == "f\nold"


def test_a_cut_upload_changes_nothing(box):
    write(box, "f", b"old")
    begin_upload(box, "f", declared=2_000_000, sent=1_000_000).close()
    wait_for(lambda: not uploads(box), "the upload to end")
    assert box.sh("ls -A; cat f") == "f\nold"


def test_half_an_upload_in_a_snapshot_never_lands(box):
    write(box, "f", b"old")
    with begin_upload(box, "f", declared=1_000_001, sent=1_000_000) as connection:
        snapshot = box.snapshot()
        connection.sendall(b"!")
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")
    assert len(read(box, "f")) == 1_000_001

    box.restore(snapshot)
    wait_for(lambda: not uploads(box), "the upload to end")
    assert read(box, "f") == b"old"


def test_a_download_that_breaks_does_not_look_whole(box):
    box.sh("truncate -s 1G big")
    with pytest.raises(Exception, match="incomplete chunked read"):
        with box.api.http.stream("GET", f"{box.path}/files", params={"path": "big"}) as response:
            box.delete()
            response.read()


def test_files_need_a_running_sandbox(box):
    box.stop()
    with refused("invalid_state", "stopped"):
        write(box, "f", b"text")
