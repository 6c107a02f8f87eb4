"""What a guest's work pays: its disk I/O against a qcow2 overlay's, and a build for tracking."""

import io
import random
import tarfile

from harness import ROOT

from ..report import Series
from .archive import make_text, pack_small_files

DATA_MIB = 256
WRITTEN_MIB = 128
RANDOM_MIB = 16
SYNCED_WRITES = 1000
TREE_FILES = 2000
SNAPSHOTS = 20
SOURCES = "agent boot frames jobs spawn".split()
BUILD = "gcc -O2 -D_GNU_SOURCE -std=gnu2x -I. -c " + " ".join(f"guest/{s}.c" for s in SOURCES)


def jobs(bench):
    """Scripts, each of which ends only once its writes are durable."""
    random_mib = bench.shrunk(RANDOM_MIB)
    return {
        "Sequential write": "dd if=/dev/shm/source of=new/file bs=1M oflag=direct conv=fsync",
        "Sequential read": "dd if=data of=/dev/null bs=1M iflag=direct",
        "4 KiB random write": f"load scatter data {random_mib} {{seed}}",
        "4 KiB random read": f"load sample data {random_mib} {{seed}}",
        "Synced 4 KiB appends": "dd if=/dev/shm/source of=new/log bs=4k oflag=dsync "
        f"count={bench.shrunk(SYNCED_WRITES)}",
        "Unpacking a source tree": "tar xf /dev/shm/tree.tar -C new; sync",
    }


def pack_sources():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for folder in "guest", "daemon/util":
            tar.add(ROOT / folder, folder)
    return archive.getvalue()


def prepare(bench, guest, tree):
    guest.install_load()
    guest.write("/dev/shm/tree.tar", tree)
    guest.write("/dev/shm/sources.tar", pack_sources())
    guest.sh(
        f"cd /workspace; load fill data {bench.shrunk(DATA_MIB)} 0;"
        f"load fill /dev/shm/source {bench.shrunk(WRITTEN_MIB)} 0; tar xf /dev/shm/sources.tar"
    )
    return guest


def time_script(guest, series, script):
    guest.sh("cd /workspace; rm -rf new; mkdir new; sync")
    with series.timing():
        guest.sh(f"cd /workspace; {script}")


def boot_on_overlay(stock):
    base = stock.new_guest()
    stock.machine.make_disk(base.disk)
    guest = base.new_child()
    guest.start()
    guest.greet()
    return guest


def measure_io(bench, report, guests, stock):
    for job, script in jobs(bench).items():
        times = {case: report.series(f"{job}, {case}") for case in [*guests, "qcow2"]}
        everyone = {**guests, "qcow2": stock} if stock else guests
        for guest in everyone.values():
            time_script(guest, Series("warming up", "ms"), script.format(seed=0))
        for number in range(len(bench.slow_rounds) + 2):
            for case, guest in everyone.items():
                time_script(guest, times[case], script.format(seed=number + 1))
        for case in guests:
            report.as_fast(times[case].label, times[case], times["qcow2"], 0.9)


def measure_build(bench, report, box, stock):
    """A snapshot protects every page anew, so each build pays in full."""
    tracked, untracked = report.series("A build after a snapshot"), report.series("Stock's build")
    for guest in filter(None, [box, stock]):
        guest.sh(f"cd /workspace; {BUILD}")
    for _ in range(len(bench.slow_rounds) + 2):
        box.snapshot()
        time_script(box, tracked, BUILD)
        if stock:
            time_script(stock, untracked, BUILD)
    report.within(tracked.label, tracked, untracked, 1.03)


def run(bench, report):
    tree = pack_small_files(make_text(random.Random(1)), bench.shrunk(TREE_FILES))
    with bench.cairn(spares=0) as daemon, bench.stock() as driver:
        fresh, aged = (prepare(bench, bench.sandbox(daemon), tree) for _ in range(2))
        for seed in range(SNAPSHOTS):
            aged.sh(f"load change /workspace/data {max(bench.shrunk(8), 1)} {seed + 100}")
            aged.snapshot()
        guests = {"new": fresh, f"after {SNAPSHOTS} snapshots": aged, "in a fork": aged.fork()}
        stock = prepare(bench, boot_on_overlay(driver), tree) if bench.options.stock else None

        measure_io(bench, report, guests, stock)
        measure_build(bench, report, fresh, stock)

    report.note(
        f"Sequential: {bench.shrunk(WRITTEN_MIB)} MiB written and {bench.shrunk(DATA_MIB)} MiB "
        f"read, past the guest's cache. Random: {bench.shrunk(RANDOM_MIB)} MiB each way. "
        f"{bench.shrunk(SYNCED_WRITES):,} appends; a tree of {bench.shrunk(TREE_FILES):,} files."
    )
    report.note("The guests take turns, after a round to warm up. Both use the host's cache.")
    report.note(f"The build is `gcc -O2` on {len(SOURCES)} of the agent's source files.")
