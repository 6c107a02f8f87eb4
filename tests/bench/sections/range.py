"""Snapshot, restore and a child, on guests and changes far from the usual ones."""

import contextlib
import itertools
import os
from concurrent.futures import ThreadPoolExecutor

from ..setting import await_spares
from ..workload import Workload, change, expect

SMALL = Workload(1, 64, 192)
SNAPSHOTS = 500
GENERATIONS = 50
TOGETHER = 8

_seeds = itertools.count(1 << 20)


def running(script):
    """A change other than the usual. It prints nothing, so the mark stays as it was."""
    return lambda box: box.sh(script.format(seed=next(_seeds)))


def nothing(box):
    pass


SCATTER = running("load scatter /dev/shm/data 8 {seed}; load scatter /workspace/data 8 {seed}")
LITTLE = running("load change /dev/shm/data 1 {seed}; load change /workspace/data 1 {seed}")


class Case:
    def __init__(self, report, label):
        self.snapshot = report.series(f"{label}: snapshot")
        self.pause = report.series(f"{label}: pause_ms")
        self.restore = report.series(f"{label}: restore")
        self.child = report.series(f"{label}: a child from the snapshot")

    def measure(self, rounds, box, make_change=change):
        """Gives the last snapshot, and its mark."""
        mark = change(box)
        box.snapshot()
        for _ in rounds:
            mark = make_change(box) or mark
            with self.snapshot.timing():
                snapshot = box.snapshot()
            self.pause.add(snapshot["pause_ms"])
        for _ in rounds:
            make_change(box)
            with self.restore.timing():
                box.restore(snapshot)
            expect(box, mark)
        return snapshot, mark

    def measure_children(self, rounds, daemon, snapshot, mark, prepare=nothing):
        for _ in rounds:
            await_spares(daemon)
            prepare(daemon)
            with self.child.timing():
                child = daemon.api.create(snapshot_id=snapshot["id"])
            expect(child, mark)
            child.delete()


class Range:
    def __init__(self, bench, report, daemon, tracking):
        self.bench, self.report, self.daemon, self.tracking = bench, report, daemon, tracking

    def case(self, label):
        return Case(self.report, f"{self.tracking}, {label}")

    def guest(self, workload):
        return workload.fill(self.bench.sandbox(self.daemon, workload))

    def measure(self, label, box, make_change=change):
        case = self.case(label)
        taken = case.measure(self.bench.rounds, box, make_change)
        case.measure_children(self.bench.slow_rounds, self.daemon, *taken)
        return taken

    def reboot(self, daemon):
        """A new daemon checks each page before its first use."""
        daemon.restart()
        self.bench.sandbox(daemon).delete()
        evict(daemon)

    def changes(self):
        box = self.guest(self.bench.workload)
        taken = self.measure("the usual guest and change", box)
        self.measure("no change", box, nothing)
        self.measure("single pages", box, SCATTER)
        box.sh("setsid load churn /dev/shm/data 1 >/dev/null 2>&1 &")
        self.case("never stops writing").measure(self.bench.rounds, box)

        box.stop()
        for label, prepare in ("a cold cache", evict), ("that and a new daemon", self.reboot):
            self.case(label).measure_children(self.bench.slow_rounds, self.daemon, *taken, prepare)

    def sizes(self):
        large = Workload(1, self.bench.shrunk(8192), self.bench.shrunk(4096))
        for workload in SMALL, large:
            self.measure(f"{workload.size['ram_mb']:,} MiB of RAM", self.guest(workload))
            self.daemon.api.delete_sandboxes()

    def history(self):
        box = self.guest(SMALL)
        for _ in range(self.bench.shrunk(SNAPSHOTS)):
            LITTLE(box)
            box.snapshot()
        self.measure(f"256 MiB, after {self.bench.shrunk(SNAPSHOTS)} snapshots", box)

    def descent(self):
        box = self.guest(SMALL)
        for _ in range(self.bench.shrunk(GENERATIONS)):
            LITTLE(box)
            parent, box = box, box.fork()
            parent.delete()
        self.measure(f"256 MiB, generation {self.bench.shrunk(GENERATIONS)}", box)

    def crowd(self):
        parent = self.guest(SMALL)
        boxes = [parent, *parent.forks(TOGETHER - 1)]
        await_spares(self.daemon)
        case = self.case(f"256 MiB, all of {TOGETHER} at once")
        with ThreadPoolExecutor(TOGETHER) as threads:
            for _ in self.bench.slow_rounds:
                marks = list(threads.map(change, boxes))
                with case.snapshot.timing():
                    snapshots = list(threads.map(lambda box: box.snapshot(), boxes))
                case.pause.samples += [snapshot["pause_ms"] for snapshot in snapshots]
                list(threads.map(change, boxes))
                with case.restore.timing():
                    list(threads.map(parent.restore, snapshots))
                list(threads.map(expect, boxes, marks))


def evict(daemon):
    """Drops the store from the host's page cache."""
    for path in daemon.state.glob("store/packs/*"):
        with contextlib.suppress(FileNotFoundError), path.open("rb") as pack:
            os.posix_fadvise(pack.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run(bench, report):
    for tracking, parts in [
        ("exact", [Range.changes, Range.sizes, Range.history, Range.descent, Range.crowd]),
        ("pagemap", [Range.changes, Range.sizes, Range.crowd]),
    ]:
        for part in parts:
            with bench.cairn(page_tracking=tracking, write_ahead_mb=0) as daemon:
                part(Range(bench, report, daemon, tracking))
    report.note("Nothing is written ahead. The large guest has two thirds of its RAM in use.")
    report.note("A pause here is the daemon's own account, from the freeze to the thaw.")
