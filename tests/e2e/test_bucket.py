"""Pushing to and pulling from a real S3-compatible server, between two daemons."""

import contextlib
import itertools
import shutil
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from conftest import daemon_on_copy
from e2e.containers import Container, busybox, tar
from e2e.machines import DISK, assert_store_empties, refusal
from e2e.test_startup import complaint
from harness import Box, Daemon, refused, wait_for
from harness.bucket import Proxy, Server

pytestmark = pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed")

BUCKET = "/v1/bucket/snapshots"
SECRET = "a secret in RAM"


class Host:
    """A daemon that reaches the bucket through a proxy of its own."""

    def __init__(self, daemon, proxy):
        self.daemon, self.proxy = daemon, proxy

    def enter(self, workspace):
        self.api = self.daemon.api.with_new_key(workspace=workspace, scope="fleet")
        self.proxy.meddle = lambda method, path: None

    def push(self, snapshot, **fields):
        return self.api.call("POST", f"/v1/snapshots/{snapshot['id']}/push", fields)["sent_bytes"]

    def pull(self, snapshot, **fields):
        arrival = self.api.call("POST", f"{BUCKET}/{snapshot['id']}/pull", fields)
        box = Box(self.api, arrival["sandbox"]["id"])
        box.arrival = arrival
        return box

    def remove(self, snapshot):
        self.api.call("DELETE", f"{BUCKET}/{snapshot['id']}")

    def listed(self, **query):
        return self.api.call("GET", BUCKET, params=query)

    def restart(self, **settings):
        self.daemon.kill()
        self.daemon.start(**settings)
        self.api.point_at(self.daemon.api.url, self.api.key)

    def refuse_after(self, count, method):
        counter = itertools.count()
        self.proxy.meddle = lambda asked, path: (
            (403, "AccessDenied")
            if asked == method and "/blobs/" in path and next(counter) >= count
            else None
        )

    @contextlib.contextmanager
    def holding(self, method, folder):
        """Holds such requests back until the block ends. Gives a wait for the first."""
        reached, released = threading.Event(), threading.Event()

        def hold(asked, path):
            if asked == method and f"/{folder}/" in path:
                reached.set()
                released.wait()

        self.proxy.meddle = hold
        try:
            yield lambda: wait_for(reached.is_set, f"a {method} in {folder}")
        finally:
            released.set()


class Fleet:
    """Two hosts, and on the first a snapshot of a small image to start from."""

    def __init__(self, server, hosts, seed):
        self.server = server
        self.first, self.second = hosts
        self.workspace = "default"
        self.seed = seed

    def objects(self, folder):
        return self.server.sizes(f"fleet/{self.workspace}/{folder}")

    def create(self, **fields):
        return self.first.api.create(snapshot_id=self.seed["id"], **fields)

    def empty(self):
        for host in self.first, self.second:
            host.enter(self.workspace)
        for record in self.first.listed()["snapshots"]:
            self.first.remove(record)
        self.second.api.delete_sandboxes()
        for record in self.first.api.sandboxes()[1:]:
            Box(self.first.api, record["id"]).delete(force=True)
        self.await_sweep()

    def end_long_sweep(self):
        """The second host would then rest for ten times as long as it took."""
        wait_for(lambda: not self.objects("notices"), "the sweep's end")
        self.second.restart()
        self.await_sweep()

    def await_sweep(self):
        for host in self.first, self.second:
            unswept = "SELECT max(unswept_removals) FROM workspaces"
            wait_for(lambda: not host.daemon.query(unswept), "a sweep")


def change(box, mib):
    """Gives what `contents` then does."""
    box.sh(f"head -c {mib << 20} /dev/urandom >/dev/shm/ram; head -c 99 /dev/urandom >{DISK}; sync")
    return contents(box)


def contents(box):
    return box.sh(f"echo 1 >/proc/sys/vm/drop_caches; md5sum /dev/shm/ram {DISK}; pidof sleep")


@pytest.fixture(scope="module")
def standing_fleet(tmp_path_factory, booted_state):
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Server(tmp_path_factory.mktemp("s3")))
        proxies = [stack.enter_context(Proxy(server)) for _ in range(2)]
        first, second = (server.settings("fleet", proxy.port) for proxy in proxies)
        daemons = [daemon_on_copy(booted_state, region="lost", **first), Daemon(**second)]
        hosts = [Host(stack.enter_context(d), proxy) for d, proxy in zip(daemons, proxies)]

        api = hosts[0].daemon.api
        archive = Container(tar(*busybox())).oci_archive()
        api.call("PUT", "/v1/images/archive?name=tiny", content=archive)
        box = api.create(image="tiny", env=["A=b"])
        box.sh(f"echo {SECRET} >/dev/shm/secret; sleep 9999 >/dev/null 2>&1 &")
        change(box, 1)
        box.stop()
        yield Fleet(server, hosts, box.snapshot())


@pytest.fixture
def fleet(standing_fleet):
    standing_fleet.empty()
    return standing_fleet


def test_another_host_resumes_a_pushed_snapshot_and_only_changes_travel(fleet):
    box = fleet.create(name="worker")
    holds = [change(box, 8)]
    first = box.snapshot(name="first", labels={"step": "1"})
    whole = fleet.first.push(first)
    stored = sum({**fleet.objects("blobs"), **fleet.objects("snapshots")}.values())
    assert stored < whole < stored + 4096
    holds.append(change(box, 4))
    second = box.snapshot(name="second")
    reused, methods = len(fleet.objects("blobs")), []
    fleet.first.proxy.meddle = lambda method, path: methods.append(method)
    assert 4 << 20 < fleet.first.push(second) < second["size_bytes"] < whole
    assert fleet.first.push(second) == 0
    assert methods.count("HEAD") < reused / 2
    assert box.snapshots()[0]["bucket"] == {"id": second["id"], "state": "pushed", "error": None}

    listed = fleet.second.listed()["snapshots"]
    assert [(s["id"], s["parent_id"], s["region"]) for s in listed] == [
        (second["id"], first["id"], "lost"), (first["id"], None, "lost"),
    ]
    fleet.server.write("fleet/default/snapshots/readme", b"not ours")
    page = fleet.second.listed(limit=1)
    fleet.server.remove("fleet/default/snapshots/readme")
    rest = fleet.second.listed(cursor=page["next_cursor"])
    merged = sorted(page["snapshots"] + rest["snapshots"], key=lambda s: -s["sequence"])
    assert merged == listed

    pulled = fleet.second.pull(first)
    assert contents(pulled) == holds[0]
    assert (pulled.record()["name"], pulled.record()["env"][-1]) == ("worker", "A=b")
    assert pulled.arrival["snapshot"]["labels"] == {"step": "1"}
    added = fleet.second.pull(second, sandbox_id=pulled.id).arrival
    assert added["received_bytes"] < second["size_bytes"]
    assert added["snapshot"]["parent_id"] == pulled.arrival["snapshot"]["id"]
    assert contents(pulled) == holds[0]
    pulled.restore(added["snapshot"])
    assert contents(pulled) == holds[1]

    # A sandbox of another line shares no pack with it, though they have the image in common.
    fleet.first.push(fleet.seed)
    assert fleet.second.pull(fleet.seed, start=False).arrival["received_bytes"] > 16 << 20

    # What it pulled, the second host need not send back.
    holds.append(change(pulled, 2))
    third = pulled.snapshot()
    assert fleet.second.push(third) < third["size_bytes"]
    assert contents(fleet.first.pull(third)) == holds[2]
    assert not fleet.objects("claims")


def test_objects_are_encrypted_and_workspaces_kept_apart(fleet, tmp_path):
    fleet.first.push(fleet.seed)
    (record,) = fleet.objects("snapshots")
    for key in record, *fleet.objects("blobs"):
        stored = fleet.server.read(key)
        assert b"\x28\xb5\x2f\xfd" not in stored[:64] and SECRET.encode() not in stored

    stranger = fleet.second
    stranger.enter(workspace := f"other-{uuid.uuid4()}")
    assert stranger.listed() == {"snapshots": [], "unreadable": []}
    for call in stranger.pull, stranger.remove:
        for name in fleet.seed["id"], f"..%2F..%2Fdefault%2Fsnapshots%2F{fleet.seed['id']}":
            with refused("not_found"):
                call({"id": name})

    fleet.server.write(record.replace("default", workspace), fleet.server.read(record))
    assert "another bucket-key" in stranger.listed()["unreadable"][0]["problem"]

    stranger.enter("default")
    try:
        stranger.restart(bucket_key=None, bucket_plaintext=True, bucket_prefix="fleet")
        with refused("node_error", "is encrypted"):
            stranger.pull(fleet.seed)
        fleet.first.restart(bucket_key=None, bucket_plaintext=True, bucket_prefix="plain")
        stranger.restart(bucket_prefix="plain")
        fleet.first.push(fleet.seed)
        assert stranger.pull(fleet.seed).sh("cat /dev/shm/secret") == SECRET

        (countless := tmp_path / "countless").write_bytes(b"[" + b"{}," * 500_000 + b"{}]")
        frame = subprocess.check_output(["zstd", "--stdout", countless])
        header = b"CAIRNOBJ\1".ljust(56, b"\0")
        fleet.server.write(f"plain/default/snapshots/snp_{'a' * 16}", header + frame)
        assert stranger.listed()["unreadable"][0]["problem"].endswith(" values")

        stranger.restart(bucket_key=fleet.server.key, bucket_plaintext=False)
        with refused("node_error", "is not encrypted"):
            stranger.pull(fleet.seed)
    finally:
        for host in fleet.first, fleet.second:
            host.restart(bucket_key=fleet.server.key, bucket_plaintext=False, bucket_prefix="fleet")


def test_passing_errors_are_tried_again_and_a_cut_transfer_resumes(fleet):
    box = fleet.create()
    holds = change(box, 24)
    snapshot = box.snapshot()

    fleet.first.refuse_after(6, "PUT")
    with refused("node_error", "403 AccessDenied: As told"):
        fleet.first.push(snapshot)
    assert not fleet.objects("snapshots") and box.snapshots()[0]["bucket"] is None
    sent_before = sum(fleet.objects("blobs").values())
    fleet.first.restart()

    faults = itertools.cycle(
        ["cut", None, None, (503, "SlowDown"), None, (400, "RequestTimeout"), None]
    )

    def meddle(method, path):
        """A reply to HEAD has no body to name an error in."""
        fault = next(faults)
        return "cut" if fault and method == "HEAD" else fault

    fleet.first.proxy.meddle = meddle
    sent = fleet.first.push(snapshot)
    whole = sum(fleet.objects("blobs").values())
    assert sent < whole - sent_before + (1 << 20) and sent_before > 1 << 20

    fleet.second.refuse_after(9, "GET")
    with refused("node_error", "AccessDenied"):
        fleet.second.pull(snapshot)
    assert fleet.second.api.sandboxes() == []
    fleet.second.restart()
    fleet.second.proxy.meddle = meddle
    pulled = fleet.second.pull(snapshot)
    assert pulled.arrival["received_bytes"] < whole - (1 << 20)
    assert contents(pulled) == holds
    assert_store_empties(fleet.second.daemon, set())


def test_a_daemon_that_dies_in_a_push_leaves_no_record_and_goes_on_later(fleet):
    with ThreadPoolExecutor() as pool, fleet.first.holding("PUT", "snapshots") as reached:
        pushing = pool.submit(fleet.first.push, fleet.seed)
        reached()
        fleet.first.restart()
        assert isinstance(pushing.exception(), httpx.TransportError)
        assert fleet.second.listed()["snapshots"] == []
        fleet.first.proxy.meddle = lambda method, path: None
        assert fleet.first.push(fleet.seed) < 1 << 20
    assert fleet.second.pull(fleet.seed).sh("cat /dev/shm/secret") == SECRET
    for claim in fleet.objects("claims"):
        fleet.server.remove(claim)


def test_a_damaged_or_missing_object_is_named_and_never_runs(fleet):
    fleet.first.push(fleet.seed)
    blobs = fleet.objects("blobs")
    key = max(blobs, key=blobs.get)
    sound = fleet.server.read(key)

    fleet.server.write(key, sound[:-9] + bytes([sound[-9] ^ 1]) + sound[-8:])
    with refused("node_error", f"{key} is damaged"):
        fleet.second.pull(fleet.seed)
    assert fleet.first.push(fleet.seed) == 0
    assert len(sound) / 2 < fleet.first.push(fleet.seed, verify=True) < len(sound) * 2

    mended = fleet.objects("blobs")
    key = max(mended.keys() - blobs.keys(), key=mended.get)
    fleet.server.remove(key)
    with refused("node_error", f"{key} is missing"):
        fleet.second.pull(fleet.seed)
    assert fleet.second.api.sandboxes() == [] and not fleet.second.daemon.vm_processes()

    assert len(sound) / 2 < fleet.first.push(fleet.seed) < len(sound) * 2
    assert fleet.second.pull(fleet.seed).sh("cat /dev/shm/secret") == SECRET


def test_removal_frees_what_no_snapshot_uses_however_long_the_list(fleet):
    box = fleet.create()
    change(box, 16)
    first = box.snapshot()
    holds = change(box, 1)
    second = box.snapshot()
    for snapshot in first, second:
        fleet.first.push(snapshot)
    with ThreadPoolExecutor(4) as pool:
        strays = [f"fleet/default/blobs/stray-{number}" for number in range(1010)]
        list(pool.map(fleet.server.write, strays, itertools.repeat(b"")))

    before = fleet.objects("blobs")
    fleet.second.remove(first)
    wait_for(lambda: not fleet.objects("blobs").keys() & strays, "the strays to go")
    fleet.end_long_sweep()
    assert fleet.objects("blobs").keys() < before.keys() - strays
    assert contents(fleet.second.pull(second)) == holds

    fleet.first.remove(second)
    fleet.await_sweep()
    assert not fleet.objects("blobs") and box.snapshots()[0]["bucket"] is None
    with refused("not_found"):
        fleet.first.remove(second)


@pytest.mark.parametrize("first_to_speak", ["sweep", "push"])
def test_removal_is_safe_while_another_host_pushes(fleet, first_to_speak):
    fleet.first.push(fleet.seed)
    box = fleet.create()
    holds = change(box, 1)
    heir = box.snapshot()

    if first_to_speak == "sweep":
        with fleet.second.holding("DELETE", "blobs") as reached:
            fleet.second.remove(fleet.seed)
            reached()
            assert fleet.first.push(heir) > heir["size_bytes"]
        fleet.end_long_sweep()
    else:
        with ThreadPoolExecutor() as pool:
            with fleet.first.holding("PUT", "snapshots") as reached:
                pushing = pool.submit(fleet.first.push, heir)
                reached()
                fleet.second.remove(fleet.seed)
                fleet.await_sweep()
            assert pushing.result() < heir["size_bytes"]
    assert contents(fleet.second.pull(heir)) == holds


def test_a_new_host_recovers_what_a_lost_one_pushed_by_rule(fleet):
    box = fleet.create(name="worker", auto_push=True)
    fleet.first.refuse_after(0, "PUT")
    holds = {"one": change(box, 1)}
    assert box.snapshot(name="one")["bucket"]["state"] == "pending"
    wait_for(lambda: "AccessDenied" in (box.snapshots()[0]["bucket"]["error"] or ""), "a failure")

    fleet.first.enter("default")
    for name in "two", "three":
        holds[name] = change(box, 1)
        box.snapshot(name=name, pinned=name == "three")
    wait_for(lambda: {s["bucket"]["state"] for s in box.snapshots()} == {"pushed"}, "the pushes")
    box.delete(force=True)

    def recover(**fields):
        return fleet.second.api.call("POST", "/v1/bucket/recover", fields)

    assert recover(region="elsewhere")["recovered"] == 0
    fleet.second.restart(snapshot_limit=2)
    outcome = recover(region="lost")
    fleet.second.restart(snapshot_limit=20)
    assert outcome["recovered"] == 2 and "newer" in outcome["left"][0]["problem"]
    (record,) = outcome["sandboxes"]
    assert (record["name"], record["status"]) == ("worker", "stopped")
    revived = Box(fleet.second.api, record["id"])
    assert [recover()["recovered"], recover()["recovered"]] == [1, 0]

    # As if the recovery had been cut before the newest.
    (newest,) = [snapshot for snapshot in revived.snapshots() if snapshot["name"] == "three"]
    revived.restore(revived.snapshots()[-1])
    fleet.second.api.delete_snapshot(newest, force=True)
    assert recover()["recovered"] == 1
    revived.start()
    assert contents(revived) == holds["three"]
    for snapshot in revived.snapshots():
        assert snapshot["pinned"] == (snapshot["name"] == "three")
        revived.restore(snapshot)
        assert contents(revived) == holds.pop(snapshot["name"])
    assert not holds


def test_a_host_with_another_cpu_refuses_before_fetching_and_can_boot_the_disk(fleet):
    box = fleet.create()
    on_disk = box.sh(f"md5sum {DISK}")
    fleet.first.push(fleet.seed)
    fleet.second.restart(cpu_model="Nehalem")
    try:
        fleet.second.refuse_after(0, "GET")
        error = refusal(fleet.second.pull, fleet.seed)
        assert error.code == "invalid_state"
        assert "Nehalem" in error.message and "cold" in error.message

        fleet.second.enter("default")
        booted = fleet.second.pull(fleet.seed, cold=True)
        assert booted.arrival["snapshot"] is None and booted.sh(f"md5sum {DISK}") == on_disk
    finally:
        fleet.second.restart(cpu_model=None)


def test_mistakes_in_the_buckets_settings_are_named(fleet, start_daemon, tmp_path):
    daemon = start_daemon()
    with refused("invalid_state", "bucket-url"):
        daemon.api.call("GET", BUCKET)
    with refused("invalid_state", "bucket-url"):
        daemon.api.create(auto_push=True)
    daemon.stop()

    (junk := tmp_path / "junk").write_text("hunter2")
    settings = fleet.server.settings("fleet")
    for name, value in [
        ("bucket_key", None), ("bucket_key", junk), ("bucket_credentials", junk),
        ("bucket_credentials", None), ("bucket_prefix", "../up"),
        ("bucket_url", "s3://a:hunter2@b"),
    ]:
        said = complaint(daemon, **{**settings, name: value})
        assert name.replace("_", "-") in said and "hunter2" not in said

    lines = fleet.server.credentials.read_text().splitlines()
    saved = [f'{name.lower()} = "{value}"' for name, value in (line.split("=") for line in lines)]
    junk.write_bytes("\ufeff[default]\r\n".encode() + "\r\n".join(saved).encode())
    settings.update(bucket_credentials=junk, bucket_url=settings["bucket_url"] + "/")
    daemon.start(**settings)
    assert daemon.api.call("GET", BUCKET)["snapshots"] == []
    junk.write_text("AWS_ACCESS_KEY_ID=test\nAWS_SECRET_ACCESS_KEY=wrong\n")
    with refused("node_error", "SignatureDoesNotMatch"):
        daemon.api.call("GET", BUCKET)
    daemon.restart(**{**fleet.server.settings("fleet"), "bucket_url": settings["bucket_url"][:-2]})
    with refused("node_error", "NoSuchBucket"):
        daemon.api.call("GET", BUCKET)
