"""Puts known state into guests, reads it back, and looks for what a daemon left lying about."""

import os

import pytest
from harness import ApiError, wait_for

RAM = "/dev/shm/ram"
DISK = "/workspace/disk"
DROP_CACHES = "sync; echo 3 >/proc/sys/vm/drop_caches"
CHECK = f"load check {RAM}; load check {DISK}"
FORGET_DISK = f"dd if={DISK} iflag=nocache count=0 status=none"


def fill(box, mib=4):
    """Gives the guest a file in RAM and one on disk. Gives their digests, as `change` does."""
    box.install_load()
    return box.sh(f"load fill {RAM} {mib} 0; load fill {DISK} {mib} 0; sync; {CHECK}")


def change(box, seed, mib=2, first=""):
    """The default is enough for a snapshot to take the disk's layer over rather than copy it."""
    writes = f"load scatter {RAM} {mib} {seed}; load change {DISK} {mib} {seed}"
    return box.sh(f"{first}\n{writes}; {CHECK}")


def contents(box):
    """The digests of both files, the second read from the disk itself."""
    return box.sh(f"{FORGET_DISK}; {CHECK}")


def in_background(box, script):
    """Gives the process id."""
    return box.sh('setsid bash -c "$SCRIPT" >/dev/null 2>&1 & echo $!', env=[f"SCRIPT={script}"])


def await_file(box, path):
    box.sh(f"until [ -s {path} ]; do sleep 0.05; done", timeout_ms=60_000)


def assert_filesystem_is_clean(box):
    """Unless told that it is read-only, e2fsck finds out by writing to the frozen filesystem."""
    box.sh(
        f"{DROP_CACHES}; fsfreeze --freeze /; trap 'fsfreeze --unfreeze /' EXIT;"
        "EXT2FS_PRETEND_RO_MOUNT=1 e2fsck -fn /dev/vda"
    )


def refusal(call, *arguments, **options):
    with pytest.raises(ApiError) as raised:
        call(*arguments, **options)
    return raised.value


def await_status(box, status):
    """Gives the reason for it."""
    wait_for(lambda: box.record()["status"] == status, f"the sandbox to be {status}")
    return box.record()["status_reason"]


def assert_nothing_strays(daemon, spares=0):
    """Each running sandbox and each spare has two processes and a directory, and no more exist."""
    statuses = [record["status"] for record in daemon.api.sandboxes()]
    assert set(statuses) <= {"running", "stopped", "error"}
    vms = statuses.count("running") + spares
    disks = statuses.count("running") + statuses.count("error")

    def tidy():
        layers = {path.name.split(".")[0] for path in daemon.state.glob("layers/*")}
        directories = list(daemon.runtime.glob("*/vm/*"))
        return (len(daemon.vm_processes()), len(directories), len(layers)) == (2 * vms, vms, disks)

    wait_for(tidy, "stray processes and files to go")


def await_spares(daemon, count):
    """Gives all the QEMU processes, once the pool is full."""

    def ready():
        return daemon.api.call("GET", "/v1/status")["spares_ready"] == count

    wait_for(ready, f"{count} spares")
    assert_nothing_strays(daemon, count)
    return daemon.vm_processes("qemu-system")


def assert_store_empties(daemon, packs_at_first):
    daemon.api.delete_sandboxes()
    await_spares(daemon, daemon.settings["spares"])
    wait_for(lambda: daemon.packs() <= packs_at_first, "every new pack to be collected")


def leave_free(daemon, mib):
    with open(daemon.state.parent / "ballast", "ab") as ballast:
        space = os.statvfs(daemon.state)
        size = ballast.tell() + space.f_bavail * space.f_frsize - (mib << 20)
        ballast.truncate(min(size, ballast.tell()))
        os.posix_fallocate(ballast.fileno(), 0, size)
