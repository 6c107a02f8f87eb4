"""Snapshot, pause, restore and space, against each way that stock libvirt has."""

import contextlib
import time

from .. import workload
from ..report import fastest
from ..system import MIB
from ..workload import change, expect, start_clock, stop_clock, take_stall_ms

IDLE_S = 2


class Saving:
    def __init__(self, report, way):
        self.durable = report.series(f"{way}: until durable")
        self.pause = report.series(f"{way}: pause")


class Restoring:
    def __init__(self, report, way):
        self.answers = report.series(f"{way}: until the guest answers")
        self.command = report.series(f"{way}: until a first command has run")

    @contextlib.contextmanager
    def timing(self, guest, mark):
        with self.command.timing():
            with self.answers.timing():
                yield
            expect(guest, mark)

    def measure(self, rounds, guest, take, restore):
        """Gives the one snapshot that each round goes back to."""
        mark = change(guest)
        snapshot = take()
        for _ in rounds:
            change(guest)
            with self.timing(guest, mark):
                restore(snapshot)
        return snapshot


class Cairn:
    def __init__(self, report, name):
        self.saving = Saving(report, f"{name} snapshot")
        self.own_pause = report.series(f"{name} snapshot: pause_ms, by its own account")
        self.no_pause = report.series(f"{name}, no snapshot: the clock loop's longest gap")
        self.after_idling = report.series(f"{name} snapshot: until durable, after {IDLE_S} s idle")
        self.stored = report.series(f"{name} snapshot: stored", "MiB")
        self.restoring = Restoring(report, f"{name} restore")

    def measure(self, bench, **settings):
        with bench.cairn(**settings) as daemon:
            box = bench.workload.fill(bench.sandbox(daemon))
            start_clock(box)
            change(box)
            box.snapshot()
            for _ in bench.rounds:
                before = daemon.stored_bytes()
                change(box)
                self.take_snapshot(box)
                self.stored.add((daemon.stored_bytes() - before) / MIB)

            stop_clock(box)
            for _ in bench.rounds:
                change(box)
                time.sleep(IDLE_S)
                with self.after_idling.timing():
                    box.snapshot()
            self.restoring.measure(bench.rounds, box, box.snapshot, box.restore)
        return self

    def take_snapshot(self, box):
        take_stall_ms(box)
        time.sleep(0.05)
        self.no_pause.add(take_stall_ms(box))
        with self.saving.durable.timing():
            snapshot = box.snapshot()
        self.saving.pause.add(take_stall_ms(box))
        self.own_pause.add(snapshot["pause_ms"])


class Stock:
    def __init__(self, report):
        self.internal = Saving(report, "Stock internal snapshot")
        self.external = Saving(report, "Stock external snapshot")
        self.live = Saving(report, "Stock live external snapshot")
        self.save = report.series("Stock save: until durable")
        self.direct_save = report.series("Stock save, bypassing the cache: until durable")
        self.revert = Restoring(report, "Stock revert")
        self.restore = Restoring(report, "Stock restore")

    def fastest_saving(self):
        snapshots = [way.durable for way in [self.internal, self.external, self.live]]
        return fastest([*snapshots, self.save, self.direct_save])

    def measure(self, bench):
        with bench.stock() as stock:
            guest = bench.workload.fill(stock.boot())
            for _ in bench.slow_rounds:
                with self.watching(guest, self.internal):
                    snapshot = guest.snapshot_internal()
                guest.discard_snapshot(snapshot)
            guest.discard_snapshot(
                self.revert.measure(bench.slow_rounds, guest, guest.snapshot_internal, guest.revert)
            )
            for _ in bench.slow_rounds:
                self.save_and_restore(guest)
            for way in [self.external, self.live] * len(bench.slow_rounds):
                with self.watching(guest, way):
                    guest.snapshot_external(live=way is self.live)
                guest.discard_image()

    @contextlib.contextmanager
    def watching(self, guest, way):
        start_clock(guest)
        change(guest)
        guest.port.set_clock()
        take_stall_ms(guest)
        with way.durable.timing():
            yield
        guest.port.set_clock()
        way.pause.add(take_stall_ms(guest))
        stop_clock(guest)

    def save_and_restore(self, guest):
        mark = change(guest)
        with self.save.timing():
            guest.save()
        with self.restore.timing(guest, mark):
            guest.restore(guest.image)
        guest.discard_image()

        change(guest)
        with self.direct_save.timing():
            guest.save(bypass_cache=True)
        guest.restore(guest.image)
        guest.discard_image()


def run(bench, report):
    cairn = Cairn(report, "Cairn").measure(bench)
    pagemap = Cairn(report, "Cairn with pagemap").measure(bench, page_tracking="pagemap")
    stock = Stock(report)
    if bench.options.stock:
        stock.measure(bench)

    report.times_less(
        "Snapshot, against the fastest stock way",
        cairn.saving.durable,
        stock.fastest_saving(),
        20,
        pagemap.saving.durable,
    )
    report.times_less(
        f"The same after {IDLE_S} s of idleness",
        cairn.after_idling,
        stock.fastest_saving(),
        80,
        pagemap.after_idling,
    )
    report.times_less(
        "Pause, against an internal snapshot's",
        cairn.saving.pause,
        stock.internal.pause,
        100,
        pagemap.saving.pause,
    )
    for name, way, factor in ("revert", stock.revert, 100), ("`virsh restore`", stock.restore, 12):
        report.times_less(
            f"Restore, against {name}",
            cairn.restoring.answers,
            way.answers,
            factor,
            pagemap.restoring.answers,
        )
    changed_mib = workload.RAM_CHANGE_MIB + workload.DISK_CHANGE_MIB
    report.under("Stored for each snapshot", cairn.stored, 1.25 * changed_mib + 1)

    report.note(
        f"Before each snapshot and restore the guest changes {workload.RAM_CHANGE_MIB} MiB of RAM "
        f"and {workload.DISK_CHANGE_MIB} MiB of disk, in 64 KiB runs at random places. The RAM "
        "includes the page cache of those disk writes. Cairn's first snapshot, which stores all "
        "that is in use, is not among the samples."
    )
    report.note(
        "A pause is the longest gap in the wall clock of a 1 ms loop in the guest. A paused "
        "guest's clock stands still, so on both sides the agent sets it to the host's afterwards."
    )
    report.note(
        "The guest has answered when its agent has: the same exchange on both sides. Stock "
        "restores from the page cache, and its save and restore leave the disk out."
    )
