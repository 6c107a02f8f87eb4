"""What the sections share: options, the guest, and ways to a fresh Cairn and a fresh libvirt."""

import contextlib
import functools
import os
import subprocess

from harness import Daemon, wait_for

from .stock.driver import Driver
from .stock.machine import IMAGE_PACKAGES, Machine
from .workload import Workload

SPARES = 2
SETTINGS = {
    "checked": False,
    "audit": False,
    "fault_file": None,
    "image_packages": IMAGE_PACKAGES,
    "snapshot_limit": 10_000,
}


def await_spares(daemon):
    """Until the pool is full, refilling it competes with what is measured."""
    wanted = daemon.settings["spares"]
    wait_for(lambda: daemon.api.call("GET", "/v1/status")["spares_ready"] == wanted, "spares")


class Bench:
    def __init__(self, options, scratch):
        self.options = options
        self.scratch = scratch
        self.rounds = range(options.rounds)
        self.double_rounds = range(2 * options.rounds)
        self.quick_rounds = range(4 * options.rounds)
        self.slow_rounds = range(options.slow_rounds)
        self.workload = Workload(options.vcpus, self.shrunk(1024), max(self.shrunk(1024), 256))

        self.booted_state = scratch.disk / "booted"
        with Daemon(self.booted_state, **SETTINGS) as daemon:
            box = daemon.api.create(**self.workload.size)
            self.status = daemon.api.call("GET", "/v1/status")
            self.machine = Machine(daemon, scratch.disk)
            box.delete()

    def shrunk(self, size):
        return size // self.options.shrink

    @contextlib.contextmanager
    def cairn(self, **settings):
        """A daemon that has booted the image, and has no sandboxes."""
        daemon = Daemon(**{**SETTINGS, "spares": SPARES, **settings})
        subprocess.run(["cp", "-a", "--sparse=always", self.booted_state, daemon.state], check=True)
        os.sync()
        with daemon:
            yield daemon

    def sandbox(self, daemon, workload=None):
        box = daemon.api.create(**(workload or self.workload).size)
        await_spares(daemon)
        return box

    @functools.cached_property
    def _driver(self):
        return Driver(self.machine, self.scratch)

    def stock(self):
        """A context that gives stock libvirt, and afterwards removes its domains and files."""
        return self._driver.session()
