"""First inputs for each target, in the form that the target's file describes."""

import json
import stat
import struct
import tarfile

from e2e.archives import MANIFEST, member

PAGE = 4096

# From guest/protocol.h.
CREDIT, HELLO, READY, FROZEN, STDOUT, STDERR, EXIT = 32, 64, 65, 66, 67, 68, 69
DELETED, COMMIT = 2, 3


def sections(*parts):
    return b"~~~~".join(parts)


def frame(kind, stream, payload=b""):
    return struct.pack("<BBHI", 0xCA, kind, len(payload), stream) + payload + b"\x1e"


def exit_frame(stream, code=0, kind=0):
    return frame(EXIT, stream, struct.pack("<IiI", kind, code << 8, 0))


def entry(name, mode=stat.S_IFREG | 0o644, size=0, target=b"", kind=0):
    fields = size, 1_700_000_000, 0, 1, kind, mode, 0, 0, len(name), len(target)
    return struct.pack("<QqQQ6I", *fields) + name + target


def chunks(data, hole=0):
    return struct.pack("<QQ", hole, len(data)) + data + bytes(16)


def file(name, data, hole=0):
    return entry(name, size=hole + len(data)) + chunks(data, hole)


TREE = b"".join([
    entry(b"a", stat.S_IFDIR | 0o755),
    file(b"a/file", b"text"),
    entry(b"a/link", stat.S_IFLNK | 0o777, target=b"../b"),
    file(b"b", b"sparse", hole=70_000),
    file(b"c" * 120, b"long name"),
])


def channel():
    listing = entry(b"file") + entry(b"link", stat.S_IFLNK, target=b"file")
    ends = b"".join(exit_frame(stream) for stream in range(1, 5))
    yield b"\0" + sections(b"", frame(STDOUT, 1, b"out") + frame(STDERR, 1, b"err") + ends)
    yield b"\1" + sections(frame(STDOUT, 2, listing[:30]), frame(STDOUT, 2, listing[30:]) + ends)
    yield b"\1" + sections(frame(STDERR, 3, b"/path"), exit_frame(3, 28) + exit_frame(1, 2, 1))
    yield b"\1" + sections(frame(CREDIT, 3, b"\xff" * 4), frame(FROZEN, 0) + frame(STDOUT, 4, b"x"))
    yield b"\2" + sections(frame(HELLO, 0), frame(READY, 0, bytes(144)))
    yield b"\xff" + sections(frame(STDOUT, 1, bytes(2100)), ends)


def export():
    yield b"\0" + TREE
    yield b"\1" + entry(b"gone", kind=DELETED) + TREE
    yield b"\0" + entry(b"a", stat.S_IFLNK, target=b"/") + file(b"a/file", b"text")


def in_tar(name, data=b"", kind=tarfile.REGTYPE, dialect=tarfile.GNU_FORMAT, **attributes):
    header = member(name, kind, size=len(data), **attributes).tobuf(dialect)
    return header + data + bytes(-len(data) % tarfile.BLOCKSIZE)


def portable_archives():
    manifest = {"version": 1, "cwd": "/a", "env": {"A": "b", "PWD": "/"}, "deleted": ["/gone"]}
    links = [
        in_tar("a", kind=tarfile.DIRTYPE),
        in_tar("a/file", b"text"),
        in_tar("a/soft", kind=tarfile.SYMTYPE, linkname="../" * 40),
        in_tar("hard", kind=tarfile.LNKTYPE, linkname="./a/file"),
    ]
    sparse = {"GNU.sparse.map": "4096,4", "GNU.sparse.size": "9000", "GNU.sparse.name": "holes"}
    for members in [
        [in_tar(MANIFEST, json.dumps(manifest).encode()), in_tar("etc/motd", b"hello")],
        [in_tar(MANIFEST, json.dumps({**manifest, "image": "default"}).encode())],
        links,
        [in_tar("é" * 60, b"long", dialect=tarfile.PAX_FORMAT), in_tar("._fork", b"\0\5\x16\7")],
        [in_tar("sparse", b"data", dialect=tarfile.PAX_FORMAT, pax_headers=sparse)],
    ]:
        yield b"".join(members) + bytes(2 * tarfile.BLOCKSIZE)


def imports():
    for archive in portable_archives():
        yield b"\1" + archive
        yield b"\3" + archive


def layer():
    def step(kind, page, count):
        return struct.pack("<BQQQ", kind, page, count, 0)

    write, trim, confirm = step(1, 505, 6), step(0, 498, 9), step(0, 0, 0)
    yield struct.pack("<BQ", 2, 0) + write + confirm + trim + write
    yield struct.pack("<BQ", 2, 1) + write + step(1, 3, 9) + step(2, 1, 1) + trim
    yield struct.pack("<BQ", 1, 0) + step(2, 1, 1) + write + confirm
    yield struct.pack("<BQ", 40, 4) + step(1, 300, 300) + trim
    yield struct.pack("<BQ", 2, 0) + step(1, 1195, 6)  # one past the disk's end


def helpers():
    def reply(body=b"", version=1, error=0):
        return struct.pack("<Ii", version, error) + body

    # The base's id: the manifest follows 101 pages, and 4 nodes for each of two maps, in pack 1.
    status = reply(struct.pack("<QQQ", 1 << 32 | 109, 10, 1))
    one_page = reply(b"\4".ljust(64, b"\0"))
    capture = status + one_page + one_page + reply(b"page".ljust(PAGE, b"."))
    rewind = status + status + reply(b"\xff" * 8 + b"\x55" * 56)
    refusal = b'{"error": {"desc": "no"}}'
    failed_load = b'\n\n{"return": [{"status": "concluded", "error": "bad"}]}'
    for wishes, ram, disk, qmp in [
        (0, b"", b"", b""),
        (0, reply(struct.pack("<QQQ", 0, 10, 1)), b"", b""),
        (4, capture, reply(version=2) * 5, b""),
        (8, rewind, reply(version=2) * 3, failed_load),
        (3, status + reply(error=28), reply(version=9), refusal),
    ]:
        yield struct.pack("<BI", wishes, 5000) + sections(ram, disk, qmp)


def listed(*entries):
    """As an inspector gives it, with every entry a suspect that has two links."""
    traits = struct.pack("<QQQII", 0, 0, 0, 2, 1)
    return b"".join(one + traits for one in entries) + entry(b".", kind=COMMIT)


def inspector_turns(reverts):
    """Each side's answers, in the order in which the daemon asks for them."""

    def greeting(pid):
        return struct.pack("<QII", 7, pid, 2) + b"sh" + bytes(17)

    def directory(name):
        return entry(name, stat.S_IFDIR | 0o755)

    link = entry(b"link", stat.S_IFLNK | 0o777, target=b"file")
    top, same = listed(directory(b"/a/b")), entry(b"same", size=4)
    turns = [(0, greeting(1)), (1, greeting(2)), (0, top), (0, b"\0"), (1, b"\0")]
    turns += [(0, top), (1, top)]
    turns += [(0, listed(entry(b"file", size=4), link, same))]
    turns += [(1, listed(entry(b"file", size=5), same, entry(b"new")))]
    turns += [(0, bytes(16)), (1, bytes(16))]
    if not reverts:
        return turns + [(0, chunks(b"old\n")), (1, chunks(b"ne\0w\n"))]
    return turns + [(0, top), (1, listed()), (0, top), (0, chunks(b"old\n")), (0, top)]


def diff():
    for reverts in False, True:
        turns = inspector_turns(reverts)
        sides = [b"".join(data for whose, data in turns if whose == side) for side in (0, 1)]
        yield bytes([reverts]) + sections(*sides)
        yield bytes([reverts]) + sections(sides[0], sides[1].replace(b"ne\0w", b"next"))


def images():
    def socks(kind, address):
        return b"\5\1\0" + bytes([5, 1, 0, kind]) + address + struct.pack(">H", 5000)

    def named(host):
        return socks(3, bytes([len(host)]) + host)

    configuration = json.dumps({"config": {"WorkingDir": "a/../b", "Env": ["A=b", "A=c"]}}).encode()
    for reference, request in [
        (b"node:22", socks(1, bytes([127, 0, 0, 1]))),
        (b"docker://127.0.0.1:5000/a/b_c", named(b"loopback.invalid")),
        (b"localhost/a@sha256:" + b"0" * 64, socks(4, bytes(15) + b"\1")),
        (b"a.b/c:d", named(b"::ffff:127.0.0.1")),
        (b"a", named(b"0")),
    ]:
        yield sections(reference, configuration, request)


def parcel():
    machine = "version=1&vcpus=1&ram_mb=256&disk_gb=1&type=pc-i440fx-7.2&accelerator=tcg&cpu=max"
    description = {
        "version": 1,
        "id": "snp_" + "a" * 16,
        "parent_id": None,
        "sandbox_id": "sbx_" + "a" * 16,
        **dict.fromkeys(["name", "sandbox_name", "region", "image", "origin"], "named"),
        **dict.fromkeys(["pinned", "networked"], False),
        "created_at": "2030-01-01T00:00:00Z",
        "sequence": 1,
        "labels": {"a": "b"},
        "cwd": "/",
        "env": ["A=b"],
        "machine": machine,
        "part_bytes": [256 << 20, 1 << 30, 10, 10, 10, 0],
        "blobs": 2,
    }
    runs = [(0, 0, 3, 0, 510), (0, 1, 2, 1, 7), (1, 0, 1, 2, 0), (1, 0, 1, 3, 0)]
    layout = b"".join(struct.pack("<IHHII", *run) for run in runs)
    for wishes in range(4):
        contents = sections(json.dumps(description).encode(), layout, b"first", b"second")
        yield struct.pack("<BH", wishes, 20 * wishes) + contents
