"""Domains that a system libvirtd runs, as they do under the package, and that outlive it."""

import os
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import daemon_on_copy
from e2e.machines import assert_nothing_strays, await_status, change, contents, fill
from harness import ApiError, wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="a system libvirtd needs root")

# The system's own libvirtd and its files stay out of sight. So does KVM, which this may not have.
PRIVATE_MOUNTS = """
    for directory in /run /etc/libvirt /var/lib/libvirt /var/cache/libvirt /var/log; do
        mkdir -p $directory; mount -t tmpfs -o mode=755 none $directory
    done
    : >/run/no-kvm; [ ! -e /dev/kvm ] || mount --bind /run/no-kvm /dev/kvm
    printf 'stdio_handler = "file"\\ncgroup_controllers = []\\nnamespaces = []\\n' \\
        >/etc/libvirt/qemu.conf
    printf 'unix_sock_dir = "%s"\\nauth_unix_rw = "none"\\n' "$1" >/etc/libvirt/libvirtd.conf
    echo ready; exec cat
"""


class Libvirtd:
    def __init__(self, namespace, sockets):
        self.command = ["nsenter", f"--target={namespace}", "--mount", "/usr/sbin/libvirtd"]
        self.socket = Path(sockets, "libvirt-sock")
        self.uri = f"qemu:///system?socket={self.socket}"
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command)
        wait_for(self.socket.exists, "libvirtd to listen")

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.socket.unlink(missing_ok=True)

    def has_unread_request(self):
        listed = subprocess.check_output(["ss", "-xH", "src", self.socket], text=True)
        return any(int(line.split()[2]) for line in listed.splitlines())

    def virsh(self, *arguments):
        return subprocess.check_output(["virsh", "-c", self.uri, *arguments], text=True).split()

    def domains(self):
        return self.virsh("list", "--name")


@pytest.fixture(scope="module")
def libvirtd():
    with tempfile.TemporaryDirectory() as sockets, subprocess.Popen(
        ["unshare", "--mount", "sh", "-ec", PRIVATE_MOUNTS, "sh", sockets],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as namespace:
        assert namespace.stdout.readline() == b"ready\n"
        libvirtd = Libvirtd(namespace.pid, sockets)
        yield libvirtd
        libvirtd.kill()


@pytest.fixture(scope="module")
def shared_daemon(libvirtd, booted_state):
    with daemon_on_copy(booted_state, libvirt_uri=libvirtd.uri, accelerator="tcg") as daemon:
        yield daemon


def await_state(api, state):
    wait_for(lambda: api.call("GET", "/v1/status")["state"] == state, f"the status {state}")


def test_a_system_libvirtd_runs_the_domains(libvirtd, daemon, box):
    pid = box.sh("sleep 1000 & echo $!")
    snapshot = box.snapshot()
    box.sh(f"kill {pid}")

    daemon.restart()
    box.restore(snapshot)
    assert box.fork().sh("pgrep sleep") == pid
    assert len(libvirtd.domains()) == 2

    daemon.api.delete_sandboxes()
    wait_for(lambda: not libvirtd.domains(), "the domains to go")


def test_guests_run_on_without_libvirtd_and_calls_wait_for_the_next(libvirtd, daemon, api, box):
    holds = fill(box)
    snapshot = box.snapshot()
    processes = daemon.vm_processes()

    libvirtd.kill()
    await_state(api, "down")
    assert change(box, 1) != holds
    with ThreadPoolExecutor() as pool:
        restoring = pool.submit(box.restore, snapshot)
        libvirtd.start()
        restoring.result()
    await_state(api, "operational")
    assert contents(box) == holds
    assert daemon.vm_processes() == processes

    box.exec(argv=["sh", "-c", "(sleep 0.2; poweroff) >/dev/null 2>&1 &"])
    assert "powered off" in await_status(box, "error")


def test_a_guest_that_a_dying_libvirtd_left_paused_is_resumed(libvirtd, box):
    wait_for(lambda: len(libvirtd.domains()) == 1, "earlier domains to go")
    libvirtd.virsh("suspend", *libvirtd.domains())
    libvirtd.kill()
    libvirtd.start()
    assert box.sh("echo running") == "running"


def test_a_command_that_libvirtd_dies_under_goes_to_the_next(libvirtd, box):
    holds = fill(box)
    libvirtd.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        capturing = pool.submit(box.snapshot)
        wait_for(libvirtd.has_unread_request, "the command to pause")
        libvirtd.kill()
        libvirtd.start()
    change(box, 1)
    box.restore(capturing.result())
    assert contents(box) == holds


def test_a_libvirtd_killed_while_qemu_starts_leaves_no_process(libvirtd, daemon, api):
    with ThreadPoolExecutor() as pool:
        creating = pool.submit(api.create)
        wait_for(lambda: daemon.vm_processes("qemu-system"), "QEMU to start")
        libvirtd.kill()
        libvirtd.start()
    assert creating.exception() is None or isinstance(creating.exception(), ApiError)
    assert_nothing_strays(daemon)
    assert api.create().sh("echo alive") == "alive"
