"""The daemon, QEMU, the disk server or the whole host goes away."""

import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from e2e.machines import (
    DISK,
    RAM,
    assert_nothing_strays,
    assert_store_empties,
    await_file,
    await_status,
    change,
    contents,
    fill,
    in_background,
    refusal,
)
from harness import wait_for


def test_guests_run_on_while_the_daemon_restarts(start_daemon):
    daemon = start_daemon()
    box = daemon.api.create()
    first_holds = fill(box)
    first = box.snapshot()
    stopped = box.fork()
    stopped.stop()
    pid = in_background(box, "exec sleep infinity")
    processes = daemon.vm_processes()

    for seed, end in enumerate([daemon.stop, daemon.kill], 1):
        holds = change(box, seed)
        end()
        daemon.start()
        assert [record["status"] for record in daemon.api.sandboxes()] == ["running", "stopped"]
        assert daemon.vm_processes() == processes
        box.sh(f"kill -0 {pid}")

    second = box.snapshot()
    box.restore(first)
    assert contents(box) == first_holds
    box.restore(second)
    assert contents(box) == holds
    stopped.start()
    assert contents(stopped) == first_holds


def test_a_daemon_killed_while_qemu_starts_leaves_no_process(start_daemon):
    """libvirt has no fault points, so this goes by what can be seen of its progress."""
    daemon = start_daemon()
    for program, delay in ("nbdkit", 0), ("qemu-system", 0), ("qemu-system", 0.1):
        with ThreadPoolExecutor() as pool:
            creating = pool.submit(daemon.api.create)
            wait_for(lambda: daemon.vm_processes(program), f"{program} to start")
            time.sleep(delay)
            daemon.kill()
            assert isinstance(creating.exception(), (httpx.TransportError, type(None)))
        daemon.start()
        daemon.api.delete_sandboxes()
        assert_nothing_strays(daemon)


def assert_boots_with(box, on_disk):
    assert box.start()["status_reason"] is None
    assert box.sh(f"[ ! -e {RAM} ]; load check {DISK}") == on_disk


@pytest.mark.parametrize("program, named", [("qemu-system", "QEMU"), ("nbdkit", "disk server")])
def test_a_killed_process_costs_neither_the_disk_nor_the_snapshots(start_daemon, program, named):
    daemon = start_daemon()
    packs = daemon.packs()
    box = daemon.api.create()
    holds = fill(box)
    snapshot = box.snapshot()
    on_disk = change(box, 1).split()[1]

    with ThreadPoolExecutor() as pool:
        command = pool.submit(box.sh, "echo >/run/started; exec sleep infinity")
        await_file(box, "/run/started")
        daemon.kill_vms(program=program)
        assert refusal(command.result).code == "node_error"
    assert named in await_status(box, "error")
    assert named in refusal(box.snapshot).message
    assert_nothing_strays(daemon)
    assert_boots_with(box, on_disk)

    # This time the restore may well come before the daemon has noticed.
    daemon.kill_vms(program=program)
    assert box.restore(snapshot)["sandbox"]["status"] == "running"
    assert contents(box) == holds
    assert_store_empties(daemon, packs)


def test_a_death_that_cannot_be_recorded_at_once_is_recorded_later(start_daemon):
    daemon = start_daemon()
    box = daemon.api.create()
    with contextlib.closing(sqlite3.connect(daemon.state / "db/cairn.sqlite")) as rival:
        rival.execute("BEGIN IMMEDIATE")
        daemon.kill_vms(program="qemu-system")
        wait_for(lambda: f"{box.id}: database" in daemon.log.read_text(), "the daemon to give up")
    assert "QEMU" in await_status(box, "error")


def test_a_host_that_restarts_keeps_disks_and_stopped_sandboxes(start_daemon):
    daemon = start_daemon()
    box = daemon.api.create()
    holds = fill(box)
    stopped = box.fork()
    stopped.stop()
    on_disk = change(box, 1).split()[1]

    daemon.kill()
    daemon.kill_vms()
    wait_for(lambda: not daemon.vm_processes(), "the VMs to end")
    for path in daemon.runtime.iterdir():
        shutil.rmtree(path)
    daemon.start()

    assert "while the daemon was away" in await_status(box, "error")
    assert_boots_with(box, on_disk)
    stopped.start()
    assert contents(stopped) == holds


def test_a_guest_reboots_and_powers_off(box):
    holds = fill(box)
    snapshot = box.snapshot()
    box.restore(snapshot)
    on_disk = change(box, 1).split()[1]

    assert "rebooted" in refusal(box.sh, "reboot; exec sleep infinity").message
    assert box.sh(f"[ ! -e {RAM} ]; load check {DISK}") == on_disk
    box.restore(snapshot)
    assert contents(box) == holds

    refusal(box.sh, "poweroff; exec sleep infinity")
    assert await_status(box, "error") == "the guest powered off"


def test_a_shutdown_of_the_host_keeps_ram_and_the_next_start_resumes(start_daemon):
    daemon = start_daemon()
    box = daemon.api.create()
    holds = fill(box)
    fork, stopped = box.forks(2)
    stopped.stop()

    daemon.process.send_signal(signal.SIGUSR1)
    assert daemon.process.wait(timeout=180) == 0
    assert not daemon.vm_processes()
    daemon.start()
    assert contents(box) == contents(fork) == holds
    assert stopped.record()["status"] == "stopped"

    daemon.process.send_signal(signal.SIGUSR1)
    daemon.process.wait(timeout=180)
    daemon.start(cpu_model="Nehalem")
    assert "not resumed" in await_status(box, "stopped")
    await_status(fork, "stopped")
    daemon.restart(cpu_model=None)
    assert box.record()["status"] == "stopped"
    box.start()
    assert contents(box) == holds


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a file immutable")
def test_a_disk_that_keeps_failing_is_an_error_and_keeps_what_was_flushed(start_daemon):
    daemon = start_daemon()
    box = daemon.api.create()
    box.sh("echo flushed >note; sync")
    pages = list(daemon.state.glob("layers/*.pages"))
    subprocess.run(["chattr", "+i", *pages], check=True)
    try:
        refusal(box.sh, "echo never >other; sync")
        assert "keeps failing" in await_status(box, "error")
    finally:
        subprocess.run(["chattr", "-i", *pages], check=True)
    box.start()
    assert box.sh("cat note") == "flushed"
