"""What runs in the guest. A guest here is anything with `sh`: a sandbox or a stock domain."""

import itertools

RAM_CHANGE_MIB = 16
DISK_CHANGE_MIB = 8
DISK_FILE_MIB = 32
MARKS = "/dev/shm/mark /workspace/mark"

_seeds = itertools.count(1)


class Workload:
    def __init__(self, vcpus, in_use_mib, free_mib):
        self.in_use_mib = in_use_mib
        self.free_mib = free_mib
        self.size = {"vcpus": vcpus, "ram_mb": in_use_mib + free_mib, "disk_gb": 10}

    def __str__(self):
        return (
            f"{self.size['vcpus']} vCPU, {self.size['ram_mb']:,} MiB of RAM with "
            f"{self.in_use_mib:,} MiB of incompressible data in use"
        )

    def with_more_in_use(self, factor):
        return Workload(self.size["vcpus"], self.in_use_mib * factor, self.free_mib)

    def fill(self, guest):
        """Gives the guest."""
        guest.install_load()
        guest.sh(
            f"load fill /dev/shm/data {self.in_use_mib} 0;"
            f"load fill /workspace/data {DISK_FILE_MIB} 0; sync"
        )
        return guest


def change(guest):
    """Gives a mark for `expect`. What goes to the disk changes as much RAM, in the page cache."""
    seed = next(_seeds)
    guest.sh(
        f"for mark in {MARKS}; do echo {seed} >$mark; done;"
        f"load change /dev/shm/data {RAM_CHANGE_MIB - DISK_CHANGE_MIB} {seed};"
        f"load change /workspace/data {DISK_CHANGE_MIB} {seed}"
    )
    return seed


def expect(guest, mark):
    """Runs one short command, which proves that the guest is as that change left it."""
    found = guest.sh(f"cat {MARKS}").split()
    assert found == [str(mark)] * 2, f"the guest is at change {found}, not {mark}"


def start_clock(guest):
    """The loop outranks all else in the guest, so that only a pause holds it up.

    The agent only moves a clock forward, so one that ran ahead of the host's would hide a pause.
    """
    guest.sh(
        "date --set '2 seconds ago';"
        "setsid chrt --fifo 50 load clock /dev/shm/stall >/dev/null 2>&1 & echo $! >/run/clock"
    )


def stop_clock(guest):
    guest.sh("kill $(cat /run/clock)")


def take_stall_ms(guest):
    """The clock loop's longest gap since this was last asked."""
    stall_us = int(guest.sh("load stall /dev/shm/stall"))
    assert stall_us, "the clock loop is not running"
    return stall_us / 1000
