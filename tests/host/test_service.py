"""The package's service, driven from outside through restarts, an upgrade and a shutdown."""

import pytest
from e2e.containers import Container, busybox, import_image, tar
from e2e.machines import change, contents, fill, in_background
from harness import wait_for

VM_PROCESSES = "pgrep 'qemu-system|nbdkit'"

# The helpers differ too, as they would between releases.
UPGRADE = """
    cd $(mktemp --directory); dpkg-deb --raw-extract /opt/cairn/cairn.deb newer
    sed -i 's/^Version: .*/&+1/' newer/DEBIAN/control; rm newer/DEBIAN/md5sums
    for helper in newer/usr/libexec/cairn/*.so; do echo >>$helper; done
    dpkg-deb --build -Znone newer; dpkg --install newer.deb
"""


class Guest:
    """A sandbox with a process, a snapshot, and changes since that snapshot."""

    def __init__(self, api):
        self.box = api.create()
        self.saved_holds = fill(self.box)
        self.pid = in_background(self.box, "exec sleep infinity")
        self.snapshot = self.box.snapshot()
        self.holds = change(self.box, 1)

    def assert_lost_nothing(self):
        assert self.box.record()["status"] == "running"
        assert (self.box.sh("pgrep sleep"), contents(self.box)) == (self.pid, self.holds)
        latest = self.box.snapshot()
        self.box.restore(self.snapshot)
        assert contents(self.box) == self.saved_holds
        self.box.restore(latest)
        assert contents(self.box) == self.holds
        assert self.box.sh("bash -c 'head -c 4 </dev/tcp/192.0.0.1/22'") == "SSH-"

    def assert_resumes_whole(self):
        wait_for(lambda: self.box.record()["status"] == "running", "the guest to resume", 600)
        self.assert_lost_nothing()


@pytest.fixture(scope="module")
def guest(installed):
    installed.await_service()
    guest = Guest(installed.api)
    yield guest
    guest.box.delete()


def daemon_pid(host):
    return host.sh("systemctl show --value --property=MainPID cairn")


def test_guests_run_on_kvm(host, guest):
    status = host.api.call("GET", "/v1/status")
    tracking = "pagemap" if host.sh("uname --kernel-release").startswith("6.1.") else "exact"
    assert (status["accelerator"], status["page_tracking"]) == ("kvm", tracking)
    assert "kvm-vcpu" in host.sh("ls -l /proc/$(pgrep qemu-system)/fd")
    host.sh("cairn doctor")


def test_every_process_is_confined(host, guest):
    def describe(program):
        return host.sh(f"ps -o user:20=,label:80= -p $(pgrep {program})").split()

    qemu_user, qemu_profile, qemu_mode = describe("qemu-system")
    assert (qemu_profile[:8], qemu_mode) == ("libvirt-", "(enforce)")
    assert describe("nbdkit") == [qemu_user, "cairn-disk", "(enforce)"]
    assert describe("--exact cairnd")[0] == "cairn" and qemu_user.isdigit()


def test_the_image_tools_work_under_the_unit(host):
    image = import_image(host.api, "tiny", Container(tar(*busybox())).oci_archive())
    assert image["size_bytes"] > 0
    host.api.call("DELETE", f"/v1/images/{image['id']}")


@pytest.mark.parametrize("script", [
    pytest.param("systemctl restart cairn", id="restart"),
    pytest.param("systemctl kill --kill-who=main --signal=KILL cairn", id="crash"),
    pytest.param(UPGRADE, id="upgrade"),
])
def test_guests_outlive_the_daemon(host, guest, script):
    daemon, processes = daemon_pid(host), host.sh(VM_PROCESSES)
    host.sh(script)
    wait_for(lambda: daemon_pid(host) not in (daemon, "0"), "the next daemon")
    host.await_service()
    assert host.sh(VM_PROCESSES) == processes
    guest.assert_lost_nothing()


def test_guests_outlive_libvirtd(host, guest):
    daemon, processes = daemon_pid(host), host.sh(VM_PROCESSES)
    host.sh("systemctl kill --kill-who=main --signal=KILL libvirtd")
    guest.assert_lost_nothing()
    assert (daemon_pid(host), host.sh(VM_PROCESSES)) == (daemon, processes)


def test_a_shutdown_saves_running_guests_and_the_boot_resumes_only_those(host, guest):
    stopped = guest.box.fork()
    stopped.stop()
    guest.holds = change(guest.box, 2)
    host.assert_nothing_denied()
    host.shut_down()
    host.boot()
    host.await_service()
    guest.assert_resumes_whole()
    assert stopped.record()["status"] == "stopped"
    stopped.delete()


def test_purging_the_package_stops_the_sandboxes_and_keeps_them(host, guest):
    guest.holds = change(guest.box, 3)

    host.sh("cp -a /etc/cairn /root/settings; cp -al /var/cache/cairn /root/cache")
    host.sh("dpkg --purge cairn; test ! -e /etc/cairn -a ! -e /var/cache/cairn")
    assert not host.sh(f"pgrep cairnd || {VM_PROCESSES} || true")
    host.sh("mv /root/settings /etc/cairn; mv /root/cache /var/cache/cairn")
    host.sh("dpkg --force-confold --install /opt/cairn/cairn.deb; sync")
    host.await_service()
    guest.assert_resumes_whole()
