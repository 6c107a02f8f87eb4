"""What a daemon holds, and the rule by which that counts as growing.

The first third of the samples is warm-up. A gauge has grown if its median over the last third is
above its median over the middle third by more than its allowance.
"""

import contextlib
import dataclasses
import os
import re
import statistics
from pathlib import Path

KIB = 1024


def process_figure(pid, file, field):
    return int(re.search(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)[1])


def _status(daemon, field):
    return process_figure(daemon.process.pid, "status", field)


def _space_kib(*directories):
    """A file with two names counts once, and one that goes meanwhile not at all."""
    blocks = {}
    for directory in directories:
        for parent, _, names in os.walk(directory):
            for name in [".", *names]:
                with contextlib.suppress(FileNotFoundError):
                    status = os.lstat(f"{parent}/{name}")
                    blocks[status.st_ino] = status.st_blocks
    return sum(blocks.values()) * 512 // KIB


def open_files(daemon):
    """Leaves out the packs that live: up to 512 are kept open, and the store's size has them."""
    found = 0
    for entry in os.scandir(f"/proc/{daemon.process.pid}/fd"):
        with contextlib.suppress(FileNotFoundError):
            found += not re.search(r"/packs/\w+$", os.readlink(entry))
    return found


def memory_kib(daemon):
    return _status(daemon, "RssAnon") + _status(daemon, "VmSwap")


def _store_kib(daemon):
    return _space_kib(daemon.state / "store", daemon.state / "layers")


def _rest_of_state_kib(daemon):
    others = [path for path in daemon.state.iterdir() if path.name not in ("store", "layers")]
    files = sum(path.stat().st_size for path in others if path.is_file())
    return _space_kib(*others) + files // KIB


@dataclasses.dataclass
class Gauge:
    name: str
    read: object
    allowance: int
    samples: list = dataclasses.field(default_factory=list)

    def medians(self):
        third = len(self.samples) // 3
        middle, last = self.samples[-2 * third:-third], self.samples[-third:]
        return statistics.median_low(middle), statistics.median_low(last)

    def has_grown(self):
        middle, last = self.medians()
        return last - middle > self.allowance


def new_gauges():
    return [
        Gauge("memory KiB", memory_kib, 2 * KIB),
        Gauge("descriptors", open_files, 2),
        Gauge("threads", lambda daemon: _status(daemon, "Threads"), 2),
        Gauge("processes", lambda daemon: len(daemon.vm_processes()), 0),
        # Which pages a guest's kernel touches is its own affair.
        Gauge("store KiB", _store_kib, 8 * KIB),
        # The records of deleted sandboxes stay, as the API promises.
        Gauge("other state KiB", _rest_of_state_kib, 256),
        Gauge("runtime KiB", lambda daemon: _space_kib(daemon.runtime), 32),
    ]
