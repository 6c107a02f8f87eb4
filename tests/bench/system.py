"""What the host is, and what its processes hold."""

import contextlib
import ctypes
import os
import platform
import re
import subprocess
import time
from pathlib import Path

from .report import table

MIB = 1 << 20


def _output_of(*command):
    return subprocess.check_output(command, text=True).strip()


def _field(path, name):
    return re.search(rf"^{name}\s*:\s*(.*)", Path(path).read_text(), re.MULTILINE)[1]


def _mib(path, name):
    return int(_field(path, name).split()[0]) / 1024


def pss_mib(pids):
    return sum(_mib(f"/proc/{pid}/smaps_rollup", "Pss") for pid in pids)


def cpu_seconds(pids):
    def clock_of(pid):
        clock = ctypes.c_int()
        assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
        return clock.value

    return sum(time.clock_gettime(clock_of(pid)) for pid in pids)


def peak_mib(pid, action):
    """The most memory that the process has resident during `action()`."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    action()
    return _mib(f"/proc/{pid}/status", "VmHWM")


def child_peak_mib(process):
    """The same for a child, until it ends. Its rusage would count this process's memory too."""
    peak = 0
    while process.poll() is None:
        # A process that is ending has no such field.
        with contextlib.suppress(TypeError):
            peak = _mib(f"/proc/{process.pid}/status", "VmHWM")
        time.sleep(0.005)
    return peak


def _version(program):
    return re.search(r"\d+(\.\d+)+", _output_of(program, "--version"))[0]


def describe(bench):
    status, workload = bench.status, bench.workload
    filesystem = _output_of("findmnt", "-n", "-o", "FSTYPE", "--target", bench.scratch.disk)
    rows = {
        "Processor": f"{_field('/proc/cpuinfo', 'model name')}, {os.cpu_count()} cores",
        "Memory": f"{_mib('/proc/meminfo', 'MemTotal') / 1024:.0f} GiB",
        "Host": f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}, "
        f"on {filesystem}",
        "Versions": f"Cairn {status['version']}, QEMU {_version('qemu-system-x86_64')}, "
        f"libvirt {_version('virsh')}, nbdkit {_version('nbdkit')}",
        "Accelerator": status["accelerator"],
        "Page tracking": status["page_tracking"],
        "Guest": f"{bench.machine}, {workload}",
        "Figures": "Targets compare medians. The p95 of fewer than 20 samples is the largest.",
    }
    if bench.options.shrink > 1:
        rows["Trial"] = f"Sizes are 1/{bench.options.shrink} of those that the targets are set for"
    return table(["", ""], [list(row) for row in rows.items()])
