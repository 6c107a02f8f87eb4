"""The least that any snapshot must do: write the bytes, and have QEMU save or load its devices."""

import json
import mmap
import os
import shutil

import libvirt_qemu

from ..system import MIB

# As daemon/vm/scratch.h has them.
SCRATCH_SNAPSHOT = "s"
SCRATCH_STATE_OFFSET = 7 << 16


class Writing:
    """Writes a new file and syncs it, past the cache or through it."""

    def __init__(self, directory, mib):
        self.path = directory / "written"
        self.data = mmap.mmap(-1, mib * MIB)
        self.data.write(os.urandom(mib * MIB))

    def __call__(self, series, flags):
        with series.timing():
            descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | flags)
            assert os.write(descriptor, self.data) == len(self.data)
            os.fdatasync(descriptor)
        os.close(descriptor)
        self.path.unlink()
        os.sync()


class Devices:
    """The commands that cairnd sends, on a stock domain. Its RAM and its disk stay as they are."""

    def __init__(self, guest):
        self.guest = guest
        self.saved = guest.driver.sockets / "devices"
        self.scratch = shutil.copy(guest.driver.machine.scratch_image, guest.driver.sockets)
        self.saved.touch()
        for path in self.saved, self.scratch:
            os.chmod(path, 0o666)
        file = {"driver": "file", "filename": self.scratch, "locking": "off"}
        node = {"driver": "qcow2", "node-name": "scratch", "cache": {"no-flush": True}}
        self.ask("blockdev-add", {**node, "file": file})

    def ask(self, command, arguments=None):
        request = json.dumps({"execute": command, "arguments": arguments or {}})
        reply = json.loads(libvirt_qemu.qemuMonitorCommand(self.guest.domain, request, 0))
        assert "return" in reply, reply
        return reply["return"]

    def suspend(self):
        self.ask("stop")

    def resume(self):
        self.ask("cont")

    def save(self):
        self.ask("xen-save-devices-state", {"filename": str(self.saved), "live": False})

    def prepare_load(self):
        """Of the state that it is suspended in, since only that fits its RAM."""
        self.save()
        with open(self.scratch, "r+b") as scratch:
            scratch.seek(SCRATCH_STATE_OFFSET)
            scratch.write(self.saved.read_bytes())

    def load(self):
        job = {"job-id": "load", "tag": SCRATCH_SNAPSHOT, "vmstate": "scratch"}
        self.ask("snapshot-load", {**job, "devices": ["scratch"]})
        while (status := self.ask("query-jobs")[0])["status"] != "concluded":
            continue
        assert "error" not in status, status

    def forget_load(self):
        self.ask("job-dismiss", {"id": "load"})
