"""Runs the work in a child, and ends and removes whatever that leaves behind.

QEMU detaches from whoever starts it. As a subreaper this process inherits it, so it can end it,
and reaps it at once: libvirt waits for that whenever it replaces a QEMU, as in a revert.
"""

import contextlib
import ctypes
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
ENDING_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def _interrupt_once(*unused):
    for number in ENDING_SIGNALS:
        signal.signal(number, lambda *unused: None)
    sys.exit("interrupted")


def _end_children():
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    while pids := [int(pid) for pid in children.read_text().split()]:
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _await(worker):
    def pass_on(number, frame):
        with contextlib.suppress(ProcessLookupError):
            os.kill(worker, number)

    for number in ENDING_SIGNALS:
        signal.signal(number, pass_on)
    while (ended := os.wait())[0] != worker:
        continue
    return os.waitstatus_to_exitcode(ended[1])


class Scratch:
    """Two directories: `disk` for what is measured, and `memory` for sockets and status files."""

    def __init__(self, directory):
        self.disk = Path(tempfile.mkdtemp(prefix="cairn-bench-", dir=directory.resolve()))
        self.memory = Path(tempfile.mkdtemp(prefix="cairn-bench-", dir="/dev/shm"))
        for path in self.disk, self.memory:
            path.chmod(0o711)

    def remove(self):
        for path in self.disk, self.memory:
            shutil.rmtree(path)


def supervise(directory, work):
    """Gives the exit status of `work(scratch)`."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    scratch = Scratch(directory)
    if not (worker := os.fork()):
        for number in ENDING_SIGNALS:
            signal.signal(number, _interrupt_once)
        tempfile.tempdir = str(scratch.disk)
        return work(scratch)

    try:
        return _await(worker)
    finally:
        _end_children()
        scratch.remove()
