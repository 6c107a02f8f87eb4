"""Takes the guest from a running Cairn, so that the two sides cannot drift apart."""

import hmac
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from harness import BUILD

IMAGE_PACKAGES = "qemu-guest-agent,gcc,libc6-dev"

# Memory backing is left out: stock keeps QEMU's default, which may use huge pages.
COPIED_ELEMENTS = ["memory", "vcpu", "os", "features", "cpu", "clock"]

DOMAIN = """
<domain type="{type}">
  <name>{guest.name}</name>
  <uuid>{guest.uuid}</uuid>
  {copied}
  <devices>
    <disk type="file" device="disk">
      <driver name="qemu" type="qcow2" discard="unmap"/>
      <source file="{guest.disk}"/>
      <blockio logical_block_size="4096" physical_block_size="4096"/>
      <target dev="vda" bus="virtio"/>
      <address type="pci" slot="3"/>
    </disk>
    <controller type="virtio-serial" ports="{ports}"><address type="pci" slot="2"/></controller>
    {channels}
    <controller type="usb" model="none"/>
    <memballoon model="none"/>
  </devices>
  {options}
</domain>"""

# What QEMU needs to load a device state that it saved without RAM.
DEVICE_LOADING = """
<commandline xmlns="http://libvirt.org/schemas/domain/qemu/1.0">
  <arg value="-global"/><arg value="migration.send-configuration=off"/>
  <arg value="-machine"/><arg value="suppress-vmdesc=on"/>
</commandline>"""

CHANNEL = """
<channel type="unix"><source mode="bind" path="{}"/><target type="virtio" name="{}"/></channel>"""


def _root_filesystem():
    """Where daemon/image/default.c keeps the image."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    cache = Path("/var/cache" if os.geteuid() == 0 else user_cache)
    recipe = hmac.new(IMAGE_PACKAGES.encode(), (BUILD / "build-image").read_bytes(), "sha256")
    return cache / "cairn/images" / recipe.hexdigest()[:16] / "root.ext4"


def qemu_img(*arguments):
    subprocess.run(["qemu-img", arguments[0], "-q", *arguments[1:]], check=True)


class Machine:
    def __init__(self, daemon, directory):
        """The daemon runs one sandbox."""
        (record,) = daemon.api.sandboxes()
        self.disk_gb = record["disk_gb"]
        status_file = max(daemon.runtime.glob("*/lv/run/qemu/*.xml"), key=os.path.getmtime)
        self.domain = ElementTree.parse(status_file).find("domain")
        self.kvm = self.domain.get("type") == "kvm"
        self.scratch_image = shutil.copy(next(daemon.runtime.glob("*/vm/*/load.qcow2")), directory)
        for name in "kernel", "initrd":
            element = self.domain.find(f"os/{name}")
            element.text = str(shutil.copy(element.text, directory / name))

    def __str__(self):
        cpu = self.domain.findtext("cpu/model") or self.domain.find("cpu").get("mode")
        return f"{self.domain.find('os/type').get('machine')}, {cpu}"

    def make_disk(self, path):
        qemu_img("convert", "-f", "raw", "-O", "qcow2", _root_filesystem(), path)
        qemu_img("resize", path, f"{self.disk_gb}G")

    def xml(self, guest):
        copied = (ElementTree.tostring(self.domain.find(tag), "unicode") for tag in COPIED_ELEMENTS)
        return DOMAIN.format(
            type=self.domain.get("type"),
            guest=guest,
            copied="".join(copied),
            options=DEVICE_LOADING * guest.loads_devices,
            ports=len(guest.sockets) + 1,
            channels="".join(CHANNEL.format(path, name) for name, path in guest.sockets.items()),
        )
