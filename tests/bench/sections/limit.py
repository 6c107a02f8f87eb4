"""Snapshot, pause and restore, each sample in turn with one of the machine's limit."""

import os

from .. import workload
from ..report import fastest
from ..stock.bare import Devices, Writing
from ..workload import change, expect

MUCH_MIB = 2048


class Limit:
    def __init__(self, bench, report, stock):
        self.guest = bench.workload.fill(stock.boot(loads_devices=True))
        self.devices = Devices(self.guest)
        mib = workload.RAM_CHANGE_MIB + workload.DISK_CHANGE_MIB
        self.write = Writing(stock.files, mib)
        self.writes = {
            flags: report.series(f"Limit: writing and syncing {mib} MiB, {way} the cache")
            for flags, way in [(os.O_DIRECT, "past"), (0, "through")]
        }
        self.saving = report.series("Limit: suspend, device save and resume")
        self.loading = report.series("Limit: suspend, device load and resume")
        self.answer = report.series("Limit: those, until the guest answers")

    def sample_snapshot(self):
        change(self.guest)
        with self.saving.timing():
            self.devices.suspend()
            self.devices.save()
            self.devices.resume()
        for flags, series in self.writes.items():
            self.write(series, flags)

    def sample_restore(self):
        mark = change(self.guest)
        with self.loading.timing():
            self.devices.suspend()
        suspending = self.loading.samples.pop()
        self.devices.prepare_load()
        with self.answer.timing(suspending):
            with self.loading.timing(suspending):
                self.devices.load()
                self.devices.resume()
            self.guest.greet()
        self.devices.forget_load()
        expect(self.guest, mark)


def sample_snapshot(box, durable, pause):
    with durable.timing():
        snapshot = box.snapshot()
    pause.add(snapshot["pause_ms"])
    return snapshot


def pauses_after_much(bench, report, daemon):
    mib = bench.shrunk(MUCH_MIB)
    large = bench.workload.with_more_in_use(MUCH_MIB // 1024)
    box = large.fill(bench.sandbox(daemon, large))
    box.snapshot()
    for place, path in ("RAM", "/dev/shm/data"), ("disk", "/workspace/bulk"):
        case = f"{mib:,} MiB changed on {place}"
        durable, pause = report.series(f"Snapshot, {case}"), report.series(f"Pause, {case}")
        for seed in bench.slow_rounds:
            box.sh(f"load fill {path} {mib} {seed + 1}")
            daemon.api.delete_snapshot(sample_snapshot(box, durable, pause))
        yield pause


def run(bench, report):
    durable, pause = report.series("Snapshot, until durable"), report.series("Pause")
    restoring = report.series("Restore, until the guest answers")
    with bench.cairn(spares=0, write_ahead_mb=0) as daemon, bench.stock() as stock:
        limit = Limit(bench, report, stock)
        box = bench.workload.fill(bench.sandbox(daemon))
        box.snapshot()
        for _ in bench.double_rounds:
            change(box)
            sample_snapshot(box, durable, pause)
            limit.sample_snapshot()

        mark, snapshot = change(box), box.snapshot()
        for _ in bench.double_rounds:
            change(box)
            with restoring.timing():
                box.restore(snapshot)
            expect(box, mark)
            limit.sample_restore()
        box.delete()
        pauses = [pause, *pauses_after_much(bench, report, daemon)]

    whole = report.series("Limit: the quicker write, and suspend, device save and resume")
    for parts in zip(fastest(list(limit.writes.values())).samples, limit.saving.samples):
        whole.add(sum(parts))
    report.within(durable.label, durable, whole, 1.3)
    for series in pauses:
        report.within(series.label, series, limit.saving, 1.5)
    report.within("Restore, against suspend, load and resume", restoring, limit.loading, 1.5)
    report.within("Restore, against those and the guest's answer", restoring, limit.answer, 1.5)
    report.note(
        "The limit's commands go through libvirt to a stock domain with the same guest, and leave "
        "its RAM and disk alone. Cairn writes nothing ahead here, and is timed at its HTTP call. "
        "Its pause is its own account, from before the workload is frozen until QEMU has resumed."
    )
