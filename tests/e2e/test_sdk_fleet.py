"""Whole snapshots through both SDKs: as files, and in a real S3-compatible server."""

import random
import shutil
import subprocess
import time
import tracemalloc

import pytest
from conftest import daemon_on_copy
from e2e.containers import Container, busybox, tar
from e2e.test_typescript_sdk import FLEET_TEST, project, run_node_test  # noqa: F401
from harness import Box, wait_for
from harness.bucket import Proxy, Server
from test_python_sdk_support import MIB, fails_with, sh

pytest_plugins = ["test_python_sdk_support"]
pytestmark = pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed")

BUCKET = "/v1/bucket/snapshots"
STRAY = "snp_" + "a" * 16


@pytest.fixture(scope="module")
def host(tmp_path_factory, booted_state):
    """A daemon with a bucket, and in it the `seed`: a snapshot of a small image."""
    with Server(tmp_path_factory.mktemp("s3")) as server, Proxy(server) as proxy:
        settings = server.settings("fleet", proxy.port)
        with daemon_on_copy(booted_state, region="here", **settings) as daemon:
            archive = Container(tar(*busybox())).oci_archive()
            daemon.api.call("PUT", "/v1/images/archive?name=tiny", content=archive)
            box = daemon.api.create(image="tiny", name="seed")
            box.sh("echo in RAM >/dev/shm/note")
            box.stop()
            daemon.server, daemon.proxy = server, proxy
            daemon.seed = box.snapshot(name="first", labels={"a": "b"})
            time.sleep(1)  # times are whole seconds, and later snapshots must be newer
            yield daemon


@pytest.fixture
def daemon(host):
    yield host
    host.proxy.meddle = lambda method, path: None
    for record in host.api.sandboxes()[1:]:
        Box(host.api, record["id"]).delete()
    for record in host.api.call("GET", BUCKET)["snapshots"]:
        if record["id"] != host.seed["id"]:
            host.api.call("DELETE", f"{BUCKET}/{record['id']}")


@pytest.fixture
def seed(daemon):
    return daemon.seed["id"]


def test_a_saved_file_is_private_and_loads_once_in_bounded_memory(
    connect_sdk, sdk, sdk_relay, seed, tmp_path
):
    relayed = connect_sdk(base_url=sdk_relay.url, api_key=sdk.keys.create(scope="fleet").key)
    file, link = tmp_path / "file", tmp_path / "link"
    file.write_text("older")
    link.symlink_to(file)
    tracemalloc.start()
    try:
        size = sdk.snapshots.save(seed, link)
        sdk_relay.spoil("PUT /v1/load", cut_reply=0)
        arrival = relayed.sandboxes.load(file, name="loaded")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * MIB < size == file.stat().st_size
    assert file.stat().st_mode & 0o777 == 0o600
    assert sorted(tmp_path.iterdir()) == [file, link] and link.is_symlink()
    assert len(sdk_relay.requests) == 2
    assert [box.name for box in sdk.sandboxes.list()] == ["seed", "loaded"]
    assert sh(arrival.sandbox, "cat /dev/shm/note") == "in RAM"
    assert (arrival.snapshot.name, arrival.snapshot.labels) == ("first", {"a": "b"})


def test_a_failed_save_leaves_what_was_there(connect_sdk, sdk_relay, seed, tmp_path):
    snapshots = connect_sdk(base_url=sdk_relay.url).snapshots
    file = tmp_path / "file"
    file.write_text("older")
    sdk_relay.spoil(cut_reply=100_000)
    with fails_with("network_error"):
        snapshots.save(seed, file)
    with fails_with("not_found", 404):
        snapshots.save(STRAY, tmp_path / "other")
    with fails_with("invalid_request", match="not a regular file"):
        snapshots.save(seed, tmp_path)
    with pytest.raises(FileNotFoundError):
        snapshots.save(seed, tmp_path / "missing/file")
    assert len(sdk_relay.requests) == 2
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "older"


def test_a_saved_disk_is_a_qcow2(sdk, seed, tmp_path):
    sdk.snapshots.save(seed, tmp_path / "disk", disk=True)
    subprocess.run(["qemu-img", "check", "-f", "qcow2", tmp_path / "disk"], check=True)


def test_a_refused_load_says_why(connect_sdk, sdk):
    noise = random.Random(1).randbytes(8 * MIB)
    with fails_with("token_scope", 403, "fleet"):
        connect_sdk(api_key=sdk.keys.create(scope="full").key).sandboxes.load(noise)
    with fails_with("invalid_request", 400):
        sdk.sandboxes.load(iter([noise]))


def test_through_the_bucket(sdk, daemon, seed):
    pushed = sdk.snapshots.push(seed).snapshot.bucket
    assert (pushed.id, pushed.state, pushed.error) == (seed, "pushed", None)
    assert sdk.snapshots.push(seed, verify=True).sent_bytes == 0

    box = sdk.bucket.pull(seed, name="pulled", start=False).sandbox
    assert (box.name, box.status, box.record.auto_push) == ("pulled", "stopped", False)
    assert box.set_policy(auto_push=True).record.auto_push
    second = box.snapshot("second").id
    wait_for(lambda: sdk.snapshots.get(second).bucket.state == "pushed", "the push")
    with box.attempt() as throwaway:
        assert throwaway.bucket is None
    box.bisect(["true"])
    fork = sdk.sandboxes.get(sdk.audit(page_size=1).read().target)
    assert (fork.name, fork.record.auto_push) == ("bisect", False)

    daemon.server.write(f"fleet/default/snapshots/{STRAY}", b"damaged")
    listing = sdk.bucket.list(page_size=1)
    assert [(s.id, s.region) for s in listing.snapshots] == [(second, "here"), (seed, "here")]
    assert [entry.id for entry in listing.unreadable] == [STRAY]

    box.delete()
    assert sdk.bucket.recover(region="elsewhere").sandboxes == []
    recovery = sdk.bucket.recover()
    (box,) = recovery.sandboxes
    assert (recovery.recovered, [entry.id for entry in recovery.left]) == (1, [STRAY])
    assert [snapshot.bucket.id for snapshot in box.snapshots()] == [second]

    for unwanted in second, STRAY:
        sdk.bucket.delete(unwanted)
    with fails_with("not_found", 404):
        sdk.bucket.pull(second)


def test_a_slow_bucket_outlasts_the_clients_time_out(connect_sdk, daemon, seed):
    hasty = connect_sdk(timeout_ms=200)
    delays = []
    daemon.proxy.meddle = lambda method, path: time.sleep(delays.pop()) if delays else None

    def slowly(call, *arguments, **options):
        delays.append(0.4)
        return call(*arguments, **options)

    assert slowly(hasty.snapshots.push, seed).snapshot.id == seed
    assert slowly(hasty.bucket.pull, seed, start=False).sandbox.status == "stopped"
    assert slowly(hasty.bucket.recover).left == []
    with fails_with("timeout"):
        slowly(hasty.bucket.list)


def test_in_node(project, daemon, seed):  # noqa: F811
    run_node_test(project, FLEET_TEST, daemon, CAIRN_TEST_SNAPSHOT=seed)
