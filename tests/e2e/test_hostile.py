"""Guests that turn on the host, and a QEMU that hangs. See tests/guest/hostile.c.

Whatever one does, the daemon answers and keeps its size, its neighbour works on, and the sandbox
can be restored or deleted.
"""

import contextlib
import os
import signal

import pytest
from e2e import machines
from harness import BUILD, ApiError, wait_for
from soak.growth import memory_kib, process_figure

MIB = 1 << 20

# A daemon that kept a quarter of a flood would pass the allowance.
FLOOD_BYTES = 64 * MIB
MEMORY_ALLOWANCE_KIB = 16 << 10


def vm_names(daemon):
    """Spares have no layers."""
    return {path.name.split(".")[0] for path in daemon.state.glob("layers/*")}


@pytest.fixture(scope="module")
def neighbour(shared_daemon):
    box = shared_daemon.api.create()
    box.holds = machines.fill(box, 1)
    yield box
    shared_daemon.api.delete_sandboxes()


@pytest.fixture
def rogue(shared_daemon, neighbour):
    """A sandbox with a snapshot from before it misbehaved."""
    others = vm_names(shared_daemon)
    box = shared_daemon.api.create()
    [box.vm] = vm_names(shared_daemon) - others
    box.daemon, box.neighbour = shared_daemon, neighbour
    box.copy_in(BUILD / "tests/guest/hostile", "/usr/local/bin/hostile")
    box.before = box.snapshot()
    yield box
    assert box.delete()["status"] == "deleted"
    machines.assert_nothing_strays(shared_daemon, shared_daemon.settings["spares"])


def layer_files(box, kind):
    return list(box.daemon.state.glob(f"layers/{box.vm}.*.{kind}"))


def process_of(box, program):
    processes = box.daemon.vm_processes(program)
    [pid] = [pid for pid, arguments in processes.items() if box.vm in " ".join(arguments)]
    return pid


def unleash(box, script):
    """The command's own answer is the guest's to forge, break or withhold."""
    with contextlib.suppress(ApiError):
        box.exec(argv=["setsid", "--fork", "--wait", "bash", "-c", script], timeout_ms=500)


def await_traffic(pid, counter, size):
    start = process_figure(pid, "io", counter)
    wait_for(lambda: process_figure(pid, "io", counter) > start + size, "the guest's traffic", 300)


def assert_contained(box):
    assert box.record()["status"] == "running"
    assert machines.contents(box.neighbour) == box.neighbour.holds
    box.api.delete_snapshot(box.neighbour.snapshot())
    box.restore(box.before)
    assert box.sh("pgrep -c 'hostile|bash' || true") == "0"


@pytest.mark.parametrize("mode", ["hello", "output", "noise"])
def test_a_flood_on_the_port_is_read_and_dropped(rogue, mode):
    unleash(rogue, f"exec hostile {mode}")
    # Only now, since the command's reply may have held 2 MiB of output, each byte of it escaped.
    memory = memory_kib(rogue.daemon)
    await_traffic(rogue.daemon.process.pid, "rchar", FLOOD_BYTES)
    assert memory_kib(rogue.daemon) < memory + MEMORY_ALLOWANCE_KIB
    assert_contained(rogue)


def test_a_guest_that_reads_nothing_times_commands_out_and_can_be_captured(rogue):
    unleash(rogue, "exec hostile silence")
    wait_for(lambda: rogue.exec(argv=["true"], timeout_ms=1000).get("timed_out"), "the silence")
    assert rogue.exec(argv=["cat"], stdin="x" * MIB, timeout_ms=100)["timed_out"]
    rogue.snapshot()
    assert_contained(rogue)


def test_a_fork_bomb_can_be_captured_and_undone(rogue):
    qemu = process_of(rogue, "qemu-system")
    calm = process_figure(qemu, "status", "RssAnon")
    unleash(rogue, "bomb() { bomb | bomb & }; bomb; sleep infinity")
    wait_for(lambda: process_figure(qemu, "status", "RssAnon") > calm + (32 << 10), "the bomb", 300)
    rogue.snapshot()
    assert_contained(rogue)


def test_endless_writes_and_trims_grow_no_layer(rogue):
    unleash(rogue, "exec hostile trim")
    await_traffic(process_of(rogue, "nbdkit"), "wchar", 32 * MIB)  # 512 rounds
    assert sum(path.stat().st_size for path in layer_files(rogue, "pages")) < 8 * MIB
    assert sum(path.stat().st_size for path in layer_files(rogue, "log")) < 8192
    assert_contained(rogue)


@pytest.mark.parametrize("program", ["qemu-system", "nbdkit"])
def test_a_restore_replaces_a_hung_process(rogue, program):
    hung = process_of(rogue, program)
    os.kill(hung, signal.SIGSTOP)
    assert rogue.exec(argv=["sh", "-c", "echo >file; sync"], timeout_ms=500)["timed_out"]
    assert_contained(rogue)
    assert hung not in rogue.daemon.vm_processes()


def test_a_sandbox_whose_processes_hang_can_be_deleted(rogue):
    for program in "qemu-system", "nbdkit":
        os.kill(process_of(rogue, program), signal.SIGSTOP)
    assert rogue.exec(argv=["true"], timeout_ms=100)["timed_out"]
