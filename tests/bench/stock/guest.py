"""One stock domain, and libvirt's ways to save and restore it.

A way that saves returns when its data is durable, and one that restores when the guest answers.
"""

import contextlib
import os
import struct
import uuid

import libvirt
from harness import BUILD

from .machine import qemu_img
from .port import Port

EXTERNAL_SNAPSHOT = """
<domainsnapshot>
  <memory snapshot="external" file="{memory}"/>
  <disks><disk name="vda" snapshot="external"><source file="{overlay}"/></disk></disks>
</domainsnapshot>"""

# A saved image begins with this, whose one field is the length of the XML that follows.
IMAGE_HEADER = struct.Struct("<20xI68x")


def _fsync(*paths):
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


class Guest:
    def __init__(self, driver, name, ports):
        self.driver = driver
        self.name = name
        self.uuid = str(uuid.uuid4())
        self.disk = driver.files / f"{name}.qcow2"
        self.image = driver.files / f"{name}.memory"
        self.named_in_image = self
        self.loads_devices = False
        self.sockets = {port: driver.sockets / f"{name}.{port}" for port in ["cairn", *ports]}
        self.domain = None
        self.port = None

    @property
    def pid(self):
        return int((self.driver.root / f"run/qemu/{self.name}.pid").read_text())

    def start(self, flags=0):
        self.domain = self.driver.libvirt.createXML(self.driver.machine.xml(self), flags)

    def start_paused(self):
        self.start(libvirt.VIR_DOMAIN_START_PAUSED)

    def close(self):
        if self.port:
            with contextlib.suppress(BrokenPipeError):
                self.port.close()
        if self.domain:
            self.domain.destroy()
        self.port = self.domain = None

    def greet(self):
        if self.port:
            self.port.close()
        self.port = Port(self.sockets["cairn"])
        self.port.greet()

    def sh(self, script):
        return self.port.sh(script)

    def write(self, path, content):
        self.port.sh(f"cat >{path}; chmod 755 {path}", content)

    def install_load(self):
        self.write("/usr/local/bin/load", (BUILD / "tests/guest/load").read_bytes())

    def snapshot_internal(self):
        snapshot = self.domain.snapshotCreateXML("<domainsnapshot/>")
        _fsync(self.disk)
        return snapshot

    def revert(self, snapshot):
        self.domain.revertToSnapshot(snapshot)
        self.greet()

    def snapshot_external(self, live):
        """Writes `image`, and moves the guest to a new overlay."""
        beneath, self.disk = self.disk, self.driver.files / f"{uuid.uuid4()}.qcow2"
        self.domain.snapshotCreateXML(
            EXTERNAL_SNAPSHOT.format(memory=self.image, overlay=self.disk),
            libvirt.VIR_DOMAIN_SNAPSHOT_CREATE_NO_METADATA
            | libvirt.VIR_DOMAIN_SNAPSHOT_CREATE_LIVE * live,
        )
        _fsync(self.image, beneath)

    def save(self, bypass_cache=False):
        """Writes `image`, and ends the domain."""
        flags = libvirt.VIR_DOMAIN_SAVE_BYPASS_CACHE * bypass_cache
        self.domain.saveFlags(str(self.image), None, flags)
        self.domain = None
        _fsync(self.image, self.disk)

    def restore(self, image, xml=None):
        self.driver.libvirt.restoreFlags(str(image), xml)
        self.greet()
        self.domain = self.driver.libvirt.lookupByName(self.name)

    def discard_snapshot(self, snapshot):
        snapshot.delete()
        _fsync(self.disk)

    def discard_image(self):
        """Syncs, so that freeing the space is not charged to the next save."""
        self.image.unlink()
        os.sync()

    def new_child(self):
        """A guest on an overlay of this one's disk, not yet started."""
        child = self.driver.new_guest()
        qemu_img("create", "-f", "qcow2", "-F", "qcow2", "-b", self.disk, child.disk)
        return child

    def fork(self):
        """Restores this saved guest as another.

        libvirt restores an image only under the name and UUID in it. Rewriting those in place
        spares it a copy of the image for each child.
        """
        child = self.new_child()
        with self.image.open("r+b") as image:
            (length,) = IMAGE_HEADER.unpack(image.read(IMAGE_HEADER.size))
            xml = image.read(length)
            xml = xml.replace(self.named_in_image.name.encode(), child.name.encode())
            xml = xml.replace(self.named_in_image.uuid.encode(), child.uuid.encode())
            image.seek(IMAGE_HEADER.size)
            image.write(xml)
        self.named_in_image = child
        child.restore(self.image, self.driver.machine.xml(child))
        return child
