"""Nothing is lost, with either kind of page tracking. The daemon also audits all of RAM."""

import ctypes
import itertools
import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import daemon_on_copy
from e2e.machines import (
    CHECK,
    DISK,
    FORGET_DISK,
    RAM,
    assert_filesystem_is_clean,
    change,
    contents,
    fill,
    in_background,
    refusal,
)
from harness import ApiError, wait_for
from soak.cycles import assert_cycles_leave_no_trace
from soak.model import Model

SYS_PROCESS_MADVISE = 440
MADV_PAGEOUT = 21


@pytest.fixture(scope="module")
def own_daemon(booted_state):
    """Serves both kinds of tracking in turn, so that the large guest boots only once."""
    with daemon_on_copy(booted_state) as daemon:
        yield daemon


@pytest.fixture(scope="module", params=["exact", "pagemap"])
def shared_daemon(request, own_daemon):
    own_daemon.restart(page_tracking="auto" if request.param == "exact" else request.param)
    if own_daemon.api.call("GET", "/v1/status")["page_tracking"] != request.param:
        assert request.param == "exact"
        pytest.skip("exact tracking needs Linux 6.7 or later, with userfaultfd")
    return own_daemon


def test_a_process_runs_through_snapshot_restore_stop_and_start(box):
    """It counts the requests that it gets, in a variable that no file holds."""
    box.sh("mkfifo /run/ask /run/answer")
    in_background(box, "while read </run/ask; do echo $$ $((++count)) >/run/answer; done")

    def ask():
        return box.sh("echo >/run/ask; cat /run/answer")

    pid, first = ask().split()
    snapshot = box.snapshot()
    assert (first, ask(), ask()) == ("1", f"{pid} 2", f"{pid} 3")
    box.restore(snapshot)
    assert ask() == f"{pid} 2"
    assert box.stop()["status"] == "stopped"
    assert box.start()["status"] == "running"
    assert ask() == f"{pid} 3"


def test_pages_that_only_a_device_wrote_are_saved(box):
    holds = fill(box, 8)
    box.sh(FORGET_DISK)
    before = box.snapshot()

    # The disk fills the guest's cache and the channel its buffers; the guest only reads them.
    box.sh(f"cat {DISK} >/dev/null; cat >/run/input", stdin="from the host\n" * 50_000)
    after = box.snapshot()
    assert after["size_bytes"] > 8 << 20

    box.restore(before)
    box.restore(after)
    assert box.sh(CHECK) == holds
    assert box.sh("uniq -c /run/input") == "50000 from the host"


def test_a_snapshot_after_failed_ones_is_exact(daemon, box):
    first_holds = fill(box)
    first = box.snapshot()
    # Each failure leaves a disk layer, which is one more step of the next try.
    for step in range(1, 100, 2):
        holds = change(box, step)
        daemon.arm_fault(step, "eio")
        try:
            second = box.snapshot()
            break
        except ApiError as error:
            assert "fault at" in error.message
        finally:
            daemon.disarm_fault()
    assert step > 3

    box.restore(first)
    assert contents(box) == first_holds
    box.restore(second)
    assert contents(box) == holds


def test_a_4_gib_guest_is_exact_on_both_sides_of_the_pci_hole(api):
    box = api.create(ram_mb=4096, vcpus=2).install_load()

    def pages_in(zone):
        pattern = rf"zone +{zone}\n.*?inactive_anon (\d+)\s+nr_zone_active_anon (\d+)"
        zones = re.sub(r"per-node stats.*?pages free", "", box.sh("cat /proc/zoneinfo"), flags=re.S)
        return sum(map(int, re.search(pattern, zones, re.S).groups()))

    # The kernel hands out the gibibyte above the hole first. The ballast takes it without a write.
    box.sh("load fill /dev/shm/high 16 1")
    assert pages_in("Normal") >= 4096
    box.sh("fallocate -l 1G /dev/shm/ballast")
    low_pages = pages_in("DMA32")
    box.sh("load fill /dev/shm/low 16 2")
    assert pages_in("DMA32") - low_pages > 2048

    check = "load check /dev/shm/high; load check /dev/shm/low"
    holds = box.sh(check)
    snapshot = box.snapshot()
    box.sh("load scatter /dev/shm/high 4 3; load scatter /dev/shm/low 4 4")
    box.restore(snapshot)
    assert box.sh(check) == holds


@pytest.fixture
def swap(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can add swap, and page out another user's process")
    path = tmp_path / "swap"
    path.touch(0o600)
    subprocess.run(["fallocate", "--length=256M", path], check=True)
    subprocess.run(["/sbin/mkswap", "--quiet", path], check=True)
    added = subprocess.run(["/sbin/swapon", path], capture_output=True, text=True)
    if added.returncode:
        pytest.skip(f"this host takes no swap file: {added.stderr}")
    yield
    subprocess.run(["/sbin/swapoff", path], check=True)
    path.unlink()


def status_bytes(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def page_out(pid):
    """Has the kernel reclaim the process's writable memory, and gives the bytes now in swap."""
    handle = os.pidfd_open(pid)
    maps = Path(f"/proc/{pid}/maps").read_text()
    for start, end in re.findall(r"^(\w+)-(\w+) rw-p", maps, re.M):
        span = (ctypes.c_uint64 * 2)(int(start, 16), int(end, 16) - int(start, 16))
        ctypes.CDLL(None).syscall(SYS_PROCESS_MADVISE, handle, span, 1, MADV_PAGEOUT, 0)
    os.close(handle)
    return status_bytes(pid, "VmSwap")


def test_pages_that_the_host_swapped_or_reclaimed_are_saved_and_rewound(swap, daemon, box):
    [qemu] = daemon.vm_processes("qemu-system")
    holds = fill(box, 32)
    wait_for(lambda: page_out(qemu) > 64 << 20, "the guest to be in swap")
    snapshot = box.snapshot()

    change(box, 1, 32)
    wait_for(lambda: page_out(qemu) > 64 << 20, "the guest to be in swap again")
    box.restore(snapshot)
    assert contents(box) == holds


def test_saved_pages_are_not_read_in_every_pause(daemon, box):
    """Inexact tracking lists every private page, so unchanged ones go back to their packs."""

    def private_mib():
        [qemu] = daemon.vm_processes("qemu-system")
        return status_bytes(qemu, "RssAnon") >> 20

    if daemon.settings["page_tracking"] != "pagemap":
        pytest.skip("exact tracking lists no unchanged page")
    first_holds, first = fill(box, 32), box.snapshot()
    holds = change(box, 1)
    before = private_mib()
    for step in itertools.count(3):
        daemon.arm_fault(step, "eio")
        if "capture.mapped" in refusal(box.snapshot).message:
            break
    assert private_mib() < before - 40
    assert contents(box) == holds

    holds, second = change(box, 2), box.snapshot()
    box.restore(first)
    assert contents(box) == first_holds
    box.restore(second)
    assert contents(box) == holds


def test_five_generations_outlive_their_ancestors(api, box):
    fill(box)
    for generation in range(1, 6):
        holds = change(box, generation)
        snapshot = box.snapshot()
        change(box, 100 + generation)
        box.restore(snapshot)
        parent, box = box, box.fork()
        parent.delete()
        assert contents(box) == holds


def test_parent_and_children_each_keep_their_own_bytes(box):
    fill(box)
    family = [box, *box.forks(2)]
    holds = [change(member, seed) for seed, member in enumerate(family, 1)]
    assert len(set(holds)) == 3
    for member in family:
        assert_filesystem_is_clean(member)
    assert [contents(member) for member in family] == holds


def test_more_scattered_pages_than_can_be_mapped(box):
    box.install_load().sh(f"load fill {RAM} 64 0")
    whole_holds, whole = box.sh(f"load check {RAM}"), box.snapshot()
    holds, scattered = box.sh(f"load scatter {RAM} 32 1; load check {RAM}"), box.snapshot()
    box.stop()
    box.start()
    box.restore(whole)
    assert box.sh(f"load check {RAM}") == whole_holds
    box.restore(scattered)
    assert box.sh(f"load check {RAM}") == holds


def test_every_survivor_of_a_random_tree_restores(api):
    model = Model(api, seed=261, mib=4)
    for _ in range(10):
        model.step()
    assert {"snapshot", "restore", "fork", "delete_snapshot", "delete"} <= set(model.done)
    model.check_survivors()


def test_snapshots_taken_and_deleted_leave_no_trace(daemon):
    assert_cycles_leave_no_trace(daemon, 8)


def test_a_stopped_sandbox_keeps_what_it_was_restored_to(daemon, box):
    holds = fill(box)
    pid = in_background(box, "exec sleep infinity")
    snapshot = box.snapshot()
    change(box, 1)
    box.sh(f"kill {pid}")
    box.stop()

    stored = daemon.stored_bytes()
    assert box.restore(snapshot)["sandbox"]["status"] == "stopped"
    daemon.api.delete_snapshot(snapshot)
    daemon.restart()
    wait_for(lambda: daemon.stored_bytes() < stored - (4 << 20), "a collection")
    box.start()
    assert contents(box) == holds
    box.sh(f"kill -0 {pid}")
