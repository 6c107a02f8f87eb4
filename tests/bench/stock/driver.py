"""libvirt's embedded QEMU driver, set up as favourably as cairnd sets up its own."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import threading

import libvirt

from .guest import Guest

CLONE_NEWNS = 0x20000
KVM_DEVICE = "/dev/kvm"

QEMU_CONF = """
stdio_handler = "file"
namespaces = []
cgroup_controllers = []
security_driver = "none"
remember_owner = 0
"""


def _hide_kvm(blank):
    """A device that root can open and QEMU cannot makes libvirt probe QEMU at every start."""
    if os.geteuid() != 0 or not os.path.exists(KVM_DEVICE):
        return
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS) < 0:
        raise OSError(ctypes.get_errno(), f"cannot hide the unusable {KVM_DEVICE}")
    blank.touch(0o600)
    subprocess.run(["mount", "--make-rslave", "/"], check=True)
    subprocess.run(["mount", "--bind", blank, KVM_DEVICE], check=True)


def _run_events():
    while True:
        libvirt.virEventRunDefaultImpl()


class Driver:
    def __init__(self, machine, scratch):
        self.machine = machine
        self.files = scratch.disk / "stock"
        self.sockets = scratch.memory / "sockets"
        self.root = scratch.memory / "lv"
        self.guests = []

        (self.root / "etc").mkdir(parents=True)
        group = f'group = "+{os.stat(KVM_DEVICE).st_gid}"\n' if machine.kvm else ""
        (self.root / "etc/qemu.conf").write_text(QEMU_CONF + group)
        if not machine.kvm:
            _hide_kvm(self.root / "etc/no-kvm")

        # Errors arrive as exceptions.
        libvirt.registerErrorHandler(lambda *unused: None, None)
        libvirt.virEventRegisterDefaultImpl()
        threading.Thread(target=_run_events, daemon=True).start()
        self.libvirt = libvirt.open(f"qemu:///embed?root={self.root}")

    @contextlib.contextmanager
    def session(self):
        for directory in self.files, self.sockets:
            directory.mkdir(0o755)
        try:
            yield self
        finally:
            for guest in self.guests:
                guest.close()
            self.guests.clear()
            for directory in self.files, self.sockets:
                shutil.rmtree(directory)

    def new_guest(self, ports=()):
        """It has no disk yet. Names are all of one length."""
        self.guests.append(Guest(self, f"stock-{len(self.guests):06}", ports))
        return self.guests[-1]

    def boot(self, ports=(), loads_devices=False):
        guest = self.new_guest(ports)
        guest.loads_devices = loads_devices
        self.machine.make_disk(guest.disk)
        os.sync()
        guest.start()
        guest.greet()
        return guest
