import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import wait_for

# The system's own libvirtd and its files stay out of sight. So does KVM, which this may not have.
PRIVATE_LIBVIRTD = """
    for directory in /run /etc/libvirt /var/lib/libvirt /var/cache/libvirt /var/log; do
        mkdir -p $directory; mount -t tmpfs -o mode=755 none $directory
    done
    : >/run/no-kvm; [ ! -e /dev/kvm ] || mount --bind /run/no-kvm /dev/kvm
    printf 'stdio_handler = "file"\\ncgroup_controllers = []\\nnamespaces = []\\n' \\
        >/etc/libvirt/qemu.conf
    printf 'unix_sock_dir = "%s"\\nauth_unix_rw = "none"\\n' "$1" >/etc/libvirt/libvirtd.conf
    exec /usr/sbin/libvirtd
"""


@pytest.fixture
def libvirt_uri():
    if os.geteuid() != 0:
        pytest.skip("a system libvirtd needs root")
    with tempfile.TemporaryDirectory() as sockets:
        socket = Path(sockets, "libvirt-sock")
        command = ["unshare", "--mount", "sh", "-ec", PRIVATE_LIBVIRTD, "sh", sockets]
        with subprocess.Popen(command) as libvirtd:
            try:
                wait_for(socket.exists, "libvirtd to listen")
                yield f"qemu:///system?socket={socket}"
            finally:
                libvirtd.terminate()


def test_a_system_libvirtd_runs_the_domains(libvirt_uri, start_daemon):
    def domains():
        return subprocess.check_output(["virsh", "-c", libvirt_uri, "list", "--name"]).split()

    daemon = start_daemon(libvirt_uri=libvirt_uri, accelerator="tcg")
    box = daemon.api.create()
    pid = box.sh("sleep 1000 & echo $!")
    snapshot = box.snapshot()
    box.sh(f"kill {pid}")

    daemon.restart()
    box.restore(snapshot)
    assert box.fork().sh("pgrep sleep") == pid
    assert len(domains()) == 2

    daemon.api.delete_sandboxes()
    wait_for(lambda: not domains(), "the domains to go")
